//! Interned strings: keys, string values and numbers.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::HashTable;
use maskwright_grammar::Span;
use rustc_hash::FxBuildHasher;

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
    interned: HashTable<(u32, Text)>,
}

impl Texts {
    pub fn intern(&mut self, text: &str) -> Text {
        // The hash is kept, so that growing the table reads no strings.
        let hash = FxBuildHasher.hash_one(text) as u32;
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        if let Some(&(_, id)) = self.interned.find(widen(hash), |&(_, id)| self[id] == *text) {
            return id;
        }
        let id = Text(self.spans.len() as u32);
        self.spans.push(Span::new(self.joined.len(), self.joined.len() + text.len()));
        self.joined.push_str(text);
        self.interned.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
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
