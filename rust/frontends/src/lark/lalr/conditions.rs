//! Conditions on the rest of the text, and what is known of the text before.
//!
//! An *atom* is a step that reads a character, and says that the text ahead leads from it to an end. A condition
//! is a Boolean formula of atoms. Look-ahead gives rise to them, and so does every match: it stands only if no
//! way that Python would try earlier succeeds later. Formulas are kept as reduced decision diagrams, so that equal
//! ones have one number and the lexer has finitely many states.

use indexmap::IndexSet;
use maskwright_grammar::pushdown::Classes;
use maskwright_grammar::{CharSet, Work, with_stack};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nfa::{Nfa, Step, StepId};

pub type Condition = u32;
pub const NEVER: Condition = 0;
pub const ALWAYS: Condition = 1;

/// The number of a set of steps: those that the text so far has led to in any look-behind.
pub type Behind = u32;

/// An atom, and what remains of the formula if it fails and if it holds.
type Decision = (StepId, Condition, Condition);

pub struct Conditions<'a> {
    pub nfa: Nfa,
    pub classes: Classes,
    pub work: &'a mut Work,
    /// By set of characters, then by class.
    members: Vec<Vec<bool>>,
    /// By set of characters: the atom which says only that one of them comes next.
    next_is: Vec<StepId>,
    decisions: IndexSet<Decision, FxBuildHasher>,
    choices: FxHashMap<[Condition; 3], Condition>,
    successes: FxHashMap<(StepId, u32, Behind), Condition>,
    remainders: FxHashMap<(Condition, u32, Behind), Condition>,
    behinds: IndexSet<Vec<StepId>, FxBuildHasher>,
    /// By behind and then by class, for those that have been asked for.
    behind_moves: Vec<Vec<Behind>>,
}

impl<'a> Conditions<'a> {
    /// What lies behind the start of the text.
    pub const START: Behind = 0;

    pub fn new(mut nfa: Nfa, work: &'a mut Work) -> Self {
        let sets: Vec<CharSet> = nfa.sets.iter().cloned().collect();
        let ranges: usize = sets.iter().map(|set| set.ranges().len()).sum();
        let is_affordable = work.spend(sets.len() * ranges / 8);
        let classes = Classes::new(if is_affordable { &sets } else { &[] });
        let holds = |set: &CharSet, class: &CharSet| set.overlaps(class.ranges()[0].0, class.ranges()[0].0);
        let members =
            sets.iter().map(|set| classes.members.iter().map(|class| holds(set, class)).collect()).collect();
        let next = nfa.add(Step::End(None));
        let next_is = (0..sets.len() as u32).map(|set| nfa.add(Step::Char { set, next })).collect();
        let decisions =
            IndexSet::from_iter([NEVER, ALWAYS].map(|constant| (StepId::MAX, constant, constant)));
        let (choices, successes, remainders, behinds, behind_moves) = Default::default();
        let mut all = Self {
            nfa,
            classes,
            work,
            members,
            next_is,
            decisions,
            choices,
            successes,
            remainders,
            behinds,
            behind_moves,
        };
        all.behind_of(Vec::new());
        all
    }

    /// Where `step` goes on a character of `class`.
    #[inline]
    pub fn read(&self, step: StepId, class: u32) -> Option<StepId> {
        match self.nfa.steps[step as usize] {
            Step::Char { set, next } if self.members[set as usize][class as usize] => Some(next),
            _ => None,
        }
    }

    pub fn and(&mut self, first: Condition, second: Condition) -> Condition {
        self.choose(first, second, NEVER)
    }

    pub fn or(&mut self, first: Condition, second: Condition) -> Condition {
        self.choose(first, ALWAYS, second)
    }

    /// `condition`, where `exception` does not hold.
    pub fn unless(&mut self, condition: Condition, exception: Condition) -> Condition {
        self.choose(exception, NEVER, condition)
    }

    #[inline]
    fn choose(&mut self, test: Condition, then: Condition, otherwise: Condition) -> Condition {
        match (test, then, otherwise) {
            (NEVER, _, only) | (ALWAYS, only, _) | (only, ALWAYS, NEVER) => only,
            _ if then == otherwise => then,
            _ => self
                .choices
                .get(&[test, then, otherwise])
                .copied()
                .unwrap_or_else(|| self.merge([test, then, otherwise])),
        }
    }

    fn merge(&mut self, parts: [Condition; 3]) -> Condition {
        if !self.work.spend(4) {
            return NEVER;
        }
        let decisions = parts.map(|part| self.decisions[part as usize]);
        let atom = decisions[0].0.min(decisions[1].0).min(decisions[2].0);
        let [fails, holds] = [false, true].map(|holds| {
            let [test, then, otherwise] = std::array::from_fn(|index| match decisions[index] {
                (own, ..) if own != atom => parts[index],
                (_, if_not, if_so) => {
                    if holds {
                        if_so
                    } else {
                        if_not
                    }
                }
            });
            with_stack(|| self.choose(test, then, otherwise))
        });
        let merged =
            if fails == holds { fails } else { self.decisions.insert_full((atom, fails, holds)).0 as u32 };
        self.choices.insert(parts, merged);
        merged
    }

