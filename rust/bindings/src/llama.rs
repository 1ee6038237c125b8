//! A sampler for llama.cpp's chain, so that a step runs no Python code.
//!
//! llama.cpp calls a table of C functions (`llama_sampler_i`) with a context pointer. Python hands it the
//! addresses of both through `llama_sampler_init`, and keeps the context alive for as long as the chain.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use maskwright::logits::{FLOAT32_NEG_INFINITY, apply_strided};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::apply::{allowed_tokens, is_ban};
use crate::follower::Follower;

/// `llama_token_data`: an id, the bits of a logit, and a probability.
type Candidate = [u32; 3];
const ID: usize = 0;
const LOGIT: usize = 1;

/// `llama_token_data_array`, as far as it is used here.
#[repr(C)]
struct Candidates {
    data: *mut Candidate,
    size: usize,
}

/// `llama_sampler`.
#[repr(C)]
struct Handle {
    table: *const Table,
    context: *mut pyo3::ffi::PyObject,
}

/// `llama_sampler_i`.
#[repr(C)]
struct Table {
    name: usize,
    accept: unsafe extern "C" fn(*const Handle, i32),
    apply: unsafe extern "C" fn(*const Handle, *mut Candidates),
    /// Optional functions, all null. llama.cpp has nine, and adds more now and then.
    rest: [usize; 29],
}

static TABLE: Table = Table { name: 0, accept, apply, rest: [0; 29] };

/// One call's text, as a link in llama.cpp's sampler chain. Its `id` is the chain's context pointer.
#[pyclass(module = "maskwright._native")]
pub struct LlamaSampler {
    #[pyo3(get, set)]
    follower: Py<Follower>,
    mask: Vec<u32>,
    /// Whether earlier samplers had banned every token that the grammar allowed, at some step.
    #[pyo3(get)]
    has_lifted_bans: bool,
}

#[pymethods]
impl LlamaSampler {
    #[new]
    fn new(follower: Py<Follower>) -> Self {
        Self { follower, mask: Vec::new(), has_lifted_bans: false }
    }

    /// The address of the table of functions.
    #[classattr]
    fn table() -> usize {
        (&raw const TABLE).expose_provenance()
    }
}

impl LlamaSampler {
    /// Returns how many candidates are left, at the front.
    fn narrow(&mut self, py: Python<'_>, candidates: &mut [Candidate]) -> PyResult<usize> {
        let size = self.follower.try_borrow(py)?.fill_mask(py, &mut self.mask)?;
        if candidates.len() != size || candidates.last().is_none_or(|last| last[ID] as usize != size - 1) {
            return Err(PyValueError::new_err("llama.cpp did not offer the whole vocabulary in order"));
        }
        let is_banned = |candidate: &Candidate| is_ban(candidate[LOGIT], FLOAT32_NEG_INFINITY);
        // Touch the smaller part. Dropping candidates also spares the rest of the chain their sorting.
        if 2 * self.mask.iter().map(|word| word.count_ones() as usize).sum::<usize>() > size {
            let logits = &mut candidates.as_flattened_mut()[LOGIT..];
            apply_strided(logits, 3, &self.mask, FLOAT32_NEG_INFINITY);
            if !candidates.iter().all(is_banned) {
                return Ok(size);
            }
        }
        let mut kept = 0;
        for token in allowed_tokens(&self.mask) {
            candidates[kept] = candidates[token];
            kept += 1;
        }
        if candidates[..kept].iter().all(is_banned) {
            candidates[..kept].iter_mut().for_each(|candidate| candidate[LOGIT] = 0);
            self.has_lifted_bans = true;
        }
        Ok(kept)
    }
}

unsafe extern "C" fn accept(handle: *const Handle, token: i32) {
    let step = |py: Python<'_>, sampler: &mut LlamaSampler| {
        sampler.follower.try_borrow_mut(py)?.push(py, token.into()).map(drop)
    };
    // SAFETY: llama.cpp passes the handle that it made from this table.
    unsafe { with_sampler(handle, step) }
}

unsafe extern "C" fn apply(handle: *const Handle, candidates: *mut Candidates) {
    let step = |py: Python<'_>, sampler: &mut LlamaSampler| {
        // SAFETY: llama.cpp lends `size` candidates for this call, and lets a sampler reorder and drop them.
        unsafe {
            let all = slice::from_raw_parts_mut((*candidates).data, (*candidates).size);
            (*candidates).size = sampler.narrow(py, all)?;
        }
        Ok(())
    };
    // SAFETY: as in `accept`.
    unsafe { with_sampler(handle, step) }
}

/// C cannot pass an error on, so it is left in the follower for Python to raise.
///
/// # Safety
/// The handle's context must be a live `LlamaSampler`.
unsafe fn with_sampler(
    handle: *const Handle,
    step: impl FnOnce(Python<'_>, &mut LlamaSampler) -> PyResult<()>,
) {
    // ctypes has released the GIL, and the follower is a Python object.
    Python::attach(|py| {
        // SAFETY: the caller's promise.
        let sampler =
            unsafe { Bound::from_borrowed_ptr(py, (*handle).context).cast_into_unchecked::<LlamaSampler>() };
        let mut sampler = sampler.borrow_mut();
        let outcome = catch_unwind(AssertUnwindSafe(|| step(py, &mut sampler)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err(PyRuntimeError::new_err("the sampler panicked"))) {
            sampler.follower.borrow_mut(py).fail(py, error);
        }
    });
}
