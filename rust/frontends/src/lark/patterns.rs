//! The leaves of a Lark grammar: strings, ranges and regular expressions.

use maskwright_grammar::CharSet;

use super::llguidance::Extension;
use super::parse::Parser;
use super::syntax::{Item, ItemId};
use crate::regex::{self, Flags, Node, NodeId};
use crate::source::Fault;

impl Parser<'_, '_> {
    pub fn string_or_range(&mut self) -> Result<ItemId, Fault> {
        let start = self.cursor.at;
        let (node, end) = self.quoted_pattern()?;
        self.add(Item::Pattern(node, start..end, &self.files.text()[start..end]))
    }

    /// The pattern, and where its text ends.
    fn quoted_pattern(&mut self) -> Result<(NodeId, usize), Fault> {
        let start = self.cursor.at;
        let text = self.string()?;
        if self.cursor.eat("i") {
            return Ok((regex::ignoring_case(&text, self.target())?, self.cursor.at));
        }
        let end = self.cursor.at;
        if !self.eat("..") {
            return Ok((self.out.tree.add(Node::Literal(text)), end));
        }
        if self.peek() != Some('"') {
            return self.cursor.expected("a string");
        }
        match (text.parse(), self.string()?.parse()) {
            (Ok(lo), Ok(hi)) if lo <= hi => {
                Ok((self.out.tree.add(Node::Class(CharSet::range(lo, hi))), self.cursor.at))
            }
            _ => self.cursor.fault(start, "a range runs from one character to a later one"),
        }
    }

    pub fn string(&mut self) -> Result<String, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
        let mut text = String::new();
        loop {
            let start = self.cursor.at;
            let character = match self.cursor.take() {
                None | Some('\r' | '\n') => {
                    return Fault::at(opener..opener + 1, "this `\"` is never closed");
                }
                Some('"') => return Ok(text),
                Some('\\') => match self.cursor.take_if(|c| "\\\"fnrtxuU".contains(c)) {
                    Some('f') => Some('\x0C'),
                    Some('n') => Some('\n'),
                    Some('r') => Some('\r'),
                    Some('t') => Some('\t'),
                    Some(letter @ ('x' | 'u' | 'U')) => {
                        let code = self.cursor.code_point(start, letter)?;
                        char::from_u32(code).or_else(|| self.surrogate_pair(code))
                    }
                    escaped => escaped.or_else(|| self.json_escape()).or(Some('\\')),
                },
                plain => plain,
            };
            match character {
                Some(character) => text.push(character),
                None => {
                    return self
                        .cursor
                        .fault(start, "this is no character; above U+FFFF write `\\UXXXXXXXX`");
                }
            }
        }
    }

    /// llguidance reads a string as JSON, which has two escapes more than Lark.
    fn json_escape(&mut self) -> Option<char> {
        self.llguidance.as_ref()?;
        self.cursor.take_if(|c| "/b".contains(c)).map(|letter| if letter == 'b' { '\x08' } else { letter })
    }

    fn surrogate_pair(&mut self, high: u32) -> Option<char> {
        self.llguidance.as_ref()?;
        let low = self.cursor.eat("\\u").then(|| self.cursor.hexadecimal(4))??;
        char::decode_utf16([high as u16, low as u16]).next()?.ok()
    }

    pub fn regular_expression(&mut self) -> Result<ItemId, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
        let first = self.cursor;
        let is_closed = self.cursor.skip_through('/');
        let pattern = first.up_to(self.cursor.at - usize::from(is_closed));
        let mut flags = Flags::default();
        while let Some(letter) = self.cursor.take_if(|c| "imslux".contains(c)) {
            if !flags.set(letter, true) {
                return self
                    .cursor
                    .fault(self.cursor.at - 1, format!("the flag `{letter}` is not supported"));
            }
        }
        if !is_closed || (!flags.verbose && pattern.rest().contains('\n')) {
            return Fault::at(opener..opener + 1, "this `/` is not closed on its line");
        }
        let place = opener..self.cursor.at;
        if self.llguidance.is_some() {
            let (pattern, flags) =
                (pattern.rest(), &self.cursor.since(pattern.at)[pattern.rest().len() + 1..]);
            return self.add(Item::Extension(Extension::Regex { pattern, flags }, place));
        }
        let node = regex::parse_python(pattern, flags, self.target())?;
        self.add(Item::Pattern(node, place, self.cursor.since(opener)))
    }
}
