//! The case split that turns a derivative into moves: by what the value being read may be.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Solver;
use crate::json_schema::formula::{Formula, Interner, Kind, List, Node, mentions};
use crate::json_schema::texts::Text;

/// One way on: an item or a member's value that satisfies `value` leaves `rest` to be satisfied.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub value: Formula,
    pub rest: Formula,
}

pub type Moves = SmallVec<[Move; 2]>;

/// Moves whose rest may still have a [`Node::Head`].
pub(super) struct MoveSearch(Moves);

impl MoveSearch {
    pub fn new(value: Formula, rest: Formula) -> Self {
        Self(Moves::from_slice(&[Move { value, rest }]))
    }
}

impl Solver<'_> {
    pub(super) fn all_moves(&mut self, mut search: MoveSearch) -> Moves {
        std::iter::from_fn(|| self.next_move(&mut search)).collect()
    }

    /// The next part of the value that decides every head. The parts do not overlap, and each is satisfiable.
    pub(super) fn next_move(&mut self, MoveSearch(undecided): &mut MoveSearch) -> Option<Move> {
        while let Some(Move { value, rest }) = undecided.pop() {
            let value = self.formulas.resolved(value);
            if rest == Formula::FALSE || !self.spend(1) {
                continue;
            }
            if self.formulas.mentions(rest, mentions::HEAD) {
                self.decide_some(value, rest, undecided);
            } else if self.is_satisfiable(value) {
                return Some(Move { value, rest });
            }
        }
        None
    }

    fn condition_in(&self, atom: Formula) -> Option<Formula> {
        match self.formulas.node(atom) {
            Node::Head(condition) => Some(condition),
            _ => None,
        }
    }

    /// `rest`, with the heads replaced on whose condition `verdict` has one.
    fn decided(
        &mut self,
        rest: Formula,
        verdict: &mut dyn FnMut(&mut Self, Formula) -> Option<bool>,
    ) -> Formula {
        self.rewrite(rest, mentions::HEAD, &mut |solver, atom| {
            let holds = solver.condition_in(atom).and_then(|condition| verdict(solver, condition));
            holds.map_or(atom, |holds| Formula::constant(holds == atom.is_positive()))
        })
    }

    fn decide_some(&mut self, value: Formula, rest: Formula, cases: &mut Moves) {
        // A head that is a conjunct makes no second case.
        let parts = self.formulas.conjuncts(rest);
        if let Some((part, condition)) = parts.iter().find_map(|&part| Some((part, self.condition_in(part)?)))
        {
            let rest = self.decided(rest, &mut |_, other| (other == condition).then_some(part.is_positive()));
            return cases.push(Move {
                value: self.formulas.and(&[value, condition.signed(part.is_positive())]),
                rest,
            });
        }
        let narrowed = self
            .decided(rest, &mut |solver, condition| solver.are_disjoint(value, condition).then_some(false));
        if narrowed != rest {
            return cases.push(Move { value, rest: narrowed });
        }
        if !self.is_satisfiable(value) || self.split_by_constants(value, &parts, cases) {
            return;
        }
        let heads = self.atoms(rest, mentions::HEAD);
        let Some(condition) = heads.into_iter().find_map(|head| self.condition_in(head)) else { return };
        let [if_so, if_not] = [true, false]
            .map(|holds| self.decided(rest, &mut |_, other| (other == condition).then_some(holds)));
        if if_so == if_not {
            return cases.push(Move { value, rest: if_so });
        }
        cases.push(Move { value: self.formulas.and(&[value, condition]), rest: if_so });
        cases.push(Move { value: self.formulas.and(&[value, !condition]), rest: if_not });
    }

    /// The one string or number that satisfies `condition`.
    fn constant_of(&self, condition: Formula) -> Option<(Kind, Text)> {
        let Node::Kinds(parts) = self.formulas.node(condition) else { return None };
        let mut taken =
            Kind::ALL.into_iter().zip(&self.formulas.lists[parts]).filter(|part| *part.1 != Formula::FALSE);
        let (kind, &only) = taken.next().filter(|_| taken.next().is_none())?;
        match self.formulas.node(only) {
            Node::Listed(list) if list.len() == 1 && only.is_positive() => {
                Some((kind, self.formulas.text_lists[list][0]))
            }
            _ => None,
        }
    }

    /// Makes a case for each constant that the conjunction `parts` asks about, and one for all other values,
    /// if there are several. A tag with many `if`s, or a long array of unique objects, then costs one pass.
    fn split_by_constants(&mut self, value: Formula, parts: &[Formula], cases: &mut Moves) -> bool {
        let mut constants = Interner::default();
        let mut asking = FxHashMap::<Formula, Vec<usize>>::default();
        for (index, &part) in parts.iter().enumerate() {
            for head in self.atoms(part, mentions::HEAD) {
                if let Some(condition) = self.condition_in(head).filter(|&it| self.constant_of(it).is_some())
                {
                    constants.insert(condition);
                    asking.entry(condition).or_default().push(index);
                }
            }
        }
        if constants.len() < 2 {
            return false;
        }
        let given = |solver: &mut Self, part, actual: Option<Formula>| {
            solver.decided(part, &mut |_, condition| {
                constants.contains(&condition).then_some(Some(condition) == actual)
            })
        };
        let otherwise = parts.iter().map(|&part| given(self, part, None)).enumerate();
        let otherwise: Vec<_> = otherwise.filter(|part| part.1 != Formula::TRUE).collect();
        for &constant in &constants {
            let own = &asking[&constant];
            if !self.spend(4 + otherwise.len() / 4) {
                break;
            }
            let mut rest: Vec<_> =
                own.iter().map(|&index| (index, given(self, parts[index], Some(constant)))).collect();
            rest.extend(otherwise.iter().filter(|part| own.binary_search(&part.0).is_err()));
            rest.sort_unstable();
            let rest = self.formulas.and(&rest.iter().map(|part| part.1).collect::<List>());
            cases.push(Move { value: self.formulas.and(&[value, constant]), rest });
        }
        let any_constant = Kind::ALL.map(|kind| {
            let texts = constants.iter().filter_map(|&constant| self.constant_of(constant));
            let mut texts = texts.filter(|constant| constant.0 == kind).map(|constant| constant.1).collect();
            self.formulas.listed(&mut texts)
        });
        let any_constant = self.formulas.by_kind(any_constant);
        let rest = self.formulas.and(&otherwise.iter().map(|part| part.1).collect::<List>());
        cases.push(Move { value: self.formulas.and(&[value, !any_constant]), rest });
        true
    }
}
