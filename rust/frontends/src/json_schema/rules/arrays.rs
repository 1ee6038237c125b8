//! The rules of arrays.

use maskwright_grammar::Expr;

use super::{DOUBT, Goal, Part, Writer};
use crate::json_schema::formula::{Formula, Kind, List};
use crate::json_schema::solve::{History, Moves};

/// Unique items from a list of no more strings than this get an alternative each, and need no recall.
const FEW_STRINGS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenArray {
    rest: Formula,
    /// The items so far, if they must differ.
    history: Option<History>,
    /// Whether this is a stand-in, whose history lacks the latest item.
    is_doubtful: bool,
}

impl Writer<'_> {
    fn array_id(&mut self, array: OpenArray) -> u32 {
        self.tables.arrays.insert_full(array).0 as u32
    }

    fn moves(&mut self, array: OpenArray) -> Moves {
        match array.history {
            Some(history) => self.solver.unique_moves(array.rest, history),
            None => self.solver.item_moves(array.rest),
        }
    }

    pub(super) fn open_array(&mut self, array: Formula, is_detour: bool) {
        let can_be_empty = self.solver.formulas.holds_when_empty(array);
        if can_be_empty {
            self.add(&[Part::Symbol(self.punctuation.empty_array)], is_detour);
        }
        for (rest, unique) in self.solver.array_starts(array) {
            let start = OpenArray { rest, history: unique.then(History::default), is_doubtful: false };
            if !self.moves(start).is_empty() {
                let items = Part::Rule(Goal::Items(self.array_id(start)));
                self.add(&[Part::Symbol(self.punctuation.first_item), items], is_detour || can_be_empty);
            }
        }
    }

    pub(super) fn items(&mut self, id: u32) {
        let array = self.tables.arrays[id as usize];
        for step in self.moves(array) {
            let after = OpenArray { rest: step.rest, ..array };
            let Some(history) = array.history else {
                let more = Part::Rule(Goal::MoreItems(self.array_id(after)));
                self.add(&[Part::Rule(Goal::Value(step.value)), more], false);
                continue;
            };
            let Some(strings) = self.few_strings(step.value) else {
                let more =
                    Part::Recall(Goal::MoreItems(self.array_id(OpenArray { is_doubtful: true, ..after })));
                self.add(&[Part::Rule(Goal::Value(step.value)), more], false);
                continue;
            };
            for (index, string) in strings.into_iter().enumerate() {
                let history = Some(self.solver.remember(history, string));
                let more = Part::Rule(Goal::MoreItems(self.array_id(OpenArray { history, ..after })));
                let is_last = self.solver.formulas.holds_when_empty(step.rest);
                self.add(&[Part::Rule(Goal::Value(string)), more], index > 0 && !is_last);
            }
        }
    }

    /// A formula for each value of `value`, shortest first, if those are a few listed strings.
    fn few_strings(&mut self, value: Formula) -> Option<List> {
        let parts = self.solver.kinds(value);
        if Kind::ALL.into_iter().any(|kind| kind != Kind::String && parts[kind as usize] != Formula::FALSE) {
            return None;
        }
        let strings = self.solver.language(Kind::String, parts[Kind::String as usize]);
        if strings.others != Expr::NOTHING || strings.words.len() > FEW_STRINGS {
            return None;
        }
        let formulas = &mut *self.solver.formulas;
        let mut words = formulas.text_lists[strings.words].to_vec();
        words.sort_by_key(|&word| formulas.texts[word].len());
        let each = words.into_iter().map(|word| {
            let listed = formulas.listed(&mut vec![word]);
            formulas.of_kind(Kind::String, listed, Formula::FALSE)
        });
        Some(each.collect())
    }

    pub(super) fn more_items(&mut self, id: u32) {
        let array = self.tables.arrays[id as usize];
        let can_close = self.solver.formulas.holds_when_empty(array.rest);
        if can_close {
            self.add(&[Part::Symbol(self.punctuation.close_array)], false);
        }
        let moves = self.moves(array);
        if moves.is_empty() {
            return;
        }
        let comma = Part::Symbol(self.punctuation.next_item);
        let items = Part::Rule(Goal::Items(self.array_id(OpenArray { is_doubtful: false, ..array })));
        // Whatever the latest item was, one of two values is left.
        let solver = &mut self.solver;
        let mut is_left_after_any =
            |value, rest| solver.formulas.holds_when_empty(rest) && solver.count(value, 2) == 2;
        if !array.is_doubtful {
            self.add(&[comma, items], can_close);
        } else if !can_close || moves.iter().any(|step| is_left_after_any(step.value, step.rest)) {
            self.add(&[comma, DOUBT, items], can_close);
        } else {
            self.add(&[DOUBT, comma, items], can_close);
        }
    }

    pub(super) fn recall_item(&mut self, id: u32, item: Formula) -> u32 {
        let array = self.tables.arrays[id as usize];
        let history = array.history.map(|history| self.solver.remember(history, item));
        self.array_id(OpenArray { history, is_doubtful: false, ..array })
    }
}
