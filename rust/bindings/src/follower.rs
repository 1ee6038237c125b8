//! `maskwright.hosts.Follower`, which keeps a matcher in step with a list of tokens.

use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::errors::to_python;
use crate::gil;
use crate::matcher::Matcher;

/// Keeps a matcher in step with a list of tokens that a host extends, rewinds and rewrites.
///
/// It starts on a fork of `matcher`, with no tokens. Tokens from the first that the grammar refuses, such as
/// padding, stay in the list but do not reach the matcher. An error on the way is kept in `error`, and the
/// `Masker` decides what becomes of it.
///
/// >>> vocabulary = mw.Vocabulary([b"a", b"b", None], eos=[2])
/// >>> follower = mw.hosts.Follower(mw.Matcher(mw.Grammar.regex("a+b"), vocabulary))
/// >>> follower.follow([0, 1, 1]), follower.accepted
/// (False, 2)
/// >>> follower.follow([0, 0, 1]), follower.matcher.can_end
/// (True, True)
#[pyclass(module = "maskwright.hosts")]
pub struct Follower {
    /// The matcher, at the last token that it accepted. Read it, but move it only through the follower.
    #[pyo3(get)]
    matcher: Py<Matcher>,
    /// The tokens that it was shown.
    #[pyo3(get)]
    tokens: Vec<i64>,
    /// How many of them the grammar accepted.
    #[pyo3(get)]
    accepted: usize,
    /// What stopped it after the accepted tokens, or `None`. Taking tokens back to that point clears it.
    #[pyo3(get, set)]
    error: Option<Py<PyAny>>,
}

#[pymethods]
impl Follower {
    #[new]
    fn new(matcher: &Bound<'_, Matcher>) -> PyResult<Self> {
        let matcher = matcher.call_method0(pyo3::intern!(matcher.py(), "fork"))?.cast_into()?.unbind();
        Ok(Self { matcher, tokens: Vec::new(), accepted: 0, error: None })
    }

    /// Make the list `tokens`, after its first `start` present ones. Return whether all are accepted.
    ///
    /// Only the tokens that differ cost any grammar work.
    #[pyo3(signature = (tokens, start=0))]
    fn follow(&mut self, tokens: &Bound<'_, PyAny>, start: usize) -> PyResult<bool> {
        let (py, tokens) = (tokens.py(), read_tokens(tokens)?);
        let Some(present) = self.tokens.get(start..) else {
            let count = self.tokens.len();
            return Err(PyValueError::new_err(format!("start is {start}, but there are {count} tokens")));
        };
        let shared = count_shared(present, &tokens);
        self.replace(py, start + shared, &tokens[shared..])
    }

    /// Add `tokens` to the list. Return whether all of the list is accepted.
    fn extend(&mut self, tokens: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.replace(tokens.py(), self.tokens.len(), &read_tokens(tokens)?)
    }

    /// Take back the last `count` tokens, whether or not they were accepted.
    fn rollback(&mut self, py: Python<'_>, count: usize) -> PyResult<()> {
        let length = self.tokens.len();
        let too_far = || PyValueError::new_err(format!("cannot roll back {count} of {length} tokens"));
        self.replace(py, length.checked_sub(count).ok_or_else(too_far)?, &[]).map(drop)
    }

    /// Return an independent follower with the same tokens.
    fn fork(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(Self {
            tokens: self.tokens.clone(),
            accepted: self.accepted,
            error: self.error.as_ref().map(|error| error.clone_ref(py)),
            ..Self::new(self.matcher.bind(py))?
        })
    }

    /// Whether the grammar decides the next token: it has accepted all so far, and none was EOS.
    #[getter]
    fn is_open(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.is_in_step() && !Matcher::hold(self.matcher.bind(py))?.inner.finished())
    }

    fn __len__(&self) -> usize {
        self.tokens.len()
    }

    /// A follower without tokens is still a follower.
    fn __bool__(&self) -> bool {
        true
    }
}

impl Follower {
    pub fn tokens(&self) -> &[i64] {
        &self.tokens
    }

