//! Joins the front ends, which read a notation, to the engine, which runs it.

use std::sync::Arc;

use {maskwright_engine as engine, maskwright_frontends as frontends};

use crate::{Captured, Error, GrammarSource, Limits, Matcher, Vocabulary, json_schema};

/// A set of texts, independent of any vocabulary. Clones and threads share all that is worked out for it.
#[derive(Clone)]
pub struct Grammar {
    compiled: Arc<engine::Grammar>,
    source: Arc<(GrammarSource, Limits)>,
}

impl Grammar {
    /// Compiles a grammar in any notation, or a composition of grammars.
    ///
    /// ```
    /// use maskwright::{Error, Grammar, GrammarSource, Limits};
    ///
    /// let brackets = GrammarSource::Gbnf(r#"root ::= "(" root* ")""#.into());
    /// assert!(Grammar::new(brackets, Limits::default())?.matches("(()())")?);
    ///
    /// let misspelt = GrammarSource::Gbnf("root ::= rot".into());
    /// let Err(Error::Grammar(error)) = Grammar::new(misspelt, Limits::default()) else { panic!() };
    /// assert_eq!(error.position, Some((1, 10)));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new(source: GrammarSource, limits: Limits) -> Result<Self, Error> {
        let source = Arc::new((source, limits));
        let shared = Arc::clone(&source);
        let compile = move |control_tokens: &[&str]| {
            shared.0.compile_for(control_tokens, limits).map_err(|error| match error {
                frontends::Error::Grammar(error) => Error::Grammar(error),
                frontends::Error::Limit(limit) => Error::Limit(limit),
            })
        };
        Ok(Self { compiled: Arc::new(engine::Grammar::new(Box::new(compile), limits)?), source })
    }

    /// The texts that a pattern in Python's dialect matches whole, under the default limits.
    pub fn regex(pattern: &str) -> Result<Self, Error> {
        Self::new(GrammarSource::Regex(pattern.into()), Limits::default())
    }

    /// The JSON texts that satisfy a schema, under the default limits.
    ///
    /// ```
    /// use maskwright::Grammar;
    /// use maskwright::json_schema::{KeyOrder, Options};
    ///
    /// let schema = r#"{"properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}}"#;
    /// let grammar = Grammar::json_schema(schema, Options { key_order: KeyOrder::Any, ..Options::default() })?;
    /// assert!(grammar.matches(r#"{"y": 2, "x": 1}"#)?);
    /// assert!(!grammar.matches(r#"{"y": 2, "y": 1}"#)?);
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn json_schema(schema: &str, options: json_schema::Options) -> Result<Self, Error> {
        Self::new(GrammarSource::JsonSchema { text: schema.into(), options }, Limits::default())
    }

    /// A matcher at the start of a text, with no budget.
    pub fn matcher(&self, vocabulary: &Vocabulary) -> Result<Matcher, Error> {
        self.matcher_with(vocabulary, "", None)
    }

    /// A matcher after the text `prefix`. With `max_tokens`, any choice of allowed tokens reaches EOS within
    /// that many, EOS included.
    ///
    /// ```
    /// use maskwright::{Error, Grammar, Limits, Vocabulary};
    ///
    /// let tokens: [&[u8]; 2] = [b"a", b""];
    /// let vocabulary = Vocabulary::new(tokens, &[1], Default::default(), Limits::default())?;
    /// let grammar = Grammar::regex("a{3,}")?;
    /// assert_eq!(grammar.matcher_with(&vocabulary, "a", Some(4))?.validate(&[0; 9])?, 3);
    ///
    /// let too_few = grammar.matcher_with(&vocabulary, "", Some(2));
    /// assert!(matches!(too_few, Err(Error::Budget { needed: Some(4), .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn matcher_with(
        &self,
        vocabulary: &Vocabulary,
        prefix: &str,
        max_tokens: Option<u32>,
    ) -> Result<Matcher, Error> {
        Matcher::new(self.compiled.clone(), &vocabulary.0, prefix, max_tokens)
    }

    /// Whether the whole of `text` is a sentence.
    pub fn matches(&self, text: &str) -> Result<bool, Error> {
        self.compiled.matches(text)
    }

    /// The captures after `text`, in the order in which they closed.
    pub fn captures(&self, text: &str) -> Result<Vec<Captured>, Error> {
        self.compiled.captures(text)
    }

    /// What in the source is allowed but probably not meant, each with its place and its fix. Each call
    /// goes through every schema in it.
    pub fn warnings(&self) -> Vec<String> {
        let (source, limits) = &*self.source;
        source.all_warnings(*limits).unwrap_or_else(|| self.compiled.warnings().to_vec())
    }
}
