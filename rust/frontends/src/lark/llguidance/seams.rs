//! Writes each leaf as the seam before it requires, and copies the rules that meet different seams.
//!
//! Two things depend on the seam. Ignored text may stand in every one but the first. And where a lazy
//! terminal is allowed, llguidance's lexer stops at its first match, so no other terminal that begins there
//! can get past it:
//!
//! ```text
//! start: (head "=1>")* TEXT
//! head[lazy]: TEXT "<call"
//! ```
//!
//! `head` is a *rival* of the last `TEXT`, which therefore cannot hold `<call`.

use maskwright_grammar::{Builder, Expr, UNBOUNDED, with_stack};
use rustc_hash::FxHashMap;

use super::MAX_LEVELS;
use super::gaps::Gaps;
use super::rules::{Leaf, Lexeme, Rules};
use crate::attributes::Capture;
use crate::graph::least_fixed_point;
use crate::rules::{Term, TermId, Terms};
use crate::source::{Fault, Place};
use crate::warnings::Warnings;

/// A set of lazy terminals, by their numbers.
pub(super) type Rivals = u128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Seam {
    pub rivals: Rivals,
    pub has_gap: bool,
}

/// How a term is met.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reading {
    /// The seam before its first leaf.
    pub seam: Seam,
    /// The rivals that what comes after it brings.
    pub after: Rivals,
    pub may_be_empty: bool,
}

pub(super) struct Writer<'a, 'e> {
    pub rules: &'a Rules<'e>,
    pub builder: &'a mut Builder,
    pub warnings: &'a mut Warnings,
    pub gaps: Option<Gaps>,
    /// The texts of each lazy terminal, and where it is defined.
    pub lazy: Vec<(Expr, Place)>,
    /// By term.
    pub nullable: Vec<bool>,
    /// By term: the lazy terminals that it can begin with.
    first: Vec<Rivals>,
    pub out: Terms,
    captured: Vec<(TermId, Capture)>,
    /// By term, and for a sequence by how many of its parts are left out.
    copies: FxHashMap<(TermId, usize, Reading), TermId>,
    empties: FxHashMap<TermId, TermId>,
}

/// The new terms, their root, and those rules among them that capture.
type Written = (Terms, TermId, Vec<(TermId, Capture)>);

pub(super) fn write(
    rules: &Rules,
    root: TermId,
    gaps: Option<Gaps>,
    has_first_gap: bool,
    warnings: &mut Warnings,
    builder: &mut Builder,
) -> Result<Written, Fault> {
    let terms = &rules.terms;
    let needed = |id| match &terms[id] {
        Term::Sequence(parts) => parts.len(),
        Term::Repeat { min: 0, .. } => 0,
        &Term::Text(expr) => usize::from(!builder.exprs.is_nullable(expr)),
        _ => 1,
    };
    let held_by = |id: TermId| terms[id].parts().iter().map(move |part| (part.index(), id.index()));
    let nullable =
        least_fixed_point(terms.ids().map(needed).collect(), terms.ids().flat_map(held_by).collect());
    let (lazy, first, out, captured, copies, empties) = Default::default();
    let has_gap = has_first_gap && gaps.is_some();
    let mut writer =
        Writer { rules, builder, warnings, gaps, lazy, nullable, first, out, captured, copies, empties };
    writer.find_first_rivals()?;
    let seam = Seam { rivals: writer.first[root.index()], has_gap };
    let root = writer.sentences(root, seam)?;
    Ok((writer.out, root, writer.captured))
}

