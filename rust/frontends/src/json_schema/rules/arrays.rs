//! The rules of arrays.

use maskwright_grammar::Expr;

use super::{DOUBT, Goal, Part, Writer, json_text, terminal};
use crate::json_schema::formula::{Formula, Kind, List};
use crate::json_schema::solve::{History, Language, Move, Moves, ObjectState, Rivals};

/// Unique items from a list of no more strings than this get an alternative each, and need no recall.
const FEW_STRINGS: usize = 16;

/// With more kinds of next item than this, a search for a short ending tries only one that leaves less to
/// satisfy. Trying all would try every set of `contains`.
const MOVES_TRIED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenArray {
    rest: Formula,
    /// The items so far, if they must differ.
    history: Option<History>,
    /// If this is itself an item of a unique array, and has one item so far: the arrays that it must differ from.
    rivals: Option<History>,
    /// Whether this is a stand-in, whose history lacks the latest item.
    is_doubtful: bool,
    /// Whether the rule must list every kind of next item, and not leave most to a detour.
    lists_all: bool,
}

impl OpenArray {
    fn new(rest: Formula) -> Self {
        Self { rest, history: None, rivals: None, is_doubtful: false, lists_all: false }
    }
}

/// Where an item starts that is told from the earlier ones as it is written, and not by ruling them all out at once.
enum AmongRivals {
    Object(ObjectState),
    Array(Move),
}

impl Writer<'_> {
    fn array_id(&mut self, array: OpenArray) -> u32 {
        self.tables.arrays.number(array)
    }

    fn moves(&mut self, array: OpenArray) -> Moves {
        match array.history {
            Some(history) if self.start_among_rivals(array).is_none() => {
                self.solver.unique_moves(array.rest, history)
            }
            _ => self.solver.item_moves(array.rest),
        }
    }

    fn start_among_rivals(&mut self, array: OpenArray) -> Option<AmongRivals> {
        let history =
            array.history.filter(|&history| history != History::default() && self.spelt().is_none())?;
        let object = self.solver.start_of_plentiful_objects(array.rest, history).map(AmongRivals::Object);
        object.or_else(|| self.solver.start_of_plentiful_arrays(array.rest, history).map(AmongRivals::Array))
    }

    /// The next item of `outer`, whose own first item is recalled to find its rivals; and then `more`.
    fn open_rival_array(&mut self, outer: Formula, history: History, first: Move, more: Part) {
        let can_be_empty = self.solver.can_add_empty_array(outer, history);
        if can_be_empty {
            self.add(&[Part::Symbol(self.punctuation.empty_array), more], false);
        }
        let rest = OpenArray { rivals: Some(history), is_doubtful: true, ..OpenArray::new(first.rest) };
        let (open, rest) = (self.punctuation.first_item, Goal::MoreItems(self.array_id(rest)));
        self.add(
            &[Part::Symbol(open), Part::Rule(Goal::Value(first.value)), Part::Recall(rest), more],
            can_be_empty,
        );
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
                let more =
                    Part::Recall(Goal::MoreItems(self.array_id(OpenArray { is_doubtful: true, ..after })));
                match self.start_among_rivals(array) {
                    Some(AmongRivals::Object(start)) => self.open_rival(start, Rivals::all_of(history), more),
                    Some(AmongRivals::Array(first)) => {
                        self.open_rival_array(array.rest, history, first, more)
                    }
                    None => self.add(&[Part::Rule(Goal::Value(step.value)), more], is_detour),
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
        if array.rivals.is_some() {
            if can_close {
                self.add(&[DOUBT, close], false);
            }
            let items = Part::Rule(Goal::Items(self.array_id(OpenArray::new(array.rest))));
            return self.add(&[comma, DOUBT, items], can_close);
        }
        if can_close {
            self.add(&[close], false);
        }
        let items = Part::Rule(Goal::Items(self.array_id(OpenArray { is_doubtful: false, ..array })));
        if !can_close && !array.is_doubtful {
            return self.add(&[comma, items], false);
        }
        let moves = self.moves(array);
        if moves.is_empty() {
            return;
        }
        // Whatever the latest item was, one of two values is left.
        let solver = &mut self.solver;
        let mut is_left_after_any =
            |value, rest| solver.formulas.holds_when_empty(rest) && solver.count(value, 2) == 2;
        if !array.is_doubtful {
            self.add(&[comma, items], can_close);
        } else if !can_close || moves.iter().any(|step| is_left_after_any(step.value, step.rest)) {
            match self.next_string(array, &moves) {
                Some([quote, rest, more]) => self.add(&[comma, quote, DOUBT, rest, more], can_close),
                None => self.add(&[comma, DOUBT, items], can_close),
            }
        } else {
            self.add(&[DOUBT, comma, items], can_close);
        }
    }

    /// The parts of the next item, if it must be a JSON string. Many tokens end in `","`, and with the doubt
    /// after the quote they need not be tried one by one.
    fn next_string(&mut self, array: OpenArray, moves: &Moves) -> Option<[Part; 3]> {
        let ([step], None) = (&moves[..], self.style.spelt.as_ref()) else { return None };
        let strings = self.only_strings(step.value).filter(|strings| strings.words.is_empty())?;
        let more = Goal::MoreItems(self.array_id(OpenArray { rest: step.rest, ..array }));
        let rest = terminal(self.string_rest(strings.others));
        Some([Part::Symbol(self.punctuation.quote), rest, Part::Recall(more)])
    }

    /// The strings that satisfy `value`, if no other kind of value can.
    fn only_strings(&mut self, value: Formula) -> Option<Language> {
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

    /// Whether the item with which `text` ends makes no difference to the bytes `ahead`: they do not begin to
    /// write it again, and there are too many other values for the array to run out.
    pub(super) fn cannot_repeat_item(&mut self, id: u32, text: &mut dyn Iterator<Item = u8>, ahead: &[u8]) -> bool {
        let OpenArray { rest, history: Some(history), rivals: None, .. } = self.tables.arrays[id] else {
            return false;
        };
        if self.style.spelt.is_some() || self.style.is_python() || ahead.contains(&b'\\') {
            return false;
        }
        let mut has_plenty = |kind| self.solver.has_plenty(rest, kind, history, ahead.len() as u32);
        let marks = || ahead.iter().filter(|byte| !byte.is_ascii_whitespace());
        let only_opens = |opening: &[u8]| marks().eq(opening.iter().take(marks().count()));
        if has_plenty(Kind::String) {
            let item = json_text::last_value(text);
            let is_like_item = |rest: &[u8]| rest.len() > 1 && rest.iter().zip(item.bytes()).all(|(&a, b)| a == b);
            return !item.contains('\\') && !(0..ahead.len()).any(|start| is_like_item(&ahead[start..]));
        }
        only_opens(b",[") && has_plenty(Kind::Array)
            || only_opens(b",{\"") && ahead.trim_ascii_end() == ahead && has_plenty(Kind::Object)
    }

    pub(super) fn recall_item(&mut self, id: u32, item: Formula) -> u32 {
        let array = self.tables.arrays[id];
        if let Some(rivals) = array.rivals {
            let rest = self.solver.differing_rest(array.rest, item, rivals);
            return self.array_id(OpenArray::new(rest));
        }
        let history = array.history.map(|history| self.solver.remember(history, item));
        self.array_id(OpenArray { history, is_doubtful: false, ..array })
    }
}
