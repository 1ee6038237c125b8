//! Makes a plan, by following the exits of each terminal into the set that comes after it.

use smallvec::SmallVec;

use super::agenda::{Agenda, Visit, hopeless_tokens};
use super::store::{Piece, Place};
use super::{Origin, Plan, Planner, Reach};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, SetId, Thread};
use crate::seen::Seen;

/// A plan with this many visits shows that the grammar reads most tokens in many ways, and needs an [`Agenda`].
const FIRST_AGENDA: usize = 1000;
/// From then on, only smaller plans than this would not win back what one costs to set up.
const LATER_AGENDAS: usize = 12;

/// A plan in the making.
#[derive(Default)]
struct PlanBuilder {
    sure: SmallVec<[Piece; 16]>,
    doubted: SmallVec<[Piece; 16]>,
    reaches: SmallVec<[Reach; 16]>,
    unvisited: SmallVec<[Visit; 8]>,
    seen: Seen<(Place, SetId, bool)>,
    /// It takes the place of `unvisited` in a large plan.
    agenda: Option<Agenda>,
}

impl Planner {
    /// `None` if it takes more than `max_visits`.
    #[inline(never)]
    pub(super) fn make_plan(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        origin: Origin,
        max_visits: usize,
    ) -> Option<Plan> {
        let builder = &mut PlanBuilder::default();
        match origin {
            Origin::Thread(thread) => {
                self.add_thread(parser, vocabulary, builder, Place::ROOT, thread, false);
                // A key or a counted string is a new thread at each step, but what follows its quote is the same.
                if let [visit] = builder.unvisited[..]
                    && parser.exprs().is_quoted(thread.rest)
                {
                    let rest = self.plan_from(parser, vocabulary, visit, max_visits)?;
                    builder.sure.extend_from_slice(&self.pieces[rest.sure]);
                    builder.doubted.extend_from_slice(&self.pieces[rest.doubted]);
                    builder.reaches.extend_from_slice(&self.reaches[rest.reaches]);
                    return Some(self.store(builder));
                }
            }
            Origin::Set(set) => {
                let is_doubted = parser.set(set).is_doubted;
                builder.unvisited.push(Visit { place: Place::ROOT, first: Bytes::ALL, set, is_doubted });
            }
        }
        self.finish_plan(parser, vocabulary, builder, max_visits)
    }

    /// The plan for the tokens that come to `visit`.
    fn plan_from(&mut self, parser: &mut Parser, vocabulary: &Vocabulary, visit: Visit, max_visits: usize) -> Option<Plan> {
        if let Some(&known) = self.later_plans.get(&(visit.place, visit.set)) {
            return Some(known);
        }
        let builder = &mut PlanBuilder::default();
        builder.unvisited.push(visit);
        let plan = self.finish_plan(parser, vocabulary, builder, max_visits)?;
        Some(*self.later_plans.insert((visit.place, visit.set), plan))
    }

    fn finish_plan(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
        max_visits: usize,
    ) -> Option<Plan> {
        while let Some(Visit { place, first, set, is_doubted }) = self.next_visit(parser, vocabulary, builder)
        {
            parser.exprs().work.spend(1);
            if builder.seen.len() > max_visits {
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
        builder.sure.sort_unstable();
        builder.sure.dedup();
        Some(self.store(builder))
    }

    fn store(&mut self, builder: &PlanBuilder) -> Plan {
        Plan {
            sure: self.pieces.push(&builder.sure),
            doubted: self.pieces.push(&builder.doubted),
            reaches: self.reaches.push(&builder.reaches),
            is_factored: false,
        }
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
            let mut visits = std::iter::from_fn(|| agenda.next(parser, vocabulary, &self.splits));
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
            builder.agenda = Some(Agenda::new(hopeless));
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
}
