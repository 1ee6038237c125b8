//! Texts that must mention many things, as under `allOf` with ten patterns, or a pattern of ten look-aheads.
//!
//! Such an intersection has a state for each set of things mentioned so far, too many to search for the
//! shortest text. Mentioning them one after the other is nearly as short, and needs no search.

use smallvec::SmallVec;

use super::{Expr, Exprs, Node, UNBOUNDED};

type Searches = SmallVec<[Expr; 16]>;

/// Fewer than this leave few enough states to search.
const MANY: usize = 4;

impl Exprs {
    /// The members of `expr`, if it is an intersection of searches and nothing else.
    pub(super) fn as_mentions(&self, expr: Expr) -> Option<Searches> {
        let Node::And(members) = self.node(expr) else { return None };
        let members = &self.members[members];
        members.iter().all(|&member| self.is_search(member)).then(|| members.into())
    }

    /// A text of `expr` that takes its searches in turn, if it has many and such a text exists.
    pub(super) fn mention_in_turn(&mut self, mut expr: Expr) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let (searches, most) = self.searches_in(self.unquoted(expr));
            if most < MANY || searches.is_empty() || self.is_nullable(self.unquoted(expr)) {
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

    /// Whether `body` is sure to have a text of at most `max` characters that can be made as long as need be.
    pub(super) fn mentions_within(&self, body: Expr, max: u32) -> bool {
        // Two searches may be halfway through words of which only one can be finished, so each starts anew.
        let length = |&search: &Expr| {
            let anew = self.options(search).into_iter().filter(|&option| self.begins_anyhow(option));
            anew.filter_map(|option| self.least_length(option)).min()
        };
        self.as_mentions(body)
            .and_then(|searches| searches.iter().map(length).sum::<Option<u32>>())
            .is_some_and(|sum| sum <= max)
    }

    pub(super) fn begins_anyhow(&self, expr: Expr) -> bool {
        self.options(expr).iter().any(|&option| matches!(self.node(option), Node::Concat(Expr::ANY_TEXT, _)))
    }

    /// Whether `expr` is a loop over nearly all characters.
    pub(super) fn is_wide_loop(&self, expr: Expr) -> bool {
        let Node::Repeat { body, min: 0, max: UNBOUNDED } = self.node(expr) else { return false };
        let Node::Class(edges) = self.node(body) else { return false };
        let ascii = self.edges[edges].iter().map(|edge| (edge.hi + 1).min(0x80).saturating_sub(edge.lo));
        ascii.sum::<u32>() >= 120
    }

    /// The searches that are left in the option of `value` which is nearest its end, and the most in any option.
    fn searches_in(&self, value: Expr) -> (Searches, usize) {
        let searches: Searches = match self.node(value) {
            Node::Length { body, .. } | Node::Except { base: body, .. } => return self.searches_in(body),
            Node::Concat(Expr::ANY_TEXT, tail) if matches!(self.node(tail), Node::And(_)) => {
                return self.searches_in(tail);
            }
            Node::And(members) => {
                self.members[members].iter().copied().filter(|&it| self.is_search(it)).collect()
            }
            Node::Or(members) => {
                let options: Vec<_> =
                    self.members[members].iter().map(|&option| (option, self.searches_in(option))).collect();
                let most = options.iter().map(|option| option.1.1).max().unwrap_or(0);
                let left = |(option, (searches, _)): &(Expr, (Searches, usize))| {
                    let sum: u32 = searches.iter().map(|&search| self.lengths(search).min).sum();
                    sum.max(self.lengths(*option).min)
                };
                return (
                    options.into_iter().min_by_key(left).map(|option| option.1.0).unwrap_or_default(),
                    most,
                );
            }
            _ => Some(value).filter(|&value| self.ends_anyhow(value)).into_iter().collect(),
        };
        let count = searches.len();
        (searches, count)
    }

    /// Whether `expr` can be satisfied after nearly any text, and stays satisfied whatever follows.
    fn is_search(&self, expr: Expr) -> bool {
        let is_led_by_loop =
            |&option: &Expr| matches!(self.node(option), Node::Concat(head, _) if self.is_wide_loop(head));
        self.ends_anyhow(expr) && self.options(expr).iter().any(is_led_by_loop)
    }

    fn ends_anyhow(&self, expr: Expr) -> bool {
        let last = |mut part: Expr| {
            while let Node::Concat(_, tail) = self.node(part) {
                part = tail;
            }
            part
        };
        self.options(expr).iter().all(|&option| last(option) == Expr::ANY_TEXT)
    }
}
