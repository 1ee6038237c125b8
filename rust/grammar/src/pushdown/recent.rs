//! A memo that forgets.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

/// Enough for what one mask asks twice, as it does for `(` with and without a blank before it.
const SLOTS: usize = 1024;

/// Each key has one slot, and drives out what was there. So it never grows, and stays in the CPU's cache.
pub struct Recent<K, V>(Box<[Option<(K, V)>]>);

impl<K: Copy, V: Copy> Default for Recent<K, V> {
    fn default() -> Self {
        Self(vec![None; SLOTS].into())
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Recent<K, V> {
    #[inline]
    pub fn get(&self, key: K) -> Option<V> {
        self.0[Self::slot(key)].filter(|entry| entry.0 == key).map(|entry| entry.1)
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> V {
        self.0[Self::slot(key)] = Some((key, value));
        value
    }

    #[inline]
    fn slot(key: K) -> usize {
        FxBuildHasher.hash_one(key) as usize % SLOTS
    }
}
