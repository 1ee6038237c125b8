//! JSON Schema, drafts 4 to 2020-12.
//!
//! `read` turns the text into a Boolean `formula`, which is all that compiling does. From then on the parser
//! asks for `rules` as it reaches them, and `solve` works out what each may hold.

mod common;
mod decimal;
mod formats;
mod formula;
pub(crate) mod json;
pub mod options;
mod patterns;
mod read;
mod rules;
mod solve;
mod texts;

use maskwright_grammar::{Builder, Symbol};

pub use self::common::common_terminals;
pub(crate) use self::common::template;
use self::formula::Formulas;
use self::options::{KeyOrder, Options, Whitespace};
pub(crate) use self::read::parse;
pub use self::rules::{Spelling, Values};
pub(crate) use self::rules::{Style, push_string_rest};
use self::solve::SolverCache;
use crate::Error;

/// Each schema of a composition has tables of its own, however small it is.
const WORK_OF_EMPTY_TABLES: usize = 1000;

/// The JSON texts that satisfy the schema in `text`.
pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol, Error> {
    lower_in(Style::json(options.whitespace, &mut builder.exprs), text, options, builder)
}

/// The same values, written in `style`.
pub(crate) fn lower_in(
    style: Style,
    text: &str,
    options: &Options,
    builder: &mut Builder,
) -> Result<Symbol, Error> {
    builder.exprs.work.charge(WORK_OF_EMPTY_TABLES)?;
    let (mut formulas, mut cache) = (Formulas::new(), SolverCache::new(options));
    let root = read::read(text, options, &mut formulas, &mut cache, builder)?;
    rules::lower(root, formulas, cache, style, builder)
}
