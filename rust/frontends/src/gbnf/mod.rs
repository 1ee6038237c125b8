//! GBNF, the notation of llama.cpp, and the EBNF that XGrammar has made of it.

mod atom;
mod attributes;
mod macros;
mod parse;

use maskwright_grammar::{Builder, Symbol};

use crate::Error;
use crate::attributes::lower_with_captures;
use crate::source::Fault;
use crate::warnings::Named;
use parse::Parser;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    LlamaCpp,
    /// `\x` takes any number of digits, and a rule runs until the next begins. It also has more escapes,
    /// look-ahead hints, macros and attributes.
    XGrammar,
}

/// The texts of the rule `root`.
pub fn lower(text: &str, dialect: Dialect, builder: &mut Builder) -> Result<Symbol, Error> {
    lower_from_root(text, dialect, builder).map_err(|fault| fault.in_source(text))
}

fn lower_from_root(text: &str, dialect: Dialect, builder: &mut Builder) -> Result<Symbol, Fault> {
    let mut parser = Parser::new(text, dialect, builder);
    parser.grammar()?;
    let Parser { mut terms, rules, attributed, dispatched, loops, mut warnings, .. } = parser;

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

    let starts = terms.choice(dispatched.iter().map(|&(_, rule)| rule).chain([root.term]).collect());
    let is_used = terms.reachable(starts);
    for rule in rules.extract_if(.., |rule| !is_used[rule.term.index()]) {
        // XGrammar prints these rules for every schema, whether it needs them or not.
        if !(dialect == Dialect::XGrammar && rule.name.starts_with("basic_")) {
            warnings.unused(rule.name, rule.place);
        }
    }
    let attributed: Vec<_> = attributed.into_iter().filter(|(rule, _)| is_used[rule.term.index()]).collect();
    attributes::apply(&attributed, &mut terms, builder)?;
    warnings.check_finishing(&terms, &rules, &root)?;
    warnings.check_sequences(&terms, &loops, &mut builder.exprs);
    warnings.publish(text, builder);
    let captured = attributed.into_iter().filter_map(|(rule, given)| Some((rule.term, given.capture?)));
    lower_with_captures(terms, root.term, &Vec::from_iter(captured), dispatched, builder)
}
