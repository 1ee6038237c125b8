//! What each terminal matches, with the ignored text before it, in each context that it can meet.
//!
//! Ignored text takes its longest match, which is a condition on the text ahead just as `\b` is. Usually the
//! next terminal settles that condition, and then all terminals leave the context that they found.

use std::collections::BTreeMap;
use std::rc::Rc;

use maskwright_grammar::{CharSet, Expr, Exprs};
use rustc_hash::FxHashMap;

use super::expand::Use;
use crate::regex::{Context, Dfa, Machine, Node, NodeId, Preference, Program, Step, StepId, Tree};
use crate::rules::{Term, TermId, Terms};
use crate::source::{Fault, Place};

const FIRST_CLOSER: Preference = Preference::FirstCloser(Program::ACCEPT);

struct Terminal {
    entry: StepId,
    /// Its texts, if they do not depend on what surrounds it and ask nothing of it.
    plain: Option<Expr>,
}

/// All the ignored text that can come in one context.
struct Gaps {
    dfa: Dfa,
    exits: Vec<Context>,
}

pub struct Terminals<'a> {
    pub uses: &'a [Use],
    pub start: Context,
    tree: &'a Tree,
    machine: Machine<'a>,
    terminals: Vec<Terminal>,
    gap_entry: StepId,
    gaps: FxHashMap<Context, Rc<Gaps>>,
    texts: FxHashMap<(usize, Context), Vec<(Context, Expr)>>,
    gap_terms: FxHashMap<(Context, Vec<Context>), TermId>,
    /// By terminal: the term that [`Terminals::define_alone`] gave it, and that term's expression.
    alone: Vec<(TermId, Expr)>,
}

impl<'a> Terminals<'a> {
    pub fn new(
        tree: &'a Tree,
        uses: &'a [Use],
        ignored: &[(NodeId, Place)],
        exprs: &mut Exprs,
    ) -> Result<Self, Fault> {
        let mut program = Program::new(tree);
        let patterns = uses.iter().map(|used| used.pattern).chain(ignored.iter().map(|ignored| ignored.0));
        let compile = |pattern| Terminal {
            entry: program.compile(pattern, FIRST_CLOSER, Program::ACCEPT, exprs),
            plain: program.plain(pattern, FIRST_CLOSER, exprs),
        };
        let terminals = patterns.map(compile).collect();
        let gap_entry = program.add(Step::Fork(Vec::new()));
        let mut machine = Machine::new(program);
        let start = machine.start();
        let (gaps, texts, gap_terms, alone) = Default::default();
        let mut all =
            Self { uses, start, tree, machine, terminals, gap_entry, gaps, texts, gap_terms, alone };

        let mut ways = vec![Program::ACCEPT];
        for (index, (pattern, place)) in ignored.iter().enumerate() {
            ways.push(all.ignored(uses.len() + index, *pattern, place, exprs)?);
        }
        all.machine.program.steps[gap_entry] = Step::Fork(ways);
        exprs.work.check()?;
        Ok(all)
    }

    /// The step that reads one ignored match and returns to the gap.
    fn ignored(
        &mut self,
        number: usize,
        pattern: NodeId,
        place: &Place,
        exprs: &mut Exprs,
    ) -> Result<StepId, Fault> {
        let facts = self.tree.facts(pattern);
        let mut texts = self.terminals[number].plain;
        if texts.is_none() && !facts.looks_around {
            let dfa = self.machine.run(self.terminals[number].entry, self.start, exprs);
            if dfa.exits().iter().all(|exit| exit.ahead == Expr::ANY_TEXT) {
                texts = Some(self.machine.language(&dfa, |_| true, exprs));
            }
        }
        let (program, next) = (&mut self.machine.program, self.gap_entry);
        if let Some(expr) = texts {
            return Ok(program.add(Step::Text { expr, longest: true, next }));
        }
        if facts.has_empty_loop {
            let message =
                "ignored text that both looks around and repeats what can be empty is not supported";
            return Fault::at(place.clone(), message);
        }
        let stop = program.add(Step::Fork(vec![next]));
        Ok(program.compile(pattern, Preference::FirstMatch(stop), stop, exprs))
    }

    /// Defines each stand-in by its terminal's texts without regard to context, and lists the new terms.
    pub fn define_alone(&mut self, terms: &mut Terms, exprs: &mut Exprs) -> Vec<(TermId, Place)> {
        let mut places = Vec::new();
        for (used, terminal) in self.uses.iter().zip(&self.terminals) {
            let expr = terminal.plain.unwrap_or(Expr::ANY_CHAR);
            let term = terms.add(match &self.tree[used.pattern] {
                Node::Literal(text) => Term::Literal(text.clone()),
                _ => Term::Text(expr),
            });
            terms.define(used.term, term);
            self.alone.push((term, expr));
            places.extend((exprs.length_bounds(expr).1 > 1).then(|| (term, used.place.clone())));
        }
        places
    }

