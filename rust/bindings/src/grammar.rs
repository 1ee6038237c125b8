//! The compiled grammar behind `maskwright.Grammar`.

use std::sync::Arc;

use maskwright_engine as engine;
use maskwright_frontends as frontends;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::to_python;
use crate::recipe::Recipe;
use crate::signals::interruptible;
use crate::{compose, gil, limits};

#[pyclass(frozen, module = "maskwright._native")]
pub struct Grammar {
    pub compiled: Arc<engine::Grammar>,
}

#[pymethods]
impl Grammar {
    #[new]
    fn new(py: Python<'_>, recipe: &Recipe) -> PyResult<Self> {
        let (source, limits) = (recipe.0.clone(), limits::current());
        let compile = move |control_tokens: &[&str]| {
            source.compile_for(control_tokens, limits).map_err(|error| match error {
                frontends::Error::Grammar(message) => engine::Error::Grammar(message),
                frontends::Error::Limit(limit) => engine::Error::Limit(limit),
            })
        };
        // A server compiles on one thread while another goes on decoding.
        let build = || interruptible(|| engine::Grammar::new(Box::new(compile), limits));
        Ok(Self { compiled: Arc::new(gil::release(py, build)?.map_err(to_python)?) })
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
