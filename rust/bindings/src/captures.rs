//! Captures as Python sees them.

use maskwright::Captured;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

/// The last text of each name, or the list of all for a name that appends.
pub fn by_name(py: Python<'_>, captures: Vec<Captured>) -> PyResult<Bound<'_, PyDict>> {
    let by_name = PyDict::new(py);
    for Captured { name, append, text, .. } in captures {
        match by_name.get_item(&name)? {
            _ if !append => by_name.set_item(name, text)?,
            Some(texts) => texts.cast::<PyList>()?.append(text)?,
            None => by_name.set_item(name, vec![text])?,
        }
    }
    Ok(by_name)
}
