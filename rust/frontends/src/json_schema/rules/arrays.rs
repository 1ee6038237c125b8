//! The rules of arrays.

use maskwright_grammar::Expr;

use super::{DOUBT, Goal, Part, Writer, terminal};
use crate::json_schema::formula::{Formula, Kind, List};
use crate::json_schema::solve::{History, Language, Move, Moves};

/// Unique items from a list of no more strings than this get an alternative each, and need no recall.
const FEW_STRINGS: usize = 16;

/// With more kinds of next item than this, a search for a short ending tries only one that leaves less to
/// satisfy. Trying all would try every set of `contains`.
const MOVES_TRIED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenArray {
    pub(super) rest: Formula,
    /// The items so far, if they must differ.
    pub(super) history: Option<History>,
    /// The arrays that the rest of this one must differ from: see [rivals](super::rivals).
    pub(super) rivals: Option<History>,
    /// If this is a stand-in, whose history lacks the latest item: the rest before that item.
    pub(super) stands_in_after: Option<Formula>,
    /// Whether the rule must list every kind of next item, and not leave most to a detour.
    pub(super) lists_all: bool,
}

impl OpenArray {
    pub(super) fn new(rest: Formula) -> Self {
        Self { rest, history: None, rivals: None, stands_in_after: None, lists_all: false }
    }
}

