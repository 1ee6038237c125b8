//! The quickest proof that a budget does not bind: the longest ending that any token can call for, counted in bytes.
//!
//! A server's `max_tokens` is mostly far more than an answer needs, and then the [closer bounds](super::bounds) are
//! never worked out.

use maskwright_grammar::{Rule, UNBOUNDED};
use smallvec::SmallVec;

use super::Session;
use super::steering::Steering;
use crate::ending::{Cost, EndingContext, Unit, bytes_to_finish};
use crate::history::History;
use crate::masks::Origin;
use crate::parser::{Item, ScanId, State, Thread};

/// With fewer tokens left, a count of bytes seldom fits and is not worth making.
const ROOMY: i64 = 200;

impl Session {
    /// Whether the mask after `history` is sure to be the grammar's own.
    #[inline]
    pub(super) fn keeps_plain_mask(&mut self, history: &History) -> bool {
        history.is_known_plain
            || history.room().is_some_and(|room| self.fits_roughly(&history.position().state, room))
            || self.is_unsteered(history)
    }

    /// Whether an ending has at most `room` bytes after any token from `state`.
    #[inline]
    pub(super) fn fits_roughly(&mut self, state: &State, room: i64) -> bool {
        let form = &self.parser.form;
        // Only rule sources have rough lengths, and only a budget may be what narrows the mask.
        let applies = room >= ROOMY
            && !form.is_written_down()
            && form.reserves.is_empty()
            && !self.has_limits
            && self.vocabulary.coverage.is_none();
        applies
            && Origin::of(state)
                .all(|origin| self.rough_bound(origin).is_some_and(|needed| i64::from(needed) <= room))
    }

    #[inline]
    fn rough_bound(&mut self, origin: Origin) -> Option<u32> {
        let plan = self.planner.plan_id(&mut self.parser, &self.vocabulary, origin)?.index();
        let needed = self.steering.rough_bounds.get(plan).unwrap_or_else(|| {
            let needed = self.measure_roughly(origin).unwrap_or(UNBOUNDED);
            self.steering.rough_bounds.set(plan, needed)
        });
        (needed < UNBOUNDED - 1).then_some(needed)
    }

    #[inline(never)]
    fn measure_roughly(&mut self, origin: Origin) -> Option<u32> {
        if matches!(origin, Origin::Set(set) if !self.parser.token_scans(set).is_empty()) {
            return None;
        }
        let reaches = self.planner.reaches(&mut self.parser, &self.vocabulary, origin)?;
        let threads: SmallVec<[Thread; 32]> = reaches.iter().map(|reach| reach.thread).collect();
        self.apart(|session| {
            let (mut context, steering) = session.context();
            let mut last_rule = None;
            threads.iter().try_fold(0, |most, &thread| {
                let own = Cost::of_tokens(bytes_to_finish(context.parser.exprs(), thread.rest));
                Some(
                    (own + steering.rough_cost_after(&mut context, thread.scan, &mut last_rule)?)
                        .ample()
                        .max(most),
                )
            })
        })
    }
}

impl Steering {
    /// The keys of an object come one after the other, and `last_rule` has the ceiling that they share.
    #[inline]
    fn rough_cost_after(
        &mut self,
        context: &mut EndingContext,
        scan: ScanId,
        last_rule: &mut Option<(Rule, Item, Cost)>,
    ) -> Option<Cost> {
        if let Some(known) = self.rough_costs.get(scan.index()) {
            return Some(known);
        }
        let item = context.parser.items_after(scan)[0];
        let rule = context.parser.form.rule_of(item.dot);
        if let Some((_, _, cost)) = last_rule.filter(|last| last.0 == rule && last.1.shares_frame_with(item))
        {
            return Some(cost);
        }
        let shared = self.cheapest.rough_ceiling_of_rule(context, rule, item);
        *last_rule = shared.map(|cost| (rule, item, cost)).or(*last_rule);
        let cost = shared.or_else(|| self.cheapest.ceiling_in(Unit::Bytes, context, scan))?;
        Some(self.rough_costs.set(scan.index(), cost))
    }
}
