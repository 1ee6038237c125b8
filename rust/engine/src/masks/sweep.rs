//! One pass over all nodes of the vocabulary's trie, for a terminal that survives most of them.
//!
//! A [walk](super::walk) skips what is dead, but mispredicts a branch at most nodes. A sweep skips nothing, and
//! is many times quicker for each node: it looks the state up in a table, from the parent's state and a byte.

use std::ops::Range;
use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs};
use rustc_hash::FxHashMap;

use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::Trie;

/// Below a node with fewer tokens, a plain walk is as cheap as any shortcut.
pub const MANY_TOKENS: usize = 2500;
/// A walk gives way to a sweep once it has taken about a third of that one's time.
const TOKENS_FOR_A_VISIT: usize = 24;

const DEAD: u16 = 0;
/// Not yet worked out, or left to a walk.
const UNKNOWN: u16 = u16::MAX;
/// Bounds the table. What lies past further states is left to a walk.
const MAX_STATES: usize = 2048;
const NODES_FOR_A_UNIT_OF_WORK: usize = 32;

/// A state of the terminal, and whether a token can leave the terminal there.
pub type Stage = (Expr, bool);

pub struct Swept {
    lineage: Arc<Lineage>,
    nodes: Range<u32>,
    /// For each of `nodes`, and before them for the top one: the number of its stage.
    numbers: Vec<u16>,
    /// By number.
    pub stages: Vec<Stage>,
    /// Nodes, each with the bytes of the children that a walk must still visit.
    pub left: Vec<(u32, Stage, Bytes)>,
}

/// How many visits a walk of the vocabulary's trie may make below a node with this many tokens.
pub fn visits_before_a_sweep(tokens: usize) -> usize {
    if tokens >= MANY_TOKENS { tokens / TOKENS_FOR_A_VISIT } else { usize::MAX }
}

/// Follows `state` from the node `top` down to wherever a token could leave it for one of `followers`.
pub fn sweep(vocabulary: &Vocabulary, exprs: &mut Exprs, top: u32, state: Expr, followers: Bytes) -> Swept {
    let (trie, lineage) = (&vocabulary.trie, Lineage::of(vocabulary));
    let nodes = trie.descendants(trie.node(top));
    let place = |node: u32| (node + 1).saturating_sub(nodes.start) as usize;
    exprs.work.spend(nodes.len() / NODES_FOR_A_UNIT_OF_WORK);
    let mut table = Table::new(followers);
    let mut left = Vec::<(u32, Stage, Bytes)>::new();

    // By `place`, where `top` is first. A parent always comes before its children.
    let mut numbers = vec![DEAD; nodes.len() + 1];
    numbers[0] = table.number((state, false));
    let parents = &lineage.parents[nodes.start as usize..nodes.end as usize];
    for (index, (&parent, &byte)) in parents.iter().zip(trie.labels_of(nodes.clone())).enumerate() {
        let from = numbers[place(parent)];
        let mut to = table.rows[usize::from(from)][usize::from(byte)];
        if to == UNKNOWN {
            to = table.work_out(exprs, from, byte).unwrap_or_else(|| {
                match left.last_mut().filter(|last| last.0 == parent) {
                    Some(last) => last.2 = last.2 | Bytes::of(&[byte]),
                    None => left.push((parent, table.stages[usize::from(from)], Bytes::of(&[byte]))),
                }
                DEAD
            });
        }
        numbers[index + 1] = to;
    }
    Swept { lineage, nodes, numbers, stages: table.stages, left }
}

impl Swept {
    /// Each token with the number of its stage. Those that leave the terminal, or are left, have the dead one.
    pub fn tokens(&self) -> impl Iterator<Item = (u32, u16)> {
        let first_at = |node: u32| self.lineage.tokens.partition_point(|token| token.0 < node);
        let tokens = &self.lineage.tokens[first_at(self.nodes.start)..first_at(self.nodes.end)];
        tokens.iter().map(|&(node, token)| (token, self.numbers[(node + 1 - self.nodes.start) as usize]))
    }

    /// A mask of the tokens that stay inside the terminal, but for those that are left.
    pub fn inside(&self, mask_words: usize) -> Vec<u32> {
        let mut inside = vec![0; mask_words];
        for (token, number) in self.tokens() {
            inside[token as usize >> 5] |= u32::from(number != DEAD) << (token & 31);
        }
        inside
    }
}

/// The terminal's DFA over bytes, as far as a sweep has needed it.
struct Table {
    followers: Bytes,
    stages: Vec<Stage>,
    numbers: FxHashMap<Stage, u16>,
    rows: Vec<[u16; 256]>,
}

impl Table {
    fn new(followers: Bytes) -> Self {
        let dead = (Expr::NOTHING, false);
        Self {
            followers,
            stages: vec![dead],
            numbers: [(dead, DEAD)].into_iter().collect(),
            rows: vec![[DEAD; 256]],
        }
    }

    /// [`UNKNOWN`] if the table is full.
    fn number(&mut self, stage: Stage) -> u16 {
        if self.rows.len() == MAX_STATES {
            return self.numbers.get(&stage).copied().unwrap_or(UNKNOWN);
        }
        *self.numbers.entry(stage).or_insert_with(|| {
            self.stages.push(stage);
            self.rows.push([UNKNOWN; 256]);
            self.rows.len() as u16 - 1
        })
    }

    /// `None` if this is for a walk.
    #[cold]
    fn work_out(&mut self, exprs: &mut Exprs, from: u16, byte: u8) -> Option<u16> {
        exprs.work.spend(1);
        let (state, can_end) = self.stages[usize::from(from)];
        if can_end && self.followers.contains(byte) {
            return None;
        }
        let next = exprs.step(state, byte);
        let to = self.number((next, exprs.is_nullable(next)));
        self.rows[usize::from(from)][usize::from(byte)] = to;
        (to != UNKNOWN).then_some(to)
    }
}

/// The vocabulary's trie, seen from below.
pub struct Lineage {
    /// By node.
    parents: Vec<u32>,
    /// Each token after its node, in the order of the nodes.
    tokens: Vec<(u32, u32)>,
}

impl Lineage {
    pub fn of(vocabulary: &Vocabulary) -> Arc<Self> {
        vocabulary.cache.get_or_make(key("lineage"), || {
            let (trie, root) = (&vocabulary.trie, vocabulary.trie.node(Trie::ROOT));
            let count = trie.descendants(root).end;
            let mut parents = vec![Trie::ROOT; count as usize];
            let mut tokens = Vec::with_capacity(root.size());
            for index in 0..count {
                let node = trie.node(index);
                node.children().for_each(|child| parents[child as usize] = index);
                tokens.extend(trie.own(node).map(|token| (index, token)));
            }
            Self { parents, tokens }
        })
    }
}

impl Cached for Lineage {
    fn bytes(&self) -> usize {
        size_of_val(self.parents.as_slice()) + size_of_val(self.tokens.as_slice())
    }
}
