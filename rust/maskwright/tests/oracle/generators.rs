//! Random grammars and vocabularies. Both draw on one small alphabet, so that terminals overlap and tokens
//! run from one into the next.

use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::syntax::{CONDITIONS, Node};

pub const ALPHABET: &str = "aaaaabbbbc0 \"\né€😀";
/// Mostly letters, like a real vocabulary.
const WORD_ALPHABET: &str = "aaaaaabbbbbbccdefghijklmnopqrstuvwxyzABZ09   \"\né€😀";

const JSON_ALPHABET: &str = "aaabbdnu019-\"\"\"\\::,,[]{} é😀";

pub const CLASSES: [(&[(char, char)], bool); 10] = [
    (&[('a', 'b')], false),
    (&[('b', 'c'), ('0', '0')], false),
    (&[('a', 'a'), ('é', 'é'), ('€', '€')], false),
    (&[('a', 'z')], false),
    (&[('a', 'z'), ('A', 'Z'), ('0', '9'), (' ', ' ')], false),
    (&[('b', 'z'), ('à', '😀')], false),
    (&[], true),
    (&[('"', '"')], true),
    (&[('\n', '\n')], true),
    (&[('a', 'a'), ('é', 'é')], true),
];
pub const SHORT_COUNTS: [(u32, Option<u32>); 7] =
    [(0, None), (0, None), (1, None), (0, Some(1)), (2, Some(2)), (1, Some(3)), (2, None)];
/// Around 16 characters, where the engine stops telling tokens apart by length, and past the longest token.
pub const LONG_COUNTS: [(u32, Option<u32>); 8] = [
    (0, Some(5)),
    (4, Some(9)),
    (0, Some(15)),
    (1, Some(16)),
    (17, Some(17)),
    (3, Some(18)),
    (18, None),
    (26, Some(33)),
];

/// Every generated vocabulary ends generation with these ids.
pub const EOS: [u32; 2] = [0, 1];

fn character() -> impl Strategy<Value = Node> {
    select(&CLASSES).prop_map(|(ranges, negated)| Node::Chars { ranges, negated })
}

/// A text or a character, which is never empty.
fn piece() -> impl Strategy<Value = Node> {
    let text = vec(select(ALPHABET.chars().collect::<Vec<_>>()), 1..4);
    prop_oneof![2 => text.prop_map(|text| Node::Text(text.into_iter().collect())), 1 => character()]
}

fn repeat(part: impl Strategy<Value = Node>, counts: Vec<(u32, Option<u32>)>) -> impl Strategy<Value = Node> {
    (part, select(counts)).prop_map(|(part, (least, most))| Node::Repeat(Box::new(part), least, most))
}

fn tree(leaf: impl Strategy<Value = Node> + 'static, depth: u32) -> impl Strategy<Value = Node> {
    let run = repeat(character(), [&SHORT_COUNTS[..], &LONG_COUNTS].concat());
    prop_oneof![3 => leaf, 1 => run].prop_recursive(depth, 12, 2, |part| {
        prop_oneof![
            3 => vec(part.clone(), 0..4).prop_map(Node::Sequence),
            2 => vec(part.clone(), 2..4).prop_map(Node::Choice),
            2 => repeat(part, SHORT_COUNTS.into()),
        ]
    })
}

pub fn regular() -> impl Strategy<Value = Node> {
    vec(tree(piece(), 3), 1..4).prop_map(Node::Sequence)
}

/// Rules that call one another from anywhere, so left recursion, cycles and ambiguity are all common.
pub fn context_free(with_conditions: bool) -> impl Strategy<Value = Vec<Node>> {
    (1..5usize).prop_flat_map(move |count| {
        let condition = proptest::option::of(0..CONDITIONS.len());
        let terminal = (piece(), tree(piece(), 1), condition).prop_map(move |(first, rest, condition)| {
            Node::Terminal(Box::new(Node::Sequence(vec![first, rest])), condition.filter(|_| with_conditions))
        });
        let leaf = prop_oneof![3 => piece(), 3 => (0..count).prop_map(Node::Call), 2 => terminal];
        let alternative = vec(tree(leaf, 1), 0..4).prop_map(Node::Sequence);
        vec(vec(alternative, 1..4).prop_map(Node::Choice), count)
    })
}

#[derive(Clone, Copy, Debug)]
pub enum VocabularyKind {
    Small,
    /// Without a token for every single byte.
    Lacking,
    /// Enough tokens for the engine to take its short cuts.
    Large,
    /// Pieces of JSON, and enough of them for its masks to be prepared.
    Json,
}

/// Tokens with holes, duplicates, long runs, parts of characters and invalid UTF-8.
pub fn tokens(kind: VocabularyKind, random: &mut Rng) -> Vec<Vec<u8>> {
    let (count, alphabet) = match kind {
        VocabularyKind::Small => (60, ALPHABET),
        VocabularyKind::Lacking => (12, ALPHABET),
        VocabularyKind::Large => (3000, WORD_ALPHABET),
        VocabularyKind::Json => (8200, JSON_ALPHABET),
    };
    let characters: Vec<char> = alphabet.chars().collect();
    let mut tokens = vec![Vec::new(); EOS.len()];
    tokens.extend((0..count).map(|_| token(&characters, random)));
    match kind {
        VocabularyKind::Lacking => {
            let mut bytes: Vec<u8> = alphabet.bytes().collect();
            bytes.dedup();
            tokens.extend(bytes.into_iter().filter(|_| random.u8(..3) > 0).map(|byte| vec![byte]));
        }
        _ => tokens.extend((0..=255).map(|byte| vec![byte])),
    }
    tokens
}

fn token(characters: &[char], random: &mut Rng) -> Vec<u8> {
    let text: String =
        (0..random.usize(1..5)).map(|_| characters[random.usize(..characters.len())]).collect();
    let (head, tail) = text.as_bytes().split_at(random.usize(..text.len()));
    match random.u8(..14) {
        0 => [&b"ab"[..], b"\xff", b"a\xc0\x80", b"\xed\xa0\x80"][random.usize(..4)].to_vec(),
        1 => head.to_vec(),
        2 => tail.to_vec(),
        3 => (["a", "b", "é"][random.usize(..3)].repeat(random.usize(12..22)) + &text).into_bytes(),
        _ => text.into_bytes(),
    }
}
