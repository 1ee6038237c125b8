//! The rules of objects.

use maskwright_grammar::Expr;

use super::style::Spelt;
use super::{DOUBT, Goal, Part, Parts, Place, Writer};
use crate::json_schema::formula::{Formula, Kind};
use crate::json_schema::solve::{Key, KeyTable, Move, ObjectState, Rivals};
use crate::json_schema::texts::Text;

/// Where any keys will do, a search for a short ending tries this many.
const KEYS_TRIED: usize = 4;
/// It tries this many of the keys that help to satisfy a condition. Trying all would try every set of them.
const HELPERS_TRIED: usize = 2;
/// With more keys than this, listing them is most of the cost of a rule.
const MANY_KEYS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenObject {
    pub(super) state: ObjectState,
    /// Whether this is a stand-in, which lacks the latest key or value.
    pub(super) is_doubtful: bool,
    /// The key whose value comes next, where a spelling repeats it or the value is to be recalled.
    pub(super) open_key: Option<Text>,
    /// The earlier items of a unique array that this object could still come to equal.
    pub(super) rivals: Option<Rivals>,
}

impl OpenObject {
    pub(super) fn new(state: ObjectState) -> Self {
        Self { state, is_doubtful: false, open_key: None, rivals: None }
    }

    /// The text of `key`, whose value comes next. That of an undeclared key is known only once it has been recalled.
    pub(super) fn name_of(self, key_table: &KeyTable, key: Key) -> Option<Text> {
        match key {
            Key::Named(index) => Some(key_table.named[index as usize].name),
            Key::OfClass(_) => self.open_key,
        }
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum NextKey {
    None,
    /// One more undeclared key might use up the last.
    Possible,
    Certain,
}

/// Which of the keys that may come next get an alternative.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    /// Those that a search for a short ending tries.
    Direct,
    All,
}

impl Writer<'_> {
    fn object_id(&mut self, state: ObjectState, is_doubtful: bool) -> u32 {
        self.id_of(OpenObject { is_doubtful, ..OpenObject::new(state) })
    }

    pub(super) fn id_of(&mut self, object: OpenObject) -> u32 {
        self.tables.objects.number(object)
    }

    pub(super) fn open_object(&mut self, object: Formula, is_detour: bool) {
        if object == Formula::FALSE {
            return;
        }
        let starts = self.solver.object_starts(object);
        let can_be_empty = starts.iter().any(|&start| self.solver.can_close(start));
        // The outermost object of a spelling has that alternative outside these rules.
        if can_be_empty && self.place != Place::Whole {
            self.add(&[Part::Symbol(self.punctuation.empty_object)], is_detour);
        }
        for start in starts {
            if self.next_key(start) != NextKey::None {
                let keys = Goal::Keys(self.object_id(start, false));
                self.add(
                    &[Part::Symbol(self.punctuation.first_key), Part::Rule(keys)],
                    is_detour || can_be_empty,
                );
            }
        }
    }

    pub(super) fn next_key(&mut self, state: ObjectState) -> NextKey {
        if !self.solver.can_close(state) {
            return NextKey::Certain;
        }
        let key_table = self.solver.key_table(state.key_table);
        let mut next = NextKey::None;
        for key in self.solver.candidate_keys(&key_table, state) {
            match key {
                _ if !self.solver.has_moves_by(&key_table, state, key) => {}
                Key::OfClass(class)
                    if !self.solver.exprs.is_endless(key_table.classes[class as usize].keys) =>
                {
                    if self.solver.unused_keys(&key_table, state, class) != Expr::NOTHING {
                        next = NextKey::Possible;
                    }
                }
                _ => return NextKey::Certain,
            }
        }
        next
    }

    /// Whether the object has no closing text. No rule may be empty, so its last member's rule ends it.
    pub(super) fn closes_silently(&self) -> bool {
        self.place == Place::Whole && self.spelt().is_some_and(|spelt| spelt.spelling.close.is_empty())
    }

    pub(super) fn more_members(&mut self, id: u32) {
        let OpenObject { state, is_doubtful, .. } = self.tables.objects[id];
        let can_close = self.solver.can_close(state);
        if can_close && !self.closes_silently() {
            self.add(&[Part::Symbol(self.punctuation.close_object)], false);
        }
        let comma = Part::Symbol(self.punctuation.next_key);
        let keys = Part::Rule(Goal::Keys(id));
        match self.next_key(state) {
            NextKey::None => {}
            NextKey::Possible if is_doubtful => self.add(&[DOUBT, comma, keys], can_close),
            // Only an undeclared key can clash with the latest, so the doubt waits for one.
            NextKey::Possible | NextKey::Certain => self.add(&[comma, keys], can_close),
        }
    }

    /// In any order, each key on offer starts its own chain through the missing ones. A search for a short
    /// ending follows them all, so where listing every key is costly, that is left to a detour.
    pub(super) fn keys(&mut self, id: u32) {
        let state = self.tables.objects[id].state;
        let key_table = self.solver.key_table(state.key_table);
        let has_conditions = state.rest != Formula::TRUE;
        let is_large = key_table.ordered == 0 && key_table.named.len() > MANY_KEYS;
        let next = match self.solver.first_missing(&key_table, state) {
            None if has_conditions => self.solver.next_filler(&key_table, state),
            missing => missing.filter(|_| is_large),
        };
        match next {
            Some(index) => {
                let [key, end] = self.named_key(key_table.named[index as usize].name);
                self.add(&[key, end, Part::Rule(Goal::Member(id, Key::Named(index)))], false);
            }
            None if has_conditions => self.list_keys(id, Listing::Direct),
            None => return self.list_keys(id, Listing::All),
        }
        self.add(&[Part::Rule(Goal::AllKeys(id))], true);
    }

