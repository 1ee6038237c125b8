//! The one form that every notation is lowered to: context-free rules over regular terminals.
//!
//! Front ends fill a [`Builder`]; the engine reads the [`Form`] that it yields. Nothing here knows a
//! vocabulary.

mod builder;
mod captures;
mod charset;
mod error;
mod expr;
mod form;
mod pool;
mod prefetch;
pub mod pushdown;
mod tables;
mod work;

pub use builder::Builder;
pub use captures::Captures;
pub use charset::CharSet;
pub use error::GrammarError;
pub use expr::{Alphabet, Automaton, Edge, Escapes, Expr, Exprs, Stepper, UNBOUNDED, Words};
pub use form::{Dot, Expansion, Form, Leeway, Rule, RuleSource, Slot, Symbol, TokenName, TokenSet};
pub use pool::{Pool, Span};
pub use prefetch::{Prefetch, prefetch_start};
pub use tables::{Column, IdTable, Memo, Numbered};
pub use work::{
    LimitExceeded, Limits, Work, interruptible, note_long_call, on_long_call, until_limit, with_stack,
};
