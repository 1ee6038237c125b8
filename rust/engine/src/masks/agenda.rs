//! The visits that a large plan has still to make, and which of them it can spare.
//!
//! Only steering asks for such a plan, since it needs every way to read a token. In a programming language without a
//! lexer these are many: ` index` is a name, but also the keyword `in` and the name `dex`. So the plan makes one visit
//! of all that wait at one place, and skips the tokens that hold a character which the grammar never takes.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::splits::Splits;
use super::store::Place;
use super::tokens::{allow, is_allowed};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, ScanId, SetId};

/// Tokens below `place`, that begin with one of `first`, are to be read from `set`.
#[derive(Clone, Copy)]
pub struct Visit {
    pub place: Place,
    pub first: Bytes,
    pub set: SetId,
    pub is_doubted: bool,
}

pub struct Agenda {
    /// A mask of the tokens that need no visit.
    hopeless: Vec<u32>,
    /// Earliest first, since the widest terminals mostly begin where tokens do.
    places: VecDeque<(Place, Bytes)>,
    /// The terminals that end at each of those.
    ended: FxHashMap<Place, SmallVec<[ScanId; 4]>>,
}

/// A mask of the tokens that hold a byte which no terminal takes.
pub fn hopeless_tokens(parser: &mut Parser, vocabulary: &Vocabulary) -> Vec<u32> {
    let characters = parser.form.characters();
    let beyond_ascii = characters.overlaps(0x80, char::MAX.into());
    let is_taken: [bool; 256] = std::array::from_fn(|byte| {
        if byte < 0x80 { characters.overlaps(byte as u32, byte as u32) } else { beyond_ascii }
    });
    let mut mask = vec![0; vocabulary.mask_words()];
    if is_taken.contains(&false) {
        let is_hopeless =
            |&token: &u32| vocabulary.spellings.of(token).iter().any(|&byte| !is_taken[usize::from(byte)]);
        (0..vocabulary.size() as u32).filter(is_hopeless).for_each(|token| allow(&mut mask, token));
    }
    mask
}

impl Agenda {
    pub fn new(hopeless: &[u32]) -> Self {
        let (places, ended) = Default::default();
        Self { hopeless: hopeless.to_vec(), places, ended }
    }

    /// `scan`'s terminal can end at `place`.
    pub fn add(&mut self, place: Place, first: Bytes, scan: ScanId) {
        self.ended.entry(place).and_modify(|scans| scans.push(scan)).or_insert_with(|| {
            self.places.push_back((place, first));
            smallvec![scan]
        });
    }

    pub fn next(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, splits: &Splits) -> Option<Visit> {
        while let Some((place, first)) = self.places.pop_front() {
            let scans = self.ended.remove(&place)?;
            let trie = splits.store.trie(&vocabulary.prepared.store, place.trie);
            let mut is_open = |node| {
                let entries = trie.subtree(trie.node(node));
                let open = entries.iter().position(|entry| !is_allowed(&self.hopeless, entry.token));
                parser.exprs().work.spend(open.unwrap_or(entries.len()) / 32);
                open.is_some()
            };
            let open = trie
                .children(trie.node(place.node))
                .filter(|&(byte, node)| first.contains(byte) && is_open(node));
            let first = open.fold(Bytes::NONE, |all, (byte, _)| all | Bytes::of(&[byte]));
            if !first.is_empty() {
                return Some(Visit { place, first, set: parser.after_all(&scans), is_doubted: false });
            }
        }
        None
    }
}
