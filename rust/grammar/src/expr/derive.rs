//! Derivatives, taken for all characters at once: the edges of the lazy DFA.

use smallvec::SmallVec;

use super::{Edge, Expr, Exprs, Node, UNBOUNDED};
use crate::{Span, with_stack};

/// Sorted edges under construction.
#[derive(Default)]
pub(super) struct Edges(pub SmallVec<[Edge; 16]>);

impl Edges {
    /// Adds an edge above all earlier ones, unless it is empty or dead.
    pub fn push(&mut self, lo: u32, hi: u32, to: Expr) {
        match self.0.last_mut() {
            _ if to == Expr::NOTHING || lo > hi => {}
            Some(last) if last.to == to && last.hi + 1 == lo => last.hi = hi,
            _ => self.0.push(Edge { lo, hi, to }),
        }
    }
}

impl Exprs {
    /// The ways on from `expr`, sorted by character. None leads to a dead end.
    #[inline]
    pub fn edges(&mut self, expr: Expr) -> &[Edge] {
        let span = self.edge_span(expr);
        &self.edges[span]
    }

    /// The derivative of `expr` by one character.
    #[inline]
    pub(super) fn follow(&mut self, expr: Expr, character: u32) -> Expr {
        if self.entries[expr.index()].edges.is_none()
            && let Some(next) = self.follow_pushdown(expr, character)
        {
            return next;
        }
        let edges = self.edges(expr);
        let index = edges.partition_point(|edge| edge.hi < character);
        edges.get(index).filter(|edge| edge.lo <= character).map_or(Expr::NOTHING, |edge| edge.to)
    }

    #[inline]
    pub(super) fn edge_span(&mut self, expr: Expr) -> Span {
        match self.entries[expr.index()].edges {
            Some(span) => span,
            None => self.derive_and_store(expr),
        }
    }

    #[inline(never)]
    fn derive_and_store(&mut self, expr: Expr) -> Span {
        let span = match self.node(expr) {
            _ if self.work.is_exhausted() => Span::default(),
            Node::Class(span) => span,
            _ => with_stack(|| {
                let edges = self.derive(expr);
                self.store(&edges)
            }),
        };
        self.entries[expr.index()].edges = Some(span);
        span
    }

    fn store(&mut self, edges: &Edges) -> Span {
        self.work.spend(1 + edges.0.len() / 2);
        self.edges.push(&edges.0)
    }

    fn derive(&mut self, expr: Expr) -> Edges {
        match self.node(expr) {
            Node::Nothing | Node::Empty | Node::Class(_) => Edges::default(),
            Node::Words { list, depth, taken } => self.derive_words(list, depth, taken),
            Node::Concat(head, tail) if self.is_nullable(head) => self.overlay(&[head, tail], |exprs, to| {
                let within_head = exprs.distribute(to[0], tail);
                exprs.or(&[within_head, to[1]])
            }),
            Node::Concat(head, tail) => self.map_edges(head, |exprs, to| exprs.distribute(to, tail)),
            Node::Or(members) => self.overlay_members(members, Self::or),
            Node::Repeat { body, min, max } => {
                let rest = self.repeat(body, min.saturating_sub(1), one_less(max));
                self.map_edges(body, |exprs, to| exprs.distribute(to, rest))
            }
            Node::And(_) | Node::Not(_) | Node::Length { .. } => {
                let unchecked = self.unchecked_edge_span(expr);
                self.map_span(unchecked, Self::checked)
            }
            Node::Except { base, words } => {
                self.overlay(&[base, words], |exprs, to| exprs.except(to[0], to[1]))
            }
            Node::Automaton { index, state } => {
                let mut moves = Vec::new();
                match self.as_pushdown(expr) {
                    Some((pushdown, _, work)) => pushdown.metered_edges(state, &mut moves, work),
                    None => self.automata[index as usize].edges(state, &mut moves),
                }
                let mut edges = Edges::default();
                for (lo, hi, state) in moves {
                    let to = self.intern(Node::Automaton { index, state });
                    edges.push(lo as u32, (hi as u32).min(0xD7FF), to);
                    edges.push((lo as u32).max(0xE000), hi as u32, to);
                }
                edges
            }
            Node::Quoted(value, escapes) => self.derive_quoted(value, escapes),
            Node::Escaped(value, escapes) => self.derive_escaped(value, escapes),
            Node::Hex { count, map } => self.derive_hex(count, map),
            Node::Utf8 { count, map } => self.derive_utf8(count, map),
        }
    }

