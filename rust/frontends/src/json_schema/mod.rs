//! JSON Schema, drafts 4 to 2020-12.
//!
//! `read` turns the text into a Boolean `formula`, which is all that compiling does. From then on the parser
//! asks for `rules` as it reaches them, and `solve` works out what each may hold.

mod common;
mod decimal;
mod formats;
mod formula;
mod json;
mod patterns;
mod read;
mod rules;
mod solve;
mod texts;

use maskwright_grammar::{Builder, Symbol};

pub use self::common::common_terminals;
pub(crate) use self::common::template;
use self::formula::Formulas;
use self::rules::{Goal, Punctuation, SchemaRules};
use self::solve::Memory;
use crate::Error;

/// Each schema of a composition has tables of its own, however small it is.
const WORK_OF_EMPTY_TABLES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    /// As in `properties`, with undeclared keys last.
    Declared,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whitespace {
    /// A bounded run between any two tokens.
    Flexible,
    Compact,
    /// One space after each comma and colon.
    Spaced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub key_order: KeyOrder,
    pub whitespace: Whitespace,
    /// Whether an object that lists `properties`, and says nothing of other keys, takes them.
    pub extra_keys: bool,
    /// The URIs and texts of other schemas that `$ref` may name.
    pub documents: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            key_order: KeyOrder::Declared,
            whitespace: Whitespace::Flexible,
            extra_keys: true,
            documents: Vec::new(),
        }
    }
}

/// The JSON texts that satisfy the schema in `text`.
pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol, Error> {
    builder.exprs.work.charge(WORK_OF_EMPTY_TABLES)?;
    let (mut formulas, mut memory) = (Formulas::new(), Memory::new(options));
    let root = read::read(text, options, &mut formulas, &mut memory, builder)?;
    let punctuation = Punctuation::new(options.whitespace, &mut builder.exprs);
    Ok(builder.on_demand(Box::new(SchemaRules::new(formulas, memory, punctuation)), Goal::Value(root).into()))
}
