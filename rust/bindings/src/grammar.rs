//! The compiled grammar behind `maskwright.Grammar`.

use std::sync::Arc;

use maskwright_engine as engine;
use maskwright_frontends::json_schema::{KeyOrder, Options, Whitespace};
use maskwright_frontends::{self as frontends, Recipe};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::compose::{self, Entry};
use crate::errors::to_python;
use crate::signals::interruptible;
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
        let build = || interruptible(|| engine::Grammar::new(Box::new(compile), limits));
        let compiled = Python::attach(|py| gil::release(py, build))?;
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

    #[staticmethod]
    fn json_schema(
        text: String,
        key_order: &str,
        whitespace: &str,
        extra_keys: bool,
        documents: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let unknown = |rule: &str, given: &str| PyValueError::new_err(format!("{rule}, not {given:?}"));
        let key_order = match key_order {
            "declared" => KeyOrder::Declared,
            "any" => KeyOrder::Any,
            _ => return Err(unknown(r#"key_order must be "declared" or "any""#, key_order)),
        };
        let whitespace = match whitespace {
            "flexible" => Whitespace::Flexible,
            "compact" => Whitespace::Compact,
            "spaced" => Whitespace::Spaced,
            _ => return Err(unknown(r#"whitespace must be "flexible", "compact" or "spaced""#, whitespace)),
        };
        Self::compile(Recipe::JsonSchema {
            text,
            options: Options { key_order, whitespace, extra_keys, documents },
        })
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
