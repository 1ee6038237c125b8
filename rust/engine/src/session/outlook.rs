//! The quick proof that a mask needs no [steering](super::steering): a bound on what any token could call for.

use maskwright_grammar::UNBOUNDED;

use super::Session;
use crate::ending::{Cost, Tools};
use crate::history::History;
use crate::masks::Origin;

/// Bounds over all the tokens that one origin allows.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// The tokens needed to finish after one of them. [`UNBOUNDED`] if there might be no ending.
    reserve: u32,
    /// The tokens that may have begun inside a limited terminal, this one too, before its limit bites.
    slack: u32,
}

impl Session {
    /// Whether the mask after `history` is sure to be the grammar's own.
    #[inline]
    pub(super) fn is_unsteered(&mut self, history: &History) -> bool {
        let gaps = history.vocabulary().gaps.as_ref();
        let needs_ending = history.room().is_some() || !self.steering.cheapest.all_rules_end;
        if !needs_ending && gaps.is_none() && !self.has_limits {
            return true;
        }
        let state = &history.position().state;
        let used = state.threads.iter().map(|thread| thread.used).max().unwrap_or(0);
        let room = history.room().unwrap_or(i64::MAX).min(i64::from(UNBOUNDED) - 1);
        gaps.is_none_or(|gaps| gaps.finishes_characters)
            && Origin::of(state).all(|origin| {
                let outlook = self.outlook(origin, needs_ending);
                i64::from(outlook.reserve) <= room && used < outlook.slack
            })
    }

    fn outlook(&mut self, origin: Origin, needs_ending: bool) -> Outlook {
        if let Some(&known) = self.steering.outlooks.get(&(origin, needs_ending)) {
            return known;
        }
        let Self { parser, vocabulary, named_tokens, steering, planner, .. } = self;
        if steering.outlooks.is_empty() {
            steering.outlooks.reserve(200);
            steering.cheapest.reserve();
        }
        let threads = planner.threads_reached(parser, vocabulary, origin);
        let mut outlook = Outlook { reserve: 0, slack: if threads.is_some() { UNBOUNDED } else { 0 } };
        let tools = &mut Tools { parser, vocabulary, named_tokens };
        for thread in threads.unwrap_or_default() {
            let detour = tools.parser.exprs().longest_detour(thread.rest);
            let max_tokens = tools.parser.scan(thread.scan).max_tokens;
            if max_tokens != UNBOUNDED {
                outlook.slack = outlook.slack.min(max_tokens.saturating_sub(detour));
            }
            if detour == UNBOUNDED {
                outlook.reserve = UNBOUNDED;
            } else if needs_ending {
                let after = steering.cheapest.cost_after(tools, thread.scan);
                let total = after.map(|after| (after + Cost::of_tokens(detour)).reserve());
                outlook.reserve = outlook.reserve.max(total.unwrap_or(UNBOUNDED));
            }
        }
        if let (Origin::Set(set), true) = (origin, needs_ending) {
            for (_, item) in tools.parser.token_scans(set).to_vec() {
                outlook.reserve = outlook
                    .reserve
                    .max(steering.cheapest.cost_from(tools, item).map_or(UNBOUNDED, Cost::reserve));
            }
        }
        steering.outlooks.insert((origin, needs_ending), outlook);
        outlook
    }
}
