//! What a search has visited. Most searches of a step are tiny, and this keeps them off the heap.

use std::hash::Hash;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

const FEW: usize = 16;

/// A set that is a short list as long as it can be.
pub struct Seen<T> {
    few: SmallVec<[T; FEW]>,
    more: Option<FxHashSet<T>>,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self { few: SmallVec::new(), more: None }
    }
}

impl<T: Eq + Hash> Seen<T> {
    /// Whether `value` is new.
    #[inline]
    pub fn insert(&mut self, value: T) -> bool {
        if self.few.contains(&value) {
            return false;
        }
        if self.few.len() < FEW {
            self.few.push(value);
            return true;
        }
        self.insert_more(value)
    }

    #[cold]
    fn insert_more(&mut self, value: T) -> bool {
        self.more.get_or_insert_default().insert(value)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.few.clear();
        self.more = None;
    }

    pub fn len(&self) -> usize {
        self.few.len() + self.more.as_ref().map_or(0, FxHashSet::len)
    }
}
