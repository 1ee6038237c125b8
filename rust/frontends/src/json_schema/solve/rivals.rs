//! The items in a unique array's history that an open object, or an open array, could still come to equal.

use maskwright_grammar::Span;
use smallvec::SmallVec;

use super::history::{Feature, Search};
use super::key_table::KeyTable;
use super::moves::Move;
use super::{History, ObjectState, Solver};
use crate::json_schema::formula::{Formula, Kind, List, Node};
use crate::json_schema::texts::Text;

type Members = SmallVec<[(Text, Formula); 8]>;

/// The objects of `history` that have all the members `written` so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rivals {
    history: History,
    /// In `Formulas::properties`.
    written: Span,
}

impl Rivals {
    pub fn all_of(history: History) -> Self {
        Self { history, written: Span::default() }
    }
}

impl Solver<'_> {
    /// Whether all items of `array` are of `kind`, and have too many values to run out even after `more` besides
    /// those of `history`.
    pub fn has_plenty(&mut self, array: Formula, kind: Kind, history: History, more: u32) -> bool {
        self.items_of_one_kind(array, kind).is_some_and(|(item, _)| {
            let needed = self.items_needed(array, history).saturating_add(more);
            self.count(item, cap_above(needed)) > needed.saturating_add(1)
        })
    }

    fn items_needed(&mut self, array: Formula, history: History) -> u32 {
        self.length_of(history).saturating_add(self.largest_minimum(array))
    }

    /// Where each item of `array` starts, if all are objects of one plain layout, and there are too many such
    /// objects for the array to run out.
    pub fn start_of_plentiful_objects(&mut self, array: Formula, history: History) -> Option<ObjectState> {
        let (_, object) = self.items_of_one_kind(array, Kind::Object)?;
        let [start] = self.object_starts(object)[..] else { return None };
        (start.rest == Formula::TRUE && self.has_plenty(array, Kind::Object, history, 0)).then_some(start)
    }

    /// The move by the first item of each item of `array`, if all are arrays of one layout, and have too many ways to
    /// go on from there to run out.
    pub fn start_of_plentiful_arrays(&mut self, array: Formula, history: History) -> Option<Move> {
        let (_, inner) = self.items_of_one_kind(array, Kind::Array)?;
        let [(start, false)] = self.array_starts(inner)[..] else { return None };
        let [first] = self.item_moves(start)[..] else { return None };
        let needed = self.items_needed(array, history);
        let key = (first.rest, cap_above(needed));
        let count = self.cache.array_counts.get(&key).copied().unwrap_or_else(|| {
            let count = self.count_arrays(key.0, false, key.1);
            *self.cache.array_counts.entry(key).or_insert(count)
        });
        (count > needed.saturating_add(1)).then_some(first)
    }

    /// The one formula of all items of `array`, and its part for `kind`, if they can have no other.
    fn items_of_one_kind(&mut self, array: Formula, kind: Kind) -> Option<(Formula, Formula)> {
        let parts = self.formulas.conjuncts(array);
        let (item, _) = self.as_plain_list(&parts)?;
        Some((item, self.only_kind(item, kind)?))
    }

    /// The part of `value` for `kind`, if no other kind of value can satisfy it.
    pub fn only_kind(&mut self, value: Formula, kind: Kind) -> Option<Formula> {
        let parts = self.kinds(value);
        let is_ruled_out = |other: Kind| other == kind || parts[other as usize] == Formula::FALSE;
        Kind::ALL.into_iter().all(is_ruled_out).then_some(parts[kind as usize])
    }

    /// Whether the empty array satisfies the items of `array`, and is not in `history`.
    pub fn can_add_empty_array(&mut self, array: Formula, history: History) -> bool {
        self.items_of_one_kind(array, Kind::Array).is_some_and(|(_, inner)| {
            let empty = self.formulas.array_of(&[]);
            let empty = self.formulas.of_kind(Kind::Array, empty, Formula::FALSE);
            self.formulas.holds_when_empty(inner) && !self.has_come(empty, history)
        })
    }

    /// `rest`, less what would make an array that begins with `first` equal to one of `history`.
    pub fn differing_rest(&mut self, rest: Formula, first: Formula, history: History) -> Formula {
        let mut search = self.cache.histories.search(history, Some(Feature::FirstItem(first)));
        let mut parts = List::new();
        while let Some((rival, _)) = self.next_value(&mut search) {
            if let Some(items) = self.items_of(rival).filter(|&items| self.formulas.lists[items][0] == first) {
                let tail = List::from_slice(&self.formulas.lists[items][1..]);
                parts.push(!self.formulas.array_of(&tail));
            }
        }
        parts.push(rest);
        self.formulas.and(&parts)
    }

    /// Those of `rivals` that also have this member, if there are any.
    pub fn rivals_after(&mut self, rivals: Rivals, key: Text, value: Formula) -> Option<Rivals> {
        let written = self.written_with(rivals, (key, value));
        let (_, history) = self.next_rival(&mut self.search_for(&written, rivals.history), &written)?;
        // Later values are no rivals, and without them more objects share their rules.
        Some(Rivals { history, written: self.formulas.properties.intern(&written) })
    }

    /// Whether the object would repeat an item if it closed now.
    pub fn equals_a_rival(&mut self, rivals: Rivals) -> bool {
        let mut members = Members::from_slice(&self.formulas.properties[rivals.written]);
        members.sort_unstable_by_key(|member| member.0);
        let object = self.formulas.object_of(&members);
        let object = self.formulas.of_kind(Kind::Object, object, Formula::FALSE);
        self.has_come(object, rivals.history)
    }

    /// The values of `key` with which every object that can be completed from `after` is a rival.
    ///
    /// Each rival adds at most one to those before it. So where all items have the same first member, an item still
    /// costs no more than the one before.
    pub fn used_up_values(&mut self, rivals: Rivals, key_table: &KeyTable, key: Text, after: ObjectState) -> History {
        let most = self.cache.histories.most_holders.get(&key).copied().unwrap_or(0);
        let completions = self.count_objects(key_table, after, cap_above(most));
        if completions > most {
            return History::default();
        }
        let written = Members::from_slice(&self.formulas.properties[rivals.written]);
        let question = |history| (Rivals { history, ..rivals }, key, after);
        let mut search = self.search_for(&written, rivals.history);
        let (mut used_up, mut newer) = (History::default(), Vec::new());
        while let Some((members, history)) = self.next_rival(&mut search, &written) {
            if let Some(&known) = self.cache.used_up.get(&question(history)) {
                used_up = known;
                break;
            }
            newer.push((members, history));
        }
        // In the declared order, a key that has been passed over can no longer come.
        let can_come = |member: &(Text, Formula)| {
            member.0 == key
                || written.contains(member)
                || key_table.index.get(&member.0).is_none_or(|&index| index >= after.next)
        };
        for (members, history) in newer.into_iter().rev() {
            let members = &self.formulas.properties[members];
            if let Some(&own) = members.iter().find(|member| member.0 == key).filter(|_| members.iter().all(can_come)) {
                let alike = self.written_with(rivals, own);
                let (mut search, mut count) = (self.search_for(&alike, history), 0);
                while count < completions
                    && let Some((members, _)) = self.next_rival(&mut search, &alike)
                {
                    count += u32::from(self.formulas.properties[members].iter().all(can_come));
                }
                if count == completions {
                    used_up = self.remember(used_up, own.1);
                }
            }
            self.cache.used_up.insert(question(history), used_up);
        }
        used_up
    }

    fn written_with(&self, rivals: Rivals, member: (Text, Formula)) -> Members {
        self.formulas.properties[rivals.written].iter().copied().chain([member]).collect()
    }

    /// A search by the rarest of `members`.
    fn search_for(&self, members: &[(Text, Formula)], history: History) -> Search {
        let histories = &self.cache.histories;
        let features = members.iter().map(|&(key, value)| Feature::Member(key, value));
        histories.search(history, features.min_by_key(|&feature| histories.count_holders(feature)))
    }

    /// The members of the next object that has all those `written`, and the history that ends with it.
    fn next_rival(&mut self, search: &mut Search, written: &[(Text, Formula)]) -> Option<(Span, History)> {
        while let Some((value, history)) = self.next_value(search) {
            if let Some(members) = self.members_of(value)
                && written.iter().all(|member| self.formulas.properties[members].contains(member))
            {
                return Some((members, history));
            }
        }
        None
    }

    /// The items of the one value that satisfies `value`, if that is an array that has some.
    pub(super) fn items_of(&mut self, value: Formula) -> Option<Span> {
        let array = self.kinds(value)[Kind::Array as usize];
        self.formulas.conjuncts(array).into_iter().find_map(|part| match self.formulas.node(part) {
            Node::Tuple(items) => Some(items),
            _ => None,
        })
    }

    /// The members of the one value that satisfies `value`, if that is an object.
    pub(super) fn members_of(&mut self, value: Formula) -> Option<Span> {
        let object = self.kinds(value)[Kind::Object as usize];
        self.formulas.conjuncts(object).into_iter().find_map(|part| Some(self.shape(part)?.properties))
    }
}

/// More than `count + 1`, and the same for most counts, since counts are memoised by their cap.
fn cap_above(count: u32) -> u32 {
    count.saturating_add(2).checked_next_power_of_two().unwrap_or(u32::MAX)
}
