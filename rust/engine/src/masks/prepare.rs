//! The splits of terminals that most grammars have, made once when a vocabulary loads.
//!
//! They never change, so all grammars and threads read them without a lock and without a copy of their own.

use maskwright_grammar::{Expr, Exprs};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lexed::Contents;
use super::postings::Postings;
use super::splits::Splits;
use super::store::{Place, Store};
use super::sweep::Lineage;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::trie::Trie;

/// A smaller vocabulary has no costly misses.
const WORTH_PREPARING: usize = 8192;
/// How many states of each terminal are prepared, nearest first.
const STATES: usize = 140;
/// Through how many terminals a token is followed.
const DEPTH: usize = 4;

#[derive(Default)]
pub struct Prepared {
    pub(super) store: Store,
    /// By fingerprint: a terminal's name in the store, and the first bytes of its trailing loops.
    pub(super) terminals: FxHashMap<u128, (Expr, Bytes)>,
}

impl Vocabulary {
    /// Works out the splits of `terminals`, which many grammars are expected to use, and of their sequences.
    pub fn prepared_for(mut self, exprs: &mut Exprs, terminals: &[Expr]) -> Self {
        if self.size() < WORTH_PREPARING {
            return self;
        }
        self.prepared = Prepared::default();
        let mut splits = Splits::new(&self);
        let mut named = FxHashMap::default();
        let mut seen = FxHashSet::default();
        let states = terminals.iter().flat_map(|&terminal| exprs.usual_states(terminal, STATES));
        let mut level: Vec<_> = states.map(|state| (Place::ROOT, state)).collect();
        for _ in 0..DEPTH {
            let mut places = Vec::<(Place, Bytes)>::new();
            for (place, state) in level.drain(..) {
                let terminal = splits.terminal(&self, exprs, state);
                // Words are never looked up here. They only lead to places.
                if exprs.as_words(state).is_none() {
                    named.insert(exprs.fingerprint(state), (state, terminal.looping));
                }
                let (_, exits) = splits.of(&self, exprs, place, terminal, !terminal.looping);
                places.extend(exits.iter().filter(|exit| seen.insert(exit.0)));
            }
            for &terminal in terminals {
                let first = Bytes::first_of(exprs, terminal);
                let reached = places.iter().filter(|(_, next)| next.overlaps(first));
                level.extend(reached.map(|&(place, _)| (place, terminal)));
            }
        }
        self.make_tables();
        self.cache.pin_all();
        self.prepared = Prepared { store: splits.store, terminals: named };
        self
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
