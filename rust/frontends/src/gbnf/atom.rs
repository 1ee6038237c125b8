//! The leaves of a GBNF grammar: literals, classes and tokens.

use maskwright_grammar::{CharSet, Expr, TokenName, TokenSet};

use super::parse::Parser;
use crate::rules::{Term, TermId, Terms};
use crate::source::Fault;

impl Parser<'_, '_> {
    pub fn any_character(&mut self) -> TermId {
        self.cursor.take();
        self.terms.add(Term::Text(Expr::ANY_CHAR))
    }

    pub fn literal(&mut self) -> Result<TermId, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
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
        Ok(if text.is_empty() { Terms::EMPTY } else { self.terms.add(Term::Literal(text)) })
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
        if negated {
            self.warnings.check_negated_class(&ranges, opener..self.cursor.at);
        }
        let set = CharSet::new(ranges);
        let class = self.builder.exprs.class(&if negated { set.complement() } else { set });
        Ok(self.terms.add(Term::Text(class)))
    }

    /// One character of the literal or class that begins at `opener`.
    fn code_point(&mut self, opener: usize) -> Result<u32, Fault> {
        let start = self.cursor.at;
        let is_escape = self.cursor.eat("\\");
        let Some(character) = self.cursor.take() else {
            return Fault::at(
                opener..opener + 1,
                format!("this `{}` is never closed", &self.cursor.since(opener)[..1]),
            );
        };
        Ok(match character {
            _ if !is_escape => character.into(),
            'x' | 'u' | 'U' => self.cursor.code_point(start, character)?,
            't' => 9,
            'n' => 10,
            'r' => 13,
            _ if character.is_ascii_punctuation() => character.into(),
            _ => {
                return self
                    .cursor
                    .fault(start, format!("GBNF has no escape `\\{}`", character.escape_debug()));
            }
        })
    }

    pub fn token(&mut self) -> Result<TermId, Fault> {
        let negated = self.cursor.eat("!");
        let start = self.cursor.at;
        let name = if self.cursor.eat("<[") {
            self.token_ids()?
        } else if self.cursor.eat("<") {
            self.cursor.take_while(|c| !matches!(c, '>' | '\r' | '\n'));
            if !self.cursor.eat(">") {
                return Fault::at(start..start + 1, "this `<` is never closed");
            }
            TokenName::Spelling(self.cursor.since(start).into())
        } else {
            return self.cursor.expected("a token such as `<think>` or `<[1000]>` after `!`");
        };
        Ok(self.terms.add(Term::Symbol(self.builder.token(TokenSet { name, negated }))))
    }

    fn token_ids(&mut self) -> Result<TokenName, Fault> {
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.cursor.eat(",") {
            let start = self.cursor.at;
            let first = self.token_id()?;
            let last = if self.cursor.eat("-") { self.token_id()? } else { first };
            if first > last {
                return self.cursor.fault(start, "this range runs backwards");
            }
            ranges.push(first..=last);
        }
        if self.cursor.eat("]>") { Ok(TokenName::Ids(ranges)) } else { self.cursor.expected("`]>`") }
    }

    fn token_id(&mut self) -> Result<u32, Fault> {
        self.cursor.count()?.map_or_else(|| self.cursor.expected("a token id"), Ok)
    }
}
