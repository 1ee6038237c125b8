//! `apply_mask` for arrays in main memory.

use maskwright::logits::{
    BFLOAT16_NEG_INFINITY, FLOAT16_NEG_INFINITY, FLOAT32_NEG_INFINITY, FLOAT64_NEG_INFINITY, Logit,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::buffer::{self, Array};

/// Sets each logit that `mask` forbids to `-inf`. With `bfloat16`, the float16 array holds that type's bits.
#[pyfunction]
#[pyo3(signature = (logits, mask, bfloat16 = false))]
pub fn apply_mask(logits: &Bound<'_, PyAny>, mask: &Bound<'_, PyAny>, bfloat16: bool) -> PyResult<()> {
    apply(logits, mask, bfloat16, false).map(drop)
}

/// Like `apply_mask`, but where every allowed token of a row is already banned, they all get the logit 0.
/// Returns those rows.
#[pyfunction]
#[pyo3(signature = (logits, mask, bfloat16 = false))]
pub fn apply_over_bans(
    logits: &Bound<'_, PyAny>,
    mask: &Bound<'_, PyAny>,
    bfloat16: bool,
) -> PyResult<Vec<usize>> {
    apply(logits, mask, bfloat16, true)
}

fn apply(
    logits: &Bound<'_, PyAny>,
    mask: &Bound<'_, PyAny>,
    bfloat16: bool,
    lifts_bans: bool,
) -> PyResult<Vec<usize>> {
    buffer::with_logits_and_mask(logits, mask, |logits, mask| {
        check_fit(mask, logits.layout().rows.length, logits.layout().columns.length)?;
        match logits.layout().element_size {
            2 if bfloat16 => apply_rows(logits, mask, BFLOAT16_NEG_INFINITY, lifts_bans),
            2 => apply_rows(logits, mask, FLOAT16_NEG_INFINITY, lifts_bans),
            4 => apply_rows(logits, mask, FLOAT32_NEG_INFINITY, lifts_bans),
            _ => apply_rows(logits, mask, FLOAT64_NEG_INFINITY, lifts_bans),
        }
    })
}

/// Raises what `apply_mask` would for `mask` and logits of this shape.
#[pyfunction]
pub fn check_mask(mask: &Bound<'_, PyAny>, rows: usize, columns: usize) -> PyResult<()> {
    buffer::with_mask(mask, |mask| check_fit(mask, rows, columns))
}

fn check_fit(mask: &Array, rows: usize, columns: usize) -> PyResult<()> {
    mask.layout().check_mask()?;
    let mask_rows = mask.layout().rows.length;
    if mask_rows != rows {
        return Err(PyValueError::new_err(format!(
            "the mask has {mask_rows} row(s), but the logits have {rows}"
        )));
    }
    // A tokenizer may list a few special tokens more than its model has logits, so a wider mask is no fault
    // in itself. The spare bits of the logits' last word are padding, which other libraries leave set.
    let words = columns.div_ceil(32);
    for row in 0..rows {
        let mut surplus = mask.row::<u32>(row).iter().enumerate().skip(words);
        if let Some((index, word)) = surplus.find(|&(_, &word)| word != 0) {
            let token = index * 32 + word.trailing_zeros() as usize;
            return Err(PyValueError::new_err(format!(
                "the mask allows token {token}, but the logits have only {columns} columns"
            )));
        }
    }
    Ok(())
}

/// Returns the rows whose bans it lifted.
fn apply_rows<T: Logit + Default>(
    logits: &mut Array,
    mask: &Array,
    forbidden: T,
    lifts_bans: bool,
) -> PyResult<Vec<usize>> {
    let stride = logits.layout().columns.stride;
    let mut lifted = Vec::new();
    for row in 0..logits.layout().rows.length {
        let span = logits.row_mut(row)?;
        maskwright::logits::apply_strided(span, stride, mask.row(row), forbidden);
        if lifts_bans && lift_bans(span, stride, mask.row(row), forbidden) {
            lifted.push(row);
        }
    }
    Ok(lifted)
}

/// Gives the allowed tokens the logit 0 if all of them are banned, and says whether they were. `span` and
/// `stride` are as in `apply_strided`.
fn lift_bans<T: Logit + Default>(span: &mut [T], stride: isize, mask: &[u32], forbidden: T) -> bool {
    let (length, step) = (span.len(), stride.unsigned_abs());
    let places = allowed_tokens(mask)
        .map(|token| token * step)
        .take_while(|&offset| offset < length)
        .map(|offset| if stride > 0 { offset } else { length - 1 - offset });
    let all_banned = places.clone().all(|place| is_ban(span[place], forbidden));
    if all_banned {
        places.for_each(|place| span[place] = T::default());
    }
    all_banned
}

/// A ban is `-inf` or the lowest finite value, whose bits are one less in every float type.
pub fn is_ban<T: Logit>(logit: T, negative_infinity: T) -> bool {
    negative_infinity.into().wrapping_sub(logit.into()) <= 1
}

pub fn allowed_tokens(mask: &[u32]) -> impl Iterator<Item = usize> + Clone {
    mask.iter().enumerate().flat_map(|(index, &word)| {
        let without_lowest = |&rest: &u32| Some(rest & (rest - 1)).filter(|&rest| rest != 0);
        std::iter::successors(Some(word).filter(|&word| word != 0), without_lowest)
            .map(move |rest| 32 * index + rest.trailing_zeros() as usize)
    })
}
