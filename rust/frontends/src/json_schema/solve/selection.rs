//! Finds the values of a history that have some feature, in a time that does not grow with the history.
//!
//! A rare feature has a short list of its holders. A frequent one is asked about again and again, so its answers are
//! kept, and a search goes back only as far as the last one.

use maskwright_grammar::{Memo, Span};

use super::{History, ObjectState, Solver};
use crate::json_schema::formula::Formula;
use crate::json_schema::texts::Text;

/// Checking that a holder belongs to a history takes about as long as to pass this many of its values.
const VALUES_FOR_A_HOLDER: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Feature {
    Value(Formula),
    Member(Text, Formula),
    FirstItem(Formula),
}

/// Names a question about histories, whose answer is a history.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Selection {
    UpTo(Formula),
    LastRival(Span),
    TailsAfter(Formula),
    OnlyItems,
    UsedUp { written: Span, key: Text, after: ObjectState },
}

/// A link in the list of the histories whose last value has some feature, newest first.
#[derive(Clone, Copy)]
struct Holder {
    history: History,
    /// How many there are from this one on.
    count: u32,
    earlier: Option<u32>,
}

/// It covers all histories together.
#[derive(Default)]
pub(super) struct Index {
    holders: Vec<Holder>,
    newest_holders: Memo<Feature, u32>,
    most_holders: Memo<Text, u32>,
    selections: Memo<(History, Selection), History>,
}

impl Index {
    pub fn count_holders(&self, feature: Feature) -> u32 {
        self.newest_holders.get(&feature).map_or(0, |&index| self.holders[index as usize].count)
    }

    /// The most objects that have any one value under `key`.
    pub fn most_holders(&self, key: Text) -> u32 {
        self.most_holders.get(&key).copied().unwrap_or(0)
    }

    /// The last value of `history` has `feature`.
    pub fn add(&mut self, feature: Feature, history: History) {
        let (earlier, count) = (self.newest_holders.get(&feature).copied(), self.count_holders(feature) + 1);
        self.newest_holders.insert(feature, self.holders.len() as u32);
        self.holders.push(Holder { history, count, earlier });
        if let Feature::Member(key, _) = feature {
            self.most_holders.insert(key, count.max(self.most_holders(key)));
        }
    }

    pub fn bytes(&self) -> usize {
        self.holders.len() * (size_of::<Holder>() + 24) + self.selections.len() * 80
    }
}

/// What is left to look at of a history.
pub(super) enum Search {
    All(History),
    Holders(History, Option<u32>),
}

impl Solver<'_> {
    /// A search of `history` that meets at least the values which have `feature`.
    pub(super) fn search_for(&self, history: History, feature: Option<Feature>) -> Search {
        let index = &self.cache.index;
        let is_rare = |&feature: &Feature| {
            index.count_holders(feature) <= self.length_of(history) / VALUES_FOR_A_HOLDER
        };
        match feature.filter(is_rare) {
            Some(feature) => Search::Holders(history, index.newest_holders.get(&feature).copied()),
            None => Search::All(history),
        }
    }

    /// The next value that `search` meets, last first, and the history that ends with it.
    pub(super) fn next_value(&mut self, search: &mut Search) -> Option<(Formula, History)> {
        let histories = &self.cache.histories;
        while self.exprs.work.spend(1) {
            let found = match search {
                Search::All(history) => std::mem::replace(history, histories.split_last(*history)?.1),
                Search::Holders(history, next) => {
                    let holder = self.cache.index.holders[(*next)? as usize];
                    *next = holder.earlier;
                    if !histories.begins_with(*history, holder.history) {
                        continue;
                    }
                    holder.history
                }
            };
            return Some((histories.split_last(found)?.0, found));
        }
        None
    }

    /// Whether `value`, in the form in which values are remembered, is in `history`.
    pub(super) fn has_come(&mut self, value: Formula, history: History) -> bool {
        let feature = Some(Feature::Value(value));
        self.find_last(history, Selection::UpTo(value), feature, |_, found| found == value)
            != History::default()
    }

    /// `history` up to its last value that `is_wanted`, which must have `feature`. Empty if there is none.
    pub(super) fn find_last(
        &mut self,
        history: History,
        selection: Selection,
        feature: Option<Feature>,
        mut is_wanted: impl FnMut(&mut Self, Formula) -> bool,
    ) -> History {
        let (mut search, mut found, mut passed) = (self.search_for(history, feature), None, 0);
        while found.is_none()
            && let Some((value, history)) = self.next_value(&mut search)
        {
            let known = self.cache.index.selections.get(&(history, selection)).copied();
            found = known.or_else(|| is_wanted(self, value).then_some(history));
            passed += 1;
        }
        if passed > VALUES_FOR_A_HOLDER {
            self.cache.index.selections.insert((history, selection), found.unwrap_or_default());
        }
        found.unwrap_or_default()
    }

    /// A history of what `pick` gives for each value of `history`, which it gets with the history that ends there. It
    /// gives nothing for a value without `feature`. Only values are looked at that this `selection` has not seen.
    pub(super) fn select(
        &mut self,
        history: History,
        selection: Selection,
        feature: Option<Feature>,
        mut pick: impl FnMut(&mut Self, Formula, History) -> Option<Formula>,
    ) -> History {
        let mut search = self.search_for(history, feature);
        let (mut selected, mut unseen) = (History::default(), Vec::new());
        while let Some((value, history)) = self.next_value(&mut search) {
            if let Some(&known) = self.cache.index.selections.get(&(history, selection)) {
                selected = known;
                break;
            }
            unseen.extend(pick(self, value, history).map(|picked| (picked, history)));
        }
        for (picked, history) in unseen.into_iter().rev() {
            selected = self.remember(selected, picked);
            self.cache.index.selections.insert((history, selection), selected);
        }
        self.cache.index.selections.insert((history, selection), selected);
        selected
    }
}
