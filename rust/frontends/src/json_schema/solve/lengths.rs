//! Quick upper bounds on the bytes of the shortest JSON text of a value.
//!
//! A budget must know that each optional key's value could be finished, though few of them are ever written. These
//! sums say so without a rule, and for plain schemas without a key table or a terminal. `None` means that only a search
//! can tell.

use maskwright_grammar::{Expr, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::key_table::KeyTable;
use super::leeway::Extent;
use super::{Key, ObjectState, Solver};
use crate::json_schema::formula::{Formula, Kind, List, Node, mentions};
use crate::json_schema::texts::Text;

/// A comma and a colon, each with a space, and the quotes of the key.
pub(super) const MEMBER_PUNCTUATION: u32 = 6;
/// What a byte of a string can grow to: `\u001f`.
pub(super) const ESCAPE: usize = 6;
/// No object has as many keys as there are words of this many letters.
pub(super) const UNUSED_KEY: u32 = 8;
/// Into how many parts conditions may cut the values of a key before a search is the quicker way.
const MAX_CASES: usize = 16;

#[derive(Default)]
pub(super) struct Lengths {
    of_values: FxHashMap<Formula, Option<u32>>,
    /// By key table.
    of_required: FxHashMap<u32, Option<u32>>,
    of_conditions: FxHashMap<u32, Option<u32>>,
    of_any_value: FxHashMap<u32, Option<u32>>,
    /// By how many values they cover.
    pub extents: FxHashMap<(Formula, u32), Extent>,
    pub text_extents: FxHashMap<(Expr, u32), Extent>,
    pub being_measured: FxHashSet<Formula>,
}

impl Lengths {
    pub fn bytes(&self) -> usize {
        let of_key_tables = self.of_required.len() + self.of_conditions.len() + self.of_any_value.len();
        (self.of_values.len() + of_key_tables + self.extents.len() + self.text_extents.len()) * 24
    }
}

impl Solver<'_> {
    pub fn value_length(&mut self, value: Formula) -> Option<u32> {
        let value = self.formulas.resolved(value);
        let [null, boolean, number, string, array, object] = self.kinds(value);
        let is_integer = number.is_positive() && self.formulas.node(number) == Node::Integer;
        if [null, boolean, number, string].contains(&Formula::TRUE) || is_integer {
            return Some("false".len() as u32);
        }
        if [array, object].iter().any(|&part| self.formulas.holds_when_empty(part)) {
            return Some("[]".len() as u32);
        }
        if let Some(&known) = self.cache.lengths.of_values.get(&value) {
            return known;
        }
        // A value that needs a value like itself is no way to end.
        self.cache.lengths.of_values.insert(value, None);
        let length = with_stack(|| {
            self.string_length(string)
                .or_else(|| self.keywords(Kind::Boolean, boolean).next().map(|word| word.len() as u32))
                .or_else(|| self.array_length(array))
                .or_else(|| self.object_length(object))
                .or_else(|| self.scalar_length(Kind::Number, number))
                .or_else(|| self.scalar_length(Kind::String, string))
                .or_else(|| self.laid_out_length(object))
        });
        self.cache.lengths.of_values.insert(value, length);
        length
    }

    fn string_length(&self, string: Formula) -> Option<u32> {
        let mut min = 0;
        let mut limit = u32::MAX;
        for part in self.formulas.conjuncts(string) {
            match self.formulas.node(part) {
                Node::Listed(words) if part == string && part.is_positive() => {
                    return Some(
                        self.escaped_length(*self.formulas.text_lists[words].first()?).saturating_add(2),
                    );
                }
                Node::Size(size) if part.is_positive() => min = min.max(size),
                Node::Size(size) => limit = limit.min(size),
                _ => return None,
            }
        }
        (min < limit).then(|| min.saturating_add(2))
    }

    /// From the terminal of the numbers or strings, which was mostly made to see that there are any.
    fn scalar_length(&mut self, kind: Kind, formula: Formula) -> Option<u32> {
        let language = self.language(kind, formula);
        let content = match self.formulas.text_lists[language.words].first() {
            Some(&word) => self.escaped_length(word),
            None if kind == Kind::Number => self.exprs.least_length(language.others)?,
            None => self.exprs.least_length(language.others)?.saturating_mul(ESCAPE as u32),
        };
        Some(content.saturating_add(2))
    }

    /// From the key table of some layout of the objects.
    fn laid_out_length(&mut self, object: Formula) -> Option<u32> {
        self.layouts(object).into_iter().find_map(|layout| {
            let start = self.start_object(layout)?;
            Some(self.ending_length(&self.key_table(start.key_table), start)?.saturating_add(1))
        })
    }

    /// Of an array that has at least one item.
    pub fn array_length(&mut self, array: Formula) -> Option<u32> {
        let (item, _) =
            self.as_plain_list(&self.formulas.conjuncts(array)).filter(|list| !list.1.is_empty())?;
        let each = self.value_length(item)?.saturating_add(", ".len() as u32);
        Some(each.saturating_mul(self.largest_minimum(array).max(1)))
    }

    fn object_length(&mut self, object: Formula) -> Option<u32> {
        let parts = self.formulas.conjuncts(object);
        let mut shapes = parts.iter().filter_map(|&part| self.shape(part).filter(|_| part.is_positive()));
        let shape =
            shapes.next().filter(|shape| shape.patterns.is_empty() && shape.names == Formula::TRUE)?;
        if shapes.next().is_some() || !self.spend(parts.len() * (1 + shape.properties.len() / 16)) {
            return None;
        }
        parts.iter().try_fold(0u32, |sum, &part| match self.formulas.node(part) {
            Node::Members(_) if part.is_positive() => Some(sum),
            Node::Property(name, Formula::FALSE) if !part.is_positive() => {
                let &(_, value) =
                    self.formulas.properties[shape.properties].iter().find(|key| key.0 == name)?;
                Some(sum.saturating_add(self.member_length(name, value)?))
            }
            _ => None,
        })
    }

    pub fn member_length_by(&mut self, key_table: &KeyTable, key: Key) -> Option<u32> {
        let value = key_table.value_of(key);
        match key {
            Key::Named(index) => self.member_length(key_table.named[index as usize].name, value),
            Key::OfClass(class) if key_table.classes[class as usize].keys == Expr::ANY_TEXT => {
                Some(self.value_length(value)?.saturating_add(UNUSED_KEY + MEMBER_PUNCTUATION))
            }
            Key::OfClass(_) => None,
        }
    }

    fn member_length(&mut self, name: Text, value: Formula) -> Option<u32> {
        Some(
            self.value_length(value)?
                .saturating_add(self.escaped_length(name))
                .saturating_add(MEMBER_PUNCTUATION),
        )
    }

    /// Of the members that an ending can write from `state`, and the closing brace.
    pub fn ending_length(&mut self, key_table: &KeyTable, state: ObjectState) -> Option<u32> {
        let required = if state.missing == 0 { 1 } else { self.required_length(key_table, state)? };
        if state.rest == Formula::TRUE {
            return Some(required);
        }
        if self.formulas.mentions(state.rest, !mentions::NAMES) {
            return None;
        }
        let known = self.cache.lengths.of_conditions.get(&state.key_table).copied();
        let conditional = known.unwrap_or_else(|| {
            let length = self.conditional_length(key_table);
            *self.cache.lengths.of_conditions.entry(state.key_table).or_insert(length)
        });
        Some(required.saturating_add(conditional?))
    }

    /// Of each member that a condition speaks of, whatever the conditions ask of its value.
    fn conditional_length(&mut self, key_table: &KeyTable) -> Option<u32> {
        let mut cases = FxHashMap::<Text, List>::default();
        for atom in self.atoms(key_table.rest, mentions::NAMES) {
            let Node::Property(name, asked) = self.formulas.node(atom) else { return None };
            // To tell containers apart takes a search, which most texts never come to need.
            if self.kinds(asked)[Kind::Array as usize..]
                .iter()
                .any(|part| ![Formula::TRUE, Formula::FALSE].contains(part))
            {
                return None;
            }
            let values = cases.entry(name).or_insert(List::from_slice(&[key_table.get(name)?.value]));
            *values = self.split_by(values, asked);
            if values.len() > MAX_CASES {
                return None;
            }
        }
        cases.into_iter().try_fold(0u32, |sum, (name, values)| {
            let longest = values
                .into_iter()
                .try_fold(0, |most, value| Some(self.member_length(name, value)?.max(most)));
            Some(sum.saturating_add(longest?))
        })
    }

    /// Of all required members and the closing brace.
    fn required_length(&mut self, key_table: &KeyTable, state: ObjectState) -> Option<u32> {
        if let Some(&known) = self.cache.lengths.of_required.get(&state.key_table) {
            return known;
        }
        let mut required = key_table.named.iter().filter(|named| named.is_required);
        let length = required.try_fold(1u32, |sum, named| {
            Some(sum.saturating_add(self.member_length(named.name, named.value)?))
        });
        *self.cache.lengths.of_required.entry(state.key_table).or_insert(length)
    }

    /// Of the value of any key in the table.
    pub fn longest_value(&mut self, key_table: &KeyTable, state: ObjectState) -> Option<u32> {
        if let Some(&known) = self.cache.lengths.of_any_value.get(&state.key_table) {
            return known;
        }
        let named = key_table.named.iter().map(|named| named.value);
        let values = named.chain(key_table.classes.iter().map(|class| class.value));
        let length = values
            .filter(|&value| value != Formula::FALSE)
            .try_fold(0, |longest, value| Some(self.value_length(value)?.max(longest)));
        *self.cache.lengths.of_any_value.entry(state.key_table).or_insert(length)
    }

    pub(super) fn escaped_length(&self, text: Text) -> u32 {
        let length = |byte| if matches!(byte, ..b' ' | b'"' | b'\\' | 0x7F..) { ESCAPE } else { 1 };
        self.formulas.texts[text].bytes().map(length).sum::<usize>().try_into().unwrap_or(u32::MAX)
    }
}
