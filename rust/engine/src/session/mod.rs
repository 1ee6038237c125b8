//! All that is worked out while one grammar runs on one vocabulary. Matchers share it.

mod bounds;
mod distinct;
mod endings;
mod roomy;
mod steering;
mod verdicts;

use std::sync::Arc;

use maskwright_grammar::{Limits, Prefetch, Work, until_limit};

use crate::allowance::Allowance;
use crate::captures::{Captured, Input};
use crate::ending::EndingContext;
use crate::forced::{Forced, forced_bytes};
use crate::history::{History, Position, Setup};
use crate::masks::Planner;
use crate::masks::successors::Successors;
use crate::masks::tokens::{allow, is_allowed};
use crate::named_tokens::NamedTokens;
use crate::parser::{Parser, State, Text};
use crate::{Error, Vocabulary, prefix};
pub use steering::Steered;
use steering::Steering;

/// Measuring reads every table, so it waits for some work to add up: less of it, the smaller the cache.
const CACHE_BYTES_PER_UNMEASURED_WORK: usize = 1 << 17;

/// A matcher with no more tokens than this leaves a worn-out session at once: its replay costs about one step.
pub const QUICK_REPLAY: usize = 64;
/// Longer texts stay, so as not to stall, until the session is this many times as large as its cache.
const OVERGROWTH: usize = 8;

/// Steering as a whole may do this many times a step's work. Any one piece of it may do as much as a step.
const STEERING_STEPS: u64 = 2;

pub struct Session {
    pub vocabulary: Arc<Vocabulary>,
    limits: Limits,
    parser: Parser,
    named_tokens: NamedTokens,
    planner: Planner,
    successors: Successors,
    steering: Steering,
    /// Some terminal has a limit in tokens.
    has_limits: bool,
    /// The bytes that it took only to bring matchers to where they stand.
    needed_bytes: usize,
    /// The bytes held when they were last measured, and the work done since.
    held_bytes: usize,
    unmeasured_work: u64,
    /// What steering has done in this step.
    steering_work: u64,
}

impl Session {
    pub fn new(mut parser: Parser, vocabulary: Arc<Vocabulary>, limits: Limits) -> Result<Self, Error> {
        parser.exprs().work = Work::for_compiling(limits.compile_work);
        set_alphabet(&mut parser, &vocabulary);
        parser.window = parser.window.max(4 * vocabulary.max_token_len);
        let has_limits = parser.form.limited_terminals().next().is_some();
        let named_tokens = NamedTokens::new(&mut parser.form, &vocabulary)?;
        let steering = Steering::new(EndingContext {
            parser: &mut parser,
            vocabulary: &vocabulary,
            named_tokens: &named_tokens,
        });
        parser.exprs().work.check()?;
        Ok(Self {
            named_tokens,
            planner: Planner::new(&vocabulary),
            successors: Successors::default(),
            steering,
            has_limits,
            needed_bytes: parser.bytes(),
            held_bytes: 0,
            unmeasured_work: 0,
            steering_work: 0,
            vocabulary,
            limits,
            parser,
        })
    }

    fn bytes(&self) -> usize {
        self.parser.bytes() + self.planner.bytes() + self.successors.bytes() + self.steering.bytes()
    }

    /// New matchers should get a new session. Ids point all over, so nothing smaller can be evicted.
    pub fn is_worn_out(&self) -> bool {
        self.held_bytes > self.limits.grammar_cache.max(2 * self.needed_bytes)
    }

    /// Whether a matcher that has accepted `count` tokens should replay them in a new session.
    #[inline]
    pub fn evicts(&self, count: usize) -> bool {
        self.is_worn_out()
            && (count <= QUICK_REPLAY || self.held_bytes / OVERGROWTH > self.limits.grammar_cache)
    }

