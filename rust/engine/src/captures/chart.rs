//! An Earley parser that keeps, for each item, the derivation in which earlier parts take the most.
//!
//! A rule at the end of an alternative is entered as part of the same call, so a list takes linear time.

use std::collections::hash_map::Entry;
use std::mem::take;
use std::ops::Range;

use maskwright_grammar::{Dot, Rule, Slot, Symbol};
use rustc_hash::FxHashMap;

use super::Input;
use super::progress::Progress;
use super::trail::{Event, Mark, MarkId, OPEN, OutcomeId, Trails};
use crate::named_tokens::NamedTokens;
use crate::parser::Parser;

/// The index of one rule's call at one position.
type Call = usize;
const WHOLE_TEXT: Call = 0;

/// A symbol in progress, where it stands, and the capture whose body it is.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Running {
    call: Call,
    dot: Dot,
    capture: Option<Rule>,
    progress: Progress,
}

pub struct Chart<'a> {
    parser: &'a mut Parser,
    named_tokens: Option<&'a NamedTokens>,
    input: &'a Input,
    trails: Trails,
    /// By call: the items that wait for it.
    callers: Vec<Vec<(Call, MarkId)>>,
    /// Runs that went past a token symbol, each with the position at which that token ends.
    inside_token: Vec<(usize, Running, MarkId)>,

    position: usize,
    calls: FxHashMap<Rule, Call>,
    items: FxHashMap<(Call, Dot), MarkId>,
    outcomes: FxHashMap<Call, OutcomeId>,
    runs: FxHashMap<Running, MarkId>,
    unvisited: Vec<(Call, Mark)>,
}

impl<'a> Chart<'a> {
    pub fn new(parser: &'a mut Parser, named_tokens: Option<&'a NamedTokens>, input: &'a Input) -> Self {
        Self {
            parser,
            named_tokens,
            input,
            trails: Trails::default(),
            callers: vec![Vec::new()],
            inside_token: Vec::new(),
            position: 0,
            calls: FxHashMap::default(),
            items: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            runs: FxHashMap::default(),
            unvisited: Vec::new(),
        }
    }

    /// The closed rules of the best parse: of a sentence if there is one, and else of a sentence's beginning.
    /// The sentence may end after `length` steps, or any that follow.
    pub fn parse(mut self, length: usize) -> Vec<(Rule, Range<usize>)> {
        self.enter(WHOLE_TEXT, self.parser.form.start, None);
        self.close();
        let mut whole = None;
        loop {
            if self.position >= length {
                whole = whole.or(self.outcomes.get(&WHOLE_TEXT).copied());
            }
            if self.position == self.input.steps.len() {
                break;
            }
            self.step();
        }
        let Some(whole) = whole.or_else(|| self.leave_open()) else { return Vec::new() };
        self.trails.closed_rules(whole, &mut self.parser.exprs().work)
    }

    fn step(&mut self) {
        let step = self.input.steps[self.position];
        let before = self.input.spelling(0..self.position);
        for (running, mark) in take(&mut self.runs) {
            if let (Some((token, length)), Some(named_tokens)) = (step.token, self.named_tokens) {
                let end = self.position + length;
                let after = running.progress.after_token(
                    token,
                    self.input.spelling(0..end),
                    named_tokens,
                    self.parser,
                );
                self.inside_token.extend(after.map(|progress| (end, Running { progress, ..running }, mark)));
            }
            if let Some(progress) = running.progress.after_byte(step, before, self.parser) {
                self.keep(Running { progress, ..running }, mark);
            }
        }
        self.move_to(self.position + 1);
        if self.inside_token.first().is_some_and(|waiting| waiting.0 == self.position) {
            take(&mut self.inside_token).into_iter().for_each(|(_, running, mark)| self.keep(running, mark));
        }
        for (running, &mark) in &self.runs {
            if running.progress.can_end(self.parser) {
                self.unvisited.push(running.ending(mark, self.position));
            }
        }
        self.close();
    }

