//! The compiled grammar behind `maskwright.Grammar`.

use std::sync::Arc;

use maskwright_engine as engine;
use maskwright_frontends::{self as frontends, Recipe};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::compose::{self, Entry};
use crate::errors::to_python;
use crate::{gil, limits};

#[pyclass(frozen, module = "maskwright._native")]
pub struct Grammar {
    pub compiled: Arc<engine::Grammar>,
    /// For the compositions that hold this grammar.
    pub recipe: Arc<Recipe>,
}

impl Grammar {
    fn compile(recipe: Recipe) -> PyResult<Self> {
        let limits = limits::current();
        let recipe = Arc::new(recipe);
        let source = recipe.clone();
        let compile = move |control_tokens: &[&str]| {
            source.compile_for(control_tokens, limits).map_err(|error| match error {
                frontends::Error::Grammar(message) => engine::Error::Grammar(message),
                frontends::Error::Limit(limit) => engine::Error::Limit(limit),
            })
        };
        // A server compiles on one thread while another goes on decoding.
        let compiled =
            Python::attach(|py| gil::release(py, || engine::Grammar::new(Box::new(compile), limits)));
        let compiled = Arc::new(compiled.map_err(to_python)?);
        Ok(Self { compiled, recipe })
    }
}

#[pymethods]
impl Grammar {
    #[staticmethod]
    fn composed(table: Vec<Entry<'_>>) -> PyResult<Self> {
        Self::compile(Recipe::Composed(table.into_iter().map(compose::part).collect::<PyResult<_>>()?))
    }

    #[staticmethod]
    fn regex(pattern: String) -> PyResult<Self> {
        Self::compile(Recipe::Regex(pattern))
    }

    #[staticmethod]
    fn gbnf(text: String) -> PyResult<Self> {
        Self::compile(Recipe::Gbnf(text))
    }

    #[staticmethod]
    fn lark(text: String, start: String) -> PyResult<Self> {
        Self::compile(Recipe::Lark { text, start })
    }

    fn matches(&self, text: &str) -> PyResult<bool> {
        self.compiled.matches(text).map_err(to_python)
    }

    fn captures<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyDict>> {
        compose::by_name(py, self.compiled.captures(text).map_err(to_python)?)
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.compiled.warnings().to_vec()
    }
}
