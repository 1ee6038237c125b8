//! Grammars composed of other grammars.
//!
//! A composition is a flat table of [`Part`]s that name each other by index, so that no depth of nesting
//! needs recursion. A part comes after those that it holds, except that a rule may come before its body;
//! the last part is the whole.

pub(crate) mod escaped;
pub(crate) mod free_text;
mod lowering;
pub(crate) mod row;
pub(crate) mod substring;
pub(crate) mod triggered;
mod warnings;

use std::sync::Arc;

use maskwright_grammar::{Builder, Symbol, TokenName};

use crate::{Error, GrammarSource, graph};
pub use free_text::FreeText;
pub(crate) use lowering::lower;

#[derive(Clone, Debug)]
pub enum Part {
    /// A grammar in some notation.
    Notation(Arc<GrammarSource>),
    Literal(String),
    /// Text in which the spelling of a control token stands for that token.
    Marker(String),
    Special(TokenName),
    /// Any run of characters of this source.
    Substring(String),
    FreeText(Box<FreeText>),
    Sequence(Vec<usize>),
    Choice(Vec<usize>),
    Repeat {
        body: usize,
        min: u32,
        max: u32,
    },
    Capture {
        body: usize,
        name: String,
        append: bool,
        /// Whether the texts of this name have control tokens spelled out, in place of left out.
        spelled: bool,
    },
    Rule {
        body: usize,
        name: String,
    },
}

impl Part {
    fn inner(&self) -> &[usize] {
        match self {
            Self::Sequence(inner) | Self::Choice(inner) => inner,
            Self::Repeat { body, .. } | Self::Capture { body, .. } | Self::Rule { body, .. } => {
                std::slice::from_ref(body)
            }
            _ => &[],
        }
    }
}

/// By part: whether it has a property that `needed` of the parts which it holds must have.
fn least_fixed_point(parts: &[Part], needed: impl Fn(usize, &Part) -> usize) -> Vec<bool> {
    let numbered = || parts.iter().enumerate();
    let holdings = numbered().flat_map(|(index, part)| part.inner().iter().map(move |&inner| (inner, index)));
    graph::least_fixed_point(
        numbered().map(|(index, part)| needed(index, part)).collect(),
        holdings.collect(),
    )
}

pub(crate) fn capture(
    body: Symbol,
    name: &str,
    append: bool,
    builder: &mut Builder,
) -> Result<Symbol, Error> {
    builder.capture(body, name, append).ok_or_else(|| {
        Error::Grammar(format!("{name:?} is captured both as a list and as one text; use two names").into())
    })
}
