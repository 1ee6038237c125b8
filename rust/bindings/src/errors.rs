//! The core's errors as Python's.

use maskwright_engine::Error;
use pyo3::exceptions::PyValueError;
use pyo3::{PyErr, import_exception};

import_exception!(maskwright._errors, BudgetError);
import_exception!(maskwright._errors, GrammarError);
import_exception!(maskwright._errors, LimitError);
import_exception!(maskwright._errors, VocabularyError);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Grammar(message) => GrammarError::new_err(message),
        Error::Vocabulary(message) => VocabularyError::new_err(message),
        Error::Budget(message) => BudgetError::new_err(message),
        Error::Argument(message) => PyValueError::new_err(message),
        Error::Limit(limit) => LimitError::new_err(format!("{limit}; maskwright.set_limits can raise it")),
    }
}

/// An error from either side, for core functions that call back into Python.
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(to_python(error))
    }
}
