//! Hints of what a step is about to read.
//!
//! Between two steps of a sequence come the model's pass and the other rows of the batch, which empty the CPU's caches.
//! A step that makes a plan would then wait for dozens of reads from memory, one after the other. Asked for at once,
//! they overlap.

use maskwright_simd::prefetch;

const CACHE_LINE_BYTES: usize = 64;

pub trait Prefetch {
    /// Asks for the part that a step is likely to use. It changes nothing.
    fn prefetch(&self);
}

/// A step uses the latest items of a list, and adds some.
impl<T> Prefetch for Vec<T> {
    #[inline]
    fn prefetch(&self) {
        let end = self.as_ptr_range().end.cast::<u8>();
        let lines_before = (3 * size_of::<T>()).div_ceil(CACHE_LINE_BYTES);
        if self.capacity() > 0 {
            (0..=lines_before).for_each(|line| prefetch(end.wrapping_sub(line * CACHE_LINE_BYTES)));
            prefetch(end.wrapping_add(CACHE_LINE_BYTES));
        }
    }
}

/// Asks for the first `max_bytes` of `value` itself, and for nothing that it points to.
#[inline]
pub fn prefetch_start<T: ?Sized>(value: &T, max_bytes: usize) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value).min(max_bytes)).step_by(CACHE_LINE_BYTES) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Implements [`Prefetch`] for a struct by that of some fields.
#[macro_export]
macro_rules! prefetch_fields {
    ($name:ty: $($($field:ident).+),+) => {
        impl $crate::Prefetch for $name {
            #[inline]
            fn prefetch(&self) {
                $($crate::Prefetch::prefetch(&self.$($field).+);)+
            }
        }
    };
}