    /// Whether the matcher's mask is the right one for the next token. After EOS, padding does not change it.
    pub fn has_mask(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.is_in_step()
            || (self.error.is_none() && Matcher::hold(self.matcher.bind(py))?.inner.finished()))
    }

    pub fn push(&mut self, py: Python<'_>, token: i64) -> PyResult<bool> {
        self.replace(py, self.tokens.len(), &[token])
    }

    pub fn fail(&mut self, py: Python<'_>, error: PyErr) {
        self.error = Some(error.into_value(py).into_any());
    }

    /// Makes `mask` the matcher's, and returns the size of the vocabulary.
    pub fn fill_mask(&self, py: Python<'_>, mask: &mut Vec<u32>) -> PyResult<usize> {
        let matcher = &mut Matcher::hold(self.matcher.bind(py))?.inner;
        mask.resize(matcher.vocabulary().mask_words(), 0);
        gil::release_if_long(py, || matcher.fill_mask(mask)).map_err(to_python)?;
        Ok(matcher.vocabulary().size())
    }

    fn is_in_step(&self) -> bool {
        self.accepted == self.tokens.len() && self.error.is_none()
    }

    /// Keeps the first `kept` tokens, and puts `added` after them.
    fn replace(&mut self, py: Python<'_>, kept: usize, added: &[i64]) -> PyResult<bool> {
        let mut held = Matcher::hold(self.matcher.bind(py))?;
        let matcher = &mut held.inner;
        if kept < self.tokens.len() && kept <= self.accepted {
            matcher.rollback(self.accepted - kept).map_err(to_python)?;
            (self.accepted, self.error) = (kept, None);
        }
        self.tokens.truncate(kept);
        let takes_more = self.is_in_step();
        self.tokens.extend_from_slice(added);
        if takes_more {
            // Hosts pad with ids outside the vocabulary, which are refused like any other wrong token.
            let size = matcher.vocabulary().size();
            for token in
                added.iter().map_while(|&id| u32::try_from(id).ok().filter(|&id| (id as usize) < size))
            {
                match gil::release_if_long(py, || matcher.accept(token)) {
                    Ok(true) => self.accepted += 1,
                    Ok(false) => break,
                    Err(error) => {
                        self.fail(py, to_python(error));
                        break;
                    }
                }
            }
        }
        Ok(self.is_in_step())
    }
}

/// Return how many leading tokens two sequences, or followers, have in common.
#[pyfunction]
pub fn shared_length(first: &Bound<'_, PyAny>, second: &Bound<'_, PyAny>) -> PyResult<usize> {
    Ok(count_shared(&read_tokens(first)?, &read_tokens(second)?))
}

fn count_shared(first: &[i64], second: &[i64]) -> usize {
    // Nearly always one extends the other, which a comparison of memory shows sooner than a loop.
    let length = first.len().min(second.len());
    if first[..length] == second[..length] {
        return length;
    }
    first.iter().zip(second).take_while(|(one, other)| one == other).count()
}

/// A follower or any iterable of integers.
/// The arrays that hosts use are copied whole, with no Python object for each id.
fn read_tokens(tokens: &Bound<'_, PyAny>) -> PyResult<Vec<i64>> {
    if let Ok(follower) = tokens.cast::<Follower>() {
        return Ok(follower.try_borrow()?.tokens.clone());
    }
    let may_be_array = !(tokens.is_instance_of::<PyList>() || tokens.is_instance_of::<PyTuple>());
    if may_be_array && let Some(ids) = read_array::<i64>(tokens).or_else(|| read_array::<i32>(tokens)) {
        return Ok(ids);
    }
    tokens.try_iter()?.map(|token| token?.extract()).collect()
}

fn read_array<T: Element + Into<i64>>(tokens: &Bound<'_, PyAny>) -> Option<Vec<i64>> {
    let buffer = PyBuffer::<T>::get(tokens).ok().filter(|buffer| buffer.dimensions() == 1)?;
    Some(buffer.to_vec(tokens.py()).ok()?.into_iter().map(Into::into).collect())
}
