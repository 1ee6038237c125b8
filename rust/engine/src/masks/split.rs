//! How one terminal divides the tokens below a trie node: those that stay inside it, and those that run past
//! its end. No grammar comes into this, so the result is cached on the vocabulary.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};
use smallvec::SmallVec;

use super::difference::Difference;
use super::sweep::MANY_TOKENS;
use super::tokens::Tokens;
use super::walk::Walk;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::Trie;

/// So that the limit on a step's work bounds its memory too.
const BYTES_FOR_A_UNIT_OF_WORK: usize = 32;

/// The entries below one node of a trie, from that node on.
#[derive(Clone, Debug)]
pub struct Subtrie {
    pub trie: Arc<Trie>,
    pub node: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Split {
    /// Tokens that end within the terminal or just at its end.
    pub inside: SmallVec<[Arc<Tokens>; 2]>,
    /// What is left of other tokens after each point where the terminal can end, with its first bytes.
    pub exits: SmallVec<[(Subtrie, Bytes); 2]>,
}

impl Cached for Split {
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    fn parts(&self) -> Vec<&dyn Cached> {
        let inside = self.inside.iter().map(|tokens| &**tokens as &dyn Cached);
        inside.chain(self.exits.iter().map(|exit| &*exit.0.trie as &dyn Cached)).collect()
    }
}

/// A terminal at a trie node, reduced to what the tokens below that node can tell apart.
pub struct Request {
    node: u32,
    terminal: Expr,
    /// The terminal without its counts beyond the longest token, and without the names that it rules out.
    base: Expr,
    /// The tokens that would close a string on such a name. Mostly there are none.
    closers: SmallVec<[u32; 4]>,
}

impl Request {
    pub fn new(vocabulary: &Vocabulary, exprs: &mut Exprs, trie: &Trie, node: u32, terminal: Expr) -> Self {
        let (base, closers) = match exprs.base_and_exclusions(terminal) {
            Some((base, names)) => (base, quotes_leading_to(Expr::EMPTY, vocabulary, exprs, (trie, node), names)),
            None => (terminal, SmallVec::new()),
        };
        Self { node, terminal, base: exprs.clamp(base, vocabulary.max_token_len), closers }
    }

    /// A terminal that has the same split here, and that more grammars share.
    pub fn simpler_terminal(&self) -> Option<Expr> {
        self.closers.is_empty().then_some(self.base)
    }

    /// Only exits whose first byte is in `followers` are sure to be found.
    pub fn split(
        &self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Arc<Trie>,
        followers: Bytes,
    ) -> Arc<Split> {
        self.cached(vocabulary, exprs, trie, followers, |exprs, terminal| {
            if let Some(alike) = self.split_by_refused_quotes(vocabulary, exprs, trie, terminal, followers) {
                return Some(alike);
            }
            let difference = Difference::of(vocabulary, exprs, (trie, self.node), terminal, followers)?;
            // The usual state is walked. Once its counts are dropped it may have a usual state too, without end.
            let usual = Self::new(vocabulary, exprs, trie, self.node, difference.usual);
            let usual = usual.cached(vocabulary, exprs, trie, followers, |_, _| None);
            difference.applied_to(&usual, exprs, vocabulary.mask_words())
        })
    }

    /// A string that must hold `[0-9a-f]{40}` is a new state after each digit, but takes any character. Such states
    /// differ only in the tokens that may close them, which are few, and mostly the same.
    fn split_by_refused_quotes(
        &self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Arc<Trie>,
        terminal: Expr,
        followers: Bytes,
    ) -> Option<Split> {
        let base = exprs.closing_anywhere(terminal).filter(|_| trie.node(self.node).size() >= MANY_TOKENS)?;
        let refused = quotes_leading_to(Expr::NOTHING, vocabulary, exprs, (trie, self.node), terminal);
        let key = key(("refusing", trie.id, self.node, exprs.fingerprint(base), followers, refused));
        let walk = || Walk::new(vocabulary, exprs, followers).split(trie, self.node, terminal);
        Some(Split::clone(&vocabulary.cache.get_or_make(key, walk)))
    }

    /// The split from the cache, or else from `derive`, or else from a walk.
    fn cached(
        &self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Arc<Trie>,
        followers: Bytes,
        derive: impl FnOnce(&mut Exprs, Expr) -> Option<Split>,
    ) -> Arc<Split> {
        let key = key(("split", trie.id, self.node, exprs.fingerprint(self.base), followers, &self.closers));
        if let Some(split) = vocabulary.cache.get(key) {
            return split;
        }
        let terminal = self.simpler_terminal().unwrap_or(self.terminal);
        let split = derive(exprs, terminal)
            .unwrap_or_else(|| Walk::new(vocabulary, exprs, followers).split(trie, self.node, terminal));
        let bytes: usize = split.parts().iter().map(|part| part.bytes()).sum();
        exprs.work.spend(bytes / BYTES_FOR_A_UNIT_OF_WORK);
        vocabulary.cache.insert(key, split)
    }
}

/// Names the ways in which a token below `node` can come to a quote that leads from `start` to `target`.
fn quotes_leading_to(
    target: Expr,
    vocabulary: &Vocabulary,
    exprs: &mut Exprs,
    (trie, node): (&Trie, u32),
    start: Expr,
) -> SmallVec<[u32; 4]> {
    let top = trie.node(node);
    let with_quote = vocabulary.cached_trie(key(("with quote", trie.id, node)), top.depth, || {
        let has_quote = move |bytes: &[u8]| bytes[usize::from(top.depth)..].contains(&b'"');
        trie.subtree(top).iter().copied().filter(move |&entry| has_quote(vocabulary.spellings.ending(entry)))
    });
    let mut quotes = SmallVec::new();
    let mut unvisited = SmallVec::<[(u32, Expr); 8]>::from_slice(&[(Trie::ROOT, start)]);
    while let Some((node, state)) = unvisited.pop() {
        let node = with_quote.node(node);
        exprs.work.spend(node.work_of_a_visit());
        let mut stepper = Stepper::new(exprs, state);
        for (byte, child) in with_quote.children(node) {
            match stepper.step(exprs, byte) {
                rest if rest == target && byte == b'"' => quotes.push(child),
                Expr::NOTHING | Expr::EMPTY => {}
                rest => unvisited.push((child, rest)),
            }
        }
    }
    quotes.sort_unstable();
    quotes
}
