//! GBNF, the notation of llama.cpp.

mod atom;
mod parse;

use maskwright_grammar::{Builder, Symbol};

use crate::Error;
use crate::source::Fault;
use crate::warnings::Named;
use parse::Parser;

/// The texts of the rule `root`.
pub fn lower(text: &str, builder: &mut Builder) -> Result<Symbol, Error> {
    lower_from_root(text, builder).map_err(|fault| fault.in_source(text))
}

fn lower_from_root(text: &str, builder: &mut Builder) -> Result<Symbol, Fault> {
    let mut parser = Parser::new(text, builder);
    parser.grammar()?;
    let Parser { terms, rules, loops, mut warnings, .. } = parser;

    if let Some(rule) = rules.iter().find(|rule| !rule.is_defined) {
        return Fault::undefined(
            rule.named.name,
            rule.named.place.clone(),
            rules.iter().filter(|rule| rule.is_defined).map(|rule| rule.named.name),
        );
    }
    let mut rules: Vec<Named> = rules.into_iter().map(|rule| rule.named).collect();
    let Some(root) = rules.iter().find(|rule| rule.name == "root").cloned() else {
        let place = rules.first().map_or(0..0, |rule| rule.place.clone());
        return Fault::at(place, "the grammar has no rule `root`, where it must start");
    };

    let is_used = terms.reachable(root.term);
    for rule in rules.extract_if(.., |rule| !is_used[rule.term.index()]) {
        warnings.unused(rule.name, rule.place);
    }
    warnings.check_finishing(&terms, &rules, &root)?;
    warnings.check_sequences(&terms, &loops, &mut builder.exprs);
    warnings.publish(text, builder);
    Ok(terms.lower(root.term, builder)?)
}
