//! The states of an open object, and the members that each can take.

use std::ops::Range;

use maskwright_grammar::{Expr, Span, with_stack};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::completion::KeysLeft;
use super::key_table::{KeyTable, Named};
use super::moves::{Move, Moves};
use super::{History, Solver};
use crate::json_schema::formula::{Formula, Kind, Node, View, mentions};
use crate::json_schema::texts::Text;

/// A key, by its index in a key table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Named(u32),
    OfClass(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectState {
    pub key_table: u32,
    /// The named keys before this index can no longer come.
    pub(super) next: u32,
    /// A bit for each unordered named key that has come.
    pub(super) seen: Span,
    /// How many required keys are still to come.
    pub(super) missing: u32,
    pub rest: Formula,
    /// The undeclared keys that have come.
    pub history: History,
}

impl Solver<'_> {
    pub(super) fn has_objects(&mut self, object: Formula) -> bool {
        self.formulas.holds_when_empty(object)
            || self.layouts(object).into_iter().any(|layout| self.start_object(layout).is_some())
    }

    /// The states after `{` from which an object that satisfies `object` can be completed.
    pub fn object_starts(&mut self, object: Formula) -> SmallVec<[ObjectState; 2]> {
        self.layouts(object).into_iter().filter_map(|layout| self.start_object(layout)).collect()
    }

    pub(super) fn start_object(&mut self, layout: Formula) -> Option<ObjectState> {
        let id = self.key_table_of(layout);
        let key_table = self.key_table(id);
        let (seen, history) = Default::default();
        let state = ObjectState {
            key_table: id,
            next: 0,
            seen,
            missing: key_table.required,
            rest: key_table.rest,
            history,
        };
        let can_start = key_table.rest != Formula::FALSE
            && key_table.named.iter().all(|named| !named.is_required || self.is_satisfiable(named.value))
            && self.is_alive(&key_table, state, None);
        can_start.then_some(state)
    }

    /// `just_seen` is a key that has come, but is not in `state.seen` yet.
    pub(super) fn is_alive(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
        just_seen: Option<u32>,
    ) -> bool {
        let mut keys_left = KeysLeft { certain: state.missing, optional: 0 };
        let minimum = self.largest_minimum(state.rest);
        // Where no key is named, it is enough to know that there are enough.
        let enough = if self.formulas.mentions(state.rest, mentions::NAMES) { u32::MAX } else { minimum };
        if minimum > 0 {
            self.spend(key_table.named.len() / 4);
            for index in (state.next..key_table.named.len() as u32).filter(|&index| Some(index) != just_seen)
            {
                if keys_left.optional == enough {
                    break;
                }
                let named = key_table.named[index as usize];
                let is_left =
                    !named.is_required && !self.has_seen(state, index) && self.is_satisfiable(named.value);
                keys_left.optional += u32::from(is_left);
            }
        }
        self.can_complete(state.key_table, state.rest, keys_left)
    }

    pub(super) fn has_seen(&self, state: ObjectState, index: u32) -> bool {
        let word = self.cache.key_sets[state.seen].get(index as usize / 64);
        word.is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub fn can_close(&self, state: ObjectState) -> bool {
        state.missing == 0 && self.formulas.holds_when_empty(state.rest)
    }

    /// The first required key that is still to come.
    pub fn first_missing(&self, key_table: &KeyTable, state: ObjectState) -> Option<u32> {
        let end = if state.missing == 0 { 0 } else { key_table.named.len() as u32 };
        (state.next..end)
            .find(|&index| key_table.named[index as usize].is_required && !self.has_seen(state, index))
    }

    /// The keys that the order lets come next. Some may have no moves.
    pub fn candidate_keys<'t>(
        &self,
        key_table: &'t KeyTable,
        state: ObjectState,
    ) -> impl Iterator<Item = Key> + use<'t> {
        let missing = self.first_missing(key_table, state);
        let is_in_turn = move |&index: &u32| {
            Some(index) == missing
                || index >= key_table.declared
                || !key_table.named[index as usize].is_required
        };
        let (named, classes): (Range<u32>, _) = match missing {
            Some(barrier) if barrier < key_table.ordered => (state.next..barrier + 1, 0..0),
            _ => (state.next..key_table.named.len() as u32, 0..key_table.classes.len() as u32),
        };
        named.filter(is_in_turn).map(Key::Named).chain(classes.map(Key::OfClass))
    }

    /// The moves by a candidate key after which the object can be completed.
    pub fn moves_by(&mut self, key_table: &KeyTable, state: ObjectState, key: Key) -> Moves {
        self.first_moves_by(key_table, state, key, usize::MAX)
    }

    pub fn has_moves_by(&mut self, key_table: &KeyTable, state: ObjectState, key: Key) -> bool {
        !self.first_moves_by(key_table, state, key, 1).is_empty()
    }

    pub fn first_moves_by(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
        key: Key,
        limit: usize,
    ) -> Moves {
        self.moves_skipping(key_table, state, key, key_table.skipped_by(key), limit)
    }

    /// Up to `limit` such moves, where the named keys before `skipped` can no longer come.
    pub(super) fn moves_skipping(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
        key: Key,
        skipped: u32,
        limit: usize,
    ) -> Moves {
        if matches!(key, Key::Named(index) if self.has_seen(state, index)) {
            return Moves::new();
        }
        let value = key_table.value_of(key);
        if state.rest == Formula::TRUE {
            let value = self.formulas.resolved(value);
            return self
                .is_satisfiable(value)
                .then_some(Move { value, rest: state.rest })
                .into_iter()
                .collect();
        }
        let mut rest = self.after_members(state.rest, 1);
        if skipped > state.next {
            rest = self.without_keys(rest, mentions::NAMES, &|name| key_table.index[&name] < skipped);
        }
        let (mut search, just_seen) = match key {
            Key::Named(index) => {
                (self.with_named_key(rest, key_table.named[index as usize].name, value), Some(index))
            }
            Key::OfClass(index) => (self.with_undeclared_key(rest, index as usize, value), None),
        };
        let after = key_table.counted(state, key, skipped);
        let mut moves = Moves::new();
        while moves.len() < limit
            && let Some(step) = self.next_move(&mut search)
        {
            moves.extend(
                self.is_alive(key_table, ObjectState { rest: step.rest, ..after }, just_seen).then_some(step),
            );
        }
        moves
    }

    /// Whether a member with the named key `index` that leaves `rest` does no more than its absence would.
    pub fn is_idle(&mut self, key_table: &KeyTable, state: ObjectState, index: u32, rest: Formula) -> bool {
        let Named { name, is_required, .. } = key_table.named[index as usize];
        !is_required && rest == self.without_keys(state.rest, mentions::name(name), &|other| other == name)
    }

    /// The state after `key` and a value that leaves `rest`.
    pub fn after_member(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
        key: Key,
        rest: Formula,
    ) -> ObjectState {
        let mut after = ObjectState { rest, ..key_table.counted(state, key, key_table.skipped_by(key)) };
        match key {
            Key::Named(index) if index < key_table.ordered => after.next = index + 1,
            Key::Named(index) => {
                let mut words = SmallVec::<[u64; 8]>::from_slice(&self.cache.key_sets[state.seen]);
                words.resize(words.len().max(index as usize / 64 + 1), 0);
                words[index as usize / 64] |= 1 << (index % 64);
                after.seen = self.cache.key_sets.intern(&words);
            }
            Key::OfClass(_) => {}
        }
        after
    }

    /// `state`, as if none of its optional named keys had come.
    pub fn forgetting_optional_keys(&mut self, key_table: &KeyTable, state: ObjectState) -> ObjectState {
        let mut words = SmallVec::<[u64; 8]>::from_slice(&self.cache.key_sets[state.seen]);
        for (word, named) in words.iter_mut().zip(key_table.named.chunks(64)) {
            *word &=
                named.iter().rev().fold(0, |required, named| required << 1 | u64::from(named.is_required));
        }
        words.truncate(words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
        ObjectState { seen: self.cache.key_sets.intern(&words), ..state }
    }

    /// The keys of a class that have not come yet.
    pub fn unused_keys(&mut self, key_table: &KeyTable, state: ObjectState, class: u32) -> Expr {
        let names = key_table.named.iter().map(|named| &self.formulas.texts[named.name]);
        let named =
            *self.cache.declared_keys.entry(state.key_table).or_insert_with(|| self.exprs.words(names));
        let mut used = SmallVec::<[Expr; 8]>::from_slice(&[named]);
        for block in self.blocks(state.history) {
            let keys = self.kinds(block)[Kind::String as usize];
            used.push(self.every_spelling(Kind::String, keys));
        }
        let (keys, used) = (key_table.classes[class as usize].keys, self.exprs.or(&used));
        if used == Expr::NOTHING { keys } else { self.exprs.without(keys, used) }
    }

    /// The keys that `value` declares for its objects in any case, but that none of them can have. Each comes with
    /// the list of properties that declares it.
    pub fn impossible_keys(&mut self, value: Formula) -> Vec<(Span, Text)> {
        let object = self.kinds(value)[Kind::Object as usize];
        let parts = self.formulas.conjuncts(object).into_iter().filter(|part| part.is_positive());
        let shapes = parts.filter_map(|part| self.shape(part));
        let lists: Vec<_> = shapes.filter(|shape| shape.lists_keys).map(|shape| shape.properties).collect();
        let mut keys = Vec::new();
        for &list in &lists {
            keys.extend(self.formulas.properties[list].iter().map(|&(name, _)| (list, name)));
        }
        if !keys.is_empty() {
            let key_table = self.key_table_of(object);
            let key_table = self.key_table(key_table);
            keys.retain(|&(_, name)| {
                key_table.get(name).is_some_and(|named| !self.is_satisfiable(named.value))
            });
        }
        keys
    }

    /// The keys that can help to satisfy `rest`, where the end of the object would not.
    pub fn needs(&mut self, key_table: &KeyTable, rest: Formula) -> Needs {
        let mut needs = Needs::default();
        self.add_needs(rest, key_table.ordered > 0, &mut needs, &mut FxHashSet::default());
        needs
    }

    /// Unless keys are `ordered`, the parts of a conjunction can be met one after the other.
    fn add_needs(
        &mut self,
        formula: Formula,
        ordered: bool,
        needs: &mut Needs,
        visited: &mut FxHashSet<Formula>,
    ) {
        if self.formulas.holds_when_empty(formula) || !visited.insert(formula) {
            return;
        }
        needs.names.extend(self.name_in(formula));
        let (parts, count) = match self.formulas.view(formula) {
            View::All(parts) if !ordered => (parts, 1),
            View::All(parts) | View::Any(parts) => (parts, usize::MAX),
            View::Atom(Node::Property(..)) => return,
            View::Atom(Node::Size(_)) => return needs.any_key = true,
            View::Atom(_) => return needs.undeclared_key = true,
        };
        let unmet: Vec<_> = parts.into_iter().filter(|&part| !self.formulas.holds_when_empty(part)).collect();
        for part in unmet.into_iter().take(count) {
            with_stack(|| self.add_needs(part, ordered, needs, visited));
        }
    }
}

