//! Hash tables that never stall a step by growing.
//!
//! Under a long text a table can reach megabytes, and moving those takes tens of milliseconds. So a large table that
//! is full gets a successor of twice its size, and each later entry takes a few of the old ones along.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::{Prefetch, prefetch_start};

/// Up to this size, moving a table takes well under a millisecond.
const MOVABLE_BYTES: usize = 1 << 17;

/// Up to this size a table grows fourfold, since moving its entries costs more than the room does.
const SMALL_BYTES: usize = 1 << 13;
const SMALL_GROWTH: usize = 3;
/// A table that was made without room gets as much as if it had had this many entries.
const FIRST_COUNT: usize = 4;

/// At this rate the old table is empty long before its successor is full.
const SLOTS_MOVED_FOR_AN_ENTRY: usize = 16;

#[derive(Clone, Debug)]
struct Table<T> {
    current: HashTable<T>,
    /// The table before it, and how many of its slots have been emptied.
    old: Option<Box<(HashTable<T>, usize)>>,
}

impl<T> Table<T> {
    fn with_capacity(capacity: usize) -> Self {
        Self { current: HashTable::with_capacity(capacity), old: None }
    }

    #[inline]
    fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
        self.current.find(hash, &is_it).or_else(|| self.old.as_ref()?.0.find(hash, is_it))
    }

    /// The table that takes the next entry.
    #[inline]
    fn open(&mut self, hash_of: impl Fn(&T) -> u64) -> &mut HashTable<T> {
        if self.current.len() == self.current.capacity() || self.old.is_some() {
            self.make_room(hash_of);
        }
        &mut self.current
    }

    #[cold]
    fn make_room(&mut self, hash_of: impl Fn(&T) -> u64) {
        let count = self.current.len();
        if let Some((old, emptied)) = self.old.as_deref_mut() {
            for slot in *emptied..*emptied + SLOTS_MOVED_FOR_AN_ENTRY {
                if let Ok(entry) = old.get_bucket_entry(slot) {
                    let entry = entry.remove().0;
                    self.current.insert_unique(hash_of(&entry), entry, &hash_of);
                }
            }
            *emptied += SLOTS_MOVED_FOR_AN_ENTRY;
            self.old.take_if(|old| old.0.is_empty());
        } else if count * size_of::<T>() <= SMALL_BYTES {
            self.current.reserve(SMALL_GROWTH * count.max(FIRST_COUNT), hash_of);
        } else if count * size_of::<T>() > MOVABLE_BYTES {
            let full = std::mem::replace(&mut self.current, HashTable::with_capacity(2 * count));
            self.old = Some(Box::new((full, 0)));
        }
    }

    fn len(&self) -> usize {
        self.current.len() + self.old.as_ref().map_or(0, |old| old.0.len())
    }
}

/// A map whose entries stay until it is dropped.
#[derive(Clone, Debug)]
pub struct Memo<K, V>(Table<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<K, V> Memo<K, V> {
    /// A table has a power of two of slots and fills seven eighths of them, so capacities such as 28, 56 and 112
    /// waste none. More than a typical request needs costs more than it saves, since each page is a cache miss.
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Table::with_capacity(capacity))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.find(FxBuildHasher.hash_one(key), |entry| entry.0 == *key).map(|entry| &entry.1)
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> &V {
        let hash = FxBuildHasher.hash_one(&key);
        // First, since this may make the table that has the key the old one.
        self.0.open(hash_of_key);
        if let Some(old) = &mut self.0.old
            && let Ok(replaced) = old.0.find_entry(hash, |entry| entry.0 == key)
        {
            replaced.remove();
        }
        let entry = self.0.current.entry(hash, |entry| entry.0 == key, hash_of_key);
        &entry.insert((key, value)).into_mut().1
    }

    /// Quicker than [`Memo::insert`], for a key that is not there.
    #[inline]
    pub fn insert_new(&mut self, key: K, value: V) {
        debug_assert!(self.get(&key).is_none());
        self.0.open(hash_of_key).insert_unique(FxBuildHasher.hash_one(&key), (key, value), hash_of_key);
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> V
    where
        V: Copy,
    {
        let hash = FxBuildHasher.hash_one(&key);
        self.0.find(hash, |entry| entry.0 == key).map(|entry| entry.1).unwrap_or_else(|| {
            let value = make();
            self.0.open(hash_of_key).insert_unique(hash, (key, value), hash_of_key);
            value
        })
    }
}

fn hash_of_key<K: Hash, V>(entry: &(K, V)) -> u64 {
    FxBuildHasher.hash_one(&entry.0)
}

/// Finds the id of a value that is stored elsewhere. Each id lies beside its value's hash, so growing reads no values.
#[derive(Debug)]
pub struct IdTable<Id>(Table<(u32, Id)>);

/// Where [`IdTable::find`] found no id.
pub struct Vacancy(u32);

impl<Id> Default for IdTable<Id> {
    fn default() -> Self {
        Self(Table::with_capacity(0))
    }
}

impl<Id: Copy> IdTable<Id> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Table::with_capacity(capacity))
    }

    /// `names_it` tells whether an id is that of `value`.
    #[inline]
    pub fn find(&self, value: impl Hash, names_it: impl Fn(Id) -> bool) -> Result<Id, Vacancy> {
        let hash = FxBuildHasher.hash_one(value) as u32;
        self.0.find(widen(hash), |&(_, id)| names_it(id)).map(|entry| entry.1).ok_or(Vacancy(hash))
    }

    #[inline]
    pub fn insert(&mut self, Vacancy(hash): Vacancy, id: Id) -> Id {
        let hash_of = |entry: &(u32, Id)| widen(entry.0);
        self.0.open(hash_of).insert_unique(widen(hash), (hash, id), hash_of);
        id
    }

    /// Takes the ids of `other` in place of its own, and keeps its room.
    pub fn copy_from(&mut self, other: &Self) {
        self.0.current.clone_from(&other.0.current);
        self.0.old.clone_from(&other.0.old);
    }

    pub fn bytes(&self) -> usize {
        2 * self.0.len() * size_of::<(u32, Id)>()
    }
}

