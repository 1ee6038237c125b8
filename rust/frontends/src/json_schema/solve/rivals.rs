//! The items in a unique array's history that an open object, or an open array, could still come to equal.

use maskwright_grammar::Span;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::counting::cap_above;
use super::key_table::KeyTable;
use super::selection::{Feature, Search, Selection};
use super::{History, Key, ObjectState, Solver};
use crate::json_schema::formula::{Formula, Kind, List, Node, mentions};
use crate::json_schema::texts::Text;

type Members = SmallVec<[(Text, Formula); 8]>;

/// The objects of `history` that have all the members `written` so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rivals {
    pub history: History,
    /// In `Formulas::properties`.
    written: Span,
}

impl Rivals {
    pub fn all_of(history: History) -> Self {
        Self { history, written: Span::default() }
    }
}

impl Solver<'_> {
    /// Whether `value` has too many values to run out, even after `more` besides those of `history`.
    pub fn has_plenty(&mut self, value: Formula, history: History, more: u32) -> bool {
        let needed = self.length_of(history).saturating_add(more);
        self.count(value, cap_above(needed)) > needed.saturating_add(1)
    }

    /// The same for the objects from `start`.
    pub fn has_plenty_of_objects(&mut self, start: ObjectState, history: History, more: u32) -> bool {
        let needed = self.length_of(history).saturating_add(more);
        self.count_completions(start, cap_above(needed)) > needed.saturating_add(1)
    }

    /// The same for the arrays that satisfy `rest`. If their items must differ, so many values are `taken`.
    pub fn has_plenty_of_arrays(
        &mut self,
        rest: Formula,
        taken: Option<u32>,
        history: History,
        more: u32,
    ) -> bool {
        let needed = self.length_of(history).saturating_add(more);
        let key = (rest, cap_above(needed));
        let count = match taken {
            Some(taken) => self.count_unique_lists(rest, taken, key.1).unwrap_or(0),
            None => self.cache.array_counts.get(&key).copied().unwrap_or_else(|| {
                let count = self.count_arrays(rest, false, key.1);
                *self.cache.array_counts.entry(key).or_insert(count)
            }),
        };
        count > needed.saturating_add(1)
    }

    /// Whether an object from `start` can differ from `rivals` after any undeclared key: by a later key, or by the
    /// value. Such keys are one terminal, which has no way to leave out those that are used up.
    pub fn can_differ_after_undeclared_keys(&mut self, start: ObjectState, rivals: History) -> bool {
        let key_table = self.key_table(start.key_table);
        let has_maximum = self.atoms(start.rest, mentions::SIZE).iter().any(|size| !size.is_positive());
        !self.formulas.mentions(start.rest, mentions::UNDECLARED)
            && (!has_maximum || key_table.classes.iter().all(|class| self.has_plenty(class.value, rivals, 0)))
    }

    fn count_completions(&mut self, state: ObjectState, cap: u32) -> u32 {
        // The undeclared keys so far are too few to matter.
        let key = (ObjectState { history: History::default(), ..state }, cap);
        self.cache.object_counts.get(&key).copied().unwrap_or_else(|| {
            let count = self.count_objects(&self.key_table(state.key_table), key.0, cap);
            *self.cache.object_counts.entry(key).or_insert(count)
        })
    }

    /// The one formula of all items of `array`, if it asks nothing else of them.
    pub fn every_item(&mut self, array: Formula) -> Option<Formula> {
        Some(self.as_plain_list(&self.formulas.conjuncts(array))?.0)
    }

    /// The values of one `kind` that satisfy `value`.
    pub fn only(&mut self, kind: Kind, value: Formula) -> Formula {
        let part = self.kinds(value)[kind as usize];
        self.formulas.of_kind(kind, part, Formula::FALSE)
    }

    /// The part of `value` for `kind`, if no other kind of value can satisfy it.
    pub fn only_kind(&mut self, value: Formula, kind: Kind) -> Option<Formula> {
        let parts = self.kinds(value);
        let is_ruled_out = |other: Kind| other == kind || parts[other as usize] == Formula::FALSE;
        Kind::ALL.into_iter().all(is_ruled_out).then_some(parts[kind as usize])
    }

    pub fn has_empty_array(&mut self, history: History) -> bool {
        let empty = self.array_value(&[]);
        self.has_come(empty, history)
    }

    fn array_value(&mut self, items: &[Formula]) -> Formula {
        let array = self.formulas.array_of(items);
        self.formulas.of_kind(Kind::Array, array, Formula::FALSE)
    }

    /// What follows `first` in the arrays of `history` that begin with it.
    pub fn tails_after(&mut self, first: Formula, history: History) -> History {
        self.select(
            history,
            Selection::TailsAfter(first),
            Some(Feature::FirstItem(first)),
            |solver, array, _| {
                let items =
                    solver.items_of(array).filter(|&items| solver.formulas.lists[items][0] == first)?;
                Some(solver.array_value(&List::from_slice(&solver.formulas.lists[items][1..])))
            },
        )
    }

    /// The items of the arrays of `history` that have just one.
    pub fn only_items(&mut self, history: History) -> History {
        self.select(history, Selection::OnlyItems, None, |solver, array, _| {
            let items = solver.items_of(array).filter(|items| items.len() == 1)?;
            Some(solver.formulas.lists[items][0])
        })
    }

    /// `rest`, less the arrays of `history`.
    pub fn differing_rest(&mut self, rest: Formula, history: History) -> Formula {
        let blocks = self.blocks(history).into_iter();
        let parts: List =
            blocks.map(|block| !self.kinds(block)[Kind::Array as usize]).chain([rest]).collect();
        self.formulas.and(&parts)
    }

    /// Those of `rivals` that also have this member, if there are any.
    pub fn rivals_after(&mut self, rivals: Rivals, key: Text, value: Formula) -> Option<Rivals> {
        let written = self.written_with(rivals, (key, value));
        let span = self.formulas.properties.intern(&written);
        let history = self.find_last(
            rivals.history,
            Selection::LastRival(span),
            self.rarest(&written),
            |solver, object| {
                solver.members_of(object).is_some_and(|members| solver.has_members(members, &written))
            },
        );
        // Later values are no rivals, and without them more objects share their rules.
        (history != History::default()).then_some(Rivals { history, written: span })
    }

    /// `state` with only what it must have, and with some extra: a member that is not required, or something in a
    /// container that may be empty. `None` unless both can be.
    pub fn without_and_with_extras(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
    ) -> Option<[ObjectState; 2]> {
        let mut bare = List::from_slice(&[!self.formulas.size(state.missing + 1)]);
        let is_empty = !self.formulas.size(1);
        for index in state.next..if state.missing == 0 { 0 } else { key_table.named.len() as u32 } {
            let named = key_table.named[index as usize];
            if named.is_required && !self.has_seen(state, index) {
                let parts = self.kinds(named.value);
                let emptied = Kind::ALL.map(|kind| {
                    let is_container = matches!(kind, Kind::Array | Kind::Object);
                    if is_container && self.formulas.holds_when_empty(parts[kind as usize]) {
                        is_empty
                    } else {
                        Formula::TRUE
                    }
                });
                if emptied.contains(&is_empty) {
                    let emptied = self.formulas.by_kind(emptied);
                    bare.push(self.formulas.property(named.name, emptied));
                }
            }
        }
        let bare = self.formulas.and(&bare);
        let states =
            [bare, !bare].map(|asked| ObjectState { rest: self.formulas.and(&[state.rest, asked]), ..state });
        states.iter().all(|&state| self.is_alive(key_table, state, None)).then_some(states)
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
    pub fn used_up_values(&mut self, rivals: Rivals, key: Text, after: ObjectState) -> History {
        let most = self.cache.index.most_holders(key);
        let completions = self.count_completions(after, cap_above(most));
        if completions > most {
            return History::default();
        }
        let key_table = &self.key_table(after.key_table);
        let feature = self.rarest(&self.formulas.properties[rivals.written]);
        let selection = Selection::UsedUp { written: rivals.written, key, after };
        let mut counted = FxHashSet::default();
        self.select(rivals.history, selection, feature, |solver, object, history| {
            let members = solver.members_of(object)?;
            let own = *solver.formulas.properties[members].iter().find(|member| member.0 == key)?;
            let written = solver.written_with(rivals, own);
            // The value is used up by the last of as many rivals as there are completions.
            if counted.contains(&own.1) || !solver.is_completion(members, &written, key_table, after) {
                return None;
            }
            counted.insert(own.1);
            let (mut search, mut count) = (solver.search_for(history, solver.rarest(&written)), 1);
            while count < completions
                && let Some((earlier, _)) = solver.next_rival(&mut search, &written)
            {
                count += u32::from(
                    earlier != members && solver.is_completion(earlier, &written, key_table, after),
                );
            }
            (count == completions).then_some(own.1)
        })
    }

    /// Whether an object with the members `written`, in the state `after`, can come to have just `members`.
    fn is_completion(
        &mut self,
        members: Span,
        written: &[(Text, Formula)],
        key_table: &KeyTable,
        after: ObjectState,
    ) -> bool {
        let members = &self.formulas.properties[members];
        if !written.iter().all(|member| members.contains(member)) {
            return false;
        }
        let others = members.iter().filter(|member| !written.contains(member));
        // With undeclared keys to come there would be too many completions to get here.
        let others = others.map(|&(key, value)| Some((*key_table.index.get(&key)?, value)));
        let Some(mut others) = others.collect::<Option<SmallVec<[_; 8]>>>() else { return false };
        others.sort_unstable();
        let take = |solver: &mut Self, state: ObjectState, (index, value)| {
            // In the declared order, a key that has been passed over can no longer come.
            let key = Some(Key::Named(index)).filter(|_| index >= state.next)?;
            let step =
                solver.moves_skipping(key_table, state, key, index, usize::MAX).into_iter().find(|step| {
                    let both = solver.formulas.and(&[value, step.value]);
                    solver.is_satisfiable(both)
                })?;
            Some(ObjectState { rest: step.rest, ..key_table.counted(state, key, index + 1) })
        };
        let end = others.into_iter().try_fold(after, |state, member| take(self, state, member));
        end.is_some_and(|end| self.can_close(end))
    }

    fn written_with(&self, rivals: Rivals, member: (Text, Formula)) -> Members {
        self.formulas.properties[rivals.written].iter().copied().chain([member]).collect()
    }

    fn rarest(&self, members: &[(Text, Formula)]) -> Option<Feature> {
        let features = members.iter().map(|&(key, value)| Feature::Member(key, value));
        features.min_by_key(|&feature| self.cache.index.count_holders(feature))
    }

    fn has_members(&self, members: Span, written: &[(Text, Formula)]) -> bool {
        written.iter().all(|member| self.formulas.properties[members].contains(member))
    }

    /// The members of the next object that has all those `written`, and the history that ends with it.
    fn next_rival(&mut self, search: &mut Search, written: &[(Text, Formula)]) -> Option<(Span, History)> {
        while let Some((value, history)) = self.next_value(search) {
            if let Some(members) = self.members_of(value)
                && self.has_members(members, written)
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