    /// Like [`Exprs::edge_span`], but a target may match nothing.
    pub(super) fn unchecked_edge_span(&mut self, expr: Expr) -> Span {
        if let Some(&span) = self.entries[expr.index()].edges.as_ref().or(self.unchecked_edges.get(&expr)) {
            return span;
        }
        let edges = match self.node(expr) {
            Node::And(members) => self.overlay_members(members, Self::unchecked_and),
            Node::Not(body) => self.overlay(&[Expr::ANY_CHAR, body], |exprs, to| exprs.unchecked_not(to[1])),
            Node::Length { body, min, max } => self.map_edges(body, |exprs, to| {
                exprs.unchecked_length(to, min.saturating_sub(1), one_less(max))
            }),
            _ => return self.edge_span(expr),
        };
        let span = self.store(&edges);
        self.unchecked_edges.insert(expr, span);
        span
    }

    /// `head` then `tail`, with choices kept outermost so that equal states are found equal.
    fn distribute(&mut self, head: Expr, tail: Expr) -> Expr {
        let Node::Or(members) = self.node(head) else { return self.concat(head, tail) };
        let terms: SmallVec<[Expr; 8]> =
            members.indices().map(|index| self.concat(self.members[index], tail)).collect();
        self.or(&terms)
    }

    fn derive_words(&mut self, list: Span, depth: u32, taken: u32) -> Edges {
        let mut edges = Edges::default();
        let mut start = list.start as usize + usize::from(self.words[list][0].chars == taken);
        while start < list.end as usize {
            let rest = &self.text[self.words[start].text][depth as usize..];
            let width = (rest[0].leading_ones() as usize).max(1);
            let character = match rest[0] {
                ascii @ ..0x80 => u32::from(ascii),
                lead => rest[1..width].iter().fold(u32::from(lead) & (0x7F >> width), |value, byte| {
                    value << 6 | u32::from(byte & 0x3F)
                }),
            };
            let count = self.words[Span::new(start, list.end as usize)]
                .partition_point(|word| self.text[word.text][depth as usize..].starts_with(&rest[..width]));
            let to = self.words_after(Span::new(start, start + count), depth + width as u32, taken + 1);
            edges.push(character, character, to);
            start += count;
        }
        edges
    }

    pub(super) fn map_edges(&mut self, expr: Expr, map: impl FnMut(&mut Self, Expr) -> Expr) -> Edges {
        let span = self.edge_span(expr);
        self.map_span(span, map)
    }

    fn map_span(&mut self, span: Span, mut map: impl FnMut(&mut Self, Expr) -> Expr) -> Edges {
        let mut edges = Edges::default();
        let (mut from, mut to) = (Expr::NOTHING, Expr::NOTHING);
        for index in span.indices() {
            let edge = self.edges[index];
            if edge.to != from {
                (from, to) = (edge.to, map(self, edge.to));
            }
            edges.push(edge.lo, edge.hi, to);
        }
        edges
    }

    fn overlay_members(&mut self, members: Span, join: fn(&mut Self, &[Expr]) -> Expr) -> Edges {
        let members = SmallVec::<[Expr; 8]>::from_slice(&self.members[members]);
        self.overlay(&members, join)
    }

    /// For each run of characters on which some part has an edge, joins the targets of all `parts`.
    fn overlay(&mut self, parts: &[Expr], mut join: impl FnMut(&mut Self, &[Expr]) -> Expr) -> Edges {
        let mut unread: SmallVec<[Span; 8]> = parts.iter().map(|&part| self.edge_span(part)).collect();
        let mut targets = SmallVec::<[Expr; 8]>::from_elem(Expr::NOTHING, parts.len());
        let mut edges = Edges::default();
        // A class such as `\w` has hundreds of ranges, all with the same targets.
        let (mut last_targets, mut joined) = (targets.clone(), Expr::NOTHING);
        let mut lo = 0;
        while lo != u32::MAX && self.work.spend(1 + parts.len() / 8) {
            let mut limit = u32::MAX;
            for (span, target) in unread.iter_mut().zip(&mut targets) {
                if self.edges[*span].first().is_some_and(|edge| edge.hi < lo) {
                    span.start += 1;
                }
                let (to, until) = match self.edges[*span].first() {
                    Some(edge) if edge.lo <= lo => (edge.to, edge.hi + 1),
                    Some(edge) => (Expr::NOTHING, edge.lo),
                    None => (Expr::NOTHING, u32::MAX),
                };
                *target = to;
                limit = limit.min(until);
            }
            if targets.iter().any(|&target| target != Expr::NOTHING) {
                if targets != last_targets {
                    joined = join(self, &targets);
                    last_targets.copy_from_slice(&targets);
                }
                edges.push(lo, limit - 1, joined);
            }
            lo = limit;
        }
        edges
    }
}

fn one_less(max: u32) -> u32 {
    if max == UNBOUNDED { max } else { max - 1 }
}
