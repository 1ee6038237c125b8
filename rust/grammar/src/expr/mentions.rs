//! Texts that must mention many things, as under `allOf` with ten patterns.
//!
//! Such an intersection has a state for each set of things mentioned so far, too many to search for the
//! shortest text. Mentioning them one after the other is nearly as short, and needs no search.

use smallvec::SmallVec;

use super::{Expr, Exprs, Node};

/// Fewer than this leave few enough states to search.
const MANY: usize = 4;

impl Exprs {
    /// The members of `expr`, if it is an intersection of searches and nothing else.
    pub(super) fn as_mentions(&self, expr: Expr) -> Option<SmallVec<[Expr; 16]>> {
        let Node::And(members) = self.node(expr) else { return None };
        let members = &self.members[members];
        members.iter().all(|&member| self.is_search(member)).then(|| members.into())
    }

    /// A text of `expr` that takes its searches in turn, if it has many and such a text exists.
    pub(super) fn mention_in_turn(&mut self, mut expr: Expr) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let mut value = self.unquoted(expr);
            if let Node::Length { body, .. } = self.node(value) {
                value = body;
            }
            let members =
                if let Node::And(members) = self.node(value) { &self.members[members] } else { &[] };
            let searches: SmallVec<[Expr; 16]> =
                members.iter().copied().filter(|&it| self.is_search(it)).collect();
            if searches.len() < MANY {
                return if text.is_empty() { None } else { Some([text, self.shortest_text(expr)?].concat()) };
            }
            let closing_quote = usize::from(self.unquoted(expr) != expr);
            let mentions = searches.into_iter().filter_map(|search| {
                let search = self.quoted_like(expr, search);
                self.shortest_text(search)
            });
            let mention = mentions.min_by(|a, b| (a.len(), a).cmp(&(b.len(), b)))?;
            let mention = &mention[..mention.len() - closing_quote];
            expr = mention.iter().fold(expr, |expr, &byte| self.step(expr, byte));
            if expr == Expr::NOTHING || mention.is_empty() {
                return None;
            }
            text.extend_from_slice(mention);
        }
    }

    /// Whether `expr` can be satisfied after any text, and stays satisfied whatever follows.
    fn is_search(&self, expr: Expr) -> bool {
        let last = |mut part: Expr| {
            while let Node::Concat(_, tail) = self.node(part) {
                part = tail;
            }
            part
        };
        let options =
            if let Node::Or(members) = self.node(expr) { &self.members[members] } else { &[expr][..] };
        options.iter().all(|&option| last(option) == Expr::ANY_TEXT)
            && options.iter().any(|&option| matches!(self.node(option), Node::Concat(Expr::ANY_TEXT, _)))
    }
}
