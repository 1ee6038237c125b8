//! Ways to finish a text: whether the vocabulary can write one at all, and how few tokens it takes.
//!
//! Take an object with the required keys `city` and `name`, after the text `{"city": "Os`. Its ending is made
//! of *parts*, one for each terminal, each at its shortest:
//!
//! ```text
//! parts     "   ,"   name"   :   "   "   }
//! cost      1 + 1  + 2     + 1 + 1 + 1 + 1   = 8
//! tokens    ","   name   ":"   "}            = 4
//! ```
//!
//! | module | answers | at the price of |
//! |---|---|---|
//! | `ceiling`, `padding` | a number that is no less than the cost | a few look-ups |
//! | `cheapest` | the parts, and their *cost*: the sum of each part's own tokens | a search of the rules |
//! | `fewest` | the *ending*: the fewest tokens for the parts' joined text, so no more than the cost | a pass over that text |
//! | `completions` | the tokens that could come next, in classes by the first part that they leave | a walk of the trie, shared by all grammars |
//! | `spelling` | whether any tokens at all can finish, for a vocabulary that lacks bytes | an exact, slow search |
//!
//! Steering asks the first three in that order, and stops at the first answer that fits.

mod ceiling;
mod cheapest;
mod completions;
mod fewest;
mod padding;
mod spelling;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::Vocabulary;
use crate::named_tokens::NamedTokens;
use crate::parser::Parser;
pub use ceiling::{Unit, bytes_to_finish};
pub use cheapest::{Cheapest, Cost};
pub use completions::Completions;
pub use fewest::Fewest;
pub use spelling::Speller;

/// What a search for an ending reads.
pub struct EndingContext<'a> {
    pub parser: &'a mut Parser,
    pub vocabulary: &'a Vocabulary,
    pub named_tokens: &'a NamedTokens,
}

/// A stretch of an ending.
#[derive(Clone, Debug)]
pub enum Part {
    /// The text of one terminal.
    Text {
        bytes: SmallVec<[u8; 24]>,
        is_limited: bool,
    },
    Token(u32),
}

/// Tokens that finish a text, less the closing EOS.
#[derive(Clone, Debug)]
pub struct Ending {
    tokens: Arc<[u32]>,
    written: usize,
}

impl Ending {
    pub fn new(tokens: Arc<[u32]>) -> Self {
        Self { tokens, written: 0 }
    }

    pub fn len(&self) -> usize {
        self.tokens.len() - self.written
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens[self.written..]
    }

    pub fn first(&self) -> Option<u32> {
        self.tokens.get(self.written).copied()
    }

    /// The rest, if it begins with `token`.
    pub fn after(self, token: u32) -> Option<Self> {
        (self.first() == Some(token)).then_some(Self { written: self.written + 1, ..self })
    }
}
