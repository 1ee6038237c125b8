//! The states of a [`Pushdown`] as expressions.

use super::{Expr, Exprs, Node};
use crate::Work;
use crate::pushdown::{Pushdown, Reading};

impl Exprs {
    /// The pushdown that `expr` is a state of, that state, and the meter.
    #[inline]
    pub fn as_pushdown(&mut self, expr: Expr) -> Option<(&mut Pushdown, u64, &mut Work)> {
        let Node::Automaton { index, state } = self.node(expr) else { return None };
        Some((self.automata[index as usize].as_pushdown()?, state, &mut self.work))
    }

    /// The state of `expr`'s pushdown that has `reading` alone.
    pub fn with_reading(&mut self, expr: Expr, reading: Reading) -> Expr {
        let Node::Automaton { index, .. } = self.node(expr) else { return Expr::NOTHING };
        let state = self
            .as_pushdown(expr)
            .and_then(|(pushdown, _, work)| pushdown.state_of([reading][..].into(), work));
        state.map_or(Expr::NOTHING, |state| self.intern(Node::Automaton { index, state }))
    }

    /// Whether `expr` is a state of a pushdown, or will be once its character is finished.
    pub(super) fn leads_into_pushdown(&mut self, expr: Expr) -> bool {
        let whole = if let Node::Utf8 { map, .. } = self.node(expr) { self.edges[map][0].to } else { expr };
        self.as_pushdown(whole).is_some()
    }

    /// The derivative by one character, if `expr` is a pushdown's. Its states are mostly passed once, so it does
    /// not pay to derive them by every character.
    #[inline]
    pub(super) fn follow_pushdown(&mut self, expr: Expr, character: u32) -> Option<Expr> {
        let Node::Automaton { index, state } = self.node(expr) else { return None };
        let next = self.automata[index as usize].as_pushdown()?.step(state, character, &mut self.work);
        Some(next.map_or(Expr::NOTHING, |state| self.intern(Node::Automaton { index, state })))
    }

    /// A short text for an expression that [leads into a pushdown](Exprs::leads_into_pushdown).
    pub(super) fn pushdown_text(&mut self, expr: Expr) -> Option<Vec<u8>> {
        if let Node::Automaton { index, state } = self.node(expr) {
            let pushdown = self.automata[index as usize].as_pushdown()?;
            return pushdown.ending(state, &self.alphabet.writable, &mut self.work);
        }
        let edges = self.edge_span(expr);
        let texts = edges.indices().filter_map(|index| {
            let edge = self.edges[index];
            Some([vec![0x80 | edge.lo as u8], self.pushdown_text(edge.to)?].concat())
        });
        texts.min_by_key(Vec::len)
    }
}
