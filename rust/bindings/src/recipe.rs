//! A grammar's source, not yet compiled. A composition holds those of its parts, and is compiled as one.

use std::sync::Arc;

use maskwright_frontends::Recipe as Source;
use maskwright_frontends::json_schema::{KeyOrder, Options, Whitespace};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::compose::{self, Entry};

#[pyclass(frozen, module = "maskwright._native")]
pub struct Recipe(pub Arc<Source>);

impl Recipe {
    fn of(source: Source) -> Self {
        Self(Arc::new(source))
    }
}

#[pymethods]
impl Recipe {
    #[staticmethod]
    fn composed(table: Vec<Entry<'_>>) -> PyResult<Self> {
        Ok(Self::of(Source::Composed(table.into_iter().map(compose::part).collect::<PyResult<_>>()?)))
    }

    #[staticmethod]
    fn regex(pattern: String) -> Self {
        Self::of(Source::Regex(pattern))
    }

    #[staticmethod]
    fn gbnf(text: String) -> Self {
        Self::of(Source::Gbnf(text))
    }

    #[staticmethod]
    fn lark(text: String, start: String) -> Self {
        Self::of(Source::Lark { text, start })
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
        Ok(Self::of(Source::JsonSchema {
            text,
            options: Options { key_order, whitespace, extra_keys, documents },
        }))
    }
}
