//! Compositions on their way in, and captures on their way out.

use maskwright_engine::Captured;
use maskwright_frontends::compose::{FreeText, Part};
use maskwright_grammar::{TokenName, UNBOUNDED};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::recipe::Recipe;

/// A part's kind, its arguments, and the indices of the parts that it holds.
pub type Entry<'py> = (String, Bound<'py, PyTuple>, Vec<usize>);

pub fn part((kind, arguments, inner): Entry<'_>) -> PyResult<Part> {
    let first = || arguments.get_item(0);
    Ok(match (kind.as_str(), &inner[..]) {
        ("notation", []) => Part::Notation(first()?.cast::<Recipe>()?.get().0.clone()),
        ("literal", []) => Part::Literal(first()?.extract()?),
        ("marker", []) => Part::Marker(first()?.extract()?),
        ("special", []) => {
            let name = first()?;
            Part::Special(
                name.extract()
                    .map(|id| TokenName::Ids(vec![id..=id]))
                    .or_else(|_| name.extract().map(TokenName::Spelling))?,
            )
        }
        ("substring", []) => Part::Substring(first()?.extract()?),
        ("text" | "gen", []) => Part::FreeText(Box::new(free_text(&first()?)?)),
        ("sequence", _) => Part::Sequence(inner),
        ("choice", _) => Part::Choice(inner),
        ("repeat", &[body]) => {
            let (min, max): (u32, Option<u32>) = arguments.extract()?;
            Part::Repeat { body, min, max: max.unwrap_or(UNBOUNDED) }
        }
        ("capture", &[body]) => {
            let (name, append) = arguments.extract()?;
            Part::Capture { body, name, append }
        }
        ("rule", &[body]) => Part::Rule { body, name: first()?.extract()? },
        _ => return Err(PyValueError::new_err(format!("there is no {kind:?} of {} parts", inner.len()))),
    })
}

fn free_text(options: &Bound<'_, PyAny>) -> PyResult<FreeText> {
    Ok(FreeText {
        regex: options.get_item("regex")?.extract()?,
        without: options.get_item("without")?.extract()?,
        stops: options.get_item("stops")?.extract()?,
        stop_regex: options.get_item("stop_regex")?.extract()?,
        markers: options.get_item("markers")?.extract()?,
        reserved: options.get_item("reserved")?.extract()?,
        max_tokens: options.get_item("max_tokens")?.extract()?,
        name: options.get_item("name")?.extract()?,
        append: options.get_item("append")?.extract()?,
        place: options.get_item("place")?.extract()?,
    })
}

/// The last text of each name, or the list of all for a name that appends.
pub fn by_name(py: Python<'_>, captures: Vec<Captured>) -> PyResult<Bound<'_, PyDict>> {
    let by_name = PyDict::new(py);
    for Captured { name, append, text } in captures {
        match by_name.get_item(&name)? {
            _ if !append => by_name.set_item(name, text)?,
            Some(texts) => texts.cast::<PyList>()?.append(text)?,
            None => by_name.set_item(name, vec![text])?,
        }
    }
    Ok(by_name)
}
