//! Works out a [`Split`] by walking a trie beside the terminal's DFA.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};

use super::postings::Postings;
use super::runs::{Beyond, LONG, Run};
use super::split::{Split, Subtrie};
use super::sweep::{MANY_TOKENS, sweep, visits_before_a_sweep};
use super::tokens::{Tokens, allow};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::trie::{Entry, Node, Trie};

/// A run must cover this many tokens for each that breaks it. A sweep is cheaper than the tries of more.
const TOKENS_FOR_A_BREAKER: usize = 8;
/// A subtree with this many exits is pointed at instead of copied.
const WORTH_A_POINTER: usize = 400;

pub struct Walk<'a> {
    vocabulary: &'a Vocabulary,
    exprs: &'a mut Exprs,
    followers: Bytes,
    /// Tries still to walk, each with its first visit and the first bytes that matter.
    tries: Vec<(Arc<Trie>, Visit, Bytes)>,
    endings: Vec<Ending>,
    inside: Vec<u32>,
    inside_sets: Vec<Arc<Tokens>>,
    exits: Vec<Entry>,
    exit_subtries: Vec<Subtrie>,
}

#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    state: Expr,
    /// The terminal can end at this node.
    ends_here: bool,
    /// The latest point above where it could.
    ending: Option<u32>,
}

/// A list, through `earlier`, of the depths at which the terminal could end on the way to a node.
#[derive(Clone, Copy)]
struct Ending {
    depth: u16,
    earlier: Option<u32>,
}

impl<'a> Walk<'a> {
    pub fn new(vocabulary: &'a Vocabulary, exprs: &'a mut Exprs, followers: Bytes) -> Self {
        Self {
            vocabulary,
            exprs,
            followers,
            tries: Vec::new(),
            endings: Vec::new(),
            inside: Vec::new(),
            inside_sets: Vec::new(),
            exits: Vec::new(),
            exit_subtries: Vec::new(),
        }
    }

    pub fn split(mut self, trie: &Arc<Trie>, node: u32, state: Expr) -> Split {
        // Ending at once is the parser's business, so the first node is never an exit.
        self.tries.push((trie.clone(), Visit { node, state, ends_here: false, ending: None }, Bytes::ALL));
        if !self.walk(visits_before_a_sweep(trie.node(node).size())) {
            self = Self::new(self.vocabulary, self.exprs, self.followers);
            let swept = sweep(self.vocabulary, self.exprs, node, state, self.followers);
            self.inside_sets.push(Arc::new(Tokens::from_mask(swept.inside(self.vocabulary.mask_words()))));
            self.tries.extend(swept.left.into_iter().map(|(node, (state, ends_here), bytes)| {
                (trie.clone(), Visit { node, state, ends_here, ending: None }, bytes)
            }));
            self.walk(usize::MAX);
        }
        self.finish()
    }

    /// `false` if it gave up, after this many visits to the vocabulary's own trie.
    fn walk(&mut self, mut visits: usize) -> bool {
        let mut unvisited = Vec::new();
        while let Some((trie, top, first)) = self.tries.pop() {
            let cost = usize::from(Arc::ptr_eq(&trie, &self.vocabulary.trie));
            self.visit(&trie, top, Some(first), &mut unvisited);
            while let Some(visit) = unvisited.pop() {
                let Some(fewer) = visits.checked_sub(cost) else { return false };
                visits = fewer;
                self.visit(&trie, visit, None, &mut unvisited);
            }
        }
        true
    }

    /// Goes on to the children that `bytes` lead to, or to all.
    #[inline(always)]
    fn visit(
        &mut self,
        trie: &Arc<Trie>,
        mut visit: Visit,
        mut bytes: Option<Bytes>,
        unvisited: &mut Vec<Visit>,
    ) {
        let node = trie.node(visit.node);
        self.exprs.work.spend(node.work_of_a_visit());
        if visit.ends_here && node.size() >= WORTH_A_POINTER && self.mostly_exits(trie, node, visit.state) {
            self.exit_subtries.push(Subtrie { trie: trie.clone(), node: visit.node });
            visit.ends_here = false;
        }
        if node.size() >= MANY_TOKENS
            && Arc::ptr_eq(trie, &self.vocabulary.trie)
            && let Some(taken) = self.take_run(visit)
        {
            bytes = Some(bytes.unwrap_or(Bytes::ALL) & !taken);
        }
        let ending_here = if visit.ends_here {
            self.endings.push(Ending { depth: node.depth, earlier: visit.ending });
            Some(self.endings.len() as u32 - 1)
        } else {
            visit.ending
        };
        let mut stepper = Stepper::new(self.exprs, visit.state);
        for (byte, index) in
            trie.children(node).filter(|child| bytes.is_none_or(|bytes| bytes.contains(child.0)))
        {
            let ending =
                if visit.ends_here && self.followers.contains(byte) { ending_here } else { visit.ending };
            let state = stepper.step(self.exprs, byte);
            if state != Expr::NOTHING {
                let child = trie.node(index);
                trie.own(child).for_each(|token| self.inside.push(token));
                if !child.children().is_empty() {
                    trie.prefetch_children(child);
                    unvisited.push(Visit {
                        node: index,
                        state,
                        ends_here: self.exprs.is_nullable(state),
                        ending,
                    });
                }
            } else if ending.is_some() {
                self.add_exits(trie.subtree(trie.node(index)), ending);
            }
        }
    }

