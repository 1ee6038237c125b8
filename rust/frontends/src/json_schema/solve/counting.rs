//! How many different values satisfy a formula, which is what `uniqueItems` can run out of.

use maskwright_grammar::{Expr, with_stack};

use super::key_table::KeyTable;
use super::selection::Search;
use super::{History, Key, Language, ObjectState, Solver, numbers};
use crate::json_schema::decimal::Decimal;
use crate::json_schema::formula::{Formula, Kind};

impl Solver<'_> {
    /// The count, or `cap` if it is more. Arrays that have many options, or unique items under conditions, may be counted too low.
    pub fn count(&mut self, value: Formula, cap: u32) -> u32 {
        if !self.is_satisfiable(value) {
            return 0;
        }
        if let Some(&known) = self.cache.counts.get(&(value, cap)) {
            return known;
        }
        // A value that can hold a value like itself has no end of forms.
        if !self.cache.being_counted.insert(value) {
            return cap;
        }
        let mut total = 0u32;
        for (kind, formula) in Kind::ALL.into_iter().zip(self.kinds(value)) {
            if total < cap && formula != Formula::FALSE {
                total = total.saturating_add(with_stack(|| self.count_kind(kind, formula, cap)));
            }
        }
        self.cache.being_counted.remove(&value);
        *self.cache.counts.entry((value, cap)).or_insert(total.min(cap))
    }

    /// The same for the values that are not in `history`.
    pub(super) fn count_unused(&mut self, value: Formula, history: History, cap: u32) -> u32 {
        let unused = self.unused(value, history);
        let count = self.count(unused, cap);
        if count == cap || self.kinds(value)[Kind::Array as usize..] == [Formula::FALSE; 2] {
            return count;
        }
        // Less some values, containers may be counted too low, and an array would stop short of what it was promised.
        let mut left = self.count(value, cap_above(cap.saturating_add(self.length_of(history))));
        let mut search = Search::All(history);
        while let Some((used, _)) = self.next_value(&mut search) {
            let both = self.formulas.and(&[value, used]);
            left = left.saturating_sub(u32::from(self.is_satisfiable(both)));
        }
        left.clamp(count, cap)
    }

    fn count_kind(&mut self, kind: Kind, formula: Formula, cap: u32) -> u32 {
        match kind {
            Kind::Null | Kind::Boolean => self.keywords(kind, formula).count() as u32,
            _ if formula == Formula::TRUE => cap,
            Kind::String => {
                match self.language(kind, formula) {
                    Language { words, others: Expr::NOTHING } => return words.len() as u32,
                    Language { others, .. } if self.exprs.is_endless(others) => return cap,
                    _ => {}
                }
                let values = self.expr(kind, formula);
                self.few_texts(values, cap as usize).map_or(cap, |texts| texts.len() as u32)
            }
            Kind::Number => self.count_numbers(formula, cap),
            Kind::Array => {
                let starts = self.array_starts(formula).into_iter();
                starts.map(|(start, unique)| self.count_arrays(start, unique, cap)).max().unwrap_or(0)
            }
            Kind::Object => {
                let starts = self.object_starts(formula);
                // Layouts may overlap, so several are counted as one.
                let start =
                    if starts.len() > 1 { self.start_object(formula) } else { starts.first().copied() };
                start.map_or(1, |start| self.count_objects(&self.key_table(start.key_table), start, cap))
            }
        }
    }

    fn count_numbers(&mut self, formula: Formula, cap: u32) -> u32 {
        let language = self.numbers_without_exponent(formula);
        let mut spellings = Vec::new();
        if language.others != Expr::NOTHING {
            let parts = [language.others, numbers::canonical(self.exprs)];
            let canonical = self.exprs.and(&parts);
            let Some(few) = self.few_texts(canonical, cap as usize) else { return cap };
            spellings = few;
        }
        let listed = self.formulas.text_lists[language.words].iter().map(|&word| &self.formulas.texts[word]);
        let texts = listed.chain(spellings.iter().map(String::as_str));
        let texts = texts.take_while(|text| self.exprs.work.spend(2 + text.len() / 16));
        let mut values: Vec<_> = texts.map(|text| Decimal::parse(text).to_string()).collect();
        values.sort_unstable();
        values.dedup();
        values.len() as u32
    }

    /// The arrays whose items differ from each other and from so many values that are `taken`. `None` if `array`
    /// asks more than a size, and the same of each item.
    pub(super) fn count_unique_lists(&mut self, array: Formula, taken: u32, cap: u32) -> Option<u32> {
        let (item, sizes) = self.as_plain_list(&self.formulas.conjuncts(array))?;
        let enough = cap_above(cap.saturating_add(taken).saturating_add(sizes.start));
        let values = self.count(item, enough).saturating_sub(taken);
        if sizes.is_empty() || sizes.start > values {
            return Some(0);
        }
        let (mut total, mut of_size) = (0u32, 1u32);
        for size in (0..sizes.end).take_while(|&size| size <= values) {
            if of_size >= cap {
                return Some(cap);
            }
            total = total.saturating_add(if size < sizes.start { 0 } else { of_size });
            of_size = of_size.saturating_mul(values - size);
        }
        Some(total.min(cap))
    }

    pub(super) fn count_arrays(&mut self, array: Formula, unique: bool, cap: u32) -> u32 {
        if unique && let Some(count) = self.count_unique_lists(array, 0, cap) {
            return count;
        }
        let mut total = u32::from(self.formulas.holds_when_empty(array));
        if total >= cap || !self.spend(16) {
            return cap;
        }
        let moves =
            if unique { self.unique_moves(array, History::default()) } else { self.item_moves(array) };
        // As with values, an array that can come back to a state has no end of forms.
        if !self.cache.being_counted.insert(array) {
            return cap;
        }
        for step in moves {
            let firsts = self.count(step.value, cap);
            let wanted = cap.saturating_sub(total).div_ceil(firsts.max(1));
            let endings = if unique || wanted <= 1 {
                1
            } else {
                with_stack(|| self.count_arrays(step.rest, false, wanted))
            };
            total = total.saturating_add(firsts.saturating_mul(endings));
        }
        self.cache.being_counted.remove(&array);
        total
    }

    /// Takes the keys in the table's order, so that each object is counted once.
    pub(super) fn count_objects(&mut self, key_table: &KeyTable, state: ObjectState, cap: u32) -> u32 {
        let mut total = u32::from(self.can_close(state));
        let named = key_table.named.len() as u32;
        let barrier = self.first_missing(key_table, state);
        for index in state.next..barrier.map_or(named, |barrier| barrier + 1) {
            for step in self.moves_skipping(key_table, state, Key::Named(index), index, usize::MAX) {
                if total >= cap || !self.spend(16) {
                    return cap;
                }
                let firsts = self.count(step.value, cap);
                let after =
                    ObjectState { rest: step.rest, ..key_table.counted(state, Key::Named(index), index + 1) };
                let wanted = (cap - total).div_ceil(firsts.max(1));
                let endings =
                    if wanted == 1 { 1 } else { with_stack(|| self.count_objects(key_table, after, wanted)) };
                total = total.saturating_add(firsts.saturating_mul(endings));
            }
        }
        let mut classes = (0..key_table.classes.len() as u32).map(Key::OfClass);
        let is_open = barrier.is_none()
            && classes.any(|key| !self.moves_skipping(key_table, state, key, named, 1).is_empty());
        if is_open { cap } else { total }
    }
}

/// More than `count + 1`, and the same for most counts, since counts are memoised by their cap.
pub(super) fn cap_above(count: u32) -> u32 {
    count.saturating_add(2).checked_next_power_of_two().unwrap_or(u32::MAX)
}
