//! Lark's notation, read as its Earley parser with the `dynamic_complete` lexer reads it.

mod definitions;
mod expand;
mod library;
pub mod options;
mod parse;
mod product;
mod syntax;
mod terminals;

use maskwright_grammar::{Builder, Symbol};

use crate::Error;
use crate::source::Fault;
use definitions::Definitions;
use expand::Expanded;
use options::Options;
use terminals::Terminals;

/// The texts of the start rule.
pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol, Error> {
    lower_from(text, &options.start, builder).map_err(|fault| fault.in_source(text))
}

fn lower_from(text: &str, start: &str, builder: &mut Builder) -> Result<Symbol, Fault> {
    let parse::Parsed { syntax, statements, mut tree, mut warnings } = parse::parse(text, builder)?;
    let definitions = Definitions::new(&syntax, statements, &mut tree, &mut builder.exprs.work)?;
    let Expanded { mut terms, rules, uses, ignored, mut loops } =
        expand::expand(&syntax, &definitions, start, &mut tree, &mut warnings, &mut builder.exprs.work)?;

    let exprs = &mut builder.exprs;
    let mut terminals = Terminals::new(&tree, &uses, &ignored, exprs)?;
    let start = &rules[0];
    loops.extend(terminals.define_alone(&mut terms, exprs));
    warnings.check_finishing(&terms, &rules, start)?;
    warnings.check_sequences(&terms, &loops, exprs);

    let root = product::add_context(&mut terms, start.term, &mut terminals, exprs)?;
    if !terms.finishing()[root.index()] {
        let message = "the grammar matches nothing: look-around or ignored text rules out every sentence";
        return Fault::at(start.place.clone(), message);
    }
    warnings.publish(text, builder);
    Ok(terms.lower(root, builder)?)
}
