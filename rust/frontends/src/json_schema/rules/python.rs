//! Python's literals, which some models write where others write JSON. Either is taken, at every depth.

use std::fmt::Write;

use maskwright_grammar::{CharSet, Expr, Exprs, UNBOUNDED};

use super::{Writer, json_text};

const KEYWORDS: [(&str, &str); 3] = [("null", "None"), ("true", "True"), ("false", "False")];

/// Python's word for one of JSON's.
pub fn keyword(json: &str) -> &'static str {
    KEYWORDS.iter().find(|pair| pair.0 == json).map_or("", |pair| pair.1)
}

pub fn in_single_quotes(value: &str) -> String {
    let double = json_text::string(value);
    let inside = double[1..double.len() - 1].replace("\\\"", "\"").replace('\'', "\\'");
    format!("'{inside}'")
}

impl Writer<'_> {
    /// The literals whose value matches `value`, with their quotes. Chat templates leave line breaks raw.
    ///
    /// Only JSON's escapes can be followed through a pattern or a count. So a string that has one takes no
    /// escapes in single quotes, and has double quotes for that.
    pub(super) fn python_strings(&mut self, value: Expr) -> Expr {
        let json = self.solver.quoted(value);
        let exprs = &mut *self.solver.exprs;
        let options = ["\"", "'"].map(|mark| {
            let mut character = exprs.class(&CharSet::of(mark).union(&CharSet::of("\\")).complement());
            if value == self.style.strings {
                let escape = escape(exprs);
                character = exprs.or(&[character, escape]);
            }
            let text = exprs.repeat(character, 0, UNBOUNDED);
            let (text, quote) = (exprs.and(&[text, value]), exprs.one_of(mark));
            let mut rest = exprs.concat(text, quote);
            if mark == "\"" {
                rest = exprs.or(&[rest, json]);
            }
            exprs.concat(quote, rest)
        });
        exprs.or(&options)
    }
}

/// The escapes that `repr` writes, but for those of rare characters above U+00FF.
fn escape(exprs: &mut Exprs) -> Expr {
    let [backslash, letter, x, digit] =
        ["\\", "\\'\"nrt", "x", "0123456789abcdef"].map(|characters| exprs.one_of(characters));
    let byte = exprs.sequence(&[x, digit, digit]);
    let rest = exprs.or(&[letter, byte]);
    exprs.concat(backslash, rest)
}

/// A literal that the rules have taken, as JSON.
pub fn to_json(literal: &str) -> String {
    let mut json = String::with_capacity(literal.len());
    let (mut rest, mut quote) = (literal.chars(), None);
    loop {
        let keyword = KEYWORDS.iter().find(|pair| quote.is_none() && rest.as_str().starts_with(pair.1));
        if let Some((word, python)) = keyword {
            json.push_str(word);
            rest.nth(python.len() - 1);
        }
        let Some(character) = rest.next() else { return json };
        match character {
            '"' | '\'' if quote.is_none_or(|open| open == character) => {
                quote = quote.is_none().then_some(character);
                json.push('"');
            }
            '"' => json.push_str("\\\""),
            '\\' => match rest.next() {
                Some('\'') => json.push('\''),
                Some('x') => json.push_str("\\u00"),
                other => json.extend(['\\'].into_iter().chain(other)),
            },
            ..' ' if quote.is_some() => _ = write!(json, "\\u{:04x}", u32::from(character)),
            _ => json.push(character),
        }
    }
}
