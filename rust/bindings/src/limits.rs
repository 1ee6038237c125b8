//! The process's limits, which each grammar and vocabulary copies when it is made.

use std::sync::{Mutex, PoisonError};

use maskwright_grammar::Limits;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

static CHANGED: Mutex<Option<Limits>> = Mutex::new(None);

pub fn current() -> Limits {
    CHANGED.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or_default()
}

/// Change limits for the grammars and vocabularies made from now on, and return all limits as they were.
#[pyfunction(signature = (**changes))]
pub fn set_limits<'py>(
    py: Python<'py>,
    changes: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyDict>> {
    let Limits { source_size, nesting, compile_work, step_work, vocabulary_cache, grammar_cache } = current();
    let mut values = [
        ("source_size", source_size),
        ("nesting", nesting),
        ("compile_work", compile_work as usize),
        ("step_work", step_work as usize),
        ("vocabulary_cache", vocabulary_cache),
        ("grammar_cache", grammar_cache),
    ];
    let previous = PyDict::new(py);
    values.iter().try_for_each(|&(name, value)| previous.set_item(name, value))?;
    for (name, value) in changes.into_iter().flatten() {
        let name = name.to_string();
        let Some(slot) = values.iter_mut().find(|known| known.0 == name) else {
            return Err(PyTypeError::new_err(format!(
                "there is no limit {name:?}; the limits are {}",
                previous.keys()
            )));
        };
        let wrong = |_| PyValueError::new_err(format!("{name} must be a whole number from 0, not {value:?}"));
        slot.1 = value.extract().map_err(wrong)?;
    }
    let [source_size, nesting, compile_work, step_work, vocabulary_cache, grammar_cache] =
        values.map(|limit| limit.1);
    let (compile_work, step_work) = (compile_work as u64, step_work as u64);
    let limits = Limits { source_size, nesting, compile_work, step_work, vocabulary_cache, grammar_cache };
    *CHANGED.lock().unwrap_or_else(PoisonError::into_inner) = Some(limits);
    Ok(previous)
}
