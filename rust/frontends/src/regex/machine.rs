//! Runs a [`Program`] on all texts at once, which yields its DFA.
//!
//! Look-around is exact because a state carries both sides: each look-behind's tracker, and for each thread
//! the condition that look-ahead has put on the rest of the text.

use maskwright_grammar::{Edge, Expr, Exprs, Pool, Span, UNBOUNDED, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dfa::{Dfa, Move, Table};
use super::program::{Program, Step, StepId};

/// All that a pattern can ask about the text on either side of a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Context {
    /// The state of each tracker.
    pub behind: Span,
    /// What the rest of the text must match.
    pub ahead: Expr,
}

/// Inside a [`Step::Text`], or past the last step.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Thread {
    step: StepId,
    unread: Expr,
    ahead: Expr,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    behind: Span,
    threads: Vec<Thread>,
}

#[derive(Clone, Copy)]
struct Goal {
    stop: StepId,
    /// Asks only whether a match lies ahead: any text may follow, and the order of options does not matter.
    is_probe: bool,
}

pub struct Machine<'a> {
    pub program: Program<'a>,
    tracker_states: Pool<Expr>,
    probes: FxHashMap<(StepId, StepId, Span), Expr>,
    languages: FxHashMap<Table, Expr>,
}

impl<'a> Machine<'a> {
    pub fn new(program: Program<'a>) -> Self {
        Self {
            program,
            tracker_states: Pool::default(),
            probes: Default::default(),
            languages: Default::default(),
        }
    }

    /// The context at the start of a text.
    pub fn start(&mut self) -> Context {
        let states: Vec<_> = self.program.trackers.iter().map(|tracker| tracker.start).collect();
        Context { behind: self.tracker_states.intern(&states), ahead: Expr::ANY_TEXT }
    }

    /// The matches from `entry` on, each with the context that it leaves.
    pub fn run(&mut self, entry: StepId, context: Context, exprs: &mut Exprs) -> Dfa {
        self.explore(entry, context, Goal { stop: Program::ACCEPT, is_probe: false }, exprs)
    }

    /// The matches that leave a `wanted` context. Equal languages get equal expressions.
    pub fn language(&mut self, dfa: &Dfa, wanted: impl Fn(Context) -> bool, exprs: &mut Exprs) -> Expr {
        let table = dfa.table(wanted, &mut exprs.work);
        *self.languages.entry(table).or_insert_with_key(|table| table.to_expr(exprs))
    }

    /// The matches after which the text may end.
    pub fn ending_the_text(&mut self, dfa: &Dfa, exprs: &mut Exprs) -> Expr {
        let endings: FxHashSet<_> =
            dfa.exits().into_iter().filter(|exit| exprs.is_nullable(exit.ahead)).collect();
        self.language(dfa, |exit| endings.contains(&exit), exprs)
    }

