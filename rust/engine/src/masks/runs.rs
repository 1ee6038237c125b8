//! Cheap misses for wide terminals.
//!
//! Most tokens are a run of letters, and most wide states survive any such run up to some length. Terminals
//! are many but the classes of their runs are few, so tokens are sorted once for each class: by length if
//! they are all run, and otherwise by the byte that breaks it.

use std::sync::Arc;

use maskwright_grammar::{CharSet, Edge, Expr, Exprs, UNBOUNDED};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tokens::Tokens;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::{Entry, Trie};

/// Runs longer than this are so few that they are walked.
const LONG: u8 = 16;
/// The length recorded for a run longer than [`LONG`], and for a token that is no run.
const VERY_LONG: u8 = LONG + 1;
const NOT_A_RUN: u8 = u8::MAX;
/// How many states are looked at before a run is given up.
const MAX_STATES: usize = 400;

/// One character of `first`, then any number of `rest`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    first: CharSet,
    rest: CharSet,
}

/// How far a state survives every run.
pub struct Reach {
    pub length: u8,
    pub beyond: Beyond,
    /// The terminal can end after some run.
    pub can_end: bool,
    /// What else it takes after some run.
    pub other_bytes: Bytes,
}

/// What becomes of runs longer than [`Reach::length`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    Alive,
    Dead,
    Unknown,
}

impl Run {
    /// A run that holds many tokens and that `state` treats alike. Any choice is correct.
    pub fn find(exprs: &mut Exprs, state: Expr) -> Option<(Self, Reach)> {
        if exprs.is_inside_character(state) {
            return None;
        }
        let state = exprs.carve(state).map_or(state, |(base, _)| base);
        let second = busiest_target(exprs.edges(state))?;
        let third = busiest_target(exprs.edges(second))?;
        let narrow = Self {
            first: characters(exprs, state, |_, to| to == second),
            rest: characters(exprs, second, |_, to| to == third),
        };
        let goes_on = |exprs: &mut Exprs, to: Expr| narrow.rest.is_subset(&exprs.first(to));
        let broad = Self {
            first: characters(exprs, state, goes_on),
            rest: characters(exprs, second, |exprs, to| to == third || goes_on(exprs, to)),
        };
        let narrow = (narrow != broad).then_some(narrow);
        std::iter::once(broad).chain(narrow).find_map(|run| run.reach(exprs, state).map(|reach| (run, reach)))
    }

    /// Whether a [`RunTable`] accounts for all tokens that begin with `byte`.
    #[inline]
    pub fn covers(&self, byte: u8) -> bool {
        if byte.is_ascii() { self.first.contains(byte.into()) } else { self.first.overlaps(0x80, u32::MAX) }
    }

    pub fn bytes(&self) -> Bytes {
        Bytes::starting(self.first.ranges().iter().chain(self.rest.ranges()).copied())
    }

    /// `None` if runs of some length are neither all alive nor all dead.
    fn reach(&self, exprs: &mut Exprs, start: Expr) -> Option<Reach> {
        let mut reach =
            Reach { length: 0, beyond: Beyond::Unknown, can_end: false, other_bytes: Bytes::NONE };
        let mut depths = FxHashMap::default();
        let mut level = vec![start];
        let mut has_loop = false;
        let outside = [self.first.complement(), self.rest.complement()];
        while !level.is_empty() {
            let is_first = reach.length == 0;
            let (class, outside) =
                if is_first { (&self.first, &outside[0]) } else { (&self.rest, &outside[1]) };
            let (mut all_go_on, mut some_go_on) = (true, false);
            let mut next_level = Vec::new();
            for state in level {
                let first = exprs.first(state);
                all_go_on &= class.is_subset(&first);
                reach.can_end |= !is_first && exprs.is_nullable(state);
                for edge in exprs.edges(state) {
                    let others = outside.within(edge.lo, edge.hi);
                    reach.other_bytes = reach.other_bytes | Bytes::starting(others);
                    // A token that ends inside a character counts as a run if the character might continue one.
                    some_go_on |= edge.hi >= 0x80 && class.overlaps(0x80, u32::MAX);
                    if class.overlaps(edge.lo, edge.hi) {
                        some_go_on = true;
                        has_loop |= reach.length
                            != *depths.entry(edge.to).or_insert_with(|| {
                                next_level.push(edge.to);
                                reach.length
                            });
                    }
                }
            }
            if reach.length == LONG {
                return Some(reach);
            }
            if !all_go_on || depths.len() > MAX_STATES {
                return (!some_go_on && !has_loop).then_some(Reach { beyond: Beyond::Dead, ..reach });
            }
            reach.length += 1;
            level = next_level;
        }
        Some(Reach { length: VERY_LONG, beyond: Beyond::Alive, ..reach })
    }
}