impl Writer<'_> {
    pub(super) fn array_id(&mut self, array: OpenArray) -> u32 {
        self.tables.arrays.number(array)
    }

    fn moves(&mut self, array: OpenArray) -> Moves {
        match array.history {
            Some(history) if !self.is_of_rivals(array) => self.solver.unique_moves(array.rest, history),
            _ => self.solver.item_moves(array.rest),
        }
    }

    /// Whether the next item is told from the earlier ones [as it is written](super::rivals).
    fn is_of_rivals(&mut self, array: OpenArray) -> bool {
        let Some((history, item)) = array.history.zip(self.solver.every_item(array.rest)) else {
            return false;
        };
        let more = self.solver.largest_minimum(array.rest);
        self.has_plenty_of_containers(item, history, more)
    }

    pub(super) fn open_array(&mut self, array: Formula, is_detour: bool) {
        let can_be_empty = self.solver.formulas.holds_when_empty(array);
        if can_be_empty {
            self.add(&[Part::Symbol(self.punctuation.empty_array)], is_detour);
        }
        for (rest, unique) in self.solver.array_starts(array) {
            let start = OpenArray { history: unique.then(History::default), ..OpenArray::new(rest) };
            if !self.moves(start).is_empty() {
                let items = Part::Rule(Goal::Items(self.array_id(start)));
                self.add(&[Part::Symbol(self.punctuation.first_item), items], is_detour || can_be_empty);
            }
        }
    }

    pub(super) fn items(&mut self, id: u32) {
        let array = self.tables.arrays[id];
        if let Some(rivals) = array.rivals {
            return self.rival_items(array, rivals);
        }
        if array.history.is_none()
            && !array.lists_all
            && let Some(step) = self.solver.move_by_a_wanted_item(array.rest, MOVES_TRIED)
        {
            let more = Goal::MoreItems(self.array_id(OpenArray { rest: step.rest, ..array }));
            let all = Goal::Items(self.array_id(OpenArray { lists_all: true, ..array }));
            self.add(&[Part::Rule(Goal::Value(step.value)), Part::Rule(more)], false);
            return self.add(&[Part::Rule(all)], true);
        }
        let array = OpenArray { lists_all: false, ..array };
        let moves = self.moves(array);
        let nearest_end = moves.iter().map(|step| step.rest).filter(|&rest| rest != array.rest);
        let formulas = &*self.solver.formulas;
        let nearest_end = nearest_end
            .min_by_key(|&rest| (!formulas.holds_when_empty(rest), formulas.conjuncts(rest).len()));
        let only_direct = nearest_end.filter(|_| moves.len() > MOVES_TRIED);
        for step in moves {
            let is_detour = only_direct.is_some_and(|rest| rest != step.rest);
            let after = OpenArray { rest: step.rest, ..array };
            let Some(history) = array.history else {
                let more = Part::Rule(Goal::MoreItems(self.array_id(after)));
                self.add(&[Part::Rule(Goal::Value(step.value)), more], is_detour);
                continue;
            };
            let Some(strings) = self.few_strings(step.value) else {
                let more = Part::Recall(Goal::MoreItems(
                    self.array_id(OpenArray { stands_in_after: Some(array.rest), ..after }),
                ));
                let rivals = if self.is_of_rivals(array) { history } else { History::default() };
                if let Some(value) = self.unused_value(step.value, rivals) {
                    self.add(&[value, more], is_detour);
                }
                continue;
            };
            for (index, string) in strings.into_iter().enumerate() {
                let history = Some(self.solver.remember(history, string));
                let more = Part::Rule(Goal::MoreItems(self.array_id(OpenArray { history, ..after })));
                let is_last = self.solver.formulas.holds_when_empty(step.rest);
                self.add(&[Part::Rule(Goal::Value(string)), more], is_detour || index > 0 && !is_last);
            }
        }
    }

    /// A formula for each value of `value`, shortest first, if those are a few listed strings.
    fn few_strings(&mut self, value: Formula) -> Option<List> {
        let strings = self.only_strings(value)?;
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
        let array = self.tables.arrays[id];
        let can_close = self.solver.formulas.holds_when_empty(array.rest);
        let (close, comma) =
            (Part::Symbol(self.punctuation.close_array), Part::Symbol(self.punctuation.next_item));
        if can_close {
            self.add(&[close], false);
        }
        if array.stands_in_after.is_none() {
            if !can_close || !self.moves(array).is_empty() {
                let items = Part::Rule(Goal::Items(id));
                self.add(&[comma, items], can_close);
            }
            return;
        }
        // Past its doubt a stand-in forgets the history, so that all share the rules from there on.
        let items = Part::Rule(Goal::Items(self.array_id(OpenArray::new(array.rest))));
        if can_close {
            let moves = self.moves(array);
            // Whatever the latest item was, one of two values is left.
            let solver = &mut self.solver;
            let is_left =
                |step: &Move| solver.formulas.holds_when_empty(step.rest) && solver.count(step.value, 2) == 2;
            if moves.is_empty() {
                return;
            } else if !moves.iter().any(is_left) {
                return self.add(&[DOUBT, comma, items], true);
            }
        }
        match self.next_string(array.rest) {
            Some([quote, rest, more]) => self.add(&[comma, quote, DOUBT, rest, more], can_close),
            None => self.add(&[comma, DOUBT, items], can_close),
        }
    }

    /// The parts of the next item, if it must be a JSON string. Many tokens end in `","`, and with the doubt
    /// after the quote they need not be tried one by one.
    fn next_string(&mut self, rest: Formula) -> Option<[Part; 3]> {
        let (&[step], None) = (&self.solver.item_moves(rest)[..], self.style.spelt.as_ref()) else {
            return None;
        };
        let strings = self.only_strings(step.value).filter(|strings| strings.words.is_empty())?;
        let more = Goal::MoreItems(self.array_id(OpenArray::new(step.rest)));
        let rest = terminal(self.string_rest(strings.others));
        Some([Part::Symbol(self.punctuation.quote), rest, Part::Rule(more)])
    }

    /// The strings that satisfy `value`, if no other kind of value can.
    pub(super) fn only_strings(&mut self, value: Formula) -> Option<Language> {
        let strings = self.solver.only_kind(value, Kind::String)?;
        Some(self.solver.language(Kind::String, strings))
    }

    /// See [`RuleSource::rough_length`](maskwright_grammar::RuleSource::rough_length).
    pub(super) fn rough_items_length(&mut self, id: u32, may_close: bool) -> Option<u32> {
        let array = self.tables.arrays[id];
        if array.rivals.is_some() {
            return None;
        }
        if may_close && self.solver.formulas.holds_when_empty(array.rest) {
            return Some(1);
        }
        let items = array.history.is_none().then(|| self.solver.array_length(array.rest))??;
        Some(items.saturating_add(1))
    }

    pub(super) fn recall_item(&mut self, id: u32, item: Formula) -> u32 {
        let array = self.tables.arrays[id];
        let history = array.history.map(|history| self.solver.remember(history, item));
        let after = OpenArray { history, stands_in_after: None, ..array };
        let after = array.rivals.map_or(after, |rivals| self.after_rival_item(after, rivals, item));
        self.array_id(after)
    }
}
