//! `maskwright.Limits`, as the core has them.

use maskwright::Limits;
use pyo3::prelude::*;

pub fn read(limits: &Bound<'_, PyAny>) -> PyResult<Limits> {
    Ok(Limits {
        source_size: field!(limits, "source_size"),
        nesting: field!(limits, "nesting"),
        compile_work: field!(limits, "compile_work"),
        step_work: field!(limits, "step_work"),
        vocabulary_cache: field!(limits, "vocabulary_cache"),
        grammar_cache: field!(limits, "grammar_cache"),
    })
}

/// The core's own defaults, by name.
#[pyfunction]
pub fn built_in_limits() -> [(&'static str, u64); 6] {
    let Limits { source_size, nesting, compile_work, step_work, vocabulary_cache, grammar_cache } =
        Limits::default();
    [
        ("source_size", source_size as u64),
        ("nesting", nesting as u64),
        ("compile_work", compile_work),
        ("step_work", step_work),
        ("vocabulary_cache", vocabulary_cache as u64),
        ("grammar_cache", grammar_cache as u64),
    ]
}
