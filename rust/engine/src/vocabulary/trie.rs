//! A trie of tokens, or of their endings.

use std::ops::Range;

use maskwright_simd::prefetch;

use super::Spellings;
use crate::bytes::Bytes;

/// Up to this many labels, a scan finds one sooner than a binary search does.
const FEW_CHILDREN: usize = 8;

/// A token, of which only the last `len` bytes count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Entry {
    pub token: u32,
    pub len: u32,
}

impl From<Entry> for u64 {
    fn from(entry: Entry) -> Self {
        Self::from(entry.token) << 32 | Self::from(entry.len)
    }
}

impl From<u64> for Entry {
    fn from(number: u64) -> Self {
        Self { token: (number >> 32) as u32, len: number as u32 }
    }
}

/// A node's children lie side by side, and so do the entries of its subtree, with its own first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    first_child: u32,
    child_count: u16,
    pub depth: u16,
    start: u32,
    own_end: u32,
    end: u32,
    /// That of the entry at `start`. Mostly a node has at most one of its own, and this spares a read from memory.
    first_token: u32,
}

impl Node {
    #[inline]
    pub fn children(self) -> Range<u32> {
        self.first_child..self.first_child + u32::from(self.child_count)
    }

    /// What a look at all its children counts for, against a limit on work.
    #[inline]
    pub fn work_of_a_visit(self) -> usize {
        1 + usize::from(self.child_count) / 8
    }

    /// The number of entries in the subtree.
    #[inline]
    pub fn size(self) -> usize {
        (self.end - self.start) as usize
    }
}

#[derive(Debug)]
pub struct Trie {
    /// Equal only for tries of one vocabulary that have the same content.
    pub id: u128,
    nodes: Vec<Node>,
    /// By node: the byte that leads to it.
    labels: Vec<u8>,
    entries: Vec<Entry>,
}

impl Trie {
    pub const ROOT: u32 = 0;

    /// The root lies at `depth`: all entries must be the same up to there.
    pub fn new(
        id: u128,
        spellings: &Spellings,
        entries: impl IntoIterator<Item = Entry>,
        depth: u16,
    ) -> Self {
        let keyed = in_byte_order(spellings, entries, depth);
        let mut nodes = vec![Node { depth, end: keyed.len() as u32, ..Node::default() }];
        let mut labels = vec![0];
        let mut unbuilt = vec![0];
        while let Some(index) = unbuilt.pop() {
            let Node { depth, start, end, .. } = nodes[index];
            let subtree = &keyed[start as usize..end as usize];
            let own = subtree.partition_point(|key| key.0.len() == usize::from(depth));
            let first_child = nodes.len();
            let mut start = start + own as u32;
            nodes[index].own_end = start;
            nodes[index].first_token = subtree.first().map_or(0, |key| key.1.token);
            for child in subtree[own..].chunk_by(|a, b| a.0[usize::from(depth)] == b.0[usize::from(depth)]) {
                let end = start + child.len() as u32;
                nodes.push(Node { depth: depth + 1, start, end, ..Node::default() });
                labels.push(child[0].0[usize::from(depth)]);
                start = end;
            }
            nodes[index].first_child = first_child as u32;
            nodes[index].child_count = (nodes.len() - first_child) as u16;
            unbuilt.extend((first_child..nodes.len()).rev());
        }
        nodes.shrink_to_fit();
        labels.shrink_to_fit();
        Self { id, nodes, labels, entries: keyed.iter().map(|key| key.1).collect() }
    }

    #[inline]
    pub fn node(&self, index: u32) -> Node {
        self.nodes[index as usize]
    }

    /// Asks for the first children of `node`, ahead of a visit. A large trie is seldom in the CPU's cache.
    #[inline]
    pub fn prefetch_children(&self, node: Node) {
        let first = self.nodes.as_ptr().wrapping_add(node.first_child as usize);
        prefetch(self.labels.as_ptr().wrapping_add(node.first_child as usize));
        prefetch(first.cast());
        prefetch(first.wrapping_add(usize::from(node.child_count).min(3)).cast());
    }

