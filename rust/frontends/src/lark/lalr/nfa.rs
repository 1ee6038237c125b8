//! Patterns as a graph of steps, in which the order of a fork is the order in which Python's `re` backtracks.

use indexmap::IndexSet;
use maskwright_grammar::{CharSet, UNBOUNDED, Work, with_stack};
use rustc_hash::FxBuildHasher;

use crate::regex::{Node, NodeId, Tree};
use crate::source::{Fault, Place};

pub type StepId = u32;

/// What a match of a whole pattern means to the lexer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub terminal: u32,
    /// It is a newline inside brackets.
    pub is_suspended: bool,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// Reads a character of the set with this number.
    Char {
        set: u32,
        next: StepId,
    },
    Fork(StepId, StepId),
    /// Begins a round of a repeat whose body can be empty.
    Round(StepId),
    /// Ends such a round. If it has read nothing, no other may follow.
    RoundEnd {
        again: StepId,
        exit: StepId,
    },
    /// The text ahead must lead from `body` to an end.
    Ahead {
        body: StepId,
        negated: bool,
        next: StepId,
    },
    /// The text behind must have led to `end`.
    Behind {
        end: StepId,
        negated: bool,
        next: StepId,
    },
    /// Ends a terminal, or with no label the body of a look-around.
    End(Option<Label>),
}

#[derive(Default)]
pub struct Nfa {
    pub steps: Vec<Step>,
    /// By step: whether an end is sure to be reached from it without reading.
    pub can_end: Vec<bool>,
    pub sets: IndexSet<CharSet, FxBuildHasher>,
    /// The first step of each look-behind.
    pub behinds: Vec<StepId>,
}

pub struct Compiler<'a> {
    pub nfa: &'a mut Nfa,
    pub tree: &'a Tree,
    pub place: &'a Place,
    pub work: &'a mut Work,
}

impl Nfa {
    pub fn add(&mut self, step: Step) -> StepId {
        let can_end = |step: StepId| self.can_end[step as usize];
        self.can_end.push(match step {
            Step::End(_) => true,
            Step::Fork(first, second) => can_end(first) || can_end(second),
            Step::Round(next) | Step::RoundEnd { exit: next, .. } => can_end(next),
            _ => false,
        });
        self.steps.push(step);
        self.steps.len() as StepId - 1
    }

    fn read(&mut self, set: &CharSet, next: StepId) -> StepId {
        let set = self.sets.get_index_of(set).unwrap_or_else(|| self.sets.insert_full(set.clone()).0) as u32;
        self.add(Step::Char { set, next })
    }
}

