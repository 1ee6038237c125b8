//! Structural tags: the JSON in which vLLM and SGLang describe a reply with thought, text and tool calls.
//!
//! ```json
//! {"type": "structural_tag", "format": {
//!   "type": "triggered_tags", "triggers": ["<f="],
//!   "tags": [{"begin": "<f=add>", "content": {"type": "json_schema", "json_schema": {}}, "end": "</f>"}]}}
//! ```
//!
//! That is free text in which `<f=` can only go on as `<f=add>`, a JSON value and `</f>`. A tag is a tree of
//! *formats*, and each becomes a [`Row`] in one pass. Every fixed text is a marker.

mod contents;
mod dispatch;
mod fields;
pub mod options;
mod styles;

use maskwright_grammar::{Builder, Symbol, TokenName, TokenSet, UNBOUNDED, with_stack};

use self::contents::Schemas;
use self::fields::{Field, Result};
use self::options::Options;
use crate::compose::free_text::holding_none;
use crate::compose::row::Row;
use crate::json_schema::json::{Json, Value};
use crate::json_schema::parse;

/// Each type of format, with its fields.
const FORMATS: [(&str, &[&str]); 21] = [
    ("const_string", &["value"]),
    ("json_schema", &["json_schema", "style", "any_order", "max_whitespace_cnt", "excludes"]),
    ("qwen_xml_parameter", &["json_schema"]),
    ("grammar", &["grammar", "syntax"]),
    ("regex", &["pattern"]),
    ("token", &["token"]),
    ("tag", &["begin", "content", "end"]),
    ("triggered_tags", &["triggers", "tags", "at_least_one", "stop_after_first", "excludes"]),
    (
        "token_triggered_tags",
        &["trigger_tokens", "tags", "exclude_tokens", "at_least_one", "stop_after_first"],
    ),
    ("tags_with_separator", &["separator", "tags", "at_least_one", "stop_after_first"]),
    ("any_text", &["excludes", "max_tokens", "max_chars"]),
    ("any_tokens", &["exclude_tokens", "max_tokens"]),
    ("exclude_token", &["exclude_tokens"]),
    ("sequence", &["elements"]),
    ("or", &["elements"]),
    ("optional", &["content"]),
    ("plus", &["content"]),
    ("star", &["content"]),
    ("repeat", &["min", "max", "content"]),
    ("dispatch", &["rules", "loop", "excludes"]),
    ("token_dispatch", &["rules", "loop", "exclude_tokens"]),
];

/// So many of the first formats can be told by their first field, and may leave their type out.
const TOLD_BY_FIELD: usize = 10;

/// How the innermost tag ends. Free text and free tokens inside it stop there.
#[derive(Default)]
struct Ends<'a> {
    texts: Vec<&'a str>,
    token: Option<TokenName>,
}

struct Lowering<'a> {
    builder: &'a mut Builder,
    options: &'a Options,
    schemas: Schemas,
}

pub(crate) fn lower(text: &str, options: &Options, builder: &mut Builder) -> Result<Symbol> {
    let mut json = Json::default();
    let root = parse(&mut json, "the structural tag", text, builder.limits)?;
    let root = Field::new(&json, root);
    root.optional("type").map(|kind| kind.among(&["structural_tag"])).transpose()?;
    let mut lowering = Lowering { builder, options, schemas: Schemas::default() };
    let row = if root.optional("structures").is_some() {
        lowering.legacy(root)?
    } else {
        root.check_keys(&["format"])?;
        lowering.format(root.required("format")?, &Ends::default())?
    };
    Ok(row.symbol(builder))
}

/// The type of a format whose fields are all known.
fn type_of(format: Field) -> Result<&'static str> {
    let (name, fields) = match format.optional("type") {
        Some(given) => {
            let name = given.among(&FORMATS.map(|entry| entry.0))?;
            FORMATS.iter().find(|entry| entry.0 == name)
        }
        None => FORMATS[..TOLD_BY_FIELD].iter().find(|entry| format.optional(entry.1[0]).is_some()),
    }
    .ok_or_else(|| format.expected("a format, which is an object with a \"type\""))?;
    format.check_keys(fields)?;
    Ok(name)
}

/// `format`, which has to be of the type `name`.
fn of_type<'a>(name: &str, format: Field<'a>) -> Result<Field<'a>> {
    match type_of(format)? {
        found if found == name => Ok(format),
        found => Err(format.error(&format!("expected a format of the type {name}, found {found}"))),
    }
}

/// The token of a tag's `begin` or `end`, unless that is text.
fn boundary_token(boundary: Field) -> Result<Option<TokenName>> {
    if boundary.value() != Value::Object {
        return Ok(None);
    }
    of_type("token", boundary)?.required("token")?.token().map(Some)
}

