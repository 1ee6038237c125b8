//! The terminals that most schemas have, on which work is done once for all.

use std::sync::LazyLock;

use maskwright_grammar::{Escapes, Expr, Exprs, UNBOUNDED, Work};

use super::Whitespace;
use super::formats::Format;
use super::rules::Punctuation;
use super::solve::{Form, NumberStyle, Range};

const FORMATS: [&str; 7] = ["date-time", "date", "time", "uri", "email", "uuid", "ipv4"];
/// Of each terminal, about this many states are in the template. Every grammar pays for copying them.
const TEMPLATE_STATES: usize = 5;

/// The terminals whose masks are worth preparing for a vocabulary.
pub fn common_terminals(exprs: &mut Exprs) -> Vec<Expr> {
    let mut terminals = basic_terminals(exprs);
    terminals.extend(numbers(exprs, true));
    for whitespace in [Whitespace::Compact, Whitespace::Spaced] {
        terminals.extend(Punctuation::new(whitespace, exprs).terminals());
    }
    // Every listed key and string ends in this.
    terminals.push(exprs.literal("\""));
    // An undeclared key. Any name will do, to have the vocabulary index its tokens that hold a quote.
    let name = exprs.literal("name");
    let mut strings = vec![exprs.without(Expr::ANY_TEXT, name)];
    // Its states are those of every `maxLength` that a token could reach.
    strings.push(exprs.repeat(Expr::ANY_CHAR, 0, 128));
    // A string that may not be empty.
    strings.push(exprs.repeat(Expr::ANY_CHAR, 1, UNBOUNDED));
    strings.extend(FORMATS.into_iter().filter_map(Format::named).map(|format| format.within(exprs)));
    for escapes in [Escapes::Any, Escapes::Needed] {
        terminals.extend(strings.iter().map(|&values| exprs.quoted(values, escapes)));
    }
    terminals
}

/// Terminals in the [`template`], which have the same ids in each copy of it.
pub struct Usual {
    /// With flexible whitespace.
    pub punctuation: Punctuation,
    pub integer: Expr,
    pub number: Expr,
    pub boolean: Expr,
    pub null_or_boolean: Expr,
}

static TEMPLATE: LazyLock<(Exprs, Usual)> = LazyLock::new(|| {
    let mut exprs = Exprs::new(Work::unlimited());
    for terminal in basic_terminals(&mut exprs) {
        exprs.usual_states(terminal, TEMPLATE_STATES).into_iter().for_each(|state| exprs.precompute(state));
    }
    let [integer, number] = numbers(&mut exprs, false);
    let usual = Usual {
        punctuation: Punctuation::new(Whitespace::Flexible, &mut exprs),
        integer,
        number,
        boolean: exprs.words(["true", "false"]),
        null_or_boolean: exprs.words(["null", "true", "false"]),
    };
    (exprs, usual)
});

/// The expressions that a schema's own begin as.
pub fn template() -> &'static Exprs {
    &TEMPLATE.0
}

/// `None` unless `exprs` began as the [`template`].
pub fn usual(exprs: &Exprs) -> Option<&'static Usual> {
    std::ptr::eq(exprs.template()?, template()).then(|| &TEMPLATE.1)
}

/// Any integer, and any number.
fn numbers(exprs: &mut Exprs, is_bounded: bool) -> [Expr; 2] {
    [Form::Integer, Form::WithExponent]
        .map(|form| Range::default().spellings(exprs, NumberStyle { form, is_bounded }))
}

fn basic_terminals(exprs: &mut Exprs) -> Vec<Expr> {
    let mut terminals = Vec::from(numbers(exprs, false));
    terminals.extend([Escapes::Any, Escapes::Needed].map(|escapes| exprs.quoted(Expr::ANY_TEXT, escapes)));
    terminals.extend(Punctuation::new(Whitespace::Flexible, exprs).terminals());
    terminals
}
