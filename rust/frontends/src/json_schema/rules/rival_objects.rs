//! The rules of an object that must differ from its [rivals](super::rivals).

use maskwright_grammar::Expr;
use smallvec::SmallVec;

use super::objects::{NextKey, OpenObject};
use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::Formula;
use crate::json_schema::solve::{History, Key, ObjectState, Rivals};

impl Writer<'_> {
    pub(super) fn has_rivals(&self, id: u32) -> bool {
        self.tables.objects[id].rivals.is_some()
    }

    /// The objects from `starts` that are not in `history`.
    pub(super) fn open_rival_objects(&mut self, starts: &[ObjectState], history: History) {
        let rivals = Rivals::all_of(history);
        let can_be_empty =
            starts.iter().any(|&start| self.solver.can_close(start)) && !self.solver.equals_a_rival(rivals);
        if can_be_empty {
            self.add(&[Part::Symbol(self.punctuation.empty_object)], false);
        }
        for &start in starts {
            let object = OpenObject { rivals: Some(rivals), ..OpenObject::new(start) };
            if self.solver.has_plenty_of_objects(start, history, 0) || !self.differing_keys(object).is_empty()
            {
                let keys = Part::Rule(Goal::Keys(self.id_of(object)));
                self.add(&[Part::Symbol(self.punctuation.first_key), keys], can_be_empty);
            }
        }
    }

    /// The values of `key` after which the object can still differ from its rivals, by the state that they lead to.
    fn differing_values(&mut self, object: OpenObject, key: Key) -> SmallVec<[(Part, ObjectState); 2]> {
        let key_table = self.solver.key_table(object.state.key_table);
        let name = object.name_of(&key_table, key);
        let values = self.solver.moves_by(&key_table, object.state, key).into_iter().filter_map(|step| {
            let after = self.solver.after_member(&key_table, object.state, key, step.rest);
            let Some((rivals, name)) = object.rivals.zip(name) else {
                return Some((Part::Rule(Goal::Value(step.value)), after));
            };
            let used_up = self.solver.used_up_values(rivals, &key_table, name, after);
            Some((self.unused_value(step.value, used_up)?, after))
        });
        values.collect()
    }

    /// The keys after which the object can still differ, each with its two parts.
    fn differing_keys(&mut self, object: OpenObject) -> Vec<(Key, [Part; 2])> {
        let key_table = self.solver.key_table(object.state.key_table);
        let keys = self.solver.candidate_keys(&key_table, object.state).filter_map(|key| {
            self.differing_values(object, key).first()?;
            let parts = match key {
                Key::Named(index) => self.named_key(key_table.named[index as usize].name),
                Key::OfClass(class) => {
                    let keys = self.solver.unused_keys(&key_table, object.state, class);
                    (keys != Expr::NOTHING).then(|| self.other_key(keys))?
                }
            };
            Some((key, parts))
        });
        keys.collect()
    }

    pub(super) fn rival_keys(&mut self, id: u32) {
        let object = self.tables.objects[id];
        let key_table = self.solver.key_table(object.state.key_table);
        let missing = self.solver.first_missing(&key_table, object.state).map(Key::Named);
        for (key, [name, end]) in self.differing_keys(object) {
            let member = match key {
                Key::Named(_) => Part::Rule(Goal::Member(id, key)),
                Key::OfClass(_) => {
                    Part::Recall(Goal::Member(self.id_of(OpenObject { is_doubtful: true, ..object }), key))
                }
            };
            self.add(&[name, end, member], missing.is_some_and(|missing| missing != key));
        }
    }

    pub(super) fn rival_member(&mut self, id: u32, key: Key) {
        let object = self.tables.objects[id];
        let open_key = object.name_of(&self.solver.key_table(object.state.key_table), key);
        let colon = Part::Symbol(self.punctuation.colon);
        for (value, state) in self.differing_values(object, key) {
            let is_last = self.next_key(state) == NextKey::None;
            let more = if is_last {
                // The value has been chosen to differ from every rival's.
                Part::Rule(Goal::MoreMembers(self.id_of(OpenObject::new(state))))
            } else {
                let after = OpenObject { state, is_doubtful: true, open_key, ..object };
                Part::Recall(Goal::MoreMembers(self.id_of(after)))
            };
            // A stand-in lacks the key, whose values a maximum on the members can leave used up.
            if open_key.is_none() && state.rest != Formula::TRUE {
                self.add(&[colon, DOUBT, value, more], false);
            } else {
                self.add(&[colon, value, more], false);
            }
        }
    }

    pub(super) fn more_rival_members(&mut self, id: u32) {
        let object = self.tables.objects[id];
        let (close, comma) =
            (Part::Symbol(self.punctuation.close_object), Part::Symbol(self.punctuation.next_key));
        let can_close = self.solver.can_close(object.state);
        if object.is_doubtful {
            let keys = Part::Rule(Goal::Keys(self.id_of(OpenObject::new(object.state))));
            if can_close {
                self.add(&[DOUBT, close], false);
            }
            return self.add(&[comma, DOUBT, keys], can_close);
        }
        let can_close = can_close && !object.rivals.is_some_and(|rivals| self.solver.equals_a_rival(rivals));
        if can_close {
            self.add(&[close], false);
        }
        if !self.differing_keys(object).is_empty() {
            self.add(&[comma, Part::Rule(Goal::Keys(id))], can_close);
        }
    }

    pub(super) fn recall_member(&mut self, id: u32, value: Formula) -> u32 {
        let OpenObject { state, open_key, rivals, .. } = self.tables.objects[id];
        let rivals =
            rivals.zip(open_key).and_then(|(rivals, key)| self.solver.rivals_after(rivals, key, value));
        self.id_of(OpenObject { rivals, ..OpenObject::new(state) })
    }
}
