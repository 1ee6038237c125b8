//! Translates a tree part by part, which keeps counts symbolic and takes microseconds.
//!
//! Anchors and look-ahead are conditions on the rest of the text, so the translation runs from right to left
//! and carries that rest along. Keeping one rest for each kind of character before it covers `\b` too.

use maskwright_grammar::{CharSet, Column, Expr, Exprs, with_stack};
use smallvec::SmallVec;

use super::tree::{Node, NodeId, Tree};

/// How many rounds of a loop that looks around are written out.
const MAX_ROUNDS: u32 = 16;

/// Translates nodes that do not look around. A node that is used many times is translated once.
#[derive(Default)]
pub struct Plain(Column<Expr>);

impl Plain {
    pub fn expr(&mut self, tree: &Tree, id: NodeId, exprs: &mut Exprs) -> Expr {
        if let Some(known) = self.0.get(id.index()) {
            return known;
        }
        if exprs.work.is_exhausted() {
            return Expr::NOTHING;
        }
        let expr = with_stack(|| match tree[id] {
            Node::Literal(ref text) => exprs.literal(text),
            Node::Class(ref set) => {
                exprs.work.spend(set.ranges().len());
                exprs.class(set)
            }
            Node::Sequence(ref parts) => parts.iter().rev().fold(Expr::EMPTY, |tail, &part| {
                let head = self.expr(tree, part, exprs);
                exprs.concat(head, tail)
            }),
            Node::Choice(ref options) => {
                let mut words = SmallVec::<[&str; 8]>::new();
                let mut others = SmallVec::<[Expr; 8]>::new();
                for &option in options {
                    match &tree[option] {
                        Node::Literal(word) => words.push(word),
                        _ => others.push(self.expr(tree, option, exprs)),
                    }
                }
                others.push(exprs.words(words));
                exprs.or(&others)
            }
            Node::Repeat { body, min, max, .. } => {
                let body = self.expr(tree, body, exprs);
                exprs.repeat(body, min, max)
            }
            _ => unreachable!("callers check that the node does not look around"),
        });
        self.0.set(id.index(), expr)
    }
}

/// The texts that hold a match between two `padding`s, or `None` if that takes a machine.
pub fn language(tree: &Tree, root: NodeId, padding: Expr, exprs: &mut Exprs) -> Option<Expr> {
    let mut translator = Translator { tree, exprs, plain: Plain::default(), watched: None };
    let found = translator.prepend(root, Rest::anywhere(padding))?;
    Some(translator.prepend_text(padding, found).at_start)
}

/// What the text from some position on must be, by what comes before it.
#[derive(Clone, Copy)]
struct Rest {
    at_start: Expr,
    after_watched: Expr,
    after_other: Expr,
}

impl Rest {
    fn anywhere(expr: Expr) -> Self {
        Self { at_start: expr, after_watched: expr, after_other: expr }
    }

    fn map(self, mut change: impl FnMut(Expr) -> Expr) -> Self {
        let [at_start, after_watched, after_other] =
            [self.at_start, self.after_watched, self.after_other].map(&mut change);
        Self { at_start, after_watched, after_other }
    }
}

struct Translator<'a> {
    tree: &'a Tree,
    exprs: &'a mut Exprs,
    plain: Plain,
    /// The one class that look-behind asks about.
    watched: Option<&'a CharSet>,
}

impl Translator<'_> {
    fn prepend(&mut self, id: NodeId, rest: Rest) -> Option<Rest> {
        let tree = self.tree;
        if !tree.facts(id).looks_around {
            let text = self.plain.expr(tree, id, self.exprs);
            return Some(self.prepend_text(text, rest));
        }
        if !self.exprs.work.spend(1) {
            return Some(Rest::anywhere(Expr::NOTHING));
        }
        with_stack(|| match tree[id] {
            Node::Sequence(ref parts) => {
                parts.iter().rev().try_fold(rest, |rest, &part| self.prepend(part, rest))
            }
            Node::Choice(ref options) => {
                let options: Option<Vec<_>> =
                    options.iter().map(|&option| self.prepend(option, rest)).collect();
                Some(self.join(&options?, Exprs::or))
            }
            Node::Repeat { body, min, max, .. } if max <= MAX_ROUNDS => {
                (0..max).rev().try_fold(rest, |after, round| {
                    let taken = self.prepend(body, after)?;
                    Some(if round < min { taken } else { self.join(&[taken, rest], Exprs::or) })
                })
            }
            Node::Start => Some(Rest { at_start: rest.at_start, ..Rest::anywhere(Expr::NOTHING) }),
            Node::Behind { body, negated } => match &tree[body] {
                Node::Class(set) if *self.watched.get_or_insert(set) == set => Some(if negated {
                    Rest { after_watched: Expr::NOTHING, ..rest }
                } else {
                    Rest { after_watched: rest.after_watched, ..Rest::anywhere(Expr::NOTHING) }
                }),
                _ => None,
            },
            Node::End => Some(rest.map(|rest| self.exprs.and(&[rest, Expr::EMPTY]))),
            Node::Ahead { body, negated } => {
                let found = self.prepend(body, Rest::anywhere(Expr::ANY_TEXT))?;
                let condition = if negated { found.map(|found| self.exprs.not(found)) } else { found };
                Some(self.join(&[condition, rest], Exprs::and))
            }
            _ => None,
        })
    }

    fn prepend_text(&mut self, text: Expr, rest: Rest) -> Rest {
        let moved_on = match self.watched {
            Some(watched) if rest.after_watched != rest.after_other => {
                let ways = [(watched, rest.after_watched), (&watched.complement(), rest.after_other)];
                let ways = ways.map(|(last, rest)| {
                    let text = self.exprs.ending_in(text, last);
                    self.exprs.concat(text, rest)
                });
                self.exprs.or(&ways)
            }
            _ if rest.at_start == rest.after_other || !self.exprs.is_nullable(text) => {
                return Rest::anywhere(self.exprs.concat(text, rest.after_other));
            }
            _ => {
                let some_text = self.exprs.ending_in(text, &CharSet::any());
                self.exprs.concat(some_text, rest.after_other)
            }
        };
        if !self.exprs.is_nullable(text) {
            return Rest::anywhere(moved_on);
        }
        rest.map(|unmoved| self.exprs.or(&[unmoved, moved_on]))
    }

    fn join(&mut self, parts: &[Rest], join: fn(&mut Exprs, &[Expr]) -> Expr) -> Rest {
        let mut join_all = |case: fn(&Rest) -> Expr| {
            join(self.exprs, &parts.iter().map(case).collect::<SmallVec<[Expr; 8]>>())
        };
        Rest {
            at_start: join_all(|rest| rest.at_start),
            after_watched: join_all(|rest| rest.after_watched),
            after_other: join_all(|rest| rest.after_other),
        }
    }
}
