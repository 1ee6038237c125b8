//! Interned strings: keys, string values and numbers.

use std::ops::Index;

use maskwright_grammar::{IdTable, Span};

/// A string in some [`Texts`]. Equal strings have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(u32);

impl Text {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub struct Texts {
    joined: String,
    spans: Vec<Span>,
    interned: IdTable<Text>,
}

maskwright_grammar::prefetch_fields!(Texts: spans);

impl Texts {
    pub fn intern(&mut self, text: &str) -> Text {
        self.interned.find(text, |id| self[id] == *text).unwrap_or_else(|vacancy| {
            self.spans.push(Span::new(self.joined.len(), self.joined.len() + text.len()));
            self.joined.push_str(text);
            self.interned.insert(vacancy, Text(self.spans.len() as u32 - 1))
        })
    }

    pub fn characters(&self) -> impl Iterator<Item = char> {
        self.joined.chars()
    }

    pub fn bytes(&self) -> usize {
        self.joined.len() + self.spans.len() * 24
    }
}

impl Index<Text> for Texts {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        &self.joined[self.spans[text.index()].indices()]
    }
}
