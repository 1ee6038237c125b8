//! Grammar text, and messages that point into it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use maskwright_grammar::{GrammarError, LimitExceeded, Limits, TokenName, TokenSet, UNBOUNDED};

use crate::Error;

/// How many characters of a long line are shown on each side of a place.
const MARGIN: usize = 40;

/// A range of bytes in grammar text.
pub type Place = Range<usize>;

/// An [`Error`] whose place is not yet written out.
#[derive(Debug)]
pub enum Fault {
    At(Place, String),
    Limit(LimitExceeded),
}

impl Fault {
    pub fn at<T>(place: Place, message: impl Into<String>) -> Result<T, Self> {
        Err(Self::At(place, message.into()))
    }

    /// `name` is none of `defined`, though it may be a slip for one.
    pub fn undefined<'a, T>(
        name: &str,
        place: Place,
        mut defined: impl Iterator<Item = &'a str>,
    ) -> Result<T, Self> {
        let is_near = |other: &&str| {
            other.eq_ignore_ascii_case(name)
                || ((3..50).contains(&name.len()) && strsim::osa_distance(name, other) == 1)
        };
        let hint = defined.find(is_near).map(|other| format!("; did you mean `{other}`?"));
        Self::at(place, format!("`{name}` is not defined{}", hint.unwrap_or_default()))
    }

    /// The `error` of a pattern or a schema that stands at `place` in this grammar.
    pub fn quoting(error: Error, place: Place) -> Self {
        match error {
            Error::Grammar(error) => Self::At(place, error.message),
            Error::Limit(limit) => Self::Limit(limit),
        }
    }

    pub fn in_source(self, source: &str) -> Error {
        match self {
            Self::At(place, message) => Error::Grammar(annotate(source, place, &message)),
            Self::Limit(limit) => Error::Limit(limit),
        }
    }
}

impl From<LimitExceeded> for Fault {
    fn from(limit: LimitExceeded) -> Self {
        Self::Limit(limit)
    }
}

pub fn check_nesting(depth: usize, limits: Limits) -> Result<(), LimitExceeded> {
    if depth > limits.nesting {
        return Err(LimitExceeded { name: "nesting", value: limits.nesting as u64 });
    }
    Ok(())
}

/// `message` under its line and column, and over the source line with carets at `place`.
pub fn annotate(source: &str, place: Place, message: &str) -> GrammarError {
    let (above, rest) = source.split_at(place.start);
    let before = &above[above.rfind(['\n', '\r']).map_or(0, |end| end + 1)..];
    let after = &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())];
    let line = 1 + above.matches(['\n', '\r']).count() - above.matches("\r\n").count();
    let column = 1 + before.chars().count();

    let lead = match before.char_indices().nth_back(MARGIN) {
        Some((cut, _)) if cut > 0 => format!("...{}", &before[cut..]),
        _ => before.to_owned(),
    };
    let kept = after.char_indices().nth(2 * MARGIN).map_or(after.len(), |(cut, _)| cut);
    // The last space gives the caret somewhere to stand at the end of a line.
    let shown = format!("{lead}{}{}", &after[..kept], if kept < after.len() { "..." } else { " " });
    let carets = AnnotationKind::Primary.span(lead.len()..lead.len() + place.len().min(kept));
    let snippet = Snippet::source(shown).line_start(line).annotation(carets);
    let picture =
        Renderer::plain().term_width(1000).render(&[Group::with_level(Level::ERROR).element(snippet)]);
    let picture: Vec<_> = picture.lines().map(str::trim_end).collect();
    let message = format!("line {line}, column {column}: {message}\n{}", picture.join("\n"));
    GrammarError::at_position(message, line, column)
}

