//! The items in a unique array's history that an open object, or an open array, could still come to equal.

use maskwright_grammar::Span;
use rustc_hash::FxHashMap;

use super::key_table::KeyTable;
use super::moves::Move;
use super::{History, ObjectState, Solver};
use crate::json_schema::formula::{Formula, Kind, List, Node};
use crate::json_schema::texts::Text;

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
    /// Where each item of `array` starts, if all are objects of one plain layout, and there are too many such
    /// objects for the array to run out.
    pub fn start_of_plentiful_objects(&mut self, array: Formula, history: History) -> Option<ObjectState> {
        let (item, object) = self.items_of_one_kind(array, Kind::Object)?;
        let [start] = self.object_starts(object)[..] else { return None };
        let needed = self.length_of(history).saturating_add(self.largest_minimum(array));
        (start.rest == Formula::TRUE && self.count(item, cap_above(needed)) > needed.saturating_add(1))
            .then_some(start)
    }

    /// The move by the first item of each item of `array`, if all are arrays of one layout, and have too many ways to
    /// go on from there to run out.
    pub fn start_of_plentiful_arrays(&mut self, array: Formula, history: History) -> Option<Move> {
        let (_, inner) = self.items_of_one_kind(array, Kind::Array)?;
        let [(start, false)] = self.array_starts(inner)[..] else { return None };
        let [first] = self.item_moves(start)[..] else { return None };
        let needed = self.length_of(history).saturating_add(self.largest_minimum(array));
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
            self.formulas.holds_when_empty(inner)
                && self.spend(self.length_of(history) as usize / 8)
                && self.cache.histories.arrays(history).count() == self.length_of(history) as usize
        })
    }

    /// `rest`, less what would make an array that begins with `first` equal to one of `history`.
    pub fn differing_rest(&mut self, rest: Formula, first: Formula, history: History) -> Formula {
        if !self.cache.histories.first_items.contains(&first) {
            return rest;
        }
        self.spend(self.length_of(history) as usize / 8);
        let rivals = self.cache.histories.arrays(history).map(|items| &self.formulas.lists[items]);
        let tails: Vec<List> =
            rivals.filter(|items| items[0] == first).map(|items| items[1..].into()).collect();
        let parts: List = tails.iter().map(|tail| !self.formulas.array_of(tail)).chain([rest]).collect();
        self.formulas.and(&parts)
    }

    /// Those of `rivals` that also have this member, if there are any.
    pub fn rivals_after(&mut self, rivals: Rivals, key: Text, value: Formula) -> Option<Rivals> {
        self.cache.histories.holders.get(&(key, value))?;
        let written = [&self.formulas.properties[rivals.written], &[(key, value)]].concat();
        let rivals = Rivals { written: self.formulas.properties.intern(&written), ..rivals };
        (!self.members_of_each(rivals).is_empty()).then_some(rivals)
    }

    /// Whether the object would repeat an item if it closed now.
    pub fn equals_a_rival(&mut self, rivals: Rivals) -> bool {
        self.members_of_each(rivals).iter().any(|members| members.len() == rivals.written.len())
    }

    /// The values of `key` with which every object that can be completed from `after` is a rival.
    pub fn used_up_values(
        &mut self,
        rivals: Rivals,
        key_table: &KeyTable,
        key: Text,
        after: ObjectState,
    ) -> Formula {
        let most = self.cache.histories.most_holders.get(&key).copied().unwrap_or(0);
        let completions = self.count_objects(key_table, after, cap_above(most));
        if completions > most {
            return Formula::FALSE;
        }
        let mut holders = FxHashMap::<Formula, u32>::default();
        let mut used_up = List::new();
        for members in self.members_of_each(rivals) {
            let (members, written) =
                (&self.formulas.properties[members], &self.formulas.properties[rivals.written]);
            // In the declared order, a key that has been passed over can no longer come.
            let can_come = |member: &(Text, Formula)| {
                member.0 == key
                    || written.contains(member)
                    || key_table.index.get(&member.0).is_none_or(|&index| index >= after.next)
            };
            if let Some(&(_, value)) =
                members.iter().find(|member| member.0 == key).filter(|_| members.iter().all(can_come))
            {
                let count = holders.entry(value).or_default();
                *count += 1;
                used_up.extend((*count == completions).then_some(value));
            }
        }
        self.any_of(&used_up)
    }

    fn members_of_each(&mut self, rivals: Rivals) -> Vec<Span> {
        self.spend(self.length_of(rivals.history) as usize / 8);
        let properties = &self.formulas.properties;
        let agrees = |&members: &Span| {
            properties[rivals.written].iter().all(|member| properties[members].contains(member))
        };
        self.cache.histories.objects(rivals.history).filter(agrees).collect()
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
