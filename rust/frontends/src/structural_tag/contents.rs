//! The formats that hold another notation: a schema, a grammar or a pattern.

use std::collections::hash_map::Entry;

use maskwright_grammar::{Builder, Expr, Symbol};
use rustc_hash::FxHashMap;

use super::fields::{Field, Result};
use super::{Lowering, styles};
use crate::GrammarSource;
use crate::compose::row::Row;
use crate::json_schema::json::Value;
use crate::json_schema::options::{KeyOrder, Options};
use crate::json_schema::{self, Style};
use crate::regex::SearchPattern;

/// What a format says of how its schema is written.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Writing {
    style: &'static str,
    excludes: Vec<String>,
    max_whitespace: Option<u32>,
    any_order: bool,
}

/// Tools share a style, and a tool has the same schema in each spelling of its call. Each is compiled once.
#[derive(Default)]
pub struct Schemas(FxHashMap<Writing, (Style, FxHashMap<String, Symbol>)>);

/// Runs `lower` on the notation in `field`, and gives its errors and warnings their place in the tag.
fn placed(
    field: Field,
    builder: &mut Builder,
    lower: impl FnOnce(&mut Builder) -> Result<Symbol>,
) -> Result<Symbol> {
    let earlier = builder.warnings.len();
    let symbol = lower(builder).map_err(|error| field.blame(error))?;
    builder.warnings[earlier..].iter_mut().for_each(|warning| *warning = field.located(warning));
    Ok(symbol)
}

impl Lowering<'_> {
    pub(super) fn json_schema(&mut self, format: Field, default_style: &'static str) -> Result<Row> {
        let mut writing = Writing {
            style: format.optional("style").map_or(Ok(default_style), |style| style.among(&styles::NAMES))?,
            excludes: format.each("excludes", |phrase| phrase.phrase().map(String::from))?,
            max_whitespace: format.limit("max_whitespace_cnt")?,
            any_order: format.flag("any_order", false)?,
        };
        writing.excludes.extend(styles::reserved(writing.style).map(String::from));
        self.schema(format, "json_schema", writing)
    }

    pub(super) fn legacy_schema(&mut self, structure: Field) -> Result<Row> {
        let writing = Writing { style: "json", excludes: Vec::new(), max_whitespace: None, any_order: false };
        self.schema(structure, "schema", writing)
    }

    /// The schema under `key`, which may be JSON text. A tool that is not strict has null there.
    fn schema(&mut self, holder: Field, key: &str, writing: Writing) -> Result<Row> {
        let field = holder.required(key)?;
        let text = match field.value() {
            Value::Null => "true".into(),
            Value::String(text) => text.into(),
            _ => field.to_json(),
        };
        let own_order = if writing.any_order { KeyOrder::Any } else { KeyOrder::Declared };
        let options = Options {
            key_order: self.options.key_order.unwrap_or(own_order),
            whitespace: self.options.whitespace,
            escapes: self.options.escapes,
            extra_keys: self.options.extra_keys,
            ..Options::default()
        };
        let (style, symbols) = match self.schemas.0.entry(writing) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let Writing { style, excludes, max_whitespace, .. } = new.key();
                let spelling = styles::spelling(style);
                let style =
                    Style::new(spelling, excludes, options.whitespace, *max_whitespace, self.builder)?;
                new.insert((style, FxHashMap::default()))
            }
        };
        if let Some(&symbol) = symbols.get(&text) {
            return Ok(symbol.into());
        }
        let lower = |builder: &mut Builder| json_schema::lower_in(style.clone(), &text, &options, builder);
        let symbol = placed(field, self.builder, lower)?;
        symbols.insert(text, symbol);
        Ok(symbol.into())
    }

    pub(super) fn grammar(&mut self, format: Field) -> Result<Row> {
        let field = format.required("grammar")?;
        let text = field.string()?.to_owned();
        let source =
            match format.optional("syntax").map(|syntax| syntax.among(&["ebnf", "lark"])).transpose()? {
                Some("lark") => GrammarSource::Lark { text, options: Default::default() },
                _ => GrammarSource::Ebnf(text),
            };
        Ok(placed(field, self.builder, |builder| source.lower(builder))?.into())
    }

    /// The whole text matches a pattern in the dialect of ECMA-262, whose dot takes a line break too.
    pub(super) fn regex(&mut self, field: Field) -> Result<Row> {
        let (pattern, limits, exprs) = (field.string()?, self.builder.limits, &mut self.builder.exprs);
        let mut parse = |pattern: &str| {
            SearchPattern::parse(pattern, limits, &mut exprs.work).map_err(|error| field.blame(error))
        };
        // Alone first, so that an error counts its own characters, and no bracket of it can close the group.
        parse(pattern)?;
        let (flags, pattern) = pattern.strip_prefix("(?i)").map_or(("s", pattern), |rest| ("is", rest));
        match parse(&format!("^(?{flags}:{pattern})$"))?.lower(exprs) {
            Expr::NOTHING => Err(field.error("the pattern matches nothing")),
            texts => Ok(Symbol::Terminal(texts).into()),
        }
    }
}
