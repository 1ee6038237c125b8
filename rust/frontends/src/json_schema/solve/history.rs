//! The keys or items written so far, which may not come again.

use maskwright_grammar::Memo;

use super::selection::Feature;
use super::{Solver, SolverCache};
use crate::json_schema::formula::{Formula, Kind, List, Node};

/// A list of values, as the index of its last entry plus one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct History(u32);

/// As in a binary counter, the entry for `n` values merges as many of the latest as the lowest set bit of
/// `n` says. So `n` values take `log n` blocks, and all their histories together `n log n` cache.
#[derive(Clone, Copy)]
struct Entry {
    value: Formula,
    block: Formula,
    size: u32,
    before_block: History,
    length: u32,
    before: History,
}

#[derive(Default)]
pub(super) struct Histories {
    entries: Vec<Entry>,
    extended: Memo<(History, Formula), History>,
}

impl Histories {
    fn last(&self, history: History) -> Option<Entry> {
        history.0.checked_sub(1).map(|index| self.entries[index as usize])
    }

    fn length(&self, history: History) -> u32 {
        self.last(history).map_or(0, |entry| entry.length)
    }

    /// The last value, and the history before it.
    pub fn split_last(&self, history: History) -> Option<(Formula, History)> {
        self.last(history).map(|entry| (entry.value, entry.before))
    }

    pub fn begins_with(&self, mut history: History, start: History) -> bool {
        let length = self.length(start);
        while let Some(entry) = self.last(history).filter(|entry| entry.length > length) {
            history = if entry.length - entry.size >= length { entry.before_block } else { entry.before };
        }
        history == start
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() * (size_of::<Entry>() + 24)
    }
}

impl Solver<'_> {
    /// `history`, and then the one value that satisfies `value`.
    pub fn remember(&mut self, history: History, value: Formula) -> History {
        if let Some(&known) = self.cache.histories.extended.get(&(history, value)) {
            return known;
        }
        let (length, members, items) =
            (self.length_of(history) + 1, self.members_of(value), self.items_of(value));
        let is_container = self.kinds(value)[Kind::Array as usize..] != [Formula::FALSE; 2];
        let mut entry =
            Entry { value, block: value, size: 1, before_block: history, length, before: history };
        let mut blocks = List::from_slice(&[value]);
        while let Some(earlier) =
            self.cache.histories.last(entry.before_block).filter(|it| it.size == entry.size)
        {
            blocks.insert(0, earlier.block);
            entry = Entry { size: 2 * entry.size, before_block: earlier.before_block, ..entry };
        }
        if blocks.len() > 1 {
            entry.block = self.any_of(&blocks);
        }
        let SolverCache { histories, index, .. } = &mut *self.cache;
        histories.entries.push(entry);
        let longer = History(histories.entries.len() as u32);
        for &(key, value) in &self.formulas.properties[members.unwrap_or_default()] {
            index.add(Feature::Member(key, value), longer);
        }
        if let Some(items) = items {
            index.add(Feature::FirstItem(self.formulas.lists[items][0]), longer);
        }
        if is_container {
            index.add(Feature::Value(value), longer);
        }
        *histories.extended.insert((history, value), longer)
    }

    pub fn length_of(&self, history: History) -> u32 {
        self.cache.histories.length(history)
    }

    /// The union of `values`, with their strings in one list and their numbers in another.
    pub(super) fn any_of(&mut self, values: &[Formula]) -> Formula {
        let values: Vec<_> = values.iter().map(|&value| self.kinds(value)).collect();
        let parts = Kind::ALL.map(|kind| {
            let (mut listed, mut others) = (Vec::new(), List::new());
            for part in values.iter().map(|parts| parts[kind as usize]) {
                match self.formulas.node(part) {
                    Node::Listed(texts) => listed.extend_from_slice(&self.formulas.text_lists[texts]),
                    _ => others.push(part),
                }
            }
            others.push(self.formulas.listed(&mut listed));
            self.formulas.or(&others)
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
    pub fn unused(&mut self, value: Formula, history: History) -> Formula {
        let parts: List =
            [value].into_iter().chain(self.blocks(history).into_iter().map(|block| !block)).collect();
        self.formulas.and(&parts)
    }
}
