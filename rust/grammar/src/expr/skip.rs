//! Derivatives by several characters at once. A key or a counted string is a new state after each character, and
//! those in the middle of a token are never needed.

use smallvec::SmallVec;

use super::{Expr, Exprs, Node, UNBOUNDED};

/// A longer list is narrowed by a first character more quickly than it is searched for a word that ends.
const FEW_WORDS: usize = 8;

impl Exprs {
    /// The start of `bytes` that [`Exprs::skip`] can take: ASCII which stands for itself in a JSON string.
    #[inline]
    pub fn skippable(bytes: &[u8]) -> &[u8] {
        let is_plain = |byte: &&u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        &bytes[..bytes.iter().take_while(is_plain).count()]
    }

    /// The derivative of `expr` by `text`, unless `expr` can end after some of its characters.
    #[inline]
    pub fn skip(&mut self, expr: Expr, text: &[u8]) -> Option<Expr> {
        match self.node(expr) {
            Node::Quoted(value, escapes) => {
                let rest = self.after_ascii(value, text);
                Some(if rest == value { expr } else { self.quoted(rest, escapes) })
            }
            Node::Words { list, depth, taken } => {
                let ends_within = |word: &[u8]| !word.is_empty() && text.starts_with(word);
                let goes_on = list.len() <= FEW_WORDS && !self.as_words(expr)?.iter().any(ends_within);
                goes_on.then(|| self.follow_words(list, depth, taken, text))
            }
            _ => text.iter().try_fold(expr, |state, &byte| {
                Some(self.step(state, byte)).filter(|&next| !self.is_nullable(next))
            }),
        }
    }

    fn after_ascii(&mut self, expr: Expr, text: &[u8]) -> Expr {
        let count = text.len() as u32;
        match self.node(expr) {
            _ if expr == Expr::ANY_TEXT => expr,
            Node::Words { list, depth, taken } => self.follow_words(list, depth, taken, text),
            Node::Repeat { body: Expr::ANY_CHAR, min, max } if count <= max => {
                let max = if max == UNBOUNDED { max } else { max - count };
                self.repeat(Expr::ANY_CHAR, min.saturating_sub(count), max)
            }
            Node::Except { base, words } => {
                let base = self.after_ascii(base, text);
                let lists = self.options(words);
                let lists: SmallVec<[Expr; 8]> =
                    lists.into_iter().map(|list| self.after_ascii(list, text)).collect();
                let words = if let [only] = lists[..] { only } else { self.or(&lists) };
                self.except(base, words)
            }
            _ => text.iter().fold(expr, |state, &byte| self.step(state, byte)),
        }
    }
}
