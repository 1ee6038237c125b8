//! Splits under small numbers, so that a plan is plain data and a step takes no lock.

use std::sync::Arc;

use maskwright_grammar::{Expr, Memo, Pool, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tokens::Tokens;
use crate::bytes::Bytes;
use crate::vocabulary::cache::Cached;
use crate::vocabulary::trie::Trie;

/// A node of a numbered trie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub trie: u32,
    pub node: u32,
}

impl Place {
    /// All tokens, whole.
    pub const ROOT: Self = Self { trie: 0, node: Trie::ROOT };
}

/// A set of tokens: a numbered one, or a list that only one grammar has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Piece {
    Shared(u32),
    Listed(Span),
}

/// A place, a terminal, and a number for which of its exits are sought.
pub type Question = (Place, Expr, u32);
pub type Exits = SmallVec<[(Place, Bytes); 2]>;
/// The tokens that stay inside the terminal, and its exits with their first bytes.
pub type Answer<'a> = (&'a [Piece], &'a [(Place, Bytes)]);

/// A grammar's store goes on from that of its vocabulary, the `base`: its numbers begin where those end.
#[derive(Default)]
pub struct Store {
    answers: Memo<Question, (Span, Span)>,
    pieces: Pool<Piece>,
    exits: Pool<(Place, Bytes)>,
    tries: Vec<Arc<Trie>>,
    trie_numbers: FxHashMap<u128, u32>,
    sets: Vec<Arc<Tokens>>,
    /// By address, which is unique as long as `sets` holds the set.
    set_numbers: FxHashMap<usize, u32>,
    /// The bytes of what `tries` and `sets` keep alive.
    borrowed_bytes: usize,
}

maskwright_grammar::prefetch_fields!(Store: answers, pieces);

impl Store {
    /// With room for what a typical request needs, so that its steps are not spent on growing tables.
    pub fn for_a_grammar() -> Self {
        Self {
            answers: Memo::with_capacity(28),
            pieces: Pool::with_capacity(48, 0),
            exits: Pool::with_capacity(16, 0),
            ..Self::default()
        }
    }

    /// Only the numbers of its tries and sets.
    pub fn without_answers(self) -> Self {
        let (answers, pieces, exits) = Default::default();
        Self { answers, pieces, exits, ..self }
    }

    #[inline]
    pub fn find(&self, question: Question) -> Option<(Span, Span)> {
        self.answers.get(&question).copied()
    }

    pub fn add(&mut self, question: Question, (inside, exits): Answer) -> (Span, Span) {
        let spans = (self.pieces.push(inside), self.exits.push(exits));
        self.answers.insert_new(question, spans);
        spans
    }

    /// What [`Store::find`] or [`Store::add`] points to.
    #[inline]
    pub fn answer(&self, (inside, exits): (Span, Span)) -> Answer<'_> {
        (&self.pieces[inside], &self.exits[exits])
    }

    #[inline]
    pub fn trie<'a>(&'a self, base: &'a Self, number: u32) -> &'a Arc<Trie> {
        base.tries.get(number as usize).unwrap_or_else(|| &self.tries[number as usize - base.tries.len()])
    }

    #[inline]
    pub fn set<'a>(&'a self, base: &'a Self, number: u32) -> &'a Tokens {
        base.sets.get(number as usize).unwrap_or_else(|| &self.sets[number as usize - base.sets.len()])
    }

    pub fn trie_number(&mut self, base: &Self, trie: &Arc<Trie>) -> u32 {
        if let Some(&number) = base.trie_numbers.get(&trie.id) {
            return number;
        }
        *self.trie_numbers.entry(trie.id).or_insert_with(|| {
            self.borrowed_bytes += Cached::bytes(&**trie);
            self.tries.push(trie.clone());
            (base.tries.len() + self.tries.len() - 1) as u32
        })
    }

    pub fn set_number(&mut self, base: &Self, tokens: &Arc<Tokens>) -> u32 {
        let address = Arc::as_ptr(tokens).addr();
        if let Some(&number) = base.set_numbers.get(&address) {
            return number;
        }
        *self.set_numbers.entry(address).or_insert_with(|| {
            self.borrowed_bytes += tokens.bytes();
            self.sets.push(tokens.clone());
            (base.sets.len() + self.sets.len() - 1) as u32
        })
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.answers.len() * 64 + self.pieces.bytes() + self.exits.bytes() + self.borrowed_bytes
    }
}
