//! The state that each token leads to, by a walk of the whole trie.
//!
//! This is the slow way to a mask. It serves where tokens must be told apart by where they lead.

use std::sync::Arc;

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
    pub first_token: u32,
}

/// A lazy DFA over whole recognizer states, and the walks made with it.
#[derive(Default)]
pub struct Successors {
    states: Vec<(State, bool)>,
    numbers: FxHashMap<(State, bool), u32>,
    rows: Vec<[u32; 256]>,
    walks: FxHashMap<u32, Arc<[Successor]>>,
    walk_bytes: usize,
}

impl Successors {
    /// In the order of their first tokens.
    pub fn of(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, state: State) -> Arc<[Successor]> {
        let start = self.number(state, false);
        self.walks.get(&start).cloned().unwrap_or_else(|| {
            let found = self.walk(parser, vocabulary, start);
            self.walks.insert(start, found.clone());
            found
        })
    }

    fn walk(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, start: u32) -> Arc<[Successor]> {
        let trie = &vocabulary.trie;
        let mut tokens = FxHashMap::<u32, Vec<u32>>::default();
        let mut unvisited = vec![(Trie::ROOT, start)];
        while let Some((node, from)) = unvisited.pop() {
            let node = trie.node(node);
            parser.exprs().work.spend(node.work_of_a_visit());
            for (byte, index) in trie.children(node) {
                let to = self.step(parser, from, byte);
                if to != DEAD {
                    let child = trie.node(index);
                    trie.own(child).for_each(|token| tokens.entry(to).or_default().push(token));
                    unvisited.extend((!child.children().is_empty()).then_some((index, to)));
                }
            }
        }
        let mut successors = Vec::new();
        for (number, mut tokens) in tokens {
            let (state, is_doubted) = self.states[number as usize - 1].clone();
            let first_token = tokens[0];
            let tokens = Tokens::new(&mut tokens, vocabulary.mask_words());
            self.walk_bytes += size_of::<Successor>() + tokens.bytes();
            successors.push(Successor { state, is_doubted, tokens, first_token });
        }
        successors.sort_unstable_by_key(|successor| successor.first_token);
        successors.into()
    }

    #[inline]
    fn step(&mut self, parser: &mut Parser, from: u32, byte: u8) -> u32 {
        let index = from as usize - 1;
        if self.rows[index][usize::from(byte)] == UNKNOWN {
            let (state, is_doubted) = &self.states[index];
            let is_doubted = *is_doubted || parser.is_doubted(state);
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
        self.rows.len() * 1200 + self.walk_bytes
    }
}
