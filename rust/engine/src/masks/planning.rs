//! Makes a plan, by following the exits of each terminal into the set that comes after it.

use super::agenda::{Agenda, Visit, hopeless_tokens};
use super::store::{Piece, Place};
use super::{Origin, Plan, Planner, Reach};
use crate::Vocabulary;
use crate::parser::{Parser, SetId, Thread};
use crate::seen::Seen;

/// A plan with this many visits shows that the grammar reads most tokens in many ways, and needs an [`Agenda`].
const FIRST_AGENDA: usize = 1000;
/// From then on, only smaller plans than this would not win back what one costs to set up.
const LATER_AGENDAS: usize = 12;

/// After an undeclared key and its colon, most states of an object come to the same set.
const SHARED_VISITS: usize = 2;

/// In a plan with fewer pieces, looking for repeats costs more than adding them twice does.
const MANY_PIECES: usize = 24;

/// Plans in the making. A shared plan is made on top of the one that needs it, and stays there as a part of it.
#[derive(Default)]
pub(super) struct PlanBuilder {
    sure: Vec<Piece>,
    doubted: Vec<Piece>,
    reaches: Vec<Reach>,
    unvisited: Vec<Visit>,
    seen: Seen<(Place, SetId, bool)>,
    /// It takes the place of `unvisited` in a large plan.
    agenda: Option<Box<Agenda>>,
}

/// How long the lists of a [`PlanBuilder`] were when a plan was begun.
#[derive(Clone, Copy, Default)]
struct Start {
    sure: usize,
    doubted: usize,
    reaches: usize,
    unvisited: usize,
}

maskwright_grammar::prefetch_fields!(PlanBuilder: sure, reaches, unvisited);

impl PlanBuilder {
    pub fn new() -> Self {
        let (sure, reaches) = (Vec::with_capacity(32), Vec::with_capacity(32));
        Self { sure, reaches, unvisited: Vec::with_capacity(8), ..Self::default() }
    }

    fn clear(&mut self) {
        self.sure.clear();
        self.doubted.clear();
        self.reaches.clear();
        self.unvisited.clear();
        self.seen.clear();
        self.agenda = None;
    }

    /// A visit that is not among the first `waiting`.
    #[inline]
    fn next_after(&mut self, waiting: usize) -> Option<Visit> {
        if self.unvisited.len() > waiting { self.unvisited.pop() } else { None }
    }

    fn start(&self) -> Start {
        let (sure, doubted, reaches) = (self.sure.len(), self.doubted.len(), self.reaches.len());
        Start { sure, doubted, reaches, unvisited: self.unvisited.len() }
    }
}

impl Planner {
    /// `None` if it takes more than `max_visits`.
    pub(super) fn make_plan(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
        max_visits: usize,
    ) -> Option<Plan> {
        self.builder.clear();
        let mut begin = |parser: &mut Parser, thread: Thread, is_doubted| {
            let waiting = self.builder.unvisited.len();
            self.add_thread(parser, vocabulary, Place::ROOT, thread, is_doubted);
            // A key or a counted string is a new thread at each step, but what follows its quote is the same.
            // A grammar that is written down may come to need an agenda, which has no such parts.
            if parser.exprs().is_quoted(thread.rest) && !parser.form.is_written_down() {
                self.add_shared_plans(parser, vocabulary, waiting, max_visits, SHARED_VISITS)?;
            }
            Some(())
        };
        match origin {
            Origin::Thread(thread) => begin(parser, thread, false)?,
            Origin::Set(set) => {
                let set = *parser.set(set);
                set.scans().try_for_each(|scan| begin(parser, parser.thread_of(scan), set.is_doubted))?;
            }
        }
        self.visit_all(parser, vocabulary, 0, max_visits)?;
        if self.builder.sure.len() > MANY_PIECES {
            self.builder.sure.sort_unstable();
            self.builder.sure.dedup();
        }
        Some(self.store_plan(Start::default()))
    }

