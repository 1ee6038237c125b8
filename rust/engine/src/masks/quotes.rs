//! Cheap misses for a JSON string that takes the same characters as some *base*, but may close in fewer places.
//!
//! A key that must not be `"id"`, a string with a minimum, and one that must hold `[0-9a-f]{40}` are all of this kind,
//! and are a new state after each token. Few tokens hold a quote, so only those are walked.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};
use smallvec::SmallVec;

use super::split::Split;
use super::tokens::allow;
use crate::Vocabulary;
use crate::vocabulary::cache::key;
use crate::vocabulary::trie::Trie;

/// The quotes at which the tokens below some node may not close a string.
pub struct RefusedQuotes {
    /// Those of the tokens that hold a quote.
    trie: Arc<Trie>,
    pub nodes: SmallVec<[u32; 4]>,
}

impl RefusedQuotes {
    /// The quotes that `terminal` does not take.
    pub fn by(vocabulary: &Vocabulary, exprs: &mut Exprs, top: (&Trie, u32), terminal: Expr) -> Self {
        Self::leading_to(Expr::NOTHING, vocabulary, exprs, top, terminal)
    }

    /// The quotes that finish one of `names`, which is a quoted list.
    pub fn after(vocabulary: &Vocabulary, exprs: &mut Exprs, top: (&Trie, u32), names: Expr) -> Self {
        Self::leading_to(Expr::EMPTY, vocabulary, exprs, top, names)
    }

    fn leading_to(
        target: Expr,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        (trie, node): (&Trie, u32),
        start: Expr,
    ) -> Self {
        let top = trie.node(node);
        let trie = vocabulary.cached_trie(key(("with quote", trie.id, node)), top.depth, || {
            let has_quote = move |bytes: &[u8]| bytes[usize::from(top.depth)..].contains(&b'"');
            trie.subtree(top)
                .iter()
                .copied()
                .filter(move |&entry| has_quote(vocabulary.spellings.ending(entry)))
        });
        let mut nodes = SmallVec::new();
        let mut unvisited = SmallVec::<[(u32, Expr); 8]>::from_slice(&[(Trie::ROOT, start)]);
        while let Some((node, state)) = unvisited.pop() {
            let node = trie.node(node);
            exprs.work.spend(node.work_of_a_visit());
            let mut stepper = Stepper::new(exprs, state);
            for (byte, child) in trie.children(node) {
                match stepper.step(exprs, byte) {
                    rest if rest == target && byte == b'"' => nodes.push(child),
                    Expr::NOTHING | Expr::EMPTY => {}
                    rest => unvisited.push((child, rest)),
                }
            }
        }
        nodes.sort_unstable();
        Self { trie, nodes }
    }

    /// The split of the string, given that of its base.
    pub fn applied_to(&self, base: &Split, vocabulary: &Vocabulary) -> Split {
        let mut refused = vec![0; vocabulary.mask_words()];
        let entries = self.nodes.iter().flat_map(|&node| self.trie.subtree(self.trie.node(node)));
        entries.for_each(|entry| allow(&mut refused, entry.token));
        base.without(&refused, vocabulary)
    }
}
