//! The state that each token leads to, by a walk of the whole trie.
//!
//! This is the slow way to a mask. It serves where tokens must be told apart by where they lead.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::tokens::Tokens;
use crate::Vocabulary;
use crate::parser::{Parser, State};
use crate::vocabulary::cache::Cached;
use crate::vocabulary::trie::Trie;

const DEAD: u32 = 0;
const UNKNOWN: u32 = u32::MAX;

/// Tokens that lead to the same state.
pub struct Successor {
    /// With stand-ins for the recalls inside the tokens.
    pub state: State,
    /// The tokens pass a doubt, and must be tried against the text.
    pub is_doubted: bool,
    pub tokens: Tokens,
}

/// A lazy DFA over whole recognizer states, and the walks made with it.
pub struct Successors {
    states: Vec<(State, bool)>,
    numbers: FxHashMap<(State, bool), u32>,
    rows: Vec<[u32; 256]>,
    walks: FxHashMap<u32, Range<usize>>,
    successors: Vec<Successor>,
    token_bytes: usize,
}

impl Successors {
    pub fn new() -> Self {
        Self {
            states: Vec::new(),
            numbers: FxHashMap::default(),
            rows: Vec::new(),
            walks: FxHashMap::default(),
            successors: Vec::new(),
            token_bytes: 0,
        }
    }

    pub fn of(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, state: &State) -> &[Successor] {
        let start = self.number(state.clone(), false);
        let found = self.walks.get(&start).cloned().unwrap_or_else(|| {
            let found = self.walk(parser, vocabulary, start);
            self.walks.insert(start, found.clone());
            found
        });
        &self.successors[found]
    }

    fn walk(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, start: u32) -> Range<usize> {
        let trie = &vocabulary.trie;
        let mut tokens = FxHashMap::<u32, Vec<u32>>::default();
        let mut unvisited = vec![(Trie::ROOT, start)];
        while let Some((node, from)) = unvisited.pop().filter(|_| !parser.exprs().work.is_exhausted()) {
            for (byte, index) in trie.children(trie.node(node)) {
                let to = self.step(parser, from, byte);
                if to != DEAD {
                    let child = trie.node(index);
                    trie.own(child).for_each(|token| tokens.entry(to).or_default().push(token));
                    unvisited.extend((!child.children().is_empty()).then_some((index, to)));
                }
            }
        }
        let first = self.successors.len();
        for (number, mut tokens) in tokens {
            let (state, is_doubted) = self.states[number as usize - 1].clone();
            let tokens = Tokens::new(&mut tokens, vocabulary.mask_words());
            self.token_bytes += tokens.bytes();
            self.successors.push(Successor { state, is_doubted, tokens });
        }
        first..self.successors.len()
    }

    #[inline]
    fn step(&mut self, parser: &mut Parser, from: u32, byte: u8) -> u32 {
        let index = from as usize - 1;
        if self.rows[index][usize::from(byte)] == UNKNOWN {
            let (state, is_doubted) = &self.states[index];
            let is_doubted = *is_doubted || state.set.is_some_and(|set| parser.set(set).is_doubted);
            parser.exprs().work.spend(2);
            let next = parser.step(state, byte);
            self.rows[index][usize::from(byte)] =
                if next.is_dead() { DEAD } else { self.number(next, is_doubted) };
        }
        self.rows[index][usize::from(byte)]
    }

    fn number(&mut self, state: State, is_doubted: bool) -> u32 {
        *self.numbers.entry((state, is_doubted)).or_insert_with_key(|key| {
            self.states.push(key.clone());
            self.rows.push([UNKNOWN; 256]);
            self.states.len() as u32
        })
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.rows.len() * 1200 + self.successors.len() * size_of::<Successor>() + self.token_bytes
    }
}
