//! A mask that has few tokens, as its words that are not zero.

/// Each word with its index, in the order of those.
#[derive(Debug)]
pub struct SparseMask(Box<[(u32, u32)]>);

impl SparseMask {
    /// # Panics
    /// If the indices do not rise.
    pub fn new(words: Box<[(u32, u32)]>) -> Self {
        assert!(words.is_sorted_by(|a, b| a.0 < b.0));
        Self(words)
    }

    #[inline]
    pub fn words(&self) -> &[(u32, u32)] {
        &self.0
    }

    /// Adds its tokens to `target`. A step does this for hundreds of words, and a check of each would double the cost.
    ///
    /// # Panics
    /// If `target` is too short.
    #[inline]
    pub fn or_into(&self, target: &mut [u32]) {
        assert!(self.0.last().is_none_or(|last| (last.0 as usize) < target.len()));
        for &(index, bits) in &self.0 {
            // SAFETY: the indices rise, and the last is within `target`.
            *unsafe { target.get_unchecked_mut(index as usize) } |= bits;
        }
    }
}
