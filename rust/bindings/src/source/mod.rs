//! Reads the package's grammar nodes into the core's grammar source.

mod json_schema;
mod lark;
mod structural_tag;

use std::sync::Arc;

use maskwright::compose::{FreeText, Part};
use maskwright::{GrammarSource, TokenName, UNBOUNDED};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

/// A node, and the indices of the nodes that it holds.
pub type Entry<'py> = (Bound<'py, PyAny>, Vec<usize>);

/// The grammar of a table of nodes, of which the last is the whole.
pub fn read(table: Vec<Entry<'_>>) -> PyResult<GrammarSource> {
    let parts: Vec<Part> = table.into_iter().map(part).collect::<PyResult<_>>()?;
    Ok(match <[Part; 1]>::try_from(parts) {
        Ok([Part::Notation(source)]) => Arc::unwrap_or_clone(source),
        Ok(only) => GrammarSource::Composed(only.into()),
        Err(parts) => GrammarSource::Composed(parts),
    })
}

fn part((node, inner): Entry<'_>) -> PyResult<Part> {
    let kind: PyBackedStr = field!(node, "kind");
    let notation = |source| Part::Notation(Arc::new(source));
    Ok(match (&*kind, &inner[..]) {
        ("regex", []) => notation(GrammarSource::Regex(field!(node, "pattern"))),
        ("gbnf", []) => notation(GrammarSource::Gbnf(field!(node, "text"))),
        ("ebnf", []) => notation(GrammarSource::Ebnf(field!(node, "text"))),
        ("lark", []) => notation(lark::read(&node)?),
        ("json_schema", []) => notation(json_schema::read(&node)?),
        ("escaped_lark", []) => notation(GrammarSource::Escaped(Box::new(lark::read(&node)?))),
        ("spelt_schema", []) => notation(structural_tag::read_spelt(&node)?),
        ("structural_tag", []) => notation(structural_tag::read(&node)?),
        ("literal", []) => Part::Literal(field!(node, "text")),
        ("marker", []) => Part::Marker(field!(node, "text")),
        ("special", []) => Part::Special(match field!(node, "token") {
            Token::Id(id) => TokenName::Ids(vec![id..=id]),
            Token::Name(name) => TokenName::Spelling(name),
        }),
        ("substring", []) => Part::Substring(field!(node, "source")),
        ("text" | "gen", []) => Part::FreeText(Box::new(free_text(&node)?)),
        ("sequence", _) => Part::Sequence(inner),
        ("choice", _) => Part::Choice(inner),
        ("repeat", &[body]) => {
            let max: Option<u32> = field!(node, "max");
            Part::Repeat { body, min: field!(node, "min"), max: max.unwrap_or(UNBOUNDED) }
        }
        ("capture", &[body]) => Part::Capture {
            body,
            name: field!(node, "name"),
            append: field!(node, "append"),
            spelled: field!(node, "spelled"),
        },
        ("rule", &[body]) => Part::Rule { body, name: field!(node, "name") },
        _ => return Err(PyValueError::new_err(format!("there is no {kind} of {} parts", inner.len()))),
    })
}

#[derive(FromPyObject)]
enum Token {
    Id(u32),
    Name(String),
}

fn free_text(node: &Bound<'_, PyAny>) -> PyResult<FreeText> {
    Ok(FreeText {
        regex: field!(node, "regex"),
        without: field!(node, "without"),
        stops: field!(node, "stops"),
        stop_regex: field!(node, "stop_regex"),
        markers: field!(node, "markers"),
        reserved: field!(node, "reserved"),
        max_tokens: field!(node, "max_tokens"),
        reserve: field!(node, "reserve"),
        name: field!(node, "name"),
        append: field!(node, "append"),
        place: field!(node, "place"),
    })
}

/// The value that the keyword argument `option` names, among `choices`.
fn chosen<T: Copy>(option: &str, given: String, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|choice| choice.0 == given).map(|choice| choice.1).ok_or_else(|| {
        let mut names: Vec<_> = choices.iter().map(|choice| format!("{:?}", choice.0)).collect();
        let last = names.pop().unwrap_or_default();
        PyValueError::new_err(format!("{option} must be {} or {last}, not {given:?}", names.join(", ")))
    })
}
