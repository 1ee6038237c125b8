//! What kinds of characters lie below each node of the vocabulary's trie.
//!
//! Inside a name, a string or a comment, nearly every subtree holds only characters that change nothing. It can then
//! be taken whole.

use std::sync::Arc;

use crate::Vocabulary;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::Trie;

/// A bit for each blank and each mark of ASCII, and one for each other kind of character.
pub type Mix = u64;

pub const BEYOND_ASCII: Mix = 1;
/// Bytes that no text holds.
pub const MALFORMED: Mix = 2;

const KINDS: [Mix; 256] = {
    let (mut kinds, mut byte, mut next) = ([0; 256], 0, 64);
    while byte < 256 {
        kinds[byte] = match byte as u8 {
            0x80.. => BEYOND_ASCII,
            b'a'..=b'z' => 4,
            b'A'..=b'Z' => 8,
            b'0'..=b'9' => 16,
            b'\t' | b'\n' | b'\r' | b' '..=b'~' => {
                next *= 2;
                next
            }
            _ => 32,
        };
        byte += 1;
    }
    kinds
};

pub fn kind_of(byte: u8) -> Mix {
    KINDS[usize::from(byte)]
}

/// By node.
pub struct Contents(pub Vec<Mix>);

impl Contents {
    pub fn of(vocabulary: &Vocabulary) -> Arc<Self> {
        vocabulary.cache.get_or_make(key("contents"), || {
            let (trie, root) = (&vocabulary.trie, vocabulary.trie.node(Trie::ROOT));
            let mut below = vec![0; trie.descendants(root).end.max(1) as usize];
            // A parent always comes before its children.
            for index in (0..below.len()).rev() {
                let children = trie.children(trie.node(index as u32));
                below[index] =
                    children.fold(0, |all, (byte, child)| all | kind_of(byte) | below[child as usize]);
            }
            for bytes in (0..vocabulary.size() as u32).map(|token| vocabulary.spellings.of(token)) {
                if !bytes.is_ascii() && str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some())
                {
                    bytes.iter().try_fold(Trie::ROOT, |node, &byte| {
                        below[node as usize] |= MALFORMED;
                        trie.child(trie.node(node), byte)
                    });
                }
            }
            Self(below)
        })
    }
}

impl Cached for Contents {
    fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}
