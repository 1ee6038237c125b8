//! The rules of a value that must differ from earlier ones, its *rivals*, as the items of a unique array must.
//!
//! A scalar's terminal rules them out. To do that at the `{` or `[` of a container would cost as much as there are
//! rivals. So each of its parts is recalled once it is written, and only the rivals that agree so far are kept. Mostly
//! there are none after the first part, and from there the usual rules take over.
//!
//! After `[[0, 1], [0, 2], [5, 5], [0` the rivals of the rest are `[1]` and `[2]`. If the array must close after one
//! more item, that item has the rivals `1` and `2`.

use super::arrays::OpenArray;
use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::{Formula, Kind};
use crate::json_schema::solve::{History, Move, ObjectState};

/// How the next item of an array keeps it from equalling a rival.
#[derive(Clone, Copy)]
enum NextItem {
    /// It need not, since there are more ways to go on after it than rivals.
    Free(Move),
    /// It is the last, and must differ.
    Last(Move),
}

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
            let can_be_empty = self.can_close_among(start, rivals);
            if can_be_empty {
                self.add(&[Part::Symbol(self.punctuation.empty_array)], false);
            }
            let items = Goal::Items(self.array_id(OpenArray::among(start, rivals)));
            self.add(&[Part::Symbol(self.punctuation.first_item), Part::Rule(items)], can_be_empty);
        }
        let others = self.solver.formulas.by_kind(others);
        let others = self.solver.unused(others, rivals);
        self.plain_value(others);
    }

    /// Where the objects of `value` start, if no layout has conditions and some has plenty.
    fn rival_objects(&mut self, value: Formula, rivals: History, more: u32) -> Option<Vec<ObjectState>> {
        let object = self.solver.kinds(value)[Kind::Object as usize];
        let starts = self.solver.object_starts(object);
        let applies = starts.iter().all(|start| start.rest == Formula::TRUE)
            && starts.iter().any(|&start| self.solver.has_plenty_of_objects(start, rivals, more));
        applies.then(|| starts.into_vec())
    }

    /// Where the arrays of `value` start, if they have one layout, which has plenty.
    fn rival_arrays(&mut self, value: Formula, rivals: History, more: u32) -> Option<Formula> {
        let array = self.solver.kinds(value)[Kind::Array as usize];
        let [(start, false)] = self.solver.array_starts(array)[..] else { return None };
        (self.solver.has_plenty_of_arrays(start, rivals, more) && self.next_item(start, rivals).is_some())
            .then_some(start)
    }

    fn next_item(&mut self, rest: Formula, rivals: History) -> Option<NextItem> {
        let [step] = self.solver.item_moves(rest)[..] else { return None };
        if self.solver.item_moves(step.rest).is_empty() {
            return Some(NextItem::Last(step));
        }
        self.solver.has_plenty_of_arrays(step.rest, rivals, 0).then_some(NextItem::Free(step))
    }

    fn can_close_among(&mut self, rest: Formula, rivals: History) -> bool {
        self.solver.formulas.holds_when_empty(rest) && !self.solver.has_empty_array(rivals)
    }

    /// The parts from the start of an item, unless only rivals could follow.
    fn rival_item(&mut self, rest: Formula, rivals: History) -> Option<[Part; 2]> {
        Some(match self.next_item(rest, rivals)? {
            NextItem::Free(step) => {
                let more =
                    self.array_id(OpenArray { is_doubtful: true, ..OpenArray::among(step.rest, rivals) });
                [Part::Rule(Goal::Value(step.value)), Part::Recall(Goal::MoreItems(more))]
            }
            NextItem::Last(step) => {
                let items = self.solver.only_items(rivals);
                [self.unused_value(step.value, items)?, Part::Symbol(self.punctuation.close_array)]
            }
        })
    }

    pub(super) fn rival_items(&mut self, rest: Formula, rivals: History) {
        if let Some(parts) = self.rival_item(rest, rivals) {
            self.add(&parts, false);
        }
    }

    /// There are always items to go on with, since the one before was [free](NextItem::Free).
    pub(super) fn more_rival_items(&mut self, array: OpenArray, rivals: History) {
        let (close, comma) =
            (Part::Symbol(self.punctuation.close_array), Part::Symbol(self.punctuation.next_item));
        if array.is_doubtful {
            let can_close = self.solver.formulas.holds_when_empty(array.rest);
            if can_close {
                self.add(&[DOUBT, close], false);
            }
            let items = Part::Rule(Goal::Items(self.array_id(OpenArray::new(array.rest))));
            return self.add(&[comma, DOUBT, items], can_close);
        }
        let can_close = self.can_close_among(array.rest, rivals);
        if can_close {
            self.add(&[close], false);
        }
        let items = Part::Rule(Goal::Items(self.array_id(array)));
        self.add(&[comma, items], can_close);
    }

    /// What is left of an array among `rivals` whose last item was `item`.
    pub(super) fn recall_rival_item(&mut self, rest: Formula, rivals: History, item: Formula) -> OpenArray {
        let tails = self.solver.tails_after(item, rivals);
        if tails != History::default() && self.next_item(rest, tails).is_some() {
            return OpenArray::among(rest, tails);
        }
        OpenArray::new(self.solver.differing_rest(rest, tails))
    }
}
