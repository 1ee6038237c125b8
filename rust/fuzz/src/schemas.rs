//! Input as a JSON Schema. Few mutations of a text are still JSON, so most inputs are read as choices.

use arbitrary::{Result, Unstructured};
use maskwright::GrammarSource;
use maskwright::json_schema::{Escapes, KeyOrder, Options, Whitespace};
use serde_json::{Map, Value, json};

const TAKE_A_SCHEMA: &str = "not if then else items additionalItems contains additionalProperties \
    propertyNames unevaluatedItems unevaluatedProperties";
const TAKE_A_LIST: &str = "allOf anyOf oneOf prefixItems";
const TAKE_A_MAP: &str = "properties patternProperties dependentSchemas $defs";
const TAKE_A_COUNT: &str =
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties";
const TAKE_A_NUMBER: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf";

const TYPES: &str = "object array string integer number boolean null";
const NAMES: &str = "a b ab é ^a [ab]$ ^(aa)*$";
const NUMBERS: &str = "0 1 2 3 10 -1 -7 0.5 0.03 -2.5 1e2 1e-9 1e30 9007199254740993";
const FORMATS: &str = "date time date-time duration email uri uuid ipv4 ipv6 hostname";
const REFERENCES: &str = "# #/$defs/a #/$defs/b #/properties/a #/items #/allOf/0";
const VALUES: &str = r#"null true 0 1 1.0 2.5 "" "a" "ab" [] [1] [1,1] {} {"a":1} {"a":[],"b":"a"}"#;

/// An input that begins with a brace is the schema's text.
pub fn grammar_source(input: &[u8]) -> GrammarSource {
    if input.starts_with(b"{") {
        return GrammarSource::JsonSchema {
            text: String::from_utf8_lossy(input).into(),
            options: Options::default(),
        };
    }
    generated(&mut Unstructured::new(input)).expect("exhausted input gives the first choice")
}

fn generated(input: &mut Unstructured) -> Result<GrammarSource> {
    let options = Options {
        key_order: *input.choose(&[KeyOrder::Declared, KeyOrder::Relaxed, KeyOrder::Any])?,
        whitespace: *input.choose(&[Whitespace::Compact, Whitespace::Spaced, Whitespace::Flexible])?,
        escapes: *input.choose(&[Escapes::Any, Escapes::Needed])?,
        extra_keys: input.arbitrary()?,
        bounded: input.arbitrary()?,
        documents: Vec::new(),
    };
    Ok(GrammarSource::JsonSchema { text: schema(input, 4)?.to_string(), options })
}

pub fn schema(input: &mut Unstructured, depth: u32) -> Result<Value> {
    let count = input.int_in_range(0..=5)?;
    if count == 0 || depth == 0 {
        return Ok(Value::Bool(!input.arbitrary()?));
    }
    let keywords = (0..count).map(|_| keyword(input, depth - 1).map(|(name, value)| (name.into(), value)));
    keywords.collect::<Result<Map<_, _>>>().map(Value::Object)
}

fn keyword(input: &mut Unstructured, depth: u32) -> Result<(&'static str, Value)> {
    Ok(match input.int_in_range(0..=14)? {
        0 | 1 => ("type", word(input, TYPES)?.into()),
        2 => (word(input, TAKE_A_SCHEMA)?, schema(input, depth)?),
        3 => (word(input, TAKE_A_LIST)?, few(input, |input| schema(input, depth))?),
        4 => {
            let entries: Map<_, _> =
                few(input, |input| Ok((word(input, NAMES)?.into(), schema(input, depth)?)))?;
            (word(input, TAKE_A_MAP)?, entries.into())
        }
        5 => (word(input, TAKE_A_COUNT)?, (*input.choose(&[0, 1, 2, 3, 5, 1000, u64::MAX])?).into()),
        6 => (word(input, TAKE_A_NUMBER)?, value(input, NUMBERS)?),
        7 => ("required", few(input, |input| word(input, NAMES))?),
        8 => ("dependentRequired", json!({ word(input, NAMES)?: [word(input, NAMES)?] })),
        9 => ("pattern", word(input, NAMES)?.into()),
        10 => ("format", word(input, FORMATS)?.into()),
        11 => ("$ref", word(input, REFERENCES)?.into()),
        12 => ("enum", few(input, |input| value(input, VALUES))?),
        13 => ("const", value(input, VALUES)?),
        _ => ("uniqueItems", true.into()),
    })
}

pub fn few<T, All: FromIterator<T>>(
    input: &mut Unstructured,
    mut one: impl FnMut(&mut Unstructured) -> Result<T>,
) -> Result<All> {
    (0..input.int_in_range(1..=3)?).map(|_| one(input)).collect()
}

pub fn word(input: &mut Unstructured, words: &'static str) -> Result<&'static str> {
    input.choose(&Vec::from_iter(words.split(' '))).copied()
}

fn value(input: &mut Unstructured, texts: &'static str) -> Result<Value> {
    Ok(word(input, texts)?.parse().expect("the texts are JSON"))
}