    /// The bytes that lead to the children of `node`, in order.
    #[inline]
    pub fn labels(&self, node: Node) -> &[u8] {
        self.labels_of(node.children())
    }

    /// The same as a set.
    pub fn first_bytes(&self, node: Node) -> Bytes {
        Bytes::of(self.labels(node))
    }

    #[inline]
    pub fn labels_of(&self, nodes: Range<u32>) -> &[u8] {
        &self.labels[nodes.start as usize..nodes.end as usize]
    }

    /// All nodes below `top`, which lie side by side too.
    pub fn descendants(&self, top: Node) -> Range<u32> {
        let mut last = top;
        while let Some(next) =
            last.children().map(|child| self.node(child)).rfind(|child| child.child_count > 0)
        {
            last = next;
        }
        top.first_child..last.children().end
    }

    #[inline]
    pub fn children(&self, node: Node) -> impl Iterator<Item = (u8, u32)> {
        self.labels(node).iter().copied().zip(node.children())
    }

    #[inline]
    pub fn child(&self, node: Node, byte: u8) -> Option<u32> {
        let labels = self.labels(node);
        let index = match labels.len() {
            // The CPU guesses these branches, and so asks for the child before the labels have come.
            ..=FEW_CHILDREN => labels.iter().position(|&label| label == byte)?,
            // At the root, where most searches are, the bytes mostly have no gaps.
            _ if labels.get(usize::from(byte)) == Some(&byte) => usize::from(byte),
            _ => labels.binary_search(&byte).ok()?,
        };
        Some(node.first_child + index as u32)
    }

    /// The node that `bytes` lead to from the root.
    pub fn find(&self, bytes: &[u8]) -> Option<u32> {
        bytes.iter().try_fold(Self::ROOT, |node, &byte| self.child(self.node(node), byte))
    }

    /// For each prefix of `text` that is a token: such a token, and its length.
    pub fn prefixes_of(&self, text: &[u8]) -> impl Iterator<Item = (u32, usize)> {
        let path = text.iter().scan(self.node(Self::ROOT), |node, &byte| {
            *node = self.node(self.child(*node, byte)?);
            Some(*node)
        });
        // Where ids share their bytes, the later is the ordinary token and the earlier a byte fallback.
        path.filter_map(|node| Some((self.own(node).last()?, usize::from(node.depth))))
    }

    /// The tokens that end at `node`.
    #[inline]
    pub fn own(&self, node: Node) -> impl Iterator<Item = u32> {
        let token = move |index| {
            if index == node.start { node.first_token } else { self.entries[index as usize].token }
        };
        (node.start..node.own_end).map(token)
    }

    /// The entries that end at `node` or below it.
    pub fn subtree(&self, node: Node) -> &[Entry] {
        &self.entries[node.start as usize..node.end as usize]
    }

    pub fn bytes(&self) -> usize {
        self.nodes.len() * (size_of::<Node>() + 1) + size_of_val(self.entries.as_slice())
    }
}

/// The entries with their bytes, which are the same up to `depth`.
fn in_byte_order(
    spellings: &Spellings,
    entries: impl IntoIterator<Item = Entry>,
    depth: u16,
) -> Vec<(&[u8], Entry)> {
    // The next eight bytes, as one number, settle nearly all comparisons without a look at the spellings.
    let head = |entry| {
        let bytes = spellings.ending(entry)[usize::from(depth)..].iter().take(8);
        bytes.enumerate().fold(0, |head, (index, &byte)| head | u64::from(byte) << (56 - 8 * index))
    };
    let mut headed: Vec<_> = entries.into_iter().map(|entry| (head(entry), entry)).collect();
    headed.sort_unstable_by_key(|key| key.0);
    let mut keyed = Vec::with_capacity(headed.len());
    for alike in headed.chunk_by(|a, b| a.0 == b.0) {
        let start = keyed.len();
        keyed.extend(alike.iter().map(|&(_, entry)| (spellings.ending(entry), entry)));
        keyed[start..].sort_unstable();
    }
    keyed
}
