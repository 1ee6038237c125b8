//! Turns recursion at the start or end of a rule into a loop, which can then become part of a terminal.
//!
//! The tool is Arden's rule: `r = a r | b` means `r = a* b`.

use std::collections::BTreeMap;

use maskwright_grammar::{UNBOUNDED, Work, with_stack};
use rustc_hash::FxHashSet;

use super::{Term, TermId, Terms, WORK_PER_TERM};

/// Solving rules that call each other takes cubic time.
const MAX_RULES_TO_SOLVE: usize = 32;

pub fn rewrite_as_loops(terms: &mut Terms, start: TermId, work: &mut Work) {
    for members in cycles(terms, start) {
        let rules: Vec<_> =
            members.iter().copied().filter(|&id| matches!(terms[id], Term::Rule(_))).collect();
        let mut solver = Solver { terms, work, cycle: members.into_iter().collect(), side: Side::End };
        let sides = [Side::End, Side::Start];
        if rules.len() > MAX_RULES_TO_SOLVE || !sides.into_iter().any(|side| solver.solve(&rules, side)) {
            for rule in rules {
                sides.into_iter().find(|&side| solver.extract_loop(rule, side));
            }
        }
    }
}

/// The groups of terms that contain each other, by Tarjan's algorithm.
fn cycles(terms: &Terms, start: TermId) -> Vec<Vec<TermId>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    fn visit(
        terms: &Terms,
        id: TermId,
        heights: &mut [usize],
        stack: &mut Vec<TermId>,
        found: &mut Vec<Vec<TermId>>,
    ) {
        stack.push(id);
        let height = stack.len();
        heights[id.index()] = height;
        for &part in terms[id].parts() {
            if heights[part.index()] == UNSEEN {
                with_stack(|| visit(terms, part, heights, stack, found));
            }
            heights[id.index()] = heights[id.index()].min(heights[part.index()]);
        }
        if heights[id.index()] == height {
            stack[height - 1..].iter().for_each(|member| heights[member.index()] = DONE);
            if stack.len() > height {
                found.push(stack[height - 1..].to_vec());
            }
            stack.truncate(height - 1);
        }
    }
    let mut found = Vec::new();
    visit(terms, start, &mut vec![UNSEEN; terms.ids().len()], &mut Vec::new(), &mut found);
    found
}

/// Where in its alternatives a rule is called.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Start,
    End,
}

/// A term as a choice among calls, each with what stands beside it, and a rest.
#[derive(Clone, Default)]
struct Equation {
    calls: BTreeMap<TermId, Vec<TermId>>,
    rest: Vec<TermId>,
    /// Whether the rest, too, leads back into the cycle.
    is_tangled: bool,
}

struct Solver<'a> {
    terms: &'a mut Terms,
    work: &'a mut Work,
    cycle: FxHashSet<TermId>,
    side: Side,
}

impl Solver<'_> {
    /// Removes all recursion among `rules`, if it is all on one `side`.
    fn solve(&mut self, rules: &[TermId], side: Side) -> bool {
        self.side = side;
        let mut equations = Vec::new();
        for &rule in rules {
            let equation = self.equation(self.terms[rule].parts()[0], rules);
            if equation.is_tangled {
                return false;
            }
            equations.push(equation);
        }
        // Each rule is rewritten to call only the rules before it.
        while let Some(equation) = equations.pop() {
            let rule = rules[equations.len()];
            let solved = self.close_loop(rule, equation);
            for earlier in &mut equations {
                if let Some(beside) = earlier.calls.remove(&rule) {
                    let beside = self.terms.choice(beside);
                    let through = self.scale(solved.clone(), beside);
                    add(earlier, through);
                }
            }
        }
        true
    }

    /// Turns the calls of `rule` to itself on one `side` into a loop, if there are any.
    fn extract_loop(&mut self, rule: TermId, side: Side) -> bool {
        self.side = side;
        let equation = self.equation(self.terms[rule].parts()[0], &[rule]);
        let has_loop = !equation.calls.is_empty();
        if has_loop {
            self.close_loop(rule, equation);
        }
        has_loop
    }

    /// Defines `rule` by `equation` without its calls to itself, and returns that equation.
    fn close_loop(&mut self, rule: TermId, mut equation: Equation) -> Equation {
        let round = self.terms.choice(equation.calls.remove(&rule).unwrap_or_default());
        let rounds = self.terms.repeat(round, 0, UNBOUNDED);
        let solved = self.scale(equation, rounds);
        let mut options = solved.rest.clone();
        for (&called, beside) in &solved.calls {
            options.push(self.attach(beside[0], called));
        }
        let body = self.terms.choice(options);
        self.terms.define(rule, body);
        solved
    }

    fn equation(&mut self, id: TermId, rules: &[TermId]) -> Equation {
        let whole = |is_tangled| Equation { rest: vec![id], is_tangled, ..Equation::default() };
        if rules.contains(&id) {
            return Equation { calls: BTreeMap::from([(id, vec![Terms::EMPTY])]), ..Equation::default() };
        }
        if !self.cycle.contains(&id) || !self.work.spend(1 + self.terms[id].parts().len()) {
            return whole(false);
        }
        let equation = with_stack(|| match self.terms[id].clone() {
            Term::Choice(options) => {
                let mut sum = Equation::default();
                options.into_iter().for_each(|option| add(&mut sum, self.equation(option, rules)));
                sum
            }
            Term::Repeat { body, min: 0, max: 1 } => {
                let mut equation = self.equation(body, rules);
                equation.rest.push(Terms::EMPTY);
                equation
            }
            Term::Sequence(mut parts) => {
                let outermost = parts.remove(if self.side == Side::End { parts.len() - 1 } else { 0 });
                if parts.iter().any(|part| self.cycle.contains(part)) {
                    return whole(true);
                }
                let (equation, beside) = (self.equation(outermost, rules), self.terms.sequence(parts));
                self.scale(equation, beside)
            }
            _ => whole(true),
        });
        if equation.calls.is_empty() { whole(true) } else { equation }
    }

    /// `equation` with `beside` next to all of it.
    fn scale(&mut self, mut equation: Equation, beside: TermId) -> Equation {
        for options in equation.calls.values_mut().chain([&mut equation.rest]) {
            let any = self.terms.choice(std::mem::take(options));
            options.push(self.attach(beside, any));
        }
        equation
    }

    fn attach(&mut self, beside: TermId, outer: TermId) -> TermId {
        self.work.spend(2 * WORK_PER_TERM);
        self.terms.sequence(if self.side == Side::End { vec![beside, outer] } else { vec![outer, beside] })
    }
}

fn add(sum: &mut Equation, other: Equation) {
    for (called, beside) in other.calls {
        sum.calls.entry(called).or_default().extend(beside);
    }
    sum.rest.extend(other.rest);
    sum.is_tangled |= other.is_tangled;
}
