//! The [ceilings](maskwright_grammar::RuleSource::ceiling) of an object's rules, the
//! [rough lengths](maskwright_grammar::RuleSource::rough_length) of all rules, and the [`Leeway`] of recalls.
//!
//! Each key on offer leads to a state of its own, with its own chain of missing members. One list of
//! members, that of the state before the key, is no shorter than any of those chains.

use maskwright_grammar::Leeway;

use super::arrays::OpenArray;
use super::objects::OpenObject;
use super::style::Spelt;
use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::mentions;
use crate::json_schema::solve::{Key, Rivals};

impl Writer<'_> {
    pub(super) fn rough_length(&mut self, goal: Goal) -> Option<u32> {
        let id = match goal {
            _ if self.style.spelt.is_some() => return None,
            Goal::Value(value) => return self.solver.value_length(value),
            Goal::Unused(_) => return None,
            Goal::Items(id) => return self.rough_items_length(id, false),
            Goal::MoreItems(id) => return self.rough_items_length(id, true),
            Goal::Keys(id) | Goal::AllKeys(id) | Goal::Member(id, _) | Goal::MoreMembers(id) => id,
        };
        let OpenObject { state, rivals: None, .. } = self.tables.objects[id] else { return None };
        let key_table = self.solver.key_table(state.key_table);
        let ending = self.solver.ending_length(&key_table, state)?;
        let own = match goal {
            Goal::Member(_, key) => self.solver.value_length(key_table.value_of(key))?.saturating_add(2),
            Goal::Keys(_) | Goal::AllKeys(_) if self.solver.can_close(state) => {
                let mut keys = self.solver.candidate_keys(&key_table, state);
                let key = keys.find(|&key| self.solver.has_moves_by(&key_table, state, key))?;
                self.solver.member_length_by(&key_table, key)?
            }
            _ => 0,
        };
        Some(ending.saturating_add(own))
    }

    pub(super) fn rough_length_after_any_key(&mut self, id: u32) -> Option<u32> {
        let (OpenObject { state, rivals: None, .. }, None) = (self.tables.objects[id], &self.style.spelt)
        else {
            return None;
        };
        let key_table = self.solver.key_table(state.key_table);
        let ending = self.solver.ending_length(&key_table, state)?;
        Some(ending.saturating_add(self.solver.longest_value(&key_table, state)?).saturating_add(2))
    }

    pub(super) fn leeway(&mut self, goal: Goal, is_at_doubt: bool) -> Leeway {
        match goal {
            Goal::Member(id, Key::OfClass(class)) => {
                let key = self.solver.key_leeway(self.tables.objects[id].state, class);
                key.and(self.leeway(Goal::MoreMembers(id), is_at_doubt))
            }
            Goal::MoreMembers(id) => {
                let OpenObject { state, rivals, open_key, .. } = self.tables.objects[id];
                let leeway =
                    |rivals: Rivals| self.solver.member_leeway(state, rivals.history, open_key.is_none());
                rivals.map(leeway).unwrap_or_default()
            }
            Goal::MoreItems(id) => {
                let OpenArray { rest, history, rivals, stands_in_after, .. } = self.tables.arrays[id];
                let rest_before = if is_at_doubt { Some(rest) } else { stands_in_after };
                let own = history
                    .zip(rest_before)
                    .map(|(history, rest)| self.solver.item_leeway(rest, history, is_at_doubt));
                let among_rivals = rivals.map(|rivals| self.solver.rival_item_leeway(rest, rivals));
                own.unwrap_or_default().and(among_rivals.unwrap_or_default())
            }
            _ => Leeway::default(),
        }
    }

    pub(super) fn ceiling(&mut self, goal: Goal) -> Option<Vec<Part>> {
        let (Goal::Member(id, _) | Goal::MoreMembers(id)) = goal else { return None };
        let OpenObject { state, rivals: None, .. } = self.tables.objects[id] else { return None };
        if self.spelt().is_some_and(Spelt::repeats_keys) {
            return None;
        }
        let key_table = self.solver.key_table(state.key_table);
        let value_of = |writer: &Self, key| {
            [
                Part::Symbol(writer.punctuation.colon),
                Part::Rule(Goal::Value(writer.solver.formulas.resolved(key_table.value_of(key)))),
            ]
        };
        if let Goal::Member(_, key) = goal {
            if self.solver.optional_keys_of_any_ending(&key_table, state).is_none() {
                return self.ceiling_under_conditions(id, key);
            }
            return Some([&value_of(self, key)[..], &[Part::Rule(Goal::MoreMembers(id))]].concat());
        }
        let mut parts = vec![Part::Symbol(self.punctuation.close_object)];
        for index in self.solver.keys_of_any_ending(&key_table, state)? {
            parts.push(Part::Symbol(self.punctuation.next_key));
            parts.extend(self.named_key(key_table.named[index as usize].name));
            parts.extend(value_of(self, Key::Named(index)));
        }
        // Undeclared keys may make up a count in place of these.
        if self.solver.formulas.mentions(state.rest, mentions::SIZE) && !key_table.classes.is_empty() {
            parts.push(DOUBT);
        }
        Some(parts)
    }

    /// The direct alternative of a member, but to a state that does not know which optional keys have come. An ending
    /// writes those only to meet a condition, so keys that leave the same conditions share one search.
    fn ceiling_under_conditions(&mut self, id: u32, key: Key) -> Option<Vec<Part>> {
        let object = self.tables.objects[id];
        if self.solver.formulas.mentions(object.state.rest, mentions::SIZE) || self.closes_silently() {
            return None;
        }
        let key_table = self.solver.key_table(object.state.key_table);
        let step = self.first_direct_move(&key_table, object.state, key)?;
        let after = self.solver.after_member(&key_table, object.state, key, step.rest);
        let state = self.solver.forgetting_optional_keys(&key_table, after);
        let more = Goal::MoreMembers(self.id_of(OpenObject { state, ..object }));
        Some(vec![
            Part::Symbol(self.punctuation.colon),
            Part::Rule(Goal::Value(step.value)),
            Part::Rule(more),
        ])
    }
}
