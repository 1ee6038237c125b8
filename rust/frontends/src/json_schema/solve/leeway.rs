//! How long values get when they must differ from each other.
//!
//! A budget prices each missing item of a unique array as its shortest unused value, though only one of them can have
//! that. Under `"a" | [a-z]{40}` the second is forty times as long. These bounds cover the first so many values.

use std::collections::BTreeMap;

use maskwright_grammar::{Expr, Leeway, with_stack};

use super::counting::cap_above;
use super::key_table::KeyTable;
use super::lengths::{ESCAPE, MEMBER_PUNCTUATION, UNUSED_KEY};
use super::{History, Key, ObjectState, Solver, numbers};
use crate::json_schema::formula::{Formula, Kind, List, Node};

/// How many states of a terminal are looked at before a looser bound will do.
const MAX_STATES: usize = 300;

/// The bytes of some values.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    /// Of the keys and punctuation that they all have, and that any price has counted.
    shared: u32,
    /// Of the rest of the shortest, roughly.
    least: u32,
    /// No fewer than of the rest of the longest.
    most: u32,
    /// A value can hold a value like itself, which `most` leaves out.
    nests: bool,
}

impl Extent {
    fn between(least: u32, most: u32) -> Self {
        Self { least, most, ..Self::default() }
    }

    fn shared(bytes: u32) -> Self {
        Self { shared: bytes, ..Self::default() }
    }

    fn then(self, other: Self) -> Self {
        Self {
            shared: self.shared.saturating_add(other.shared),
            least: self.least.saturating_add(other.least),
            most: self.most.saturating_add(other.most),
            nests: self.nests || other.nests,
        }
    }

    fn or(self, other: Self) -> Self {
        let [one, other] = [self, other].map(|it| Self::between(it.least, it.most.saturating_add(it.shared)));
        Self {
            nests: self.nests || other.nests,
            ..Self::between(one.least.min(other.least), one.most.max(other.most))
        }
    }

    fn times(self, least: u32, most: u32) -> Self {
        let optional = self.shared.saturating_mul(most - least);
        Self {
            shared: self.shared.saturating_mul(least),
            least: self.least.saturating_mul(least),
            most: self.most.saturating_mul(most).saturating_add(optional),
            ..self
        }
    }

    /// An ending that needs so many `values` may make each differ one level deeper than the one before.
    fn nested(self, values: u32) -> Self {
        if self.nests { self.times(1, values.saturating_add(1)) } else { self }
    }

    fn spread(self) -> u32 {
        self.most - self.least
    }
}

impl From<Extent> for Leeway {
    fn from(extent: Extent) -> Self {
        Self { most: extent.most, spread: extent.spread(), knock_on: 0 }
    }
}

