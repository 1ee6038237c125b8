//! Short endings for a state, in tokens, and the check that a new matcher has one.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Session;
use super::verdicts::Verdict;
use crate::Error;
use crate::ending::{Cost, Ending, Part};
use crate::history::History;
use crate::parser::{State, Text};

/// How many states are tried in a search for an ending, token by token.
const MAX_SEARCHED_STATES: usize = 2000;

impl Session {
    /// An ending that fits the budget, if there is a budget.
    pub(super) fn current_ending(&mut self, history: &History) -> Option<Ending> {
        history.room()?;
        history.position().ending.clone().or_else(|| self.ending(&history.position().state, history))
    }

    pub(super) fn is_doubted(&mut self, state: &State) -> bool {
        let (mut context, steering) = self.context();
        steering.cheapest.cost(&mut context, state).is_some_and(|cost| cost.is_doubted)
    }

    /// A short ending for `state`, which `text` has led to.
    pub(super) fn ending(&mut self, state: &State, text: &(impl Text + ?Sized)) -> Option<Ending> {
        let mut state = state.clone();
        let mut parts = Vec::new();
        let mut written = Vec::new();
        // Parts cannot be trusted past a doubt, so follow them one at a time until none lies ahead.
        while self.is_doubted(&state) {
            let (mut context, steering) = self.context();
            let part = steering.cheapest.parts(&mut context, &state, 1)?.pop()?;
            state = match &part {
                Part::Text { bytes, .. } => {
                    let next =
                        self.apart(|session| session.parser.read(&state, bytes, &(text, &written[..])));
                    written.extend_from_slice(bytes);
                    next
                }
                &Part::Token(token) => {
                    written.extend_from_slice(self.vocabulary.spelling(token));
                    self.after_token(&state, token, None, &(text, &written[..]))
                }
            };
            parts.push(part);
        }
        if parts.is_empty() {
            return self.planned_ending(&state).map(Ending::new);
        }
        let (mut context, steering) = self.context();
        parts.extend(steering.cheapest.parts(&mut context, &state, usize::MAX)?);
        steering.fewest.of_parts(context.vocabulary, &parts).map(|tokens| Ending::new(tokens.into()))
    }

    /// How many tokens longer the real ending of `state` is than the one with stand-ins.
    pub(super) fn excess(&mut self, state: &State, text: &(impl Text + ?Sized)) -> Option<i64> {
        Some(self.ending(state, text)?.len() as i64 - self.planned_ending(state)?.len() as i64)
    }

    /// A short ending, with stand-ins for the recalls in it.
    pub(super) fn planned_ending(&mut self, state: &State) -> Option<Arc<[u32]>> {
        if let Some(known) = self.steering.endings.get(state) {
            return known.clone();
        }
        let (mut context, steering) = self.context();
        let parts = steering.cheapest.parts(&mut context, state, usize::MAX);
        let tokens = parts.and_then(|parts| steering.fewest.of_parts(context.vocabulary, &parts));
        let ending: Option<Arc<[u32]>> = tokens.or_else(|| self.search_ending(state)).map(Arc::from);
        self.steering.held_bytes += ending.as_deref().map_or(0, size_of_val);
        self.steering.endings.insert(state.clone(), ending.clone());
        ending
    }

    /// Breadth first over tokens, for a vocabulary that can finish the text only in odd pieces.
    fn search_ending(&mut self, start: &State) -> Option<Vec<u32>> {
        let mut seen = FxHashSet::default();
        let mut frontier = VecDeque::from([(start.clone(), Vec::new())]);
        while let Some((state, tokens)) = frontier.pop_front().filter(|_| seen.len() < MAX_SEARCHED_STATES) {
            if self.can_end(&state, &b""[..]) {
                return Some(tokens);
            }
            let after_text = self.successors_of(&state);
            let after_text = after_text.iter().filter(|next| !next.is_doubted);
            let mut moves: Vec<_> = after_text.map(|next| (next.first_token, next.state.clone())).collect();
            for (set, next) in self.token_routes(&state) {
                moves.extend(self.named_tokens.example(set).map(|token| (token, next)));
            }
            for (token, mut next) in moves {
                self.drop_overlong_threads(&mut next);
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
        owed: u32,
    ) -> Result<(), Error> {
        if self.verdict(state.clone(), None) != Verdict::Fits {
            return Err(self.unwritable());
        }
        let limited: Vec<_> =
            if self.has_limits { self.parser.form.limited_terminals().collect() } else { Vec::new() };
        let (mut context, steering) = self.context();
        for (terminal, limit) in limited {
            let Some(Cost { tokens, .. }) = steering.cheapest.terminal_cost(&mut context, terminal) else {
                return Err(self.unwritable());
            };
            if tokens > limit {
                let message = format!(
                    "a part has max_tokens={limit}, but the shortest text found for it takes {tokens}"
                );
                return Err(Error::Budget { message, needed: Some(tokens) });
            }
        }
        let Some(max_tokens) = max_tokens else { return Ok(()) };
        if self.fits_roughly(state, i64::from(max_tokens) - i64::from(owed) - 2) {
            return Ok(());
        }
        let (mut context, steering) = self.context();
        let cost = steering.cheapest.cost(&mut context, state);
        if cost.is_some_and(|cost| cost.ample() < max_tokens.saturating_sub(owed)) {
            return Ok(());
        }
        match self.ending(state, prefix).map(|ending| ending.len() + 1) {
            Some(needed) if needed <= max_tokens as usize => Ok(()),
            Some(needed) => Err(Error::Budget {
                message: format!(
                    "max_tokens={max_tokens} is too few: the shortest text found needs {needed} tokens, EOS included"
                ),
                needed: needed.try_into().ok(),
            }),
            None => Err(Error::Budget {
                message: format!("no text was found that fits max_tokens={max_tokens}"),
                needed: None,
            }),
        }
    }

    fn unwritable(&mut self) -> Error {
        let blocked = self.steering.cheapest.blocked.iter().take(100);
        let missing: BTreeSet<char> =
            blocked.filter_map(|&terminal| self.parser.exprs().missing_character(terminal)).collect();
        let shown: Vec<_> = missing.iter().take(5).map(|character| format!("{character:?}")).collect();
        let cause = if shown.is_empty() {
            String::new()
        } else {
            format!(": it has no token for {}", shown.join(", "))
        };
        Error::Vocabulary(format!("this vocabulary cannot write any text of the grammar{cause}"))
    }
}
