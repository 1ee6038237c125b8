//! The node of a grammar in Lark's notation.

use maskwright::GrammarSource;
use maskwright::lark::Options;
use pyo3::prelude::*;

pub fn read(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let options = Options { start: field!(node, "start"), imports: field!(node, "imports") };
    Ok(GrammarSource::Lark { text: field!(node, "text"), options })
}
