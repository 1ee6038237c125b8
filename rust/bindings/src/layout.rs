//! The element type and shape of a mask or logits array, and the errors that name what is wrong with them.

use std::fmt;

use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// What an array was passed as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Mask,
    Logits,
}

impl Role {
    pub fn expected_types(self) -> &'static str {
        match self {
            Self::Mask => "int32",
            Self::Logits => "float16, bfloat16, float32 or float64",
        }
    }

    /// Refuses a format of the `struct` module that does not suit this role. What passes has 2, 4 or 8 bytes.
    #[inline]
    pub fn check_format(self, format: &[u8], size: isize) -> PyResult<()> {
        const NATIVE_ORDER: u8 = if cfg!(target_endian = "little") { b'<' } else { b'>' };
        let ([b'@' | b'=' | NATIVE_ORDER, code @ ..] | code) = format;
        match (self, code, size) {
            (Self::Mask, b"i" | b"I" | b"l" | b"L", 4) => Ok(()),
            (Self::Logits, b"e", 2) | (Self::Logits, b"f", 4) | (Self::Logits, b"d", 8) => Ok(()),
            _ => Err(PyTypeError::new_err(format!(
                "the {self} array must hold {}, not {}",
                self.expected_types(),
                type_name(code, size)
            ))),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Mask => "mask",
            Self::Logits => "logits",
        })
    }
}

/// NumPy's name for a format that carries no mark of the native byte order.
#[cold]
fn type_name(code: &[u8], size: isize) -> String {
    let bits = size * 8;
    match code {
        [b'<' | b'>' | b'!', code @ ..] => format!("{} in a foreign byte order", type_name(code, size)),
        b"b" | b"h" | b"i" | b"l" | b"q" | b"n" => format!("int{bits}"),
        b"B" | b"H" | b"I" | b"L" | b"Q" | b"N" => format!("uint{bits}"),
        b"e" | b"f" | b"d" | b"g" => format!("float{bits}"),
        [b'Z', ..] => format!("complex{bits}"),
        b"?" => "bool".to_owned(),
        b"O" => "object".to_owned(),
        _ => format!("elements of format {:?}", String::from_utf8_lossy(code)),
    }
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub length: usize,
    /// In elements. It is 1 on an axis too short to have a stride.
    pub stride: isize,
}

impl Axis {
    pub const SINGLE: Self = Self { length: 1, stride: 1 };

    /// `None` if the stride is not a whole number of elements.
    #[inline]
    pub fn from_bytes(length: usize, stride: isize, element_size: usize) -> Option<Self> {
        if length < 2 {
            return Some(Self { length, stride: 1 });
        }
        // Sizes are powers of two, and a division here would show in the time of a step.
        let shift = element_size.trailing_zeros();
        (stride.trailing_zeros() >= shift).then_some(Self { length, stride: stride >> shift })
    }

    /// How far the last element lies from the first.
    #[inline]
    pub fn reach(self) -> isize {
        self.length.saturating_sub(1) as isize * self.stride
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub role: Role,
    pub element_size: usize,
    pub rows: Axis,
    pub columns: Axis,
}

impl Layout {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.length == 0 || self.columns.length == 0
    }

    #[inline]
    pub fn check_mask(&self) -> PyResult<()> {
        if self.columns.stride == 1 {
            return Ok(());
        }
        let bytes = self.columns.stride * self.element_size as isize;
        Err(PyValueError::new_err(format!(
            "each row of the mask must be contiguous, but its words are {bytes} bytes apart"
        )))
    }

    /// Checks that there are at least `count` rows, with room for `words`.
    #[inline]
    pub fn check_mask_rows(&self, count: usize, words: usize) -> PyResult<()> {
        let (rows, width) = (self.rows.length, self.columns.length);
        let fault = if width < words {
            format!("a row of the mask has {width} words, but this vocabulary needs {words}")
        } else if rows < count {
            format!("the mask has {rows} row(s), but this batch needs {count}")
        } else {
            return Ok(());
        };
        Err(PyValueError::new_err(format!("{fault}; make the mask with new_mask(rows, vocabulary)")))
    }

    /// Checks that `row` exists and has room for `words`, and returns it as an index.
    #[inline]
    pub fn check_mask_row(&self, row: isize, words: usize) -> PyResult<usize> {
        self.check_mask_rows(0, words)?;
        let rows = self.rows.length;
        usize::try_from(row).ok().filter(|&row| row < rows).ok_or_else(|| {
            PyIndexError::new_err(format!("row {row} is out of range for a mask with {rows} row(s)"))
        })
    }

    /// Refuses an array in which writing one element could change another.
    #[inline]
    pub fn check_no_overlap(&self) -> PyResult<()> {
        let steps_over = |outer: Axis, inner: Axis| {
            inner.stride != 0 && (outer.length < 2 || outer.stride.abs() > inner.reach().abs())
        };
        if self.is_empty() || steps_over(self.rows, self.columns) || steps_over(self.columns, self.rows) {
            return Ok(());
        }
        Err(PyValueError::new_err(format!(
            "the elements of the {} array overlap in memory, as after a broadcast; copy it first",
            self.role
        )))
    }
}
