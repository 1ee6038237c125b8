//! Walks over formulas.

use maskwright_grammar::with_stack;

use super::Solver;
use crate::json_schema::formula::{Formula, List, Node};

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
        let walk = self.cache.walks.begin();
        self.rewrite_part(formula, bits, walk, replace)
    }

    fn rewrite_part(&mut self, formula: Formula, bits: u64, walk: u32, replace: Replace<'_, 'a>) -> Formula {
        if !self.formulas.mentions(formula, bits) {
            return formula;
        }
        let Node::And(operands) = self.formulas.node(formula) else { return replace(self, formula) };
        if let &mut (done_in, result) = self.cache.walks.result(formula)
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
        *self.cache.walks.result(formula) = (walk, result);
        result
    }

    /// The atoms that `bits` mentions, each with its sign, from left to right. Some may come twice.
    pub(super) fn atoms(&mut self, formula: Formula, bits: u64) -> List {
        let walk = self.cache.walks.begin();
        let (mut atoms, mut unvisited) = (List::new(), List::from_slice(&[formula]));
        while let Some(part) = unvisited.pop() {
            match self.formulas.node(part) {
                _ if !self.formulas.mentions(part, bits) => {}
                Node::And(operands) => {
                    if std::mem::replace(&mut self.cache.walks.result(part).0, walk) != walk {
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
}
