//! JSON Schema, drafts 4 to 2020-12.
//!
//! `read` turns the text into a Boolean `formula`, which is all that compiling does. From then on the parser
//! asks for `rules` as it reaches them, and `solve` works out what each may hold.

mod common;
mod decimal;
mod formats;
mod formula;
mod json;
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
use self::rules::{Goal, Punctuation, SchemaRules};
use self::solve::SolverCache;
use crate::Error;

/// Each schema of a composition has tables of its own, however small it is.
const WORK_OF_EMPTY_TABLES: usize = 1000;

/// The JSON texts that satisfy the schema in `text`.
pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol, Error> {
    builder.exprs.work.charge(WORK_OF_EMPTY_TABLES)?;
    let (mut formulas, mut cache) = (Formulas::new(), SolverCache::new(options));
    let root = read::read(text, options, &mut formulas, &mut cache, builder)?;
    let punctuation = Punctuation::new(options.whitespace, &mut builder.exprs);
    Ok(builder.on_demand(Box::new(SchemaRules::new(formulas, cache, punctuation)), Goal::Value(root).into()))
}
