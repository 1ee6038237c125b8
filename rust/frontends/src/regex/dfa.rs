//! Automata written out in full, and their way back into expressions.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use maskwright_grammar::{Automaton, CharSet, Expr, Exprs, UNBOUNDED, Work};
use rustc_hash::FxHashMap;

use super::machine::Context;

/// Merging equal states takes quadratic time, so larger automata are left as they are.
const MAX_STATES_TO_MERGE: usize = 128;

/// Random, so that nobody can prepare two tables whose digests collide.
static DIGEST_KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The characters `lo..=hi` lead to the state `to`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Move {
    pub lo: u32,
    pub hi: u32,
    pub to: u32,
}

/// A DFA that starts at state 0, and whose states list the contexts that a match ending there leaves.
pub struct Dfa<Exit = Context> {
    moves: Vec<Vec<Move>>,
    exits: Vec<Vec<Exit>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Row {
    moves: Vec<Move>,
    /// The fewest characters to acceptance.
    distance: u32,
}

/// A DFA without dead states that starts at row 0. It has no rows if it matches nothing.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Table(Vec<Row>);

impl<Exit> Default for Dfa<Exit> {
    fn default() -> Self {
        Self { moves: Vec::new(), exits: Vec::new() }
    }
}

impl<Exit: Copy + Ord> Dfa<Exit> {
    pub fn len(&self) -> usize {
        self.moves.len()
    }

    pub fn push(&mut self, moves: Vec<Move>, exits: Vec<Exit>) {
        self.moves.push(moves);
        self.exits.push(exits);
    }

    /// Each context that some match leaves.
    pub fn exits(&self) -> Vec<Exit> {
        let mut exits = self.exits.concat();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// The automaton of the matches that leave a `wanted` context.
    pub fn table(&self, wanted: impl Fn(Exit) -> bool, work: &mut Work) -> Table {
        let size = self.moves.iter().map(|moves| 1 + moves.len() / 4).sum();
        if !work.spend(size) {
            return Table::default();
        }
        let distances = self.distances(wanted);
        if distances.first().is_none_or(|&distance| distance == UNBOUNDED) {
            return Table::default();
        }
        // States begin in one block for each distance, and blocks split until their states agree.
        let is_live = |state: u32| distances[state as usize] != UNBOUNDED;
        let row = |state: usize, block_of: &mut dyn FnMut(u32) -> u32| {
            let live = self.moves[state].iter().filter(|step| is_live(step.to));
            let mut moves: Vec<_> = live.map(|step| Move { to: block_of(step.to), ..*step }).collect();
            moves.dedup_by(|next, kept| {
                let joins = kept.to == next.to && kept.hi + 1 == next.lo;
                kept.hi = if joins { next.hi } else { kept.hi };
                joins
            });
            Row { moves, distance: distances[state] }
        };
        let mut blocks: Vec<u32> = (0..self.len() as u32).collect();
        if self.len() <= MAX_STATES_TO_MERGE {
            blocks.clone_from(&distances);
            while work.spend(size) {
                let mut firsts = FxHashMap::default();
                let finer: Vec<_> = (0..self.len())
                    .map(|state| {
                        *firsts.entry(row(state, &mut |to| blocks[to as usize])).or_insert(state as u32)
                    })
                    .collect();
                if std::mem::replace(&mut blocks, finer) == blocks {
                    break;
                }
            }
        }
        // Numbering blocks as they are reached makes the tables of equal languages equal.
        let mut numbers = FxHashMap::from_iter([(blocks[0], 0)]);
        let mut reached = vec![0];
        let mut rows = Vec::new();
        while let Some(&state) = reached.get(rows.len()) {
            rows.push(row(state, &mut |to| {
                *numbers.entry(blocks[to as usize]).or_insert_with(|| {
                    reached.push(to as usize);
                    reached.len() as u32 - 1
                })
            }));
        }
        if work.is_exhausted() { Table::default() } else { Table(rows) }
    }

    fn distances(&self, wanted: impl Fn(Exit) -> bool) -> Vec<u32> {
        let mut sources = vec![Vec::new(); self.len()];
        for (state, moves) in self.moves.iter().enumerate() {
            for step in moves {
                if sources[step.to as usize].last() != Some(&state) {
                    sources[step.to as usize].push(state);
                }
            }
        }
        let mut distances = vec![UNBOUNDED; self.len()];
        let accepting = (0..self.len()).filter(|&state| self.exits[state].iter().any(|&exit| wanted(exit)));
        let mut queue: VecDeque<_> = accepting.map(|state| (state, 0)).collect();
        while let Some((state, distance)) = queue.pop_front() {
            if distances[state] == UNBOUNDED {
                distances[state] = distance;
                queue.extend(sources[state].iter().map(|&source| (source, distance + 1)));
            }
        }
        distances
    }
}

impl Table {
    pub fn to_expr(&self, exprs: &mut Exprs) -> Expr {
        self.to_plain_expr(exprs).unwrap_or_else(|| {
            let digest = [0, 1].map(|half| DIGEST_KEY.hash_one((half, self)));
            exprs.automaton(Box::new(Described { table: self.clone(), digest }), 0)
        })
    }

    /// An ordinary expression with the same states, if the only cycles lead from a state to itself.
    fn to_plain_expr(&self, exprs: &mut Exprs) -> Option<Expr> {
        if self.0.is_empty() {
            return Some(Expr::NOTHING);
        }
        let mut done = vec![None; self.0.len()];
        let mut is_open = vec![false; self.0.len()];
        let mut path = vec![(0, 0)];
        while let Some((state, looked_at)) = path.pop() {
            is_open[state] = true;
            let moves = self.0[state].moves.iter().map(|step| step.to as usize).enumerate();
            match moves.skip(looked_at).find(|&(_, to)| to != state && done[to].is_none()) {
                Some((_, to)) if is_open[to] => return None,
                Some((index, to)) => path.extend([(state, index + 1), (to, 0)]),
                None => done[state] = Some(self.state_expr(state, &done, exprs)),
            }
        }
        done[0]
    }

    fn state_expr(&self, state: usize, done: &[Option<Expr>], exprs: &mut Exprs) -> Expr {
        let mut ranges = BTreeMap::<usize, Vec<_>>::new();
        for step in &self.0[state].moves {
            ranges.entry(step.to as usize).or_default().push((step.lo, step.hi));
        }
        let staying = exprs.class(&CharSet::new(ranges.remove(&state).unwrap_or_default()));
        let staying = exprs.repeat(staying, 0, UNBOUNDED);
        let mut ways = Vec::from_iter((self.0[state].distance == 0).then_some(Expr::EMPTY));
        for (to, ranges) in ranges {
            let class = exprs.class(&CharSet::new(ranges));
            ways.extend(done[to].map(|rest| exprs.concat(class, rest)));
        }
        let leaving = exprs.or(&ways);
        exprs.concat(staying, leaving)
    }
}

struct Described {
    table: Table,
    digest: [u64; 2],
}

impl Automaton for Described {
    fn accepts(&self, state: u64) -> bool {
        self.distance(state) == 0
    }

    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>) {
        let edge = |step: &Move| Some((char::from_u32(step.lo)?, char::from_u32(step.hi)?, step.to.into()));
        out.extend(self.table.0[state as usize].moves.iter().filter_map(edge));
    }

    fn describe(&self, state: u64, out: &mut Vec<u8>) {
        out.extend(b"table");
        out.extend([self.digest[0], self.digest[1], state].into_iter().flat_map(u64::to_le_bytes));
    }

    fn distance(&self, state: u64) -> u32 {
        self.table.0[state as usize].distance
    }
}
