//! The quick proof that a mask needs no [steering](super::steering): a bound on what any token could call for.

use maskwright_grammar::{Expr, Memo, UNBOUNDED};
use smallvec::SmallVec;

use super::Session;
use super::verdicts::Verdict;
use crate::ending::{Cost, EndingContext};
use crate::history::History;
use crate::masks::{Needs, Origin};
use crate::parser::{Parser, State, Thread};

/// Bounds over some tokens.
#[derive(Clone, Copy)]
pub struct StepBound {
    /// The tokens needed to finish after one of them. [`UNBOUNDED`] if there might be no ending.
    needed: u32,
    /// The tokens that may have begun inside a limited terminal, this one too, before its limit bites.
    slack: u32,
}

impl StepBound {
    const FREE: Self = Self { needed: 0, slack: UNBOUNDED };
    const UNKNOWN: Self = Self { needed: UNBOUNDED, slack: 0 };

    /// Whether every token fits, with `room` left after it and `used` begun inside limited terminals before it.
    pub fn fits(self, room: Option<i64>, used: u32) -> bool {
        self.needed < UNBOUNDED && room.is_none_or(|room| i64::from(self.needed) <= room) && used < self.slack
    }

    fn and(self, other: Self) -> Self {
        Self { needed: self.needed.max(other.needed), slack: self.slack.min(other.slack) }
    }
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
        coverage.is_none_or(|coverage| coverage.finishes_characters)
            && Origin::of(state)
                .all(|origin| self.origin_bound(origin, needs_ending).fits(history.room(), used))
    }

    #[inline]
    fn origin_bound(&mut self, origin: Origin, needs_ending: bool) -> StepBound {
        if let Some(&known) = self.steering.step_bounds.get(&(origin, needs_ending)) {
            return known;
        }
        if self.steering.step_bounds.is_empty() {
            // As in the parser: room for what a typical request needs.
            self.steering.step_bounds = Memo::with_capacity(112);
            self.steering.cheapest.make_room();
        }
        let bound = self.measure_origin(origin, needs_ending).unwrap_or(StepBound::UNKNOWN);
        self.steering.step_bounds.insert((origin, needs_ending), bound);
        bound
    }

    fn measure_origin(&mut self, origin: Origin, needs_ending: bool) -> Option<StepBound> {
        let mut bound = self.factored_bound(origin).or_else(|| self.reaches_bound(origin, needs_ending))?;
        if let (Origin::Set(set), true) = (origin, needs_ending) {
            let (mut context, steering) = self.context();
            for (_, item) in context.parser.token_scans(set).to_vec() {
                bound.needed = bound.needed.max(steering.cheapest.cost_from(&mut context, item)?.ample());
            }
        }
        Some(bound)
    }

    fn factored_bound(&mut self, origin: Origin) -> Option<StepBound> {
        if !self.planner.is_factored(&mut self.parser, &self.vocabulary, origin) {
            return None;
        }
        let Needs { tokens, slack } =
            self.apart(|Self { parser, vocabulary, named_tokens, planner, steering, .. }| {
                let price = &mut |parser: &mut Parser, item| {
                    let context = &mut EndingContext { parser, vocabulary, named_tokens };
                    steering.cheapest.cost_from(context, item).map(Cost::ample)
                };
                planner.needs(parser, vocabulary, origin, price)
            })?;
        Some(StepBound { needed: tokens, slack })
    }

    fn reaches_bound(&mut self, origin: Origin, needs_ending: bool) -> Option<StepBound> {
        let reaches = self.planner.reaches(&mut self.parser, &self.vocabulary, origin)?;
        let threads: SmallVec<[Thread; 32]> = reaches.iter().map(|reach| reach.thread).collect();
        let mut bound = StepBound::FREE;
        for thread in threads {
            bound = bound.and(self.apart(|session| session.thread_bound(thread, needs_ending)));
        }
        Some(bound)
    }

    /// Whether all tokens that end inside `thread` are sure to fit. The next token is counted in its `used`.
    pub(super) fn all_fit(&mut self, thread: Thread, room: Option<i64>) -> bool {
        let completion = self.tokens_to_finish(thread);
        let (bound, used) =
            (self.bound_within(thread, completion, room.is_some()), thread.used.saturating_sub(1));
        // What follows the terminal has about half the tokens of its ceiling, and is quicker to spell than the
        // tokens inside are to classify.
        let after = State::of(Thread { rest: Expr::EMPTY, ..thread });
        bound.fits(room, used)
            || bound.fits(None, used)
                && self.verdict(after, room.map(|room| room - i64::from(completion))) == Verdict::Fits
    }

    /// No fewer than finish the terminal of `thread`, after any token that ends inside it.
    fn tokens_to_finish(&mut self, thread: Thread) -> u32 {
        let rest = self.parser.exprs().without_distant_maximum(thread.rest, self.vocabulary.max_token_len);
        let bytes = self.planner.completion_bound(self.parser.exprs(), rest);
        let (mut context, steering) = self.context();
        steering.cheapest.tokens_to_finish(&mut context, rest, bytes)
    }

    /// The bound over the tokens that end inside `thread`.
    fn thread_bound(&mut self, thread: Thread, needs_ending: bool) -> StepBound {
        let completion = self.tokens_to_finish(thread);
        self.bound_within(thread, completion, needs_ending)
    }

    /// The bound over tokens that leave at most `completion` tokens of `thread`'s terminal to be written.
    pub(super) fn bound_within(&mut self, thread: Thread, completion: u32, needs_ending: bool) -> StepBound {
        let reserve = self.reserve_after(thread);
        let (mut context, steering) = self.context();
        let slack = match context.parser.scan(thread.scan).max_tokens {
            UNBOUNDED => UNBOUNDED,
            max_tokens => max_tokens.saturating_sub(completion),
        };
        let needed = match completion {
            UNBOUNDED => UNBOUNDED,
            _ if !needs_ending => 0,
            _ => steering.cheapest.ceiling_after(&mut context, thread.scan).map_or(UNBOUNDED, |after| {
                (after.max(Cost::of_tokens(reserve)) + Cost::of_tokens(completion)).ample().max(after.ample())
            }),
        };
        StepBound { needed, slack }
    }
}
