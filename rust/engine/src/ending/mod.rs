//! Ways to finish a text: whether the vocabulary can write one at all, and how few tokens it takes.

mod cheapest;
mod spelling;

use std::sync::Arc;

use crate::Vocabulary;
use crate::named_tokens::NamedTokens;
use crate::parser::Parser;
pub use cheapest::{Cheapest, Cost};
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
        bytes: Vec<u8>,
        is_limited: bool,
    },
    Token(u32),
}

impl Part {
    /// The fewest tokens for `parts`. They may span terminals, but for those with a limit, which must keep
    /// the tokens that they were priced in.
    pub fn spell(parts: &[Self], vocabulary: &Vocabulary) -> Option<Vec<u32>> {
        let mut tokens = Vec::new();
        let mut unspelt = Vec::new();
        for part in parts {
            if let Self::Text { bytes, is_limited: false } = part {
                unspelt.extend_from_slice(bytes);
                continue;
            }
            tokens.extend(vocabulary.spell(&std::mem::take(&mut unspelt))?);
            match part {
                Self::Text { bytes, .. } => tokens.extend(vocabulary.spell(bytes)?),
                Self::Token(token) => tokens.push(*token),
            }
        }
        tokens.extend(vocabulary.spell(&unspelt)?);
        Some(tokens)
    }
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

    pub fn first(&self) -> Option<u32> {
        self.tokens.get(self.written).copied()
    }

    /// The rest, if it begins with `token`.
    pub fn after(self, token: u32) -> Option<Self> {
        (self.first() == Some(token)).then_some(Self { written: self.written + 1, ..self })
    }
}