    /// Makes all but the first `waiting` visits, each by a plan that is kept for others. So are those of the next
    /// `depth` - 1 visits.
    fn add_shared_plans(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        waiting: usize,
        max_visits: usize,
        depth: usize,
    ) -> Option<()> {
        while let Some(visit) = self.builder.next_after(waiting) {
            let key = (visit.place, visit.set, visit.is_doubted);
            if let Some(plan) = self.later_plans.get(&key) {
                self.builder.sure.extend_from_slice(&self.pieces[plan.sure]);
                self.pieces[plan.doubted].iter().for_each(|&piece| self.builder.doubted.push(piece));
                self.builder.reaches.extend_from_slice(&self.reaches[plan.reaches]);
                continue;
            }
            // Others will take this plan without the one around it, so it skips nothing that that one has seen.
            let (start, seen_around) = (self.builder.start(), std::mem::take(&mut self.builder.seen));
            self.visit(parser, vocabulary, visit);
            if depth > 1 {
                self.add_shared_plans(parser, vocabulary, start.unvisited, max_visits, depth - 1)?;
            }
            self.visit_all(parser, vocabulary, start.unvisited, max_visits)?;
            self.builder.seen = seen_around;
            let plan = self.store_plan(start);
            self.later_plans.insert(key, plan);
        }
        Some(())
    }

    #[inline(never)]
    fn store_plan(&mut self, start: Start) -> Plan {
        Plan {
            sure: self.pieces.push(&self.builder.sure[start.sure..]),
            doubted: self.pieces.push(&self.builder.doubted[start.doubted..]),
            reaches: self.reaches.push(&self.builder.reaches[start.reaches..]),
            is_factored: false,
        }
    }

    /// Makes all but the first `waiting` visits, and those that they lead to.
    #[inline(never)]
    fn visit_all(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        waiting: usize,
        max_visits: usize,
    ) -> Option<()> {
        while let Some(visit) =
            self.builder.next_after(waiting).or_else(|| self.next_on_agenda(parser, vocabulary))
        {
            if self.builder.seen.len() > max_visits {
                return None;
            }
            if self.builder.seen.len() > LATER_AGENDAS {
                self.consider_an_agenda(parser, vocabulary);
            }
            self.visit(parser, vocabulary, visit);
        }
        Some(())
    }

    #[inline]
    fn visit(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, visit: Visit) {
        parser.exprs().work.spend(1);
        for id in parser.set(visit.set).scans() {
            if parser.scan(id).first.overlaps(visit.first) {
                self.add_thread(parser, vocabulary, visit.place, parser.thread_of(id), visit.is_doubted);
            }
        }
    }

    #[cold]
    fn consider_an_agenda(&mut self, parser: &mut Parser, vocabulary: &Vocabulary) {
        let is_worth_it = self.hopeless.is_some() || self.builder.seen.len() > FIRST_AGENDA;
        if is_worth_it && self.builder.agenda.is_none() && parser.form.is_written_down() {
            let hopeless = self.hopeless.get_or_insert_with(|| hopeless_tokens(parser, vocabulary));
            self.builder.agenda = Some(Box::new(Agenda::new(hopeless)));
        }
    }

    #[inline]
    fn next_on_agenda(&mut self, parser: &mut Parser, vocabulary: &Vocabulary) -> Option<Visit> {
        let PlanBuilder { agenda, seen, .. } = &mut self.builder;
        let agenda = agenda.as_mut()?;
        let mut visits = std::iter::from_fn(|| agenda.next(parser, vocabulary, &self.splits));
        visits.find(|visit| seen.insert((visit.place, visit.set, false)))
    }

    #[inline(never)]
    fn add_thread(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        place: Place,
        thread: Thread,
        is_doubted: bool,
    ) {
        let builder = &mut self.builder;
        let (inside, exits) = self.splits.of_thread(parser, vocabulary, place, thread);
        if !inside.is_empty() || place == Place::ROOT {
            builder.reaches.push(Reach { place, thread, is_doubted });
        }
        let pieces = if is_doubted { &mut builder.doubted } else { &mut builder.sure };
        inside.iter().for_each(|&piece| pieces.push(piece));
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
}
