//! Grammars as their authors write them, with groups and repeats, and their way into the grammar form.
//!
//! Authors draw the line between rules and terminals for their own ease, or not at all. [`Terms::lower`]
//! draws it again where masks are cheapest.

mod fold;
mod piece;
mod recursion;

use std::ops::Index;

use maskwright_grammar::{Builder, Expr, LimitExceeded, Symbol};

use crate::graph::least_fixed_point;
pub use recursion::rewrite_as_loops;

/// The work that all passes together do on one term. It also bounds how deep they recurse.
const WORK_PER_TERM: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TermId(u32);

impl TermId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub enum Term {
    Literal(String),
    Text(Expr),
    /// Ignored text, which stays a terminal of its own so that all its uses share their masks.
    Gap(Expr),
    /// What is already in the grammar form, and is not looked into.
    Symbol(Symbol),
    /// A name for its body. Only through these may a term contain itself.
    Rule(TermId),
    Sequence(Vec<TermId>),
    Choice(Vec<TermId>),
    Repeat {
        body: TermId,
        min: u32,
        max: u32,
    },
}

impl Term {
    pub fn parts(&self) -> &[TermId] {
        match self {
            Self::Rule(body) | Self::Repeat { body, .. } => std::slice::from_ref(body),
            Self::Sequence(parts) | Self::Choice(parts) => parts,
            _ => &[],
        }
    }
}

/// A graph of terms.
pub struct Terms(Vec<Term>);

impl Default for Terms {
    fn default() -> Self {
        Self(vec![Term::Choice(Vec::new()), Term::Sequence(Vec::new())])
    }
}

impl Terms {
    pub const NOTHING: TermId = TermId(0);
    pub const EMPTY: TermId = TermId(1);

    pub fn add(&mut self, term: Term) -> TermId {
        self.0.push(term);
        TermId(self.0.len() as u32 - 1)
    }

    /// A rule that matches nothing until it is defined.
    pub fn declare(&mut self) -> TermId {
        self.add(Term::Rule(Self::NOTHING))
    }

    pub fn define(&mut self, rule: TermId, body: TermId) {
        self.0[rule.index()] = Term::Rule(body);
    }

    pub fn sequence(&mut self, parts: Vec<TermId>) -> TermId {
        if parts.contains(&Self::NOTHING) {
            Self::NOTHING
        } else {
            self.list(parts, Self::EMPTY, Term::Sequence)
        }
    }

    pub fn choice(&mut self, options: Vec<TermId>) -> TermId {
        self.list(options, Self::NOTHING, Term::Choice)
    }

    fn list(&mut self, mut parts: Vec<TermId>, neutral: TermId, term: fn(Vec<TermId>) -> Term) -> TermId {
        parts.retain(|&part| part != neutral);
        match parts[..] {
            [] => neutral,
            [only] => only,
            _ => self.add(term(parts)),
        }
    }

    pub fn repeat(&mut self, body: TermId, min: u32, max: u32) -> TermId {
        match body {
            Self::NOTHING if min == 0 => Self::EMPTY,
            _ if min > max => Self::NOTHING,
            _ if max == 0 => Self::EMPTY,
            _ => self.add(Term::Repeat { body, min, max }),
        }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = TermId> + use<> {
        (0..self.0.len() as u32).map(TermId)
    }

    /// By term: whether it matches some text.
    pub fn finishing(&self) -> Vec<bool> {
        let held_by = |id: TermId| self[id].parts().iter().map(move |part| (part.index(), id.index()));
        let needed = |id| match &self[id] {
            Term::Sequence(parts) => parts.len(),
            Term::Choice(_) | Term::Rule(_) | Term::Repeat { min: 1.., .. } | Term::Text(Expr::NOTHING) => 1,
            _ => 0,
        };
        least_fixed_point(self.ids().map(needed).collect(), self.ids().flat_map(held_by).collect())
    }

    /// By term: whether it is part of `start`.
    pub fn reachable(&self, start: TermId) -> Vec<bool> {
        let mut seen = vec![false; self.0.len()];
        let mut unvisited = vec![start];
        while let Some(id) = unvisited.pop() {
            if !std::mem::replace(&mut seen[id.index()], true) {
                unvisited.extend(self[id].parts());
            }
        }
        seen
    }

    /// Writes the grammar that begins at `start` into `builder`.
    pub fn lower(self, start: TermId, builder: &mut Builder) -> Result<Symbol, LimitExceeded> {
        Ok(self.lower_each(&[start], builder)?[0])
    }

    /// The same for several grammars, whose common terms are written once.
    pub fn lower_each(
        mut self,
        starts: &[TermId],
        builder: &mut Builder,
    ) -> Result<Vec<Symbol>, LimitExceeded> {
        let start = self.add(Term::Choice(starts.to_vec()));
        let work = &mut builder.exprs.work;
        work.charge(WORK_PER_TERM * self.0.len())?;
        recursion::rewrite_as_loops(&mut self, start, work);
        work.check()?;
        let symbols = fold::fold(&self, starts, builder);
        builder.exprs.work.check()?;
        Ok(symbols)
    }
}

impl Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.0[id.index()]
    }
}
