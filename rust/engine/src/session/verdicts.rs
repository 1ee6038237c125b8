//! Whether a text can be finished from a state, within the tokens that are left.

use maskwright_grammar::{Leeway, UNBOUNDED};

use super::Session;
use super::steering::Steering;
use crate::ending::Cost;
use crate::history::History;
use crate::parser::{State, Thread};

/// Tokens that span terminals make an ending shorter than its cost, but hardly ever by this factor. A costlier
/// ending is refused without being spelled.
const BEST_SAVING: i64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Dead,
    TooLong,
    Fits,
    /// The ending holds values that must differ from those in the text, which a state does not know. With
    /// the shortest values in their place it leaves this many tokens over.
    Depends {
        spare: i64,
        leeway: Leeway,
    },
}

impl Session {
    /// Drops the threads that cannot end within their own limit.
    pub(super) fn drop_overlong_threads(&mut self, state: &mut State) {
        let (mut context, steering) = self.context();
        state.threads.retain(|thread| {
            let max_tokens = context.parser.scan(thread.scan).max_tokens;
            let fits = |cost: Cost| thread.used.saturating_add(cost.tokens) <= max_tokens;
            max_tokens == UNBOUNDED
                || steering.cheapest.terminal_cost(&mut context, thread.rest).is_some_and(fits)
        });
    }

    /// The tokens that a budget must keep for what follows `thread`'s terminal.
    pub(super) fn reserve_after(&self, thread: Thread) -> u32 {
        let terminal = self.parser.scan(thread.scan).terminal;
        let reserves = self.parser.form.reserves.iter().filter(|reserve| reserve.0 == terminal);
        reserves.map(|reserve| reserve.1).max().unwrap_or(0)
    }

    /// The verdict on `state`, with `room` tokens left before EOS.
    pub(super) fn verdict(&mut self, mut state: State, room: Option<i64>) -> Verdict {
        self.drop_overlong_threads(&mut state);
        if state.is_dead() {
            return Verdict::Dead;
        }
        if room.is_none() && self.plainly_has_ending(&state) {
            return Verdict::Fits;
        }
        let (mut context, steering) = self.context();
        let (cost, coverage) =
            (steering.cheapest.cost(&mut context, &state), context.vocabulary.coverage.as_ref());
        if cost.is_none()
            && !coverage.is_some_and(|coverage| steering.speller.can_finish(&mut context, coverage, &state))
        {
            return Verdict::Dead;
        }
        let Some(room) = room else { return Verdict::Fits };
        let reserve = state.threads.iter().map(|&thread| self.reserve_after(thread)).min().unwrap_or(0);
        match cost {
            _ if i64::from(reserve) > room => Verdict::TooLong,
            Some(cost) if i64::from(cost.ample()) <= room => Verdict::Fits,
            Some(cost) if i64::from(cost.tokens) > BEST_SAVING * (room + 1) => Verdict::TooLong,
            _ => match self.planned_ending(&state).map(|ending| room - ending.len() as i64) {
                Some(spare @ 0..) => match cost {
                    Some(cost) if cost.is_doubted && spare < i64::from(cost.most_excess()) => {
                        Verdict::Depends { spare, leeway: cost.leeway }
                    }
                    _ => Verdict::Fits,
                },
                _ => Verdict::TooLong,
            },
        }
    }

    /// Whether one token fits, by the state to which it really leads.
    pub(super) fn fits_alone(&mut self, history: &History, token: u32) -> bool {
        let next = self.state_after(history, token);
        match self.verdict(next.clone(), history.room()) {
            Verdict::Depends { spare, .. } => {
                let text = (history, history.vocabulary().spelling(token));
                self.excess(&next, &text).is_some_and(|excess| excess <= spare)
            }
            verdict => verdict == Verdict::Fits,
        }
    }

    /// Where every rule can be written, only a terminal that has begun can strand the text.
    fn plainly_has_ending(&mut self, state: &State) -> bool {
        let (mut context, Steering { cheapest, .. }) = self.context();
        let is_in_no_danger = context.vocabulary.coverage.is_none() || state.set.is_some();
        let all_rules_end = cheapest.all_rules_end;
        let can_end = |thread: &Thread| cheapest.terminal_cost(&mut context, thread.rest).is_some();
        all_rules_end && (is_in_no_danger || state.threads.iter().any(can_end))
    }
}
