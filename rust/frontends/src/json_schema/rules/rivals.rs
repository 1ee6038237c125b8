//! The rules of a value that must differ from earlier ones, its *rivals*, as the items of a unique array must.
//!
//! A scalar's terminal rules them out. To do that at the `{` or `[` of a container would cost as much as there are
//! rivals. So each of its parts is recalled once it is written, and only the rivals that agree so far are kept. Mostly
//! there are none after the first part, and from there the usual rules take over.
//!
//! After `[[0, 1], [0, 2], [5, 5], [0` the rivals of the rest are `[1]` and `[2]`. If the array must close after one
//! more item, that item has the rivals `1` and `2`.

use super::arrays::OpenArray;
use super::{Goal, Part, Writer};
use crate::json_schema::formula::{Formula, Kind};
use crate::json_schema::solve::{History, Move, ObjectState};

impl Writer<'_> {
    /// Whether `value` has containers enough to differ from `rivals` in `more` further items, and these rules apply.
    pub(super) fn has_plenty_of_containers(&mut self, value: Formula, rivals: History, more: u32) -> bool {
        rivals != History::default()
            && self.spelt().is_none()
            && (self.rival_objects(value, rivals, more).is_some()
                || self.rival_arrays(value, rivals, more).is_some())
    }

    /// A value that satisfies `value` and is none of `rivals`, if there is one.
    pub(super) fn unused_value(&mut self, value: Formula, rivals: History) -> Option<Part> {
        if self.has_plenty_of_containers(value, rivals, 0) {
            return Some(Part::Rule(Goal::Unused(self.tables.unused.number((value, rivals)))));
        }
        let unused = self.solver.unused(value, rivals);
        self.solver.is_satisfiable(unused).then_some(Part::Rule(Goal::Value(unused)))
    }

    pub(super) fn unused(&mut self, id: u32) {
        let (value, rivals) = self.tables.unused[id];
        let mut others = self.solver.kinds(value);
        if let Some(starts) = self.rival_objects(value, rivals, 0) {
            others[Kind::Object as usize] = Formula::FALSE;
            self.open_rival_objects(&starts, rivals);
        }
        if let Some(start) = self.rival_arrays(value, rivals, 0) {
            others[Kind::Array as usize] = Formula::FALSE;
            let can_be_empty =
                self.solver.formulas.holds_when_empty(start.rest) && !self.solver.has_empty_array(rivals);
            if can_be_empty {
                self.add(&[Part::Symbol(self.punctuation.empty_array)], false);
            }
            let items = Goal::Items(self.array_id(start));
            self.add(&[Part::Symbol(self.punctuation.first_item), Part::Rule(items)], can_be_empty);
        }
        let others = self.solver.formulas.by_kind(others);
        let others = self.solver.unused(others, rivals);
        self.plain_value(others);
    }

    /// Where the objects of `value` start, if these rules suit each layout and some has plenty.
    fn rival_objects(&mut self, value: Formula, rivals: History, more: u32) -> Option<Vec<ObjectState>> {
        let object = self.solver.kinds(value)[Kind::Object as usize];
        let starts = self.solver.object_starts(object);
        let applies = starts.iter().all(|&start| self.solver.can_differ_after_undeclared_keys(start, rivals))
            && starts.iter().any(|&start| self.solver.has_plenty_of_objects(start, rivals, more));
        applies.then(|| starts.into_vec())
    }

    /// Where the arrays of `value` start, if they have one layout, which has plenty.
    fn rival_arrays(&mut self, value: Formula, rivals: History, more: u32) -> Option<OpenArray> {
        let array = self.solver.kinds(value)[Kind::Array as usize];
        let [(rest, unique)] = self.solver.array_starts(array)[..] else { return None };
        let start = OpenArray {
            history: unique.then(History::default),
            rivals: Some(rivals),
            ..OpenArray::new(rest)
        };
        (self.solver.has_plenty_of_arrays(rest, unique.then_some(0), rivals, more)
            && self.next_item(start, rivals).is_some())
        .then_some(start)
    }

    /// The one move by the next item, if that is the last, or has more ways to go on after it than there are rivals.
    fn next_item(&mut self, array: OpenArray, rivals: History) -> Option<Move> {
        let [step] = self.solver.item_moves(array.rest)[..] else { return None };
        let taken = array.history.map(|history| self.solver.length_of(history) + 1);
        (self.is_full(step.rest) || self.solver.has_plenty_of_arrays(step.rest, taken, rivals, 0))
            .then_some(step)
    }

    fn is_full(&mut self, rest: Formula) -> bool {
        self.solver.item_moves(rest).is_empty()
    }

    pub(super) fn rival_items(&mut self, array: OpenArray, rivals: History) {
        let Some(step) = self.next_item(array, rivals) else { return };
        let value = self.solver.unused(step.value, array.history.unwrap_or_default());
        if self.solver.formulas.holds_when_empty(step.rest) {
            let last_items = self.solver.only_items(rivals);
            if let Some(last) = self.unused_value(value, last_items) {
                self.add(&[last, Part::Symbol(self.punctuation.close_array)], false);
            }
        }
        if !self.is_full(step.rest) {
            // There is always an item to go on with: see `next_item`.
            let one_more = self.solver.formulas.size(1);
            let rest = self.solver.formulas.and(&[step.rest, one_more]);
            let more = self.array_id(OpenArray { rest, stands_in_after: Some(array.rest), ..array });
            let parts = [Part::Rule(Goal::Value(value)), Part::Recall(Goal::MoreItems(more))];
            self.add(&parts, !self.lines.is_empty());
        }
    }

    /// `array`, whose last item was `item`, among those of `rivals` that have it too.
    pub(super) fn after_rival_item(&mut self, array: OpenArray, rivals: History, item: Formula) -> OpenArray {
        let tails = self.solver.tails_after(item, rivals);
        if tails != History::default() && self.next_item(array, tails).is_some() {
            return OpenArray { rivals: Some(tails), ..array };
        }
        OpenArray { rest: self.solver.differing_rest(array.rest, tails), rivals: None, ..array }
    }
}
