//! What a vocabulary can still write when some bytes have no token of their own.

use maskwright_grammar::{Alphabet, CharSet};

use super::Spellings;
use super::trie::{Entry, Trie};

pub struct Coverage {
    /// Its letters are the characters that have a token of their own, or can be written byte by byte.
    pub alphabet: Alphabet,
    /// The tokens that no others spell. They write all that the vocabulary does.
    pub atoms: Trie,
    /// Every atom is one byte or one character, so only letters can be written.
    pub has_only_whole_characters: bool,
    /// No token ends inside a character, or else each continuation byte has a token.
    pub finishes_characters: bool,
}

impl Coverage {
    pub fn find(spellings: &Spellings, trie: &Trie) -> Option<Self> {
        let is_token: Vec<bool> =
            (0..=u8::MAX).map(|byte| trie.prefixes_of(&[byte]).next().is_some()).collect();
        let by_bytes = |bytes: &[u8]| bytes.iter().all(|&byte| is_token[usize::from(byte)]);
        if (0..0xC0).chain(0xC2..0xF5).all(|byte| is_token[byte]) {
            return None;
        }
        let all = trie.subtree(trie.node(Trie::ROOT));
        let is_atom = |entry: &&Entry| {
            let bytes = spellings.of(entry.token);
            bytes.len() == 1 || !(by_bytes(bytes) || is_compound(trie, bytes))
        };
        let atoms: Vec<Entry> = all.iter().filter(is_atom).copied().collect();
        let texts = || atoms.iter().map(|atom| spellings.of(atom.token));
        let as_character = |bytes| str::from_utf8(bytes).ok()?.parse::<char>().ok();

        let mut ranges: Vec<(u32, u32)> =
            texts().filter_map(as_character).map(|c| (c.into(), c.into())).collect();
        for character in ('\u{80}'..=char::MAX).filter(|c| by_bytes(c.encode_utf8(&mut [0; 4]).as_bytes())) {
            match ranges.last_mut() {
                Some(last) if last.1 + 1 == character.into() => last.1 += 1,
                _ => ranges.push((character.into(), character.into())),
            }
        }
        let writable = CharSet::new(ranges);
        let has_only_whole_characters =
            texts().all(|bytes| bytes.len() == 1 || as_character(bytes).is_some());
        let occurring = if has_only_whole_characters { writable.clone() } else { CharSet::any() };
        Some(Self {
            alphabet: Alphabet::new(writable, occurring),
            has_only_whole_characters,
            finishes_characters: (0x80..0xC0).all(|byte| is_token[byte])
                || texts().all(|bytes| str::from_utf8(bytes).is_ok()),
            atoms: Trie::new(0, spellings, atoms, 0),
        })
    }
}

/// Whether two or more tokens spell `bytes`.
fn is_compound(trie: &Trie, bytes: &[u8]) -> bool {
    let mut reached = vec![false; bytes.len() + 1];
    reached[0] = true;
    for start in 0..bytes.len() {
        if reached[start] {
            let lengths = trie.prefixes_of(&bytes[start..]).map(|prefix| prefix.1);
            lengths.filter(|&len| len < bytes.len()).for_each(|len| reached[start + len] = true);
        }
    }
    reached[bytes.len()]
}
