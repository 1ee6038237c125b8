//! The tokens below one node of the vocabulary's trie, by the bytes that they hold from there on.

use std::sync::Arc;

use super::runs::{LONG, Run};
use super::tokens::{Tokens, allow};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::{Entry, Trie};

/// Stands for the length of a token that is not the start of any UTF-8.
const INVALID: usize = LONG as usize + 2;
const ALPHABETS: [(char, char); 3] = [('a', 'z'), ('A', 'Z'), ('\u{80}', char::MAX)];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    First,
    Later,
}

pub struct Postings {
    node: u32,
    /// By byte: the tokens that begin with it.
    first: Vec<Tokens>,
    /// By byte: the tokens in which it begins a later character, and how many they are.
    later: Vec<(Tokens, usize)>,
    /// By a number of characters: the tokens that have more, of which the last may be unfinished. One more than
    /// [`LONG`] stands for any number. Tokens that are no UTF-8 are in all of these.
    longer: Vec<Tokens>,
}

impl Postings {
    pub fn of(vocabulary: &Vocabulary, node: u32) -> Arc<Self> {
        vocabulary.cache.get_or_make(key(("postings", node)), || Self::new(vocabulary, node))
    }

    fn new(vocabulary: &Vocabulary, node: u32) -> Self {
        let (mut first, mut later) = (vec![Vec::new(); 256], vec![Vec::new(); 256]);
        let mut by_length = vec![Vec::new(); INVALID + 1];
        for (Entry { token, .. }, bytes) in vocabulary.below(node) {
            first[usize::from(bytes[0])].push(token);
            let mut length = 1;
            for &byte in bytes[1..].iter().filter(|&&byte| Bytes::LEADING.contains(byte)) {
                let tokens = &mut later[usize::from(byte)];
                tokens.extend((tokens.last() != Some(&token)).then_some(token));
                length += 1;
            }
            let is_valid = str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none());
            by_length[if is_valid { length.min(usize::from(LONG) + 1) } else { INVALID }].push(token);
        }
        let set = |tokens: &mut Vec<u32>| Tokens::new(tokens, vocabulary.mask_words());
        let mut mask = vec![0; vocabulary.mask_words()];
        let longer = by_length[1..].iter().rev().map(|tokens| {
            tokens.iter().for_each(|&token| allow(&mut mask, token));
            Tokens::from_mask(mask.clone())
        });
        let mut longer: Vec<_> = longer.collect();
        longer.reverse();
        Self {
            node,
            first: first.iter_mut().map(set).collect(),
            later: later.iter_mut().map(|tokens| (set(tokens), tokens.len())).collect(),
            longer,
        }
    }

    /// The tokens that are such a run, of at most `length` characters.
    pub fn runs(&self, vocabulary: &Vocabulary, run: Run, length: u8) -> Arc<Tokens> {
        vocabulary.cache.get_or_make(key(("runs", self.node, run, length)), || {
            let mut runs = self.with_any(vocabulary, Position::First, run.first);
            let mut others = self.with_any(vocabulary, Position::Later, !run.rest);
            self.longer[usize::from(length)].add_to(&mut others);
            runs.iter_mut().zip(others).for_each(|(word, others)| *word &= !others);
            Tokens::from_mask(runs)
        })
    }

    /// A mask of the tokens that have one of `bytes` at `position`.
    fn with_any(&self, vocabulary: &Vocabulary, position: Position, bytes: Bytes) -> Vec<u32> {
        let unite = |bytes: Bytes| {
            let mut mask = vec![0; vocabulary.mask_words()];
            for byte in bytes.iter().map(usize::from) {
                if position == Position::First { &self.first[byte] } else { &self.later[byte].0 }
                    .add_to(&mut mask);
            }
            mask
        };
        // Runs differ in a few marks, and mostly agree on whole alphabets.
        let alphabets = ALPHABETS.map(|(lo, hi)| Bytes::starting([(lo.into(), hi.into())]));
        let mut mask = unite(alphabets.iter().fold(bytes, |marks, &alphabet| marks & !alphabet));
        for part in alphabets.into_iter().map(|alphabet| alphabet & bytes).filter(|part| !part.is_empty()) {
            let key = key(("any of", self.node, position, part));
            vocabulary.cache.get_or_make(key, || Tokens::from_mask(unite(part))).add_to(&mut mask);
        }
        mask
    }

    /// The number of tokens in [`Postings::holding`] `byte`.
    pub fn count_holding(&self, byte: u8) -> usize {
        self.later[usize::from(byte)].1
    }

    /// The tokens in which `byte` begins a character other than the first.
    pub fn holding(&self, vocabulary: &Vocabulary, byte: u8) -> Arc<Trie> {
        self.trie(vocabulary, key(("holding", self.node, byte)), &self.later[usize::from(byte)].0, 0)
    }

    /// The tokens that begin as `run` does, and then break it. `None` if they are more than `most`.
    pub fn breaking(&self, vocabulary: &Vocabulary, run: Run, most: usize) -> Option<Arc<Trie>> {
        let tokens = vocabulary.cache.get_or_make(key(("breakers", self.node, run)), || {
            let broken = Tokens::from_mask(self.with_any(vocabulary, Position::Later, !run.rest));
            Tokens::from_mask(broken.within(&self.with_any(vocabulary, Position::First, run.first)))
        });
        (tokens.len() <= most).then(|| self.trie(vocabulary, key(("breaking", self.node, run)), &tokens, 0))
    }

    /// The tokens of more than [`LONG`] characters, and more than `bytes` bytes.
    pub fn long(&self, vocabulary: &Vocabulary, bytes: u32) -> Arc<Trie> {
        self.trie(vocabulary, key(("long", self.node, bytes)), &self.longer[usize::from(LONG)], bytes)
    }

    fn trie(&self, vocabulary: &Vocabulary, key: u128, tokens: &Tokens, longer_than: u32) -> Arc<Trie> {
        vocabulary.cached_trie(key, vocabulary.trie.node(self.node).depth, || {
            let mut entries = Vec::new();
            tokens.for_each(|token| {
                entries.push(Entry { token, len: vocabulary.spellings.of(token).len() as u32 })
            });
            entries.retain(|entry| entry.len > longer_than);
            entries
        })
    }
}

impl Cached for Postings {
    fn bytes(&self) -> usize {
        let later = self.later.iter().map(|posting| &posting.0);
        let sets = self.first.iter().chain(later).chain(&self.longer);
        sets.map(|tokens| size_of::<Tokens>() + tokens.bytes()).sum()
    }
}