impl Compiler<'_> {
    /// The first step of a terminal.
    pub fn terminal(&mut self, root: NodeId, label: Label) -> Result<StepId, Fault> {
        let end = self.nfa.add(Step::End(Some(label)));
        self.node(root, end)
    }

    fn node(&mut self, id: NodeId, next: StepId) -> Result<StepId, Fault> {
        self.work.charge(4)?;
        let tree = self.tree;
        with_stack(|| match tree[id] {
            Node::Literal(ref text) => {
                self.work.charge(4 * text.len())?;
                Ok(text
                    .chars()
                    .rfold(next, |next, letter| self.nfa.read(&CharSet::range(letter, letter), next)))
            }
            Node::Class(ref set) => {
                self.work.charge(set.ranges().len() / 8)?;
                Ok(self.nfa.read(set, next))
            }
            Node::Sequence(ref parts) => parts.iter().try_rfold(next, |next, &part| self.node(part, next)),
            Node::Choice(ref options) => {
                let entries: Vec<_> =
                    options.iter().map(|&option| self.node(option, next)).collect::<Result<_, _>>()?;
                let entry =
                    entries.into_iter().rev().reduce(|later, first| self.nfa.add(Step::Fork(first, later)));
                Ok(entry.unwrap_or_else(|| self.nfa.read(&CharSet::default(), next)))
            }
            Node::Repeat { body, min, max, lazy } => {
                let optional = if max == UNBOUNDED {
                    let again = self.nfa.add(Step::Fork(next, next));
                    self.nfa.steps[again as usize] = self.optional_round(body, lazy, again, next)?;
                    again
                } else {
                    (min..max).try_fold(next, |again, _| {
                        self.optional_round(body, lazy, again, next).map(|fork| self.nfa.add(fork))
                    })?
                };
                (0..min).try_fold(optional, |next, _| self.node(body, next))
            }
            Node::Start => {
                let end = self.nfa.add(Step::End(None));
                let any = self.nfa.read(&CharSet::any(), end);
                self.nfa.behinds.push(any);
                Ok(self.nfa.add(Step::Behind { end, negated: true, next }))
            }
            Node::End => {
                let end = self.nfa.add(Step::End(None));
                let body = self.nfa.read(&CharSet::any(), end);
                Ok(self.nfa.add(Step::Ahead { body, negated: true, next }))
            }
            Node::Ahead { body, negated } => {
                let end = self.nfa.add(Step::End(None));
                let body = self.node(body, end)?;
                Ok(self.nfa.add(Step::Ahead { body, negated, next }))
            }
            Node::Behind { body, .. } if tree.facts(body).looks_around => Fault::at(
                self.place.clone(),
                "look-around inside a look-behind is not supported under a lexer",
            ),
            Node::Behind { body, negated } => {
                let end = self.nfa.add(Step::End(None));
                let first = self.node(body, end)?;
                self.nfa.behinds.push(first);
                Ok(self.nfa.add(Step::Behind { end, negated, next }))
            }
            Node::Atomic(body) => self.atomic(body, next),
        })
    }

    /// The choice between one more round, which goes on to `again`, and `exit`.
    fn optional_round(
        &mut self,
        body: NodeId,
        lazy: bool,
        again: StepId,
        exit: StepId,
    ) -> Result<Step, Fault> {
        let round = if self.tree.facts(body).min_width == 0 {
            let end = self.nfa.add(Step::RoundEnd { again, exit });
            let first = self.node(body, end)?;
            self.nfa.add(Step::Round(first))
        } else {
            self.node(body, again)?
        };
        Ok(if lazy { Step::Fork(exit, round) } else { Step::Fork(round, exit) })
    }

    /// Two copies of `body`. The second takes a fork's later way only where, in the first, the earlier leads nowhere.
    fn atomic(&mut self, body: NodeId, next: StepId) -> Result<StepId, Fault> {
        let end = self.nfa.add(Step::End(None));
        self.node(body, end)?;
        let first = self.nfa.steps.len() as StepId;
        let entry = self.node(body, next)?;
        let twin = |step: StepId| if step < first { end } else { step - first + end + 1 };
        // The forks of a look-around have no order that matters, and those of its end are no ways out of `body`.
        let (mut unvisited, mut is_seen) = (vec![entry], vec![false; self.nfa.steps.len() - first as usize]);
        while let Some(step) = unvisited.pop() {
            if step < first || std::mem::replace(&mut is_seen[(step - first) as usize], true) {
                continue;
            }
            match self.nfa.steps[step as usize] {
                Step::Fork(earlier, later) => {
                    unvisited.extend([earlier, later]);
                    let guarded =
                        self.nfa.add(Step::Ahead { body: twin(earlier), negated: true, next: later });
                    self.nfa.steps[step as usize] = Step::Fork(earlier, guarded);
                }
                Step::RoundEnd { again, exit } => unvisited.extend([again, exit]),
                Step::Char { next, .. }
                | Step::Round(next)
                | Step::Ahead { next, .. }
                | Step::Behind { next, .. } => unvisited.push(next),
                Step::End(_) => {}
            }
            self.nfa.can_end[step as usize] = false;
        }
        Ok(entry)
    }
}
