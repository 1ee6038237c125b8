//! From a recognizer state to its mask.
//!
//! A thread allows the tokens that stay inside its terminal, and those whose exits the terminals after it
//! allow, and so on. Each of these questions is a [`split::Split`], which the vocabulary caches; the grammar
//! only says which to ask. The answers for a thread are kept as a *plan*: a short list of shared token sets.
//!
//! Take a thread inside a JSON string, after which the parser waits for `,` or `}`, and five tokens:
//!
//! ```text
//! tokens          ab    b"    ",    !"}    "x
//! the string      in    in    ,     }      x       its exits: what is left past the closing quote
//! then `,`                    in    -      -
//! then `}`                    -     in     -
//! ```
//!
//! The plan is the sets {`ab`, `b"`}, {`",`} and {`!"}`}. Only the choice of `,` and `}` came from this grammar;
//! any other with a string and those terminals finds the same three sets in the cache.
//!
//! | module | job |
//! |---|---|
//! | `splits`, `store`, `prepare` | find a split: among the prepared ones, this grammar's, or the vocabulary's |
//! | `split`, `walk`, `runs`, `postings`, `sweep` | work one out on a miss |
//! | `lexed` | the same answer for a grammar with a lexer |
//! | `successors` | the slow way, for a state that has no plan |

mod lexed;
mod postings;
pub mod prepare;
mod runs;
mod split;
mod splits;
mod store;
pub mod successors;
mod sweep;
pub mod tokens;
mod walk;

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Pool, Span, UNBOUNDED, table};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, SetId, State, Thread};
use crate::seen::Seen;
use crate::vocabulary::trie::Trie;
use splits::Splits;
pub use store::Place;
use store::{Answer, Piece};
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
            .map(|&thread| Self::Thread(Thread { used: 0, surplus: 0, ..thread }))
            .chain(state.set.map(Self::Set))
    }
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    sure: Span,
    /// Tokens that pass a doubt, and must be tried against the text.
    doubted: Span,
    reaches: Span,
}

/// A thread in which some tokens end: those below `place` that stay inside its terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub place: Place,
    pub thread: Thread,
    /// The tokens have passed a doubt on their way to the thread.
    pub is_doubted: bool,
}

pub struct Planner {
    splits: Splits,
    /// `None` where there are too many ways to read a token.
    plans: FxHashMap<Origin, Option<Plan>>,
    pieces: Pool<Piece>,
    reaches: Pool<Reach>,
}

