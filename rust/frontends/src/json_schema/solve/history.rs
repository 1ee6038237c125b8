//! The keys or items written so far, which may not come again.

use rustc_hash::FxHashMap;

use super::Solver;
use crate::json_schema::formula::{Formula, Kind, List, Node};

/// A list of values, as the index of its last entry plus one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct History(u32);

/// As in a binary counter, the entry for `n` values merges as many of the latest as the lowest set bit of
/// `n` says. So `n` values take `log n` blocks, and all their histories together `n log n` cache.
#[derive(Clone, Copy)]
struct Entry {
    block: Formula,
    size: u32,
    before_block: History,
}

#[derive(Default)]
pub(super) struct Histories {
    entries: Vec<Entry>,
    extended: FxHashMap<(History, Formula), History>,
}

impl Histories {
    fn last(&self, history: History) -> Option<Entry> {
        history.0.checked_sub(1).map(|index| self.entries[index as usize])
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() * 32
    }
}

impl Solver<'_> {
    /// `history`, and then the one value that satisfies `value`.
    pub fn remember(&mut self, history: History, value: Formula) -> History {
        if let Some(&known) = self.cache.histories.extended.get(&(history, value)) {
            return known;
        }
        let mut entry = Entry { block: value, size: 1, before_block: history };
        while let Some(earlier) =
            self.cache.histories.last(entry.before_block).filter(|it| it.size == entry.size)
        {
            let block = self.merge(earlier.block, entry.block);
            entry = Entry { block, size: 2 * entry.size, before_block: earlier.before_block };
        }
        let histories = &mut self.cache.histories;
        histories.entries.push(entry);
        *histories.extended.entry((history, value)).or_insert(History(histories.entries.len() as u32))
    }

    fn merge(&mut self, a: Formula, b: Formula) -> Formula {
        let (a, b) = (self.kinds(a), self.kinds(b));
        let parts = Kind::ALL.map(|kind| {
            let both = [a[kind as usize], b[kind as usize]];
            match both.map(|part| self.formulas.node(part)) {
                [Node::Listed(a), Node::Listed(b)] => {
                    let mut values = [&self.formulas.text_lists[a], &self.formulas.text_lists[b]].concat();
                    self.formulas.listed(&mut values)
                }
                _ => self.formulas.or(&both),
            }
        });
        self.formulas.by_kind(parts)
    }

    /// Formulas, one of which each value of `history` satisfies.
    pub(super) fn blocks(&self, history: History) -> List {
        let histories = &self.cache.histories;
        let entries =
            std::iter::successors(histories.last(history), |entry| histories.last(entry.before_block));
        entries.map(|entry| entry.block).collect()
    }

    /// The values that satisfy `value` and are not in `history`.
    pub(super) fn unused(&mut self, value: Formula, history: History) -> Formula {
        let parts: List =
            [value].into_iter().chain(self.blocks(history).into_iter().map(|block| !block)).collect();
        self.formulas.and(&parts)
    }
}