/// Values under numbers from zero up, in the order in which they first came.
#[derive(Debug)]
pub struct Numbered<T> {
    values: Vec<T>,
    numbers: IdTable<u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Numbered<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { values: Vec::with_capacity(capacity), numbers: IdTable::with_capacity(capacity) }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }
}

impl<T: Hash + Eq> Numbered<T> {
    #[inline]
    pub fn number(&mut self, value: T) -> u32 {
        self.numbers.find(&value, |number| self[number] == value).unwrap_or_else(|vacancy| {
            self.values.push(value);
            self.numbers.insert(vacancy, self.values.len() as u32 - 1)
        })
    }
}

impl<T> Index<u32> for Numbered<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}

/// What is known of some of the things that have small dense numbers.
#[derive(Clone, Debug)]
pub struct Column<T>(Vec<Option<T>>);

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Column<T> {
    /// A typical request needs about this many, and growing to that by steps would cost more than it saves.
    const FIRST_LENGTH: usize = 96;

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        self.0.get(index).copied().flatten()
    }

    #[inline]
    pub fn set(&mut self, index: usize, value: T) -> T {
        if self.0.len() <= index {
            self.0.resize((index + 1).next_multiple_of(Self::FIRST_LENGTH), None);
        }
        *self.0[index].insert(value)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

/// Every search begins with a byte for each slot. `hashbrown` does not tell where those lie, so a few are read.
impl<T> Prefetch for Table<T> {
    #[inline]
    fn prefetch(&self) {
        std::hint::black_box([0, 63, 127].map(|slot| self.current.get_bucket(slot).is_some()));
    }
}

impl<K, V> Prefetch for Memo<K, V> {
    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

impl<Id> Prefetch for IdTable<Id> {
    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

impl<T> Prefetch for Numbered<T> {
    #[inline]
    fn prefetch(&self) {
        self.values.prefetch();
        self.numbers.prefetch();
    }
}

/// The lowest numbers are those of the rules and terminals that come again and again.
impl<T> Prefetch for Column<T> {
    #[inline]
    fn prefetch(&self) {
        prefetch_start(self.0.as_slice(), 1024);
    }
}

/// A table reads both ends of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_and_replaced_while_a_table_grows() {
        let mut memo = Memo::default();
        let mut while_moving = 0;
        for key in 0..200_000u64 {
            memo.insert(key, key);
            memo.insert(key / 2, 0);
            assert_eq!(
                memo.get(&(key * 3 / 4)).copied(),
                Some(if key * 3 / 4 > key / 2 { key * 3 / 4 } else { 0 })
            );
            assert_eq!(memo.len(), key as usize + 1);
            while_moving += usize::from(memo.0.old.is_some());
        }
        assert!(while_moving > 1000);
        assert!(
            (0..200_000).all(|key| memo.get_or_insert_with(key, || 1) == if key < 100_000 { 0 } else { key })
        );
        assert_eq!(memo.get(&200_000), None);
    }
}
