//! How a model writes the arguments of a call, where it does not write JSON. It is plain data.

use maskwright_grammar::CharSet;

use crate::compose::row::common_prefix;

/// Stands for optional whitespace in a spelling's texts.
pub const GAP: &str = "{gap}";
/// Stands for a member's key in [`Spelling::after_value`].
const KEY: &str = "{key}";

/// How a value is written inside a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Values {
    #[default]
    Json,
    /// As a Python literal, or as JSON.
    Python,
    /// In the spelling itself, at every depth.
    Same,
}

/// An object is `open`, its members with `separator` between them, and `close`. A member is `before_key`, the
/// key, `after_key`, `before_value`, the value and `after_value`.
///
/// Whitespace may stand around members, and around any value but a bare string. In `after_key` and
/// `before_value`, `{gap}` stands for more of it. The spelling of a control token stands for that token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    pub open: String,
    pub close: String,
    pub separator: String,
    pub before_key: String,
    pub after_key: String,
    /// For null, a Boolean, a number, a string, an array and an object.
    pub before_value: [String; 6],
    /// `{key}` stands for the member's key.
    pub after_value: String,
    /// The texts around a string that has no escapes. Two empty ones leave it bare. With no pair, a string is
    /// written as `values` says.
    pub quotes: Vec<(String, String)>,
    /// A reader drops this once from each end of a bare string, if it is there.
    pub padding: String,
    pub values: Values,
    /// Whether a member's own value may also be `True`, `False` or `None`.
    pub python_keywords: bool,
    /// Under [`Values::Same`] an array is `open_array`, its items with `separator` between them, and
    /// `close_array`. An item is `before_item`, `before_value`, the value and `after_value` with `item_key`.
    pub open_array: String,
    pub close_array: String,
    pub before_item: String,
    pub item_key: String,
}

impl Spelling {
    /// Says why no reader could tell where a key or a value ends, if that is so.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let is_mark = |character: char| !character.is_alphanumeric() && !character.is_whitespace();
        let has_end = !self.value_end().is_empty();
        let is_quoted = |(open, close): &(String, String)| !open.is_empty() && !close.is_empty();
        if !self.after_key.replace(GAP, "").trim_start().starts_with(is_mark) {
            Err("after_key must begin with punctuation")
        } else if !self.before_key.is_empty() && !self.before_key.ends_with(is_mark) {
            Err("before_key must be empty, or end in punctuation")
        } else if !has_end && self.separator.is_empty() {
            Err("members need an after_value or a separator")
        } else if !self.quotes.iter().all(|pair| is_quoted(pair) || (has_end && *pair == Default::default()))
        {
            Err("a string needs a quote on each side, or else none and an after_value")
        } else if self.values == Values::Same && !self.can_nest() {
            Err("nested values need quotes, and either brackets or tags around members and items")
        } else {
            Ok(())
        }
    }

    fn can_nest(&self) -> bool {
        let brackets = [&self.open, &self.close, &self.open_array, &self.close_array];
        let has_tags = !self.element_start().is_empty() && !self.value_end().is_empty();
        let is_bracketed = brackets.iter().all(|text| !text.is_empty()) && self.before_item.is_empty();
        !self.quotes.is_empty() && (has_tags || (is_bracketed && self.after_value.is_empty()))
    }

    /// Whether a value of any kind can be written outside an object.
    pub(super) fn stands_alone(&self) -> bool {
        self.values == Values::Same && self.after_value.is_empty()
    }

    /// Whether, at any depth, only its text tells a number from a string. Whitespace would be part of that.
    pub(super) fn has_bare_scalars(&self) -> bool {
        self.values == Values::Same
            && self.quotes.contains(&Default::default())
            && self.before_value.iter().all(|text| *text == self.before_value[0])
    }

    /// What ends each value: `after_value`, up to the key.
    pub(super) fn value_end(&self) -> &str {
        self.after_value.split_once(KEY).map_or(&self.after_value, |(end, _)| end)
    }

    /// The rest of `after_value`, if it repeats the key.
    pub(super) fn after_repeated_key(&self) -> Option<&str> {
        self.after_value.split_once(KEY).map(|(_, rest)| rest)
    }

    /// What follows [`Self::value_end`] after an item.
    pub(super) fn item_end(&self) -> String {
        self.after_repeated_key().map_or(String::new(), |rest| format!("{}{rest}", self.item_key))
    }

    /// What a nested member and an item both begin with.
    pub(super) fn element_start(&self) -> &str {
        if self.values == Values::Same { common_prefix(&self.before_key, &self.before_item) } else { "" }
    }

    /// The texts that a reader would take for the start or the end of a string.
    pub(super) fn delimiters(&self) -> impl Iterator<Item = &str> {
        let quotes = self.quotes.iter().flat_map(|(open, close)| [&**open, close]);
        quotes.chain([self.value_end(), self.element_start()]).filter(|text| !text.is_empty())
    }

    /// What a key is made of, so that a reader finds both of its ends.
    pub(super) fn key_characters(&self) -> CharSet {
        let after = self.after_key.replace(GAP, "");
        let marks: String =
            self.before_key.chars().last().into_iter().chain(after.trim().chars().next()).collect();
        let allowed = if self.before_key.is_empty() {
            let ranges = [('0', '9'), ('A', 'Z'), ('a', 'z'), ('\u{A1}', char::MAX)];
            let names = CharSet::new(ranges.map(|(lo, hi)| (lo.into(), hi.into())));
            names.union(&CharSet::of(if self.values == Values::Python { "_-.$@" } else { "_-.$@/#+* " }))
        } else {
            CharSet::range(' ', char::MAX)
        };
        allowed.difference(&CharSet::of(&marks))
    }
}
