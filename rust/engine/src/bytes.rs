//! A quick filter on next bytes.

use std::ops::{BitAnd, BitOr, Not};

use maskwright_grammar::{Expr, Exprs};

/// A set of bytes that is exact for ASCII, except that NUL and all bytes above ASCII share one bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes([u64; 2]);

impl Bytes {
    pub const NONE: Self = Self([0; 2]);
    pub const ALL: Self = Self([u64::MAX; 2]);

    /// The byte that stands for all those that share its bit.
    #[inline]
    pub fn representative(byte: u8) -> u8 {
        if byte.is_ascii() { byte } else { 0 }
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self::from_bits(bytes.iter().fold(0, |bits, &byte| bits | 1 << Self::representative(byte)))
    }

    /// The first bytes of the characters in `ranges`.
    pub fn starting(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        Self::from_bits(ranges.into_iter().fold(0, |bits, (lo, hi)| {
            let ascii = if lo < 128 { u128::MAX << lo & u128::MAX >> (127 - hi.min(127)) } else { 0 };
            bits | ascii | u128::from(hi >= 128)
        }))
    }

    /// The bytes that a text of `expr` can begin with.
    pub fn first_of(exprs: &mut Exprs, expr: Expr) -> Self {
        Self::starting(exprs.edges(expr).iter().map(|edge| (edge.lo, edge.hi)))
    }

    fn from_bits(bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64])
    }

    #[inline]
    pub fn contains(self, byte: u8) -> bool {
        let bit = Self::representative(byte);
        self.0[usize::from(bit >> 6)] >> (bit & 63) & 1 == 1
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self & other != Self::NONE
    }
}

impl BitAnd for Bytes {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self([self.0[0] & other.0[0], self.0[1] & other.0[1]])
    }
}

impl BitOr for Bytes {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

impl Not for Bytes {
    type Output = Self;

    fn not(self) -> Self {
        Self([!self.0[0], !self.0[1]])
    }
}