impl Solver<'_> {
    /// Of the next item of an array that is to satisfy `rest` after those of `history`, or of all that it lacks.
    pub fn item_leeway(&mut self, rest: Formula, history: History, of_all: bool) -> Leeway {
        let (values, enough) = self.partition(rest);
        let count = cap_above(self.length_of(history).saturating_add(enough));
        let mut leeway = Leeway::from(self.widest(&values, count).nested(enough));
        if of_all && enough > 1 {
            // An ending finds containers part by part, so it can miss a short one that a token would have shown it.
            let containers: List = values
                .iter()
                .flat_map(|&value| [Kind::Array, Kind::Object].map(|kind| self.only(kind, value)))
                .collect();
            leeway.knock_on = containers
                .iter()
                .map(|&value| self.extent(value, count).nested(enough).spread())
                .max()
                .unwrap_or(0);
            leeway.most = leeway.most.saturating_mul(enough);
        }
        leeway
    }

    /// Of the undeclared key that has led to `state`.
    pub fn key_leeway(&mut self, state: ObjectState, class: u32) -> Leeway {
        let key_table = self.key_table(state.key_table);
        let keys = key_table.classes[class as usize].keys;
        if keys == Expr::ANY_TEXT {
            return Extent::between(0, UNUSED_KEY).into();
        }
        let taken = self.length_of(state.history) + key_table.named.len() as u32;
        let count = cap_above(taken.saturating_add(self.largest_minimum(state.rest)));
        self.text_extent(Kind::String, keys, count).into()
    }

    /// Of the member that has led to `state`, among the objects of `rivals`. Until its key is known, the state cannot
    /// say whether an extra member is needed.
    pub fn member_leeway(&mut self, state: ObjectState, rivals: History, lacks_key: bool) -> Leeway {
        let knock_on =
            self.object_extent(state, cap_above(self.length_of(rivals)), lacks_key).nested(1).spread();
        Leeway { knock_on, ..Leeway::default() }
    }

    /// Of the item that has led to `rest`, among the arrays of `rivals`.
    pub fn rival_item_leeway(&mut self, rest: Formula, rivals: History) -> Leeway {
        let knock_on = self.array_extent(rest, false, cap_above(self.length_of(rivals))).nested(1).spread();
        Leeway { knock_on, ..Leeway::default() }
    }

    fn widest(&mut self, values: &[Formula], count: u32) -> Extent {
        values.iter().map(|&value| self.extent(value, count)).reduce(Extent::or).unwrap_or_default()
    }

    /// Of the `count` values that an ending takes first.
    fn extent(&mut self, value: Formula, count: u32) -> Extent {
        let value = self.formulas.resolved(value);
        if let Some(&known) = self.cache.lengths.extents.get(&(value, count)) {
            return known;
        }
        if !self.cache.lengths.being_measured.insert(value) {
            return Extent { nests: true, ..Extent::default() };
        }
        let kinds = Kind::ALL.into_iter().zip(self.kinds(value));
        let extents = kinds.filter_map(|(kind, part)| with_stack(|| self.extent_of_kind(kind, part, count)));
        let extent = extents.reduce(Extent::or).unwrap_or_default();
        self.cache.lengths.being_measured.remove(&value);
        self.cache.lengths.extents.insert((value, count), extent);
        extent
    }

    fn extent_of_kind(&mut self, kind: Kind, formula: Formula, count: u32) -> Option<Extent> {
        let is_integer = formula.is_positive() && self.formulas.node(formula) == Node::Integer;
        let around_a_number = |bytes| Some(Extent::between(1, count.ilog10() + 1 + bytes));
        match kind {
            _ if formula == Formula::FALSE => None,
            Kind::Null | Kind::Boolean => Some(Extent::between(1, "false".len() as u32)),
            Kind::Number if formula == Formula::TRUE || is_integer => around_a_number(0),
            Kind::String | Kind::Array if formula == Formula::TRUE => around_a_number(2),
            Kind::Object if formula == Formula::TRUE => around_a_number(r#"{"": }"#.len() as u32),
            Kind::Number | Kind::String => self.scalar_extent(kind, formula, count),
            Kind::Array => {
                let starts = self.array_starts(formula).into_iter();
                starts.map(|(start, unique)| self.array_extent(start, unique, count)).reduce(Extent::or)
            }
            Kind::Object => {
                let starts = self.object_starts(formula).into_iter();
                starts.map(|start| self.object_extent(start, count, true)).reduce(Extent::or)
            }
        }
    }

    fn scalar_extent(&mut self, kind: Kind, formula: Formula, count: u32) -> Option<Extent> {
        let language = match kind {
            Kind::Number => self.numbers_without_exponent(formula),
            _ => self.language(kind, formula),
        };
        self.spend(language.words.len());
        // Of two words that are equally long, one may take many times the tokens of the other.
        let words = self.formulas.text_lists[language.words].iter().map(|&word| self.escaped_length(word));
        let words = words.max().map(|most| Extent::between(0, most));
        let others =
            (language.others != Expr::NOTHING).then(|| self.text_extent(kind, language.others, count));
        let quotes = Extent::shared(if kind == Kind::String { 2 } else { 0 });
        Some(words.into_iter().chain(others).reduce(Extent::or)?.then(quotes))
    }

    /// Of the `count` shortest strings or numbers of `expr`, or of all if it has fewer.
    fn text_extent(&mut self, kind: Kind, expr: Expr, count: u32) -> Extent {
        if let Some(&known) = self.cache.lengths.text_extents.get(&(expr, count)) {
            return known;
        }
        let one_spelling = if kind == Kind::Number { numbers::canonical(self.exprs) } else { Expr::ANY_TEXT };
        let start = self.exprs.and(&[expr, one_spelling]);
        // How many prefixes lead to a state in so many bytes, in the order of the fewest bytes that they can end in.
        let mut prefixes = BTreeMap::from([((0, 0, start), 1u32)]);
        let (mut extent, mut found, mut longest_prefix) = (None, 0u32, 0);
        for visited in 1.. {
            if visited % MAX_STATES == 0
                && prefixes.values().copied().fold(found, u32::saturating_add) >= count
            {
                // Each prefix can be finished.
                let terminal = if kind == Kind::Number { expr } else { self.quoted(expr) };
                extent = Some(Extent::between(
                    0,
                    self.exprs.completion_bound(terminal).saturating_add(longest_prefix),
                ));
                break;
            }
            let Some(((_, bytes, state), ways)) =
                prefixes.pop_first().filter(|_| found < count && self.spend(4))
            else {
                break;
            };
            if self.exprs.is_nullable(state) {
                found = found.saturating_add(ways);
                extent = extent.into_iter().chain([Extent::between(bytes, bytes)]).reduce(Extent::or);
            }
            for edge in self.exprs.edges(state).to_vec() {
                let ascii =
                    (edge.lo.max(0x20)..=edge.hi.min(0x7E)).filter(|code| ![0x22, 0x5C].contains(code));
                let (characters, bytes) = match ascii.count() as u32 {
                    0 => (edge.hi - edge.lo + 1, bytes + 2 * ESCAPE as u32),
                    plain => (plain, bytes + 1),
                };
                longest_prefix = bytes.max(longest_prefix);
                let fewest = bytes.saturating_add(self.exprs.length_bounds(edge.to).0);
                let onward = prefixes.entry((fewest, bytes, edge.to)).or_default();
                *onward = onward.saturating_add(ways.saturating_mul(characters));
            }
        }
        *self.cache.lengths.text_extents.entry((expr, count)).or_insert(extent.unwrap_or_default())
    }

    fn array_extent(&mut self, array: Formula, unique: bool, count: u32) -> Extent {
        let (values, enough) = self.partition(array);
        let count = cap_above(count.saturating_add(enough));
        let item = self.widest(&values, count).then(Extent::shared(", ".len() as u32));
        // Where the items run out, only more of them make a new array.
        let counts: Vec<_> = values.iter().map(|&value| self.count(value, count)).collect();
        let more = match counts.iter().all(|&found| found == count) {
            true => 0,
            false if unique => counts.into_iter().fold(0, u32::saturating_add).min(count),
            false => count,
        };
        let sizes = self.as_plain_list(&self.formulas.conjuncts(array)).map_or(0..u32::MAX, |list| list.1);
        let most = enough.saturating_add(more).min(sizes.end.saturating_sub(1));
        item.times(sizes.start, most.max(sizes.start)).then(Extent::shared("[]".len() as u32))
    }

    /// An ending writes the required members, and goes on to others only when those have run out.
    fn object_extent(&mut self, state: ObjectState, count: u32, may_need_extra: bool) -> Extent {
        let key_table = self.key_table(state.key_table);
        let named = (state.next..key_table.named.len() as u32)
            .filter(|&index| !self.has_seen(state, index))
            .map(Key::Named);
        let (required, optional): (Vec<_>, Vec<_>) =
            named.chain((0..key_table.classes.len() as u32).map(Key::OfClass)).partition(
                |&key| matches!(key, Key::Named(index) if key_table.named[index as usize].is_required),
            );
        let mut has_plenty = |key: &Key| self.count(key_table.value_of(*key), count) == count;
        let others = match state.rest {
            Formula::TRUE if !may_need_extra || required.iter().any(&mut has_plenty) => &[],
            Formula::TRUE => {
                optional.iter().find(|key| has_plenty(key)).map_or(&optional[..], std::slice::from_ref)
            }
            _ => &optional[..],
        };
        let mut extent = Extent::shared("{}".len() as u32);
        for &key in &required {
            extent = extent.then(self.member_extent(&key_table, key, count));
        }
        for &key in others {
            let times =
                if matches!(key, Key::OfClass(_)) { self.largest_minimum(state.rest).max(1) } else { 1 };
            extent = extent.then(self.member_extent(&key_table, key, count).times(0, times));
        }
        extent
    }

    fn member_extent(&mut self, key_table: &KeyTable, key: Key, count: u32) -> Extent {
        let name = match key {
            Key::Named(index) => Extent::shared(self.escaped_length(key_table.named[index as usize].name)),
            Key::OfClass(class) => {
                self.text_extent(Kind::String, key_table.classes[class as usize].keys, count)
            }
        };
        name.then(Extent::shared(MEMBER_PUNCTUATION)).then(self.extent(key_table.value_of(key), count))
    }
}
