//! What has been worked out about a vocabulary, shared by all grammars and threads, within a byte budget.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use crate::lock;

pub trait Cached: Any + Send + Sync {
    /// The memory that this owns.
    fn bytes(&self) -> usize;

    /// What else it keeps alive.
    fn parts(&self) -> Vec<&dyn Cached> {
        Vec::new()
    }
}

/// When it is over its budget, the values that have been unused for longest are dropped.
pub struct Cache {
    budget: usize,
    /// These are read without the lock, and are never dropped.
    pinned: FxHashMap<u128, Arc<dyn Cached>>,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    /// Each with the time of its last use.
    values: FxHashMap<u128, (Arc<dyn Cached>, u64)>,
    clock: u64,
    /// By address: how many values keep it alive. What they share counts once in `bytes`.
    holders: FxHashMap<usize, u32>,
    bytes: usize,
}

const ENTRY_OVERHEAD: usize = 160;

impl Contents {
    fn add(&mut self, key: u128, value: Arc<dyn Cached>) {
        self.remove(key);
        for part in value.parts().into_iter().chain([&*value]) {
            let holders = self.holders.entry(std::ptr::from_ref(part).addr()).or_insert_with(|| {
                self.bytes += part.bytes() + ENTRY_OVERHEAD;
                0
            });
            *holders += 1;
        }
        self.clock += 1;
        self.values.insert(key, (value, self.clock));
    }

    fn remove(&mut self, key: u128) -> Option<Arc<dyn Cached>> {
        let (value, _) = self.values.remove(&key)?;
        for part in value.parts().into_iter().chain([&*value]) {
            if let Entry::Occupied(mut holders) = self.holders.entry(std::ptr::from_ref(part).addr()) {
                *holders.get_mut() -= 1;
                if *holders.get() == 0 {
                    holders.remove();
                    self.bytes -= part.bytes() + ENTRY_OVERHEAD;
                }
            }
        }
        Some(value)
    }

    /// Gives the values that it has taken out.
    fn shrink_to(&mut self, bytes: usize) -> Vec<Arc<dyn Cached>> {
        let mut by_age: BinaryHeap<_> =
            self.values.iter().map(|(&key, value)| (Reverse(value.1), key)).collect();
        std::iter::from_fn(|| self.remove(by_age.pop().filter(|_| self.bytes > bytes)?.1)).collect()
    }
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { budget, pinned: FxHashMap::default(), contents: Mutex::default() }
    }

    /// Keeps all values of `other` for good, outside the budget.
    pub fn pin_all(&mut self, other: Self) {
        let values = std::mem::take(&mut lock(&other.contents).values);
        self.pinned.extend(values.into_iter().map(|(key, (value, _))| (key, value)));
    }

    pub fn get<T: Cached>(&self, key: u128) -> Option<Arc<T>> {
        let value = self.pinned.get(&key).cloned().or_else(|| {
            let Contents { values, clock, .. } = &mut *lock(&self.contents);
            let (value, last_used) = values.get_mut(&key)?;
            *clock += 1;
            *last_used = *clock;
            Some(value.clone())
        })?;
        (value as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn insert<T: Cached>(&self, key: u128, value: T) -> Arc<T> {
        let value = Arc::new(value);
        let mut contents = lock(&self.contents);
        contents.add(key, value.clone());
        if contents.bytes > self.budget {
            // Well below the budget, so that this is rare. Other threads need not wait while the values are freed.
            let _evicted = contents.shrink_to(self.budget - self.budget / 8);
            drop(contents);
        }
        value
    }

    /// No lock is held while `make` runs, so two threads may both make the value.
    pub fn get_or_make<T: Cached>(&self, key: u128, make: impl FnOnce() -> T) -> Arc<T> {
        self.get(key).unwrap_or_else(|| self.insert(key, make()))
    }
}

/// A key for the cache, from all that determines the value.
pub fn key(parts: impl Hash) -> u128 {
    struct Collector(SmallVec<[u8; 192]>);

    impl Hasher for Collector {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            xxh3_128(&self.0) as u64
        }
    }

    let mut collector = Collector(SmallVec::new());
    parts.hash(&mut collector);
    xxh3_128(&collector.0)
}
