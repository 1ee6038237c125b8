//! The splits of words. Those are rarely shared between grammars, and following them down the trie is as quick as a
//! look-up.

use maskwright_grammar::{Pool, Span, Words};
use smallvec::{SmallVec, smallvec};

use super::store::{Exits, Place};
use crate::vocabulary::trie::Trie;

/// The tokens below `place` that stay inside `word`, as a list in `listed`, and the exit past its end.
#[inline(never)]
pub fn follow(trie: &Trie, place: Place, word: &[u8], listed: &mut Pool<u32>) -> (Span, Option<Place>) {
    let mut inside = listed.push(&[]);
    let mut index = place.node;
    let mut node = trie.node(index);
    for &byte in word {
        let Some(child) = trie.child(node, byte) else { return (inside, None) };
        (index, node) = (child, trie.node(child));
        trie.prefetch_children(node);
        trie.own(node).for_each(|token| listed.extend_last(&mut inside, token));
    }
    let has_longer = !node.children().is_empty();
    (inside, has_longer.then_some(Place { node: index, ..place }))
}

/// The same for any number of words.
pub fn descend(trie: &Trie, place: Place, words: Words, listed: &mut Pool<u32>) -> (Span, Exits) {
    if let Some(word) = words.only() {
        let (inside, exit) = follow(trie, place, word, listed);
        return (
            inside,
            exit.map(|exit| (exit, trie.first_bytes(trie.node(exit.node)))).into_iter().collect(),
        );
    }
    let (mut inside, mut exits) = (listed.push(&[]), Exits::new());
    let mut unvisited: SmallVec<[_; 8]> = smallvec![(trie.node(place.node), words)];
    while let Some((parent, words)) = unvisited.pop() {
        for (byte, rest) in words.branches() {
            let Some(index) = trie.child(parent, byte) else { continue };
            let node = trie.node(index);
            trie.own(node).for_each(|token| listed.extend_last(&mut inside, token));
            if !node.children().is_empty() {
                if rest.has_empty_word() {
                    exits.push((Place { node: index, ..place }, trie.first_bytes(node)));
                }
                trie.prefetch_children(node);
                unvisited.push((node, rest));
            }
        }
    }
    (inside, exits)
}
