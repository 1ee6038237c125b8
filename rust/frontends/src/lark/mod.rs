//! Lark's notation, read as its Earley parser with the `dynamic_complete` lexer reads it.
//!
//! The other two lexers share only the syntax and the definitions, and go on in `lalr`.

mod definitions;
mod expand;
mod files;
mod imports;
mod keywords;
mod lalr;
mod library;
mod llguidance;
pub mod options;
mod parse;
mod patterns;
mod product;
mod syntax;
mod terminals;

use maskwright_grammar::{Builder, Symbol};

use crate::Error;
use crate::grammar_source::check_size;
use crate::source::Fault;
use definitions::Definitions;
use expand::Expanded;
use files::Files;
use options::{Lexer, Options};
use terminals::Terminals;

/// The texts of the start rule.
pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol, Error> {
    options.imports.iter().try_for_each(|(_, text)| check_size(text, builder.limits))?;
    let files = Files::new(text, &options.imports);
    lower_files(&files, options, builder).map_err(|fault| files.explain(fault))
}

fn lower_files(files: &Files, options: &Options, builder: &mut Builder) -> Result<Symbol, Fault> {
    let parse::Parsed { syntax, statements, mut tree, mut warnings } = match parse::parse(files, builder) {
        Ok(parsed) => parsed,
        Err(fault @ Fault::At(..)) => {
            return llguidance::lower(files, options, builder).unwrap_or(Err(fault));
        }
        Err(fault) => return Err(fault),
    };
    let definitions = Definitions::new(&syntax, statements, &mut tree, &mut builder.exprs.work)?;
    if options.lexer != Lexer::DynamicComplete {
        return lalr::lower(&syntax, &definitions, options, builder);
    }
    let Expanded { mut terms, rules, uses, ignored, mut loops } = expand::expand(
        &syntax,
        &definitions,
        &options.start,
        &mut tree,
        &mut warnings,
        &mut builder.exprs.work,
    )?;

    let exprs = &mut builder.exprs;
    let mut terminals = Terminals::new(&tree, &uses, &ignored, exprs)?;
    let start = &rules[0];
    if let Some((_, place)) = ignored.first()
        && let Some(message) = keywords::check(&terms, start.term, &uses, &tree, exprs)
    {
        warnings.add(place.clone(), message);
    }
    loops.extend(terminals.define_alone(&mut terms, exprs));
    warnings.check_finishing(&terms, &rules, start)?;
    warnings.check_sequences(&terms, &loops, exprs);

    let root = product::add_context(&mut terms, start.term, &mut terminals, exprs)?;
    if !terms.finishing()[root.index()] {
        let message = "the grammar matches nothing: look-around or ignored text rules out every sentence";
        return Fault::at(start.place.clone(), message);
    }
    warnings.publish(files.grammar_text(), builder);
    Ok(terms.lower(root, builder)?)
}
