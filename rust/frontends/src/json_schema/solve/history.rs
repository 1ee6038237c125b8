//! The keys or items written so far, which may not come again.

use maskwright_grammar::Memo;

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
    value: Formula,
    block: Formula,
    size: u32,
    before_block: History,
    length: u32,
    before: History,
}

/// What an earlier array or object can be found by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Feature {
    Value(Formula),
    Member(Text, Formula),
    FirstItem(Formula),
}

/// A link in the list of the histories whose last value has some feature, newest first.
#[derive(Clone, Copy)]
struct Holder {
    history: History,
    /// How many there are from this one on.
    count: u32,
    earlier: Option<u32>,
}

/// Checking that an entry belongs to a history takes about as long as to pass this many of its entries.
const ENTRIES_FOR_A_HOLDER: u32 = 8;

#[derive(Default)]
pub(super) struct Histories {
    entries: Vec<Entry>,
    extended: Memo<(History, Formula), History>,
    holders: Vec<Holder>,
    newest_holders: Memo<Feature, u32>,
    /// By key: the most objects that have any one value there, in all histories together.
    pub most_holders: Memo<Text, u32>,
}

impl Histories {
    fn last(&self, history: History) -> Option<Entry> {
        history.0.checked_sub(1).map(|index| self.entries[index as usize])
    }

    fn length(&self, history: History) -> u32 {
        self.last(history).map_or(0, |entry| entry.length)
    }

    /// How many values have `feature`, in all histories together.
    pub fn count_holders(&self, feature: Feature) -> u32 {
        self.newest_holders.get(&feature).map_or(0, |&index| self.holders[index as usize].count)
    }

    fn add_holder(&mut self, feature: Feature, history: History) -> u32 {
        let (earlier, count) = (self.newest_holders.get(&feature).copied(), self.count_holders(feature) + 1);
        self.newest_holders.insert(feature, self.holders.len() as u32);
        self.holders.push(Holder { history, count, earlier });
        count
    }

    fn begins_with(&self, mut history: History, start: History) -> bool {
        let length = self.length(start);
        while let Some(entry) = self.last(history).filter(|entry| entry.length > length) {
            history = if entry.length - entry.size >= length { entry.before_block } else { entry.before };
        }
        history == start
    }

    /// A search of `history` that meets at least the values which have `feature`.
    pub fn search(&self, history: History, feature: Option<Feature>) -> Search {
        let is_rare = |&feature: &Feature| self.count_holders(feature) <= self.length(history) / ENTRIES_FOR_A_HOLDER;
        match feature.filter(is_rare) {
            Some(feature) => Search::Holders(history, self.newest_holders.get(&feature).copied()),
            None => Search::All(history),
        }
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() * (size_of::<Entry>() + 24) + self.holders.len() * (size_of::<Holder>() + 24)
    }
}

/// What is left to look at of a history.
pub(super) enum Search {
    All(History),
    Holders(History, Option<u32>),
}

impl Solver<'_> {
    /// `history`, and then the one value that satisfies `value`.
    pub fn remember(&mut self, history: History, value: Formula) -> History {
        if let Some(&known) = self.cache.histories.extended.get(&(history, value)) {
            return known;
        }
        let (length, members, items) = (self.length_of(history) + 1, self.members_of(value), self.items_of(value));
        let mut entry = Entry { value, block: value, size: 1, before_block: history, length, before: history };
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
        let histories = &mut self.cache.histories;
        histories.entries.push(entry);
        let longer = History(histories.entries.len() as u32);
        for &(key, value) in &self.formulas.properties[members.unwrap_or_default()] {
            let count = histories.add_holder(Feature::Member(key, value), longer);
            histories.most_holders.insert(key, count.max(histories.most_holders.get(&key).copied().unwrap_or(0)));
        }
        if let Some(items) = items {
            histories.add_holder(Feature::FirstItem(self.formulas.lists[items][0]), longer);
        }
        histories.add_holder(Feature::Value(value), longer);
        *histories.extended.insert((history, value), longer)
    }

    /// The next value that `search` meets, last first, and the history that ends with it.
    pub(super) fn next_value(&mut self, search: &mut Search) -> Option<(Formula, History)> {
        let histories = &self.cache.histories;
        while self.exprs.work.spend(1) {
            let found = match search {
                Search::All(history) => std::mem::replace(history, histories.last(*history)?.before),
                Search::Holders(history, next) => {
                    let holder = histories.holders[(*next)? as usize];
                    *next = holder.earlier;
                    if !histories.begins_with(*history, holder.history) {
                        continue;
                    }
                    holder.history
                }
            };
            return Some((histories.last(found)?.value, found));
        }
        None
    }

    /// Whether `value`, in the form that was remembered, is in `history`.
    pub(super) fn has_come(&mut self, value: Formula, history: History) -> bool {
        let mut search = self.cache.histories.search(history, Some(Feature::Value(value)));
        std::iter::from_fn(|| self.next_value(&mut search)).any(|found| found.0 == value)
    }

    pub(super) fn length_of(&self, history: History) -> u32 {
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
