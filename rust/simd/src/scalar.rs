//! The kernels without vector instructions.

use crate::{Logit, WORD_BITS};

#[inline(always)]
pub fn or_into(target: &mut [u32], source: &[u32]) {
    for (word, added) in target.iter_mut().zip(source) {
        *word |= added;
    }
}

pub fn union(target: &mut [u32], sources: &[&[u32]]) {
    for (index, word) in target.iter_mut().enumerate() {
        *word = sources.iter().fold(0, |union, source| union | source[index]);
    }
}

pub fn apply<T: Logit>(logits: &mut [T], mask: &[u32], forbidden: T) {
    for_each_forbidden(logits.len(), mask, |token| logits[token] = forbidden);
}

/// Calls `visit` with each token below `columns` that `mask` does not allow.
#[inline(always)]
pub fn for_each_forbidden(columns: usize, mask: &[u32], mut visit: impl FnMut(usize)) {
    for (index, first) in (0..columns).step_by(WORD_BITS).enumerate() {
        let count = (columns - first).min(WORD_BITS);
        let word = mask.get(index).copied().unwrap_or(0);
        if word == 0 {
            (first..first + count).for_each(&mut visit);
            continue;
        }
        let mut pending = !word & (u32::MAX >> (WORD_BITS - count));
        while pending != 0 {
            visit(first + pending.trailing_zeros() as usize);
            pending &= pending - 1;
        }
    }
}
