//! The tokens below one node of the vocabulary's trie, by the bytes that they hold from there on.

use std::sync::Arc;

use super::runs::{LONG, Run};
use super::tokens::Tokens;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::{Entry, Trie};

/// In [`Postings::by_length`], the place of tokens that are not the start of any UTF-8.
const INVALID: usize = LONG as usize + 2;

pub struct Postings {
    node: u32,
    all: Tokens,
    /// By byte: the tokens that begin with it.
    first: Vec<Tokens>,
    /// By byte: the tokens in which it begins a later character, and how many they are.
    later: Vec<(Tokens, usize)>,
    /// By the number of characters, of which the last may be unfinished. All above [`LONG`] share a place.
    by_length: Vec<Tokens>,
}

impl Postings {
    pub fn of(vocabulary: &Vocabulary, node: u32) -> Arc<Self> {
        vocabulary.cache.get_or_make(key(("postings", node)), || Self::new(vocabulary, node))
    }

    fn new(vocabulary: &Vocabulary, node: u32) -> Self {
        let mut all = Vec::new();
        let (mut first, mut later) = (vec![Vec::new(); 256], vec![Vec::new(); 256]);
        let mut by_length = vec![Vec::new(); INVALID + 1];
        for (Entry { token, .. }, bytes) in vocabulary.below(node) {
            all.push(token);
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
        Self {
            node,
            all: set(&mut all),
            first: first.iter_mut().map(set).collect(),
            later: later.iter_mut().map(|tokens| (set(tokens), tokens.len())).collect(),
            by_length: by_length.iter_mut().map(set).collect(),
        }
    }

    /// The tokens that are such a run, of at most `length` characters.
    pub fn runs(&self, vocabulary: &Vocabulary, run: Run, length: u8) -> Arc<Tokens> {
        vocabulary.cache.get_or_make(key(("runs", self.node, run, length)), || {
            let other_first = (!run.first).iter().map(|byte| &self.first[usize::from(byte)]);
            let other_later = (!run.rest).iter().map(|byte| &self.later[usize::from(byte)].0);
            let mut others = vec![0; vocabulary.mask_words()];
            let longer = &self.by_length[usize::from(length) + 1..];
            other_first.chain(other_later).chain(longer).for_each(|tokens| tokens.add_to(&mut others));
            let mut runs = vec![0; others.len()];
            self.all.add_to(&mut runs);
            runs.iter_mut().zip(others).for_each(|(word, others)| *word &= !others);
            Tokens::from_mask(runs)
        })
    }

    /// The number of tokens in [`Postings::holding`] `byte`.
    pub fn count_holding(&self, byte: u8) -> usize {
        self.later[usize::from(byte)].1
    }

    /// The tokens in which `byte` begins a character other than the first.
    pub fn holding(&self, vocabulary: &Vocabulary, byte: u8) -> Arc<Trie> {
        self.trie(vocabulary, key(("holding", self.node, byte)), &self.later[usize::from(byte)].0)
    }

    /// The tokens of more than [`LONG`] characters.
    pub fn long(&self, vocabulary: &Vocabulary) -> Arc<Trie> {
        self.trie(vocabulary, key(("long", self.node)), &self.by_length[usize::from(LONG) + 1])
    }

    fn trie(&self, vocabulary: &Vocabulary, key: u128, tokens: &Tokens) -> Arc<Trie> {
        vocabulary.cached_trie(key, vocabulary.trie.node(self.node).depth, || {
            let mut entries = Vec::new();
            tokens.for_each(|token| {
                entries.push(Entry { token, len: vocabulary.spellings.of(token).len() as u32 })
            });
            entries
        })
    }
}

impl Cached for Postings {
    fn bytes(&self) -> usize {
        let later = self.later.iter().map(|posting| &posting.0);
        let sets = self.first.iter().chain(later).chain(&self.by_length).chain([&self.all]);
        sets.map(|tokens| size_of::<Tokens>() + tokens.bytes()).sum()
    }
}
