//! Many short lists in one allocation.

use std::hash::Hash;
use std::ops::{Index, Range};

use crate::{IdTable, Prefetch};

/// The place of one list in a [`Pool`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The indices of the list's items, for loops that also change the pool.
    pub fn indices(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// An append-only store of lists.
#[derive(Debug)]
pub struct Pool<T> {
    items: Vec<T>,
    interned: IdTable<Span>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { items: Vec::new(), interned: IdTable::default() }
    }
}

impl<T: Copy> Pool<T> {
    /// With room for this many items, and this many interned lists.
    pub fn with_capacity(items: usize, lists: usize) -> Self {
        Self { items: Vec::with_capacity(items), interned: IdTable::with_capacity(lists) }
    }

    #[inline]
    pub fn push(&mut self, list: &[T]) -> Span {
        let start = self.items.len();
        // Lists are often empty, and `memcpy` can take a hundred cycles over a pointer to nothing.
        if !list.is_empty() {
            self.items.extend_from_slice(list);
        }
        Span::new(start, self.items.len())
    }

    /// Adds `item` to `list`, which must be the last.
    #[inline]
    pub fn extend_last(&mut self, list: &mut Span, item: T) {
        debug_assert_eq!(list.end as usize, self.items.len());
        self.items.push(item);
        list.end += 1;
    }

    pub fn push_all(&mut self, list: impl Iterator<Item = T>) -> Span {
        let start = self.items.len();
        self.items.extend(list);
        Span::new(start, self.items.len())
    }

    /// Takes the lists of `other` in place of its own, and keeps its room.
    pub fn copy_from(&mut self, other: &Self) {
        self.items.clone_from(&other.items);
        self.interned.copy_from(&other.interned);
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.items.as_slice()) + self.interned.bytes()
    }
}

impl<T: Copy + Eq + Hash> Pool<T> {
    /// Like [`Pool::push`], but equal lists get equal spans.
    pub fn intern(&mut self, list: &[T]) -> Span {
        self.interned.find(list, |span| self[span] == *list).unwrap_or_else(|vacancy| {
            let span = self.push(list);
            self.interned.insert(vacancy, span)
        })
    }
}

impl<T> Prefetch for Pool<T> {
    #[inline]
    fn prefetch(&self) {
        self.items.prefetch();
        self.interned.prefetch();
    }
}

impl<T> Index<Span> for Pool<T> {
    type Output = [T];

    #[inline]
    fn index(&self, span: Span) -> &[T] {
        &self.items[span.indices()]
    }
}

impl<T> Index<usize> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.items[index]
    }
}
