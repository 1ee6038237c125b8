//! The core's errors as Python's.

use maskwright::Error as CoreError;
use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(maskwright._errors, BudgetError);
import_exception!(maskwright._errors, Error);
import_exception!(maskwright._errors, GrammarError);
import_exception!(maskwright._errors, LimitError);
import_exception!(maskwright._errors, VocabularyError);

pub fn to_python(error: CoreError) -> PyErr {
    with_context("", error)
}

/// The exception for `error`, with its facts as attributes and with `context` before its message.
pub fn with_context(context: &str, error: CoreError) -> PyErr {
    let message = format!("{context}{error}");
    match error {
        CoreError::Grammar(error) => {
            let (line, column) = error.position.unzip();
            let raised = with_facts(GrammarError::new_err(message), [("line", line), ("column", column)]);
            with_facts(raised, [("pointer", error.pointer)])
        }
        CoreError::Vocabulary(_) => VocabularyError::new_err(message),
        CoreError::Budget { needed, .. } => with_facts(BudgetError::new_err(message), [("needed", needed)]),
        CoreError::Argument(_) => PyValueError::new_err(message),
        CoreError::Diverged { .. } => Error::new_err(message),
        CoreError::Limit(limit) => {
            let raised =
                LimitError::new_err(format!("{message}; limits= or maskwright.set_limits can raise it"));
            with_facts(raised, [("limit", limit.name)])
        }
    }
}

fn with_facts<T, const N: usize>(raised: PyErr, facts: [(&str, T); N]) -> PyErr
where
    T: for<'py> IntoPyObject<'py>,
{
    Python::attach(|py| {
        let set = facts.into_iter().try_for_each(|(name, fact)| raised.value(py).setattr(name, fact));
        set.err().unwrap_or(raised)
    })
}

/// An error from either side, for core functions that call back into Python.
pub struct Raised(pub PyErr);

impl From<CoreError> for Raised {
    fn from(error: CoreError) -> Self {
        Self(to_python(error))
    }
}
