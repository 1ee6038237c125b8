//! The kernels for x86-64 with AVX2.

use std::arch::x86_64::*;

use crate::{Logit, WORD_BITS, blocks, scalar};

#[target_feature(enable = "avx2")]
pub fn or_into(target: &mut [u32], source: &[u32]) {
    scalar::or_into(target, source);
}

#[target_feature(enable = "avx2")]
pub fn union(target: &mut [u32], sources: &[&[u32]]) {
    blocks::union(target, sources);
}

#[target_feature(enable = "avx2")]
pub fn apply<T: Logit>(logits: &mut [T], mask: &[u32], forbidden: T) {
    let lanes = size_of::<__m256i>() / size_of::<T>();
    let filler = splat(forbidden);
    // A masked store would save the load, but is many times slower on AMD's processors before Zen 4.
    blocks::apply(logits, mask, forbidden, |block, word| {
        for first in (0..WORD_BITS).step_by(lanes) {
            let vector = block[first..first + lanes].as_mut_ptr().cast::<__m256i>();
            let replaced = forbidden_lanes::<T>(word, first);
            // SAFETY: `vector` points at 32 bytes of `block`, which need no alignment and take any bits.
            unsafe {
                _mm256_storeu_si256(vector, _mm256_blendv_epi8(_mm256_loadu_si256(vector), filler, replaced));
            }
        }
    });
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat<T: Logit>(value: T) -> __m256i {
    let bits: u64 = value.into();
    match size_of::<T>() {
        2 => _mm256_set1_epi16(bits as i16),
        4 => _mm256_set1_epi32(bits as i32),
        _ => _mm256_set1_epi64x(bits as i64),
    }
}

/// All ones in lane `i` if bit `first + i` of `word` is clear, else zero.
#[inline]
#[target_feature(enable = "avx2")]
fn forbidden_lanes<T: Logit>(word: u32, first: usize) -> __m256i {
    let zero = _mm256_setzero_si256();
    let shift = _mm_cvtsi32_si128(first as i32);
    match size_of::<T>() {
        2 => {
            #[rustfmt::skip]
            let bits = _mm256_setr_epi16(
                1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, i16::MIN,
            );
            _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16((word >> first) as i16), bits), zero)
        }
        4 => {
            let bits = _mm256_sll_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), shift);
            _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(word as i32), bits), zero)
        }
        _ => {
            let bits = _mm256_sll_epi64(_mm256_setr_epi64x(1, 2, 4, 8), shift);
            _mm256_cmpeq_epi64(_mm256_and_si256(_mm256_set1_epi64x(word.into()), bits), zero)
        }
    }
}
