//! A list of words, read as a trie of bytes without making a state for each node.

use super::{Expr, Exprs, Node, Word};
use crate::{Pool, Span};

/// Sorted words that share their first `depth` bytes, from there on.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    list: &'a [Word],
    text: &'a Pool<u8>,
    depth: usize,
}

impl Exprs {
    /// The words of `expr`, if it is a plain list of them.
    #[inline]
    pub fn as_words(&self, expr: Expr) -> Option<Words<'_>> {
        let Node::Words { list, depth, .. } = self.node(expr) else { return None };
        Some(Words { list: &self.words[list], text: &self.text, depth: depth as usize })
    }

    /// The derivative of a [`Node::Words`] by some ASCII characters.
    #[inline]
    pub(super) fn follow_words(&mut self, list: Span, depth: u32, taken: u32, text: &[u8]) -> Expr {
        let count = text.len() as u32;
        if let [word] = self.words[list] {
            let rest = &self.text[word.text][depth as usize..];
            let goes_on = rest.len() >= text.len() && rest.iter().zip(text).all(|(own, byte)| own == byte);
            return if goes_on {
                self.words_after(list, depth + count, taken + count)
            } else {
                Expr::NOTHING
            };
        }
        let mut left = list.indices();
        for (position, &byte) in (depth as usize..).zip(text) {
            let next_byte = |word: &Word| self.text[word.text].get(position).copied();
            let words = &self.words[Span::new(left.start, left.end)];
            let start = words.partition_point(|word| next_byte(word) < Some(byte));
            let count = words[start..].partition_point(|word| next_byte(word) == Some(byte));
            left = left.start + start..left.start + start + count;
        }
        self.words_after(Span::new(left.start, left.end), depth + count, taken + count)
    }
}

impl<'a> Words<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.list.iter().map(move |word| self.rest_of(word))
    }

    /// The word, if there is just one.
    #[inline]
    pub fn only(self) -> Option<&'a [u8]> {
        if let [word] = self.list { Some(self.rest_of(word)) } else { None }
    }

    #[inline]
    pub fn has_empty_word(self) -> bool {
        self.list[0].text.len() == self.depth
    }

    /// Each byte that a word begins with, in order, and what is left of those words.
    #[inline]
    pub fn branches(self) -> impl Iterator<Item = (u8, Self)> {
        let mut unread = &self.list[usize::from(self.has_empty_word())..];
        std::iter::from_fn(move || {
            let (first, others) = unread.split_first()?;
            let byte = self.rest_of(first)[0];
            let list;
            (list, unread) =
                unread.split_at(1 + others.partition_point(|word| self.rest_of(word)[0] == byte));
            Some((byte, Self { list, depth: self.depth + 1, ..self }))
        })
    }

    #[inline]
    fn rest_of(self, word: &Word) -> &'a [u8] {
        &self.text[word.text][self.depth..]
    }
}
