//! Questions that only a search of the DFA can answer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Exprs, Liveness, Node, UNBOUNDED};

/// How many states [`Exprs::is_endless`] looks at before it gives up.
const ENDLESS_STATES: usize = 500;

impl Exprs {
    /// `expr`, or `NOTHING` if it matches nothing.
    pub(super) fn checked(&mut self, expr: Expr) -> Expr {
        let live = match self.known_liveness(expr) {
            Liveness::Unknown => self.reaches_acceptance(expr),
            known => known == Liveness::Live,
        };
        if live { expr } else { Expr::NOTHING }
    }

    fn known_liveness(&mut self, expr: Expr) -> Liveness {
        let known = self.entries[expr.index()].liveness;
        if known != Liveness::Unknown {
            return known;
        }
        let lengths = self.lengths(expr);
        match self.node(expr) {
            _ if lengths.min > lengths.max => Liveness::Dead,
            _ if lengths.min_is_exact => Liveness::Live,
            Node::Length { body, max: UNBOUNDED, .. } if self.is_endless(body) => Liveness::Live,
            Node::Length { body, max, .. } if self.mentions_within(body, max) => Liveness::Live,
            _ => Liveness::Unknown,
        }
    }

    /// Best first, by the lower bound on what is left, and then newest first.
    fn reaches_acceptance(&mut self, start: Expr) -> bool {
        let mut parents = FxHashMap::default();
        parents.insert(start, start);
        let mut frontier = BinaryHeap::from([(Reverse(0), start)]);
        while let Some((_, mut state)) = frontier.pop() {
            let edges = self.unchecked_edge_span(state);
            if !self.work.spend(1 + edges.len()) {
                return false;
            }
            for index in edges.indices() {
                let to = self.edges[index].to;
                match self.known_liveness(to) {
                    Liveness::Live => loop {
                        self.entries[state.index()].liveness = Liveness::Live;
                        if state == start {
                            return true;
                        }
                        state = parents[&state];
                    },
                    Liveness::Unknown if !parents.contains_key(&to) => {
                        parents.insert(to, state);
                        frontier.push((Reverse(self.lengths(to).min), to));
                    }
                    _ => {}
                }
            }
        }
        for state in parents.keys() {
            self.entries[state.index()].liveness = Liveness::Dead;
        }
        false
    }

    /// Whether every prefix of `expr` has infinitely many completions. `false` may also mean "too large to
    /// tell".
    pub fn is_endless(&mut self, expr: Expr) -> bool {
        if self.is_plainly_endless(expr) {
            return true;
        }
        if self.lengths(expr).max < UNBOUNDED {
            return false;
        }
        if let Some(&known) = self.endless.get(&expr) {
            return known;
        }
        let endless = self.all_states_go_on(expr);
        self.endless.insert(expr, endless);
        endless
    }

    fn is_plainly_endless(&self, mut expr: Expr) -> bool {
        while let Node::Concat(_, tail) = self.node(expr) {
            expr = tail;
        }
        // A body that matches "" might match nothing else.
        match self.node(expr) {
            Node::Repeat { body, max: UNBOUNDED, .. } => !self.is_nullable(body),
            Node::Except { base, .. } => {
                self.endless.get(&base) == Some(&true) || self.is_plainly_endless(base)
            }
            _ => false,
        }
    }

    fn all_states_go_on(&mut self, start: Expr) -> bool {
        let mut seen = FxHashSet::default();
        let mut unvisited = vec![start];
        while let Some(state) = unvisited.pop() {
            if self.is_plainly_endless(state) {
                continue;
            }
            if self.lengths(state).max < UNBOUNDED
                || self.edges(state).is_empty()
                || seen.len() > ENDLESS_STATES
            {
                return false;
            }
            unvisited.extend(self.edges(state).iter().map(|edge| edge.to).filter(|&to| seen.insert(to)));
        }
        true
    }
}
