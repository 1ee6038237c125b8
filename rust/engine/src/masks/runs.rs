//! Cheap misses for wide terminals.
//!
//! Most tokens are a run of letters, and most wide states survive any such run up to some length. Those tokens
//! come from the vocabulary's [postings](super::postings) at once, and only a few others are left to walk.

use maskwright_grammar::{Edge, Expr, Exprs};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::bytes::Bytes;

/// Tokens of more characters than this are so few that they are walked.
pub const LONG: u8 = 16;
/// How many states are looked at before a run is given up.
const MAX_STATES: usize = 400;

/// A character that begins with one of the bytes `first`, then any that begin with one of `rest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub first: Bytes,
    pub rest: Bytes,
}

/// How far a state survives every run.
pub struct Survival {
    /// In characters. More than [`LONG`] stands for any length.
    pub length: u8,
    pub beyond: Beyond,
    /// The terminal can end after some run.
    pub can_end: bool,
    /// All that it takes after some run.
    pub next_bytes: Bytes,
}

/// What becomes of runs longer than [`Survival::length`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    Alive,
    Dead,
    Unknown,
}

impl Run {
    /// A run that holds many tokens and that `state` treats alike. Any choice is correct.
    pub fn find(exprs: &mut Exprs, state: Expr) -> Option<(Self, Survival)> {
        if exprs.is_inside_character(state) {
            return None;
        }
        let state = exprs.base_and_exclusions(state).map_or(state, |(base, _)| base);
        // A search has a state for each partial match, and there is no need to visit them.
        if let Some((search, anything)) = exprs.opening_search(state) {
            let (run, survival) = Self::find(exprs, search)?;
            let (can_end, next_bytes) = (exprs.is_nullable(anything), Bytes::first_of(exprs, anything));
            return Some((run, Survival { can_end, next_bytes, ..survival }));
        }
        let second = busiest_target(exprs.edges(state))?;
        let third = busiest_target(exprs.edges(second))?;
        let narrow = Self {
            first: bytes_towards(exprs, state, |_, to| to == second),
            rest: bytes_towards(exprs, second, |_, to| to == third),
        };
        let goes_on = |exprs: &mut Exprs, to: Expr| !narrow.rest.overlaps(!sure_bytes(exprs.edges(to)));
        let broad = Self {
            first: bytes_towards(exprs, state, goes_on),
            rest: bytes_towards(exprs, second, |exprs, to| to == third || goes_on(exprs, to)),
        };
        let narrow = (narrow != broad).then_some(narrow);
        std::iter::once(broad)
            .chain(narrow)
            .find_map(|run| run.survival(exprs, state).map(|survival| (run, survival)))
    }

    /// `None` if runs of some length are neither all alive nor all dead.
    fn survival(self, exprs: &mut Exprs, start: Expr) -> Option<Survival> {
        let mut survival =
            Survival { length: 0, beyond: Beyond::Unknown, can_end: false, next_bytes: Bytes::NONE };
        let mut depths = FxHashMap::default();
        let mut level = vec![start];
        let mut has_loop = false;
        while !level.is_empty() {
            let class = if survival.length == 0 { self.first } else { self.rest };
            let mut all_go_on = true;
            let mut some_go_on = false;
            let mut next_level = Vec::new();
            for state in level {
                if survival.length > 0 {
                    survival.can_end |= exprs.is_nullable(state);
                    survival.next_bytes = survival.next_bytes | Bytes::first_of(exprs, state);
                }
                let edges = exprs.edges(state);
                all_go_on &= !class.overlaps(!sure_bytes(edges));
                for edge in edges.iter().filter(|edge| class.overlaps(Bytes::starting([(edge.lo, edge.hi)])))
                {
                    some_go_on = true;
                    let depth = depths.entry(edge.to).or_insert_with(|| {
                        next_level.push(edge.to);
                        survival.length
                    });
                    has_loop |= *depth != survival.length;
                }
            }
            if survival.length == LONG {
                return Some(survival);
            }
            if !all_go_on || depths.len() > MAX_STATES {
                return (!some_go_on && !has_loop).then_some(Survival { beyond: Beyond::Dead, ..survival });
            }
            survival.length += 1;
            level = next_level;
        }
        Some(Survival { length: LONG + 1, beyond: Beyond::Alive, ..survival })
    }
}

/// The target that the most tokens are likely to lead to, if they are many.
pub fn busiest_target(edges: &[Edge]) -> Option<Expr> {
    const WEIGHTS: [(char, char, u32); 4] =
        [('a', 'z', 4), ('A', 'Z', 2), ('0', '9', 1), ('\u{80}', '\u{7FF}', 1)];
    let mut totals = SmallVec::<[(Expr, u32); 8]>::new();
    for edge in edges.iter().take_while(|edge| edge.lo < 0x800) {
        let overlap =
            |lo: char, hi: char| (edge.hi.min(hi as u32) + 1).saturating_sub(edge.lo.max(lo as u32));
        let weight: u32 = WEIGHTS.iter().map(|&(lo, hi, weight)| overlap(lo, hi).min(26) * weight).sum();
        match totals.iter_mut().find(|total| total.0 == edge.to) {
            Some(total) => total.1 += weight,
            None => totals.push((edge.to, weight)),
        }
    }
    totals.into_iter().max_by_key(|total| total.1).filter(|total| total.1 >= 10).map(|total| total.0)
}

/// The bytes that begin only characters on which there is an edge.
fn sure_bytes(edges: &[Edge]) -> Bytes {
    let starts = std::iter::once(0).chain(edges.iter().map(|edge| edge.hi + 1));
    let limits = edges.iter().map(|edge| edge.lo).chain([u32::from(char::MAX) + 1]);
    let surrogates = (0xD800, 0xE000);
    let gaps = starts.zip(limits).filter(|&gap| gap.0 < gap.1 && gap != surrogates);
    Bytes::LEADING & !Bytes::starting(gaps.map(|(start, limit)| (start, limit - 1)))
}

/// The bytes that begin only characters on which `state` goes to a `wanted` target.
fn bytes_towards(exprs: &mut Exprs, state: Expr, mut wanted: impl FnMut(&mut Exprs, Expr) -> bool) -> Bytes {
    let mut edges = SmallVec::<[Edge; 16]>::from_slice(exprs.edges(state));
    let mut verdicts = FxHashMap::default();
    edges.retain(|edge| *verdicts.entry(edge.to).or_insert_with(|| wanted(exprs, edge.to)));
    sure_bytes(&edges)
}
