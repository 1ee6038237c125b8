//! The node of a JSON Schema.

use maskwright::GrammarSource;
use maskwright::json_schema::{KeyOrder, Options, Whitespace};
use pyo3::prelude::*;

use super::chosen;

pub const KEY_ORDERS: &[(&str, KeyOrder)] = &[("declared", KeyOrder::Declared), ("any", KeyOrder::Any)];
pub const WHITESPACES: &[(&str, Whitespace)] =
    &[("flexible", Whitespace::Flexible), ("compact", Whitespace::Compact), ("spaced", Whitespace::Spaced)];

pub fn read(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let options = Options {
        key_order: chosen("key_order", field!(node, "key_order"), KEY_ORDERS)?,
        whitespace: chosen("whitespace", field!(node, "whitespace"), WHITESPACES)?,
        extra_keys: field!(node, "extra_keys"),
        documents: field!(node, "documents"),
    };
    Ok(GrammarSource::JsonSchema { text: field!(node, "text"), options })
}
