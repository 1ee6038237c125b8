//! Parsed patterns. Flags are already applied, and the nodes lie in one flat list that drops without recursion.

use std::ops::Index;

use maskwright_grammar::{CharSet, UNBOUNDED};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// A small dense number, for tables beside the tree.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Literal(String),
    Class(CharSet),
    Sequence(Vec<NodeId>),
    Choice(Vec<NodeId>),
    Repeat {
        body: NodeId,
        min: u32,
        max: u32,
        lazy: bool,
    },
    /// The start of the text.
    Start,
    /// The end of the text.
    End,
    Ahead {
        body: NodeId,
        negated: bool,
    },
    Behind {
        body: NodeId,
        negated: bool,
    },
    /// Only the match that a backtracking engine finds first.
    Atomic(NodeId),
}

/// What is known of a node and all below it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub min_width: u32,
    pub max_width: u32,
    /// Whether a match depends on the text around it.
    pub looks_around: bool,
    pub has_lazy: bool,
    /// Whether something that can be empty is repeated.
    pub has_empty_loop: bool,
}

#[derive(Debug, Default)]
pub struct Tree(Vec<(Node, Facts)>);

impl Tree {
    pub fn add(&mut self, node: Node) -> NodeId {
        if let Node::Sequence(parts) | Node::Choice(parts) = &node
            && let [only] = parts[..]
        {
            return only;
        }
        let facts = self.measure(&node);
        self.0.push((node, facts));
        NodeId(self.0.len() as u32 - 1)
    }

    /// The tree in which equal nodes are one, and the id of `root` there.
    pub fn without_repeats(self, root: NodeId) -> (Self, NodeId) {
        let (mut tree, mut known, mut ids) = (Self::default(), FxHashMap::default(), Vec::new());
        for (mut node, _) in self.0 {
            let parts = match &mut node {
                Node::Sequence(parts) | Node::Choice(parts) => &mut parts[..],
                Node::Repeat { body, .. }
                | Node::Ahead { body, .. }
                | Node::Behind { body, .. }
                | Node::Atomic(body) => std::slice::from_mut(body),
                Node::Literal(_) | Node::Class(_) | Node::Start | Node::End => &mut [],
            };
            parts.iter_mut().for_each(|part| *part = ids[part.index()]);
            ids.push(*known.entry(node).or_insert_with_key(|node| tree.add(node.clone())));
        }
        (tree, ids[root.index()])
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.0.iter().map(|entry| &entry.0)
    }

    pub fn facts(&self, id: NodeId) -> Facts {
        self.0[id.index()].1
    }

    fn measure(&self, node: &Node) -> Facts {
        let fixed = |width| Facts { min_width: width, max_width: width, ..Facts::default() };
        let join = |parts: &[NodeId], min: fn(u32, u32) -> u32, max: fn(u32, u32) -> u32| {
            let joined = parts.iter().map(|&part| self.facts(part)).reduce(|a, b| Facts {
                min_width: min(a.min_width, b.min_width),
                max_width: max(a.max_width, b.max_width),
                looks_around: a.looks_around || b.looks_around,
                has_lazy: a.has_lazy || b.has_lazy,
                has_empty_loop: a.has_empty_loop || b.has_empty_loop,
            });
            joined.unwrap_or_default()
        };
        match *node {
            Node::Literal(ref text) => fixed(text.chars().count() as u32),
            Node::Class(_) => fixed(1),
            Node::Sequence(ref parts) => join(parts, u32::saturating_add, u32::saturating_add),
            Node::Choice(ref options) => join(options, u32::min, u32::max),
            Node::Repeat { body, min, max, lazy } => {
                let body = self.facts(body);
                Facts {
                    min_width: body.min_width.saturating_mul(min).min(UNBOUNDED - 1),
                    max_width: body.max_width.saturating_mul(max),
                    looks_around: body.looks_around,
                    has_lazy: body.has_lazy || (lazy && min < max),
                    has_empty_loop: body.has_empty_loop || (body.min_width == 0 && max > 1),
                }
            }
            Node::Start | Node::End | Node::Ahead { .. } | Node::Behind { .. } => {
                Facts { looks_around: true, ..fixed(0) }
            }
            Node::Atomic(body) => Facts { looks_around: true, ..self.facts(body) },
        }
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.0[id.index()].0
    }
}
