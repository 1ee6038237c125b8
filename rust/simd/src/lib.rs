//! Kernels that build token masks and apply them to logits.
//!
//! A mask is a `[u32]`: token `t` is bit `t & 31` of word `t >> 5`, set when the token is allowed.
//!
//! `blocks` holds each algorithm once. `avx2`, `avx512` and `neon` compile it for their CPU and supply the
//! one step that needs intrinsics. `scalar` runs everywhere else, and is what the others are tested against.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod blocks;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;
mod sparse;
#[cfg(test)]
mod tests;

pub use sparse::SparseMask;

/// The tokens in one word of a mask.
const WORD_BITS: usize = u32::BITS as usize;

/// The bits of `-inf` as a float16.
pub const FLOAT16_NEG_INFINITY: u16 = 0xFC00;
/// The bits of `-inf` as a bfloat16.
pub const BFLOAT16_NEG_INFINITY: u16 = 0xFF80;
/// The bits of `-inf` as a float32.
pub const FLOAT32_NEG_INFINITY: u32 = f32::NEG_INFINITY.to_bits();
/// The bits of `-inf` as a float64.
pub const FLOAT64_NEG_INFINITY: u64 = f64::NEG_INFINITY.to_bits();

/// The bits of one logit: `u16`, `u32` or `u64`. The kernels only move logits, so NaNs keep their payload.
pub trait Logit: Copy + Into<u64> + sealed::Sealed {}

impl<T: Copy + Into<u64> + sealed::Sealed> Logit for T {}

mod sealed {
    /// The kernels rely on a logit being 2, 4 or 8 bytes, with every bit pattern valid.
    pub trait Sealed {}

    impl Sealed for u16 {}
    impl Sealed for u32 {}
    impl Sealed for u64 {}
}

/// One version of the kernels. Holding a value proves that this CPU can run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend(Instructions);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instructions {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With AVX2, which still builds the masks.
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Backend {
    /// The version that needs no vector instructions.
    pub const SCALAR: Self = Self(Instructions::Scalar);

    /// The fastest version for this CPU. The standard library caches the detection.
    #[inline]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            let is_wide = std::arch::is_x86_feature_detected!("avx512bw");
            return Self(if is_wide { Instructions::Avx512 } else { Instructions::Avx2 });
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Self(Instructions::Neon);
        }
        Self::SCALAR
    }

    /// Every version that this CPU can run, slowest first.
    pub fn available() -> Vec<Self> {
        let mut versions = vec![Self::SCALAR, Self::detect()];
        #[cfg(target_arch = "x86_64")]
        if Self::detect().0 == Instructions::Avx512 {
            versions.insert(1, Self(Instructions::Avx2));
        }
        versions.dedup();
        versions
    }

    /// See [`or_into`].
    pub fn or_into(self, target: &mut [u32], source: &[u32]) {
        let source = &source[..target.len()];
        match self.0 {
            Instructions::Scalar => scalar::or_into(target, source),
            // SAFETY: `detect` has found AVX2, or there would be no such value.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 | Instructions::Avx512 => unsafe { avx2::or_into(target, source) },
            // SAFETY: only `detect` makes this variant, after it has found NEON.
            #[cfg(target_arch = "aarch64")]
            Instructions::Neon => unsafe { neon::or_into(target, source) },
        }
    }

    /// See [`union`].
    pub fn union(self, target: &mut [u32], sources: &[&[u32]]) {
        match (sources, self.0) {
            ([], _) => target.fill(0),
            // The vector versions copy with their own loop. On a Zen 3, `memcpy` takes thirty times as long where the
            // target lies a few bytes further into its page than the source does.
            ([only], Instructions::Scalar) => target.copy_from_slice(&only[..target.len()]),
            (_, Instructions::Scalar) => scalar::union(target, sources),
            // SAFETY: `detect` has found AVX2, or there would be no such value.
            #[cfg(target_arch = "x86_64")]
            (_, Instructions::Avx2 | Instructions::Avx512) => unsafe { avx2::union(target, sources) },
            // SAFETY: only `detect` makes this variant, after it has found NEON.
            #[cfg(target_arch = "aarch64")]
            (_, Instructions::Neon) => unsafe { neon::union(target, sources) },
        }
    }

    /// See [`apply`].
    pub fn apply<T: Logit>(self, logits: &mut [T], mask: &[u32], forbidden: T) {
        let (logits, past_mask) = logits.split_at_mut(logits.len().min(mask.len() * WORD_BITS));
        past_mask.fill(forbidden);
        match self.0 {
            Instructions::Scalar => scalar::apply(logits, mask, forbidden),
            // SAFETY: `detect` has found AVX2, or there would be no such value.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { avx2::apply(logits, mask, forbidden) },
            // SAFETY: only `detect` makes this variant, after it has found AVX-512BW.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => unsafe { avx512::apply(logits, mask, forbidden) },
            // SAFETY: only `detect` makes this variant, after it has found NEON.
            #[cfg(target_arch = "aarch64")]
            Instructions::Neon => unsafe { neon::apply(logits, mask, forbidden) },
        }
    }
}

/// Adds the tokens of `source` to `target`.
///
/// # Panics
/// If `source` is shorter than `target`.
#[inline]
pub fn or_into(target: &mut [u32], source: &[u32]) {
    Backend::detect().or_into(target, source);
}

/// Overwrites `target` with the union of `sources`, in one pass. No sources give the empty mask.
///
/// # Panics
/// If a source is shorter than `target`.
#[inline]
pub fn union(target: &mut [u32], sources: &[&[u32]]) {
    Backend::detect().union(target, sources);
}

/// Writes `forbidden` over each logit whose token `mask` does not allow, those past its end included.
#[inline]
pub fn apply<T: Logit>(logits: &mut [T], mask: &[u32], forbidden: T) {
    Backend::detect().apply(logits, mask, forbidden);
}

/// Like [`apply`], for logits `stride` elements apart. `span` runs from the lowest logit in memory to the
/// highest, so with a negative stride token 0 is its last element. What lies between is never touched.
///
/// # Panics
/// If `stride` is 0.
pub fn apply_strided<T: Logit>(span: &mut [T], stride: isize, mask: &[u32], forbidden: T) {
    let step = stride.unsigned_abs();
    let columns = span.len().div_ceil(step);
    // A blend would store to the gaps, which belong to someone else, so every CPU takes the scalar way.
    match stride {
        1 => apply(span, mask, forbidden),
        2.. => scalar::for_each_forbidden(columns, mask, |token| span[token * step] = forbidden),
        _ => scalar::for_each_forbidden(columns, mask, |token| {
            span[span.len() - 1 - token * step] = forbidden;
        }),
    }
}

/// The numbers of the bits that are set in `words`, lowest first.
#[inline]
pub fn set_bits(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u32> {
    (0..).zip(words).flat_map(|(index, word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros())
    })
}

/// Asks the CPU to bring the memory at `address` into its cache, and does not wait for it.
#[inline]
pub fn prefetch(address: *const u8) {
    // SAFETY: every x86-64 has SSE, and a prefetch faults at no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
