//! Finds the references that no validator could follow to an end.

use maskwright_grammar::with_stack;

use super::{Reader, Result};
use crate::json_schema::formula::{Formula, Node};

impl Reader<'_> {
    /// Refuses references that lead back to themselves without going into a member or an item.
    pub(super) fn refuse_loops(&mut self) -> Result<()> {
        let references: Vec<_> =
            (0..self.targets.len()).map(|index| self.formulas.atom(Node::Reference(index as u32))).collect();
        let mut visits = vec![Visit::Never; self.formulas.node_count()];
        references
            .into_iter()
            .enumerate()
            .try_for_each(|(index, start)| self.find_loop(start, index, &mut visits))
    }

    fn find_loop(&mut self, formula: Formula, last_target: usize, visits: &mut [Visit]) -> Result<()> {
        match visits[formula.index()] {
            Visit::Never => visits[formula.index()] = Visit::Open,
            Visit::Closed => return Ok(()),
            Visit::Open => {
                let problem = "$ref leads back to this schema without going into a property or an item";
                return Err(self.error(self.targets[last_target].0, problem));
            }
        }
        match self.formulas.node(formula) {
            Node::Reference(index) => {
                let target = self.formulas.targets[index as usize];
                with_stack(|| self.find_loop(target, index as usize, visits))?;
                self.formulas.targets[index as usize] = self.formulas.resolved(target);
            }
            Node::And(operands) | Node::OneOf(operands) => {
                for index in operands.indices() {
                    with_stack(|| self.find_loop(self.formulas.lists[index], last_target, visits))?;
                }
            }
            _ => {}
        }
        visits[formula.index()] = Visit::Closed;
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Visit {
    Never,
    Open,
    Closed,
}
