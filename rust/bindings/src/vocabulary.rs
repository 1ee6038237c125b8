//! The index behind `maskwright.Vocabulary`.

use std::collections::HashMap;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{VocabularyError, to_python};
use crate::{gil, limits};

#[pyclass(frozen, module = "maskwright._native")]
pub struct Vocabulary(pub maskwright::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(
        tokens: Vec<Option<Bound<'_, PyBytes>>>,
        eos: Vec<Bound<'_, PyAny>>,
        special: HashMap<String, Bound<'_, PyAny>>,
        limits: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let id = |name: &str, id: &Bound<'_, PyAny>| {
            id.extract()
                .map_err(|_| VocabularyError::new_err(format!("{name} has id {id:?}, which is no token id")))
        };
        let eos: Vec<u32> = eos.iter().map(|eos| id("EOS", eos)).collect::<PyResult<_>>()?;
        let special = special
            .iter()
            .map(|(name, token)| Ok((name.clone(), id(name, token)?)))
            .collect::<PyResult<_>>()?;
        let tokens: Vec<_> =
            tokens.iter().map(|token| token.as_ref().map_or(&[][..], |bytes| bytes.as_bytes())).collect();
        let (py, limits) = (limits.py(), limits::read(limits)?);
        gil::release(py, || maskwright::Vocabulary::new(tokens, &eos, special, limits))
            .map(Self)
            .map_err(to_python)
    }

    #[getter]
    fn eos(&self) -> Vec<u32> {
        self.0.eos().to_vec()
    }

    fn __len__(&self) -> usize {
        self.0.size()
    }

    fn __getitem__(&self, token: u32) -> PyResult<Option<&[u8]>> {
        if token as usize >= self.0.size() {
            return Err(PyIndexError::new_err(token));
        }
        Ok(Some(self.0.text(token)).filter(|bytes| !bytes.is_empty()))
    }
}
