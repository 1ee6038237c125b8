//! `maskwright.Matcher`. The class itself is native, since a Python frame would double the cost of a step.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyClass, intern};

use crate::buffer::with_mask_row;
use crate::errors::to_python;
use crate::grammar::Grammar;
use crate::vocabulary::Vocabulary;

/// One sequence's progress through a grammar: it says which tokens may come next.
///
/// `prefix` is text that is already written. A call that raises leaves the matcher as it was.
#[pyclass(module = "maskwright")]
pub struct Matcher {
    inner: maskwright_engine::Matcher,
}

#[pymethods]
impl Matcher {
    #[new]
    #[pyo3(signature = (grammar, vocabulary, *, max_tokens=None, prefix=""))]
    fn new(
        grammar: &Bound<'_, PyAny>,
        vocabulary: &Bound<'_, PyAny>,
        max_tokens: Option<i64>,
        prefix: &str,
    ) -> PyResult<Self> {
        if max_tokens.is_some() {
            return Err(PyValueError::new_err("max_tokens is not supported yet"));
        }
        let compiled = native::<Grammar>(grammar, "grammar", "Grammar")?.get().0.clone();
        let index = native::<Vocabulary>(vocabulary, "vocabulary", "Vocabulary")?;
        Ok(Self {
            inner: maskwright_engine::Matcher::new(compiled, &index.get().0, prefix).map_err(to_python)?,
        })
    }

    /// Overwrite one row of `mask` with the tokens allowed next. Once finished, these are the EOS ids.
    #[pyo3(signature = (mask, row=0))]
    fn fill_mask(&mut self, mask: &Bound<'_, PyAny>, row: isize) -> PyResult<()> {
        let words = self.inner.vocabulary().mask_words();
        with_mask_row(mask, row, words, |row| self.inner.fill_mask(row))?.map_err(to_python)
    }

    /// Advance by `token`. Return `False`, and change nothing, if it is not allowed.
    fn accept(&mut self, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.inner.accept(self.token_id(token)?).map_err(to_python)
    }

    /// Return how many of `tokens` would be accepted in a row, and change nothing.
    fn validate(&mut self, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        let tokens: Vec<u32> =
            tokens.try_iter()?.map(|token| self.token_id(&token?)).collect::<PyResult<_>>()?;
        self.inner.validate(&tokens).map_err(to_python)
    }

    /// Take back the last `count` tokens, EOS too.
    fn rollback(&mut self, count: i64) -> PyResult<()> {
        let negative = |_| PyValueError::new_err(format!("cannot roll back {count} tokens"));
        self.inner.rollback(count.try_into().map_err(negative)?).map_err(to_python)
    }

    /// Return an independent matcher at the same point, in constant time.
    fn fork(&self) -> Self {
        Self { inner: self.inner.clone() }
    }

    fn __copy__(&self) -> Self {
        self.fork()
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.fork()
    }

    /// Take back all tokens.
    fn reset(&mut self) {
        self.inner.reset();
    }

    /// Whether EOS is allowed next.
    #[getter]
    fn can_end(&self) -> bool {
        self.inner.can_end()
    }

    /// Whether EOS has been accepted.
    #[getter]
    fn finished(&self) -> bool {
        self.inner.finished()
    }
}

impl Matcher {
    #[inline]
    fn token_id(&self, token: &Bound<'_, PyAny>) -> PyResult<u32> {
        token.extract().map_err(|error: PyErr| {
            let size = self.inner.vocabulary().size();
            if error.is_instance_of::<PyOverflowError>(token.py()) {
                PyValueError::new_err(format!("token {token} is outside the vocabulary of {size} tokens"))
            } else {
                error
            }
        })
    }
}

/// The native object inside one of the package's own classes.
fn native<'py, T: PyClass>(
    outer: &Bound<'py, PyAny>,
    argument: &str,
    class: &str,
) -> PyResult<Bound<'py, T>> {
    let inner = outer.getattr_opt(intern!(outer.py(), "_native"))?;
    match inner.and_then(|inner| inner.cast_into().ok()) {
        Some(inner) => Ok(inner),
        None => Err(PyTypeError::new_err(format!(
            "{argument} must be a maskwright.{class}, not {}",
            outer.get_type().name()?
        ))),
    }
}