    /// Ends every symbol that can go on, and so every call, at [`OPEN`].
    fn leave_open(&mut self) -> Option<OutcomeId> {
        self.move_to(OPEN);
        for (running, mark) in take(&mut self.runs) {
            if running.progress.can_go_on(self.parser) {
                self.unvisited.push(running.ending(mark, OPEN));
            }
        }
        self.close();
        self.outcomes.get(&WHOLE_TEXT).copied()
    }

    fn move_to(&mut self, position: usize) {
        self.position = position;
        self.calls.clear();
        self.items.clear();
        self.outcomes.clear();
    }

    fn close(&mut self) {
        while let Some((call, mark)) = self.unvisited.pop() {
            let work = &mut self.parser.form.exprs.work;
            let id = self.trails.add(mark);
            work.spend(4);
            let best = self.items.entry((call, mark.dot)).or_insert(id);
            if *best != id && !self.trails.prefers(id, *best, work) {
                continue;
            }
            *best = id;
            match self.parser.form.slot(mark.dot) {
                Slot::Symbol(symbol) if self.position != OPEN => self.begin(call, symbol, id),
                _ => self.end(call, id),
            }
        }
    }

    fn begin(&mut self, call: Call, symbol: Symbol, id: MarkId) {
        let dot = self.trails.mark(id).dot;
        let (mut body, mut capture) = (symbol, None);
        if let Symbol::Rule(rule) = symbol {
            let captures = &self.parser.form.captures;
            match captures.opaque_body(rule) {
                Some(symbol) => (body, capture) = (symbol, Some(rule)),
                None if !captures.looks_into(rule) => {}
                None if matches!(self.parser.form.slot(dot.next()), Slot::End(_)) => {
                    return self.enter(call, rule, Some(id));
                }
                None => return self.call(rule, (call, id)),
            }
        }
        let running = Running { call, dot, capture, progress: Progress::new(body, self.parser) };
        if running.progress.can_end(self.parser) {
            self.unvisited.push(running.ending(id, self.position));
        }
        self.keep(running, id);
    }

    fn keep(&mut self, running: Running, mark: MarkId) {
        let work = &mut self.parser.form.exprs.work;
        work.spend(2);
        let best = self.runs.entry(running).or_insert(mark);
        if self.trails.prefers(mark, *best, work) {
            *best = mark;
        }
    }

    fn enter(&mut self, call: Call, rule: Rule, previous: Option<MarkId>) {
        let (position, event) = (self.position, Event::Entered(rule));
        let first = self.unvisited.len();
        let marks = self.parser.form.alternatives(rule).map(|dot| Mark { previous, dot, position, event });
        self.unvisited.extend(marks.map(|mark| (call, mark)));
        // The preferred alternative goes first, so that little has to be done again.
        self.unvisited[first..].reverse();
    }

    fn call(&mut self, rule: Rule, caller: (Call, MarkId)) {
        let call = *self.calls.entry(rule).or_insert(self.callers.len());
        if call == self.callers.len() {
            self.callers.push(Vec::new());
            self.enter(call, rule, None);
        }
        self.callers[call].push(caller);
        if let Some(&outcome) = self.outcomes.get(&call) {
            self.resume(caller, outcome);
        }
    }

    fn end(&mut self, call: Call, last: MarkId) {
        match self.outcomes.entry(call) {
            Entry::Occupied(known) => self.trails.improve(*known.get(), last, &mut self.parser.exprs().work),
            Entry::Vacant(unknown) => {
                let outcome = *unknown.insert(self.trails.add_outcome(last));
                (0..self.callers[call].len())
                    .for_each(|index| self.resume(self.callers[call][index], outcome));
            }
        }
    }

    fn resume(&mut self, (call, id): (Call, MarkId), outcome: OutcomeId) {
        let dot = self.trails.mark(id).dot.next();
        let mark = Mark { previous: Some(id), dot, position: self.position, event: Event::Returned(outcome) };
        self.unvisited.push((call, mark));
    }
}

impl Running {
    fn ending(&self, start: MarkId, position: usize) -> (Call, Mark) {
        let event = Event::Ran(self.capture);
        (self.call, Mark { previous: Some(start), dot: self.dot.next(), position, event })
    }
}
