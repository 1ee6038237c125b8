//! Sets of bytes, as quick filters on what may come next.

use std::array;
use std::ops::{BitAnd, BitOr, Not};

use maskwright_grammar::{Expr, Exprs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes([u64; 4]);

impl Bytes {
    pub const NONE: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);
    /// Those that begin a character in UTF-8: ASCII, and C2 to F4.
    pub const LEADING: Self = Self([u64::MAX, u64::MAX, 0, (1 << 0x35) - (1 << 2)]);

    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        let mut set = Self::NONE;
        bytes.iter().for_each(|&byte| set.0[usize::from(byte >> 6)] |= 1 << (byte & 63));
        set
    }

    /// The first bytes of the characters in `ranges`.
    pub fn starting(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut set = Self::NONE;
        for (lo, hi) in ranges {
            let (lo, hi) = (first_byte(lo), first_byte(hi));
            if lo == hi {
                set.0[lo as usize >> 6] |= 1 << (lo & 63);
                continue;
            }
            for word in lo >> 6..(hi >> 6) + 1 {
                let (from, to) = (lo.max(word << 6) & 63, hi.min(word << 6 | 63) & 63);
                set.0[word as usize] |= u64::MAX << from & u64::MAX >> (63 - to);
            }
        }
        set & Self::LEADING
    }

    /// The bytes that a text of `expr` can begin with.
    pub fn first_of(exprs: &mut Exprs, expr: Expr) -> Self {
        match exprs.as_words(expr) {
            Some(words) => words.branches().fold(Self::NONE, |set, (byte, _)| set | Self::of(&[byte])),
            None => {
                let expr = exprs.with_same_first(expr);
                Self::starting(exprs.edges(expr).iter().map(|edge| (edge.lo, edge.hi)))
            }
        }
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 == 1
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        maskwright_simd::set_bits(self.0).map(|byte| byte as u8)
    }
}

fn first_byte(character: u32) -> u32 {
    match character {
        ..0x80 => character,
        0x80..0x800 => 0xC0 | character >> 6,
        0x800..0x1_0000 => 0xE0 | character >> 12,
        _ => 0xF0 | character >> 18,
    }
}

impl BitAnd for Bytes {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Bytes {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for Bytes {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
