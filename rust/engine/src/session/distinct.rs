//! Steering where the ending holds values that must differ: unique items, or the keys of a map.
//!
//! After `["x", "` with two more unique strings to come, nearly every token begins a value that is new, and
//! they all share one real ending, `",""," "]`. Only a token that occurs in that ending or in the text, such as
//! the space, can clash with another value. So a class is judged by the real ending after its longest token,
//! and those few others are tried one by one.
//!
//! A closing tag that repeats its key is the other way round: each token of the key has an ending of its own.
//! There the budget keeps what the key [owes](Session::owed), and close to the limit only those few are tried.

use maskwright_grammar::Leeway;

use super::Session;
use super::steering::Sieve;
use crate::ending::Ending;
use crate::history::{History, Setup};
use crate::masks::tokens::{Tokens, forbid, is_allowed};
use crate::masks::{Place, Reach};
use crate::parser::{State, Text};

/// The values that a class leads to differ by one token, so one in place of another moves an ending's length by less
/// than this. Closer to the limit, each token's own ending is found.
const CLOSE: i64 = 4;

impl Session {
    pub(super) fn close_to_the_limit(&self, leeway: Leeway) -> i64 {
        // A token that is repeated may end inside a character, whose bytes are then repeated too.
        i64::from(leeway.knock_on) + if self.steering.cheapest.repeats_text { 2 * CLOSE } else { CLOSE }
    }

    /// The tokens for repeating a part of `text`, which has led to `state`. Only a budget asks for them.
    #[inline]
    pub(super) fn owed(&mut self, setup: &Setup, state: &State, text: &(impl Text + ?Sized)) -> u32 {
        if !self.steering.cheapest.repeats_text || setup.max_tokens.is_none() || !self.is_doubted(state) {
            return 0;
        }
        self.excess(state, text).and_then(|excess| excess.try_into().ok()).unwrap_or(0)
    }

    /// The real ending after `token`, by way of `reach`.
    pub(super) fn ending_through(&mut self, history: &History, reach: Reach, token: u32) -> Option<Ending> {
        let bytes = history.vocabulary().text(token);
        let state = if reach.place == Place::ROOT {
            self.parser.read(&State::of(reach.thread), bytes, history)
        } else {
            // The reach's own thread has stand-ins for the values that the token closes.
            self.state_after(history, token)
        };
        // If the text can also be read in a way that needs no such values, this token shows nothing.
        self.is_doubted(&state)
            .then(|| self.ending(&state, &(history, history.vocabulary().spelling(token))))?
    }

    /// Sifts a class of `reach` whose usual token has `ending`, which is close to the limit.
    pub(super) fn sift_close(
        &self,
        history: &History,
        reach: Reach,
        tokens: &Tokens,
        ending: &Ending,
        sieve: &mut Sieve,
    ) {
        let vocabulary = history.vocabulary();
        let mut text: Vec<u8> = history.backwards().collect();
        text.reverse();
        text.extend(ending.tokens().iter().flat_map(|&token| vocabulary.text(token)));
        let mut suspects = Vec::new();
        if reach.place == Place::ROOT {
            let occurring = (0..text.len()).flat_map(|start| vocabulary.trie.prefixes_of(&text[start..]));
            suspects.extend(occurring.map(|(token, _)| token).filter(|&token| tokens.contains(token)));
        } else {
            let may_occur = |token: &u32| text.contains(&vocabulary.text(*token)[0]);
            tokens.for_each(|token| suspects.extend(Some(token).filter(may_occur)));
        }
        suspects.retain(|&token| !is_allowed(&sieve.mask, token));
        if !self.steering.cheapest.repeats_text
            && history.room().is_some_and(|room| ending.len() as i64 <= room)
        {
            tokens.add_to(&mut sieve.mask);
        }
        suspects.iter().for_each(|&token| forbid(&mut sieve.mask, token));
        sieve.undecided.extend(suspects);
    }
}