    /// That the text ahead leads from `step` to an end. `empty_rounds` of the repeats around it have just begun.
    pub fn success(&mut self, step: StepId, empty_rounds: u32, behind: Behind) -> Condition {
        if self.nfa.can_end[step as usize] {
            return ALWAYS;
        }
        if let Some(&known) = self.successes.get(&(step, empty_rounds, behind)) {
            return known;
        }
        if !self.work.spend(2) {
            return NEVER;
        }
        let success = with_stack(|| match self.nfa.steps[step as usize] {
            Step::Char { set, next } => {
                let atom = if self.nfa.can_end[next as usize] { self.next_is[set as usize] } else { step };
                self.decisions.insert_full((atom, NEVER, ALWAYS)).0 as u32
            }
            Step::Fork(first, second) => {
                let [first, second] = [first, second].map(|way| self.success(way, empty_rounds, behind));
                self.or(first, second)
            }
            _ => {
                let (next, empty_rounds, passes) = self.pass(step, empty_rounds, behind);
                let rest = self.success(next, empty_rounds, behind);
                self.and(passes, rest)
            }
        });
        self.successes.insert((step, empty_rounds, behind), success);
        success
    }

    /// For a step that neither reads nor forks: the next step, its empty rounds, and on what condition.
    pub fn pass(&mut self, step: StepId, empty_rounds: u32, behind: Behind) -> (StepId, u32, Condition) {
        let (next, found, negated) = match self.nfa.steps[step as usize] {
            Step::Round(next) => return (next, empty_rounds + 1, ALWAYS),
            Step::RoundEnd { again, .. } if empty_rounds == 0 => return (again, 0, ALWAYS),
            Step::RoundEnd { exit, .. } => return (exit, empty_rounds - 1, ALWAYS),
            Step::Ahead { body, negated, next } => (next, self.success(body, 0, behind), negated),
            Step::Behind { end, negated, next } => {
                (next, self.behinds[behind as usize].binary_search(&end).map_or(NEVER, |_| ALWAYS), negated)
            }
            Step::Char { .. } | Step::Fork(..) | Step::End(_) => {
                unreachable!("callers take these steps themselves")
            }
        };
        (next, empty_rounds, if negated { self.unless(ALWAYS, found) } else { found })
    }

    /// What is left of `condition` after a character of `class`, which has led to `behind`.
    #[inline]
    pub fn after(&mut self, condition: Condition, class: u32, behind: Behind) -> Condition {
        if condition <= ALWAYS {
            return condition;
        }
        self.remainders.get(&(condition, class, behind)).copied().unwrap_or_else(|| {
            self.work.spend(2);
            let (atom, fails, holds) = self.decisions[condition as usize];
            let test = self.read(atom, class).map_or(NEVER, |next| self.success(next, 0, behind));
            let [fails, holds] = [fails, holds].map(|rest| with_stack(|| self.after(rest, class, behind)));
            let remainder = self.choose(test, holds, fails);
            self.remainders.insert((condition, class, behind), remainder);
            remainder
        })
    }

    pub fn holds_at_end(&self, mut condition: Condition) -> bool {
        while condition > ALWAYS {
            condition = self.decisions[condition as usize].1;
        }
        condition == ALWAYS
    }

    /// That no text is left.
    pub fn at_end(&mut self) -> Condition {
        let any = self.nfa.sets.get_index_of(&CharSet::any()).expect("the lexer has added this set");
        let some_text = self.success(self.next_is[any], 0, Self::START);
        self.unless(ALWAYS, some_text)
    }

    #[inline]
    pub fn behind_after(&mut self, behind: Behind, class: u32) -> Behind {
        if self.behind_moves[behind as usize].is_empty() {
            self.behind_moves[behind as usize] = (0..self.classes.count() as u32)
                .map(|class| {
                    let steps =
                        self.behinds[behind as usize].iter().filter_map(|&step| self.read(step, class));
                    self.behind_of(steps.collect())
                })
                .collect();
        }
        self.behind_moves[behind as usize][class as usize]
    }

    /// A look-behind may begin anywhere, so each one's first step is always among those reached.
    fn behind_of(&mut self, mut unvisited: Vec<StepId>) -> Behind {
        unvisited.extend(&self.nfa.behinds);
        let mut reached = IndexSet::<StepId, FxBuildHasher>::default();
        while let Some(step) = unvisited.pop().filter(|_| self.work.spend(1)) {
            match self.nfa.steps[step as usize] {
                _ if !reached.insert(step) => {}
                Step::Fork(first, second) | Step::RoundEnd { again: first, exit: second } => {
                    unvisited.extend([first, second])
                }
                Step::Round(next) => unvisited.push(next),
                _ => {}
            }
        }
        reached.sort_unstable();
        let behind = self.behinds.insert_full(reached.into_iter().collect()).0;
        self.behind_moves.resize(self.behinds.len(), Vec::new());
        behind as Behind
    }
}
