//! `maskwright.Matcher`. The class itself is native, since a Python frame would double the cost of a step.

use maskwright::Error;
use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyClass, intern};

use crate::buffer::with_mask_row;
use crate::captures;
use crate::errors::{Raised, to_python};
use crate::gil;
use crate::grammar::Grammar;
use crate::vocabulary::Vocabulary;

/// One sequence's progress through a grammar: it says which tokens may come next.
///
/// With `max_tokens`, any choice of allowed tokens reaches EOS within that many, EOS included. `prefix` is
/// text that is already written. A call that raises leaves the matcher as it was.
#[pyclass(module = "maskwright")]
pub struct Matcher {
    pub inner: maskwright::Matcher,
    vocabulary: Py<PyAny>,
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
        let compiled = native::<Grammar>(grammar, "grammar", "Grammar")?.get().compiled.clone();
        let index = native::<Vocabulary>(vocabulary, "vocabulary", "Vocabulary")?;
        if let Some(negative @ ..0) = max_tokens {
            return Err(PyValueError::new_err(format!("max_tokens cannot be {negative}")));
        }
        let max_tokens = max_tokens.map(|count| count.try_into().unwrap_or(u32::MAX));
        let tokens = &index.get().0;
        let inner = gil::release_if_long(grammar.py(), || compiled.matcher_with(tokens, prefix, max_tokens));
        Ok(Self { inner: inner.map_err(to_python)?, vocabulary: vocabulary.clone().unbind() })
    }

    /// Overwrite one row of `mask` with the tokens allowed next. Once finished, these are the EOS ids.
    #[pyo3(signature = (mask, row=0))]
    fn fill_mask(slf: &Bound<'_, Self>, mask: &Bound<'_, PyAny>, row: isize) -> PyResult<()> {
        let matcher = &mut Self::hold(slf)?.inner;
        let words = matcher.vocabulary().mask_words();
        with_mask_row(mask, row, words, |row| gil::release_if_long(slf.py(), || matcher.fill_mask(row)))?
            .map_err(to_python)
    }

    /// Advance by `token`. Return `False`, and change nothing, if it is not allowed.
    fn accept(slf: &Bound<'_, Self>, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        let mut matcher = Self::hold(slf)?;
        let token = matcher.token_id(token)?;
        let matcher = &mut matcher.inner;
        gil::release_if_long(slf.py(), || matcher.accept(token)).map_err(to_python)
    }

    /// Return how many of `tokens` would be accepted in a row, and change nothing.
    fn validate(slf: &Bound<'_, Self>, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        let mut matcher = Self::hold(slf)?;
        let tokens: Vec<u32> =
            tokens.try_iter()?.map(|token| matcher.token_id(&token?)).collect::<PyResult<_>>()?;
        let matcher = &mut matcher.inner;
        gil::release_if_long(slf.py(), || matcher.validate(&tokens)).map_err(to_python)
    }

    /// Return the tokens that must come next, as the tokenizer itself would split them.
    ///
    /// The last are held back where a longer token could span them and what follows. EOS is never listed.
    fn forced_tokens(slf: &Bound<'_, Self>, py: Python<'_>) -> PyResult<Vec<u32>> {
        let matcher = Self::hold(slf)?;
        let encode = matcher.vocabulary.bind(py).getattr(intern!(py, "_encode"))?;
        if encode.is_none() {
            return Ok(Vec::new());
        }
        let encode = |text: &str| encode.call1((text,)).and_then(|ids| ids.extract()).map_err(Raised);
        matcher.inner.forced_tokens(encode).map_err(|raised| raised.0)
    }

    /// Take back the last `count` tokens, EOS too.
    fn rollback(slf: &Bound<'_, Self>, count: i64) -> PyResult<()> {
        let negative = |_| PyValueError::new_err(format!("cannot roll back {count} tokens"));
        Self::hold(slf)?.inner.rollback(count.try_into().map_err(negative)?).map_err(to_python)
    }

    /// Return an independent matcher at the same point, in constant time.
    fn fork(slf: &Bound<'_, Self>) -> PyResult<Self> {
        let matcher = Self::hold(slf)?;
        Ok(Self { inner: matcher.inner.clone(), vocabulary: matcher.vocabulary.clone_ref(slf.py()) })
    }

    fn __copy__(slf: &Bound<'_, Self>) -> PyResult<Self> {
        Self::fork(slf)
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(slf: &Bound<'_, Self>, _memo: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::fork(slf)
    }

    /// Take back all tokens.
    fn reset(slf: &Bound<'_, Self>) -> PyResult<()> {
        Self::hold(slf)?.inner.reset();
        Ok(())
    }

    /// Whether EOS is allowed next.
    #[getter]
    fn can_end(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(Self::hold(slf)?.inner.can_end())
    }

    /// Whether `max_tokens` has had to take tokens out of a mask on the way here.
    #[getter]
    fn steered(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(Self::hold(slf)?.inner.steered())
    }

    /// Whether EOS has been accepted.
    #[getter]
    fn finished(slf: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(Self::hold(slf)?.inner.finished())
    }

    /// The text of each capture that has closed, by name; a list of texts for one that appends.
    ///
    /// Each reading parses the whole text again.
    #[getter]
    fn captures<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        let matcher = &mut Self::hold(slf)?.inner;
        captures::by_name(slf.py(), gil::release_if_long(slf.py(), || matcher.captures()).map_err(to_python)?)
    }

    /// For each capture that has closed: its name, whether it appends, and its start and end in bytes.
    #[getter]
    fn _capture_spans(slf: &Bound<'_, Self>) -> PyResult<Vec<(String, bool, usize, usize)>> {
        let captures = Self::hold(slf)?.inner.captures().map_err(to_python)?.into_iter();
        Ok(captures.map(|each| (each.name, each.append, each.span.start, each.span.end)).collect())
    }
}

impl Matcher {
    /// Keeps every other thread off the matcher, even while the GIL is released.
    #[inline]
    pub fn hold<'py>(matcher: &Bound<'py, Self>) -> PyResult<PyRefMut<'py, Self>> {
        matcher.try_borrow_mut().map_err(|_| {
            PyRuntimeError::new_err(
                "this matcher is in use by another thread; give each its own, with fork()",
            )
        })
    }

    pub fn outside_vocabulary(&self, token: impl std::fmt::Display) -> Error {
        let size = self.inner.vocabulary().size();
        Error::Argument(format!("token {token} is outside the vocabulary of {size} tokens"))
    }

    #[inline]
    fn token_id(&self, token: &Bound<'_, PyAny>) -> PyResult<u32> {
        token.extract().map_err(|error: PyErr| {
            if error.is_instance_of::<PyOverflowError>(token.py()) {
                to_python(self.outside_vocabulary(token))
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
