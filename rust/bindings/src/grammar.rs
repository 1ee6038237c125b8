//! The compiled grammar behind `maskwright.Grammar`.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::to_python;
use crate::signals::interruptible;
use crate::source::{self, Entry};
use crate::{captures, gil, limits};

#[pyclass(frozen, module = "maskwright._native")]
pub struct Grammar {
    pub compiled: maskwright::Grammar,
}

#[pymethods]
impl Grammar {
    #[new]
    fn new(py: Python<'_>, table: Vec<Entry<'_>>, limits: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (source, limits) = (source::read(table)?, limits::read(limits)?);
        // A server compiles on one thread while another goes on decoding.
        let compile = || interruptible(|| maskwright::Grammar::new(source, limits));
        Ok(Self { compiled: gil::release(py, compile)?.map_err(to_python)? })
    }

    fn matches(&self, py: Python<'_>, text: &str) -> PyResult<bool> {
        gil::release_if_long(py, || self.compiled.matches(text)).map_err(to_python)
    }

    fn captures<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyDict>> {
        captures::by_name(py, gil::release_if_long(py, || self.compiled.captures(text)).map_err(to_python)?)
    }

    #[getter]
    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        gil::release(py, || interruptible(|| self.compiled.warnings()))
    }
}
