//! Whether the parser can still accept from a stack, and at what cost.
//!
//! That a table has an action for a terminal proves nothing: a resolved conflict may have taken the only way on,
//! or the lexer may never yield what must come next. But whatever happens above a state does not depend on the
//! stack below it. So a *summary* lists, once for all stacks, the ways in which a state can come to be popped.
//!
//! Take `sum: sum "+" NAME | NAME`, and the state after `sum "+"`. Its summary has one *exit*: for the cost of a
//! name, two states are popped and `sum` is pushed, with `"+"` or the end as the next terminal. The cost of a
//! stack is then the least over its top's exits, each with the cost of the stack that it leaves.
//!
//! Summaries depend on each other in circles. They are found together, cheapest exit first, as in Dijkstra's
//! algorithm.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bits::Bits;
use super::kinds::{Cost, KindSet, Kinds};
use super::stacks::{Stack, Stacks};
use super::tables::{Action, ParseTable, Production, Tables};
use crate::{Work, with_stack};

/// A reduction to `rule` that pops the summary's state and `pops - 1` below it, before one of the kinds `next`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Exit {
    cost: Cost,
    pops: u32,
    rule: u32,
    next: KindSet,
}

/// What a summary starts from: its state is on top, or a rule is about to be pushed on it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Start {
    state: u32,
    pushed: Option<u32>,
    next: KindSet,
}

struct Summary {
    start: Start,
    /// Cheapest first. Each has a next kind that the earlier ones with its `pops` and `rule` lack.
    exits: SmallVec<[Exit; 2]>,
}

/// What is needed only while summaries are unfinished.
#[derive(Default)]
struct Search {
    /// The summaries before this one are finished.
    first: usize,
    /// Those of the unfinished summaries. Nothing else may find them, in case the work runs out.
    numbers: FxHashMap<Start, u32>,
    /// By unfinished summary: those of the states below it, each with the cost of getting to it.
    readers: Vec<SmallVec<[(u32, Cost); 2]>>,
    /// Exits that may be new. Where one pops nothing, the summary's own state takes the rule.
    candidates: BinaryHeap<Reverse<(Exit, u32)>>,
    /// By summary, `pops` and `rule`: the next kinds that have an exit.
    settled: FxHashMap<(u32, u32, u32), Bits>,
}

pub struct Summaries {
    pub kinds: Kinds,
    all: Vec<Summary>,
    numbers: FxHashMap<Start, u32>,
    /// By a state on top and the context of the text.
    at_gap: FxHashMap<(u32, u32), u32>,
    /// By a stack, the rule that is pushed on it, and the next kinds.
    costs: FxHashMap<(u32, u32, KindSet), Option<Cost>>,
}

/// What the cost of a stack is worked out with.
pub struct Surroundings<'a> {
    pub tables: &'a Tables,
    pub stacks: &'a mut Stacks,
    pub work: &'a mut Work,
}

impl Summaries {
    pub fn new(kinds: Kinds) -> Self {
        let (all, numbers, at_gap, costs) = Default::default();
        Self { kinds, all, numbers, at_gap, costs }
    }

    /// The cost of finishing the text from a gap. `None` if it cannot be finished.
    #[inline]
    pub fn cost(&mut self, around: &mut Surroundings, stack: Stack, context: u32) -> Option<Cost> {
        let summary = self.of_gap(around, stack.state, context);
        self.cheapest_exit(around, summary, stack.below)
    }

    /// No less than [`Summaries::cost`], and `None` just when that is. A mask tries hundreds of stacks that no text
    /// will reach. For the top of those, each state's first exit mostly serves, and nothing need be kept.
    #[inline]
    pub fn some_cost(&mut self, around: &mut Surroundings, stack: Stack, context: u32) -> Option<Cost> {
        let top = self.of_gap(around, stack.state, context);
        self.by_first_exits(around, top, stack.below).or_else(|| self.cheapest_exit(around, top, stack.below))
    }

    #[inline]
    fn by_first_exits(
        &mut self,
        around: &mut Surroundings,
        mut summary: u32,
        mut below: u32,
    ) -> Option<Cost> {
        let mut sum = Cost::default();
        loop {
            let &Exit { cost, pops, rule, next } =
                self.all[summary as usize].exits.first().filter(|_| around.work.spend(1))?;
            sum = sum + cost;
            if rule == ParseTable::ROOT {
                return Some(sum);
            }
            let list = around.stacks.skip(below, pops - 1);
            if around.stacks.is_reached(list) {
                return Some(sum + self.cost_after(around, list, rule, next)?);
            }
            summary =
                self.finished(around, Start { state: around.stacks.first(list), pushed: Some(rule), next });
            below = around.stacks.skip(list, 1);
        }
    }

    #[inline]
    fn of_gap(&mut self, around: &mut Surroundings, state: u32, context: u32) -> u32 {
        self.at_gap.get(&(state, context)).copied().unwrap_or_else(|| {
            let next = self.kinds.at_gap(around.tables.parser.modes[state as usize], context);
            let summary = self.finished(around, Start { state, pushed: None, next });
            *self.at_gap.entry((state, context)).or_insert(summary)
        })
    }

