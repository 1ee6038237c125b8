//! The shortest way to finish a terminal.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Alphabet, Expr, Exprs};

/// Among equally short texts, those of these characters win, in this order: long runs of them are single
/// tokens in most vocabularies.
const PREFERRED: [(char, char); 5] = [(' ', ' '), ('a', 'z'), ('A', 'Z'), ('0', '9'), ('!', '~')];

/// One character, or one byte of a character that has begun.
struct Move {
    bytes: SmallVec<[u8; 4]>,
    to: Expr,
}

impl Exprs {
    /// The text of `expr` with the fewest bytes among those that the [alphabet](Exprs::set_alphabet) can write,
    /// or nearly the fewest if it must mention many things.
    pub fn shortest_text(&mut self, mut expr: Expr) -> Option<Vec<u8>> {
        if self.leads_into_pushdown(expr) {
            return self.pushdown_text(expr);
        }
        let mut left = self.distance(expr)?;
        let mut text = Vec::with_capacity(left as usize);
        while left > 0 {
            if let Some(rest) = self.mention_in_turn(expr) {
                return Some([text, rest].concat());
            }
            let next = self.moves(expr).into_iter().find(|next| {
                let rest = left.checked_sub(next.bytes.len() as u32);
                rest.is_some_and(|rest| {
                    self.lengths(next.to).min <= rest && self.distance(next.to) == Some(rest)
                })
            })?;
            text.extend_from_slice(&next.bytes);
            left -= next.bytes.len() as u32;
            expr = next.to;
        }
        Some(text)
    }

    /// A character that the alphabet lacks, and that keeps it from writing `expr`.
    pub fn missing_character(&mut self, expr: Expr) -> Option<char> {
        let alphabet = std::mem::replace(&mut self.alphabet, Alphabet::complete());
        self.distances.clear();
        let text = self.shortest_text(expr).unwrap_or_default();
        let missing =
            String::from_utf8_lossy(&text).chars().find(|&character| !alphabet.writable.contains(character));
        self.set_alphabet(alphabet);
        missing
    }

    /// The best ways on, most preferred first.
    fn moves(&mut self, expr: Expr) -> SmallVec<[Move; 4]> {
        let edges = self.edge_span(expr);
        self.work.spend(edges.len());
        let edges = &self.edges[edges];
        if self.is_inside_character(expr) {
            return edges
                .iter()
                .map(|edge| Move { bytes: [0x80 | edge.lo as u8][..].into(), to: edge.to })
                .collect();
        }
        let classes = PREFERRED.iter().map(|&(lo, hi)| (lo.into(), hi.into())).chain([(0, u32::MAX)]);
        let mut ranked = SmallVec::<[(usize, char, Expr); 8]>::new();
        for edge in edges {
            ranked.extend(classes.clone().enumerate().find_map(|(rank, (lo, hi)): (usize, (u32, u32))| {
                let (lo, hi) = (lo.max(edge.lo), hi.min(edge.hi));
                let letter = (lo <= hi).then(|| self.alphabet.writable.within(lo, hi).next())??;
                Some((rank, char::from_u32(letter.0)?, edge.to))
            }));
        }
        ranked.sort_unstable();
        ranked
            .iter()
            .map(|&(_, letter, to)| Move { bytes: letter.encode_utf8(&mut [0; 4]).as_bytes().into(), to })
            .collect()
    }

    /// The bytes in the shortest text, by A*.
    fn distance(&mut self, start: Expr) -> Option<u32> {
        if let Some(&known) = self.distances.get(&start) {
            return known;
        }
        // By state: the bytes to reach it, and the state before it.
        let mut reached = FxHashMap::from_iter([(start, (0, start))]);
        let mut frontier = BinaryHeap::from([(Reverse(0), 0, start)]);
        while let Some((Reverse(total), cost, mut state)) = frontier.pop().filter(|_| self.work.spend(2)) {
            if cost > reached[&state].0 {
                continue;
            }
            if self.is_nullable(state) || self.distances.contains_key(&state) {
                loop {
                    let (cost, before) = reached[&state];
                    self.distances.insert(state, Some(total - cost));
                    if state == start {
                        return Some(total);
                    }
                    state = before;
                }
            }
            if let Some(rest) = self.mention_in_turn(state) {
                self.distances.insert(state, Some(rest.len() as u32));
                frontier.push((Reverse(cost + rest.len() as u32), cost, state));
                continue;
            }
            for Move { bytes, to } in self.moves(state) {
                let cost = cost + bytes.len() as u32;
                let estimate = self.distances.get(&to).copied().unwrap_or(Some(self.lengths(to).min));
                if let Some(estimate) =
                    estimate.filter(|_| reached.get(&to).is_none_or(|known| cost < known.0))
                {
                    reached.insert(to, (cost, state));
                    frontier.push((Reverse(cost.saturating_add(estimate)), cost, to));
                }
            }
        }
        self.distances.extend(reached.keys().map(|&state| (state, None)));
        None
    }
}
