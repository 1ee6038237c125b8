//! Text that is bound to come next.

use crate::bytes::Bytes;
use crate::history::History;
use crate::parser::{Parser, State};
use crate::vocabulary::trie::Trie;

/// More than this is reported by a later call.
const MAX_FORCED_BYTES: usize = 4096;

/// How many of the tokens before it are given to the tokenizer with forced text.
const CONTEXT_TOKENS: usize = 4;

pub struct Forced {
    bytes: Vec<u8>,
    /// Where the first allowed token could begin that runs past their end.
    unspanned: usize,
}

impl Forced {
    /// The tokenizer's own tokens for the unspanned bytes.
    pub fn tokenize<E>(
        &self,
        history: &History,
        encode: &mut impl FnMut(&str) -> Result<Vec<u32>, E>,
    ) -> Result<Vec<u32>, E> {
        if self.unspanned == 0 {
            return Ok(Vec::new());
        }
        let vocabulary = history.vocabulary();
        let before = history.tokens_backwards().map(|token| vocabulary.text(token));
        let mut before: Vec<_> = before.take(CONTEXT_TOKENS).take_while(|bytes| !bytes.is_empty()).collect();
        before.reverse();
        // Tokenization depends on the text before it. If the model has tokenized that otherwise, try less of it.
        for skipped in 0..=before.len() {
            let context = before[skipped..].concat();
            let whole = [&context, &self.bytes[..]].concat();
            let text = whole.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            if text.len() <= context.len() {
                continue;
            }
            let (mut end, mut is_aligned, mut tokens) = (0, context.is_empty(), Vec::new());
            for token in encode(text)? {
                // A tokenizer that normalises may return other bytes than it was given.
                let bytes = vocabulary.text(token);
                if bytes.is_empty() || !whole[end..context.len() + self.unspanned].starts_with(bytes) {
                    break;
                }
                end += bytes.len();
                tokens.extend(is_aligned.then_some(token));
                is_aligned |= end == context.len();
            }
            if is_aligned {
                return Ok(tokens);
            }
        }
        Ok(Vec::new())
    }
}

pub fn forced_bytes(parser: &mut Parser, history: &History) -> Forced {
    let mut state = history.position().state.clone();
    let mut bytes = Vec::new();
    while let Some(byte) = only_next_byte(parser, &state).filter(|_| bytes.len() < MAX_FORCED_BYTES) {
        state = parser.read(&state, &[byte], &(history, &bytes[..]));
        bytes.push(byte);
    }
    let trie = &history.vocabulary().trie;
    let mut starts = bytes.len().saturating_sub(history.vocabulary().max_token_len as usize)..bytes.len();
    let spanning = starts
        .find(|&start| trie.find(&bytes[start..]).is_some_and(|node| goes_on(parser, trie, node, &state)));
    Forced { unspanned: spanning.unwrap_or(bytes.len()), bytes }
}

fn only_next_byte(parser: &mut Parser, state: &State) -> Option<u8> {
    if parser.can_end(state) || state.set.is_some_and(|set| !parser.token_scans(set).is_empty()) {
        return None;
    }
    let candidates =
        state.set.filter(|_| state.threads.is_empty()).map_or(Bytes::ALL, |set| parser.set(set).first);
    let mut next =
        (0..=u8::MAX).filter(|&byte| candidates.contains(byte) && !parser.step(state, byte).is_dead());
    next.next().filter(|_| next.next().is_none())
}

/// Whether `state` allows the rest of some token below `node`.
fn goes_on(parser: &mut Parser, trie: &Trie, node: u32, state: &State) -> bool {
    let mut unvisited = vec![(node, state.clone())];
    while let Some((node, state)) = unvisited.pop() {
        for (byte, child) in trie.children(trie.node(node)) {
            let next = parser.step(&state, byte);
            if !next.is_dead() {
                if trie.own(trie.node(child)).next().is_some() {
                    return true;
                }
                unvisited.push((child, next));
            }
        }
    }
    false
}
