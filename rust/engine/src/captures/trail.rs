//! Derivations, as trails of marks that share their beginnings, and the order of preference among them.

use std::cmp::Reverse;
use std::ops::Range;

use maskwright_grammar::{Dot, Rule, Work};
use rustc_hash::FxHashSet;

/// The position of a symbol's end while it is still being written. It is later than any other.
pub const OPEN: usize = usize::MAX;

/// How one call of a rule came to `dot` at `position`.
#[derive(Clone, Copy)]
pub struct Mark {
    pub previous: Option<MarkId>,
    pub dot: Dot,
    pub position: usize,
    pub event: Event,
}

#[derive(Clone, Copy)]
pub enum Event {
    /// An alternative of the rule began. The rule ends when the call does.
    Entered(Rule),
    /// A run ended, which was the body of this capture if any.
    Ran(Option<Rule>),
    Returned(OutcomeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MarkId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OutcomeId(usize);

/// The ways in which one call ends at one position.
#[derive(Clone, Copy)]
struct Outcome {
    best: MarkId,
    /// The best way may hold this very outcome again. The first cannot.
    first: MarkId,
}

#[derive(Default)]
pub struct Trails {
    /// Each with the number of marks before it.
    marks: Vec<(Mark, usize)>,
    outcomes: Vec<Outcome>,
}

enum Task {
    Unfold { outcome: OutcomeId, first_only: bool },
    Leave(OutcomeId),
    Close(Rule, Range<usize>),
}

impl Trails {
    pub fn mark(&self, id: MarkId) -> Mark {
        self.marks[id.0].0
    }

    pub fn add(&mut self, mark: Mark) -> MarkId {
        self.marks.push((mark, mark.previous.map_or(0, |previous| self.marks[previous.0].1 + 1)));
        MarkId(self.marks.len() - 1)
    }

    pub fn add_outcome(&mut self, last: MarkId) -> OutcomeId {
        self.outcomes.push(Outcome { best: last, first: last });
        OutcomeId(self.outcomes.len() - 1)
    }

    pub fn improve(&mut self, outcome: OutcomeId, last: MarkId, work: &mut Work) {
        if self.prefers(last, self.outcomes[outcome.0].best, work) {
            self.outcomes[outcome.0].best = last;
        }
    }

    /// Whether, where two trails of one call part, the first takes more text or else an earlier alternative.
    pub fn prefers(&self, one: MarkId, other: MarkId, work: &mut Work) -> bool {
        let mut sides = [Some(one), Some(other)];
        let mut partings = [None, None];
        while sides[0] != sides[1] {
            work.spend(1);
            let depth = |side: Option<MarkId>| side.map(|id| self.marks[id.0].1);
            let deeper = usize::from(depth(sides[1]) > depth(sides[0]));
            partings[deeper] = sides[deeper].map(|id| self.mark(id));
            sides[deeper] = partings[deeper].and_then(|mark| mark.previous);
        }
        match partings {
            [Some(one), Some(other)] => {
                (one.position, Reverse(one.dot)) > (other.position, Reverse(other.dot))
            }
            // One trail is the other and a loop over no text.
            [_, longer] => longer.is_some(),
        }
    }

    /// The rules of the best derivation with their places, in the order in which they closed.
    pub fn closed_rules(&self, whole: OutcomeId, work: &mut Work) -> Vec<(Rule, Range<usize>)> {
        let mut closed = Vec::new();
        let mut unfolding = FxHashSet::default();
        let mut tasks = vec![Task::Unfold { outcome: whole, first_only: false }];
        while let Some(task) = tasks.pop() {
            match task {
                Task::Unfold { outcome, first_only } => {
                    let first_only = first_only || !unfolding.insert(outcome);
                    let Outcome { best, first } = self.outcomes[outcome.0];
                    tasks.extend((!first_only).then_some(Task::Leave(outcome)));
                    let before = tasks.len();
                    self.unfold(if first_only { first } else { best }, first_only, &mut tasks);
                    work.spend(1 + tasks.len() - before);
                }
                Task::Leave(outcome) => drop(unfolding.remove(&outcome)),
                Task::Close(rule, place) => closed.extend((place.end != OPEN).then_some((rule, place))),
            }
        }
        closed
    }

    /// Pushes the tasks of the trail that ends in `last`, the latest first.
    fn unfold(&self, last: MarkId, first_only: bool, tasks: &mut Vec<Task>) {
        let end = self.mark(last).position;
        let mut entered = Vec::new();
        let mut passed = Vec::new();
        let mut next = Some(self.mark(last));
        while let Some(mark) = next {
            next = mark.previous.map(|previous| self.mark(previous));
            match mark.event {
                Event::Entered(rule) => entered.push(Task::Close(rule, mark.position..end)),
                Event::Ran(capture) => {
                    let start = next.map_or(0, |previous| previous.position);
                    passed.extend(capture.map(|rule| Task::Close(rule, start..mark.position)));
                }
                Event::Returned(outcome) => passed.push(Task::Unfold { outcome, first_only }),
            }
        }
        tasks.extend(entered.into_iter().rev().chain(passed));
    }
}
