//! The keys or items written so far, which may not come again.

use maskwright_grammar::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Solver;
use crate::json_schema::formula::{Formula, Kind, List, Node};
use crate::json_schema::texts::Text;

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
    length: u32,
    /// The members of its own value, if that is an object.
    members: Option<Span>,
    /// Its items, if it is an array that has some.
    items: Option<Span>,
    before: History,
}

#[derive(Default)]
pub(super) struct Histories {
    entries: Vec<Entry>,
    extended: FxHashMap<(History, Formula), History>,
    /// How many objects have this member, in all histories together.
    pub holders: FxHashMap<(Text, Formula), u32>,
    /// By key: the most that have any one value there.
    pub most_holders: FxHashMap<Text, u32>,
    /// What arrays begin with, in all histories together.
    pub first_items: FxHashSet<Formula>,
}

impl Histories {
    fn last(&self, history: History) -> Option<Entry> {
        history.0.checked_sub(1).map(|index| self.entries[index as usize])
    }

    fn entries(&self, history: History) -> impl Iterator<Item = Entry> {
        std::iter::successors(self.last(history), |entry| self.last(entry.before))
    }

    /// The members of each object in `history`, last first.
    pub fn objects(&self, history: History) -> impl Iterator<Item = Span> {
        self.entries(history).filter_map(|entry| entry.members)
    }

    /// The items of each array in `history` that has some.
    pub fn arrays(&self, history: History) -> impl Iterator<Item = Span> {
        self.entries(history).filter_map(|entry| entry.items)
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() * size_of::<Entry>() + (self.holders.len() + self.first_items.len()) * 16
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
        let mut entry =
            Entry { block: value, size: 1, before_block: history, length, members, items, before: history };
        while let Some(earlier) =
            self.cache.histories.last(entry.before_block).filter(|it| it.size == entry.size)
        {
            let block = self.any_of(&[earlier.block, entry.block]);
            entry = Entry { block, size: 2 * entry.size, before_block: earlier.before_block, ..entry };
        }
        let histories = &mut self.cache.histories;
        for &member in &self.formulas.properties[members.unwrap_or_default()] {
            let holders = histories.holders.entry(member).or_default();
            *holders += 1;
            let most = histories.most_holders.entry(member.0).or_default();
            *most = (*most).max(*holders);
        }
        histories.first_items.extend(items.map(|items| self.formulas.lists[items][0]));
        histories.entries.push(entry);
        *histories.extended.entry((history, value)).or_insert(History(histories.entries.len() as u32))
    }

    pub(super) fn length_of(&self, history: History) -> u32 {
        self.cache.histories.last(history).map_or(0, |entry| entry.length)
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
    pub(super) fn unused(&mut self, value: Formula, history: History) -> Formula {
        let parts: List =
            [value].into_iter().chain(self.blocks(history).into_iter().map(|block| !block)).collect();
        self.formulas.and(&parts)
    }
}
