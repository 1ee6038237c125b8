//! The fewest tokens for the text of an ending.
//!
//! A step near the end of a budget weighs many endings, which are mostly the same members in another order. No token
//! reaches across two bytes that never stand together in one, such as a letter and a quote in most vocabularies. So
//! a text is cut there into *chunks*, and each chunk is spelled once:
//!
//! ```text
//! text      ","name":"","city":""}
//! chunks    ","name   ":"","city   ":""}
//! ```

use maskwright_grammar::{Memo, Pool, Span};

use super::Part;
use crate::Vocabulary;

#[derive(Default)]
pub struct Fewest {
    chunks: Pool<u8>,
    /// By chunk. `None` if no tokens spell it.
    spelled: Memo<Span, Option<Span>>,
    tokens: Pool<u32>,
}

impl Fewest {
    /// The tokens may span terminals, but for those with a limit, which must keep the tokens that they were priced in.
    pub fn of_parts(&mut self, vocabulary: &Vocabulary, parts: &[Part]) -> Option<Vec<u32>> {
        let mut tokens = Vec::with_capacity(parts.len());
        let mut unspelt = Vec::with_capacity(4 * parts.len());
        for part in parts {
            if let Part::Text { bytes, is_limited: false } = part {
                unspelt.extend_from_slice(bytes);
                continue;
            }
            self.append(vocabulary, &unspelt, &mut tokens)?;
            unspelt.clear();
            match part {
                Part::Text { bytes, .. } => self.append(vocabulary, bytes, &mut tokens)?,
                Part::Token(token) => tokens.push(*token),
            }
        }
        self.append(vocabulary, &unspelt, &mut tokens)?;
        Some(tokens)
    }

    fn append(&mut self, vocabulary: &Vocabulary, text: &[u8], tokens: &mut Vec<u32>) -> Option<()> {
        for chunk in text.chunk_by(|&first, &second| vocabulary.joins(first, second)) {
            let spell = || Some(self.tokens.push(&vocabulary.spell(chunk)?));
            let spelled = self.spelled.get_or_insert_with(self.chunks.intern(chunk), spell)?;
            tokens.extend_from_slice(&self.tokens[spelled]);
        }
        Some(())
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.chunks.bytes() + self.spelled.len() * 40 + self.tokens.bytes()
    }
}