impl Writer<'_, '_> {
    fn find_first_rivals(&mut self) -> Result<(), Fault> {
        let terms = &self.rules.terms;
        self.first = vec![0; terms.ids().len()];
        let mut openers = vec![Vec::new(); terms.ids().len()];
        let mut grown = Vec::new();
        for id in terms.ids() {
            let parts = terms[id].parts();
            let required = parts.iter().position(|part| !self.nullable[part.index()]);
            let count =
                required.filter(|_| matches!(terms[id], Term::Sequence(_))).map_or(parts.len(), |at| at + 1);
            parts[..count].iter().for_each(|part| openers[part.index()].push(id));
            if let Some(Leaf::Text(lexeme @ Lexeme { is_lazy: true, attributes: Some(given), .. })) =
                self.rules.leaves.get(&id)
                && !self.nullable[id.index()]
            {
                let known = self.lazy.iter().position(|known| known.0 == lexeme.whole);
                let Some(bit) = Rivals::checked_shl(1, known.unwrap_or(self.lazy.len()) as u32) else {
                    return Fault::at(
                        given.place.clone(),
                        format!("more than {} different lazy rules are not supported", Rivals::BITS),
                    );
                };
                self.lazy.extend(known.is_none().then(|| (lexeme.whole, given.place.clone())));
                grown.push((id, bit));
            }
        }
        while let Some((id, bit)) = grown.pop() {
            self.builder.exprs.work.charge(1)?;
            if self.first[id.index()] & bit == 0 {
                self.first[id.index()] |= bit;
                grown.extend(openers[id.index()].iter().map(|&holder| (holder, bit)));
            }
        }
        Ok(())
    }

    /// llguidance takes ignored text at the end if more could follow. That is assumed unless the end is a
    /// leaf.
    fn sentences(&mut self, root: TermId, seam: Seam) -> Result<TermId, Fault> {
        let last = self.last_part(root);
        let is_closed = self.rules.leaves.contains_key(&last) && !self.nullable[last.index()];
        let gap = self.gap(!is_closed, None);
        let may_be_empty = seam.has_gap || gap == Terms::EMPTY;
        let texts = self.copy(root, 0, Reading { seam, after: 0, may_be_empty })?;
        let mut options = vec![self.out.sequence(vec![texts, gap])];
        if self.nullable[root.index()] && !may_be_empty {
            options.push(self.empty(root)?);
        }
        Ok(self.out.choice(options))
    }

    /// The innermost part that every text of `id` ends in.
    fn last_part(&self, id: TermId) -> TermId {
        let inward = |&id: &TermId| match &self.rules.terms[id] {
            holder @ (Term::Rule(_) | Term::Sequence(_)) => holder.parts().last().copied(),
            _ => None,
        };
        std::iter::successors(Some(id), inward).take(MAX_LEVELS).last().unwrap_or(id)
    }

    /// The seam after `id`, where a loop at its end can go round again.
    fn seam_after(&self, id: TermId, following: Rivals) -> Seam {
        let (terms, last) = (&self.rules.terms, self.last_part(id));
        let again = if matches!(terms[last], Term::Repeat { max: UNBOUNDED, .. }) {
            self.first[last.index()]
        } else {
            0
        };
        Seam { rivals: following | again, has_gap: self.gaps.is_some() }
    }

    fn copy(&mut self, id: TermId, skipped: usize, reading: Reading) -> Result<TermId, Fault> {
        let reading = Reading {
            may_be_empty: reading.may_be_empty || (skipped == 0 && !self.nullable[id.index()]),
            ..reading
        };
        if let Some(&known) = self.copies.get(&(id, skipped, reading)) {
            return Ok(known);
        }
        self.builder.exprs.work.charge(32)?;
        let rules = self.rules;
        let copy = with_stack(|| match rules.terms[id] {
            Term::Rule(body) => {
                let rule = self.rule_like(id);
                self.copies.insert((id, skipped, reading), rule);
                let body = self.copy(body, 0, reading)?;
                self.out.define(rule, body);
                Ok(rule)
            }
            Term::Choice(ref options) => {
                let options =
                    options.iter().map(|&option| self.copy(option, 0, reading)).collect::<Result<_, _>>()?;
                Ok(self.out.choice(options))
            }
            Term::Sequence(_) => self.sequence(id, skipped, reading),
            Term::Repeat { body, min, max } => self.repeat(body, min, max, reading),
            _ => self.leaf(id, reading),
        })?;
        self.copies.insert((id, skipped, reading), copy);
        Ok(copy)
    }