/// The target that the most tokens are likely to lead to, if they are enough to be worth a table.
fn busiest_target(edges: &[Edge]) -> Option<Expr> {
    const WEIGHTS: [(char, char, u32); 4] =
        [('a', 'z', 4), ('A', 'Z', 2), ('0', '9', 1), ('\u{80}', '\u{7FF}', 1)];
    let mut totals = SmallVec::<[(Expr, u32); 8]>::new();
    for edge in edges.iter().take_while(|edge| edge.lo < 0x800) {
        let overlap =
            |lo: char, hi: char| (edge.hi.min(hi as u32) + 1).saturating_sub(edge.lo.max(lo as u32));
        let weight: u32 = WEIGHTS.iter().map(|&(lo, hi, weight)| overlap(lo, hi).min(26) * weight).sum();
        match totals.iter_mut().find(|total| total.0 == edge.to) {
            Some(total) => total.1 += weight,
            None => totals.push((edge.to, weight)),
        }
    }
    totals.into_iter().max_by_key(|total| total.1).filter(|total| total.1 >= 10).map(|total| total.0)
}

fn characters(exprs: &mut Exprs, state: Expr, mut wanted: impl FnMut(&mut Exprs, Expr) -> bool) -> CharSet {
    let edges = SmallVec::<[Edge; 16]>::from_slice(exprs.edges(state));
    let mut verdicts = FxHashMap::default();
    let edges =
        edges.iter().filter(|edge| *verdicts.entry(edge.to).or_insert_with(|| wanted(exprs, edge.to)));
    CharSet::new(edges.map(|edge| (edge.lo, edge.hi)))
}

/// The tokens below one trie node that begin as a [`Run`] does.
pub struct RunTable {
    key: u128,
    depth: u16,
    /// By token: the characters in the run, of which the last may be unfinished. Where the trie has several
    /// endings of a token, the shortest counts.
    lengths: Vec<u8>,
    /// The nodes at which a run grows past [`LONG`].
    long: Vec<u32>,
    /// The nodes at which a run breaks, by the byte's representative in [`Bytes`].
    breaks: Vec<(u8, Vec<u32>)>,
}

impl RunTable {
    pub fn get(
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Trie,
        node: u32,
        run: &Run,
    ) -> Option<Arc<Self>> {
        let key = key(("runs", trie.id, node, run));
        vocabulary.cache.get(key).or_else(|| {
            let table = Self::new(key, vocabulary, exprs, trie, node, run);
            (!exprs.work.is_exhausted()).then(|| vocabulary.cache.insert(key, table))
        })
    }

    fn new(key: u128, vocabulary: &Vocabulary, exprs: &mut Exprs, trie: &Trie, top: u32, run: &Run) -> Self {
        let (first, rest) = (exprs.class(&run.first), exprs.class(&run.rest));
        let rest = exprs.repeat(rest, 0, UNBOUNDED);
        let mut lengths = vec![NOT_A_RUN; vocabulary.mask_words() * 32];
        let mut long = Vec::new();
        let mut breaks = FxHashMap::<u8, Vec<u32>>::default();
        let mut unvisited = vec![(top, exprs.concat(first, rest), 0)];
        while let Some((node, state, length)) = unvisited.pop() {
            let begins_character = !exprs.is_inside_character(state);
            let next_length = (length + u8::from(begins_character)).min(VERY_LONG);
            for (byte, index) in
                trie.children(trie.node(node)).filter(|child| node != top || run.covers(child.0))
            {
                let state = exprs.step(state, byte);
                if state == Expr::NOTHING {
                    breaks.entry(Bytes::representative(byte)).or_default().push(index);
                    continue;
                }
                if (length, next_length) == (LONG, VERY_LONG) {
                    long.push(index);
                }
                let child = trie.node(index);
                trie.own(child)
                    .for_each(|token| lengths[token as usize] = lengths[token as usize].min(next_length));
                if !child.children().is_empty() {
                    unvisited.push((index, state, next_length));
                }
            }
        }
        Self { key, depth: trie.node(top).depth, lengths, long, breaks: breaks.into_iter().collect() }
    }

    pub fn runs_up_to(&self, vocabulary: &Vocabulary, length: u8) -> Arc<Tokens> {
        vocabulary.cache.get_or_make(key(("runs up to", self.key, length)), || {
            let word =
                |lengths: &[u8]| (0..32).fold(0, |bits, bit| bits | u32::from(lengths[bit] <= length) << bit);
            Tokens::from_mask(self.lengths.chunks_exact(32).map(word).collect())
        })
    }

    pub fn long_runs(&self, vocabulary: &Vocabulary, trie: &Trie) -> Arc<Trie> {
        vocabulary.cached_trie(key(("long runs", self.key)), self.depth, || entries(trie, &self.long))
    }

    /// The tokens whose run is broken by one of `bytes`.
    pub fn broken_by(
        &self,
        vocabulary: &Vocabulary,
        trie: &Trie,
        bytes: Bytes,
    ) -> impl Iterator<Item = Arc<Trie>> {
        self.breaks.iter().filter(move |group| bytes.contains(group.0)).map(move |(byte, nodes)| {
            vocabulary.cached_trie(key(("broken runs", self.key, byte)), self.depth, || entries(trie, nodes))
        })
    }
}

fn entries(trie: &Trie, nodes: &[u32]) -> impl Iterator<Item = Entry> {
    nodes.iter().flat_map(|&node| trie.subtree(trie.node(node))).copied()
}

impl Cached for RunTable {
    fn bytes(&self) -> usize {
        self.lengths.len()
            + 4 * (self.long.len() + self.breaks.iter().map(|group| group.1.len()).sum::<usize>())
    }
}