/// A position in text that is being parsed.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// At the start of `place`, in a text that stops at its end.
    pub fn within(text: &'a str, place: Place) -> Self {
        Self { text: &text[..place.end], at: place.start }
    }

    /// The same position, in a text that stops at `end`.
    pub fn up_to(self, end: usize) -> Self {
        Self { text: &self.text[..end], ..self }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        self.take_if(|_| true)
    }

    pub fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let character = self.peek().filter(|&character| wanted(character))?;
        self.at += character.len_utf8();
        Some(character)
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.at;
        while self.take_if(&wanted).is_some() {}
        self.since(start)
    }

    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// The value of exactly `count` hexadecimal digits, if they come next.
    pub fn hexadecimal(&mut self, count: usize) -> Option<u32> {
        let digits =
            self.rest().get(..count).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        self.at += count;
        u32::from_str_radix(digits, 16).ok()
    }

    /// The digits of the escape `\x`, `\u` or `\U` that began at `start`. They may name a surrogate.
    pub fn code_point(&mut self, start: usize, letter: char) -> Result<u32, Fault> {
        let digits = match letter {
            'x' => 2,
            'u' => 4,
            _ => 8,
        };
        match self.hexadecimal(digits) {
            Some(code) if code <= char::MAX.into() => Ok(code),
            Some(_) => self.fault(start, "this is beyond the last character, U+10FFFF"),
            None => self.fault(start, format!("`\\{letter}` needs {digits} hexadecimal digits")),
        }
    }

    /// A decimal number, if one comes next.
    pub fn count(&mut self) -> Result<Option<u32>, Fault> {
        let start = self.at;
        match self.take_while(|c| c.is_ascii_digit()).parse() {
            _ if self.at == start => Ok(None),
            Ok(count) if count < UNBOUNDED => Ok(Some(count)),
            _ => self.fault(start, format!("a number must be less than {UNBOUNDED}")),
        }
    }

    /// A decimal number that must come next, and that stands for `what`.
    pub fn number(&mut self, what: &str) -> Result<u32, Fault> {
        self.count()?.map_or_else(|| self.expected(what), Ok)
    }

    /// A token by its spelling, `<think>`, or by ids: `<[7]>`, `<[1,5-9]>`, all but some `<[^7]>`, or any
    /// `<[*]>`.
    pub fn token(&mut self) -> Result<TokenSet, Fault> {
        let opener = self.at;
        if !self.eat("<[") {
            self.take_while(|c| !matches!(c, '>' | '\r' | '\n'));
            if !self.eat(">") {
                return Fault::at(opener..opener + 1, "this `<` is never closed");
            }
            return Ok(TokenSet { name: TokenName::Spelling(self.since(opener).into()), negated: false });
        }
        let is_any = self.eat("*");
        let negated = is_any || self.eat("^");
        let mut ranges = Vec::new();
        while !is_any && (ranges.is_empty() || self.eat(",")) {
            let start = self.at;
            let first = self.number("a token id")?;
            let last = if self.eat("-") { self.number("a token id")? } else { first };
            if first > last {
                return self.fault(start, "this range runs backwards");
            }
            ranges.push(first..=last);
        }
        if self.eat("]>") {
            Ok(TokenSet { name: TokenName::Ids(ranges), negated })
        } else {
            self.expected("`]>`")
        }
    }

    /// The counts of the quantifier that began at `start`.
    pub fn ordered_counts(&self, start: usize, min: u32, max: u32) -> Result<(u32, u32), Fault> {
        if min > max {
            self.fault(start, "the least count is greater than the greatest")
        } else {
            Ok((min, max))
        }
    }

    /// Moves past the first `closer` that no backslash escapes, and says whether there is one.
    pub fn skip_through(&mut self, closer: char) -> bool {
        while let Some(character) = self.take() {
            if character == closer {
                return true;
            }
            self.take_if(|_| character == '\\');
        }
        false
    }

    /// A fault at the next character.
    pub fn expected<T>(&self, what: &str) -> Result<T, Fault> {
        let found = match self.peek() {
            None => "the end of the grammar".into(),
            Some('\r' | '\n') => "the end of the line".into(),
            Some(quote @ ('\'' | '‘' | '’' | '“' | '”')) => {
                format!("`{quote}`; text stands in plain double quotes")
            }
            Some(other) if other.is_ascii_graphic() => format!("`{other}`"),
            Some(other) => format!("{other:?} (U+{:04X})", u32::from(other)),
        };
        Fault::at(
            self.at..self.at + self.peek().map_or(0, char::len_utf8),
            format!("expected {what}, but found {found}"),
        )
    }

    /// A fault in the text from `start` to here.
    pub fn fault<T>(&self, start: usize, message: impl Into<String>) -> Result<T, Fault> {
        Fault::at(start..self.at, message)
    }
}