    /// For each context that a gap and then terminal `number` can lead to from `from`, the texts that do.
    pub fn moves(
        &mut self,
        number: usize,
        from: Context,
        terms: &mut Terms,
        exprs: &mut Exprs,
    ) -> Vec<(Context, TermId)> {
        let gaps = self.gaps(from, exprs);
        let mut ways = BTreeMap::<_, Vec<_>>::new();
        for &between in &gaps.exits {
            if !self.texts.contains_key(&(number, between)) {
                let texts = self.find_texts(number, between, exprs);
                self.texts.insert((number, between), texts);
            }
            for &way in &self.texts[&(number, between)] {
                ways.entry(way).or_default().push(between);
            }
        }
        let write = |((to, texts), between)| {
            let (alone, all_texts) = self.alone[number];
            let texts = if texts == all_texts { alone } else { terms.add(Term::Text(texts)) };
            let gap = self.gap(from, between, terms, exprs);
            (to, terms.sequence(vec![gap, texts]))
        };
        ways.into_iter().map(write).collect()
    }

    /// The ignored text that can end a sentence.
    pub fn ending(&mut self, from: Context, terms: &mut Terms, exprs: &mut Exprs) -> TermId {
        let mut exits = self.gaps(from, exprs).exits.clone();
        exits.retain(|exit| exprs.is_nullable(exit.ahead));
        self.gap(from, exits, terms, exprs)
    }

    fn gaps(&mut self, from: Context, exprs: &mut Exprs) -> Rc<Gaps> {
        let find = || {
            let dfa = self.machine.run(self.gap_entry, from, exprs);
            Rc::new(Gaps { exits: dfa.exits(), dfa })
        };
        self.gaps.entry(from).or_insert_with(find).clone()
    }

    fn gap(&mut self, from: Context, exits: Vec<Context>, terms: &mut Terms, exprs: &mut Exprs) -> TermId {
        let gaps = self.gaps(from, exprs);
        *self.gap_terms.entry((from, exits)).or_insert_with_key(|(_, exits)| {
            match self.machine.language(&gaps.dfa, |exit| exits.contains(&exit), exprs) {
                Expr::NOTHING => Terms::NOTHING,
                Expr::EMPTY => Terms::EMPTY,
                gap => terms.add(Term::Gap(gap)),
            }
        })
    }

    /// The texts of terminal `number` alone, by the context that they lead to.
    fn find_texts(&mut self, number: usize, from: Context, exprs: &mut Exprs) -> Vec<(Context, Expr)> {
        let Terminal { entry, plain } = self.terminals[number];
        let is_tracked = self.machine.program.trackers.iter().any(|tracker| tracker.sees_outside);
        let settled = plain.and_then(|texts| settle(texts, from.ahead, exprs));
        if settled == Some(Expr::NOTHING) {
            return Vec::new();
        }
        if let Some(texts) = settled.filter(|_| !is_tracked) {
            return vec![(self.start, texts)];
        }
        let dfa = self.machine.run(entry, from, exprs);
        match (&dfa.exits()[..], settled) {
            (&[only], Some(texts)) => vec![(only, texts)],
            (exits, _) => {
                exits.iter().map(|&to| (to, self.machine.language(&dfa, |exit| exit == to, exprs))).collect()
            }
        }
    }
}

/// Those of `texts` that meet the condition `ahead`, if their first character decides it.
fn settle(texts: Expr, ahead: Expr, exprs: &mut Exprs) -> Option<Expr> {
    if ahead == Expr::ANY_TEXT {
        return Some(texts);
    }
    let first = exprs.first(texts);
    let mut allowed = Vec::new();
    for edge in exprs.edges(ahead).iter().filter(|edge| first.overlaps(edge.lo, edge.hi)) {
        allowed.push((edge.to == Expr::ANY_TEXT).then_some((edge.lo, edge.hi))?);
    }
    let allowed = CharSet::new(allowed);
    if exprs.is_nullable(texts) {
        return None;
    }
    if first.is_subset(&allowed) {
        return Some(texts);
    }
    let opening = exprs.class(&allowed);
    let opening = exprs.concat(opening, Expr::ANY_TEXT);
    Some(exprs.and(&[texts, opening]))
}
