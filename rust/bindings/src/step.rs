//! The usual step of a host's batch, in two calls.
//!
//! A model's pass empties the CPU's caches, after which each call of torch or NumPy takes tens of microseconds.
//! So these read DLPack capsules, which are the cheapest way to a tensor's memory. They return `False` for
//! anything unusual, and the general code in Python then does the step and words the errors.

use maskwright::logits::{FLOAT32_NEG_INFINITY, apply};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::apply::{allowed_tokens, is_ban};
use crate::dlpack::Matrix;
use crate::follower::Follower;

/// The words of a mask whose logits are copied at a time: 4 KiB, so that they are masked in the first cache.
const BLOCK_WORDS: usize = 32;

/// If each row of `ids` is its prompt, its follower's tokens and one more, gives each follower that token.
///
/// `prompts` holds the rows' prompts end to end, as the bytes of int64.
#[pyfunction]
pub fn extend_rows(
    followers: &Bound<'_, PyList>,
    prompts: &[u8],
    ids: &Bound<'_, PyCapsule>,
) -> PyResult<bool> {
    let Some(ids) = Matrix::<i64>::of(ids).filter(|ids| ids.rows() == followers.len()) else {
        return Ok(false);
    };
    let prompts = prompts.as_chunks().0;
    let prompt_length = prompts.len() / ids.rows();
    let mut followers = hold(followers)?;
    for (index, follower) in followers.iter().enumerate() {
        let prompt = &prompts[index * prompt_length..][..prompt_length];
        let Some((shown, [text @ .., _])) = ids.row(index).split_at_checked(prompt_length) else {
            return Ok(false);
        };
        // Without an early exit, the comparison is vectorized.
        let differences = shown.iter().zip(prompt).map(|(id, &bytes)| id ^ i64::from_ne_bytes(bytes));
        if text != follower.tokens() || differences.fold(0, |all, bits| all | bits) != 0 {
            return Ok(false);
        }
    }
    for (index, follower) in followers.iter_mut().enumerate() {
        let py = follower.py();
        follower.push(py, ids.row(index)[ids.columns() - 1])?;
    }
    Ok(true)
}

/// Writes the float32 `scores`, masked by `followers`, to `out`. Both must have `width` columns.
#[pyfunction]
pub fn copy_masked(
    followers: &Bound<'_, PyList>,
    width: usize,
    scores: &Bound<'_, PyCapsule>,
    out: &Bound<'_, PyCapsule>,
) -> PyResult<bool> {
    let py = followers.py();
    let read = |capsule| {
        Matrix::<u32>::of(capsule)
            .filter(|matrix| (matrix.rows(), matrix.columns()) == (followers.len(), width))
    };
    let (Some(scores), Some(mut out)) = (read(scores), read(out)) else { return Ok(false) };
    let mut mask = Vec::new();
    for (index, follower) in hold(followers)?.iter().enumerate() {
        if !follower.has_mask(py)? {
            return Ok(false);
        }
        match follower.fill_mask(py, &mut mask) {
            Ok(size) if size <= width => {}
            Err(interrupt) if !interrupt.is_instance_of::<PyValueError>(py) => return Err(interrupt),
            _ => return Ok(false),
        }
        let source = scores.row(index);
        let Some(target) = out.row_mut(index, &scores) else { return Ok(false) };
        copy_row(source, target, &mask);
        if allowed_tokens(&mask).all(|token| is_ban(target[token], FLOAT32_NEG_INFINITY)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn copy_row(source: &[u32], target: &mut [u32], mask: &[u32]) {
    let mut words = mask.chunks(BLOCK_WORDS);
    for (source, target) in source.chunks(32 * BLOCK_WORDS).zip(target.chunks_mut(32 * BLOCK_WORDS)) {
        let words = words.next().unwrap_or_default();
        if words.iter().any(|&word| word != 0) {
            target.copy_from_slice(source);
        }
        apply(target, words, FLOAT32_NEG_INFINITY);
    }
}

fn hold<'py>(followers: &Bound<'py, PyList>) -> PyResult<Vec<PyRefMut<'py, Follower>>> {
    followers.iter().map(|follower| Ok(follower.cast_into::<Follower>()?.try_borrow_mut()?)).collect()
}
