//! The terminals that most schemas have, on which work is done once for all.

use std::sync::LazyLock;

use maskwright_grammar::{Expr, Exprs, Work};

use super::formats::Format;
use super::rules::Punctuation;
use super::{Whitespace, solve};

const FORMATS: [&str; 7] = ["date-time", "date", "time", "uri", "email", "uuid", "ipv4"];
/// Of each terminal, about this many states are in the template. Every grammar pays for copying them.
const TEMPLATE_STATES: usize = 5;

/// The terminals whose masks are worth preparing for a vocabulary.
pub fn common_terminals(exprs: &mut Exprs) -> Vec<Expr> {
    let mut terminals = basic_terminals(exprs);
    for whitespace in [Whitespace::Compact, Whitespace::Spaced] {
        terminals.extend(Punctuation::new(whitespace, exprs).terminals());
    }
    // Every listed key and string ends in this.
    terminals.push(exprs.literal("\""));
    // An undeclared key. Any name will do, to have the vocabulary index its tokens that hold a quote.
    let name = exprs.literal("name");
    let other_names = exprs.without(Expr::ANY_TEXT, name);
    terminals.push(exprs.quoted(other_names));
    // Its states are those of every `maxLength` that a token could reach.
    let bounded = exprs.repeat(Expr::ANY_CHAR, 0, 128);
    terminals.push(exprs.quoted(bounded));
    for format in FORMATS.into_iter().filter_map(Format::named) {
        let values = format.within(exprs);
        terminals.push(exprs.quoted(values));
    }
    terminals
}

/// The expressions that a schema's own begin as.
pub fn template() -> &'static Exprs {
    static TEMPLATE: LazyLock<Exprs> = LazyLock::new(|| {
        let mut exprs = Exprs::new(Work::unlimited());
        for terminal in basic_terminals(&mut exprs) {
            exprs
                .usual_states(terminal, TEMPLATE_STATES)
                .into_iter()
                .for_each(|state| exprs.precompute(state));
        }
        exprs
    });
    &TEMPLATE
}

fn basic_terminals(exprs: &mut Exprs) -> Vec<Expr> {
    let mut terminals = vec![exprs.quoted(Expr::ANY_TEXT), solve::integer(exprs), solve::any_number(exprs)];
    terminals.extend(Punctuation::new(Whitespace::Flexible, exprs).terminals());
    terminals
}
