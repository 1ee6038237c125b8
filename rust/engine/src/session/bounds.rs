//! The quick proof that a mask needs no [steering](super::steering): a bound on what any token could call for.

use maskwright_grammar::UNBOUNDED;

use super::Session;
use crate::ending::{Cost, EndingContext};
use crate::history::History;
use crate::masks::Origin;

/// Bounds over all the tokens that one origin allows.
#[derive(Clone, Copy)]
pub struct StepBound {
    /// The tokens needed to finish after one of them. [`UNBOUNDED`] if there might be no ending.
    reserve: u32,
    /// The tokens that may have begun inside a limited terminal, this one too, before its limit bites.
    slack: u32,
}

impl Session {
    /// Whether the mask after `history` is sure to be the grammar's own.
    #[inline]
    pub(super) fn is_unsteered(&mut self, history: &History) -> bool {
        let coverage = history.vocabulary().coverage.as_ref();
        let needs_ending = history.room().is_some() || !self.steering.cheapest.all_rules_end;
        if !needs_ending && coverage.is_none() && !self.has_limits {
            return true;
        }
        let state = &history.position().state;
        let used = state.threads.iter().map(|thread| thread.used).max().unwrap_or(0);
        let room = history.room().unwrap_or(i64::MAX).min(i64::from(UNBOUNDED) - 1);
        coverage.is_none_or(|coverage| coverage.finishes_characters)
            && Origin::of(state).all(|origin| {
                let step_bound = self.step_bound(origin, needs_ending);
                i64::from(step_bound.reserve) <= room && used < step_bound.slack
            })
    }

    fn step_bound(&mut self, origin: Origin, needs_ending: bool) -> StepBound {
        if let Some(&known) = self.steering.step_bounds.get(&(origin, needs_ending)) {
            return known;
        }
        let Self { parser, vocabulary, named_tokens, steering, planner, .. } = self;
        if steering.step_bounds.is_empty() {
            steering.step_bounds.reserve(200);
            steering.cheapest.reserve();
        }
        let threads = planner.threads_reached(parser, vocabulary, origin);
        let mut step_bound = StepBound { reserve: 0, slack: if threads.is_some() { UNBOUNDED } else { 0 } };
        let context = &mut EndingContext { parser, vocabulary, named_tokens };
        for thread in threads.unwrap_or_default().to_vec() {
            let completion = planner.completion_bound(context.parser.exprs(), thread.rest);
            let max_tokens = context.parser.scan(thread.scan).max_tokens;
            if max_tokens != UNBOUNDED {
                step_bound.slack = step_bound.slack.min(max_tokens.saturating_sub(completion));
            }
            if completion == UNBOUNDED {
                step_bound.reserve = UNBOUNDED;
            } else if needs_ending {
                let after = steering.cheapest.cost_after(context, thread.scan);
                let total = after.map(|after| (after + Cost::of_tokens(completion)).reserve());
                step_bound.reserve = step_bound.reserve.max(total.unwrap_or(UNBOUNDED));
            }
        }
        if let (Origin::Set(set), true) = (origin, needs_ending) {
            for (_, item) in context.parser.token_scans(set).to_vec() {
                step_bound.reserve = step_bound
                    .reserve
                    .max(steering.cheapest.cost_from(context, item).map_or(UNBOUNDED, Cost::reserve));
            }
        }
        steering.step_bounds.insert((origin, needs_ending), step_bound);
        step_bound
    }
}