    fn explore(&mut self, entry: StepId, context: Context, goal: Goal, exprs: &mut Exprs) -> Dfa {
        let first = self.close(context.behind, Vec::new(), vec![(entry, context.ahead)], goal, exprs);
        let mut numbers = FxHashMap::from_iter([(first.clone(), 0)]);
        let mut states = vec![first];
        let mut dfa = Dfa::default();
        while let Some(state) = states.get(dfa.len()).cloned() {
            let threads = state.threads.iter();
            let parts: Vec<_> = (threads.flat_map(|thread| [thread.unread, thread.ahead]))
                .chain(self.tracker_states[state.behind].iter().copied())
                .collect();
            let lasts = state.threads.iter().filter_map(|thread| Some(exprs.edges(thread.unread).last()?.hi));
            let last = lasts.max().unwrap_or(0);
            let mut moves = Vec::new();
            for (derivatives, ranges) in partition(&parts, last, exprs) {
                if let Some(next) = self.advance(&state, &derivatives, goal, exprs) {
                    let to = *numbers.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() as u32 - 1
                    });
                    moves.extend(ranges.into_iter().map(|(lo, hi)| Move { lo, hi, to }));
                }
            }
            if !exprs.work.spend(64 + moves.len() + 8 * parts.len()) {
                return Dfa::default();
            }
            moves.sort_unstable();
            dfa.push(moves, self.exits(&state, goal));
        }
        dfa
    }

    fn exits(&mut self, state: &State, goal: Goal) -> Vec<Context> {
        let trackers = self.program.trackers.iter().zip(&self.tracker_states[state.behind]);
        let lasting: Vec<_> = trackers
            .map(|(tracker, &state)| if tracker.sees_outside { state } else { tracker.start })
            .collect();
        let behind = self.tracker_states.intern(&lasting);
        let done = state.threads.iter().filter(|thread| thread.step == goal.stop);
        done.map(|thread| Context { behind, ahead: thread.ahead }).collect()
    }

    /// The state after one character, given the derivatives of each thread's two parts and of the trackers.
    fn advance(
        &mut self,
        state: &State,
        derivatives: &[Expr],
        goal: Goal,
        exprs: &mut Exprs,
    ) -> Option<State> {
        let (of_threads, of_trackers) = derivatives.split_at(2 * state.threads.len());
        let mut threads = Vec::new();
        let mut arrivals = Vec::new();
        for (thread, pair) in state.threads.iter().zip(of_threads.chunks(2)) {
            if !pair.contains(&Expr::NOTHING) {
                let is_met = exprs.is_nullable(pair[1]) && exprs.not(pair[1]) == Expr::NOTHING;
                let ahead = if is_met { Expr::ANY_TEXT } else { pair[1] };
                self.read_on(
                    Thread { unread: pair[0], ahead, ..*thread },
                    &mut threads,
                    &mut arrivals,
                    exprs,
                );
            }
        }
        let behind = self.tracker_states.intern(of_trackers);
        Some(self.close(behind, threads, arrivals, goal, exprs)).filter(|state| !state.threads.is_empty())
    }

    /// Keeps `thread` if it can read more, and passes it to the next step if it can stop.
    fn read_on(
        &self,
        thread: Thread,
        threads: &mut Vec<Thread>,
        arrivals: &mut Vec<(StepId, Expr)>,
        exprs: &mut Exprs,
    ) {
        if exprs.length_bounds(thread.unread).1 > 0 {
            threads.push(thread);
        }
        if let Step::Text { longest, next, .. } = self.program.steps[thread.step]
            && exprs.is_nullable(thread.unread)
        {
            let mut ahead = thread.ahead;
            if longest {
                let more = exprs.with_length(thread.unread, 1, UNBOUNDED);
                let extended = exprs.concat(more, Expr::ANY_TEXT);
                ahead = exprs.without(ahead, extended);
            }
            arrivals.push((next, ahead));
        }
    }

    /// Takes every step that reads nothing, from `arrivals`: steps with their conditions.
    fn close(
        &mut self,
        behind: Span,
        mut threads: Vec<Thread>,
        mut arrivals: Vec<(StepId, Expr)>,
        goal: Goal,
        exprs: &mut Exprs,
    ) -> State {
        let mut seen = FxHashSet::default();
        while let Some((step, ahead)) = arrivals.pop() {
            if ahead == Expr::NOTHING || !exprs.work.spend(2) || !seen.insert((step, ahead)) {
                continue;
            }
            let (condition, negated, next) = match self.program.steps[step] {
                _ if step == goal.stop => {
                    let unread = if goal.is_probe { Expr::ANY_TEXT } else { Expr::EMPTY };
                    threads.push(Thread { step, unread, ahead });
                    continue;
                }
                Step::Fork(ref steps) => {
                    arrivals.extend(steps.iter().map(|&step| (step, ahead)));
                    continue;
                }
                Step::Text { expr, .. } => {
                    self.read_on(Thread { step, unread: expr, ahead }, &mut threads, &mut arrivals, exprs);
                    continue;
                }
                Step::Require { rest, next } => (rest, false, next),
                Step::Ahead { stop, next, .. } if goal.is_probe && stop == goal.stop => {
                    (Expr::ANY_TEXT, false, next)
                }
                Step::Ahead { entry, stop, negated, next } => {
                    (self.probe(entry, stop, behind, exprs), negated, next)
                }
                Step::Behind { ref cases, negated, next } => {
                    let states = &self.tracker_states[behind];
                    let met = cases.iter().filter(|case| exprs.is_nullable(states[case.0]));
                    let conditions: Vec<_> = met.map(|case| case.1).collect();
                    (exprs.or(&conditions), negated, next)
                }
            };
            let condition = if negated { exprs.not(condition) } else { condition };
            arrivals.push((next, exprs.and(&[ahead, condition])));
        }
        let found = Thread { step: goal.stop, unread: Expr::ANY_TEXT, ahead: Expr::ANY_TEXT };
        if threads.contains(&found) {
            threads = vec![found];
        }
        threads.sort_unstable();
        threads.dedup();
        State { behind, threads }
    }

    /// The texts that begin with a way from `entry` to `stop`.
    fn probe(&mut self, entry: StepId, stop: StepId, behind: Span, exprs: &mut Exprs) -> Expr {
        if let Some(&known) = self.probes.get(&(entry, stop, behind)) {
            return known;
        }
        let context = Context { behind, ahead: Expr::ANY_TEXT };
        let dfa = with_stack(|| self.explore(entry, context, Goal { stop, is_probe: true }, exprs));
        let found = self.ending_the_text(&dfa, exprs);
        self.probes.insert((entry, stop, behind), found);
        found
    }
}

/// Groups characters, as ranges, by the derivatives that they give `parts`. No thread reads beyond `last`,
/// which spares ASCII patterns the hundreds of ranges in a tracker of `\w`.
fn partition(parts: &[Expr], last: u32, exprs: &mut Exprs) -> FxHashMap<Vec<Expr>, Vec<(u32, u32)>> {
    let edges_of =
        |&part: &Expr| exprs.edges(part).iter().copied().take_while(|edge| edge.lo <= last).collect();
    let edges: Vec<Vec<Edge>> = parts.iter().map(edges_of).collect();
    let mut bounds: Vec<u32> = edges.iter().flatten().flat_map(|edge| [edge.lo, edge.hi + 1]).collect();
    bounds.sort();
    bounds.dedup();
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    if !exprs.work.spend(bounds.len() * parts.len() / 8) {
        return groups;
    }
    let mut unread: Vec<&[Edge]> = edges.iter().map(Vec::as_slice).collect();
    let mut derivatives = vec![Expr::NOTHING; parts.len()];
    for range in bounds.windows(2) {
        for (edges, derivative) in unread.iter_mut().zip(&mut derivatives) {
            if edges.first().is_some_and(|edge| edge.hi < range[0]) {
                *edges = &edges[1..];
            }
            *derivative =
                edges.first().filter(|edge| edge.lo <= range[0]).map_or(Expr::NOTHING, |edge| edge.to);
        }
        match groups.get_mut(&derivatives) {
            Some(ranges) => ranges.push((range[0], range[1] - 1)),
            None => groups.extend([(derivatives.clone(), vec![(range[0], range[1] - 1)])]),
        }
    }
    groups
}
