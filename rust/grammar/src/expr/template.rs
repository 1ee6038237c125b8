//! An arena that others start from, so that what they all would work out is worked out once.

use super::{Expr, Exprs};
use crate::Work;

impl Exprs {
    /// Up to about `count` states that plain ASCII leads to from `terminal`, nearest first.
    pub fn usual_states(&mut self, terminal: Expr, count: usize) -> Vec<Expr> {
        let mut states = vec![terminal];
        let mut visited = 0;
        while let Some(&state) = states.get(visited).filter(|_| states.len() < count) {
            for byte in (b' '..=b'~').rev().filter(|&byte| byte != b'\\').chain([b'\n']) {
                let next = self.step(state, byte);
                if next != Expr::NOTHING && next != Expr::EMPTY && !states.contains(&next) {
                    states.push(next);
                }
            }
            visited += 1;
        }
        states
    }

    /// Works out now what a matcher would ask about `state`.
    pub fn precompute(&mut self, state: Expr) {
        self.edges(state);
        self.fingerprint(state);
        self.completion_bound(state);
    }

    /// The arena that this one is a [copy](Exprs::copy) of.
    pub fn template(&self) -> Option<&'static Self> {
        self.template
    }

    /// A new arena that has this one's expressions under the same ids, with their edges, fingerprints and bounds.
    ///
    /// # Panics
    /// If this one holds an automaton, which cannot be copied.
    pub fn copy(&'static self, work: Work) -> Self {
        assert!(self.automata.is_empty());
        let mut copy = Self::without_entries(work);
        copy.template = Some(self);
        copy.entries.clone_from(&self.entries);
        copy.interned.copy_from(&self.interned);
        copy.members.copy_from(&self.members);
        copy.edges.copy_from(&self.edges);
        copy.words.copy_from(&self.words);
        copy.text.copy_from(&self.text);
        copy.fingerprints.clone_from(&self.fingerprints);
        copy.bounds.clone_from(&self.bounds);
        copy
    }
}
