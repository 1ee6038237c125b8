//! The rules of an object that must differ from its [rivals](super::rivals).

use maskwright_grammar::Expr;
use smallvec::SmallVec;

use super::objects::{NextKey, OpenObject};
use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::Formula;
use crate::json_schema::solve::{History, Key, KeyTable, Move, ObjectState, Rivals};
use crate::json_schema::texts::Text;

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

    /// The values of a move by the key `name` after which the object can still differ from its rivals.
    fn differing_values(
        &mut self,
        rivals: Option<Rivals>,
        name: Option<Text>,
        value: Formula,
        after: ObjectState,
    ) -> Option<Part> {
        let used_up = rivals.zip(name).map(|(rivals, name)| self.solver.used_up_values(rivals, name, after));
        used_up.map_or(Some(Part::Rule(Goal::Value(value))), |used_up| self.unused_value(value, used_up))
    }

    fn can_differ_by(&mut self, key_table: &KeyTable, object: OpenObject, key: Key) -> bool {
        self.solver.moves_by(key_table, object.state, key).into_iter().any(|step| {
            let after = self.solver.after_member(key_table, object.state, key, step.rest);
            self.differing_values(object.rivals, object.name_of(key_table, key), step.value, after).is_some()
        })
    }

    /// The same values, each with the state that it leads to. After `[{"id": 0}, {"id": `, a second `0` needs an extra
    /// member, and so leads to a state that asks for one. An ending would otherwise take it for as cheap as `1`.
    fn values_by_need(
        &mut self,
        object: OpenObject,
        key: Key,
        step: Move,
    ) -> [Option<(Part, ObjectState)>; 2] {
        let key_table = self.solver.key_table(object.state.key_table);
        let (rivals, name) = (object.rivals, object.name_of(&key_table, key));
        let after = self.solver.after_member(&key_table, object.state, key, step.rest);
        let split = rivals.zip(name).and_then(|(rivals, name)| {
            let states = self.solver.without_and_with_extras(&key_table, after)?;
            (self.solver.used_up_values(rivals, name, states[0]) != History::default()).then_some(states)
        });
        let mut values =
            |judged, state| Some((self.differing_values(rivals, name, step.value, judged)?, state));
        match split {
            Some([bare, with_extra]) => [values(bare, after), values(with_extra, with_extra)],
            None => [values(after, after), None],
        }
    }

    /// The keys after which the object can still differ, each with its two parts.
    fn differing_keys(&mut self, object: OpenObject) -> Vec<(Key, [Part; 2])> {
        let key_table = self.solver.key_table(object.state.key_table);
        let keys = self.solver.candidate_keys(&key_table, object.state).filter_map(|key| {
            let parts = match key {
                _ if !self.can_differ_by(&key_table, object, key) => return None,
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
        let key_table = self.solver.key_table(object.state.key_table);
        let (open_key, colon) = (object.name_of(&key_table, key), Part::Symbol(self.punctuation.colon));
        let moves = self.solver.moves_by(&key_table, object.state, key).into_iter();
        let values: SmallVec<[_; 2]> =
            moves.flat_map(|step| self.values_by_need(object, key, step)).flatten().collect();
        for (value, state) in values {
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
