//! Whether an open object can still be completed: a search over the keys that its rest speaks of.

use super::key_table::KeyTable;
use super::moves::MoveSearch;
use super::{Question, Solver};
use crate::json_schema::formula::{Formula, Node, View, mentions};
use crate::json_schema::texts::Text;

/// The named keys that can still count towards a [`Node::Size`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeysLeft {
    pub certain: u32,
    pub optional: u32,
}

impl Solver<'_> {
    /// Whether `rest` can be satisfied by more members, among which are the required keys that it speaks of.
    pub(super) fn can_complete(&mut self, key_table: u32, rest: Formula, mut keys_left: KeysLeft) -> bool {
        if rest == Formula::TRUE || rest == Formula::FALSE {
            return rest == Formula::TRUE;
        }
        if !self.formulas.mentions(rest, mentions::SIZE) {
            keys_left = KeysLeft::default();
        }
        self.ask(Question::Completion { key_table, rest, keys_left }, |solver| {
            solver.search(key_table, rest, keys_left)
        })
    }

    fn search(&mut self, id: u32, rest: Formula, keys_left: KeysLeft) -> bool {
        let key_table = self.key_table(id);
        let cases = if let Some(name) = self.name_to_decide(&key_table, rest) {
            self.cases_of_name(&key_table, name, rest, keys_left)
        } else if self.formulas.mentions(rest, mentions::SIZE) || !self.formulas.holds_when_empty(rest) {
            match self.cases_of_classes(&key_table, rest, keys_left) {
                Some(cases) => cases,
                None => return true,
            }
        } else {
            return true;
        };
        let Some((&(first, first_keys_left), others)) = cases.split_first() else { return false };
        if self.can_complete(id, first, first_keys_left) {
            return true;
        }
        // A part that is hopeless alone would otherwise be met again under every choice for the others.
        let parts = self.formulas.conjuncts(rest);
        if parts.len() > 1
            && !others.is_empty()
            && !parts.iter().all(|&part| self.can_complete(id, part, keys_left))
        {
            return false;
        }
        others.iter().any(|&(rest, keys_left)| self.can_complete(id, rest, keys_left))
    }

    /// A key that stands between `rest` and the end of the object.
    fn name_to_decide(&mut self, key_table: &KeyTable, rest: Formula) -> Option<Text> {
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
        let atoms = self.atoms(rest, if is_met { key_table.required_bits } else { mentions::NAMES });
        let mut names = atoms.into_iter().filter_map(|atom| self.name_in(atom));
        names.find(|&name| !is_met || key_table.get(name).is_some_and(|named| named.is_required))
    }

    pub(super) fn name_in(&self, atom: Formula) -> Option<Text> {
        match self.formulas.node(atom) {
            Node::Property(name, _) => Some(name),
            _ => None,
        }
    }

    fn cases_of_name(
        &mut self,
        key_table: &KeyTable,
        name: Text,
        rest: Formula,
        keys_left: KeysLeft,
    ) -> Vec<(Formula, KeysLeft)> {
        let named = key_table.named[key_table.index[&name] as usize];
        let present = self.with_named_key(rest, name, named.value);
        let present = self.all_moves(present);
        if named.is_required {
            return present.iter().map(|step| (step.rest, keys_left)).collect();
        }
        let optional = keys_left.optional.saturating_sub(self.is_satisfiable(named.value).into());
        let absent = self.without_keys(rest, mentions::name(name), &|other| other == name);
        let present =
            present.iter().map(|step| (step.rest, KeysLeft { certain: keys_left.certain + 1, optional }));
        present.chain([(absent, KeysLeft { optional, ..keys_left })]).collect()
    }

    /// For a rest that names no key: the undeclared members that change it, or `None` if none is needed.
    fn cases_of_classes(
        &mut self,
        key_table: &KeyTable,
        rest: Formula,
        keys_left: KeysLeft,
    ) -> Option<Vec<(Formula, KeysLeft)>> {
        let mut most = keys_left.certain + keys_left.optional;
        let mut cases = Vec::new();
        for (index, class) in key_table.classes.iter().enumerate() {
            let search = self.with_undeclared_key(rest, index, class.value);
            for step in self.all_moves(search) {
                if step.rest == rest {
                    most = u32::MAX;
                } else {
                    cases.push((step.rest, KeysLeft { certain: keys_left.certain + 1, ..keys_left }));
                }
            }
        }
        let mut sizes = vec![keys_left.certain];
        for atom in self.atoms(rest, mentions::SIZE) {
            sizes.extend(self.size_in(atom).filter(|size| (keys_left.certain..=most).contains(size)));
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
    pub fn largest_minimum(&mut self, formula: Formula) -> u32 {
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
    pub(super) fn with_named_key(&mut self, rest: Formula, name: Text, value: Formula) -> MoveSearch {
        let asking =
            self.rewrite(rest, mentions::name(name), &mut |solver, atom| match solver.formulas.node(atom) {
                Node::Property(key, asked) if key == name => {
                    solver.formulas.head(asked).signed(atom.is_positive())
                }
                _ => atom,
            });
        MoveSearch::new(value, asking)
    }

    /// The same, by a key of a class.
    pub(super) fn with_undeclared_key(&mut self, rest: Formula, class: usize, value: Formula) -> MoveSearch {
        let asking = self.rewrite(rest, mentions::UNDECLARED, &mut |solver, atom| {
            let Node::Undeclared(by_class) = solver.formulas.node(atom) else { return atom };
            let head = solver.formulas.head(solver.formulas.lists[by_class][class]);
            solver.formulas.and(&[head, atom.unsigned()]).signed(atom.is_positive())
        });
        MoveSearch::new(value, asking)
    }
}
