//! Sets of tokens, in whichever form is quicker to add to a mask.

use maskwright_simd::SparseMask;

use crate::vocabulary::cache::Cached;

#[derive(Debug)]
pub enum Tokens {
    /// A whole mask.
    Dense(Box<[u32]>),
    Sparse(SparseMask),
}

impl Tokens {
    /// Past this many words, a pass over the whole mask is quicker than setting them one by one.
    pub fn sparse_limit(mask_words: usize) -> usize {
        mask_words / 8
    }

    pub fn new(tokens: &mut [u32], mask_words: usize) -> Self {
        if tokens.len() > Self::sparse_limit(mask_words) {
            let mut mask = vec![0; mask_words];
            tokens.iter().for_each(|&token| allow(&mut mask, token));
            return Self::from_mask(mask);
        }
        tokens.sort_unstable();
        let words = tokens.chunk_by(|a, b| a >> 5 == b >> 5);
        let words = words.map(|word| (word[0] >> 5, word.iter().fold(0, |bits, t| bits | 1 << (t & 31))));
        Self::Sparse(SparseMask::new(words.collect()))
    }

    pub fn from_mask(mask: Vec<u32>) -> Self {
        if mask.iter().filter(|&&bits| bits != 0).count() > Self::sparse_limit(mask.len()) {
            return Self::Dense(mask.into());
        }
        Self::Sparse(SparseMask::new((0..).zip(mask).filter(|word| word.1 != 0).collect()))
    }

    #[inline]
    pub fn add_to(&self, mask: &mut [u32]) {
        match self {
            Self::Dense(words) => maskwright_simd::or_into(mask, words),
            Self::Sparse(sparse) => sparse.or_into(mask),
        }
    }

    /// A mask of those that `mask` allows too.
    pub fn within(&self, mask: &[u32]) -> Vec<u32> {
        let mut both = vec![0; mask.len()];
        self.add_to(&mut both);
        both.iter_mut().zip(mask).for_each(|(word, allowed)| *word &= allowed);
        both
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Dense(words) => words.iter().map(|bits| bits.count_ones() as usize).sum(),
            Self::Sparse(sparse) => sparse.words().iter().map(|word| word.1.count_ones() as usize).sum(),
        }
    }

    pub fn contains(&self, token: u32) -> bool {
        match self {
            Self::Dense(words) => is_allowed(words, token),
            Self::Sparse(sparse) => {
                let words = sparse.words();
                let found = words.binary_search_by_key(&(token >> 5), |word| word.0);
                found.is_ok_and(|index| words[index].1 >> (token & 31) & 1 == 1)
            }
        }
    }

    pub fn for_each(&self, mut visit: impl FnMut(u32)) {
        let mut visit_word = |index: u32, mut bits: u32| {
            while bits != 0 {
                visit(index << 5 | bits.trailing_zeros());
                bits &= bits - 1;
            }
        };
        match self {
            Self::Dense(words) => (0..).zip(words).for_each(|(index, &bits)| visit_word(index, bits)),
            Self::Sparse(sparse) => sparse.words().iter().for_each(|&(index, bits)| visit_word(index, bits)),
        }
    }
}

impl Cached for Tokens {
    fn bytes(&self) -> usize {
        match self {
            Self::Dense(words) => size_of_val(&**words),
            Self::Sparse(sparse) => size_of_val(sparse.words()),
        }
    }
}

#[inline]
pub fn allow(mask: &mut [u32], token: u32) {
    mask[token as usize >> 5] |= 1 << (token & 31);
}

#[inline]
pub fn forbid(mask: &mut [u32], token: u32) {
    mask[token as usize >> 5] &= !(1 << (token & 31));
}

#[inline]
pub fn is_allowed(mask: &[u32], token: u32) -> bool {
    mask[token as usize >> 5] >> (token & 31) & 1 == 1
}
