//! Ignored text as llguidance's lexer takes it: a match goes on for as long as it can.

use maskwright_grammar::{CharSet, Expr, Exprs, LimitExceeded};
use rustc_hash::FxHashMap;

use crate::regex::dfa::{Dfa, Move};

pub struct Gaps {
    /// Each exit is an index into `continuations`.
    dfa: Dfa<usize>,
    /// The characters that would make the last match longer, for each way in which a gap can end.
    continuations: Vec<CharSet>,
    by_exits: FxHashMap<Vec<bool>, Expr>,
}

impl Gaps {
    /// `None` if nothing is ignored. With `once`, a gap is one match at most.
    pub fn new(ignored: &[Expr], once: bool, exprs: &mut Exprs) -> Result<Option<Self>, LimitExceeded> {
        if ignored.is_empty() {
            return Ok(None);
        }
        let ignored = exprs.or(ignored);
        let mut gaps =
            Self { dfa: Dfa::default(), continuations: Vec::new(), by_exits: FxHashMap::default() };
        // A state is what is left of the last match. There is none at first.
        let mut states = vec![Expr::EMPTY];
        let mut numbers = FxHashMap::default();
        while let Some(&rest) = states.get(gaps.dfa.len()) {
            let (going_on, can_end) = (exprs.first(rest), exprs.is_nullable(rest));
            let mut edges: Vec<_> =
                exprs.edges(rest).iter().map(|edge| (edge.lo, edge.hi, edge.to)).collect();
            if can_end && (!once || gaps.dfa.len() == 0) {
                let others = going_on.complement();
                for edge in exprs.edges(ignored) {
                    edges.extend(others.within(edge.lo, edge.hi).map(|(lo, hi)| (lo, hi, edge.to)));
                }
            }
            exprs.work.charge(16 + edges.len() + gaps.continuations.len())?;
            edges.sort_unstable();
            let step = |(lo, hi, to)| {
                let to = *numbers.entry(to).or_insert_with(|| {
                    states.push(to);
                    states.len() as u32 - 1
                });
                Move { lo, hi, to }
            };
            let moves = edges.into_iter().map(step).collect();
            let exit = can_end.then(|| {
                gaps.continuations.iter().position(|known| *known == going_on).unwrap_or_else(|| {
                    gaps.continuations.push(going_on);
                    gaps.continuations.len() - 1
                })
            });
            gaps.dfa.push(moves, Vec::from_iter(exit));
        }
        Ok(Some(gaps))
    }

    /// The gaps that would not swallow every text of `next`, as a comment does. With `None`, a token comes
    /// next.
    pub fn before(&mut self, next: Option<Expr>, exprs: &mut Exprs) -> Expr {
        let first = next.map(|next| exprs.first(next));
        let can_end = |going_on: &CharSet| first.as_ref().is_none_or(|first| !first.is_subset(going_on));
        let exits = self.continuations.iter().map(can_end).collect();
        *self
            .by_exits
            .entry(exits)
            .or_insert_with_key(|exits| self.dfa.table(|exit| exits[exit], &mut exprs.work).to_expr(exprs))
    }
}
