//! The leaves of a GBNF grammar: literals, classes and tokens.

use maskwright_grammar::{CharSet, Expr, TokenSet};

use super::parse::Parser;
use crate::rules::{Term, TermId, Terms};
use crate::source::Fault;

const XGRAMMAR_ESCAPES: [(char, u32); 6] = [('0', 0), ('a', 7), ('b', 8), ('v', 11), ('f', 12), ('e', 27)];

impl Parser<'_, '_> {
    pub fn any_character(&mut self) -> TermId {
        self.cursor.take();
        self.terms.add(Term::Text(Expr::ANY_CHAR))
    }

    pub fn literal(&mut self) -> Result<TermId, Fault> {
        let text = self.string()?;
        Ok(if text.is_empty() { Terms::EMPTY } else { self.terms.add(Term::Literal(text)) })
    }

    pub fn string(&mut self) -> Result<String, Fault> {
        let opener = self.cursor.at;
        if !self.cursor.eat("\"") {
            return self.cursor.expected("a string");
        }
        let mut text = String::new();
        while !self.cursor.eat("\"") {
            let start = self.cursor.at;
            match char::from_u32(self.code_point(opener)?) {
                Some(character) => text.push(character),
                None => {
                    return self
                        .cursor
                        .fault(start, "this is no character; above U+FFFF write `\\UXXXXXXXX`");
                }
            }
        }
        Ok(text)
    }

    pub fn class(&mut self) -> Result<TermId, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
        let negated = self.cursor.eat("^");
        let mut ranges = Vec::new();
        while !self.cursor.eat("]") {
            let start = self.cursor.at;
            let lo = self.code_point(opener)?;
            let is_range = !self.cursor.rest().starts_with("-]") && self.cursor.eat("-");
            let hi = if is_range { self.code_point(opener)? } else { lo };
            if lo > hi {
                let message = "this range runs backwards and holds nothing; write `\\-` for a dash";
                self.warnings.add(start..self.cursor.at, message.into());
            }
            ranges.push((lo, hi));
        }
        if !self.is_xgrammar() {
            self.check_long_escapes(opener);
        }
        if negated {
            self.warnings.check_negated_class(&ranges, opener..self.cursor.at);
        }
        let set = CharSet::new(ranges);
        let class = self.builder.exprs.class(&if negated { set.complement() } else { set });
        Ok(self.terms.add(Term::Text(class)))
    }

    /// Warns of a range such as `\x4e00-\x9fff` in the class that begins at `opener`. Digits after a lone
    /// escape, as in `[\x200-9]`, are mostly meant as members.
    fn check_long_escapes(&mut self, opener: usize) {
        let class = self.cursor.since(opener);
        for (offset, _) in class.match_indices("-\\x") {
            let is_digit = |c: char| c.is_ascii_hexdigit();
            let (before, after) = (class[..offset].trim_end_matches(is_digit), &class[offset + 3..]);
            let low = &class[before.len()..offset];
            let high = &after[..after.len() - after.trim_start_matches(is_digit).len()];
            if before.ends_with("\\x") && low.len() > 2 && high.len() >= low.len() {
                let escape = |digits: &str| match digits.len() {
                    ..=4 => format!("\\u{digits:0>4}"),
                    _ => format!("\\U{digits:0>8}"),
                };
                let message = format!(
                    "`\\x` takes two digits here, as in llama.cpp, and the others are members of the class; \
                     write `{}-{}`, or use Grammar.ebnf for XGrammar's reading",
                    escape(low),
                    escape(high)
                );
                self.warnings.add(opener + before.len() - 2..opener + offset + 3 + high.len(), message);
            }
        }
    }

    /// One character of the literal or class that begins at `opener`.
    fn code_point(&mut self, opener: usize) -> Result<u32, Fault> {
        let start = self.cursor.at;
        let is_escape = self.cursor.eat("\\");
        let is_one_line = self.is_xgrammar();
        let Some(character) = self.cursor.take_if(|c| !(is_one_line && matches!(c, '\r' | '\n'))) else {
            return Fault::at(
                opener..opener + 1,
                format!("this `{}` is never closed", &self.cursor.since(opener)[..1]),
            );
        };
        Ok(match character {
            _ if !is_escape => character.into(),
            'x' if self.is_xgrammar() => self.long_escape(start)?,
            'x' | 'u' | 'U' => self.cursor.code_point(start, character)?,
            't' => 9,
            'n' => 10,
            'r' => 13,
            _ if character.is_ascii_punctuation() => character.into(),
            _ => match XGRAMMAR_ESCAPES.iter().find(|escape| escape.0 == character) {
                Some(&(_, code)) if self.is_xgrammar() => code,
                known => {
                    let notation = if self.is_xgrammar() { "XGrammar's notation" } else { "GBNF" };
                    let hint = if known.is_some() { "; Grammar.ebnf reads it, as XGrammar does" } else { "" };
                    let message = format!("{notation} has no escape `\\{}`{hint}", character.escape_debug());
                    return self.cursor.fault(start, message);
                }
            },
        })
    }

    /// All the digits that follow `\x`.
    fn long_escape(&mut self, start: usize) -> Result<u32, Fault> {
        match u32::from_str_radix(self.cursor.take_while(|c| c.is_ascii_hexdigit()), 16) {
            Ok(code) if code <= char::MAX.into() => Ok(code),
            _ => self.cursor.fault(
                start,
                "`\\x` takes all the hexadecimal digits after it, and they must name a character",
            ),
        }
    }

    pub fn token(&mut self) -> Result<TermId, Fault> {
        let negated = self.cursor.eat("!");
        if self.cursor.peek() != Some('<') {
            return self.cursor.expected("a token such as `<think>` or `<[1000]>` after `!`");
        }
        let named = self.cursor.token()?;
        let set = TokenSet { negated: named.negated != negated, ..named };
        Ok(self.terms.add(Term::Symbol(self.builder.token(set))))
    }
}
