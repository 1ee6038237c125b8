//! A way of writing values, as symbols that all the schemas which are written in it can share.
//!
//! A raw string has no escapes, so it cannot hold its closer. If the rules merely left such strings out, the
//! solver would still count on them, and `{"const": "a</parameter>"}` would be a dead end. So what a style
//! cannot write is a formula, which is joined to the schema's own: see [`Style::writable`].

use std::sync::Arc;

use maskwright_grammar::{Builder, CharSet, Expr, Exprs, GrammarError, Symbol, UNBOUNDED};

use super::punctuation::{Gaps, Punctuation};
use super::spelling::{GAP, Spelling, Values};
use crate::Error;
use crate::compose::free_text::holding_none;
use crate::compose::row::Row;
use crate::compose::triggered::finished_by;
use crate::json_schema::Whitespace;
use crate::json_schema::formula::{Formula, Formulas, Kind, Node, Shape};

#[derive(Clone)]
pub struct Style {
    /// Of the values that are written as JSON, or as Python.
    pub(super) plain: Punctuation,
    /// The strings that hold no excluded phrase and no delimiter.
    pub(super) strings: Expr,
    pub(super) spelt: Option<Arc<Spelt>>,
}

/// The texts of a [`Spelling`], with their gaps and control tokens.
pub(super) struct Spelt {
    pub spelling: Spelling,
    /// Of the outermost object.
    pub whole: Punctuation,
    /// Of the objects and arrays inside it, under [`Values::Same`]. It reaches from `before_value` through
    /// the end of the value, so that no rule is empty.
    pub nested: Punctuation,
    pub keys: Expr,
    pub key_characters: CharSet,
    pub after_key: Symbol,
    /// By kind, for a value that is written as JSON or Python.
    pub before_value: [Symbol; 6],
    pub after_value: Symbol,
    /// From `before_value` through the opening quote, and from the closing one through the end of the value.
    pub quotes: Vec<(Symbol, Symbol)>,
    pub after_repeated_key: Option<Symbol>,
}

impl Spelt {
    pub fn repeats_keys(&self) -> bool {
        self.after_repeated_key.is_some()
    }
}

impl Style {
    pub fn json(whitespace: Whitespace, exprs: &mut Exprs) -> Self {
        Self { plain: Punctuation::new(whitespace, exprs), strings: Expr::ANY_TEXT, spelt: None }
    }

    /// Without a `spelling` it is JSON. `max_whitespace` bounds flexible whitespace.
    pub fn new(
        spelling: Option<Spelling>,
        excludes: &[String],
        whitespace: Whitespace,
        max_whitespace: Option<u32>,
        builder: &mut Builder,
    ) -> Result<Self, Error> {
        spelling.iter().try_for_each(Spelling::check).map_err(GrammarError::from)?;
        let exprs = &mut builder.exprs;
        let gaps = Gaps::new(whitespace, max_whitespace, exprs);
        let is_python = spelling.as_ref().is_some_and(|spelling| spelling.values == Values::Python);
        let plain = Punctuation::of_literals(gaps, is_python, exprs);

        let delimiters = Vec::from_iter(spelling.iter().flat_map(Spelling::delimiters));
        let phrases = Vec::from_iter(excludes.iter().map(String::as_str).chain(delimiters.iter().copied()));
        let mut strings = holding_none(&phrases, exprs);
        // A string that ends in `"` would be closed a character early by `"""`.
        let endings = exprs.words(delimiters.iter().flat_map(|delimiter| finished_by(delimiter, delimiter)));
        if endings != Expr::NOTHING {
            let closed_early = exprs.concat(Expr::ANY_TEXT, endings);
            strings = exprs.without(strings, closed_early);
        }

        let spelt = spelling.map(|spelling| {
            // The line breaks between tags are the model's own layout, whatever is asked of its JSON.
            let gaps = match whitespace {
                Whitespace::Flexible => gaps,
                _ if spelling.separator.is_empty() => {
                    Gaps::new(Whitespace::Flexible, max_whitespace, &mut builder.exprs)
                }
                _ => Gaps::compact_or_spaced(&mut builder.exprs),
            };
            Arc::new(Spelt::new(spelling, strings, gaps, builder))
        });
        Ok(Self { plain, strings, spelt })
    }

    pub(super) fn is_python(&self) -> bool {
        self.spelt.as_ref().is_some_and(|spelt| spelt.spelling.values == Values::Python)
    }

    /// The values all of whose strings and keys can be written.
    pub(super) fn writable(&self, formulas: &mut Formulas) -> Formula {
        let is_nested = self.spelt.as_ref().is_some_and(|spelt| spelt.spelling.values == Values::Same);
        let keys = self.spelt.as_ref().map_or(self.strings, |spelt| spelt.keys);
        let inner_keys = if is_nested { keys } else { self.strings };
        let mut inner = Formula::TRUE;
        if inner_keys != Expr::ANY_TEXT {
            inner = formulas.atom(Node::Reference(formulas.targets.len() as u32));
            let mut parts = [Formula::TRUE; 6];
            parts[Kind::String as usize] = formulas.matching(self.strings);
            parts[Kind::Array as usize] = formulas.every_item(inner, 0);
            parts[Kind::Object as usize] = members(inner_keys, inner, formulas);
            let target = formulas.by_kind(parts);
            formulas.targets.push(target);
        }
        if keys == inner_keys {
            return inner;
        }
        let outermost = members(keys, inner, formulas);
        formulas.of_kind(Kind::Object, outermost, Formula::FALSE)
    }
}

impl Formulas {
    /// The strings that match `expr`.
    pub(super) fn matching(&mut self, expr: Expr) -> Formula {
        let pattern = self.patterns.add_expr(expr);
        self.atom(Node::Pattern(pattern))
    }
}

