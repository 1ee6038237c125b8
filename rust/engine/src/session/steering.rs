//! Masks that are narrower than the grammar's, so that the text can always be finished.
//!
//! Three things can narrow a mask: gaps in the vocabulary, a terminal's limit in tokens, and the matcher's
//! budget. A bound on what any token could call for mostly shows that none of them bites. Where it does not,
//! tokens are grouped by the state that they lead to, and each state is asked for an ending that fits.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use maskwright_grammar::UNBOUNDED;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Session;
use crate::Error;
use crate::ending::{Cheapest, Cost, Ending, Part, Speller, Tools};
use crate::history::History;
use crate::masks::Origin;
use crate::masks::successors::Successor;
use crate::masks::tokens::allow;
use crate::parser::{State, Text, Thread};

/// How many states are tried in a search for an ending, token by token.
const MAX_SEARCHED_STATES: usize = 2000;

#[derive(Default)]
pub struct Steering {
    cheapest: Cheapest,
    speller: Speller,
    /// By origin, and by whether `reserve` was asked for.
    outlooks: FxHashMap<(Origin, bool), Outlook>,
    endings: FxHashMap<State, Option<Arc<[u32]>>>,
    ending_tokens: usize,
}

impl Steering {
    pub fn new(tools: Tools) -> Self {
        let Tools { parser, vocabulary, named_tokens } = tools;
        let mut token_sets = 0..parser.form.token_sets.len() as u32;
        let mut steering = Self::default();
        steering.cheapest.all_rules_end = vocabulary.gaps.is_none()
            || token_sets.all(|set| named_tokens.example(set).is_some()) && parser.form.is_writable();
        steering
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let tables = self.outlooks.len() * 64 + self.endings.len() * 128 + self.ending_tokens * 4;
        self.cheapest.bytes() + self.speller.bytes() + tables
    }
}

/// Bounds over all the tokens that one origin allows.
#[derive(Clone, Copy)]
struct Outlook {
    /// The tokens needed to finish after one of them. [`UNBOUNDED`] if there might be no ending.
    reserve: u32,
    /// The tokens that may have begun inside a limited terminal, this one too, before its limit bites.
    slack: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Dead,
    TooLong,
    Fits,
}

/// The tokens to keep in hand for an ending of this cost. One that passes a doubt must differ from texts that
/// are not known yet, which takes a little more for each value.
fn reserve(cost: Cost) -> u32 {
    if cost.is_doubted { cost.tokens.saturating_mul(3).saturating_add(16) } else { cost.tokens }
        .min(UNBOUNDED - 1)
}