impl Lowering<'_> {
    fn format(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        self.builder.exprs.work.charge(16 + ends.texts.len())?;
        with_stack(|| match type_of(format)? {
            "const_string" => Ok(self.marker(format.required("value")?.string()?)),
            "json_schema" => self.json_schema(format, "json"),
            "qwen_xml_parameter" => self.json_schema(format, "qwen_xml"),
            "grammar" => self.grammar(format),
            "regex" => self.regex(format.required("pattern")?),
            "token" => Ok(format.required("token")?.token()?.into()),
            "tag" => self.tag(format),
            "triggered_tags" => self.triggered_tags(format, ends),
            "token_triggered_tags" => self.token_triggered_tags(format, ends),
            "tags_with_separator" => self.tags_with_separator(format),
            "any_text" => self.any_text(format, ends),
            "any_tokens" => {
                let token = self.token_but(format, ends.token.clone())?;
                Ok(self.builder.repeat(token, 0, format.limit("max_tokens")?.unwrap_or(UNBOUNDED)).into())
            }
            "exclude_token" => Ok(self.token_but(format, ends.token.clone())?.into()),
            "sequence" => Ok(self.elements(format, ends)?.into_iter().collect()),
            "or" => Ok(Row::one_of(self.elements(format, ends)?, self.builder)),
            "optional" => self.repeat(format, 0, 1, ends),
            "plus" => self.repeat(format, 1, UNBOUNDED, ends),
            "star" => self.repeat(format, 0, UNBOUNDED, ends),
            "repeat" => {
                let (min, max) = (format.required("min")?.count()?, format.required("max")?);
                match if max.value() == Value::Number("-1") { UNBOUNDED } else { max.count()? } {
                    count if count < min => {
                        Err(max.expected(&format!("-1, or at least the minimum of {min}")))
                    }
                    count => self.repeat(format, min, count, ends),
                }
            }
            "dispatch" => self.dispatch(format, ends),
            _ => self.token_dispatch(format, ends),
        })
    }

    fn marker(&mut self, text: &str) -> Row {
        Row::marker(text, self.builder)
    }

    /// One token that is neither among the format's `exclude_tokens` nor among `others`.
    fn token_but(&mut self, format: Field, others: impl IntoIterator<Item = TokenName>) -> Result<Symbol> {
        let mut names = format.each("exclude_tokens", Field::token)?;
        names.extend(others);
        Ok(self.builder.token(TokenSet { name: TokenName::AnyOf(names), negated: true }))
    }

    fn elements(&mut self, format: Field, ends: &Ends) -> Result<Vec<Row>> {
        format.required("elements")?.items()?.into_iter().map(|element| self.format(element, ends)).collect()
    }

    fn repeat(&mut self, format: Field, min: u32, max: u32, ends: &Ends) -> Result<Row> {
        let content = self.format(format.required("content")?, ends)?;
        if (min, max) == (0, 1) {
            return Ok(Row::one_of(vec![Row::default(), content], self.builder));
        }
        let content = content.symbol(self.builder);
        Ok(self.builder.repeat(content, min, max).into())
    }

    fn any_text(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        let phrases = [format.each("excludes", Field::phrase)?, ends.texts.clone()].concat();
        let text = holding_none(&phrases, &mut self.builder.exprs);
        let terminal =
            self.builder.exprs.with_length(text, 0, format.limit("max_chars")?.unwrap_or(UNBOUNDED));
        let limited = |max_tokens| Symbol::Limited { terminal, max_tokens };
        Ok(format.limit("max_tokens")?.map_or(Symbol::Terminal(terminal), limited).into())
    }

    fn tag(&mut self, tag: Field) -> Result<Row> {
        let (begin, end) = (tag.required("begin")?, tag.required("end")?);
        let begin = match boundary_token(begin)? {
            Some(token) => token.into(),
            None => self.marker(begin.string()?),
        };
        let mut ends = Ends { texts: Vec::new(), token: boundary_token(end)? };
        let end = match ends.token.clone() {
            Some(token) => token.into(),
            None => {
                let texts = if end.value() == Value::Array { end.items()? } else { vec![end] };
                ends.texts = texts.into_iter().map(Field::string).collect::<Result<_>>()?;
                let options = ends.texts.iter().map(|text| self.marker(text)).collect();
                Row::one_of(options, self.builder)
            }
        };
        ends.texts.retain(|text| !text.is_empty());
        Ok([begin, self.format(tag.required("content")?, &ends)?, end].into_iter().collect())
    }

    /// Each of the format's `tags`, with its `begin`.
    fn tags<'a>(&mut self, format: Field<'a>) -> Result<Vec<(Field<'a>, Row)>> {
        let lower = |tag| Ok((of_type("tag", tag)?.required("begin")?, self.tag(tag)?));
        format.required("tags")?.items()?.into_iter().map(lower).collect()
    }

    fn tags_with_separator(&mut self, format: Field) -> Result<Row> {
        let separator = self.marker(format.required("separator")?.string()?);
        let tags = self.tags(format)?.into_iter().map(|(_, row)| row).collect();
        let tag = Row::one_of(tags, self.builder).symbol(self.builder);
        let mut symbols = vec![tag];
        if !format.flag("stop_after_first", false)? {
            let next = Row::from_iter([separator, tag.into()]).symbol(self.builder);
            symbols.push(self.builder.repeat(next, 0, UNBOUNDED));
        }
        let none = (!format.flag("at_least_one", false)?).then(Vec::new);
        Ok(self.builder.choice(none.into_iter().chain([symbols]).collect()).into())
    }
}
