//! How one terminal divides the tokens below a trie node: those that stay inside it, and those that run past
//! its end. No grammar comes into this, so the result is cached on the vocabulary.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};
use smallvec::SmallVec;

use super::tokens::Tokens;
use super::walk::Walk;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::Trie;

/// The entries below one node of a trie, from that node on.
#[derive(Clone, Debug)]
pub struct Subtrie {
    pub trie: Arc<Trie>,
    pub node: u32,
}

#[derive(Debug, Default)]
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

/// Only exits whose first byte is in `followers` are sure to be found.
pub fn split(
    vocabulary: &Vocabulary,
    exprs: &mut Exprs,
    trie: &Arc<Trie>,
    node: u32,
    terminal: Expr,
    followers: Bytes,
) -> Arc<Split> {
    // A string that may not be one of a few names splits as the plain string does, but for the tokens that
    // would close it on such a name. Mostly there are none.
    let (base, closers) = match exprs.carve(terminal) {
        Some((base, names)) => (base, closers(vocabulary, exprs, trie, node, names)),
        None => (terminal, SmallVec::new()),
    };
    let base = exprs.clamp(base, vocabulary.horizon);
    let key = key(("split", trie.id, node, exprs.fingerprint(base), followers, &closers));
    if let Some(split) = vocabulary.cache.get(key) {
        return split;
    }
    let terminal = if closers.is_empty() { base } else { terminal };
    let split = Walk::new(vocabulary, exprs, followers).run(trie, node, terminal);
    if exprs.work.is_exhausted() { Arc::default() } else { vocabulary.cache.insert(key, split) }
}

/// Names the ways in which a token below `node` can finish `names`, which ends in a quote.
fn closers(
    vocabulary: &Vocabulary,
    exprs: &mut Exprs,
    trie: &Trie,
    node: u32,
    names: Expr,
) -> SmallVec<[u32; 4]> {
    let top = trie.node(node);
    let with_quote = vocabulary.cached_trie(key(("with quote", trie.id, node)), top.depth, || {
        let has_quote = move |bytes: &[u8]| bytes[usize::from(top.depth)..].contains(&b'"');
        trie.subtree(top).iter().copied().filter(move |&entry| has_quote(vocabulary.spellings.ending(entry)))
    });
    let mut closers = SmallVec::new();
    let mut unvisited = SmallVec::<[(u32, Expr); 8]>::from_slice(&[(Trie::ROOT, names)]);
    while let Some((node, state)) = unvisited.pop() {
        let mut stepper = Stepper::new(exprs, state);
        for (byte, child) in with_quote.children(with_quote.node(node)) {
            match stepper.step(exprs, byte) {
                Expr::NOTHING => {}
                Expr::EMPTY => closers.push(child),
                rest => unvisited.push((child, rest)),
            }
        }
    }
    closers.sort_unstable();
    closers
}
