//! The tokens that fill a long minimum, as of a string under `minLength`.
//!
//! Such an ending is one character over and over, and a vocabulary writes a thousand spaces in a few tokens. Were each
//! byte counted as a token, an ample budget would seem to bind at every step.

use maskwright_grammar::Expr;
use rustc_hash::FxHashMap;

use super::cheapest::TOO_LONG_TO_PRICE;
use super::{Cheapest, EndingContext};

/// A run is priced in blocks of so many characters.
const BLOCK: u32 = 32;

#[derive(Clone, Copy)]
struct Filler {
    bytes: u32,
    tokens_of_a_block: u32,
    /// The most that a shorter run takes.
    tokens_of_a_remainder: u32,
}

/// By the terminal of one character.
#[derive(Default)]
pub struct Padding(FxHashMap<Expr, Option<Filler>>);

impl Cheapest {
    /// No fewer tokens than finish `terminal` after any token, given such a bound in `bytes`.
    #[inline]
    pub fn tokens_to_finish(&mut self, context: &mut EndingContext, terminal: Expr, bytes: u32) -> u32 {
        if !(BLOCK..=TOO_LONG_TO_PRICE).contains(&bytes) {
            return bytes;
        }
        let Some((one, count)) = context.parser.exprs().as_minimum(terminal) else { return bytes };
        let Some(filler) = self.filler(context, one) else { return bytes };
        let run = count / BLOCK * filler.tokens_of_a_block + filler.tokens_of_a_remainder;
        bytes.min(bytes.saturating_sub(count * filler.bytes) + run)
    }

    fn filler(&mut self, context: &mut EndingContext, one: Expr) -> Option<Filler> {
        if let Some(&known) = self.padding.0.get(&one) {
            return known;
        }
        let closing_quote = usize::from(context.parser.exprs().is_quoted(one));
        let vocabulary = context.vocabulary;
        let filler = self.terminal_text(context, one).and_then(|text| {
            let character = &text[..text.len() - closing_quote];
            let tokens = |count: u32| Some(vocabulary.spell(&character.repeat(count as usize))?.len() as u32);
            Some(Filler {
                bytes: character.len() as u32,
                tokens_of_a_block: tokens(BLOCK)?,
                tokens_of_a_remainder: (1..BLOCK)
                    .try_fold(0, |most, count| Some(tokens(count)?.max(most)))?,
            })
        });
        *self.padding.0.entry(one).or_insert(filler)
    }
}
