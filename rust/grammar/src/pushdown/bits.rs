//! Sets of small numbers.

use smallvec::{SmallVec, smallvec};

/// Two sets that meet in one operation must have been made for the same count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits(SmallVec<[u64; 4]>);

impl Bits {
    /// An empty set for the numbers below `count`.
    pub fn new(count: usize) -> Self {
        Self(smallvec![0; count.div_ceil(64)])
    }

    #[inline]
    pub fn insert(&mut self, number: u32) {
        self.0[number as usize / 64] |= 1 << (number % 64);
    }

    pub fn remove(&mut self, number: u32) {
        self.0[number as usize / 64] &= !(1 << (number % 64));
    }

    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        self.0[number as usize / 64] >> (number % 64) & 1 == 1
    }

    /// Adds the members of `other`, and says whether any was new.
    #[inline]
    pub fn add_all(&mut self, other: &Self) -> bool {
        let mut new = 0;
        for (own, other) in self.0.iter_mut().zip(other.0.iter()) {
            new |= other & !*own;
            *own |= other;
        }
        new != 0
    }

    #[inline]
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0.iter()).all(|(own, other)| own & !other == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        maskwright_simd::set_bits(self.0.iter().copied())
    }
}