    pub(super) fn list_keys(&mut self, id: u32, listing: Listing) {
        let OpenObject { state, is_doubtful, .. } = self.tables.objects[id];
        let key_table = self.solver.key_table(state.key_table);
        let missing = self.solver.first_missing(&key_table, state);
        let needs = self.solver.needs(&key_table, state.rest);
        let takes_any = missing.is_none() && (needs.any_key || self.solver.can_close(state));
        let mut helpers_left = HELPERS_TRIED;
        let mut tries_left = if takes_any { KEYS_TRIED } else { 0 };
        for key in self.solver.candidate_keys(&key_table, state) {
            match key {
                Key::Named(index) => {
                    let name = key_table.named[index as usize].name;
                    let can_wait = missing.is_some() && index >= key_table.ordered;
                    let may_help = helpers_left > 0 && !can_wait && needs.names.contains(&name);
                    let is_tried = missing == Some(index) || tries_left > 0;
                    let helps = may_help && self.first_direct_move(&key_table, state, key).is_some();
                    if !helps
                        && !((is_tried || listing == Listing::All)
                            && self.solver.has_moves_by(&key_table, state, key))
                    {
                        continue;
                    }
                    helpers_left -= usize::from(helps);
                    tries_left = tries_left.saturating_sub(1);
                    let [name, end] = self.named_key(name);
                    self.add(&[name, end, Part::Rule(Goal::Member(id, key))], !is_tried && !helps);
                }
                Key::OfClass(class) => {
                    let is_needed = takes_any || (missing.is_none() && needs.undeclared_key);
                    if !(is_needed || listing == Listing::All)
                        || !self.solver.has_moves_by(&key_table, state, key)
                    {
                        continue;
                    }
                    let keys = self.solver.unused_keys(&key_table, state, class);
                    if keys != Expr::NOTHING {
                        // No ordered key can follow, so the states that differ only in those share a rule.
                        let state = key_table.past_ordered_keys(state);
                        let member = Part::Recall(Goal::Member(self.object_id(state, true), key));
                        let [keys, end] = self.other_key(keys);
                        self.add(&[DOUBT, keys, end, member][usize::from(!is_doubtful)..], !is_needed);
                    }
                }
            }
        }
    }

    /// Whether a move by `key` brings the end of the object nearer. An ending takes the first that does.
    fn is_direct(&mut self, key_table: &KeyTable, state: ObjectState, key: Key, step: Move) -> bool {
        self.solver.formulas.holds_when_empty(step.rest)
            || !matches!(key, Key::Named(index) if self.solver.is_idle(key_table, state, index, step.rest))
    }

    pub(super) fn first_direct_move(
        &mut self,
        key_table: &KeyTable,
        state: ObjectState,
        key: Key,
    ) -> Option<Move> {
        // There may be very many moves, and mostly the first is direct.
        for limit in [1, 2, usize::MAX] {
            let moves = self.solver.first_moves_by(key_table, state, key, limit);
            let direct = moves.iter().find(|&&step| self.is_direct(key_table, state, key, step));
            if direct.is_some() || moves.len() < limit {
                return direct.copied();
            }
        }
        None
    }

    pub(super) fn member(&mut self, id: u32, key: Key) {
        let object @ OpenObject { state, is_doubtful, .. } = self.tables.objects[id];
        let key_table = self.solver.key_table(state.key_table);
        let repeated_key = self.repeated_key(object.name_of(&key_table, key));
        let mut has_direct = false;
        for step in self.solver.moves_by(&key_table, state, key) {
            let is_detour = has_direct || !self.is_direct(&key_table, state, key, step);
            has_direct |= !is_detour;
            let after = self.solver.after_member(&key_table, state, key, step.rest);
            let value = [Part::Symbol(self.punctuation.colon), Part::Rule(Goal::Value(step.value))];
            let line = |last| Parts::from_iter(value.iter().chain(&repeated_key).copied().chain([last]));
            let is_last = self.closes_silently() && self.solver.can_close(after);
            if is_last {
                self.add(&line(Part::Symbol(self.punctuation.close_object)), is_detour);
            }
            if !is_last || self.next_key(after) != NextKey::None {
                let more = Part::Rule(Goal::MoreMembers(self.object_id(after, is_doubtful)));
                self.add(&line(more), is_detour || is_last);
            }
        }
    }

    pub(super) fn recall_key(&mut self, id: u32, key: Text) -> u32 {
        let OpenObject { mut state, rivals, .. } = self.tables.objects[id];
        let listed = self.solver.formulas.listed(&mut vec![key]);
        let written = self.solver.formulas.of_kind(Kind::String, listed, Formula::FALSE);
        state.history = self.solver.remember(state.history, written);
        let is_needed = rivals.is_some() || self.spelt().is_some_and(Spelt::repeats_keys);
        self.id_of(OpenObject { state, is_doubtful: false, open_key: is_needed.then_some(key), rivals })
    }
}
