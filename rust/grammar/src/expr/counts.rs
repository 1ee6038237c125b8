//! Terminals that are one long count, such as a string under `maxLength`.
//!
//! Each character makes a new state of such a terminal, so a long text would fill the arena that all texts
//! of the grammar share. Far from the bound these states behave alike, and one can stand for them all.

use smallvec::SmallVec;

use super::{Expr, Exprs, Node, UNBOUNDED};

impl Exprs {
    /// `expr` with `surplus` more characters allowed, divided anew: a terminal that allows at most `window`,
    /// and the number left over. With a window of 512, `.{0,9000}` is `.{0,512}` and 8488, and after one more
    /// character it is the same terminal and 8487.
    #[inline]
    pub fn with_window(&mut self, expr: Expr, surplus: u32, window: u32) -> (Expr, u32) {
        let value = self.unquoted(expr);
        let (Node::Repeat { body, min, max } | Node::Length { body, min, max }) = self.node(value) else {
            return (expr, surplus);
        };
        if max == UNBOUNDED || surplus == 0 && max <= window || min > window / 2 {
            return (expr, surplus);
        }
        let kept = window.min(max + surplus);
        let node = match self.node(value) {
            Node::Repeat { .. } if self.is_class(body) => Node::Repeat { body, min, max: kept },
            // The body must be able to finish within the window wherever a token leaves it.
            Node::Length { .. }
                if surplus > 0 || self.is_endless(body) && self.completion_bound(body) < window / 4 =>
            {
                Node::Length { body, min, max: kept }
            }
            _ => return (expr, surplus),
        };
        let value = self.intern(node);
        (self.quoted_like(expr, value), max + surplus - kept)
    }

    /// A terminal, shared by more states, after which any token leaves the same to be written as after
    /// `expr`, but for a constant number of characters.
    pub fn clamp_count(&mut self, expr: Expr, max_token_len: u32) -> Expr {
        match self.node(self.unquoted(expr)) {
            Node::Repeat { body, .. } if self.is_class(body) => self.clamp(expr, max_token_len),
            Node::Length { body, min: 0, .. } if self.clamp(body, max_token_len) == body => {
                self.clamp(expr, max_token_len)
            }
            _ => expr,
        }
    }

    /// `expr` without a maximum that no token and its shortest ending can reach.
    pub fn without_distant_maximum(&mut self, expr: Expr, max_token_len: u32) -> Expr {
        match self.node(self.unquoted(expr)) {
            Node::Length { body, min: 0, max }
                if max > max_token_len && max - max_token_len > self.completion_bound(body) =>
            {
                self.quoted_like(expr, body)
            }
            _ => expr,
        }
    }

    /// Any JSON string, if `expr` is one that asks only for a maximum length that no token can reach. It is what
    /// [`Exprs::clamp`] gives for this commonest case, but leaves no record for each count.
    pub fn as_plain_string(&mut self, expr: Expr, max_token_len: u32) -> Option<Expr> {
        let Node::Quoted(value, escapes) = self.node(expr) else { return None };
        let Node::Repeat { body: Expr::ANY_CHAR, min: 0, max } = self.node(value) else { return None };
        (max_token_len < max && max < UNBOUNDED).then(|| self.quoted(Expr::ANY_TEXT, escapes))
    }

    /// If `expr` is a JSON string that asks two or three of these: one string for its class of characters, one for its
    /// minimum and one for its maximum. A token is a start of `expr` if it is a start of each.
    pub fn separate_demands(&mut self, expr: Expr) -> Option<SmallVec<[Expr; 3]>> {
        let Node::Quoted(value, escapes) = self.node(expr) else { return None };
        let Node::Repeat { body, min, max } = self.node(value) else { return None };
        let any = (Expr::ANY_CHAR, 0, UNBOUNDED);
        let demands = [(body, 0, UNBOUNDED), (Expr::ANY_CHAR, min, UNBOUNDED), (Expr::ANY_CHAR, 0, max)];
        let demands = demands.into_iter().filter(|&demand| demand != any);
        (self.is_class(body) && demands.clone().count() > 1).then(|| {
            let string = |(body, min, max)| {
                let value = self.repeat(body, min, max);
                self.quoted(value, escapes)
            };
            demands.map(string).collect()
        })
    }

    /// `expr` without its maximum, if it is a count of one class of characters that has one.
    pub fn without_maximum(&mut self, expr: Expr) -> Option<Expr> {
        let Node::Repeat { body, min, max } = self.node(self.unquoted(expr)) else {
            return None;
        };
        let value = (max < UNBOUNDED && self.is_class(body)).then(|| self.repeat(body, min, UNBOUNDED))?;
        Some(self.quoted_like(expr, value))
    }

    /// If `expr` is a count of one class of characters with a minimum, perhaps after the rest of a character: the
    /// terminal of one such character, and that minimum.
    pub fn as_minimum(&mut self, expr: Expr) -> Option<(Expr, u32)> {
        match self.node(self.unquoted(expr)) {
            Node::Repeat { body, min: min @ 1.., .. } if self.is_class(body) => {
                Some((self.quoted_like(expr, body), min))
            }
            Node::Utf8 { map, .. } => {
                let (first, others) = self.edges[map].split_first()?;
                others
                    .iter()
                    .all(|edge| edge.to == first.to)
                    .then_some(first.to)
                    .and_then(|to| self.as_minimum(to))
            }
            _ => None,
        }
    }

    pub(super) fn is_class(&self, expr: Expr) -> bool {
        matches!(self.node(expr), Node::Class(_))
    }

    /// Whether `expr` is the rest of a JSON string.
    #[inline]
    pub fn is_quoted(&self, expr: Expr) -> bool {
        self.unquoted(expr) != expr
    }

    #[inline]
    pub(super) fn unquoted(&self, expr: Expr) -> Expr {
        if let Node::Quoted(value, _) = self.node(expr) { value } else { expr }
    }

    pub(super) fn quoted_like(&mut self, model: Expr, value: Expr) -> Expr {
        if let Node::Quoted(_, escapes) = self.node(model) { self.quoted(value, escapes) } else { value }
    }
}
