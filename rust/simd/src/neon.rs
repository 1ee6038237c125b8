//! The kernels for 64-bit Arm with NEON.

use std::arch::aarch64::*;

use crate::{Logit, WORD_BITS, blocks, scalar};

#[target_feature(enable = "neon")]
pub fn or_into(target: &mut [u32], source: &[u32]) {
    scalar::or_into(target, source);
}

#[target_feature(enable = "neon")]
pub fn union(target: &mut [u32], sources: &[&[u32]]) {
    blocks::union(target, sources);
}

#[target_feature(enable = "neon")]
pub fn apply<T: Logit>(logits: &mut [T], mask: &[u32], forbidden: T) {
    let lanes = size_of::<uint8x16_t>() / size_of::<T>();
    // SAFETY: the array has at least 16 bytes.
    let filler = unsafe { vld1q_u8([forbidden; 8].as_ptr().cast()) };
    // Each byte of a vector holds the bit that stands for its lane.
    let lane_bits: [u8; 16] = std::array::from_fn(|byte| 1 << (byte / size_of::<T>()));
    // SAFETY: the array has 16 bytes.
    let lane_bits = unsafe { vld1q_u8(lane_bits.as_ptr()) };
    blocks::apply(logits, mask, forbidden, |block, word| {
        for first in (0..WORD_BITS).step_by(lanes) {
            let vector = block[first..first + lanes].as_mut_ptr().cast::<u8>();
            let kept = vtstq_u8(vdupq_n_u8((word >> first) as u8), lane_bits);
            // SAFETY: `vector` points at 16 bytes of `block`, which take any bits.
            unsafe { vst1q_u8(vector, vbslq_u8(kept, vld1q_u8(vector), filler)) };
        }
    });
}
