//! From a recognizer state to its mask.
//!
//! A thread allows the tokens that stay inside its terminal, and those whose exits the terminals after it
//! allow, and so on. Each of these questions is a [`split::Split`], which the vocabulary caches; the grammar
//! only says which to ask. The answers for a thread are kept as a *plan*: a short list of shared token sets.

mod postings;
mod prepare;
mod runs;
mod split;
mod splits;
pub mod successors;
pub mod tokens;
mod walk;

use maskwright_grammar::{Expr, Pool, Span, table};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, ScanId, SetId, State, Thread};
use splits::{Piece, Place, Splits};
use tokens::{Tokens, allow};

/// Plans do not merge the ways in which an ambiguous grammar reads one token. Past this many, a plain walk
/// of the trie, which does, is the better way.
const MAX_PLAN_VISITS: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Thread(Thread),
    Set(SetId),
}

impl Origin {
    /// The parts of a state, whose masks unite to its own.
    pub fn of(state: &State) -> impl Iterator<Item = Self> {
        state
            .threads
            .iter()
            .map(|&thread| Self::Thread(Thread { used: 0, ..thread }))
            .chain(state.set.map(Self::Set))
    }
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    sure: Span,
    /// Tokens that pass a doubt, and must be tried against the text.
    doubted: Span,
    /// The threads in which the tokens begin or end.
    threads: Span,
}

pub struct Planner {
    splits: Splits,
    /// `None` where there are too many ways to read a token.
    plans: FxHashMap<Origin, Option<Plan>>,
    pieces: Pool<Piece>,
    threads: Pool<Thread>,
    draft: Draft,
}

/// A plan in the making. The buffers keep their memory from one plan to the next.
#[derive(Default)]
struct Draft {
    sure: Vec<Piece>,
    doubted: Vec<Piece>,
    threads: Vec<Thread>,
    unvisited: Vec<Visit>,
    seen: FxHashSet<(Place, SetId, bool)>,
}

#[derive(Clone, Copy)]
struct Visit {
    place: Place,
    first: Bytes,
    set: SetId,
    is_doubted: bool,
}

impl Planner {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        Self {
            splits: Splits::new(vocabulary),
            plans: table(200),
            pieces: Pool::with_capacity(1024, 0),
            threads: Pool::with_capacity(1024, 0),
            draft: Draft::default(),
        }
    }

    /// Writes the text tokens that `state` surely allows, and lists those that it may allow. `false` if
    /// there is no plan for it.
    pub fn fill(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        state: &State,
        mask: &mut [u32],
        doubted: &mut Vec<u32>,
    ) -> bool {
        let mut plans = SmallVec::<[Plan; 4]>::new();
        for origin in Origin::of(state) {
            let Some(plan) = self.plan(parser, vocabulary, origin) else { return false };
            plans.push(plan);
        }
        let sure = || plans.iter().flat_map(|plan| &self.pieces[plan.sure]);
        let mut dense = SmallVec::<[&[u32]; 8]>::new();
        for piece in sure() {
            if let Piece::Shared(index) = *piece
                && let Tokens::Dense(words) = self.splits.shared(index)
                && !dense.iter().any(|other| std::ptr::eq(*other, &**words))
            {
                dense.push(words);
            }
        }
        maskwright_simd::union(mask, &dense);
        for piece in sure() {
            match *piece {
                Piece::Shared(index) => match self.splits.shared(index) {
                    Tokens::Dense(_) => {}
                    sparse => sparse.add_to(mask),
                },
                Piece::Listed(span) => self.splits.listed(span).iter().for_each(|&token| allow(mask, token)),
            }
        }
        for piece in plans.iter().flat_map(|plan| &self.pieces[plan.doubted]) {
            match *piece {
                Piece::Shared(index) => self.splits.shared(index).for_each(|token| doubted.push(token)),
                Piece::Listed(span) => doubted.extend_from_slice(self.splits.listed(span)),
            }
        }
        true
    }

    /// Threads from which all that `origin`'s tokens lead to can be reached within one terminal.
    pub fn threads_reached(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
    ) -> Option<&[Thread]> {
        self.plan(parser, vocabulary, origin).map(|plan| &self.threads[plan.threads])
    }

    #[inline]
    fn plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Option<Plan> {
        if let Some(&plan) = self.plans.get(&origin) {
            return plan;
        }
        parser.exprs().work.spend(1);
        let plan = self.make_plan(parser, vocabulary, origin);
        self.plans.insert(origin, plan);
        plan
    }

    fn make_plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Option<Plan> {
        self.draft.clear();
        match origin {
            Origin::Thread(thread) => {
                self.add_thread(parser, vocabulary, Place::ROOT, thread.rest, thread.scan, false)
            }
            Origin::Set(set) => {
                let is_doubted = parser.set(set).is_doubted;
                self.draft.unvisited.push(Visit { place: Place::ROOT, first: Bytes::ALL, set, is_doubted });
            }
        }
        while let Some(Visit { place, first, set, is_doubted }) = self.draft.unvisited.pop() {
            if self.draft.seen.len() > MAX_PLAN_VISITS || !parser.exprs().work.spend(1) {
                return None;
            }
            for id in parser.set(set).scans() {
                let scan = parser.scan(id);
                if scan.first.overlaps(first) {
                    self.add_thread(parser, vocabulary, place, scan.terminal, id, is_doubted);
                }
            }
        }
        let Draft { sure, doubted, threads, .. } = &mut self.draft;
        sure.sort_unstable();
        sure.dedup();
        Some(Plan {
            sure: self.pieces.push(sure),
            doubted: self.pieces.push(doubted),
            threads: self.threads.push(threads),
        })
    }

    fn add_thread(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        place: Place,
        rest: Expr,
        scan: ScanId,
        is_doubted: bool,
    ) {
        // A terminal that ends in a loop can end at nearly any byte, and most such exits lead nowhere.
        let looping = self.splits.trailing_loop(parser.exprs(), rest);
        let mut overlap = Bytes::NONE;
        if !looping.is_empty() {
            let after = parser.after(scan);
            overlap = looping & parser.set(after).first;
        }
        let (inside, exits) = self.splits.of(vocabulary, parser.exprs(), place, rest, overlap);
        if !inside.is_empty() || place == Place::ROOT {
            self.draft.threads.push(Thread { rest, scan, used: 0 });
        }
        if is_doubted { &mut self.draft.doubted } else { &mut self.draft.sure }.extend_from_slice(inside);
        for &(place, first) in exits {
            let set = parser.after(scan);
            let is_doubted = is_doubted || parser.set(set).is_doubted;
            if parser.set(set).first.overlaps(first) && self.draft.seen.insert((place, set, is_doubted)) {
                self.draft.unvisited.push(Visit { place, first, set, is_doubted });
            }
        }
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.splits.bytes() + self.plans.len() * 64 + self.pieces.bytes() + self.threads.bytes()
    }
}

impl Draft {
    fn clear(&mut self) {
        self.sure.clear();
        self.doubted.clear();
        self.threads.clear();
        self.unvisited.clear();
        self.seen.clear();
    }
}