    /// Runs one piece of steering on a meter of its own, so that a budget does not use up the step's work.
    #[inline]
    fn apart<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        let step = std::mem::replace(&mut self.parser.exprs().work, Work::for_a_step(self.limits.step_work));
        let result = action(self);
        let work = &mut self.parser.form.exprs.work;
        self.steering_work = self.steering_work.saturating_add(work.spent());
        if self.steering_work / STEERING_STEPS > self.limits.step_work {
            work.spend(usize::MAX);
        }
        *work = step;
        result
    }

    /// Runs `action` under the limit for one step.
    #[inline]
    pub fn metered<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> Result<R, Error> {
        self.parser.exprs().work = Work::for_a_step(self.limits.step_work);
        self.steering_work = 0;
        let result = until_limit(|| action(self)).inspect_err(|_| self.recover())?;
        self.unmeasured_work += self.parser.exprs().work.spent() + self.steering_work;
        if self.unmeasured_work > (self.limits.grammar_cache / CACHE_BYTES_PER_UNMEASURED_WORK) as u64 {
            (self.held_bytes, self.unmeasured_work) = (self.bytes(), 0);
        }
        Ok(result)
    }

    /// Takes back the marks of what was begun when the work ran out. All that was finished is right, so the other
    /// matchers go on where they stand.
    #[cold]
    fn recover(&mut self) {
        self.parser.form.recover();
        self.steering.cheapest.recover();
        set_alphabet(&mut self.parser, &self.vocabulary);
        self.held_bytes = self.bytes();
    }

    pub fn start(&mut self, setup: Setup) -> Result<History, Error> {
        let prefix = &*setup.prefix;
        let (state, _) = self.metered(|session| session.read_prefix(prefix))??;
        let start = self.metered(|session| {
            let owed = session.owed(&setup, &state, prefix);
            session.check_start(&state, prefix, setup.max_tokens, owed)?;
            Ok::<_, Error>(Position {
                can_end: session.can_end(&state, prefix),
                owed,
                state,
                ..Position::default()
            })
        })??;
        Ok(History::new(setup, start))
    }

    /// A history from another session of the grammar, in this one's states. All else that it knows still holds, so no
    /// mask is worked out again.
    pub fn replay(&mut self, old: &History) -> Result<History, Error> {
        let bytes_before = self.bytes();
        let (state, _) = self.metered(|session| session.read_prefix(&old.setup.prefix))??;
        let mut history = History::new(old.setup.clone(), Position { state, ..old.start().clone() });
        let mut allowance = Allowance::for_tokens(self.limits);
        for (token, position) in old.steps() {
            let mut state = State::default();
            if !position.finished {
                state = self.metered(|session| session.state_after(&history, token))?;
                allowance.pay_step(&mut self.parser.exprs().work)?;
                if state.is_dead() {
                    return Err(Error::Diverged { index: history.count(), token });
                }
            }
            history.push(token, Position { state, ..position.clone() });
        }
        if old.count() > 0 {
            self.needed_bytes += self.bytes().saturating_sub(bytes_before);
        }
        Ok(history)
    }

    fn read_prefix(&mut self, text: &[u8]) -> Result<(State, Input), Error> {
        prefix::read(text, &mut self.parser, &self.vocabulary, &self.named_tokens, self.limits)
    }

    pub fn captures(&mut self, history: &History) -> Result<Vec<Captured>, Error> {
        if self.parser.form.captures.is_empty() {
            return Ok(Vec::new());
        }
        let (_, mut input) = self.read_prefix(&history.setup.prefix)?;
        let (ends, written): (Vec<_>, Vec<_>) =
            history.tokens().into_iter().partition(|token| self.vocabulary.eos().contains(token));
        written.into_iter().for_each(|token| input.push_token(token, &self.vocabulary));
        let eos = ends.first().map(|&eos| (eos, &*self.vocabulary));
        Ok(input.captures(&mut self.parser, Some(&self.named_tokens), eos, self.limits))
    }

    /// Where `token` leads, if it is allowed.
    pub fn advance(&mut self, history: &History, token: u32) -> Option<Position> {
        let Position { state, steered, .. } = history.position();
        let mut next = Position { steered: *steered, ..Position::default() };
        if history.vocabulary().eos().contains(&token) {
            next.finished = self.allows_eos(state, token, history);
        } else {
            next.state = self.state_after(history, token);
        }
        if next.state.is_dead() && !next.finished {
            return None;
        }
        if !self.keeps_plain_mask(history) {
            let steered = self.steered(history);
            if !next.finished {
                if !is_allowed(&steered.mask, token) {
                    return None;
                }
                next.ending = self.ending_after(history, token, &next.state);
            }
            next.steered |= steered.is_cut_by_budget;
        }
        let text = (history, history.vocabulary().spelling(token));
        next.can_end = self.can_end(&next.state, &text);
        next.owed = self.owed(&history.setup, &next.state, &text);
        Some(next)
    }

    /// Where the grammar leads by `token`, which is no EOS.
    #[inline]
    fn state_after(&mut self, history: &History, token: u32) -> State {
        let (state, bytes) = (&history.position().state, history.vocabulary().text(token));
        if !self.has_limits {
            let after_text = (!bytes.is_empty()).then(|| self.parser.read(state, bytes, history));
            return self.after_token(
                state,
                token,
                after_text,
                &(history, history.vocabulary().spelling(token)),
            );
        }
        let after_text =
            (!bytes.is_empty()).then(|| self.parser.read(&self.parser.begin_token(state), bytes, history));
        let mut next =
            self.after_token(state, token, after_text, &(history, history.vocabulary().spelling(token)));
        self.drop_overlong_threads(&mut next);
        next
    }

    /// Joins where `token` leads as text with where it leads as a named token.
    #[inline]
    fn after_token(
        &mut self,
        state: &State,
        token: u32,
        after_text: Option<State>,
        text: &(impl Text + ?Sized),
    ) -> State {
        let mut next = after_text.unwrap_or_default();
        if !self.parser.form.token_sets.is_empty() {
            let items = self.named_tokens.items_after(&self.parser, state, token);
            self.parser.add_items(&mut next, &items, text);
        }
        next
    }

    fn can_end(&mut self, state: &State, text: &(impl Text + ?Sized)) -> bool {
        let names_tokens = state.set.is_some_and(|set| !self.parser.token_scans(set).is_empty());
        self.parser.can_end(state)
            || names_tokens
                && self.vocabulary.clone().eos().iter().any(|&eos| self.allows_eos(state, eos, text))
    }

    fn allows_eos(&mut self, state: &State, eos: u32, text: &(impl Text + ?Sized)) -> bool {
        let named = self.after_token(state, eos, None, text);
        self.parser.can_end(state) || self.parser.can_end(&named)
    }

    /// Asks for the memory that the mask after `history` needs, where the CPU's caches are likely to have lost it.
    pub fn prefetch_for(&self, history: &History) {
        if !self.planner.has_plans(&self.parser, &history.position().state) {
            self.planner.prefetch();
            self.parser.prefetch();
        }
    }

    pub fn fill(&mut self, history: &History, mask: &mut [u32]) {
        let Position { state, can_end, finished, .. } = history.position();
        self.fill_text(history, mask);
        for &eos in history.vocabulary().eos() {
            if *finished || *can_end && self.allows_eos(state, eos, history) {
                allow(mask, eos);
            }
        }
    }

    /// Writes the text tokens and the named tokens that are allowed.
    #[inline]
    fn fill_text(&mut self, history: &History, mask: &mut [u32]) {
        let state = &history.position().state;
        let mut doubted = Vec::new();
        if !(self.keeps_plain_mask(history)
            && self.planner.fill(&mut self.parser, history.vocabulary(), state, mask, &mut doubted))
        {
            // A copy, but one that avoids the slow cases of `memcpy`.
            return maskwright_simd::union(mask, &[&self.steered(history).mask]);
        }
        if let Some(set) = state.set {
            for index in 0..self.parser.token_scans(set).len() {
                self.named_tokens.add_to(
                    self.parser.token_scans(set)[index].0,
                    mask,
                    &mut self.parser.exprs().work,
                );
            }
        }
        for token in doubted {
            if !is_allowed(mask, token) && self.parser.takes(state, history.vocabulary().text(token), history)
            {
                allow(mask, token);
            }
        }
    }

    pub fn forced_bytes(&mut self, history: &History) -> Forced {
        forced_bytes(&mut self.parser, history)
    }

    /// The named token that must come next, if it is no EOS.
    pub fn forced_named_token(&self, history: &History) -> Option<u32> {
        let Position { state, can_end, .. } = history.position();
        let mut tokens =
            self.parser.token_scans(state.set?).iter().map(|scan| self.named_tokens.only(scan.0));
        let first = tokens.next()??;
        let is_alone = !can_end && self.parser.all_threads(state).next().is_none();
        (is_alone && tokens.all(|other| other == Some(first))).then_some(first)
    }
}

fn set_alphabet(parser: &mut Parser, vocabulary: &Vocabulary) {
    if let Some(coverage) = &vocabulary.coverage {
        parser.exprs().set_alphabet(coverage.alphabet.clone());
    }
}
