//! Lark's notation, read as its LALR parser with the `basic` or the `contextual` lexer reads it.
//!
//! That language depends on choices which Lark makes and the grammar does not show: in what order terminals are
//! tried, which helper rules its operators become, and so where the table has conflicts. Each module here makes
//! one of those choices as Lark 1.3 does. The result is a [`Pushdown`].

mod bnf;
mod conditions;
mod indentation;
mod lexer;
mod lookaheads;
mod nfa;
mod pattern;
mod scanner;
mod shapes;
mod table;
mod terminals;

use maskwright_grammar::pushdown::{Pushdown, Tables};
use maskwright_grammar::{Builder, Symbol};

use super::definitions::Definitions;
use super::options::{Lexer, Options};
use super::syntax::Syntax;
use crate::source::Fault;
use indentation::Indenting;

pub fn lower(
    syntax: &Syntax,
    definitions: &Definitions,
    options: &Options,
    builder: &mut Builder,
) -> Result<Symbol, Fault> {
    let start = definitions.start(&options.start)?;
    let (limits, work) = (builder.limits, &mut builder.exprs.work);
    let (bnf, terminals) = bnf::expand(syntax, definitions, start, limits, work)?;
    let indenting = Indenting::find(options.indenter.as_ref(), &terminals, &bnf)?;
    let mut table = table::build(&bnf, &terminals, work)?;
    if let Some(indenting) = &indenting {
        table = indenting.split_by_brackets(&table, &bnf, work)?;
    }
    let indentation = indenting.map(|indenting| indenting.terminals);
    let is_contextual = options.lexer == Lexer::Contextual;
    let (lexer, parser) = lexer::build(&terminals, &bnf, table, is_contextual, indentation, limits, work)?;
    let pushdown = Pushdown::new(Tables { lexer, parser, indentation }, work);
    work.check()?;
    let Some((pushdown, first)) = pushdown else {
        let message = "the grammar matches nothing under this lexer: no sentence can end, or each is cut into \
                       other terminals than its rules name";
        return Fault::at(definitions.entries[start].name.place(), message);
    };
    // A terminal could be joined to its neighbours, and would then lose the masks that only a pushdown has.
    let whole = builder.exprs.automaton(Box::new(pushdown), first);
    let rule = builder.declare();
    builder.add_alternative(rule, vec![Symbol::Terminal(whole)]);
    Ok(Symbol::Rule(rule))
}