/// A plan in the making.
#[derive(Default)]
struct PlanBuilder {
    sure: SmallVec<[Piece; 16]>,
    doubted: SmallVec<[Piece; 16]>,
    reaches: SmallVec<[Reach; 16]>,
    unvisited: SmallVec<[Visit; 8]>,
    seen: Seen<(Place, SetId, bool)>,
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
            plans: table(56),
            pieces: Pool::with_capacity(192, 0),
            reaches: Pool::with_capacity(128, 0),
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
                && let Tokens::Dense(words) = self.splits.shared(vocabulary, index)
                && !dense.iter().any(|other| std::ptr::eq(*other, &**words))
            {
                dense.push(words);
            }
        }
        maskwright_simd::union(mask, &dense);
        for piece in sure() {
            match *piece {
                Piece::Shared(index) => match self.splits.shared(vocabulary, index) {
                    Tokens::Dense(_) => {}
                    sparse => sparse.add_to(mask),
                },
                Piece::Listed(span) => self.splits.listed(span).iter().for_each(|&token| allow(mask, token)),
            }
        }
        for piece in plans.iter().flat_map(|plan| &self.pieces[plan.doubted]) {
            match *piece {
                Piece::Shared(index) => {
                    self.splits.shared(vocabulary, index).for_each(|token| doubted.push(token))
                }
                Piece::Listed(span) => doubted.extend_from_slice(self.splits.listed(span)),
            }
        }
        true
    }

    /// Where the tokens that `origin` allows end.
    pub fn reaches(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
    ) -> Option<&[Reach]> {
        self.plan(parser, vocabulary, origin).map(|plan| &self.reaches[plan.reaches])
    }

    pub fn trie<'a>(&'a self, vocabulary: &'a Vocabulary, place: Place) -> &'a Arc<Trie> {
        self.splits.store.trie(&vocabulary.prepared.store, place.trie)
    }

    /// Adds the tokens of `reach` to `mask`.
    pub fn add_reach(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        reach: Reach,
        mask: &mut [u32],
    ) {
        let (inside, _) = self.split(parser, vocabulary, reach.place, reach.thread);
        for piece in SmallVec::<[Piece; 2]>::from_slice(inside) {
            match piece {
                Piece::Shared(index) => self.splits.shared(vocabulary, index).add_to(mask),
                Piece::Listed(span) => self.splits.listed(span).iter().for_each(|&token| allow(mask, token)),
            }
        }
    }

    /// An upper bound on the bytes that finish `rest`, after any token that a plan has found to end inside it.
    pub fn completion_bound(&self, exprs: &mut Exprs, rest: Expr) -> u32 {
        let general = exprs.completion_bound(rest);
        self.splits.bounds.get(&rest).filter(|_| general < UNBOUNDED).map_or(general, |&own| own.min(general))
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

    #[inline(never)]
    fn make_plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Option<Plan> {
        let builder = &mut PlanBuilder::default();
        match origin {
            Origin::Thread(thread) => {
                self.add_thread(parser, vocabulary, builder, Place::ROOT, thread, false)
            }
            Origin::Set(set) => {
                let is_doubted = parser.set(set).is_doubted;
                builder.unvisited.push(Visit { place: Place::ROOT, first: Bytes::ALL, set, is_doubted });
            }
        }
        while let Some(Visit { place, first, set, is_doubted }) = builder.unvisited.pop() {
            if builder.seen.len() > MAX_PLAN_VISITS || !parser.exprs().work.spend(1) {
                return None;
            }
            for id in parser.set(set).scans() {
                let scan = parser.scan(id);
                if scan.first.overlaps(first) {
                    let thread = Thread::new(scan.terminal, id);
                    self.add_thread(parser, vocabulary, builder, place, thread, is_doubted);
                }
            }
        }
        let PlanBuilder { sure, doubted, reaches, .. } = builder;
        sure.sort_unstable();
        sure.dedup();
        Some(Plan {
            sure: self.pieces.push(sure),
            doubted: self.pieces.push(doubted),
            reaches: self.reaches.push(reaches),
        })
    }

    fn add_thread(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
        place: Place,
        thread: Thread,
        is_doubted: bool,
    ) {
        let (inside, exits) = self.split(parser, vocabulary, place, thread);
        if !inside.is_empty() || place == Place::ROOT {
            builder.reaches.push(Reach { place, thread, is_doubted });
        }
        if is_doubted { &mut builder.doubted } else { &mut builder.sure }.extend_from_slice(inside);
        for &(place, first) in exits {
            let set = parser.after(thread.scan);
            let is_doubted = is_doubted || parser.set(set).is_doubted;
            if parser.set(set).first.overlaps(first) && builder.seen.insert((place, set, is_doubted)) {
                builder.unvisited.push(Visit { place, first, set, is_doubted });
            }
        }
    }

    #[inline]
    fn split<'a>(
        &'a mut self,
        parser: &mut Parser,
        vocabulary: &'a Vocabulary,
        place: Place,
        thread: Thread,
    ) -> Answer<'a> {
        let Thread { rest, scan, .. } = thread;
        // A terminal that ends in a loop can end at nearly any byte, and most such exits lead nowhere.
        let terminal = self.splits.terminal(vocabulary, parser.exprs(), rest);
        let mut followers = Bytes::ALL;
        if !terminal.looping.is_empty() {
            let after = parser.after(scan);
            followers = parser.set(after).first;
        }
        self.splits.of(vocabulary, parser.exprs(), place, terminal, followers)
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.splits.bytes() + self.plans.len() * 64 + self.pieces.bytes() + self.reaches.bytes()
    }
}
