//! One sequence's progress through a grammar.

use std::sync::Arc;

use maskwright_grammar::{note_long_call, prefetch_start};

use crate::grammar::SharedSession;
use crate::history::{History, Setup};
use crate::session::{QUICK_REPLAY, Session};
use crate::{Captured, Error, Grammar, Vocabulary, lock};

/// More than this are reported by a later call.
const MAX_FORCED_TOKENS: usize = 1024;

/// Validating this many tokens takes about a millisecond.
const LONG_DRAFT: usize = 1000;

/// Cloning takes constant time, and the clone is independent. An error leaves a matcher as it was.
#[derive(Clone)]
pub struct Matcher {
    grammar: Arc<Grammar>,
    session: SharedSession,
    history: History,
    /// See [`Matcher::choose_lane`]. Until one is chosen it is the first.
    lane: Option<u8>,
    /// Its last step passed a limit.
    has_failed: bool,
}

impl Matcher {
    /// `prefix` is text already written. With `max_tokens`, every sequence of allowed tokens reaches EOS
    /// within that many, EOS included.
    pub fn new(
        grammar: Arc<Grammar>,
        vocabulary: &Arc<Vocabulary>,
        prefix: &str,
        max_tokens: Option<u32>,
    ) -> Result<Self, Error> {
        let setup = Setup { vocabulary: vocabulary.clone(), prefix: prefix.as_bytes().into(), max_tokens };
        let session = grammar.session(vocabulary, 0)?;
        let history = lock(&session).start(setup)?;
        Ok(Self { grammar, session, history, lane: None, has_failed: false })
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.history.vocabulary()
    }

    /// Equal for matchers that cannot take a step at the same time.
    pub(crate) fn lane_id(&self) -> (usize, u8) {
        (Arc::as_ptr(&self.grammar).addr(), self.lane.unwrap_or(0))
    }

    /// Gives a matcher with a short text, once, one of its grammar's lanes. It must then [move](Matcher::move_to_lane)
    /// there if this says so.
    pub(crate) fn choose_lane(&mut self, threads: usize) -> bool {
        let may_choose = self.lane.is_none() && self.history.count() <= QUICK_REPLAY;
        may_choose && *self.lane.insert(self.grammar.next_lane(threads) as u8) > 0
    }

    /// Replays the text in the current session of its lane.
    pub(crate) fn move_to_lane(&mut self) -> Result<(), Error> {
        let session = self.grammar.session(&self.history.setup.vocabulary, self.lane.unwrap_or(0).into())?;
        self.history = lock(&session).replay(&self.history)?;
        self.session = session;
        Ok(())
    }

    /// Asks for the memory with which its next step begins.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_start(&*self.session, usize::MAX);
        prefetch_start(self.history.position(), usize::MAX);
    }

    /// Some EOS id is allowed next.
    pub fn can_end(&self) -> bool {
        self.history.position().can_end
    }

    /// EOS has been accepted.
    pub fn finished(&self) -> bool {
        self.history.position().finished
    }

    /// The budget has taken some token out of a mask from which a token was then accepted.
    pub fn steered(&self) -> bool {
        self.history.position().steered
    }

    /// Overwrites `mask` with the tokens allowed next. Once finished, these are the EOS ids.
    pub fn fill_mask(&mut self, mask: &mut [u32]) -> Result<(), Error> {
        self.fill(mask, false)
    }

    /// The same. It `is_cold` if much other work has come since this matcher's last step.
    pub(crate) fn fill(&mut self, mask: &mut [u32], is_cold: bool) -> Result<(), Error> {
        let words = self.vocabulary().mask_words();
        if mask.len() != words {
            return Err(Error::Argument(format!("the mask has {} words, not {words}", mask.len())));
        }
        self.step(|session, history| {
            if is_cold {
                session.prefetch_for(history);
            }
            session.fill(history, mask);
        })?;
        self.history.is_known_plain = self.history.steered.get().is_none();
        Ok(())
    }

    /// `false` if `token` is not allowed, and then nothing changes.
    pub fn accept(&mut self, token: u32) -> Result<bool, Error> {
        let size = self.vocabulary().size();
        if token as usize >= size {
            return Err(Error::Argument(format!("token {token} is outside the vocabulary of {size} tokens")));
        }
        self.vocabulary().spellings.prefetch(token);
        let position = self.step(|session, history| session.advance(history, token))?;
        Ok(position.map(|position| self.history.push(token, position)).is_some())
    }

    /// How many of `tokens` would be accepted in a row.
    pub fn validate(&mut self, tokens: &[u32]) -> Result<usize, Error> {
        if tokens.len() > LONG_DRAFT {
            note_long_call();
        }
        let start = self.history.count();
        let stop = tokens.iter().map(|&token| self.accept(token)).find(|accepted| *accepted != Ok(true));
        let accepted = self.history.count() - start;
        self.history.truncate(start);
        stop.transpose().map(|_| accepted)
    }

    /// The tokens that must come next, as `encode` splits text. The last are held back where a longer token
    /// could span them and what follows.
    pub fn forced_tokens<E: From<Error>>(
        &self,
        mut encode: impl FnMut(&str) -> Result<Vec<u32>, E>,
    ) -> Result<Vec<u32>, E> {
        let mut ahead = self.clone();
        let mut forced = Vec::new();
        loop {
            let named = ahead.step(|session, history| session.forced_named_token(history))?;
            let mut next = Vec::from_iter(named);
            if next.is_empty() {
                next = ahead
                    .step(|session, history| session.forced_bytes(history))?
                    .tokenize(&ahead.history, &mut encode)?;
            }
            for &token in &next {
                if !ahead.accept(token)? {
                    return Ok(forced);
                }
                forced.push(token);
            }
            if next.is_empty() || forced.len() >= MAX_FORCED_TOKENS {
                return Ok(forced);
            }
        }
    }

    /// Takes back the last `count` tokens.
    pub fn rollback(&mut self, count: usize) -> Result<(), Error> {
        let accepted = self.history.count();
        let too_far =
            || Error::Argument(format!("cannot roll back {count} tokens: only {accepted} were accepted"));
        self.history.truncate(accepted.checked_sub(count).ok_or_else(too_far)?);
        Ok(())
    }

    pub fn reset(&mut self) {
        self.history.truncate(0);
    }

    /// The captures that have closed, in that order. This reads the whole text again.
    pub fn captures(&mut self) -> Result<Vec<Captured>, Error> {
        self.step(Session::captures)?
    }

    #[inline]
    fn step<R>(&mut self, action: impl FnOnce(&mut Session, &History) -> R) -> Result<R, Error> {
        let mut session = lock(&self.session);
        // A failed step can leave much behind. If it is tried again, it must not crowd the others out.
        if session.evicts(self.history.count()) || self.has_failed && session.is_worn_out() {
            drop(session);
            self.move_to_lane()?;
            // The new session may be over its budget at once, and must serve for this step all the same.
            session = lock(&self.session);
        }
        let result = session.metered(|session| action(session, &self.history));
        self.has_failed = result.is_err();
        result
    }
}
