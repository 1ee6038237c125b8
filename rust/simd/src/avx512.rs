//! Applying a mask on x86-64 with AVX-512, whose stores take a word of the mask as it is.

use std::arch::x86_64::*;

use crate::{Logit, WORD_BITS, blocks};

#[target_feature(enable = "avx512bw")]
pub fn apply<T: Logit>(logits: &mut [T], mask: &[u32], forbidden: T) {
    let lanes = size_of::<__m512i>() / size_of::<T>();
    let bits: u64 = forbidden.into();
    blocks::apply(logits, mask, forbidden, |block, word| {
        for first in (0..WORD_BITS).step_by(lanes) {
            let (vector, replaced) = (block[first..first + lanes].as_mut_ptr(), !word >> first);
            // SAFETY: `vector` points at 64 bytes of `block`, which need no alignment and take any bits.
            unsafe {
                match size_of::<T>() {
                    2 => _mm512_mask_storeu_epi16(vector.cast(), replaced, _mm512_set1_epi16(bits as i16)),
                    4 => _mm512_mask_storeu_epi32(
                        vector.cast(),
                        replaced as u16,
                        _mm512_set1_epi32(bits as i32),
                    ),
                    _ => _mm512_mask_storeu_epi64(
                        vector.cast(),
                        replaced as u8,
                        _mm512_set1_epi64(bits as i64),
                    ),
                }
            }
        }
    });
}