/// The objects whose keys match `keys`, and whose values satisfy `value`.
fn members(keys: Expr, value: Formula, formulas: &mut Formulas) -> Formula {
    let names = formulas.matching(keys);
    let names = formulas.of_kind(Kind::String, names, Formula::TRUE);
    formulas.members(Shape { additional: value, names, lists_keys: false, ..Shape::CLOSED })
}

/// Makes one symbol of several texts, in which `{gap}` is whitespace.
struct Texts<'a> {
    gaps: Gaps,
    builder: &'a mut Builder,
}

impl Texts<'_> {
    fn row(&mut self, parts: &[&str]) -> Row {
        // Two gaps in a row would be ambiguous, and twice as long.
        let joined = parts.concat();
        let (texts, mut rows) = (Vec::from_iter(joined.split(GAP)), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            if index == 1 || (index > 1 && !texts[index - 1].is_empty()) {
                rows.push(Symbol::Terminal(self.gaps.any).into());
            }
            rows.push(Row::marker(text, self.builder));
        }
        rows.into_iter().collect()
    }

    fn symbol(&mut self, parts: &[&str]) -> Symbol {
        self.row(parts).symbol(self.builder)
    }

    /// From the end of one member or item, which ends in `before`, through the start of the next.
    fn separating(&mut self, before: &str, separator: &str, next: &str) -> Symbol {
        let space = if separator.is_empty() { Expr::EMPTY } else { self.gaps.after_separator };
        let rows = [self.row(&[before, GAP, separator]), Symbol::Terminal(space).into(), self.row(&[next])];
        Row::from_iter(rows).symbol(self.builder)
    }
}

impl Spelt {
    fn new(spelling: Spelling, strings: Expr, gaps: Gaps, builder: &mut Builder) -> Self {
        let key_characters = spelling.key_characters();
        let keys = keys(&spelling, &key_characters, strings, &mut builder.exprs);
        let mut texts = Texts { gaps, builder };
        let Spelling { open, close, separator, before_key, .. } = &spelling;
        let gap_if = |text: &str| if text.is_empty() { "" } else { GAP };
        let end = [gap_if(spelling.value_end()), spelling.value_end()].concat();
        let before = |kind: Kind| spelling.before_value[kind as usize].as_str();

        let whole = Punctuation {
            empty_object: texts.symbol(&[open, GAP, close]),
            first_key: texts.symbol(&[open, GAP, before_key]),
            next_key: texts.separating("", separator, before_key),
            close_object: texts.symbol(&[GAP, close]),
            ..Punctuation::NONE
        };
        let mut nested = Punctuation::NONE;
        if spelling.values == Values::Same {
            let Spelling { open_array, close_array, before_item, .. } = &spelling;
            let (object, array, item_end) = (before(Kind::Object), before(Kind::Array), spelling.item_end());
            nested = Punctuation {
                empty_object: texts.symbol(&[object, GAP, open, GAP, close, &end]),
                first_key: texts.symbol(&[object, GAP, open, GAP, before_key]),
                close_object: texts.symbol(&[GAP, close, &end]),
                empty_array: texts.symbol(&[array, GAP, open_array, GAP, close_array, &end]),
                first_item: texts.symbol(&[array, GAP, open_array, gap_if(before_item), before_item]),
                // An item without a tag begins with its value's own gap.
                next_item: if before_item.is_empty() && gaps.any == gaps.after_separator {
                    texts.symbol(&[GAP, separator])
                } else {
                    texts.separating(&item_end, separator, before_item)
                },
                close_array: texts.symbol(&[&item_end, GAP, close_array, &end]),
                ..whole
            };
        }

        let around_scalar = if spelling.has_bare_scalars() { "" } else { GAP };
        let mut before_value = [Symbol::Doubt; 6];
        for (index, text) in spelling.before_value.iter().enumerate() {
            let same = spelling.before_value[..index].iter().position(|earlier| earlier == text);
            before_value[index] =
                same.map_or_else(|| texts.symbol(&[text, around_scalar]), |same| before_value[same]);
        }
        let quotes = spelling.quotes.iter().map(|(open, close)| {
            let end = if close.is_empty() { spelling.value_end() } else { &end };
            (texts.symbol(&[before(Kind::String), gap_if(open), open]), texts.symbol(&[close, end]))
        });
        Self {
            quotes: quotes.collect(),
            after_key: texts.symbol(&[&spelling.after_key]),
            after_value: texts.symbol(&[if around_scalar.is_empty() { spelling.value_end() } else { &end }]),
            after_repeated_key: spelling.after_repeated_key().map(|rest| texts.symbol(&[rest])),
            whole,
            nested,
            keys,
            key_characters,
            before_value,
            spelling,
        }
    }
}

/// The keys that a reader gets back as they were: it trims them, and must not take one for a closing tag.
fn keys(spelling: &Spelling, characters: &CharSet, strings: Expr, exprs: &mut Exprs) -> Expr {
    let edges = characters.difference(&CharSet::of(" "));
    let closing =
        spelling.value_end().strip_prefix(&spelling.before_key).filter(|_| !spelling.before_key.is_empty());
    let first =
        edges.difference(&CharSet::of(&String::from_iter(closing.and_then(|rest| rest.chars().next()))));
    let [first, middle, last] = [&first, characters, &edges].map(|set| exprs.class(set));
    let middle = exprs.repeat(middle, 0, UNBOUNDED);
    let rest = exprs.concat(middle, last);
    let rest = exprs.optional(rest);
    let keys = exprs.concat(first, rest);
    exprs.and(&[keys, strings])
}
