//! The members with which an ending fills an object, found by arithmetic and not by search.

use std::sync::Arc;

use super::key_table::KeyTable;
use super::{Key, ObjectState, Solver};
use crate::json_schema::formula::{Formula, Kind, Node, mentions};

/// A value that is no plain scalar counts as a name this much longer.
const WEIGHT_OF_A_STRUCTURE: usize = 32;

impl Solver<'_> {
    /// The key to write next where many more of any kind are needed: the one that looks cheapest.
    pub fn next_filler(&mut self, key_table: &KeyTable, state: ObjectState) -> Option<u32> {
        let only_counts = !self.formulas.mentions(state.rest, !mentions::SIZE);
        if !only_counts || key_table.ordered > 0 || self.largest_minimum(state.rest) < 2 {
            return None;
        }
        let by_weight = self.keys_by_weight(key_table, state);
        let cheapest = by_weight.iter().copied().find(|&index| !self.has_seen(state, index))?;
        self.has_moves_by(key_table, state, Key::Named(cheapest)).then_some(cheapest)
    }

    /// Named keys among which are all that the cheapest ending writes, from `state` or one member later. `None`
    /// if that ending may need other keys, or other values than those keys take anyway.
    pub fn keys_of_any_ending(&mut self, key_table: &KeyTable, state: ObjectState) -> Option<Vec<u32>> {
        let mut keys = self.optional_keys_of_any_ending(key_table, state)?;
        let later = state.next..if state.missing == 0 { 0 } else { key_table.named.len() as u32 };
        keys.extend(
            later
                .filter(|&index| key_table.named[index as usize].is_required && !self.has_seen(state, index)),
        );
        Some(keys)
    }

    /// Those of [`Solver::keys_of_any_ending`] that are not required.
    pub fn optional_keys_of_any_ending(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
    ) -> Option<Vec<u32>> {
        if state.rest == Formula::TRUE {
            return Some(Vec::new());
        }
        let atoms = self.atoms(state.rest, !0);
        let asks_presence = |&atom: &Formula| {
            matches!(self.formulas.node(atom), Node::Property(_, Formula::FALSE) | Node::Size(_))
        };
        if !atoms.iter().all(asks_presence) {
            return None;
        }
        let count = self.largest_minimum(state.rest) as usize;
        let mut optional = self.optional_keys(key_table, state);
        if self.formulas.mentions(state.rest, mentions::NAMES) {
            return (count == 0).then_some(optional);
        }
        if count > optional.len() || count > 0 && key_table.ordered > 0 && !key_table.classes.is_empty() {
            return None;
        }
        if count == 0 || key_table.ordered == 0 {
            // All fillers but the last are the cheapest, and the last is among the first.
            optional.truncate(count);
            let by_weight = self.keys_by_weight(key_table, state);
            optional.extend(by_weight.iter().filter(|&&index| !self.has_seen(state, index)).take(count));
        }
        Some(optional)
    }

    /// The optional keys that can still come, in their order.
    fn optional_keys(&mut self, key_table: &KeyTable, state: ObjectState) -> Vec<u32> {
        self.spend(key_table.named.len() / 4);
        let mut keys = self.keys_by_weight(key_table, state).to_vec();
        keys.retain(|&index| index >= state.next && !self.has_seen(state, index));
        keys.sort_unstable();
        keys
    }

    /// All optional keys that can have a value, cheapest first.
    fn keys_by_weight(&mut self, key_table: &KeyTable, state: ObjectState) -> Arc<[u32]> {
        if let Some(known) = self.cache.fillers.get(&state.key_table) {
            return known.clone();
        }
        let can_fill = |&index: &u32| {
            let named = key_table.named[index as usize];
            !named.is_required && self.is_satisfiable(named.value)
        };
        let mut keys: Vec<_> = (0..key_table.named.len() as u32).filter(can_fill).collect();
        keys.sort_by_cached_key(|&index| self.weight(key_table, index));
        self.cache.fillers.entry(state.key_table).or_insert(keys.into()).clone()
    }

    fn weight(&mut self, key_table: &KeyTable, index: u32) -> usize {
        let named = key_table.named[index as usize];
        let kinds = self.kinds(named.value);
        let is_plain = kinds.contains(&Formula::TRUE) || kinds[Kind::Number as usize] != Formula::FALSE;
        self.formulas.texts[named.name].len() + if is_plain { 0 } else { WEIGHT_OF_A_STRUCTURE }
    }
}
