//! The nodes of a structural tag, and of a schema in a spelling.

use maskwright::structural_tag::Options;
use maskwright::{GrammarSource, Spelling, Values};
use pyo3::prelude::*;

use super::chosen;
use super::json_schema::{self, ESCAPES, KEY_ORDERS, WHITESPACES};

const VALUES: &[(&str, Values)] =
    &[("json", Values::Json), ("python", Values::Python), ("same", Values::Same)];

pub fn read(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let key_order: Option<String> = field!(node, "key_order");
    let options = Options {
        key_order: key_order.map(|given| chosen("key_order", given, KEY_ORDERS)).transpose()?,
        whitespace: chosen("whitespace", field!(node, "whitespace"), WHITESPACES)?,
        escapes: chosen("escapes", field!(node, "escapes"), ESCAPES)?,
        extra_keys: field!(node, "extra_keys"),
    };
    Ok(GrammarSource::StructuralTag { text: field!(node, "text"), options })
}

pub fn read_spelt(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let GrammarSource::JsonSchema { text, options } = json_schema::read(node)? else {
        unreachable!("the node of a schema is read as a schema")
    };
    let fields: Option<Bound<'_, PyAny>> = field!(node, "spelling");
    let spelling = fields.map(|fields| spelling(&fields).map(Box::new)).transpose()?;
    Ok(GrammarSource::SpeltSchema { text, options, spelling, excludes: field!(node, "excludes") })
}

fn spelling(fields: &Bound<'_, PyAny>) -> PyResult<Spelling> {
    let text = |name: &str| fields.get_item(name)?.extract::<String>();
    Ok(Spelling {
        open: text("open")?,
        close: text("close")?,
        separator: text("separator")?,
        before_key: text("before_key")?,
        after_key: text("after_key")?,
        before_value: fields.get_item("before_value")?.extract()?,
        after_value: text("after_value")?,
        quotes: fields.get_item("quotes")?.extract()?,
        padding: text("padding")?,
        values: chosen("values", text("values")?, VALUES)?,
        python_keywords: fields.get_item("python_keywords")?.extract()?,
        open_array: text("open_array")?,
        close_array: text("close_array")?,
        before_item: text("before_item")?,
        item_key: text("item_key")?,
    })
}
