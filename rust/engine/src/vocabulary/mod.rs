//! A tokenizer's tokens, indexed for building masks.

pub mod cache;
pub mod coverage;
mod spellings;
pub mod trie;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use maskwright_grammar::Limits;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;
use crate::bytes::Bytes;
use crate::masks::prepare::Prepared;
use cache::{Cache, Cached};
use coverage::Coverage;
use spellings::Spellings;
use trie::{Entry, Trie};

const MAX_TOKENS: usize = 1 << 24;
const MAX_TOKEN_BYTES: usize = u16::MAX as usize - 1;

/// Immutable, but for a cache that cannot be observed; threads share it.
pub struct Vocabulary {
    pub(crate) spellings: Spellings,
    eos: Vec<u32>,
    special: HashMap<String, u32>,
    /// The same, by id. Of several names for one token it has the first in their own order.
    special_names: FxHashMap<u32, String>,
    pub(crate) trie: Arc<Trie>,
    /// The length in bytes of the longest token.
    pub(crate) max_token_len: u32,
    /// By byte: those that follow it in some token.
    followers: Box<[Bytes; 256]>,
    /// `None` if every byte of UTF-8 has a token.
    pub(crate) coverage: Option<Coverage>,
    pub(crate) prepared: Prepared,
    pub(crate) cache: Cache,
}

impl Vocabulary {
    /// `tokens` gives each id's bytes, which are empty for an id that never matches text. Nor does an id in
    /// `eos` match text. `special` maps names to ids.
    pub fn new<'a>(
        tokens: impl IntoIterator<Item = &'a [u8]>,
        eos: &[u32],
        special: HashMap<String, u32>,
        limits: Limits,
    ) -> Result<Self, Error> {
        let mut spellings = Spellings::default();
        let mut entries = Vec::new();
        for (token, bytes) in (0..).zip(tokens) {
            if bytes.len() > MAX_TOKEN_BYTES || token as usize >= MAX_TOKENS {
                return Err(Error::Vocabulary(format!(
                    "token {token} is past the limits of {MAX_TOKENS} tokens of {MAX_TOKEN_BYTES} bytes each"
                )));
            }
            spellings.push(bytes);
            entries.push(Entry { token, len: bytes.len() as u32 });
        }
        let len = entries.len();
        if eos.is_empty() {
            return Err(Error::Vocabulary("the vocabulary has no EOS id, so no text could end".into()));
        }
        let named = special.iter().map(|(name, &id)| (name.as_str(), id));
        if let Some((name, id)) =
            eos.iter().map(|&id| ("EOS", id)).chain(named).find(|token| token.1 as usize >= len)
        {
            return Err(Error::Vocabulary(format!(
                "{name} has id {id}, but the vocabulary has {len} tokens"
            )));
        }
        let mut distinct_eos = Vec::new();
        for &id in eos {
            entries[id as usize].len = 0;
            if !distinct_eos.contains(&id) {
                distinct_eos.push(id);
            }
        }
        entries.retain(|entry| entry.len > 0);
        let max_token_len = entries.iter().map(|entry| entry.len).max().unwrap_or(0);
        let trie = Arc::new(Trie::new(0, &spellings, entries, 0));
        let mut followers = Box::new([Bytes::NONE; 256]);
        for parent in trie.descendants(trie.node(Trie::ROOT)) {
            let after = &mut followers[usize::from(trie.labels_of(parent..parent + 1)[0])];
            *after = *after | trie.first_bytes(trie.node(parent));
        }
        let cache = Cache::new(limits.vocabulary_cache);
        let coverage = Coverage::find(&spellings, &trie);
        let mut names: Vec<_> = special.iter().map(|(name, &id)| (id, name.clone())).collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self {
            special_names: names.into_iter().collect(),
            spellings,
            eos: distinct_eos,
            special,
            trie,
            max_token_len,
            followers,
            coverage,
            prepared: Prepared::default(),
            cache,
        })
    }

    pub fn size(&self) -> usize {
        self.spellings.count()
    }

    /// The length of a mask.
    pub fn mask_words(&self) -> usize {
        self.size().div_ceil(32)
    }

    pub fn eos(&self) -> &[u32] {
        &self.eos
    }

    pub fn special(&self, name: &str) -> Option<u32> {
        self.special.get(name).copied()
    }

    /// The names of the control tokens that any of `markers` spells.
    pub(crate) fn control_tokens_in(&self, markers: &[String]) -> Vec<&str> {
        if markers.is_empty() {
            return Vec::new();
        }
        let is_spelt = |name: &&str| !name.is_empty() && markers.iter().any(|marker| marker.contains(name));
        self.special.keys().map(String::as_str).filter(is_spelt).collect()
    }

    /// The text that `token` matches: none for a control token, an EOS id, or an id out of range.
    #[inline]
    pub fn text(&self, token: u32) -> &[u8] {
        if token as usize >= self.size() || self.eos.contains(&token) {
            &[]
        } else {
            self.spellings.of(token)
        }
    }

    /// The text of `token`, or else its name, which is what a marker has in its place.
    #[inline]
    pub(crate) fn spelling(&self, token: u32) -> &[u8] {
        match self.text(token) {
            [] => self.special_names.get(&token).map_or(&[], String::as_bytes),
            text => text,
        }
    }

    /// The tokens whose text is `bytes`.
    pub(crate) fn tokens_of(&self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        self.trie.find(bytes).into_iter().flat_map(|node| self.trie.own(self.trie.node(node)))
    }

    /// The tokens that go on past a node of the trie, each with its bytes from there.
    pub(crate) fn below(&self, node: u32) -> impl Iterator<Item = (Entry, &[u8])> {
        let node = self.trie.node(node);
        let longer = self.trie.subtree(node).iter().filter(move |entry| entry.len > node.depth.into());
        longer.map(move |&entry| (entry, &self.spellings.of(entry.token)[node.depth.into()..]))
    }

    /// Whether some token holds these two bytes in a row.
    #[inline]
    pub(crate) fn joins(&self, first: u8, second: u8) -> bool {
        self.followers[usize::from(first)].contains(second)
    }

    /// The fewest tokens that spell `text`.
    pub(crate) fn spell(&self, text: &[u8]) -> Option<Vec<u32>> {
        if let Some(token) = self.tokens_of(text).last() {
            return Some(vec![token]);
        }
        // By position: how many tokens spell the rest, the first of them, and where that one ends.
        let mut best = SmallVec::<[_; 32]>::from_elem(None, text.len() + 1);
        best[text.len()] = Some((0, 0, 0));
        for start in (0..text.len()).rev() {
            let options = self.trie.prefixes_of(&text[start..]).filter_map(|(token, len)| {
                best[start + len].map(|(count, ..): (u32, u32, usize)| (count + 1, token, start + len))
            });
            best[start] = options.min_by_key(|option| (option.0, Reverse(option.2)));
        }
        let path = std::iter::successors(Some(best[0]?), |step| best[step.2]);
        Some(path.take_while(|step| step.0 > 0).map(|step| step.1).collect())
    }

    /// The trie with this `key`, from the cache or else from `entries`.
    pub(crate) fn cached_trie<I>(&self, key: u128, depth: u16, entries: impl FnOnce() -> I) -> Arc<Trie>
    where
        I: IntoIterator<Item = Entry>,
    {
        self.cache.get_or_make(key, || Trie::new(key, &self.spellings, entries(), depth))
    }
}

impl Cached for Trie {
    fn bytes(&self) -> usize {
        // The vocabulary's own trie is there anyway.
        if self.id == 0 { 0 } else { self.bytes() }
    }
}
