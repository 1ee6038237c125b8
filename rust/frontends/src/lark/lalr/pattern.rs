//! A terminal as the text of the regular expression that Lark writes for it.
//!
//! The text itself matters. Lark tries longer ones first, and takes two terminals for one if theirs are equal.

use std::cmp::Reverse;

use maskwright_grammar::{Limits, UNBOUNDED, Work};

use crate::regex::{self, Flags, NodeId, Target, Tree};
use crate::source::{Cursor, Fault, Place};
use crate::warnings::Warnings;

/// The characters that Python's `re.escape` puts a backslash before.
const SPECIAL: &str = "()[]{}?*+-|^$\\.&~# \t\n\r\x0B\x0C";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// Whether `value` stands for itself.
    pub is_string: bool,
    pub value: String,
    /// In order.
    pub flags: Vec<char>,
}

/// Parses patterns, and blames `place` for what is wrong with them.
pub struct Reader<'a> {
    pub place: Place,
    pub limits: Limits,
    pub work: &'a mut Work,
}

impl Pattern {
    /// From a string, a range or a regular expression as the grammar spells it.
    pub fn spelled(spelling: &str) -> Self {
        if let Some((pattern, flags)) = spelling.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')) {
            return Self { is_string: false, value: unescape(pattern), flags: in_order(flags) };
        }
        let mut cursor = Cursor::new(spelling);
        let mut next_string = || {
            cursor.skip_through('"').then_some(())?;
            let first = cursor.at;
            cursor.skip_through('"');
            Some(&spelling[first..cursor.at - 1])
        };
        match (next_string().unwrap_or_default(), next_string()) {
            (lo, Some(hi)) => Self::regex(format!("[{lo}-{hi}]")),
            (text, None) => {
                let flags = in_order(if spelling.ends_with('i') { "i" } else { "" });
                Self { is_string: true, value: unescape(text).replace("\\\\", "\\"), flags }
            }
        }
    }

    pub fn string(value: &str) -> Self {
        Self { is_string: true, value: value.into(), flags: Vec::new() }
    }

    fn regex(value: impl Into<String>) -> Self {
        Self { is_string: false, value: value.into(), flags: Vec::new() }
    }

    fn to_regex(&self) -> String {
        let mut regex = String::new();
        for character in self.value.chars() {
            regex.extend((self.is_string && SPECIAL.contains(character)).then_some('\\'));
            regex.push(character);
        }
        self.flags.iter().fold(regex, |regex, flag| format!("(?{flag}:{regex})"))
    }

    /// No brackets are put around the parts, so a `|` in one of them divides the whole.
    pub fn sequence(mut parts: Vec<Self>) -> Self {
        match parts.len() {
            0 => Self::string(""),
            1 => parts.remove(0),
            _ => Self::regex(parts.iter().map(Self::to_regex).collect::<String>()),
        }
    }

    /// The option that can be longest comes first.
    pub fn choice(mut options: Vec<Self>, reader: &mut Reader) -> Result<Self, Fault> {
        if options.len() == 1 {
            return Ok(options.remove(0));
        }
        let mut keyed = Vec::new();
        for option in &options {
            let (min, max) = option.widths(reader)?;
            keyed.push((Reverse((max, min, option.length())), option.to_regex()));
        }
        keyed.sort_by_key(|option| option.0);
        Ok(Self::regex(format!("(?:{})", Vec::from_iter(keyed.into_iter().map(|option| option.1)).join("|"))))
    }

    /// `operator` is a quantifier.
    pub fn repeat(&self, operator: &str) -> Self {
        Self { flags: self.flags.clone(), ..Self::regex(format!("(?:{}){operator}", self.to_regex())) }
    }

    /// In characters.
    pub fn length(&self) -> usize {
        self.value.chars().count()
    }

    /// The fewest and the most characters of a match.
    fn widths(&self, reader: &mut Reader) -> Result<(u32, u32), Fault> {
        if self.is_string {
            let length = self.length().min(UNBOUNDED as usize) as u32;
            return Ok((length, length));
        }
        let mut tree = Tree::default();
        let root = self.parse(&mut tree, reader)?;
        Ok((tree.facts(root).min_width, tree.facts(root).max_width))
    }

    pub fn parse(&self, tree: &mut Tree, reader: &mut Reader) -> Result<NodeId, Fault> {
        let Reader { place, limits, work } = reader;
        let target = Target { tree, warnings: &mut Warnings::default(), work, limits: *limits };
        regex::parse_python(Cursor::new(&self.to_regex()), Flags::default(), target).map_err(|fault| {
            match fault {
                Fault::At(_, message) => Fault::At(
                    place.clone(),
                    format!("in the pattern that Lark makes of this terminal, {message}"),
                ),
                limit => limit,
            }
        })
    }

    /// A terminal that `%import` knows. How it is put together decides its length and the order of its options.
    pub fn built_in(module: &str, name: &str, reader: &mut Reader) -> Result<Self, Fault> {
        let (string, all) = (Self::string, Self::sequence);
        let regex = |value: &str| Self::regex(value);
        let recipe: &[&[&str]] = match (module, name) {
            ("unicode", "WS_INLINE") => return Ok(regex("[ \t\u{A0}]").repeat("+")),
            ("unicode", _) => return Ok(regex("[ \t\u{A0}\x0C\r\n]").repeat("+")),
            (_, "DIGIT") => return Ok(regex("[0-9]")),
            (_, "LCASE_LETTER") => return Ok(regex("[a-z]")),
            (_, "UCASE_LETTER") => return Ok(regex("[A-Z]")),
            (_, "HEXDIGIT") => return Ok(regex("(?:[a-f]|[A-F]|[0-9])")),
            (_, "_STRING_INNER") => return Ok(regex(".*?")),
            (_, "_STRING_ESC_INNER") => return Ok(regex(r".*?(?<!\\)(\\\\)*?")),
            (_, "CNAME") => return Ok(regex("(?:(?:[A-Z]|[a-z])|_)(?:(?:(?:[A-Z]|[a-z])|[0-9]|_))*")),
            (_, "WS_INLINE") => return Ok(regex("(?:\\ |\t)").repeat("+")),
            (_, "WS") => return Ok(regex("[ \t\x0C\r\n]").repeat("+")),
            (_, "CR") => return Ok(regex("\r")),
            (_, "LF") => return Ok(regex("\n")),
            (_, "NEWLINE") => return Ok(regex("(?:\r)?\n").repeat("+")),
            (_, "SH_COMMENT") => return Ok(regex("#[^\n]*")),
            (_, "CPP_COMMENT") => return Ok(regex("\\/\\/[^\n]*")),
            (_, "SQL_COMMENT") => return Ok(regex("--[^\n]*")),
            (_, "C_COMMENT") => return Ok(regex("/\\*(.|\n)*?\\*/")),
            (_, "INT") => &[&["DIGIT+"]],
            (_, "LETTER") => &[&["UCASE_LETTER"], &["LCASE_LETTER"]],
            (_, "WORD") => &[&["LETTER+"]],
            (_, "ESCAPED_STRING") => &[&["\"", "_STRING_ESC_INNER", "\""]],
            (_, "sign") => return Ok(regex(r"(?:\+|\-)").repeat("?")),
            (_, "exponent") => return Ok(regex("(?:e|E)")),
            (_, "_EXP") => &[&["exponent", "SIGNED_INT"]],
            (_, "DECIMAL") => &[&["INT", ".", "INT?"], &[".", "INT"]],
            (_, "FLOAT") => &[&["INT", "_EXP"], &["DECIMAL", "_EXP?"]],
            (_, "NUMBER") => &[&["FLOAT"], &["INT"]],
            (_, signed) => &[&["sign", signed.trim_start_matches("SIGNED_")]],
        };
        let mut part = |part: &&str| match part.split_at(part.len() - 1) {
            ("", character) => Ok(string(character)),
            (name, operator @ ("+" | "?")) => Ok(Self::built_in(module, name, reader)?.repeat(operator)),
            _ => Self::built_in(module, part, reader),
        };
        let options =
            recipe.iter().map(|parts| parts.iter().map(&mut part).collect::<Result<_, _>>().map(all));
        Self::choice(options.collect::<Result<_, _>>()?, reader)
    }
}

fn in_order(flags: &str) -> Vec<char> {
    let mut flags: Vec<_> = flags.chars().collect();
    flags.sort_unstable();
    flags.dedup();
    flags
}

/// Resolves the escapes that Lark does before Python sees the text. A doubled backslash stays, unless a quote follows.
fn unescape(text: &str) -> String {
    let (mut cursor, mut plain) = (Cursor::new(text), String::new());
    while let Some(character) = cursor.take() {
        let start = cursor.at;
        let escaped = if character == '\\' { cursor.take() } else { None };
        let meant = match escaped {
            None => Some(character),
            Some('\\') if cursor.peek() == Some('"') => Some('\\'),
            Some('"') => Some('"'),
            Some('f') => Some('\x0C'),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some(letter @ ('x' | 'u' | 'U')) => {
                cursor.code_point(start, letter).ok().and_then(char::from_u32)
            }
            Some(_) => None,
        };
        match meant {
            Some(meant) => plain.push(meant),
            None => plain.extend(["\\", cursor.since(start)]),
        }
    }
    plain
}
