//! Lends the memory of Python arrays to Rust.
//!
//! An export keeps its array alive and stops it from being resized. It cannot stop another thread from
//! writing to the same row; as with NumPy's own functions, that is the caller's to avoid.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ops::Range;
use std::slice;

use maskwright::logits::Logit;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::layout::{Axis, Layout, Role};

/// Calls `fill` with the first `words` words of one row of `mask`, and zeroes the rest of that row.
#[inline]
pub fn with_mask_row<R>(
    mask: &Bound<'_, PyAny>,
    row: isize,
    words: usize,
    fill: impl FnOnce(&mut [u32]) -> R,
) -> PyResult<R> {
    with_array(mask, Role::Mask, |mask| {
        mask.layout.check_mask()?;
        let row = mask.layout.check_mask_row(row, words)?;
        let (row, surplus) = mask.row_mut(row)?.split_at_mut(words);
        let result = fill(row);
        if !surplus.is_empty() {
            surplus.fill(0);
        }
        Ok(result)
    })
}

/// Calls `fill` with the first `count` rows of `mask`, each of at least `words` words.
pub fn with_mask_rows<R>(
    mask: &Bound<'_, PyAny>,
    count: usize,
    words: usize,
    fill: impl FnOnce(Vec<&mut [u32]>) -> R,
) -> PyResult<R> {
    with_array(mask, Role::Mask, |mask| {
        mask.layout.check_mask()?;
        mask.layout.check_mask_rows(count, words)?;
        mask.check_writable()?;
        let row = |index| {
            let (start, length) = mask.span(index);
            // SAFETY: as in `row_mut`. Rows are contiguous and no elements overlap, so the slices are disjoint.
            unsafe { slice::from_raw_parts_mut(start, length) }
        };
        Ok(fill((0..count).map(row).collect()))
    })
}

/// A 1-D or 2-D array whose memory is on loan. One of 1-D counts as a single row.
pub struct Array {
    /// The element of row 0 and column 0.
    origin: *mut u8,
    writable: bool,
    layout: Layout,
    /// The addresses of an array lent at the same time, which this one must not write to.
    neighbour: Range<usize>,
}

impl Array {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// One row, from its lowest element in memory to its highest, with whatever lies between them.
    #[inline]
    pub fn row<T: Logit>(&self, row: usize) -> &[T] {
        let (start, length) = self.span(row);
        // SAFETY: see `span`. `row_mut` gives no slice that overlaps this one.
        unsafe { slice::from_raw_parts(start, length) }
    }

    /// Like `row`, for writing. If it fails for one row it fails for all.
    #[inline]
    pub fn row_mut<T: Logit>(&mut self, row: usize) -> PyResult<&mut [T]> {
        self.check_writable()?;
        let (start, length) = self.span(row);
        // SAFETY: see `span`. The memory is writable, `self` is borrowed uniquely, and the only other array
        // on loan lies elsewhere.
        Ok(unsafe { slice::from_raw_parts_mut(start, length) })
    }

    #[inline]
    fn check_writable(&self) -> PyResult<()> {
        let role = self.layout.role;
        if !self.writable {
            return Err(PyValueError::new_err(format!("the {role} array is read-only")));
        }
        self.layout.check_no_overlap()?;
        let addresses = self.addresses();
        if addresses.start < self.neighbour.end && self.neighbour.start < addresses.end {
            return Err(PyValueError::new_err("the logits and the mask share memory"));
        }
        Ok(())
    }

    /// The start and length of a row. They lie within the export, which outlives `self`; `describe` has
    /// checked the alignment; and any bits are a valid `T`.
    #[inline]
    fn span<T: Logit>(&self, row: usize) -> (*mut T, usize) {
        let Layout { rows, columns, element_size, .. } = self.layout;
        assert!(row < rows.length && size_of::<T>() == element_size);
        if columns.length == 0 {
            return (std::ptr::dangling_mut(), 0);
        }
        let offset = row as isize * rows.stride + columns.reach().min(0);
        (self.origin.cast::<T>().wrapping_offset(offset), columns.reach().unsigned_abs() + 1)
    }

    #[inline]
    fn addresses(&self) -> Range<usize> {
        let Layout { rows, columns, element_size, .. } = self.layout;
        if self.layout.is_empty() {
            return 0..0;
        }
        let address = |offset: isize| self.origin.addr().wrapping_add_signed(offset * element_size as isize);
        address(rows.reach().min(0) + columns.reach().min(0))
            ..address(rows.reach().max(0) + columns.reach().max(0) + 1)
    }
}

