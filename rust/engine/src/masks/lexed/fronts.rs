//! A trie of tokens, read by characters.

use maskwright_grammar::{Pool, Span};
use rustc_hash::FxHashMap;

use super::LexedContext;
use crate::masks::store::Place;
use crate::vocabulary::trie::{Node, Trie};

/// Fewer branches are walked as quickly as they are visited apart.
const WORTH_A_FRONT: usize = 64;

/// A node, and the character that leads to it. If its tokens end inside that character, all that it could be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Branch {
    pub node: u32,
    pub lo: u32,
    pub hi: u32,
}

/// The branches of one trie at which some tokens go on. Those of ASCII come first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Front {
    pub trie: u32,
    pub branches: Span,
}

#[derive(Default)]
pub struct Fronts {
    pub branches: Pool<Branch>,
    below: FxHashMap<Place, Front>,
}

impl Fronts {
    /// All tokens below `place`.
    pub fn below(&mut self, place: Place, context: &LexedContext) -> Front {
        self.below.get(&place).copied().unwrap_or_else(|| {
            let trie = context.store.trie(&context.vocabulary.prepared.store, place.trie);
            let mut branches = Vec::new();
            for_each_branch(trie, trie.node(place.node), &mut |branch| branches.push(branch));
            let front = self.of(place.trie, &mut branches);
            self.below.insert(place, front);
            front
        })
    }

    pub fn of(&mut self, trie: u32, branches: &mut [Branch]) -> Front {
        branches.sort_by_key(|branch| branch.lo >= 0x80);
        Front { trie, branches: self.branches.intern(branches) }
    }

    /// The branches to walk, and those of the characters beyond ASCII if they are worth a front of their own.
    pub fn split_off_beyond_ascii(&self, Front { trie, branches: all }: Front) -> (Span, Option<Front>) {
        let middle = all.start + self.branches[all].partition_point(|branch| branch.lo < 0x80) as u32;
        let (ascii, others) = (Span { end: middle, ..all }, Span { start: middle, ..all });
        if ascii.is_empty() || others.len() < WORTH_A_FRONT {
            (all, None)
        } else {
            (ascii, Some(Front { trie, branches: others }))
        }
    }
}

#[inline]
pub fn for_each_branch(trie: &Trie, parent: Node, visit: &mut impl FnMut(Branch)) {
    for (byte, node) in trie.children(parent) {
        match byte {
            ..0x80 => visit(Branch { node, lo: byte.into(), hi: byte.into() }),
            0xC2..0xF5 => {
                let left = byte.leading_ones() - 1;
                let least = [0x80, 0x800, 0x1_0000][left as usize - 1];
                within_character(trie, node, (u32::from(byte & (0x3F >> left)), left), least, visit);
            }
            _ => {}
        }
    }
}

/// `left` continuation bytes are still to come after the bits `value`. A character below `least` has a shorter form.
fn within_character(
    trie: &Trie,
    node: u32,
    (value, left): (u32, u32),
    least: u32,
    visit: &mut impl FnMut(Branch),
) {
    let lo = (value << (6 * left)).max(least);
    let hi = match (((value + 1) << (6 * left)) - 1).min(char::MAX.into()) {
        0xD800..0xE000 => 0xD7FF,
        hi => hi,
    };
    if lo > hi {
        return;
    }
    if left == 0 || trie.own(trie.node(node)).next().is_some() {
        visit(Branch { node, lo, hi });
    }
    for (byte, child) in trie.children(trie.node(node)).filter(|child| left > 0 && child.0 & 0xC0 == 0x80) {
        within_character(trie, child, (value << 6 | u32::from(byte & 0x3F), left - 1), least, visit);
    }
}
