//! Hash tables that never stall a step by growing.
//!
//! Under a long text a table can reach megabytes, and moving those takes tens of milliseconds. So a large table that
//! is full stays where it is, and one of twice its size takes the entries that come later.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Up to this size, moving a table takes well under a millisecond.
const MOVABLE_BYTES: usize = 1 << 17;

#[derive(Debug)]
struct Generations<T> {
    young: HashTable<T>,
    /// Oldest first.
    old: Vec<HashTable<T>>,
}

impl<T> Generations<T> {
    fn with_capacity(capacity: usize) -> Self {
        Self { young: HashTable::with_capacity(capacity), old: Vec::new() }
    }

    #[inline]
    fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
        match self.young.find(hash, &is_it) {
            None if !self.old.is_empty() => self.find_old(hash, is_it),
            found => found,
        }
    }

    #[cold]
    fn find_old(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
        self.old.iter().rev().find_map(|table| table.find(hash, &is_it))
    }

    /// The table that takes the next entry.
    #[inline]
    fn open(&mut self) -> &mut HashTable<T> {
        let count = self.young.len();
        if count == self.young.capacity() && count * size_of::<T>() > MOVABLE_BYTES {
            self.old.push(std::mem::replace(&mut self.young, HashTable::with_capacity(2 * count)));
        }
        &mut self.young
    }

    fn len(&self) -> usize {
        self.old.iter().fold(self.young.len(), |sum, table| sum + table.len())
    }
}

/// A map whose entries stay until it is dropped.
#[derive(Debug)]
pub struct Memo<K, V>(Generations<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<K, V> Memo<K, V> {
    /// A table has a power of two of slots and fills seven eighths of them, so capacities such as 28, 56 and 112
    /// waste none. More than a typical request needs costs more than it saves, since each page is a cache miss.
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Generations::with_capacity(capacity))
    }

    /// A key whose value was replaced may count twice.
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
        let entry =
            self.0.open().entry(hash, |entry| entry.0 == key, |entry| FxBuildHasher.hash_one(&entry.0));
        &entry.insert((key, value)).into_mut().1
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> V
    where
        V: Copy,
    {
        let hash = FxBuildHasher.hash_one(&key);
        self.0.find(hash, |entry| entry.0 == key).map(|entry| entry.1).unwrap_or_else(|| {
            let value = make();
            self.0.open().insert_unique(hash, (key, value), |entry| FxBuildHasher.hash_one(&entry.0));
            value
        })
    }
}

impl<K: Clone, V: Clone> Clone for Memo<K, V> {
    fn clone(&self) -> Self {
        Self(Generations { young: self.0.young.clone(), old: self.0.old.clone() })
    }
}

/// Finds the id of a value that is stored elsewhere. Each id lies beside its value's hash, so growing reads no values.
#[derive(Debug)]
pub struct IdTable<Id>(Generations<(u32, Id)>);

/// Where [`IdTable::find`] found no id.
pub struct Vacancy(u32);

impl<Id> Default for IdTable<Id> {
    fn default() -> Self {
        Self(Generations::with_capacity(0))
    }
}

impl<Id: Copy> IdTable<Id> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Generations::with_capacity(capacity))
    }

    /// `names_it` tells whether an id is that of `value`.
    #[inline]
    pub fn find(&self, value: impl Hash, names_it: impl Fn(Id) -> bool) -> Result<Id, Vacancy> {
        let hash = FxBuildHasher.hash_one(value) as u32;
        self.0.find(widen(hash), |&(_, id)| names_it(id)).map(|entry| entry.1).ok_or(Vacancy(hash))
    }

    #[inline]
    pub fn insert(&mut self, Vacancy(hash): Vacancy, id: Id) -> Id {
        self.0.open().insert_unique(widen(hash), (hash, id), |entry| widen(entry.0));
        id
    }

    /// Takes the ids of `other` in place of its own, and keeps its room.
    pub fn copy_from(&mut self, other: &Self) {
        self.0.young.clone_from(&other.0.young);
        self.0.old.clone_from(&other.0.old);
    }

    pub fn bytes(&self) -> usize {
        2 * self.0.len() * size_of::<(u32, Id)>()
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
    fn entries_are_found_and_replaced_in_every_generation() {
        let mut memo = Memo::default();
        (0..200_000u64).for_each(|key| _ = memo.insert(key, key));
        assert!(memo.0.old.len() > 2);
        (0..200_000).step_by(7).for_each(|key| _ = memo.insert(key, 0));
        assert!(
            (0..200_000).all(|key| memo.get_or_insert_with(key, || 1) == if key % 7 == 0 { 0 } else { key })
        );
        assert_eq!(memo.get(&200_000), None);
    }
}
