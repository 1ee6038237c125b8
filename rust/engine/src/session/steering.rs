//! Masks that are narrower than the grammar's, so that the text can always be finished.
//!
//! Three things can narrow a mask: gaps in the vocabulary, a terminal's limit in tokens, and the matcher's
//! budget. A [bound](super::bounds) mostly shows that none of them bites. Where it does not, tokens are
//! grouped by the state that they lead to, and each state is asked for an ending that fits.

use std::sync::Arc;

use maskwright_grammar::UNBOUNDED;
use rustc_hash::FxHashMap;

use super::Session;
use super::bounds::StepBound;
use crate::ending::{Cheapest, Cost, Ending, EndingContext, Speller};
use crate::history::History;
use crate::masks::Origin;
use crate::masks::successors::Successor;
use crate::masks::tokens::allow;
use crate::parser::{State, Thread};

#[derive(Default)]
pub struct Steering {
    pub cheapest: Cheapest,
    speller: Speller,
    /// By origin, and by whether its reserve was asked for.
    pub step_bounds: FxHashMap<(Origin, bool), StepBound>,
    pub endings: FxHashMap<State, Option<Arc<[u32]>>>,
    pub ending_tokens: usize,
}

impl Steering {
    pub fn new(context: EndingContext) -> Self {
        let EndingContext { parser, vocabulary, named_tokens } = context;
        let mut token_sets = 0..parser.form.token_sets.len() as u32;
        let mut steering = Self::default();
        steering.cheapest.all_rules_end = vocabulary.coverage.is_none()
            || token_sets.all(|set| named_tokens.example(set).is_some()) && parser.form.is_writable();
        steering
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let tables = self.step_bounds.len() * 64 + self.endings.len() * 128 + self.ending_tokens * 4;
        self.cheapest.bytes() + self.speller.bytes() + tables
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Dead,
    TooLong,
    Fits,
}

/// What steering says of a token that the grammar allows.
pub enum Steer {
    Refuse,
    /// With an ending to keep for the next step, if there is a budget.
    Allow(Option<Ending>),
}

impl Session {
    pub(super) fn context(&mut self) -> (EndingContext<'_>, &mut Steering) {
        let Self { parser, vocabulary, named_tokens, steering, .. } = self;
        (EndingContext { parser, vocabulary, named_tokens }, steering)
    }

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

    /// Whether the text can be finished from `state`, with `room` tokens left before EOS.
    pub(super) fn fits(&mut self, state: State, room: Option<i64>) -> bool {
        self.verdict(state, room) == Verdict::Fits
    }

    fn verdict(&mut self, mut state: State, room: Option<i64>) -> Verdict {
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
        let fits = match cost {
            Some(cost) if i64::from(cost.reserve()) <= room => true,
            Some(cost) if cost.is_doubted => false,
            // The cost prices each terminal alone. Tokens that span them may still fit.
            _ => self.planned_ending(&state).is_some_and(|ending| ending.len() as i64 <= room),
        };
        if fits { Verdict::Fits } else { Verdict::TooLong }
    }

    /// Where every rule can be written, only a terminal that has begun can strand the text.
    fn plainly_has_ending(&mut self, state: &State) -> bool {
        let (mut context, Steering { cheapest, .. }) = self.context();
        let is_in_no_danger = context.vocabulary.coverage.is_none() || state.set.is_some();
        let all_rules_end = cheapest.all_rules_end;
        let can_end = |thread: &Thread| cheapest.terminal_cost(&mut context, thread.rest).is_some();
        all_rules_end && (is_in_no_danger || state.threads.iter().any(can_end))
    }

    /// Writes the text tokens and named tokens that fit, and lists those to be tried one by one.
    #[inline(never)]
    pub(super) fn fill_steered(&mut self, history: &History, mask: &mut [u32], doubted: &mut Vec<u32>) {
        let (state, room) = (&history.position().state, history.room());
        mask.fill(0);
        for successor in self.successors_of(state).iter() {
            if successor.is_doubted {
                successor.tokens.for_each(|token| doubted.push(token));
            } else if self.fits(successor.state.clone(), room) {
                successor.tokens.add_to(mask);
            }
        }
        for (set, next) in self.token_routes(state) {
            if self.fits(next, room) {
                self.named_tokens.add_to(set, mask, &mut self.parser.exprs().work);
            }
        }
        if let Some(token) = self.current_ending(history).and_then(|ending| ending.first()) {
            allow(mask, token);
        }
    }

    /// Whether the budget takes any token out of the mask after `history`.
    pub(super) fn budget_cuts_in(&mut self, history: &History) -> bool {
        let state = &history.position().state;
        let after_text = self.successors_of(state);
        let after_token = self.token_routes(state).into_iter().map(|route| route.1);
        let mut all = after_text.iter().map(|successor| successor.state.clone()).chain(after_token);
        all.any(|next| self.verdict(next, history.room()) == Verdict::TooLong)
    }

    /// Whether the steered mask holds `token`, which leads to `next`. It must agree with `fill_steered`.
    #[inline(never)]
    pub(super) fn steer(&mut self, history: &History, token: u32, next: &State) -> Steer {
        let (route, is_doubted) = self.fitting_route(history, token);
        let Some(room) = history.room() else {
            let is_allowed = route.is_some() || is_doubted && self.fits(next.clone(), None);
            return if is_allowed { Steer::Allow(None) } else { Steer::Refuse };
        };
        let own = self.ending(next, &(history, history.vocabulary().text(token)));
        let own_fits = own.as_ref().is_some_and(|ending| ending.len() as i64 <= room);
        if own_fits && (route.is_some() || is_doubted) {
            return Steer::Allow(own);
        }
        // The first token of the ending in hand is always allowed, so that no mask is empty.
        if let Some(kept) = self.current_ending(history).and_then(|ending| ending.after(token)) {
            return Steer::Allow(if own_fits { own } else { Some(kept) });
        }
        let Some(mut route) = route else { return Steer::Refuse };
        self.drop_overlong_threads(&mut route);
        let planned = self.planned_ending(&route).filter(|_| !self.is_doubted(&route));
        Steer::Allow(planned.map(Ending::new).or(own))
    }

    /// A state that fits and that `token` leads to, as text or as a named token; and whether its text passes
    /// a doubt, past which no such state can be trusted.
    fn fitting_route(&mut self, history: &History, token: u32) -> (Option<State>, bool) {
        let (state, bytes) = (&history.position().state, history.vocabulary().text(token));
        let (after_text, is_doubted) = self.parser.preview(&self.parser.begin_token(state), bytes);
        let after_text = (!is_doubted && !bytes.is_empty()).then_some(after_text);
        let mut named = self.token_routes(state);
        named.retain(|route| self.named_tokens.contains(route.0, token));
        let mut routes = after_text.into_iter().chain(named.into_iter().map(|route| route.1));
        (routes.find(|route| self.fits(route.clone(), history.room())), is_doubted)
    }

    /// The state after each set of named tokens that holds more than EOS ids.
    pub(super) fn token_routes(&mut self, state: &State) -> Vec<(u32, State)> {
        let mut scans = state.set.map_or(Vec::new(), |set| self.parser.token_scans(set).to_vec());
        scans.retain(|&(set, _)| !self.named_tokens.is_all_eos(set));
        scans.into_iter().map(|(set, item)| (set, self.parser.state_of(item))).collect()
    }

    pub(super) fn successors_of(&mut self, state: &State) -> Arc<[Successor]> {
        let start = self.parser.begin_token(state);
        self.successors.of(&mut self.parser, &self.vocabulary, start)
    }
}
