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
//! | `planning`, `agenda` | make a plan |
//! | `splits`, `store`, `prepare` | find a split: among the prepared ones, this grammar's, or the vocabulary's |
//! | `split`, `words`, `walk`, `runs`, `postings`, `sweep`, `difference`, `quotes` | work one out on a miss |
//! | `factored` | the same answer from a share for each call, where a token passes through many terminals |
//! | `lexed` | the same answer for a grammar with a lexer |
//! | `successors` | the slow way, for a state that has no plan |

mod agenda;
mod difference;
mod factored;
mod lexed;
mod planning;
mod postings;
pub mod prepare;
mod quotes;
mod runs;
mod split;
mod splits;
mod store;
pub mod successors;
pub mod sweep;
pub mod tokens;
mod walk;
mod words;

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Memo, Pool, Span, prefetch_start};
use smallvec::SmallVec;

use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, SetId, State, Thread};
use crate::vocabulary::trie::Trie;
use factored::{Context, Factored};
pub use factored::{Needs, Price};
pub use lexed::Class;
use planning::PlanBuilder;
use splits::Splits;
use store::Piece;
pub use store::Place;
use tokens::{Tokens, allow};

/// Plans do not merge the ways in which an ambiguous grammar reads one token. Past this many, a plain walk
/// of the trie, which does, is the better way.
const MAX_PLAN_VISITS: usize = 5000;
/// Masks are [`Factored`] once a plan needs more visits than one for so many tokens, and [`FEW_VISITS`] more. Setting
/// that up takes a pass over the vocabulary.
const TOKENS_FOR_A_VISIT: usize = 1024;
const FEW_VISITS: usize = 4;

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

    /// One number, which is quicker to hash and to compare.
    #[inline]
    fn key(self) -> u64 {
        let (high, low) = match self {
            Self::Thread(thread) => (thread.rest.index(), thread.scan.index()),
            Self::Set(set) => (u32::MAX as usize, set.index()),
        };
        (high as u64) << 32 | low as u64
    }

    /// A set with one scan has the plan of that thread. In a string, the later tokens need the same. A grammar that is
    /// written down keeps them apart, since it may factor them.
    #[inline]
    fn simplified(self, parser: &Parser) -> Self {
        match self {
            Self::Set(set) if !parser.form.is_written_down() => {
                parser.set(set).only_scan().map_or(self, |scan| Self::Thread(parser.thread_of(scan)))
            }
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PlanId(u32);

impl PlanId {
    /// A small dense number, for tables beside the planner.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    sure: Span,
    /// Tokens that pass a doubt, and must be tried against the text.
    doubted: Span,
    reaches: Span,
    /// It has no reaches until steering asks for them.
    is_factored: bool,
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
    plan_ids: Memo<u64, Option<PlanId>>,
    plans: Vec<Plan>,
    /// For the exits of a string: by where they are, the set that reads them, and whether they have passed a doubt.
    later_plans: Memo<(Place, SetId, bool), Plan>,
    pieces: Pool<Piece>,
    reaches: Pool<Reach>,
    builder: PlanBuilder,
    /// For an [`agenda::Agenda`], once one is needed.
    hopeless: Option<Vec<u32>>,
    factored: Option<Box<Factored>>,
}

maskwright_grammar::prefetch_fields!(Planner: splits, plans, later_plans, pieces, reaches, builder);

impl Planner {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        Self {
            splits: Splits::new(vocabulary),
            plan_ids: Memo::with_capacity(112),
            plans: Vec::with_capacity(96),
            later_plans: Memo::with_capacity(28),
            pieces: Pool::with_capacity(192, 0),
            reaches: Pool::with_capacity(128, 0),
            builder: PlanBuilder::new(),
            hopeless: None,
            factored: None,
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
        let mut plans = SmallVec::<[PlanId; 4]>::new();
        for origin in Origin::of(state) {
            let Some(plan) = self.plan_id(parser, vocabulary, origin) else { return false };
            plans.push(plan);
        }
        let plans = || plans.iter().map(|id| &self.plans[id.index()]);
        let mut dense = SmallVec::<[&[u32]; 8]>::new();
        for plan in plans() {
            for piece in &self.pieces[plan.sure] {
                let Piece::Shared(index) = *piece else { continue };
                match self.splits.shared(vocabulary, index) {
                    Tokens::Dense(words) if dense.iter().any(|other| std::ptr::eq(*other, &**words)) => {}
                    Tokens::Dense(words) => dense.push(words),
                    // It comes from memory while the row is written.
                    Tokens::Sparse(sparse) => prefetch_start(sparse.words(), 512),
                }
            }
        }
        maskwright_simd::union(mask, &dense);
        for plan in plans() {
            for piece in &self.pieces[plan.sure] {
                match *piece {
                    Piece::Listed(span) => {
                        self.splits.listed(span).iter().for_each(|&token| allow(mask, token))
                    }
                    Piece::Shared(index) => {
                        if let Tokens::Sparse(words) = self.splits.shared(vocabulary, index) {
                            words.or_into(mask);
                        }
                    }
                }
            }
            self.pieces[plan.doubted].iter().for_each(|&piece| self.splits.list(vocabulary, piece, doubted));
        }
        true
    }

    /// Whether [`Planner::needs`] can bound the plan for `origin`, much more cheaply than its reaches would.
    #[inline]
    pub fn is_factored(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> bool {
        parser.form.is_written_down()
            && self.plan(parser, vocabulary, origin).is_some_and(|plan| plan.is_factored)
    }

    /// What the tokens of a factored plan can call for.
    pub fn needs(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
        price: Price,
    ) -> Option<Needs> {
        self.factored.as_mut()?.needs(
            &mut Context { parser, vocabulary, splits: &mut self.splits },
            origin,
            price,
        )
    }

    /// Where the tokens that `origin` allows end, in every way to read them.
    #[inline]
    pub fn reaches(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
    ) -> Option<&[Reach]> {
        let index = self.plan_id(parser, vocabulary, origin)?.index();
        if self.plans[index].is_factored {
            self.plans[index] = self.make_plan(parser, vocabulary, origin, MAX_PLAN_VISITS)?;
        }
        Some(&self.reaches[self.plans[index].reaches])
    }

    /// The tokens of `reach` by the reading that they lead to. `None` if its terminal is no pushdown.
    pub fn classes(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        reach: Reach,
    ) -> Option<Vec<Class>> {
        let found = self.splits.of_pushdown(
            vocabulary,
            parser.exprs(),
            (reach.place, Bytes::NONE),
            reach.thread.rest,
            true,
        );
        found.map(|found| found.classes.clone())
    }

    pub fn add_class(&self, vocabulary: &Vocabulary, class: &Class, mask: &mut [u32]) {
        self.splits.add_to(vocabulary, class.tokens, mask);
    }

    pub fn list_class(&self, vocabulary: &Vocabulary, class: &Class, tokens: &mut Vec<u32>) {
        self.splits.list(vocabulary, class.tokens, tokens);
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
        let (inside, _) = self.splits.of_thread(parser, vocabulary, reach.place, reach.thread);
        for piece in SmallVec::<[Piece; 2]>::from_slice(inside) {
            self.splits.add_to(vocabulary, piece, mask);
        }
    }

    /// An upper bound on the bytes that finish `rest`, after any token that a plan has found to end inside it.
    pub fn completion_bound(&self, exprs: &mut Exprs, rest: Expr) -> u32 {
        self.splits.completion_bound(exprs, rest)
    }

    #[inline]
    fn plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Option<Plan> {
        self.plan_id(parser, vocabulary, origin).map(|id| self.plans[id.index()])
    }

    #[inline]
    pub fn plan_id(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
    ) -> Option<PlanId> {
        let origin = origin.simplified(parser);
        self.plan_ids.get(&origin.key()).copied().unwrap_or_else(|| self.add_plan(parser, vocabulary, origin))
    }

    /// Whether the mask of `state` needs no new plan.
    #[inline]
    pub fn has_plans(&self, parser: &Parser, state: &State) -> bool {
        Origin::of(state).all(|origin| self.plan_ids.get(&origin.simplified(parser).key()).is_some())
    }

    #[inline(never)]
    fn add_plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Option<PlanId> {
        parser.exprs().work.spend(1);
        let plan = match self.factored {
            _ if !parser.form.is_written_down() => {
                self.make_plan(parser, vocabulary, origin, MAX_PLAN_VISITS)
            }
            None => self
                .make_plan(parser, vocabulary, origin, FEW_VISITS + vocabulary.size() / TOKENS_FOR_A_VISIT)
                .or_else(|| Some(self.factored_plan(parser, vocabulary, origin))),
            Some(_) => Some(self.factored_plan(parser, vocabulary, origin)),
        };
        let id = plan.map(|_| PlanId(self.plans.len() as u32));
        self.plans.extend(plan);
        self.plan_ids.insert_new(origin.key(), id);
        id
    }

    #[inline(never)]
    fn factored_plan(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, origin: Origin) -> Plan {
        let context = &mut Context { parser, vocabulary, splits: &mut self.splits };
        let factored = self.factored.get_or_insert_with(|| Box::new(Factored::new(context)));
        let sure = self.pieces.push(&factored.pieces(context, origin));
        Plan { sure, doubted: Span::default(), reaches: Span::default(), is_factored: true }
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let factored = self.factored.as_ref().map_or(0, |factored| factored.bytes());
        self.splits.bytes()
            + (self.plan_ids.len() + self.later_plans.len()) * 64
            + self.pieces.bytes()
            + self.reaches.bytes()
            + factored
    }
}
