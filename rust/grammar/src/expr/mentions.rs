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
        if let Some(option) = self.nearest_option(self.unquoted(expr)) {
            let option = self.quoted_like(expr, option);
            return self.shortest_text(option);
        }
        let mut text = Vec::new();
        loop {
            let searches = self.searches_in(self.unquoted(expr));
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

    fn searches_in(&self, value: Expr) -> Searches {
        match self.node(value) {
            Node::Length { body, .. } | Node::Except { base: body, .. } => self.searches_in(body),
            Node::And(members) => {
                self.members[members].iter().copied().filter(|&it| self.is_search(it)).collect()
            }
            _ => Searches::new(),
        }
    }

    /// If `value` is a choice, and some option has many searches: only the option that looks nearest its end. Look-aheads
    /// without an anchor give one for each place at which they could have begun.
    fn nearest_option(&mut self, value: Expr) -> Option<Expr> {
        let option = match self.node(value) {
            Node::Length { body, min, max } => {
                self.nearest_option(body).map(|it| self.with_length(it, min, max))?
            }
            Node::Except { base, words } => self.nearest_option(base).map(|it| self.without(it, words))?,
            Node::Or(_) | Node::Concat(Expr::ANY_TEXT, _) => {
                let options = self.options(value).into_iter().map(|option| match self.node(option) {
                    Node::Concat(Expr::ANY_TEXT, tail) => tail,
                    _ => option,
                });
                let left = |&option: &Expr| {
                    let sum: u32 =
                        self.searches_in(option).iter().map(|&search| self.lengths(search).min).sum();
                    sum.max(self.lengths(option).min)
                };
                let has_many = options.clone().any(|option| self.searches_in(option).len() >= MANY);
                options.filter(|_| has_many).min_by_key(left)?
            }
            _ => return None,
        };
        (option != Expr::NOTHING).then_some(option)
    }

    /// Whether `expr` can be satisfied after nearly any text, and stays satisfied whatever follows.
    fn is_search(&self, expr: Expr) -> bool {
        let is_led_by_loop =
            |&option: &Expr| matches!(self.node(option), Node::Concat(head, _) if self.is_wide_loop(head));
        let last = |mut part: Expr| {
            while let Node::Concat(_, tail) = self.node(part) {
                part = tail;
            }
            part
        };
        let options = self.options(expr);
        options.iter().all(|&option| last(option) == Expr::ANY_TEXT) && options.iter().any(is_led_by_loop)
    }
}