    /// A new rule that captures what `rule` does.
    fn rule_like(&mut self, rule: TermId) -> TermId {
        let copy = self.out.declare();
        self.captured.extend(self.rules.captures.get(&rule).map(|&capture| (copy, capture.clone())));
        copy
    }

    fn sequence(&mut self, id: TermId, skipped: usize, mut reading: Reading) -> Result<TermId, Fault> {
        let parts = self.rules.terms[id].parts();
        let mut written = Vec::new();
        for (index, &part) in parts.iter().enumerate().skip(skipped) {
            let later = &parts[index + 1..];
            let required = later.iter().position(|part| !self.nullable[part.index()]);
            let reached = &later[..required.map_or(later.len(), |at| at + 1)];
            self.builder.exprs.work.charge(reached.len())?;
            let beyond = if required.is_none() { reading.after } else { 0 };
            let after = reached.iter().fold(beyond, |rivals, part| rivals | self.first[part.index()]);
            let next = Reading { seam: self.seam_after(part, after), may_be_empty: true, ..reading };
            if !self.nullable[part.index()] || next == reading || (later.is_empty() && reading.may_be_empty) {
                written.push(self.copy(part, 0, Reading { after, ..reading })?);
                reading = next;
                continue;
            }
            // If the part is empty, the next one meets its seam.
            let taken = vec![
                self.copy(part, 0, Reading { after, may_be_empty: false, ..reading })?,
                self.copy(id, index + 1, next)?,
            ];
            let left_out = vec![self.empty(part)?, self.copy(id, index + 1, reading)?];
            let options = vec![self.out.sequence(taken), self.out.sequence(left_out)];
            written.push(self.out.choice(options));
            return Ok(self.out.sequence(written));
        }
        Ok(if reading.may_be_empty { self.out.sequence(written) } else { Terms::NOTHING })
    }

    fn repeat(&mut self, body: TermId, min: u32, max: u32, reading: Reading) -> Result<TermId, Fault> {
        let min = if self.nullable[body.index()] { 0 } else { min };
        // Only the rivals that are there after every round count.
        let (again, leaving) = (self.first[body.index()], if min <= 1 { reading.after } else { 0 });
        let after = leaving | if max == UNBOUNDED { again } else { 0 };
        let later = Reading { seam: self.seam_after(body, again | leaving), after, may_be_empty: true };
        let rounds = if max > 1 { self.copy(body, 0, later)? } else { Terms::NOTHING };
        if max > 1 && reading.may_be_empty && reading.seam == later.seam {
            return Ok(self.out.repeat(rounds, min, max));
        }
        let first = self.copy(body, 0, Reading { after, may_be_empty: false, ..reading })?;
        let others = self.out.repeat(rounds, min.saturating_sub(1), max - u32::from(max < UNBOUNDED));
        let some = self.out.sequence(vec![first, others]);
        Ok(if reading.may_be_empty && min == 0 { self.out.repeat(some, 0, 1) } else { some })
    }

    /// The empty text, with the captures that `id` makes of it.
    pub fn empty(&mut self, id: TermId) -> Result<TermId, Fault> {
        if let Some(&known) = self.empties.get(&id) {
            return Ok(known);
        }
        self.empties.insert(id, Terms::EMPTY);
        let rules = self.rules;
        let mut parts: Vec<_> =
            rules.terms[id].parts().iter().filter(|part| self.nullable[part.index()]).collect();
        parts.truncate(if matches!(rules.terms[id], Term::Choice(_)) { 1 } else { usize::MAX });
        let parts =
            parts.into_iter().map(|&part| with_stack(|| self.empty(part))).collect::<Result<_, _>>()?;
        let mut empty = self.out.sequence(parts);
        if let Some(Leaf::Text(lexeme)) = rules.leaves.get(&id) {
            empty = self.text(Expr::EMPTY, lexeme)?;
        } else if rules.captures.contains_key(&id) {
            let rule = self.rule_like(id);
            self.out.define(rule, std::mem::replace(&mut empty, rule));
        }
        self.empties.insert(id, empty);
        Ok(empty)
    }
}
