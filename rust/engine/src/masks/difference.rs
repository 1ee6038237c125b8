//! Cheap misses for the states of a search.
//!
//! Text that may not hold `</parameter>` has a state for each partial match: after `<`, after `</`, and so on.
//! Nearly every token leads from such a state back to the *usual* one at its first character, and is treated from
//! there as the usual state treats it. So the two are walked side by side, only as far as they differ, and the
//! usual state's split serves for both, less the few tokens that would finish the match.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};

use super::runs::busiest_target;
use super::split::Split;
use super::tokens::Tokens;
use crate::bytes::Bytes;
use crate::vocabulary::trie::Trie;

/// Below a node with fewer tokens, a plain walk is as cheap.
const WORTH_A_COMPARISON: usize = 2500;
/// A partial match differs along one path of the trie for each phrase. States that differ on more are no search.
const MAX_VISITS: usize = 256;

pub struct Difference {
    pub usual: Expr,
    /// The nodes whose tokens the usual state may take, and this one does not.
    refused: Vec<u32>,
}

impl Difference {
    /// `None` unless `state` treats the tokens below `node` as its usual state does, or refuses them outright.
    pub fn of(exprs: &mut Exprs, trie: &Trie, node: u32, state: Expr, followers: Bytes) -> Option<Self> {
        if trie.node(node).size() < WORTH_A_COMPARISON || exprs.is_inside_character(state) {
            return None;
        }
        let usual = busiest_target(exprs.edges(state)).filter(|&usual| usual != state)?;
        busiest_target(exprs.edges(usual)).filter(|&next| next == usual)?;
        let mut refused = Vec::new();
        // Each visit knows whether the terminal could end at its node, and whether a token could exit above it.
        let mut unvisited = vec![(node, [state, usual], false, false)];
        for _ in 0..MAX_VISITS {
            let Some((node, states, ends_here, exits_above)) = unvisited.pop() else {
                return Some(Self { usual, refused });
            };
            let node = trie.node(node);
            exprs.work.spend(2 * node.work_of_a_visit());
            let mut steppers = states.map(|state| Stepper::new(exprs, state));
            for (byte, child) in trie.children(node) {
                let [own, usual] = steppers.each_mut().map(|stepper| stepper.step(exprs, byte));
                let exits = exits_above || (ends_here && followers.contains(byte));
                if own == usual {
                    continue;
                } else if own == Expr::NOTHING && !exits {
                    refused.push(child);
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

    /// The state's split, given that of the usual one. `None` if a refused token may be among its exits.
    pub fn applied_to(&self, usual: &Split, trie: &Trie, mask_words: usize) -> Option<Split> {
        if self.refused.is_empty() {
            return Some(Split { inside: usual.inside.clone(), exits: usual.exits.clone() });
        }
        if !usual.exits.is_empty() {
            return None;
        }
        let mut mask = vec![0; mask_words];
        usual.inside.iter().for_each(|tokens| tokens.add_to(&mut mask));
        for entry in self.refused.iter().flat_map(|&node| trie.subtree(trie.node(node))) {
            mask[entry.token as usize >> 5] &= !(1 << (entry.token & 31));
        }
        Some(Split { inside: [Arc::new(Tokens::from_mask(mask))].into_iter().collect(), ..Split::default() })
    }
}
