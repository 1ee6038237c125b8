//! One sequence's progress through a grammar.

use std::sync::Arc;

use crate::grammar::SharedSession;
use crate::history::History;
use crate::session::Session;
use crate::{Error, Grammar, Vocabulary, lock};

/// Cloning takes constant time, and the clone is independent. An error leaves a matcher as it was.
#[derive(Clone)]
pub struct Matcher {
    grammar: Arc<Grammar>,
    session: SharedSession,
    history: History,
}

impl Matcher {
    /// `prefix` is text already written.
    pub fn new(grammar: Arc<Grammar>, vocabulary: &Arc<Vocabulary>, prefix: &str) -> Result<Self, Error> {
        let (session, history) = replay(&grammar, vocabulary, prefix.as_bytes().into(), &[])?;
        Ok(Self { grammar, session, history })
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.history.vocabulary
    }

    /// Some EOS id is allowed next.
    pub fn can_end(&self) -> bool {
        self.history.position().can_end
    }

    /// EOS has been accepted.
    pub fn finished(&self) -> bool {
        self.history.position().finished
    }

    /// Overwrites `mask` with the tokens allowed next. Once finished, these are the EOS ids.
    pub fn fill_mask(&mut self, mask: &mut [u32]) -> Result<(), Error> {
        let words = self.vocabulary().mask_words();
        if mask.len() != words {
            return Err(Error::Argument(format!("the mask has {} words, not {words}", mask.len())));
        }
        self.step(|session, history| session.fill(history, mask))
    }

    /// `false` if `token` is not allowed, and then nothing changes.
    pub fn accept(&mut self, token: u32) -> Result<bool, Error> {
        let size = self.vocabulary().size();
        if token as usize >= size {
            return Err(Error::Argument(format!("token {token} is outside the vocabulary of {size} tokens")));
        }
        let position = self.step(|session, history| session.advance(history, token))?;
        Ok(position.map(|position| self.history.push(token, position)).is_some())
    }

    /// How many of `tokens` would be accepted in a row.
    pub fn validate(&mut self, tokens: &[u32]) -> Result<usize, Error> {
        let start = self.history.count();
        let stop = tokens.iter().map(|&token| self.accept(token)).find(|accepted| *accepted != Ok(true));
        let accepted = self.history.count() - start;
        self.history.truncate(start);
        stop.transpose().map(|_| accepted)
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

    #[inline]
    fn step<R>(&mut self, action: impl FnOnce(&mut Session, &History) -> R) -> Result<R, Error> {
        let mut has_moved = false;
        loop {
            let mut session = lock(&self.session);
            if !if has_moved { session.is_spoilt() } else { session.is_worn_out() } {
                return session.metered(|session| action(session, &self.history));
            }
            drop(session);
            let History { vocabulary, prefix, .. } = &self.history;
            (self.session, self.history) =
                replay(&self.grammar, vocabulary, prefix.clone(), &self.history.tokens())?;
            has_moved = true;
        }
    }
}

fn replay(
    grammar: &Grammar,
    vocabulary: &Arc<Vocabulary>,
    prefix: Arc<[u8]>,
    tokens: &[u32],
) -> Result<(SharedSession, History), Error> {
    loop {
        let shared = grammar.session(vocabulary)?;
        let mut session = lock(&shared);
        // Another thread may have spoilt it since it was handed out.
        if !session.is_spoilt() {
            let history = session.replay(prefix, tokens)?;
            drop(session);
            return Ok((shared, history));
        }
    }
}
