//! Compiles away the conditions that terminals put on their neighbours.
//!
//! Each rule is copied for each pair of contexts that it can lead from and to. Sentences that break a
//! condition then have no derivation, so the engine needs to know nothing of it, and meets no dead end.

use std::collections::BTreeMap;
use std::rc::Rc;

use maskwright_grammar::{Exprs, UNBOUNDED, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::terminals::Terminals;
use crate::regex::Context;
use crate::rules::{Term, TermId, Terms};
use crate::source::Fault;

/// A set of contexts, by their numbers.
type Contexts = u128;

/// A term, read from the context with this number.
type Reading = (TermId, usize);

/// For each context that a reading can lead to, the texts that do.
type Ways = Rc<[(usize, TermId)]>;

/// The start of the grammar in which terminals obey their contexts and ignored text lies between them.
pub fn add_context(
    terms: &mut Terms,
    start: TermId,
    terminals: &mut Terminals,
    exprs: &mut Exprs,
) -> Result<TermId, Fault> {
    let (uses, first) = (terminals.uses, terminals.start);
    let moves: Vec<_> = (0..uses.len()).map(|number| terminals.moves(number, first, terms, exprs)).collect();
    exprs.work.check()?;
    if moves.iter().flatten().all(|&(to, _)| to == first) {
        for (used, moves) in uses.iter().zip(moves) {
            let body = terms.choice(moves.into_iter().map(|(_, texts)| texts).collect());
            terms.define(used.term, body);
        }
        let ending = terminals.ending(first, terms, exprs);
        return Ok(terms.sequence(vec![start, ending]));
    }

    let numbers = uses.iter().enumerate().map(|(number, used)| (used.term, number)).collect();
    let (loops, ends, readers, unsettled, copies, unwritten) = Default::default();
    let contexts = vec![first];
    let mut product = Product {
        terms,
        terminals,
        exprs,
        numbers,
        contexts,
        loops,
        ends,
        readers,
        unsettled,
        copies,
        unwritten,
    };
    product.find_ends(start)?;
    product.copy_all(start)
}

struct Product<'a, 'b> {
    terms: &'a mut Terms,
    terminals: &'a mut Terminals<'b>,
    exprs: &'a mut Exprs,
    /// The terminal that each stand-in is for.
    numbers: FxHashMap<TermId, usize>,
    contexts: Vec<Context>,
    /// Each repeat as a rule.
    loops: FxHashMap<TermId, TermId>,
    /// Where each rule is known to lead.
    ends: FxHashMap<Reading, Contexts>,
    /// The rules to look at again when another's ends grow.
    readers: FxHashMap<Reading, FxHashSet<Reading>>,
    unsettled: Vec<Reading>,
    copies: FxHashMap<Reading, Ways>,
    unwritten: Vec<Reading>,
}

fn members(set: Contexts) -> impl Iterator<Item = usize> {
    (0..(Contexts::BITS - set.leading_zeros()) as usize).filter(move |number| set >> number & 1 == 1)
}

impl Product<'_, '_> {
    fn find_ends(&mut self, start: TermId) -> Result<(), Fault> {
        self.ends.insert((start, 0), 0);
        self.unsettled.push((start, 0));
        while let Some(reading @ (rule, from)) = self.unsettled.pop() {
            let ends = self.reach(self.terms[rule].parts()[0], 1 << from, reading)?;
            if self.ends.insert(reading, ends) != Some(ends) {
                self.unsettled.extend(self.readers.remove(&reading).unwrap_or_default());
            }
        }
        Ok(())
    }

    /// Where `id`, a part of `reader`, is known to lead from any of `from`.
    fn reach(&mut self, id: TermId, from: Contexts, reader: Reading) -> Result<Contexts, Fault> {
        self.exprs.work.charge(2 + from.count_ones() as usize)?;
        with_stack(|| match self.terms[id].clone() {
            Term::Rule(_) if self.numbers.contains_key(&id) => members(from).try_fold(0, |ends, from| {
                Ok(self.copy((id, from))?.iter().fold(ends, |ends, (to, _)| ends | 1 << to))
            }),
            Term::Rule(_) => Ok(members(from).fold(0, |ends, from| {
                self.readers.entry((id, from)).or_default().insert(reader);
                ends | *self.ends.entry((id, from)).or_insert_with(|| {
                    self.unsettled.push((id, from));
                    0
                })
            })),
            Term::Sequence(parts) => {
                parts.into_iter().try_fold(from, |from, part| self.reach(part, from, reader))
            }
            Term::Repeat { body, min, max } => {
                let rule = self.loop_rule(id, body, min, max);
                self.reach(rule, from, reader)
            }
            choice => choice
                .parts()
                .iter()
                .try_fold(0, |ends, &option| Ok(ends | self.reach(option, from, reader)?)),
        })
    }

    /// A repeat in terms of smaller ones, with one derivation for each count.
    fn loop_rule(&mut self, repeat: TermId, body: TermId, min: u32, max: u32) -> TermId {
        let terms = &mut *self.terms;
        *self.loops.entry(repeat).or_insert_with(|| {
            let rule = terms.declare();
            let options = match (min, max) {
                (0, UNBOUNDED) => vec![vec![], vec![body, rule]],
                (0, 1) => vec![vec![], vec![body]],
                (1, 1) => vec![vec![body]],
                (0, _) if max.is_multiple_of(2) => vec![vec![], vec![body, terms.repeat(body, 0, max - 1)]],
                _ if min == 0 || min == max => {
                    let pair = terms.add(Term::Sequence(vec![body, body]));
                    let pair = terms.add(Term::Rule(pair));
                    vec![vec![terms.repeat(pair, min / 2, max / 2), terms.repeat(body, min % 2, max % 2)]]
                }
                (_, UNBOUNDED) => vec![vec![terms.repeat(body, min, min), terms.repeat(body, 0, UNBOUNDED)]],
                _ => vec![vec![terms.repeat(body, min, min), terms.repeat(body, 0, max - min)]],
            };
            let options = options.into_iter().map(|parts| terms.sequence(parts)).collect();
            let choice = terms.choice(options);
            terms.define(rule, choice);
            rule
        })
    }

    fn copy_all(&mut self, start: TermId) -> Result<TermId, Fault> {
        let mut sentences = Vec::new();
        for &(to, texts) in self.copy((start, 0))?.iter() {
            let ending = self.terminals.ending(self.contexts[to], self.terms, self.exprs);
            sentences.push(self.terms.sequence(vec![texts, ending]));
        }
        while let Some(reading @ (rule, from)) = self.unwritten.pop() {
            let bodies = self.copy((self.terms[rule].parts()[0], from))?;
            for (&(_, copy), &(_, body)) in self.copies[&reading].iter().zip(bodies.iter()) {
                self.terms.define(copy, body);
            }
        }
        Ok(self.terms.choice(sentences))
    }

    fn copy(&mut self, reading @ (id, from): Reading) -> Result<Ways, Fault> {
        if let Some(known) = self.copies.get(&reading) {
            return Ok(known.clone());
        }
        let ways = with_stack(|| match self.terms[id].clone() {
            Term::Rule(_) if self.numbers.contains_key(&id) => self.terminal(self.numbers[&id], from),
            Term::Rule(_) => {
                self.unwritten.push(reading);
                Ok(members(self.ends[&reading]).map(|to| (to, self.terms.declare())).collect())
            }
            Term::Repeat { .. } => Ok(self.copy((self.loops[&id], from))?.to_vec()),
            Term::Sequence(parts) => parts.into_iter().try_fold(vec![(from, Terms::EMPTY)], |heads, part| {
                let mut ways = Vec::new();
                for (between, head) in heads {
                    ways.extend(
                        self.copy((part, between))?
                            .iter()
                            .map(|&(to, tail)| (to, self.terms.sequence(vec![head, tail]))),
                    );
                }
                self.gather(ways)
            }),
            choice => {
                let options: Result<Vec<_>, _> =
                    choice.parts().iter().map(|&option| self.copy((option, from))).collect();
                self.gather(options?.concat())
            }
        })?;
        Ok(self.copies.entry(reading).or_insert(ways.into()).clone())
    }

    /// One way to each context, in the order of their numbers.
    fn gather(&mut self, ways: Vec<(usize, TermId)>) -> Result<Vec<(usize, TermId)>, Fault> {
        self.exprs.work.charge(8 * ways.len())?;
        let mut by_end = BTreeMap::<_, Vec<_>>::new();
        ways.into_iter().for_each(|(to, texts)| by_end.entry(to).or_default().push(texts));
        Ok(by_end.into_iter().map(|(to, options)| (to, self.terms.choice(options))).collect())
    }

    fn terminal(&mut self, number: usize, from: usize) -> Result<Vec<(usize, TermId)>, Fault> {
        let mut ways = Vec::new();
        for (to, texts) in self.terminals.moves(number, self.contexts[from], self.terms, self.exprs) {
            let known = self.contexts.iter().position(|&context| context == to);
            if known.is_none() && self.contexts.len() == Contexts::BITS as usize {
                let message = "look-around that reaches this far beyond its terminal is not supported";
                return Fault::at(self.terminals.uses[number].place.clone(), message);
            }
            ways.push((known.unwrap_or(self.contexts.len()), texts));
            self.contexts.extend(known.is_none().then_some(to));
        }
        self.gather(ways)
    }
}
