//! The vector algorithms. They work on arrays of a fixed size and are always inlined, so the compiler
//! turns them into the instructions of the module that calls them.

use crate::{Logit, WORD_BITS, scalar};

/// The words that `union` keeps in registers while it visits the sources: 8 AVX2 vectors, or 16 NEON ones.
const UNION_BLOCK: usize = 64;
/// The words that `apply` looks over at a time, one for each bit of a `u32`.
const GROUP: usize = 32;

#[inline(always)]
pub fn union(target: &mut [u32], sources: &[&[u32]]) {
    let (blocks, rest) = target.as_chunks_mut::<UNION_BLOCK>();
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut union = [0; UNION_BLOCK];
        for source in sources {
            scalar::or_into(&mut union, &source.as_chunks::<UNION_BLOCK>().0[index]);
        }
        *block = union;
    }
    rest.fill(0);
    for source in sources {
        scalar::or_into(rest, &source[blocks.len() * UNION_BLOCK..][..rest.len()]);
    }
}

/// Applies a mask that covers all of `logits`. `blend` applies one word to its 32 logits.
#[inline(always)]
pub fn apply<T: Logit>(
    logits: &mut [T],
    mask: &[u32],
    forbidden: T,
    blend: impl Fn(&mut [T; WORD_BITS], u32),
) {
    let (blocks, rest) = logits.as_chunks_mut::<WORD_BITS>();
    // Listing the words with work to do costs one mispredicted branch for a group, not one for each word.
    for (blocks, words) in blocks.chunks_mut(GROUP).zip(mask.chunks(GROUP)) {
        let mut pending = 0;
        for (index, &word) in words[..blocks.len()].iter().enumerate() {
            pending |= u32::from(word != u32::MAX) << index;
        }
        while pending != 0 {
            let index = pending.trailing_zeros() as usize;
            pending &= pending - 1;
            match words[index] {
                0 => blocks[index] = [forbidden; WORD_BITS],
                word => blend(&mut blocks[index], word),
            }
        }
    }
    scalar::apply(rest, &mask[blocks.len()..], forbidden);
}
