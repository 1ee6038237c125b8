//! The node of a JSON Schema.

use maskwright::GrammarSource;
use maskwright::json_schema::{Escapes, KeyOrder, Options, Whitespace};
use pyo3::prelude::*;

use super::chosen;

pub const KEY_ORDERS: &[(&str, KeyOrder)] =
    &[("declared", KeyOrder::Declared), ("relaxed", KeyOrder::Relaxed), ("any", KeyOrder::Any)];
pub const ESCAPES: &[(&str, Escapes)] = &[("any", Escapes::Any), ("needed", Escapes::Needed)];
pub const WHITESPACES: &[(&str, Whitespace)] =
    &[("flexible", Whitespace::Flexible), ("compact", Whitespace::Compact), ("spaced", Whitespace::Spaced)];

pub fn read(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let options = Options {
        key_order: chosen("key_order", field!(node, "key_order"), KEY_ORDERS)?,
        whitespace: chosen("whitespace", field!(node, "whitespace"), WHITESPACES)?,
        escapes: chosen("escapes", field!(node, "escapes"), ESCAPES)?,
        extra_keys: field!(node, "extra_keys"),
        bounded: field!(node, "bounded"),
        documents: field!(node, "documents"),
    };
    Ok(GrammarSource::JsonSchema { text: field!(node, "text"), options })
}