/// Lends a mask for reading.
pub fn with_mask<R>(mask: &Bound<'_, PyAny>, body: impl FnOnce(&Array) -> PyResult<R>) -> PyResult<R> {
    with_array(mask, Role::Mask, |mask| body(mask))
}

/// Lends logits for writing and a mask for reading.
pub fn with_logits_and_mask<R>(
    logits: &Bound<'_, PyAny>,
    mask: &Bound<'_, PyAny>,
    body: impl FnOnce(&mut Array, &Array) -> PyResult<R>,
) -> PyResult<R> {
    with_array(logits, Role::Logits, |logits| {
        with_mask(mask, |mask| {
            logits.neighbour = mask.addresses();
            body(logits, mask)
        })
    })
}

/// Releases an export when dropped. It borrows the view, because exporters may point into it.
struct Export<'view>(&'view mut ffi::Py_buffer);

impl Drop for Export<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `with_array` filled the view, and is still attached to the interpreter.
        unsafe { ffi::PyBuffer_Release(self.0) }
    }
}

/// PyO3's `PyBuffer` would do, but allocates on a path that runs for every token.
#[inline]
fn with_array<R>(
    object: &Bound<'_, PyAny>,
    role: Role,
    body: impl FnOnce(&mut Array) -> PyResult<R>,
) -> PyResult<R> {
    let mut view = ffi::Py_buffer::new();
    let mut export = |object: &Bound<'_, PyAny>| {
        // SAFETY: both pointers are valid, and a `Bound` proves that the thread is attached.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut view, ffi::PyBUF_RECORDS_RO) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(object.py())),
        }
    };
    if export(object).is_err() {
        export(&tensor_as_array(object, role)?)?;
    }
    let export = Export(&mut view);
    body(&mut describe(&export, role)?)
}

#[inline]
fn describe(Export(view): &Export<'_>, role: Role) -> PyResult<Array> {
    // SAFETY: the format of an export is null, which stands for bytes, or a C string.
    let format = if view.format.is_null() { c"B" } else { unsafe { CStr::from_ptr(view.format) } };
    role.check_format(format.to_bytes(), view.itemsize)?;
    let element_size = view.itemsize as usize;
    if !matches!(view.ndim, 1 | 2) {
        let message = format!("the {role} array must have 1 or 2 dimensions, not {}", view.ndim);
        return Err(PyValueError::new_err(message));
    }
    let last = view.ndim as usize - 1;
    let axis = |index: usize, packed_stride: isize| {
        // SAFETY: the request was for shape and strides, so each has `ndim` entries. Only ctypes leaves the
        // strides out, for packed arrays.
        unsafe {
            let stride = if view.strides.is_null() { packed_stride } else { *view.strides.add(index) };
            Axis::from_bytes(*view.shape.add(index) as usize, stride, element_size)
        }
    };
    let misaligned = || {
        PyValueError::new_err(format!("the {role} array is not aligned to its {element_size}-byte elements"))
    };
    let columns = axis(last, view.itemsize).ok_or_else(misaligned)?;
    let rows = match last {
        0 => Axis::SINGLE,
        _ => axis(0, columns.length as isize * view.itemsize).ok_or_else(misaligned)?,
    };
    if view.buf.addr() & (element_size - 1) != 0 {
        return Err(misaligned());
    }
    let layout = Layout { role, element_size, rows, columns };
    Ok(Array { origin: view.buf.cast(), writable: view.readonly == 0, layout, neighbour: 0..0 })
}

/// A NumPy view of a torch tensor, which has no buffer of its own. Any other object is an error.
#[cold]
fn tensor_as_array<'py>(object: &Bound<'py, PyAny>, role: Role) -> PyResult<Bound<'py, PyAny>> {
    let on_cpu = object.getattr_opt("is_cpu")?.map(|on_cpu| on_cpu.is_truthy()).transpose()?;
    if on_cpu == Some(false) {
        let device = object.getattr("device")?;
        return Err(PyValueError::new_err(format!("the {role} tensor must be on the CPU, not on {device}")));
    }
    if on_cpu.is_some()
        && let Ok(array) = object.call_method0("numpy")
    {
        return Ok(array);
    }
    let mut found = object.get_type().name()?.to_string();
    if let Some(dtype) = object.getattr_opt("dtype")? {
        found = format!("{found} of {dtype}");
    }
    let expected = role.expected_types();
    Err(PyTypeError::new_err(format!(
        "the {role} must be a NumPy array or torch tensor of {expected}, not {found}"
    )))
}
