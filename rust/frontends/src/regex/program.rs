//! Patterns that look around, as a graph of steps for a [`Machine`].
//!
//! The order in which a backtracking engine tries things becomes look-ahead too: a later option is taken only
//! where no earlier one would lead to a match.

use maskwright_grammar::{Expr, Exprs, UNBOUNDED, with_stack};
use rustc_hash::FxHashMap;

use super::direct::Plain;
use super::machine::Machine;
use super::tree::{Node, NodeId, Tree};

pub type StepId = usize;

pub enum Step {
    /// Goes on to each. With none, it ends a pattern or the body of a look-around.
    Fork(Vec<StepId>),
    /// With `longest`, it ends only where no more of the text would match.
    Text { expr: Expr, longest: bool, next: StepId },
    /// The rest of the text must match `rest`.
    Require { rest: Expr, next: StepId },
    /// The text ahead must lead from `entry` to `stop`.
    Ahead { entry: StepId, stop: StepId, negated: bool, next: StepId },
    /// One of these trackers must accept, and the rest of the text must then match the expression beside it.
    Behind { cases: Vec<(usize, Expr)>, negated: bool, next: StepId },
}

/// The texts that end in a match of some look-behind. A machine derives it by all that it reads.
pub struct Tracker {
    pub start: Expr,
    /// Whether it may look at text from before its own pattern.
    pub sees_outside: bool,
}

/// Which of the ways to match are kept.
#[derive(Clone, Copy)]
pub enum Preference {
    /// All of them.
    None,
    /// A lazy quantifier stops as soon as this step can be reached.
    FirstCloser(StepId),
    /// Only the first that reaches this step.
    FirstMatch(StepId),
}

pub struct Program<'a> {
    tree: &'a Tree,
    plain: Plain,
    pub steps: Vec<Step>,
    pub trackers: Vec<Tracker>,
    look_behinds: FxHashMap<NodeId, Vec<(usize, Expr)>>,
}

/// Where a node stands in its pattern.
#[derive(Clone, Copy)]
struct Setting {
    preference: Preference,
    /// The fewest characters that the pattern has matched before it.
    before: u32,
}

impl<'a> Program<'a> {
    pub const ACCEPT: StepId = 0;

