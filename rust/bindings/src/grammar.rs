//! The compiled grammar behind `maskwright.Grammar`.

use std::sync::Arc;

use maskwright_engine as engine;
use maskwright_frontends::{self as frontends, Recipe};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::limits;

#[pyclass(frozen, module = "maskwright._native")]
pub struct Grammar(pub Arc<engine::Grammar>);

impl Grammar {
    fn compile(recipe: Recipe) -> PyResult<Self> {
        let limits = limits::current();
        let compile = move || {
            recipe.compile(limits).map_err(|error| match error {
                frontends::Error::Grammar(message) => engine::Error::Grammar(message),
                frontends::Error::Limit(limit) => engine::Error::Limit(limit),
            })
        };
        Ok(Self(Arc::new(engine::Grammar::new(Box::new(compile), limits).map_err(to_python)?)))
    }
}

#[pymethods]
impl Grammar {
    #[staticmethod]
    fn literal(text: String) -> PyResult<Self> {
        Self::compile(Recipe::Literal(text))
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
        self.0.matches(text).map_err(to_python)
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }
}