impl Session {
    fn tools(&mut self) -> (Tools<'_>, &mut Steering) {
        let Self { parser, vocabulary, named_tokens, steering, .. } = self;
        (Tools { parser, vocabulary, named_tokens }, steering)
    }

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
                let total = after.map(|after| reserve(after + Cost::of_tokens(detour)));
                outlook.reserve = outlook.reserve.max(total.unwrap_or(UNBOUNDED));
            }
        }
        if let (Origin::Set(set), true) = (origin, needs_ending) {
            for (_, item) in tools.parser.token_scans(set).to_vec() {
                outlook.reserve =
                    outlook.reserve.max(steering.cheapest.cost_from(tools, item).map_or(UNBOUNDED, reserve));
            }
        }
        steering.outlooks.insert((origin, needs_ending), outlook);
        outlook
    }

    /// Drops the threads that cannot end within their own limit.
    pub(super) fn settle(&mut self, state: &mut State) {
        let (mut tools, steering) = self.tools();
        state.threads.retain(|thread| {
            let max_tokens = tools.parser.scan(thread.scan).max_tokens;
            let fits = |cost: Cost| thread.used.saturating_add(cost.tokens) <= max_tokens;
            max_tokens == UNBOUNDED
                || steering.cheapest.terminal_cost(&mut tools, thread.rest).is_some_and(fits)
        });
    }

    /// Judges the state after a token, with `room` tokens left before EOS.
    fn verdict(&mut self, mut state: State, room: Option<i64>) -> Verdict {
        self.settle(&mut state);
        if state.is_dead() {
            return Verdict::Dead;
        }
        let (mut tools, steering) = self.tools();
        let gaps = tools.vocabulary.gaps.as_ref();
        if room.is_none() && steering.cheapest.all_rules_end {
            let mut can_end =
                |thread: &Thread| steering.cheapest.terminal_cost(&mut tools, thread.rest).is_some();
            if gaps.is_none() || state.set.is_some() || state.threads.iter().any(&mut can_end) {
                return Verdict::Fits;
            }
        }
        let cost = steering.cheapest.cost(&mut tools, &state);
        if cost.is_none() && !gaps.is_some_and(|gaps| steering.speller.can_finish(&mut tools, gaps, &state)) {
            return Verdict::Dead;
        }
        let fits = room.is_none_or(|room| match cost {
            Some(cost) if i64::from(reserve(cost)) <= room => true,
            Some(cost) if cost.is_doubted => false,
            _ => self.planned_ending(&state).is_some_and(|ending| ending.len() as i64 <= room),
        });
        if fits { Verdict::Fits } else { Verdict::TooLong }
    }

    /// Writes the text tokens and named tokens that fit, and lists those to be tried one by one.
    pub(super) fn fill_steered(&mut self, history: &History, mask: &mut [u32], doubted: &mut Vec<u32>) {
        let (state, room) = (&history.position().state, history.room());
        mask.fill(0);
        for successor in self.successors_of(state).iter() {
            if successor.is_doubted {
                successor.tokens.for_each(|token| doubted.push(token));
            } else if self.verdict(successor.state.clone(), room) == Verdict::Fits {
                successor.tokens.add_to(mask);
            }
        }
        for (set, next) in self.token_routes(state) {
            if self.verdict(next, room) == Verdict::Fits {
                self.named_tokens.add_to(set, mask);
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

    /// The state after each set of named tokens, EOS aside.
    fn token_routes(&mut self, state: &State) -> Vec<(u32, State)> {
        let scans = state.set.map_or(Vec::new(), |set| self.parser.token_scans(set).to_vec());
        let is_eos =
            |set| self.named_tokens.only(set).is_some_and(|token| self.vocabulary.eos().contains(&token));
        scans
            .into_iter()
            .filter(|scan| !is_eos(scan.0))
            .map(|(set, item)| (set, self.parser.state_of(item)))
            .collect()
    }

    /// Whether the steered mask holds `token`, which the grammar allows and which leads to `next`. If so,
    /// and there is a budget, an ending that still fits.
    pub(super) fn steer(&mut self, history: &History, token: u32, next: &State) -> Option<Option<Ending>> {
        let (state, room) = (&history.position().state, history.room());
        let bytes = history.vocabulary().text(token);
        let (after_text, is_doubted) = self.parser.preview(&self.parser.begin_token(state), bytes);
        let mut routes = self.token_routes(state);
        routes.retain(|route| self.named_tokens.contains(route.0, token));
        let after_text = (!is_doubted && !bytes.is_empty()).then_some(after_text);
        let mut routes = after_text.into_iter().chain(routes.into_iter().map(|route| route.1));
        let route = routes.find(|route| self.verdict(route.clone(), room) == Verdict::Fits);
        let Some(room) = room else {
            return (route.is_some() || is_doubted && self.verdict(next.clone(), None) == Verdict::Fits)
                .then_some(None);
        };

        let fits = |ending: &Ending| ending.len() as i64 <= room;
        let own = self.ending(next, &(history, bytes));
        let kept = self.current_ending(history).and_then(|ending| ending.after(token));
        if route.is_none() && kept.is_none() && !(is_doubted && own.as_ref().is_some_and(fits)) {
            return None;
        }
        if own.as_ref().is_some_and(fits) {
            return Some(own);
        }
        let planned = route.and_then(|mut route| {
            self.settle(&mut route);
            self.planned_ending(&route).filter(|_| !self.is_doubted(&route))
        });
        Some(kept.or(planned.map(Ending::new)).or(own))
    }

    /// An ending that fits the budget, if there is a budget.
    fn current_ending(&mut self, history: &History) -> Option<Ending> {
        history.room()?;
        history.position().ending.clone().or_else(|| self.ending(&history.position().state, history))
    }

    fn successors_of(&mut self, state: &State) -> Arc<[Successor]> {
        let start = self.parser.begin_token(state);
        self.successors.of(&mut self.parser, &self.vocabulary, start)
    }

    fn is_doubted(&mut self, state: &State) -> bool {
        let (mut tools, steering) = self.tools();
        steering.cheapest.cost(&mut tools, state).is_some_and(|cost| cost.is_doubted)
    }

    /// A short ending for `state`, which `text` has led to.
    fn ending(&mut self, state: &State, text: &impl Text) -> Option<Ending> {
        let mut state = state.clone();
        let mut parts = Vec::new();
        let mut written = Vec::new();
        // A plan cannot be trusted past a doubt, so follow it one terminal at a time until none lies ahead.
        while self.is_doubted(&state) {
            let (mut tools, steering) = self.tools();
            let part = steering.cheapest.parts(&mut tools, &state)?.into_iter().next()?;
            state = match &part {
                Part::Text { bytes, .. } => {
                    let next = self.parser.read(&state, bytes, &(text, &written[..]));
                    written.extend_from_slice(bytes);
                    next
                }
                &Part::Token(token) => self.after_token(&state, token, None, &(text, &written[..])),
            };
            parts.push(part);
        }
        if parts.is_empty() {
            return self.planned_ending(&state).map(Ending::new);
        }
        let (mut tools, steering) = self.tools();
        parts.extend(steering.cheapest.parts(&mut tools, &state)?);
        Part::spell(&parts, tools.vocabulary).map(|tokens| Ending::new(tokens.into()))
    }

    /// A short ending, with stand-ins for the recalls in it.
    fn planned_ending(&mut self, state: &State) -> Option<Arc<[u32]>> {
        if let Some(known) = self.steering.endings.get(state) {
            return known.clone();
        }
        let (mut tools, steering) = self.tools();
        let parts = steering.cheapest.parts(&mut tools, state);
        let tokens = parts.and_then(|parts| Part::spell(&parts, tools.vocabulary));
        let ending: Option<Arc<[u32]>> = tokens.or_else(|| self.search_ending(state)).map(Arc::from);
        self.steering.ending_tokens += ending.as_ref().map_or(0, |tokens| tokens.len());
        self.steering.endings.insert(state.clone(), ending.clone());
        ending
    }

    /// Breadth first over tokens, for a vocabulary that can finish the text only in odd pieces.
    fn search_ending(&mut self, start: &State) -> Option<Vec<u32>> {
        let mut seen = FxHashSet::default();
        let mut frontier = VecDeque::from([(start.clone(), Vec::new())]);
        while let Some((state, tokens)) = frontier.pop_front().filter(|_| seen.len() < MAX_SEARCHED_STATES) {
            if self.can_end(&state, &(&[][..], &[][..])) {
                return Some(tokens);
            }
            let after_text = self.successors_of(&state);
            let after_text = after_text.iter().filter(|next| !next.is_doubted);
            let mut moves: Vec<_> = after_text.map(|next| (next.first_token, next.state.clone())).collect();
            for (set, next) in self.token_routes(&state) {
                moves.extend(self.named_tokens.example(set).map(|token| (token, next)));
            }
            for (token, mut next) in moves {
                self.settle(&mut next);
                if seen.insert(next.clone()) {
                    frontier.push_back((next, [&tokens[..], &[token]].concat()));
                }
            }
        }
        None
    }

    /// Refuses, before any generation, what cannot be finished from `state`, which `prefix` has led to.
    pub(super) fn check_start(
        &mut self,
        state: &State,
        prefix: &[u8],
        max_tokens: Option<u32>,
    ) -> Result<(), Error> {
        if self.verdict(state.clone(), None) == Verdict::Dead {
            return Err(self.unwritable());
        }
        let limited: Vec<_> =
            if self.has_limits { self.parser.form.limited_terminals().collect() } else { Vec::new() };
        let (mut tools, steering) = self.tools();
        for (terminal, limit) in limited {
            let Some(Cost { tokens, .. }) = steering.cheapest.terminal_cost(&mut tools, terminal) else {
                return Err(self.unwritable());
            };
            if tokens > limit {
                let message = format!(
                    "a part has max_tokens={limit}, but the shortest text found for it takes {tokens}"
                );
                return Err(Error::Budget(message));
            }
        }
        let Some(max_tokens) = max_tokens else { return Ok(()) };
        let cost = steering.cheapest.cost(&mut tools, state);
        if cost.is_some_and(|cost| reserve(cost) < max_tokens) {
            return Ok(());
        }
        match self.ending(state, &(prefix, &[][..])).map(|ending| ending.len() + 1) {
            Some(needed) if needed <= max_tokens as usize => Ok(()),
            Some(needed) => Err(Error::Budget(format!(
                "max_tokens={max_tokens} is too few: the shortest text found needs {needed} tokens, EOS included"
            ))),
            None => Err(Error::Budget(format!("no text was found that fits max_tokens={max_tokens}"))),
        }
    }

    fn unwritable(&mut self) -> Error {
        let blocked = self.steering.cheapest.blocked.iter().take(100);
        let missing: BTreeSet<char> =
            blocked.filter_map(|&terminal| self.parser.exprs().missing_letter(terminal)).collect();
        let shown: Vec<_> = missing.iter().take(5).map(|character| format!("{character:?}")).collect();
        let cause = if shown.is_empty() {
            String::new()
        } else {
            format!(": it has no token for {}", shown.join(", "))
        };
        Error::Vocabulary(format!("this vocabulary cannot write any text of the grammar{cause}"))
    }
}
