//! The splits that one grammar has used, under small numbers, so that a step takes no lock.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Pool, Span, table};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::split::split;
use super::tokens::Tokens;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::Cached;
use crate::vocabulary::trie::Trie;

/// A node of one of the tries in [`Splits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    trie: u32,
    node: u32,
}

impl Place {
    /// All tokens, whole.
    pub const ROOT: Self = Self { trie: 0, node: Trie::ROOT };
}

/// A set of tokens held in [`Splits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Shared(u32),
    Listed(Span),
}

type Pieces = SmallVec<[Piece; 2]>;
type Exits = SmallVec<[(Place, Bytes); 2]>;

#[derive(Default)]
pub struct Splits {
    /// The number stands for the followers that the terminal's trailing loop could also take.
    known: FxHashMap<(Place, Expr, u32), (Span, Span)>,
    overlaps: FxHashMap<Bytes, u32>,
    pieces: Pool<Piece>,
    exits: Pool<(Place, Bytes)>,
    tries: Vec<Arc<Trie>>,
    trie_numbers: FxHashMap<u128, u32>,
    shared: Vec<Arc<Tokens>>,
    /// By address, which is unique as long as `shared` holds the set.
    shared_numbers: FxHashMap<usize, u32>,
    /// The bytes of what `tries` and `shared` keep alive.
    borrowed_bytes: usize,
    listed: Pool<u32>,
    trailing_loops: FxHashMap<Expr, Bytes>,
}

impl Splits {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let mut splits = Self {
            known: table(200),
            trie_numbers: table(50),
            shared_numbers: table(100),
            trailing_loops: table(50),
            ..Self::default()
        };
        splits.trie_number(&vocabulary.trie);
        splits
    }

    #[inline]
    pub fn shared(&self, index: u32) -> &Tokens {
        &self.shared[index as usize]
    }

    #[inline]
    pub fn listed(&self, span: Span) -> &[u32] {
        &self.listed[span]
    }

    #[inline]
    pub fn trailing_loop(&mut self, exprs: &mut Exprs, terminal: Expr) -> Bytes {
        if exprs.is_words(terminal) {
            return Bytes::NONE;
        }
        let characters =
            || Bytes::starting(exprs.trailing_loop_characters(terminal).ranges().iter().copied());
        *self.trailing_loops.entry(terminal).or_insert_with(characters)
    }

    /// The tokens below `place` that stay inside `terminal`, and its exits. Of those that begin as its
    /// [trailing loop](Splits::trailing_loop) goes on, only those in `overlap` are sure to be found.
    #[inline]
    pub fn of(
        &mut self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        terminal: Expr,
        overlap: Bytes,
    ) -> (&[Piece], &[(Place, Bytes)]) {
        let next_number = self.overlaps.len() as u32 + 1;
        let number =
            if overlap.is_empty() { 0 } else { *self.overlaps.entry(overlap).or_insert(next_number) };
        let key = (place, terminal, number);
        let (inside, exits) = self.known.get(&key).copied().unwrap_or_else(|| {
            let (inside, exits) = if exprs.is_words(terminal) {
                self.descend(exprs, place, terminal)
            } else {
                let followers = overlap | !self.trailing_loop(exprs, terminal);
                self.borrow(vocabulary, exprs, place, terminal, followers)
            };
            let spans = (self.pieces.push(&inside), self.exits.push(&exits));
            self.known.insert(key, spans);
            spans
        });
        (&self.pieces[inside], &self.exits[exits])
    }

    /// Words are rarely shared between grammars, and following them down the trie is as quick as a look-up.
    fn descend(&mut self, exprs: &mut Exprs, place: Place, words: Expr) -> (Pieces, Exits) {
        let trie = &self.tries[place.trie as usize];
        let mut inside = SmallVec::<[u32; 32]>::new();
        let mut exits = Exits::new();
        let mut unvisited = SmallVec::<[(u32, Expr); 8]>::from_slice(&[(place.node, words)]);
        while let Some((index, state)) = unvisited.pop() {
            let node = trie.node(index);
            if node.children().is_empty() {
                inside.extend(trie.own(node).filter(|_| index != place.node));
                continue;
            }
            if index != place.node {
                inside.extend(trie.own(node));
                if exprs.is_nullable(state) {
                    exits.push((Place { node: index, ..place }, Bytes::of(trie.labels(node))));
                }
            }
            if !exprs.is_inside_character(state) && exprs.edges(state).iter().all(|edge| edge.hi < 0x80) {
                for edge in exprs.edges(state) {
                    let children = (edge.lo..=edge.hi).filter_map(|byte| trie.child(node, byte as u8));
                    unvisited.extend(children.map(|child| (child, edge.to)));
                }
            } else {
                let children = trie.children(node).map(|(byte, child)| (child, exprs.step(state, byte)));
                unvisited.extend(children.filter(|child| child.1 != Expr::NOTHING));
            }
        }
        let piece = (!inside.is_empty()).then(|| Piece::Listed(self.listed.push(&inside)));
        (piece.into_iter().collect(), exits)
    }

    fn borrow(
        &mut self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        terminal: Expr,
        followers: Bytes,
    ) -> (Pieces, Exits) {
        let split =
            split(vocabulary, exprs, &self.tries[place.trie as usize], place.node, terminal, followers);
        let inside = split.inside.iter().map(|tokens| Piece::Shared(self.shared_number(tokens))).collect();
        let exits = split.exits.iter();
        let exits = exits
            .map(|(exit, first)| (Place { trie: self.trie_number(&exit.trie), node: exit.node }, *first));
        (inside, exits.collect())
    }

    fn trie_number(&mut self, trie: &Arc<Trie>) -> u32 {
        *self.trie_numbers.entry(trie.id).or_insert_with(|| {
            self.borrowed_bytes += Cached::bytes(&**trie);
            self.tries.push(trie.clone());
            self.tries.len() as u32 - 1
        })
    }

    fn shared_number(&mut self, tokens: &Arc<Tokens>) -> u32 {
        *self.shared_numbers.entry(Arc::as_ptr(tokens).addr()).or_insert_with(|| {
            self.borrowed_bytes += tokens.bytes();
            self.shared.push(tokens.clone());
            self.shared.len() as u32 - 1
        })
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let tables = (self.known.len() + self.trailing_loops.len()) * 64;
        tables + self.pieces.bytes() + self.exits.bytes() + self.listed.bytes() + self.borrowed_bytes
    }
}
