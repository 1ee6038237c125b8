//! The characters that expressions can hold anywhere.

use rustc_hash::FxHashSet;

use super::{Expr, Exprs, Node};
use crate::CharSet;

impl Exprs {
    /// At least the characters of every text of `exprs`.
    pub(crate) fn characters(&self, mut exprs: Vec<Expr>) -> CharSet {
        let (mut ranges, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(expr) = exprs.pop() {
            match self.node(expr) {
                _ if !seen.insert(expr) => {}
                Node::Nothing | Node::Empty => {}
                Node::Class(edges) => ranges.extend(self.edges[edges].iter().map(|edge| (edge.lo, edge.hi))),
                Node::Words { list, .. } => {
                    for word in &self.words[list] {
                        let word = String::from_utf8_lossy(&self.text[word.text]);
                        ranges.extend(
                            word.chars().map(|character| (u32::from(character), u32::from(character))),
                        );
                    }
                }
                Node::Concat(head, tail) => exprs.extend([head, tail]),
                Node::Or(members) => exprs.extend_from_slice(&self.members[members]),
                Node::Repeat { body, .. } | Node::Length { body, .. } => exprs.push(body),
                _ => return CharSet::any(),
            }
        }
        CharSet::new(ranges)
    }
}