    pub fn new(tree: &'a Tree) -> Self {
        let steps = vec![Step::Fork(Vec::new())];
        Self {
            tree,
            plain: Plain::default(),
            steps,
            trackers: Vec::new(),
            look_behinds: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn text(&mut self, expr: Expr, next: StepId) -> StepId {
        self.add(Step::Text { expr, longest: false, next })
    }

    /// The first step of `root`, which goes on to `next`.
    pub fn compile(
        &mut self,
        root: NodeId,
        preference: Preference,
        next: StepId,
        exprs: &mut Exprs,
    ) -> StepId {
        self.node(root, Setting { preference, before: 0 }, next, exprs)
    }

    /// The expression for a node that needs no machine.
    pub fn plain(&mut self, id: NodeId, preference: Preference, exprs: &mut Exprs) -> Option<Expr> {
        let facts = self.tree.facts(id);
        let has_order = match preference {
            Preference::None => false,
            Preference::FirstCloser(_) => facts.has_lazy,
            Preference::FirstMatch(_) => facts.min_width != facts.max_width,
        };
        (!facts.looks_around && !has_order).then(|| self.plain.expr(self.tree, id, exprs))
    }

    fn node(&mut self, id: NodeId, setting: Setting, next: StepId, exprs: &mut Exprs) -> StepId {
        if !exprs.work.spend(8 + self.trackers.len() / 4) {
            return next;
        }
        if let Some(expr) = self.plain(id, setting.preference, exprs) {
            return self.text(expr, next);
        }
        let tree = self.tree;
        with_stack(|| match tree[id] {
            Node::Sequence(ref parts) => {
                let mut before = setting.before;
                let mut placed = Vec::new();
                for &part in parts {
                    placed.push((part, Setting { before, ..setting }));
                    before = before.saturating_add(tree.facts(part).min_width);
                }
                placed
                    .into_iter()
                    .rev()
                    .fold(next, |next, (part, setting)| self.node(part, setting, next, exprs))
            }
            Node::Choice(ref options) => {
                let entries: Vec<_> =
                    options.iter().map(|&option| self.node(option, setting, next, exprs)).collect();
                let either = |later, earlier| self.either(earlier, later, setting.preference, false);
                entries.into_iter().rev().reduce(either).unwrap_or(next)
            }
            Node::Repeat { body, min, max, lazy } => {
                let optional = self.optional_rounds(
                    body,
                    (max < UNBOUNDED).then(|| max - min),
                    lazy,
                    setting,
                    next,
                    exprs,
                );
                let mut entry = optional;
                for _ in 0..min {
                    if exprs.work.is_exhausted() {
                        break;
                    }
                    entry = self.node(body, setting, entry, exprs);
                }
                entry
            }
            Node::Start => {
                let some_text = exprs.repeat(Expr::ANY_CHAR, 1, UNBOUNDED);
                let tracker = self.tracker(some_text);
                self.trackers[tracker].sees_outside = true;
                self.add(Step::Behind { cases: vec![(tracker, Expr::ANY_TEXT)], negated: true, next })
            }
            Node::End => self.add(Step::Require { rest: Expr::EMPTY, next }),
            Node::Ahead { body, negated } => self.ahead(body, negated, setting, next, exprs),
            Node::Behind { body, negated } => {
                let cases = self.behind(body, exprs);
                let facts = tree.facts(body);
                for &(tracker, _) in &cases {
                    self.trackers[tracker].sees_outside |=
                        facts.looks_around || facts.max_width > setting.before;
                }
                self.add(Step::Behind { cases, negated, next })
            }
            Node::Atomic(body) => {
                let stop = self.add(Step::Fork(vec![next]));
                self.node(body, Setting { preference: Preference::FirstMatch(stop), ..setting }, stop, exprs)
            }
            Node::Literal(_) | Node::Class(_) => unreachable!("these are plain under every preference"),
        })
    }

    /// A choice that a backtracking engine would try in this order.
    fn either(&mut self, first: StepId, mut second: StepId, preference: Preference, lazy: bool) -> StepId {
        if let (Preference::FirstMatch(stop), _) | (Preference::FirstCloser(stop), true) = (preference, lazy)
        {
            second = self.add(Step::Ahead { entry: first, stop, negated: true, next: second });
        }
        self.add(Step::Fork(vec![first, second]))
    }

    /// Up to `count` rounds of `body`, or any number of them.
    fn optional_rounds(
        &mut self,
        body: NodeId,
        count: Option<u32>,
        lazy: bool,
        setting: Setting,
        next: StepId,
        exprs: &mut Exprs,
    ) -> StepId {
        let again = if count.is_none() { self.add(Step::Fork(Vec::new())) } else { next };
        let mut entry = again;
        for _ in 0..count.unwrap_or(1) {
            if exprs.work.is_exhausted() {
                break;
            }
            let round = self.node(body, setting, entry, exprs);
            let (first, second) = if lazy { (next, round) } else { (round, next) };
            entry = self.either(first, second, setting.preference, lazy);
        }
        if count.is_none() {
            self.steps[again] = Step::Fork(vec![entry]);
        }
        entry
    }

    fn ahead(
        &mut self,
        body: NodeId,
        negated: bool,
        setting: Setting,
        next: StepId,
        exprs: &mut Exprs,
    ) -> StepId {
        if let Some(body) = self.plain(body, Preference::None, exprs) {
            let found = exprs.concat(body, Expr::ANY_TEXT);
            return self.add(Step::Require { rest: if negated { exprs.not(found) } else { found }, next });
        }
        let stop = self.add(Step::Fork(Vec::new()));
        let entry = self.node(body, Setting { preference: Preference::None, ..setting }, stop, exprs);
        self.add(Step::Ahead { entry, stop, negated, next })
    }

    fn behind(&mut self, body: NodeId, exprs: &mut Exprs) -> Vec<(usize, Expr)> {
        if let Some(body) = self.plain(body, Preference::None, exprs) {
            let tracker = self.tracker(exprs.concat(Expr::ANY_TEXT, body));
            return vec![(tracker, Expr::ANY_TEXT)];
        }
        if let Some(known) = self.look_behinds.get(&body) {
            return known.clone();
        }
        let mut inner = Program::new(self.tree);
        let found = inner.compile(body, Preference::None, Self::ACCEPT, exprs);
        let entry = inner.text(Expr::ANY_TEXT, found);
        let mut machine = Machine::new(inner);
        let start = machine.start();
        let dfa = machine.run(entry, start, exprs);
        let mut cases = Vec::new();
        for exit in dfa.exits() {
            let texts = machine.language(&dfa, |other| other == exit, exprs);
            cases.push((self.tracker(texts), exit.ahead));
        }
        self.look_behinds.insert(body, cases.clone());
        cases
    }

    fn tracker(&mut self, start: Expr) -> usize {
        self.trackers.iter().position(|tracker| tracker.start == start).unwrap_or_else(|| {
            self.trackers.push(Tracker { start, sees_outside: false });
            self.trackers.len() - 1
        })
    }
}
