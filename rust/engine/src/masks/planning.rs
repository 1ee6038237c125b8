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

/// After an undeclared key and its colon, most states of an object come to the same set.
const SHARED_VISITS: usize = 2;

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
                if parser.exprs().is_quoted(thread.rest) {
                    return self.finish_by_shared_plan(
                        parser,
                        vocabulary,
                        builder,
                        max_visits,
                        SHARED_VISITS,
                    );
                }
            }
            Origin::Set(set) => {
                let is_doubted = parser.set(set).is_doubted;
                builder.unvisited.push(Visit { place: Place::ROOT, first: Bytes::ALL, set, is_doubted });
            }
        }
        self.finish(parser, vocabulary, builder, max_visits)
    }

    /// Where one visit is left, the plan from there is kept for others. So are those from the next `depth` - 1.
    fn finish_by_shared_plan(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
        max_visits: usize,
        depth: usize,
    ) -> Option<Plan> {
        let (&[visit], 1..) = (&builder.unvisited[..], depth) else {
            return self.finish(parser, vocabulary, builder, max_visits);
        };
        let key = (visit.place, visit.set, visit.is_doubted);
        let rest = match self.later_plans.get(&key) {
            Some(&known) => known,
            None => {
                let rest = &mut PlanBuilder::default();
                self.visit(parser, vocabulary, rest, visit);
                let rest = self.finish_by_shared_plan(parser, vocabulary, rest, max_visits, depth - 1)?;
                *self.later_plans.insert(key, rest)
            }
        };
        Some(Plan {
            sure: self.pieces.push_joined(&builder.sure, rest.sure),
            doubted: self.pieces.push_joined(&builder.doubted, rest.doubted),
            reaches: self.reaches.push_joined(&builder.reaches, rest.reaches),
            is_factored: false,
        })
    }

    fn finish(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
        max_visits: usize,
    ) -> Option<Plan> {
        while let Some(visit) = self.next_visit(parser, vocabulary, builder) {
            if builder.seen.len() > max_visits {
                return None;
            }
            self.visit(parser, vocabulary, builder, visit);
        }
        let PlanBuilder { sure, doubted, reaches, .. } = builder;
        sure.sort_unstable();
        sure.dedup();
        Some(Plan {
            sure: self.pieces.push(sure),
            doubted: self.pieces.push(doubted),
            reaches: self.reaches.push(reaches),
            is_factored: false,
        })
    }

    #[inline]
    fn visit(
        &mut self,
        parser: &mut Parser,
        vocabulary: &Vocabulary,
        builder: &mut PlanBuilder,
        visit: Visit,
    ) {
        parser.exprs().work.spend(1);
        for id in parser.set(visit.set).scans() {
            let scan = parser.scan(id);
            if scan.first.overlaps(visit.first) {
                let thread = Thread::new(scan.terminal, id);
                self.add_thread(parser, vocabulary, builder, visit.place, thread, visit.is_doubted);
            }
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
