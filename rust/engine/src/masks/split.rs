//! How one terminal divides the tokens below a trie node: those that stay inside it, and those that run past
//! its end. No grammar comes into this, so the result is cached on the vocabulary.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs};
use smallvec::{SmallVec, smallvec};

use super::difference::Difference;
use super::quotes::RefusedQuotes;
use super::sweep::MANY_TOKENS;
use super::tokens::{Tokens, allow, is_allowed};
use super::walk::Walk;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::{Entry, Trie};

/// So that the limit on a step's work bounds its memory too.
const BYTES_FOR_A_UNIT_OF_WORK: usize = 32;

/// The entries below one node of a trie, from that node on.
#[derive(Clone, Debug)]
pub struct Subtrie {
    pub trie: Arc<Trie>,
    pub node: u32,
}

impl Subtrie {
    /// Many terminals leave the same exits, which then share all that is cached about them.
    pub fn of_exits(vocabulary: &Vocabulary, exits: impl IntoIterator<Item = Entry>) -> Self {
        // Plain numbers are sorted and hashed several times as quickly.
        let mut exits: Vec<u64> = exits.into_iter().map(u64::from).collect();
        exits.sort_unstable();
        exits.dedup();
        let trie = vocabulary.cached_trie(key(("exits", &exits)), 0, || exits.into_iter().map(Entry::from));
        Self { trie, node: Trie::ROOT }
    }

    fn entries(&self) -> &[Entry] {
        self.trie.subtree(self.trie.node(self.node))
    }

    pub fn with_first_bytes(self) -> (Self, Bytes) {
        let first = self.trie.first_bytes(self.trie.node(self.node));
        (self, first)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Split {
    /// Tokens that end within the terminal or just at its end.
    pub inside: SmallVec<[Arc<Tokens>; 2]>,
    /// What is left of other tokens after each point where the terminal can end, with its first bytes.
    pub exits: SmallVec<[(Subtrie, Bytes); 2]>,
}

impl Split {
    /// This split of a JSON string, less the tokens in the mask `refused`.
    pub fn without(&self, refused: &[u32], vocabulary: &Vocabulary) -> Self {
        let mut inside = vec![0; refused.len()];
        self.inside.iter().for_each(|tokens| tokens.add_to(&mut inside));
        inside.iter_mut().zip(refused).for_each(|(word, refused)| *word &= !refused);

        let exits = self.exits.iter().filter_map(|(exit, first)| {
            let kept = exit.entries().iter().copied().filter(|entry| !is_allowed(refused, entry.token));
            match kept.clone().count() {
                0 => None,
                count if count == exit.entries().len() => Some((exit.clone(), *first)),
                _ => {
                    // The tokens below any other node have all closed the string at the same quote.
                    debug_assert_eq!(exit.node, Trie::ROOT);
                    Some(Subtrie::of_exits(vocabulary, kept).with_first_bytes())
                }
            }
        });
        Self { inside: smallvec![Arc::new(Tokens::from_mask(inside))], exits: exits.collect() }
    }

    /// Adds to the mask `refused` the tokens that neither stay inside nor exit.
    fn add_refused(&self, refused: &mut [u32]) {
        let mut taken = vec![0; refused.len()];
        self.inside.iter().for_each(|tokens| tokens.add_to(&mut taken));
        self.exits.iter().flat_map(|exit| exit.0.entries()).for_each(|entry| allow(&mut taken, entry.token));
        refused.iter_mut().zip(taken).for_each(|(word, taken)| *word |= !taken);
    }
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
    /// The terminal without its counts beyond the longest token, and without the names that it rules out.
    base: Expr,
    /// Where a token would close a string on such a name. Mostly there is no such token.
    refused: Option<RefusedQuotes>,
}

impl Request {
    pub fn new(vocabulary: &Vocabulary, exprs: &mut Exprs, trie: &Trie, node: u32, terminal: Expr) -> Self {
        let (base, names) = exprs.base_and_exclusions(terminal).unzip();
        let refused = names.map(|names| RefusedQuotes::after(vocabulary, exprs, (trie, node), names));
        let base = exprs.clamp(base.unwrap_or(terminal), vocabulary.max_token_len);
        Self { node, base, refused: refused.filter(|refused| !refused.nodes.is_empty()) }
    }

    pub fn unreduced(node: u32, terminal: Expr) -> Self {
        Self { node, base: terminal, refused: None }
    }

    /// A terminal that has the same split here, and that more grammars share.
    pub fn simpler_terminal(&self) -> Option<Expr> {
        self.refused.is_none().then_some(self.base)
    }

    /// Only exits whose first byte is in `followers` are sure to be found.
    pub fn split(
        &self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Arc<Trie>,
        followers: Bytes,
    ) -> Arc<Split> {
        self.cached(vocabulary, exprs, trie, followers, |exprs| {
            let (node, terminal) = (self.node, self.base);
            let split_of = |exprs: &mut Exprs, base, refused, followers| {
                Self { node, base, refused }.split(vocabulary, exprs, trie, followers)
            };
            if let Some(refused) = &self.refused {
                return Some(refused.applied_to(&split_of(exprs, terminal, None, followers), vocabulary));
            }
            if trie.node(node).size() < MANY_TOKENS {
                return None;
            }
            // Each token leads to new counts, but the split for each count alone serves all strings.
            if let Some(demands) = exprs.separate_demands(terminal) {
                let mut refused = vec![0; vocabulary.mask_words()];
                for &demand in &demands[1..] {
                    split_of(exprs, demand, None, Bytes::ALL).add_refused(&mut refused);
                }
                return Some(split_of(exprs, demands[0], None, followers).without(&refused, vocabulary));
            }
            if let Some(base) = exprs.closing_anywhere(terminal) {
                let refused = RefusedQuotes::by(vocabulary, exprs, (trie, node), terminal);
                let refused = Some(refused).filter(|refused| !refused.nodes.is_empty());
                return Some(Split::clone(&split_of(exprs, base, refused, followers)));
            }
            let difference = Difference::of(vocabulary, exprs, (trie, node), terminal, followers)?;
            // The usual state is walked. Once its counts are dropped it may have a usual state too, without end.
            let usual = Self::new(vocabulary, exprs, trie, node, difference.usual);
            let usual = match usual.refused {
                None => usual.cached(vocabulary, exprs, trie, followers, |_| None),
                Some(_) => return None,
            };
            difference.applied_to(&usual, exprs, vocabulary.mask_words())
        })
    }

    /// The split from the cache, or else from `derive`, or else from a walk.
    fn cached(
        &self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        trie: &Arc<Trie>,
        followers: Bytes,
        derive: impl FnOnce(&mut Exprs) -> Option<Split>,
    ) -> Arc<Split> {
        let refused = self.refused.as_ref().map(|refused| &refused.nodes);
        let key = key(("split", trie.id, self.node, exprs.fingerprint(self.base), followers, refused));
        if let Some(split) = vocabulary.cache.get(key) {
            return split;
        }
        let split = derive(exprs)
            .unwrap_or_else(|| Walk::new(vocabulary, exprs, followers).split(trie, self.node, self.base));
        let bytes: usize = split.parts().iter().map(|part| part.bytes()).sum();
        exprs.work.spend(bytes / BYTES_FOR_A_UNIT_OF_WORK);
        vocabulary.cache.insert(key, split)
    }
}
