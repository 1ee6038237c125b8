//! Input as a structural tag, or as a schema in a spelling. As with schemas, most inputs are read as choices.

use arbitrary::{Result, Unstructured};
use maskwright::json_schema::{self, KeyOrder, Whitespace};
use maskwright::structural_tag::Options;
use maskwright::{GrammarSource, Spelling, Values};
use serde_json::{Value, json};

use crate::schemas::{few, schema, word};

/// With these a walk gets through a member of any style in a few steps.
pub const PHRASES: &str = "<parameter= </parameter> <parameter name=\" \"> \" a> a\" <cofl:value </cofl:value> \
    type=\"raw\"> type=\"json\"> type=\"list\"> string=\"true\"> parameter> argument item> key=\" '";
pub const CONTROLS: &str = "<t> <|\"|> ]<]minimax[>[ ｜DSML｜ <|open|> <|close|> <|sep|> <arg_key> </arg_key> <arg_value> </arg_value>";

const STYLES: &str = "json qwen_xml minimax_xml minimax_m3_xml deepseek_xml deepseek_v4_1_xml glm_xml cohere_xml \
    kimi_k3_xml gemma";
const TEXTS: &str = "a ab aa b < <t> <t>a a<t> é ] \" 1";
const MARKS: &str = " < > = , {gap}: </ </{key}> <t> \"\" [ ] { }";

/// An input that begins with a brace is the tag's text.
pub fn grammar_source(input: &[u8]) -> GrammarSource {
    if input.starts_with(b"{") {
        return GrammarSource::StructuralTag {
            text: String::from_utf8_lossy(input).into(),
            options: Options::default(),
        };
    }
    generated(&mut Unstructured::new(input)).expect("exhausted input gives the first choice")
}

fn generated(input: &mut Unstructured) -> Result<GrammarSource> {
    let whitespace = *input.choose(&[Whitespace::Compact, Whitespace::Spaced, Whitespace::Flexible])?;
    if input.ratio(1, 4)? {
        let options = json_schema::Options { whitespace, key_order: KeyOrder::Any, ..Default::default() };
        let spelling = Some(Box::new(spelling(input)?));
        let text = arguments(input)?.to_string();
        return Ok(GrammarSource::SpeltSchema { text, options, spelling, excludes: Vec::new() });
    }
    let options = Options { whitespace, extra_keys: input.arbitrary()?, ..Options::default() };
    Ok(GrammarSource::StructuralTag { text: json!({"format": format(input, 3)?}).to_string(), options })
}

fn spelling(input: &mut Unstructured) -> Result<Spelling> {
    let values = *input.choose(&[Values::Python, Values::Json, Values::Same])?;
    let (python_keywords, is_quoted) = (input.arbitrary()?, input.arbitrary()?);
    let mut mark = || word(input, MARKS).map(String::from);
    Ok(Spelling {
        after_key: mark()?,
        separator: mark()?,
        after_value: mark()?,
        before_key: mark()?,
        before_value: [mark()?, mark()?, mark()?, mark()?, mark()?, mark()?],
        quotes: Vec::from_iter(Some((mark()?, mark()?)).filter(|_| is_quoted)),
        padding: mark()?,
        open: mark()?,
        close: mark()?,
        open_array: mark()?,
        close_array: mark()?,
        before_item: mark()?,
        item_key: "item".into(),
        values,
        python_keywords,
    })
}

fn arguments(input: &mut Unstructured) -> Result<Value> {
    Ok(if input.arbitrary()? {
        schema(input, 3)?
    } else {
        json!({"properties": {"a": schema(input, 3)?}, "required": ["a"]})
    })
}

fn format(input: &mut Unstructured, depth: u32) -> Result<Value> {
    let inner = |input: &mut Unstructured| format(input, depth - 1);
    let tags = |input: &mut Unstructured, begin: &Value| -> Result<Value> {
        few(input, |input| Ok(json!({"begin": begin, "content": inner(input)?, "end": boundary(input)?})))
    };
    let (text, flag, other_flag) =
        (word(input, TEXTS)?, input.arbitrary::<bool>()?, input.arbitrary::<bool>()?);
    let excludes = Vec::from_iter(input.arbitrary::<bool>()?.then_some(word(input, TEXTS)?));
    let limit = input.choose(&[None, Some(0), Some(1), Some(3)])?;
    Ok(match input.int_in_range(0..=if depth == 0 { 6 } else { 14 })? {
        0 | 1 => {
            json!({"type": "json_schema", "style": word(input, STYLES)?, "json_schema": arguments(input)?,
            "any_order": flag, "excludes": excludes, "max_whitespace_cnt": limit})
        }
        2 => json!({"type": "const_string", "value": text}),
        3 => {
            json!({"type": "any_text", "excludes": excludes, if flag { "max_tokens" } else { "max_chars" }: limit})
        }
        4 => json!({"type": "any_tokens", "exclude_tokens": excludes, "max_tokens": limit}),
        5 => json!({"type": "regex", "pattern": word(input, "a+ [ab]* .b? <.*")?}),
        6 => json!({"type": "token", "token": text}),
        7 => {
            json!({"type": "tag", "begin": boundary(input)?, "content": inner(input)?, "end": boundary(input)?})
        }
        8 => json!({"type": word(input, "sequence or")?, "elements": few::<_, Value>(input, inner)?}),
        9 => json!({"type": word(input, "optional plus star")?, "content": inner(input)?}),
        10 => {
            json!({"type": "repeat", "min": u8::from(flag), "max": limit.unwrap_or(-1), "content": inner(input)?})
        }
        11 => {
            json!({"type": "triggered_tags", "triggers": [text], "excludes": excludes, "at_least_one": flag,
            "stop_after_first": other_flag, "tags": tags(input, &format!("{text}b").into())?})
        }
        12 => json!({"type": "token_triggered_tags", "trigger_tokens": [text], "at_least_one": flag,
            "stop_after_first": other_flag, "tags": tags(input, &json!({"token": text}))?}),
        13 => json!({"type": "tags_with_separator", "separator": text, "at_least_one": flag,
            "stop_after_first": other_flag, "tags": tags(input, &"a".into())?}),
        _ => {
            let rules: Value = few(input, |input| Ok(json!([word(input, TEXTS)?, inner(input)?])))?;
            json!({"type": word(input, "dispatch token_dispatch")?, "rules": rules, "loop": flag})
        }
    })
}

fn boundary(input: &mut Unstructured) -> Result<Value> {
    let text = word(input, TEXTS)?;
    Ok(if input.ratio(1, 4)? { json!({"token": text}) } else { text.into() })
}