#[derive(Default)]
pub struct Needs {
    pub names: FxHashSet<Text>,
    pub undeclared_key: bool,
    pub any_key: bool,
}

impl KeyTable {
    pub fn value_of(&self, key: Key) -> Formula {
        match key {
            Key::Named(index) => self.named[index as usize].value,
            Key::OfClass(index) => self.classes[index as usize].value,
        }
    }

    /// `state` as an undeclared key finds it, unless a condition may speak of the ordered keys that it passes over.
    pub fn past_ordered_keys(&self, state: ObjectState) -> ObjectState {
        let next = if state.rest == Formula::TRUE { state.next.max(self.ordered) } else { state.next };
        ObjectState { next, ..state }
    }

    fn skipped_by(&self, key: Key) -> u32 {
        match key {
            Key::Named(index) => index.min(self.ordered),
            Key::OfClass(_) => self.ordered,
        }
    }

    /// `state`, with `key` taken off the missing ones and the keys before `skipped` closed.
    pub(super) fn counted(&self, state: ObjectState, key: Key, skipped: u32) -> ObjectState {
        let is_required = matches!(key, Key::Named(index) if self.named[index as usize].is_required);
        ObjectState {
            next: skipped.max(state.next),
            missing: state.missing - u32::from(is_required),
            ..state
        }
    }
}
