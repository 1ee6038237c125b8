//! The splits of terminals that most grammars have, made once when a vocabulary loads.
//!
//! They never change, so all grammars and threads read them without a lock and without a copy of their own.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Memo, Pool, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexed::Contents;
use super::postings::Postings;
use super::split::Subtrie;
use super::splits::Splits;
use super::store::{Answer, Exits, Piece, Place, Store};
use super::sweep::Lineage;
use super::tokens::Tokens;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cache, key};
use crate::vocabulary::trie::{Entry, Trie};

/// A smaller vocabulary has no costly misses.
const WORTH_PREPARING: usize = 8192;
/// How many states of each terminal are prepared, nearest first.
const STATES: usize = 140;
/// Through how many terminals a token is followed. One as common as `":"","` passes through five.
const DEPTH: usize = 8;
/// For all terminals after a token's first. Llama 3 needs a quarter of it, but a vocabulary that is made of JSON's
/// punctuation would take gigabytes. What is left out is worked out when a grammar needs it.
const WORK_FOR_EXITS: u64 = 1_000_000;

/// Exits of fewer tokens than this are joined, so that a plan makes one visit for them.
const FEW_EXITS: usize = 2500;

/// A terminal whose splits are prepared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

#[derive(Default)]
pub struct Prepared {
    /// It only numbers the tries and the sets.
    pub(super) store: Store,
    /// By fingerprint: a terminal's name, and the first bytes of its trailing loops.
    terminals: FxHashMap<u128, (Name, Bytes)>,
    /// They have the exits that begin otherwise than those loops.
    answers: Memo<(Place, Name), (Option<Piece>, Span)>,
    /// Many answers have the same, which then stay in the CPU's cache.
    exits: Pool<(Place, Bytes)>,
}

impl Prepared {
    pub(super) fn terminal(&self, fingerprint: u128) -> Option<(Name, Bytes)> {
        self.terminals.get(&fingerprint).copied()
    }

    #[inline]
    pub(super) fn answer(&self, place: Place, name: Name) -> Option<Answer<'_>> {
        self.answers.get(&(place, name)).map(|(inside, exits)| (inside.as_slice(), &self.exits[*exits]))
    }
}

impl Vocabulary {
    /// Works out the splits of `terminals`, which many grammars are expected to use, and of their sequences.
    pub fn prepared_for(mut self, exprs: &mut Exprs, terminals: &[Expr]) -> Self {
        if self.size() < WORTH_PREPARING {
            return self;
        }
        self.prepared = Prepared::default();
        // What is prepared can be more than the budget, and none of it may be evicted.
        let budgeted = std::mem::replace(&mut self.cache, Cache::new(usize::MAX));
        let mut splits = Splits::new(&self);
        let mut prepared = Prepared::default();
        let mut seen = FxHashSet::default();
        let states = terminals.iter().flat_map(|&terminal| exprs.usual_states(terminal, STATES));
        let mut level: Vec<_> = states.map(|state| (Place::ROOT, state)).collect();
        let mut work_limit = u64::MAX;
        for _ in 0..DEPTH {
            let mut places = Vec::<(Place, Bytes)>::new();
            for (place, state) in level.drain(..) {
                if exprs.work.spent() > work_limit {
                    break;
                }
                let terminal = splits.terminal(&self, exprs, state);
                let looping = splits.looping(terminal);
                let (inside, exits) = splits.of(&self, exprs, place, terminal, !looping);
                let (inside, mut exits) = (inside.to_vec(), Exits::from_slice(exits));
                // Words are never looked up here. They only lead to places.
                if exprs.as_words(state).is_none() {
                    let new = (Name(prepared.terminals.len() as u32), looping);
                    let (name, _) = *prepared.terminals.entry(exprs.fingerprint(state)).or_insert(new);
                    let inside = self.joined_pieces(&mut splits, &inside);
                    exits = self.joined_exits(&mut splits, exits);
                    prepared.answers.insert((place, name), (inside, prepared.exits.intern(&exits)));
                }
                places.extend(exits.iter().filter(|exit| seen.insert(exit.0)));
            }
            work_limit = work_limit.min(exprs.work.spent() + WORK_FOR_EXITS);
            for &terminal in terminals {
                let first = Bytes::first_of(exprs, terminal);
                let reached = places.iter().filter(|(_, next)| next.overlaps(first));
                level.extend(reached.map(|&(place, _)| (place, terminal)));
            }
        }
        self.make_tables();
        let made = std::mem::replace(&mut self.cache, budgeted);
        self.cache.pin_all(made);
        self.prepared = Prepared { store: splits.store.without_answers(), ..prepared };
        self
    }

    fn joined_pieces(&self, splits: &mut Splits, pieces: &[Piece]) -> Option<Piece> {
        if pieces.len() < 2 {
            return pieces.first().copied();
        }
        let mut mask = vec![0; self.mask_words()];
        pieces.iter().for_each(|&piece| splits.add_to(self, piece, &mut mask));
        let tokens: Arc<Tokens> = self.cache.get_or_make(key(("joined", pieces)), || Tokens::from_mask(mask));
        Some(Piece::Shared(splits.store.set_number(&self.prepared.store, &tokens)))
    }

    fn joined_exits(&self, splits: &mut Splits, exits: Exits) -> Exits {
        let base = &self.prepared.store;
        let tops = exits.iter().map(|exit| {
            let trie = splits.store.trie(base, exit.0.trie);
            (trie, trie.node(exit.0.node))
        });
        if exits.len() < 2 || tops.clone().map(|(_, top)| top.size()).sum::<usize>() > FEW_EXITS {
            return exits;
        }
        let entries = tops.flat_map(|(trie, top)| {
            let longer = trie.subtree(top).iter().filter(move |entry| entry.len > top.depth.into());
            longer.map(move |&entry| Entry { len: entry.len - u32::from(top.depth), ..entry })
        });
        let (exit, first) = Subtrie::of_exits(self, entries).with_first_bytes();
        Exits::from_slice(&[(
            Place { trie: splits.store.trie_number(base, &exit.trie), node: exit.node },
            first,
        )])
    }

    /// Each takes milliseconds, which would otherwise stall the first step that needs it.
    fn make_tables(&self) {
        for node in [Some(Trie::ROOT), self.trie.find(b" ")].into_iter().flatten() {
            Postings::of(self, node);
        }
        Lineage::of(self);
        Contents::of(self);
    }
}
