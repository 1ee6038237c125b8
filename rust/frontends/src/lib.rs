//! Front ends: each reads one notation and writes it into the grammar form. None knows a vocabulary.

mod attributes;
pub mod compose;
mod error;
mod gbnf;
mod grammar_source;
mod graph;
pub mod json_schema;
pub mod lark;
pub mod regex;
mod rules;
mod source;
pub mod structural_tag;
mod warnings;

pub use error::Error;
pub use grammar_source::GrammarSource;
