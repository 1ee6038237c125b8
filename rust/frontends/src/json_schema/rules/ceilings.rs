//! The [ceilings](maskwright_grammar::RuleSource::ceiling) of an object's rules.
//!
//! Each key on offer leads to a state of its own, with its own chain of missing members. One list of
//! members, that of the state before the key, is no shorter than any of those chains.

use super::objects::OpenObject;
use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::mentions;
use crate::json_schema::solve::Key;

impl Writer<'_> {
    pub(super) fn ceiling(&mut self, goal: Goal) -> Option<Vec<Part>> {
        let (Goal::Member(id, _) | Goal::MoreMembers(id)) = goal else { return None };
        let OpenObject { state, rivals: None, .. } = self.tables.objects[id as usize] else { return None };
        if self.spelt().is_some_and(|spelt| spelt.after_repeated_key.is_some()) {
            return None;
        }
        let key_table = self.solver.key_table(state.key_table);
        let value_of = |writer: &Self, key| {
            let value = match key {
                Key::Named(index) => key_table.named[index as usize].value,
                Key::OfClass(index) => key_table.classes[index as usize].value,
            };
            [
                Part::Symbol(writer.punctuation.colon),
                Part::Rule(Goal::Value(writer.solver.formulas.resolved(value))),
            ]
        };
        if let Goal::Member(_, key) = goal {
            self.solver.optional_keys_of_any_ending(&key_table, state)?;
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
}
