//! A grammar as the user gave it. It is plain data, and can be compiled any number of times.

use maskwright_grammar::{Builder, Form, LimitExceeded, Limits, Symbol};

use crate::compose::{self, Part};
use crate::json_schema::{Spelling, Style};
use crate::{Error, gbnf, json_schema, lark, regex, structural_tag};

#[derive(Clone, Debug)]
pub enum GrammarSource {
    /// Grammars and combinators, of which the last is the whole.
    Composed(Vec<Part>),
    /// A pattern in Python's dialect, which the whole text matches.
    Regex(String),
    /// llama.cpp's notation.
    Gbnf(String),
    /// XGrammar's notation.
    Ebnf(String),
    /// Lark's notation.
    Lark { text: String, options: lark::options::Options },
    /// The JSON texts that satisfy a schema.
    JsonSchema { text: String, options: json_schema::options::Options },
    /// The arguments of a call in a model's own `spelling`, or else in JSON, with none of `excludes` in a
    /// string or a key.
    SpeltSchema {
        text: String,
        options: json_schema::options::Options,
        spelling: Option<Box<Spelling>>,
        excludes: Vec<String>,
    },
    /// The texts of another grammar as the inside of a JSON string.
    Escaped(Box<Self>),
    /// The JSON in which servers describe a reply with thought, text and tool calls.
    StructuralTag { text: String, options: structural_tag::options::Options },
}

impl GrammarSource {
    pub fn compile(&self, limits: Limits) -> Result<Form, Error> {
        self.compile_for(&[], limits)
    }

    /// The form for a vocabulary that has `control_tokens` among those that [`Form::markers`] spell.
    pub fn compile_for(&self, control_tokens: &[&str], limits: Limits) -> Result<Form, Error> {
        let mut builder = Builder::new(limits, self.may_hold_json().then(json_schema::template));
        builder.control_tokens.extend(control_tokens.iter().map(ToString::to_string));
        let start = self.lower(&mut builder);
        // Once the work has run out, any other verdict may be wrong.
        builder.exprs.work.check()?;
        builder.finish(start?).ok_or_else(|| Error::Grammar("the grammar matches nothing".into()))
    }

    /// All warnings, if there may be more than compiling gives. Compiling solves a schema only as far as it
    /// must, while these need all of it solved.
    pub fn all_warnings(&self, limits: Limits) -> Option<Vec<String>> {
        let mut builder = Builder::new(limits, Some(self.may_hold_json().then(json_schema::template)?));
        builder.seeks_warnings = true;
        self.lower(&mut builder).ok().map(|_| builder.warnings)
    }

    fn may_hold_json(&self) -> bool {
        matches!(
            self,
            Self::JsonSchema { .. }
                | Self::SpeltSchema { .. }
                | Self::StructuralTag { .. }
                | Self::Composed(_)
        ) || matches!(self, Self::Lark { text, .. } if text.contains("%json"))
    }

    pub(crate) fn lower(&self, builder: &mut Builder) -> Result<Symbol, Error> {
        match self {
            Self::Composed(parts) => compose::lower(parts, builder),
            Self::Regex(pattern) => {
                check_size(pattern, builder.limits)?;
                regex::lower(pattern, builder)
            }
            Self::Gbnf(text) => {
                check_size(text, builder.limits)?;
                gbnf::lower(text, gbnf::Dialect::LlamaCpp, builder)
            }
            Self::Ebnf(text) => {
                check_size(text, builder.limits)?;
                gbnf::lower(text, gbnf::Dialect::XGrammar, builder)
            }
            Self::Lark { text, options } => {
                check_size(text, builder.limits)?;
                lark::lower(text, options, builder)
            }
            Self::JsonSchema { text, options } => json_schema::lower(text, options, builder),
            Self::SpeltSchema { text, options, spelling, excludes } => {
                let style =
                    Style::new(spelling.as_deref().cloned(), excludes, options.whitespace, None, builder)?;
                json_schema::lower_in(style, text, options, builder)
            }
            Self::Escaped(source) => compose::escaped::lower(source, builder),
            Self::StructuralTag { text, options } => structural_tag::lower(text, options, builder),
        }
    }
}

pub(crate) fn check_size(source: &str, limits: Limits) -> Result<(), LimitExceeded> {
    if source.len() > limits.source_size {
        return Err(LimitExceeded { name: "source_size", value: limits.source_size as u64 });
    }
    Ok(())
}