    fn mostly_exits(&mut self, trie: &Trie, node: Node, state: Expr) -> bool {
        let leaving = trie.children(node).filter(|&(byte, _)| {
            self.followers.contains(byte) && self.exprs.step(state, byte) == Expr::NOTHING
        });
        2 * leaving.map(|(_, child)| trie.node(child).size()).sum::<usize>() > node.size()
    }

    fn add_exits(&mut self, entries: &[Entry], mut ending: Option<u32>) {
        while let Some(Ending { depth, earlier }) = ending.map(|index| self.endings[index as usize]) {
            self.exprs.work.spend(entries.len());
            self.exits
                .extend(entries.iter().map(|entry| Entry { len: entry.len - u32::from(depth), ..*entry }));
            ending = earlier;
        }
    }

    /// Takes at once all tokens below the node that are a run of characters which the state is sure to
    /// survive, and leaves to walk only the few that break the run in a way that matters. Returns the first
    /// bytes that this accounts for.
    #[inline(never)]
    fn take_run(&mut self, visit: Visit) -> Option<Bytes> {
        let (run, survival) = Run::find(self.exprs, visit.state)?;
        let can_end = survival.can_end || visit.ends_here;
        let longer_runs_exit =
            visit.ending.is_some() || (can_end && self.followers.overlaps(run.first | run.rest));
        if survival.beyond == Beyond::Dead && longer_runs_exit {
            return None;
        }
        let vocabulary = self.vocabulary;
        let postings = Postings::of(vocabulary, visit.node);
        let exits = if longer_runs_exit {
            Bytes::ALL
        } else if can_end {
            self.followers
        } else {
            Bytes::NONE
        };
        let breakers = !run.rest & (survival.next_bytes | exits);
        let breakers = || breakers.iter().filter(|&byte| postings.count_holding(byte) > 0);
        let covered = vocabulary
            .trie
            .children(vocabulary.trie.node(visit.node))
            .filter(|child| run.first.contains(child.0));
        let covered: usize = covered.map(|child| vocabulary.trie.node(child.1).size()).sum();
        let most = covered / TOKENS_FOR_A_BREAKER + MANY_TOKENS;
        // The tries by byte serve for every run, but hold tokens that begin otherwise too.
        let broken = if breakers().map(|byte| postings.count_holding(byte)).sum::<usize>() <= most {
            breakers().map(|byte| postings.holding(vocabulary, byte)).collect()
        } else {
            vec![postings.breaking(vocabulary, run, most)?]
        };
        self.inside_sets.push(postings.runs(vocabulary, run, survival.length));
        let long = (survival.beyond == Beyond::Unknown).then(|| postings.long(vocabulary, LONG.into()));
        let rest = broken.into_iter().chain(long);
        self.tries.extend(rest.map(|trie| (trie, Visit { node: Trie::ROOT, ..visit }, run.first)));
        Some(run.first)
    }

    fn finish(mut self) -> Split {
        let mut split = Split::default();
        let words = self.vocabulary.mask_words();
        if self.inside_sets.len() > 1 || self.inside.len() > Tokens::sparse_limit(words) {
            let mut mask = vec![0; words];
            self.inside_sets.iter().for_each(|tokens| tokens.add_to(&mut mask));
            self.inside.iter().for_each(|&token| allow(&mut mask, token));
            split.inside.push(Arc::new(Tokens::from_mask(mask)));
        } else {
            split.inside.extend(self.inside_sets);
            split
                .inside
                .extend((!self.inside.is_empty()).then(|| Arc::new(Tokens::new(&mut self.inside, words))));
        }
        if !self.exits.is_empty() {
            self.exit_subtries.push(Subtrie::of_exits(self.vocabulary, self.exits));
        }
        split.exits.extend(self.exit_subtries.into_iter().map(Subtrie::with_first_bytes));
        split
    }
}
