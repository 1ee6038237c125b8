//! Walks over formulas, and the case split that turns a derivative into moves.

use maskwright_grammar::with_stack;
use smallvec::SmallVec;

use super::Solver;
use crate::json_schema::formula::{Formula, List, Node, mentions};

/// One way on: an item or a member's value that satisfies `value` leaves `rest` to be satisfied.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub value: Formula,
    pub rest: Formula,
}

pub type Moves = SmallVec<[Move; 2]>;

/// What the latest walk made of each formula, so that shared parts are walked once.
#[derive(Default)]
pub(super) struct Walks {
    begun: u32,
    results: Vec<(u32, Formula)>,
}

impl Walks {
    fn begin(&mut self) -> u32 {
        self.begun += 1;
        self.begun
    }

    fn result(&mut self, formula: Formula) -> &mut (u32, Formula) {
        let index = formula.bits() as usize;
        if index >= self.results.len() {
            self.results.resize(2 * index + 64, (0, formula));
        }
        &mut self.results[index]
    }
}

type Replace<'f, 'a> = &'f mut dyn FnMut(&mut Solver<'a>, Formula) -> Formula;

impl<'a> Solver<'a> {
    /// Replaces the atoms that `bits` mentions. Each comes with the sign that it has in `formula` as a whole.
    pub(super) fn rewrite(&mut self, formula: Formula, bits: u64, replace: Replace<'_, 'a>) -> Formula {
        let walk = self.memory.walks.begin();
        self.rewrite_part(formula, bits, walk, replace)
    }

    fn rewrite_part(&mut self, formula: Formula, bits: u64, walk: u32, replace: Replace<'_, 'a>) -> Formula {
        if !self.formulas.mentions(formula, bits) {
            return formula;
        }
        let Node::And(operands) = self.formulas.node(formula) else { return replace(self, formula) };
        if let &mut (done_in, result) = self.memory.walks.result(formula)
            && done_in == walk
        {
            return result;
        }
        if !self.spend(1 + operands.len() / 4) {
            return Formula::FALSE;
        }
        let sign = formula.is_positive();
        let mut parts = List::new();
        with_stack(|| {
            for index in operands.indices() {
                let operand = self.formulas.lists[index].signed(sign);
                parts.push(self.rewrite_part(operand, bits, walk, replace).signed(sign));
                if parts.last() == Some(&Formula::FALSE) {
                    break;
                }
            }
        });
        let is_same = parts[..] == self.formulas.lists[operands];
        let result = if is_same { formula } else { self.formulas.and(&parts).signed(sign) };
        *self.memory.walks.result(formula) = (walk, result);
        result
    }

    /// The atoms that `bits` mentions, each with its sign, from left to right. Some may come twice.
    pub(super) fn atoms(&mut self, formula: Formula, bits: u64) -> List {
        let walk = self.memory.walks.begin();
        let (mut atoms, mut unvisited) = (List::new(), List::from_slice(&[formula]));
        while let Some(part) = unvisited.pop() {
            match self.formulas.node(part) {
                _ if !self.formulas.mentions(part, bits) => {}
                Node::And(operands) => {
                    if std::mem::replace(&mut self.memory.walks.result(part).0, walk) != walk {
                        self.formulas.unpaid_work += 1 + operands.len() / 4;
                        let operands = self.formulas.lists[operands].iter().rev();
                        unvisited.extend(operands.map(|operand| operand.signed(part.is_positive())));
                    }
                }
                _ => atoms.push(part),
            }
        }
        atoms
    }

    /// Splits `value` until each part decides every [`Node::Head`] in `rest`. The parts do not overlap, and
    /// each is satisfiable.
    pub(super) fn split(&mut self, value: Formula, rest: Formula) -> Moves {
        let mut moves = Moves::new();
        let mut undecided = Moves::from_slice(&[Move { value: self.formulas.resolved(value), rest }]);
        while let Some(Move { value, rest }) = undecided.pop() {
            if rest == Formula::FALSE || !self.spend(1) {
                continue;
            }
            let Some((head, condition)) = self.next_head(rest) else {
                moves.extend(self.is_satisfiable(value).then_some(Move { value, rest }));
                continue;
            };
            let [if_not, if_so] = [false, true].map(|holds| {
                self.rewrite(rest, mentions::HEAD, &mut |_, atom| {
                    if atom.unsigned() == head {
                        Formula::constant(atom.is_positive() == holds)
                    } else {
                        atom
                    }
                })
            });
            if if_so == if_not || self.are_disjoint(value, condition) {
                undecided.push(Move { value, rest: if_not });
            } else if if_so == Formula::FALSE || if_not == Formula::FALSE || self.is_satisfiable(value) {
                for (holds, rest) in [(false, if_not), (true, if_so)] {
                    undecided
                        .push(Move { value: self.formulas.and(&[value, condition.signed(holds)]), rest });
                }
            }
        }
        moves
    }

    /// A head in `rest`, and its condition. One that is a conjunct makes no second case, so it comes first.
    fn next_head(&mut self, rest: Formula) -> Option<(Formula, Formula)> {
        if !self.formulas.mentions(rest, mentions::HEAD) {
            return None;
        }
        let first_head = |solver: &Self, parts: List| {
            parts.into_iter().find_map(|part| match solver.formulas.node(part) {
                Node::Head(condition) => Some((part.unsigned(), condition)),
                _ => None,
            })
        };
        first_head(self, self.formulas.conjuncts(rest)).or_else(|| {
            let heads = self.atoms(rest, mentions::HEAD);
            first_head(self, heads)
        })
    }
}