    fn cheapest_exit(&mut self, around: &mut Surroundings, summary: u32, below: u32) -> Option<Cost> {
        let mut best = None;
        for index in 0..self.all[summary as usize].exits.len() {
            let Exit { cost, pops, rule, next } = self.all[summary as usize].exits[index];
            if best.is_some_and(|best| best <= cost) || !around.work.spend(1) {
                break;
            }
            let rest = match rule {
                ParseTable::ROOT => Some(Cost::default()),
                _ => self.cost_after(around, around.stacks.skip(below, pops - 1), rule, next),
            };
            best = best.into_iter().chain(rest.map(|rest| cost + rest)).min();
        }
        best
    }

    #[inline]
    fn cost_after(&mut self, around: &mut Surroundings, list: u32, rule: u32, next: KindSet) -> Option<Cost> {
        if let Some(&known) = self.costs.get(&(list, rule, next)) {
            return known;
        }
        let (state, below) = (around.stacks.first(list), around.stacks.skip(list, 1));
        let summary = self.finished(around, Start { state, pushed: Some(rule), next });
        let cost = with_stack(|| self.cheapest_exit(around, summary, below));
        self.costs.insert((list, rule, next), cost);
        cost
    }

    #[inline]
    fn finished(&mut self, around: &mut Surroundings, start: Start) -> u32 {
        self.numbers.get(&start).copied().unwrap_or_else(|| self.search(around.tables, start, around.work))
    }

    /// Makes the summary for `start`, and all that it depends on.
    #[inline(never)]
    fn search(&mut self, tables: &Tables, start: Start, work: &mut Work) -> u32 {
        let search = &mut Search { first: self.all.len(), ..Search::default() };
        let wanted = self.number(search, start);
        let mut begun = search.first;
        while work.spend(2) {
            if begun < self.all.len() {
                self.begin(tables, search, begun as u32, work);
                begun += 1;
                continue;
            }
            let Some(Reverse((exit, number))) = search.candidates.pop() else { break };
            let settled = search.settled.entry((number, exit.pops, exit.rule));
            if !settled
                .or_insert_with(|| Bits::new(self.kinds.all.len()))
                .add_all(self.kinds.members(exit.next))
            {
                continue;
            }
            if exit.pops == 0 {
                let state = tables.parser.goto(self.all[number as usize].start.state, exit.rule);
                self.read(search, (number, exit.cost), Start { state, pushed: None, next: exit.next });
            } else {
                self.all[number as usize].exits.push(exit);
                for index in 0..search.readers[number as usize - search.first].len() {
                    self.pass_down(search, exit, search.readers[number as usize - search.first][index]);
                }
            }
        }
        self.numbers.extend(search.numbers.drain());
        wanted
    }

    fn number(&mut self, search: &mut Search, start: Start) -> u32 {
        if let Some(&finished) = self.numbers.get(&start) {
            return finished;
        }
        *search.numbers.entry(start).or_insert_with(|| {
            self.all.push(Summary { start, exits: SmallVec::new() });
            search.readers.push(SmallVec::new());
            self.all.len() as u32 - 1
        })
    }

    /// Follows the first move from a summary's start, for each next kind.
    fn begin(&mut self, tables: &Tables, search: &mut Search, number: u32, work: &mut Work) {
        let Start { state, pushed, next } = self.all[number as usize].start;
        let candidate =
            |pops, rule, next| Reverse((Exit { cost: Cost::default(), pops, rule, next }, number));
        if let Some(rule) = pushed {
            return search.candidates.push(candidate(0, rule, next));
        }
        work.spend(self.kinds.all.len() / 16);
        let mut reductions = SmallVec::<[(u32, Bits); 2]>::new();
        for kind in self.kinds.members(next).clone().iter() {
            match tables.parser.action(state, self.kinds.all[kind as usize].terminal) {
                Action::Reject => {}
                Action::Shift(state) => {
                    work.spend(2);
                    let next = self.kinds.after(tables, tables.parser.modes[state as usize], kind);
                    let cost = self.kinds.all[kind as usize].cost;
                    self.read(search, (number, cost), Start { state, pushed: None, next });
                }
                Action::Reduce(production) => {
                    let index =
                        reductions.iter().position(|known| known.0 == production).unwrap_or_else(|| {
                            reductions.push((production, Bits::new(self.kinds.all.len())));
                            reductions.len() - 1
                        });
                    reductions[index].1.insert(kind);
                }
            }
        }
        for (production, next) in reductions {
            let Production { rule, length } = tables.parser.productions[production as usize];
            search.candidates.push(candidate(length, rule, self.kinds.intern(next)));
        }
    }

    /// Gives `reader` the exits of the state that it pushes: those that are known, and those to come.
    fn read(&mut self, search: &mut Search, reader: (u32, Cost), above: Start) {
        let above = self.number(search, above) as usize;
        if let Some(unfinished) = above.checked_sub(search.first) {
            search.readers[unfinished].push(reader);
        }
        self.all[above].exits.iter().for_each(|&exit| self.pass_down(search, exit, reader));
    }

    #[inline]
    fn pass_down(&self, search: &mut Search, exit: Exit, (reader, cost): (u32, Cost)) {
        let exit = Exit { cost: cost + exit.cost, pops: exit.pops - 1, ..exit };
        let settled = search.settled.get(&(reader, exit.pops, exit.rule));
        if settled.is_none_or(|settled| !self.kinds.members(exit.next).is_subset(settled)) {
            search.candidates.push(Reverse((exit, reader)));
        }
    }

    pub fn bytes(&self) -> usize {
        self.kinds.bytes() + self.all.len() * 128 + (self.at_gap.len() + self.costs.len()) * 40
    }
}
