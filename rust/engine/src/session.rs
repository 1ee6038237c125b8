//! All that is worked out while one grammar runs on one vocabulary. Matchers share it.

use std::sync::Arc;

use maskwright_grammar::{Limits, Work};
use smallvec::SmallVec;

use crate::history::{History, Position};
use crate::masks::Planner;
use crate::masks::successors::Successors;
use crate::masks::tokens::{allow, is_allowed};
use crate::named_tokens::NamedTokens;
use crate::parser::{Item, Parser, State, Text};
use crate::{Error, Vocabulary};

pub struct Session {
    pub vocabulary: Arc<Vocabulary>,
    limits: Limits,
    parser: Parser,
    named_tokens: NamedTokens,
    planner: Planner,
    successors: Successors,
    /// The bytes that it took only to bring matchers to where they stand.
    needed_bytes: usize,
}

impl Session {
    pub fn new(mut parser: Parser, vocabulary: Arc<Vocabulary>, limits: Limits) -> Result<Self, Error> {
        Ok(Self {
            named_tokens: NamedTokens::new(&mut parser.form, &vocabulary)?,
            planner: Planner::new(&vocabulary),
            successors: Successors::new(),
            needed_bytes: parser.bytes(),
            vocabulary,
            limits,
            parser,
        })
    }

    fn bytes(&self) -> usize {
        self.parser.bytes() + self.planner.bytes() + self.successors.bytes()
    }

    /// Work ran out here, so nothing in this session can be trusted.
    pub fn is_spoilt(&self) -> bool {
        self.parser.form.exprs.work.is_exhausted()
    }

    /// Matchers should move to a new session. Ids point all over, so nothing smaller can be evicted.
    pub fn is_worn_out(&self) -> bool {
        self.is_spoilt() || self.bytes() > self.limits.grammar_cache.max(2 * self.needed_bytes)
    }

    /// Runs `action` under the limit for one step.
    #[inline]
    pub fn metered<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> Result<R, Error> {
        self.parser.exprs().work = Work::new("step_work", self.limits.step_work);
        let result = action(self);
        self.parser.exprs().work.check()?;
        Ok(result)
    }

    /// The history of `prefix` and then `tokens`, which must have been accepted before.
    pub fn replay(&mut self, prefix: Arc<[u8]>, tokens: &[u32]) -> Result<History, Error> {
        let bytes_before = self.bytes();
        let start = self.read_prefix(&prefix)?;
        let mut history = History::new(self.vocabulary.clone(), prefix, start);
        for &token in tokens {
            let position = self.metered(|session| session.advance(&history, token))?;
            history.push(token, position.unwrap_or_default());
        }
        if !tokens.is_empty() {
            self.needed_bytes += self.bytes() - bytes_before;
        }
        Ok(history)
    }

    fn read_prefix(&mut self, prefix: &[u8]) -> Result<Position, Error> {
        let mut state = self.metered(|session| session.parser.start())?;
        for index in 0..prefix.len() {
            state = self
                .metered(|session| session.parser.read(&state, &prefix[index..=index], &prefix[..index]))?;
            if state.is_dead() {
                let read =
                    prefix[..index].utf8_chunks().map(|chunk| chunk.valid().chars().count()).sum::<usize>();
                let text = String::from_utf8_lossy(prefix);
                let found = text.chars().nth(read).unwrap_or_default();
                return Err(Error::Grammar(format!(
                    "the prefix leaves the grammar at index {read}, with {found:?}"
                )));
            }
        }
        self.metered(|session| session.position(state, &(prefix, &[][..])))
    }

    /// Where `token` leads, if it is allowed.
    pub fn advance(&mut self, history: &History, token: u32) -> Option<Position> {
        let state = &history.position().state;
        if history.vocabulary.eos().contains(&token) {
            return self
                .allows_eos(state, token, history)
                .then(|| Position { finished: true, ..Position::default() });
        }
        let bytes = history.vocabulary.text(token);
        let mut next =
            if bytes.is_empty() { State::default() } else { self.parser.read(state, bytes, history) };
        let text = (history, bytes);
        self.parser.add_items(&mut next, &self.items_after_token(state, token), &text);
        (!next.is_dead()).then(|| self.position(next, &text))
    }

    fn position(&mut self, state: State, text: &impl Text) -> Position {
        let names_tokens = state.set.is_some_and(|set| !self.parser.token_scans(set).is_empty());
        let can_end = self.parser.can_end(&state)
            || names_tokens
                && self.vocabulary.clone().eos().iter().any(|&eos| self.allows_eos(&state, eos, text));
        Position { state, can_end, finished: false }
    }

    fn allows_eos(&mut self, state: &State, eos: u32, text: &impl Text) -> bool {
        let mut named = State::default();
        self.parser.add_items(&mut named, &self.items_after_token(state, eos), text);
        self.parser.can_end(state) || self.parser.can_end(&named)
    }

    fn items_after_token(&self, state: &State, token: u32) -> SmallVec<[Item; 4]> {
        let scans = state.set.map_or(&[][..], |set| self.parser.token_scans(set));
        scans.iter().filter(|scan| self.named_tokens.contains(scan.0, token)).map(|scan| scan.1).collect()
    }

    pub fn fill(&mut self, history: &History, mask: &mut [u32]) {
        let Position { state, finished, .. } = history.position();
        let vocabulary = &*history.vocabulary;
        let mut doubted = Vec::new();
        if !self.planner.fill(&mut self.parser, vocabulary, state, mask, &mut doubted) {
            mask.fill(0);
            for successor in self.successors.of(&mut self.parser, vocabulary, state) {
                if successor.is_doubted {
                    successor.tokens.for_each(|token| doubted.push(token));
                } else {
                    successor.tokens.add_to(mask);
                }
            }
        }
        for token in doubted {
            if !is_allowed(mask, token) && self.advance(history, token).is_some() {
                allow(mask, token);
            }
        }
        for &(set, _) in state.set.map_or(&[][..], |set| self.parser.token_scans(set)) {
            self.named_tokens.add_to(set, mask);
        }
        if *finished || self.parser.can_end(state) {
            vocabulary.eos().iter().for_each(|&eos| allow(mask, eos));
        }
    }
}
