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
//! | `split`, `walk`, `runs`, `postings`, `sweep`, `difference` | work one out on a miss |
//! | `lexed` | the same answer for a grammar with a lexer |
//! | `successors` | the slow way, for a state that has no plan |

mod agenda;
mod difference;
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
use agenda::{Agenda, Visit, hopeless_tokens};
pub use lexed::Class;
use splits::Splits;
pub use store::Place;
use store::{Answer, Piece};
use tokens::{Tokens, allow};

/// Plans do not merge the ways in which an ambiguous grammar reads one token. Past this many, a plain walk
/// of the trie, which does, is the better way.
const MAX_PLAN_VISITS: usize = 5000;
/// A plan with this many visits shows that the grammar reads most tokens in many ways, and needs an [`Agenda`].
const FIRST_AGENDA: usize = 1000;
/// From then on, only smaller plans than this would not win back what one costs to set up.
const LATER_AGENDAS: usize = 12;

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
    /// Each token has a reach, but maybe not one for every way to read it.
    may_lack_reaches: bool,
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
    /// For an [`Agenda`], once one is needed.
    hopeless: Option<Vec<u32>>,
}

/// A plan in the making.
#[derive(Default)]
struct PlanBuilder {
    sure: SmallVec<[Piece; 16]>,
    doubted: SmallVec<[Piece; 16]>,
    reaches: SmallVec<[Reach; 16]>,
    unvisited: SmallVec<[Visit; 8]>,
    seen: Seen<(Place, SetId, bool)>,
    wants_every_way: bool,
    /// It takes the place of `unvisited` in a large plan.
    agenda: Option<Agenda>,
}

impl Planner {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        Self {
            splits: Splits::new(vocabulary),
            plans: table(56),
            pieces: Pool::with_capacity(192, 0),
            reaches: Pool::with_capacity(128, 0),
            hopeless: None,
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
            self.splits.list(vocabulary, *piece, doubted);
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

    /// The same, with every way to read a token, since one may have a shorter ending than the others.
    pub fn all_reaches(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
    ) -> Option<&[Reach]> {
        let mut plan = self.plan(parser, vocabulary, origin)?;
        if plan.may_lack_reaches {
            plan = self
                .make_plan(parser, vocabulary, origin, true)
                .unwrap_or(Plan { may_lack_reaches: false, ..plan });
            self.plans.insert(origin, Some(plan));
        }
        Some(&self.reaches[plan.reaches])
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
        let (inside, _) = self.split(parser, vocabulary, reach.place, reach.thread);
        for piece in SmallVec::<[Piece; 2]>::from_slice(inside) {
            self.splits.add_to(vocabulary, piece, mask);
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
        let plan = self.make_plan(parser, vocabulary, origin, false);
        self.plans.insert(origin, plan);
        plan
    }

    #[inline(never)]
    fn make_plan(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
        wants_every_way: bool,
    ) -> Option<Plan> {
        let builder = &mut PlanBuilder { wants_every_way, ..PlanBuilder::default() };
        match origin {
            Origin::Thread(thread) => {
                self.add_thread(parser, vocabulary, builder, Place::ROOT, thread, false)
            }
            Origin::Set(set) => {
                let is_doubted = parser.set(set).is_doubted;
                builder.unvisited.push(Visit { place: Place::ROOT, first: Bytes::ALL, set, is_doubted });
            }
        }
        while let Some(Visit { place, first, set, is_doubted }) = self.next_visit(parser, vocabulary, builder)
        {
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
        let PlanBuilder { sure, doubted, reaches, agenda, .. } = builder;
        sure.sort_unstable();
        sure.dedup();
        Some(Plan {
            sure: self.pieces.push(sure),
            doubted: self.pieces.push(doubted),
            reaches: self.reaches.push(reaches),
            may_lack_reaches: agenda.is_some() && !wants_every_way,
        })
    }

    #[inline]
    fn next_visit(
        &self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
    ) -> Option<Visit> {
        builder.unvisited.pop().or_else(|| {
            let agenda = builder.agenda.as_mut()?;
            let mut visits =
                std::iter::from_fn(|| agenda.next(parser, vocabulary, &self.splits, &builder.sure));
            visits.find(|visit| builder.seen.insert((visit.place, visit.set, false)))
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
        let enough = if self.hopeless.is_some() { LATER_AGENDAS } else { FIRST_AGENDA };
        if builder.agenda.is_none() && builder.seen.len() > enough && parser.form.is_written_down() {
            let hopeless = self.hopeless.get_or_insert_with(|| hopeless_tokens(parser, vocabulary));
            builder.agenda = Some(Agenda::new(hopeless, builder.wants_every_way));
        }
        let (inside, exits) = self.split(parser, vocabulary, place, thread);
        if !inside.is_empty() || place == Place::ROOT {
            builder.reaches.push(Reach { place, thread, is_doubted });
        }
        if is_doubted { &mut builder.doubted } else { &mut builder.sure }.extend_from_slice(inside);
        if let Some(agenda) = &mut builder.agenda {
            return exits.iter().for_each(|&(place, first)| agenda.add(place, first, thread.scan));
        }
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
