//! What has been worked out about a vocabulary, shared by all grammars and threads, within a byte budget.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::mem::take;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};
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

/// Two generations: when the young one has taken half the budget the old one is dropped, less what was used
/// in the meantime.
pub struct Cache {
    budget: usize,
    generations: Mutex<Generations>,
}

#[derive(Default)]
struct Generations {
    young: FxHashMap<u128, Arc<dyn Cached>>,
    old: FxHashMap<u128, Arc<dyn Cached>>,
    young_bytes: usize,
    /// The addresses of all that `young_bytes` counts, so that what values share counts once.
    counted: FxHashSet<usize>,
}

const ENTRY_OVERHEAD: usize = 160;

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { budget, generations: Mutex::default() }
    }

    pub fn get<T: Cached>(&self, key: u128) -> Option<Arc<T>> {
        let mut generations = lock(&self.generations);
        let value = match generations.young.get(&key) {
            Some(value) => value.clone(),
            None => {
                let value = generations.old.remove(&key)?;
                self.add(&mut generations, key, value.clone());
                value
            }
        };
        (value as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn insert<T: Cached>(&self, key: u128, value: T) -> Arc<T> {
        let value = Arc::new(value);
        self.add(&mut lock(&self.generations), key, value.clone());
        value
    }

    /// No lock is held while `make` runs, so two threads may both make the value.
    pub fn get_or_make<T: Cached>(&self, key: u128, make: impl FnOnce() -> T) -> Arc<T> {
        self.get(key).unwrap_or_else(|| self.insert(key, make()))
    }

    fn add(&self, generations: &mut Generations, key: u128, value: Arc<dyn Cached>) {
        let mut parts = value.parts();
        parts.push(&*value);
        let address = |part: &dyn Cached| std::ptr::from_ref(part).addr();
        let at_most: usize = parts.iter().map(|part| part.bytes() + ENTRY_OVERHEAD).sum();
        if at_most > self.budget / 2 {
            return;
        }
        if generations.young_bytes + at_most > self.budget / 2 {
            *generations = Generations { old: take(&mut generations.young), ..Generations::default() };
        }
        for part in parts.into_iter().filter(|&part| generations.counted.insert(address(part))) {
            generations.young_bytes += part.bytes() + ENTRY_OVERHEAD;
        }
        generations.young.insert(key, value);
    }
}

/// A key for the cache, from all that determines the value.
pub fn key(parts: impl Hash) -> u128 {
    struct Collector(Vec<u8>);

    impl Hasher for Collector {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            xxh3_128(&self.0) as u64
        }
    }

    let mut collector = Collector(Vec::with_capacity(128));
    parts.hash(&mut collector);
    xxh3_128(&collector.0)
}
