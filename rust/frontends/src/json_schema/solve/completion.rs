//! Whether an open object can still be completed: a search over the keys that its rest speaks of.

use super::plan::Plan;
use super::split::Split;
use super::{Question, Solver};
use crate::json_schema::formula::{Formula, Node, View, mentions};
use crate::json_schema::texts::Text;

/// The named keys that can still count towards a [`Node::Size`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spare {
    pub certain: u32,
    pub optional: u32,
}

impl Solver<'_> {
    /// Whether `rest` can be satisfied by more members, among which are the required keys that it speaks of.
    pub(super) fn can_complete(&mut self, plan: u32, rest: Formula, mut spare: Spare) -> bool {
        if rest == Formula::TRUE || rest == Formula::FALSE {
            return rest == Formula::TRUE;
        }
        if !self.formulas.mentions(rest, mentions::SIZE) {
            spare = Spare::default();
        }
        self.ask(Question::Completion { plan, rest, spare }, |solver| solver.search(plan, rest, spare))
    }

    fn search(&mut self, id: u32, rest: Formula, spare: Spare) -> bool {
        let plan = self.plan(id);
        let cases = if let Some(name) = self.name_to_decide(&plan, rest) {
            self.cases_of_name(&plan, name, rest, spare)
        } else if self.formulas.mentions(rest, mentions::SIZE) || !self.formulas.holds_when_empty(rest) {
            match self.cases_of_classes(&plan, rest, spare) {
                Some(cases) => cases,
                None => return true,
            }
        } else {
            return true;
        };
        let Some((&(first, first_spare), others)) = cases.split_first() else { return false };
        if self.can_complete(id, first, first_spare) {
            return true;
        }
        // A part that is hopeless alone would otherwise be met again under every choice for the others.
        let parts = self.formulas.conjuncts(rest);
        if parts.len() > 1
            && !others.is_empty()
            && !parts.iter().all(|&part| self.can_complete(id, part, spare))
        {
            return false;
        }
        others.iter().any(|&(rest, spare)| self.can_complete(id, rest, spare))
    }

    /// A key that stands between `rest` and the end of the object.
    fn name_to_decide(&mut self, plan: &Plan, rest: Formula) -> Option<Text> {
        let mut unmet = rest;
        while !self.formulas.holds_when_empty(unmet) && self.formulas.mentions(unmet, mentions::NAMES) {
            let (View::All(parts) | View::Any(parts)) = self.formulas.view(unmet) else {
                return self.name_in(unmet);
            };
            let formulas = &*self.formulas;
            let is_unmet = |&part: &Formula| {
                !formulas.holds_when_empty(part) && formulas.mentions(part, mentions::NAMES)
            };
            unmet = parts.into_iter().find(is_unmet).unwrap_or(Formula::TRUE);
        }
        let is_met = self.formulas.holds_when_empty(rest) && !self.formulas.mentions(rest, mentions::SIZE);
        let atoms = self.atoms(rest, if is_met { plan.required_bits } else { mentions::NAMES });
        let mut names = atoms.into_iter().filter_map(|atom| self.name_in(atom));
        names.find(|&name| !is_met || plan.get(name).is_some_and(|named| named.is_required))
    }

    pub(super) fn name_in(&self, atom: Formula) -> Option<Text> {
        match self.formulas.node(atom) {
            Node::Property(name, _) => Some(name),
            _ => None,
        }
    }

    fn cases_of_name(
        &mut self,
        plan: &Plan,
        name: Text,
        rest: Formula,
        spare: Spare,
    ) -> Vec<(Formula, Spare)> {
        let named = plan.named[plan.index[&name] as usize];
        let present = self.with_named_key(rest, name, named.value);
        let present = self.all_moves(present);
        if named.is_required {
            return present.iter().map(|step| (step.rest, spare)).collect();
        }
        let optional = spare.optional.saturating_sub(self.is_satisfiable(named.value).into());
        let absent = self.without_keys(rest, mentions::name(name), &|other| other == name);
        let present = present.iter().map(|step| (step.rest, Spare { certain: spare.certain + 1, optional }));
        present.chain([(absent, Spare { optional, ..spare })]).collect()
    }

    /// For a rest that names no key: the undeclared members that change it, or `None` if none is needed.
    fn cases_of_classes(
        &mut self,
        plan: &Plan,
        rest: Formula,
        spare: Spare,
    ) -> Option<Vec<(Formula, Spare)>> {
        let mut most = spare.certain + spare.optional;
        let mut cases = Vec::new();
        for (index, class) in plan.classes.iter().enumerate() {
            let split = self.with_undeclared_key(rest, index, class.value);
            for step in self.all_moves(split) {
                if step.rest == rest {
                    most = u32::MAX;
                } else {
                    cases.push((step.rest, Spare { certain: spare.certain + 1, ..spare }));
                }
            }
        }
        let mut sizes = vec![spare.certain];
        for atom in self.atoms(rest, mentions::SIZE) {
            sizes.extend(self.size_in(atom).filter(|size| (spare.certain..=most).contains(size)));
        }
        let can_end = sizes.into_iter().any(|size| {
            let sized = self.after_members(rest, size);
            self.formulas.holds_when_empty(sized)
        });
        (!can_end).then_some(cases)
    }

    fn size_in(&self, atom: Formula) -> Option<u32> {
        match self.formulas.node(atom) {
            Node::Size(size) => Some(size),
            _ => None,
        }
    }

    /// The most members or items that a size in `formula` can ask for.
    pub(super) fn largest_minimum(&mut self, formula: Formula) -> u32 {
        let atoms = self.atoms(formula, mentions::SIZE);
        atoms
            .into_iter()
            .filter(|atom| atom.is_positive())
            .filter_map(|atom| self.size_in(atom))
            .max()
            .unwrap_or(0)
    }

    /// `rest`, with its sizes lowered by `count`.
    pub(super) fn after_members(&mut self, rest: Formula, count: u32) -> Formula {
        self.rewrite(rest, mentions::SIZE, &mut |solver, atom| {
            let size = solver.size_in(atom).unwrap_or(0);
            solver.formulas.size(size.saturating_sub(count)).signed(atom.is_positive())
        })
    }

    pub(super) fn without_keys(
        &mut self,
        rest: Formula,
        bits: u64,
        is_absent: &dyn Fn(Text) -> bool,
    ) -> Formula {
        self.rewrite(rest, bits, &mut |solver, atom| {
            if solver.name_in(atom).is_some_and(is_absent) {
                Formula::constant(atom.is_positive())
            } else {
                atom
            }
        })
    }

    /// The moves by the key `name`. They leave sizes as they are.
    pub(super) fn with_named_key(&mut self, rest: Formula, name: Text, value: Formula) -> Split {
        let asking =
            self.rewrite(rest, mentions::name(name), &mut |solver, atom| match solver.formulas.node(atom) {
                Node::Property(key, asked) if key == name => {
                    solver.formulas.head(asked).signed(atom.is_positive())
                }
                _ => atom,
            });
        Split::new(value, asking)
    }

    /// The same, by a key of a class.
    pub(super) fn with_undeclared_key(&mut self, rest: Formula, class: usize, value: Formula) -> Split {
        let asking = self.rewrite(rest, mentions::UNDECLARED, &mut |solver, atom| {
            let Node::Undeclared(by_class) = solver.formulas.node(atom) else { return atom };
            let head = solver.formulas.head(solver.formulas.lists[by_class][class]);
            solver.formulas.and(&[head, atom.unsigned()]).signed(atom.is_positive())
        });
        Split::new(value, asking)
    }
}
