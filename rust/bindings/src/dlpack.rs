//! Reads a matrix in main memory from a DLPack capsule, which keeps its tensor alive.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// `kDLCPU`.
const CPU: i32 = 1;

/// `DLTensor`, with which the `DLManagedTensor` in a capsule starts.
#[repr(C)]
struct Tensor {
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const [i64; 2],
    /// In elements. Null means that the rows are packed.
    strides: *const [i64; 2],
    byte_offset: u64,
}

/// A type for which any bits are a value.
pub trait Element {
    const TYPE_CODE: u8;
}

impl Element for i64 {
    const TYPE_CODE: u8 = 0;
}

/// The bits of a float32.
impl Element for u32 {
    const TYPE_CODE: u8 = 2;
}

/// At least one row, each of them contiguous and after the one before.
pub struct Matrix<'capsule, T> {
    origin: *mut T,
    rows: usize,
    columns: usize,
    row_stride: usize,
    capsule: PhantomData<&'capsule T>,
}

impl<'capsule, T: Element> Matrix<'capsule, T> {
    /// `None` for a tensor of any other device, type or layout.
    pub fn of(capsule: &'capsule Bound<'_, PyCapsule>) -> Option<Self> {
        // SAFETY: a capsule of this name holds a `DLManagedTensor` that nobody has consumed.
        let tensor = unsafe { capsule.pointer_checked(Some(c"dltensor")).ok()?.cast::<Tensor>().as_ref() };
        let element = (tensor.type_code, usize::from(tensor.bits), tensor.lanes);
        if (tensor.device_type, tensor.dimensions) != (CPU, 2)
            || element != (T::TYPE_CODE, 8 * size_of::<T>(), 1)
        {
            return None;
        }
        // SAFETY: the shape, and the strides unless they are null, have an entry for each of the two dimensions.
        let ([rows, columns], strides) = unsafe { (*tensor.shape, tensor.strides.as_ref()) };
        let &[row_stride, column_stride] = strides.unwrap_or(&[columns, 1]);
        let origin = tensor.data.wrapping_add(tensor.byte_offset as usize).cast::<T>();
        let is_in_order = (rows == 1 || row_stride >= columns) && (columns == 1 || column_stride == 1);
        (rows > 0 && columns > 0 && is_in_order && !tensor.data.is_null() && origin.is_aligned()).then_some(
            Self {
                origin,
                rows: rows as usize,
                columns: columns as usize,
                row_stride: if rows == 1 { 0 } else { row_stride as usize },
                capsule: PhantomData,
            },
        )
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn row(&self, index: usize) -> &[T] {
        // SAFETY: the row lies within the tensor, which the capsule keeps alive, and `of` checked its alignment.
        unsafe { slice::from_raw_parts(self.start_of(index), self.columns) }
    }

    /// `None` if this matrix shares memory with `other`, which is the only one that is read meanwhile.
    pub fn row_mut(&mut self, index: usize, other: &Matrix<'_, T>) -> Option<&mut [T]> {
        let (own, other) = (self.addresses(), other.addresses());
        // SAFETY: as in `row`, and no other slice overlaps this one.
        (own.end <= other.start || other.end <= own.start)
            .then(|| unsafe { slice::from_raw_parts_mut(self.start_of(index), self.columns) })
    }

    fn start_of(&self, index: usize) -> *mut T {
        assert!(index < self.rows);
        self.origin.wrapping_add(index * self.row_stride)
    }

    fn addresses(&self) -> Range<*mut T> {
        self.origin..self.start_of(self.rows - 1).wrapping_add(self.columns)
    }
}
