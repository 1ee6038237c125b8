//! Fills a vocabulary's cache ahead of time, so that the first grammar finds it as later ones do.

use maskwright_grammar::{Expr, Exprs};
use rustc_hash::FxHashSet;

use super::splits::{Place, Splits};
use crate::Vocabulary;
use crate::bytes::Bytes;

/// A smaller vocabulary has no costly misses.
const WORTH_PREPARING: usize = 8192;
/// How many states of each terminal are prepared, nearest first.
const STATES: usize = 140;
/// Through how many terminals a token is followed.
const DEPTH: usize = 3;

impl Vocabulary {
    /// Works out the masks of `terminals`, which many grammars are expected to use, and of their sequences.
    pub fn prepare(&self, exprs: &mut Exprs, terminals: &[Expr]) {
        if self.size() < WORTH_PREPARING {
            return;
        }
        let mut splits = Splits::new(self);
        let mut seen = FxHashSet::default();
        let mut level: Vec<_> = terminals
            .iter()
            .flat_map(|&terminal| usual_states(exprs, terminal))
            .map(|state| (Place::ROOT, state))
            .collect();
        for _ in 0..DEPTH {
            let mut places = Vec::new();
            for (place, state) in level {
                let (_, exits) = splits.of(self, exprs, place, state, Bytes::NONE);
                places.extend(exits.iter().filter(|exit| seen.insert(exit.0)));
            }
            level = Vec::new();
            for &terminal in terminals {
                let first = Bytes::first_of(exprs, terminal);
                level.extend(
                    places
                        .iter()
                        .filter(|exit: &&(Place, Bytes)| exit.1.overlaps(first))
                        .map(|exit| (exit.0, terminal)),
                );
            }
        }
    }
}

/// The states that plain ASCII leads to.
fn usual_states(exprs: &mut Exprs, terminal: Expr) -> Vec<Expr> {
    let mut states = vec![terminal];
    let mut visited = 0;
    while let Some(&state) = states.get(visited).filter(|_| states.len() < STATES) {
        for byte in (b' '..=b'~').filter(|&byte| byte != b'\\').chain([b'\n']) {
            let next = exprs.step(state, byte);
            if next != Expr::NOTHING && next != Expr::EMPTY && !states.contains(&next) {
                states.push(next);
            }
        }
        visited += 1;
    }
    states
}
