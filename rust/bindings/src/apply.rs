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
    buffer::with_logits_and_mask(logits, mask, |logits, mask| {
        check_fit(mask, logits.layout().rows.length, logits.layout().columns.length)?;
        match logits.layout().element_size {
            2 if bfloat16 => apply_rows(logits, mask, BFLOAT16_NEG_INFINITY),
            2 => apply_rows(logits, mask, FLOAT16_NEG_INFINITY),
            4 => apply_rows(logits, mask, FLOAT32_NEG_INFINITY),
            _ => apply_rows(logits, mask, FLOAT64_NEG_INFINITY),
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

fn apply_rows<T: Logit>(logits: &mut Array, mask: &Array, forbidden: T) -> PyResult<()> {
    let stride = logits.layout().columns.stride;
    for row in 0..logits.layout().rows.length {
        maskwright::logits::apply_strided(logits.row_mut(row)?, stride, mask.row(row), forbidden);
    }
    Ok(())
}
