//! Cheap misses for a state that treats nearly all tokens as some *usual* state does. The two are walked side by side,
//! only where they can differ, and the usual state's split serves for both, less a few tokens.
//!
//! - Text that may not hold `</parameter>` has a state for each partial match: after `<`, after `</`, and so on. Nearly
//!   every token leads from such a state back to the usual one at its first character.
//! - `(\w+ ?){1,100}` has a state for each number of words. While many are left, only a long token can tell such a
//!   state from the one without a count.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};

use super::postings::Postings;
use super::runs::{LONG, busiest_target};
use super::split::Split;
use super::tokens::{Tokens, forbid};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::trie::Trie;

/// A partial match differs along one path of the trie for each phrase. States that differ on more are no search.
const MAX_SEARCH_VISITS: usize = 256;
/// The higher a count is, the fewer tokens are long enough to meet it. Each of these lengths has a trie of the longer ones.
const TOKEN_LENGTHS: [u32; 5] = [96, 64, 48, 32, 24];

pub struct Difference {
    pub usual: Expr,
    trie: Arc<Trie>,
    followers: Bytes,
    /// The nodes whose tokens the usual state may take, and this one does not, each with the usual state there.
    refused: Vec<(u32, Expr)>,
}

impl Difference {
    /// `None` unless `state` treats the tokens below `node` as a usual state does, or refuses them outright.
    pub fn of(
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        (trie, node): (&Arc<Trie>, u32),
        state: Expr,
        followers: Bytes,
    ) -> Option<Self> {
        if exprs.is_inside_character(state) {
            return None;
        }
        let next = busiest_target(exprs.edges(state))?;
        let beside = |usual, trie| Self { usual, trie, followers, refused: Vec::new() };
        // The count of a plain class is left to a run, which is quicker still.
        if Arc::ptr_eq(trie, &vocabulary.trie) && exprs.without_maximum(state).is_none() {
            let uncounted = exprs.clamp(state, LONG.into());
            if uncounted != state {
                let alike = TOKEN_LENGTHS.into_iter().find(|&length| exprs.clamp(state, length) == uncounted);
                let long = Postings::of(vocabulary, node).long(vocabulary, alike.unwrap_or(LONG.into()));
                return beside(uncounted, long).compare(exprs, Trie::ROOT, state, usize::MAX);
            }
        }
        busiest_target(exprs.edges(next)).filter(|&again| again == next && next != state)?;
        beside(next, trie.clone()).compare(exprs, node, state, MAX_SEARCH_VISITS)
    }

    fn compare(mut self, exprs: &mut Exprs, node: u32, state: Expr, max_visits: usize) -> Option<Self> {
        // Each visit knows whether the terminal could end at its node, and whether a token could exit above it.
        let mut unvisited = vec![(node, [state, self.usual], false, false)];
        for _ in 0..max_visits {
            let Some((node, states, ends_here, exits_above)) = unvisited.pop() else { return Some(self) };
            let node = self.trie.node(node);
            exprs.work.spend(2 * node.work_of_a_visit());
            let mut steppers = states.map(|state| Stepper::new(exprs, state));
            for (byte, child) in self.trie.children(node) {
                let [own, usual] = steppers.each_mut().map(|stepper| stepper.step(exprs, byte));
                let exits = exits_above || (ends_here && self.followers.contains(byte));
                if own == usual {
                    continue;
                } else if own == Expr::NOTHING && !exits {
                    self.refused.push((child, usual));
                } else if own == Expr::NOTHING
                    || usual == Expr::NOTHING
                    || exprs.is_nullable(own) != exprs.is_nullable(usual)
                {
                    return None;
                } else {
                    unvisited.push((child, [own, usual], exprs.is_nullable(own), exits));
                }
            }
        }
        None
    }

    /// The state's split, given that of the usual one. `None` if a refused token is among its exits.
    pub fn applied_to(&self, usual: &Split, exprs: &mut Exprs, mask_words: usize) -> Option<Split> {
        let exits = usual.exits.clone();
        if self.refused.is_empty() {
            return Some(Split { inside: usual.inside.clone(), exits });
        }
        if !exits.is_empty() && self.refuses_an_exit(exprs) {
            return None;
        }
        let mut mask = vec![0; mask_words];
        usual.inside.iter().for_each(|tokens| tokens.add_to(&mut mask));
        let refused = self.refused.iter().flat_map(|&(node, _)| self.trie.subtree(self.trie.node(node)));
        refused.for_each(|entry| forbid(&mut mask, entry.token));
        Some(Split { inside: [Arc::new(Tokens::from_mask(mask))].into_iter().collect(), exits })
    }

    fn refuses_an_exit(&self, exprs: &mut Exprs) -> bool {
        let mut unvisited = self.refused.clone();
        while let Some((node, state)) = unvisited.pop() {
            let node = self.trie.node(node);
            exprs.work.spend(node.work_of_a_visit());
            if exprs.is_nullable(state) && self.followers.overlaps(self.trie.first_bytes(node)) {
                return true;
            }
            let children = self.trie.children(node).map(|(byte, child)| (child, exprs.step(state, byte)));
            unvisited.extend(children.filter(|child| child.1 != Expr::NOTHING));
        }
        false
    }
}
