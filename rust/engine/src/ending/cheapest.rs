//! The cheapest ending that is made of characters which the vocabulary can write, and takes no detour unless it must.
//!
//! Each terminal is priced in tokens on its own. Tokens that span terminals can only make the whole cheaper.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::ops::Add;

use maskwright_grammar::{Dot, Expr, Leeway, Pool, Rule, Slot, Span, Symbol, UNBOUNDED, Words, with_stack};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::ceiling::Ceilings;
use super::padding::Padding;
use super::{EndingContext, Part};
use crate::parser::{Item, Items, Parser, ScanId, State};

/// How many words of a list are priced to find the one with the fewest tokens.
const WORDS_PRICED: usize = 64;
/// A terminal that must be longer than this is priced by a bound, and not written until it is needed.
pub(super) const TOO_LONG_TO_PRICE: u32 = 10_000;
/// Past a doubt, the punctuation around a value may merge into other tokens than it was priced in.
const MARGIN: u32 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub tokens: u32,
    /// The ending passes a doubt, so the true one may differ.
    pub is_doubted: bool,
    /// From the text alone, so that the choice among equals does not depend on the order of ids.
    tiebreak: u32,
    /// Of the ending's values that must differ.
    pub leeway: Leeway,
    /// Some keys that must differ, or be written twice, are not in `leeway`. Each is up to a few tokens longer.
    pub lacks_leeway: bool,
}

impl Cost {
    pub fn of_tokens(tokens: u32) -> Self {
        Self { tokens, ..Self::default() }
    }

    #[inline]
    pub fn with(self, leeway: Option<Leeway>) -> Self {
        leeway.map_or(self, |leeway| Self { leeway: self.leeway.and(leeway), ..self })
    }

    /// How many tokens longer the real ending can be than that with stand-ins.
    pub fn most_excess(self) -> u32 {
        let unmeasured = if self.lacks_leeway { self.tokens.saturating_mul(2) } else { 0 };
        self.leeway.most.saturating_add(unmeasured).saturating_add(if self.is_doubted { MARGIN } else { 0 })
    }

    /// So many tokens that the ending needs no closer look.
    pub fn ample(self) -> u32 {
        self.tokens.saturating_add(self.most_excess()).min(UNBOUNDED - 1)
    }
}

impl Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            is_doubted: self.is_doubted || other.is_doubted,
            tiebreak: self.tiebreak.saturating_add(other.tiebreak),
            leeway: self.leeway.and(other.leeway),
            lacks_leeway: self.lacks_leeway || other.lacks_leeway,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Goal {
    /// Match one rule.
    Rule(Rule),
    /// Go from an item to the end of the text.
    Finish(Item),
}

/// The symbols from `dot`, and then `then` if the goal is not reached yet.
#[derive(Clone, Copy, Debug)]
struct Way {
    dot: Dot,
    then: Option<Item>,
}

#[derive(Default)]
struct Unsolved {
    ways: SmallVec<[(Goal, Way); 16]>,
    /// A goal was met again before it had a cost.
    may_improve: bool,
}

#[derive(Default)]
pub struct Cheapest {
    /// The text is absent where it is too long to price.
    terminals: FxHashMap<Expr, Option<(Cost, Option<Span>)>>,
    texts: Pool<u8>,
    pub ceilings: Ceilings,
    pub(super) padding: Padding,
    goals: FxHashMap<Goal, Option<(Cost, Way)>>,
    /// The rules whose detours have been added to their ways.
    widened: FxHashSet<Rule>,
    /// The vocabulary's gaps can strand the text only inside a terminal, if at all.
    pub all_rules_end: bool,
    /// Some closing tag spells its key again.
    pub repeats_text: bool,
    /// Terminals that cannot be written in the vocabulary's writable characters.
    pub blocked: Vec<Expr>,
}

impl Cheapest {
    /// Makes room for what a typical request needs, so that its steps are not spent on growing tables.
    pub fn make_room(&mut self) {
        self.goals.reserve(112);
        self.terminals.reserve(112);
        self.ceilings.make_room();
    }

    /// Forgets all costs of rules, since some were not final when a step's work ran out.
    pub fn recover(&mut self) {
        (self.goals, self.widened, self.ceilings) = Default::default();
    }

    pub fn terminal_cost(&mut self, context: &mut EndingContext, terminal: Expr) -> Option<Cost> {
        if let Some(known) = self.terminals.get(&terminal) {
            return known.map(|known| known.0);
        }
        let priced = self.price(context, terminal);
        self.blocked.extend(priced.is_none().then_some(terminal));
        self.terminals.insert(terminal, priced);
        priced.map(|priced| priced.0)
    }

    fn price(&mut self, context: &mut EndingContext, terminal: Expr) -> Option<(Cost, Option<Span>)> {
        let exprs = context.parser.exprs();
        if exprs.length_bounds(terminal).0 > TOO_LONG_TO_PRICE && exprs.completion_bound(terminal) < UNBOUNDED
        {
            return Some((Cost::of_tokens(exprs.completion_bound(terminal)), None));
        }
        let is_short_list = exprs.as_words(terminal).is_some_and(|words| words.iter().len() <= WORDS_PRICED);
        let shortest = if is_short_list { None } else { exprs.shortest_text(terminal) };
        let words = exprs.as_words(terminal).into_iter().flat_map(Words::iter).take(WORDS_PRICED);
        let priced = words
            .chain(shortest.as_deref())
            .filter_map(|text| Some((context.vocabulary.spell(text)?.len(), text)));
        let (tokens, text) = priced.min()?;
        let tiebreak = if text.is_empty() { 0 } else { FxBuildHasher.hash_one(text) as u16 };
        let cost = Cost { tokens: tokens as u32, tiebreak: tiebreak.into(), ..Cost::default() };
        Some((cost, Some(self.texts.push(text))))
    }

    /// The cost of going on from `item` to the end of the text.
    pub fn cost_from(&mut self, context: &mut EndingContext, item: Item) -> Option<Cost> {
        self.solve(context, Goal::Finish(item))
    }

    pub(super) fn rule_cost(&mut self, context: &mut EndingContext, rule: Rule) -> Option<Cost> {
        self.solve(context, Goal::Rule(rule))
    }

    /// The text by which `terminal` is priced. `None` if it has none, or one too long to price.
    pub fn terminal_text(&mut self, context: &mut EndingContext, terminal: Expr) -> Option<&[u8]> {
        self.terminal_cost(context, terminal)?;
        Some(&self.texts[self.terminals[&terminal]?.1?])
    }

    fn best_after(&mut self, context: &mut EndingContext, scan: ScanId) -> Option<(Cost, Item)> {
        let mut best = None;
        for index in 0..context.parser.items_after(scan).len() {
            let item = context.parser.items_after(scan)[index];
            best = best.into_iter().chain(self.cost_from(context, item).map(|cost| (cost, item))).min();
        }
        best
    }

    pub fn cost(&mut self, context: &mut EndingContext, state: &State) -> Option<Cost> {
        if context.parser.can_end(state) {
            Some(Cost::default())
        } else {
            self.best(context, state).map(|best| best.0)
        }
    }

    /// The cost, the first symbol, and the item after it.
    fn best(&mut self, context: &mut EndingContext, state: &State) -> Option<(Cost, Symbol, Item)> {
        let mut options = SmallVec::<[(Cost, Symbol, Item); 8]>::new();
        for thread in context.parser.all_threads(state).collect::<SmallVec<[_; 8]>>() {
            let symbol = match context.parser.scan(thread.scan).max_tokens {
                UNBOUNDED => Symbol::Terminal(thread.rest),
                max_tokens => Symbol::Limited { terminal: thread.rest, max_tokens },
            };
            if let Some(own) = self.terminal_cost(context, thread.rest) {
                options.extend(
                    self.best_after(context, thread.scan).map(|(rest, item)| (own + rest, symbol, item)),
                );
            }
        }
        for (set, item) in state.set.map_or(Vec::new(), |set| context.parser.token_scans(set).to_vec()) {
            let cost = self.symbol_cost(context, Symbol::Token(set)).zip(self.cost_from(context, item));
            options.extend(cost.map(|(own, rest)| (own + rest, Symbol::Token(set), item)));
        }
        options.into_iter().min_by_key(|option| option.0)
    }

    /// Up to `most` parts of the ending that [`Cheapest::cost`] prices, less any EOS that closes it.
    pub fn parts(&mut self, context: &mut EndingContext, state: &State, most: usize) -> Option<Vec<Part>> {
        let mut parts = Vec::new();
        if context.parser.can_end(state) {
            return Some(parts);
        }
        let (_, first, item) = self.best(context, state)?;
        let mut unwritten = SmallVec::<[Symbol; 16]>::from_slice(&[first]);
        let mut then = Some(item);
        while parts.len() < most {
            let goal = match unwritten.pop() {
                Some(Symbol::Rule(rule) | Symbol::Recall(rule)) => Goal::Rule(rule),
                Some(leaf) => {
                    parts.extend(self.part(context, leaf));
                    continue;
                }
                None => match then.take() {
                    Some(item) => Goal::Finish(item),
                    None => break,
                },
            };
            context.parser.exprs().work.spend(2);
            let (_, way) = self.goals.get(&goal).copied().flatten()?;
            then = then.or(way.then);
            let start = unwritten.len();
            unwritten.extend(context.parser.form.symbols(way.dot));
            unwritten[start..].reverse();
        }
        Some(parts)
    }

    fn part(&self, context: &mut EndingContext, leaf: Symbol) -> Option<Part> {
        if let Symbol::Token(set) = leaf {
            return context
                .named_tokens
                .example(set)
                .filter(|token| !context.vocabulary.eos().contains(token))
                .map(Part::Token);
        }
        let terminal = leaf.terminal()?;
        let bytes = match self.terminals.get(&terminal).copied()??.1 {
            Some(text) => SmallVec::from_slice(&self.texts[text]),
            None => context.parser.exprs().shortest_text(terminal)?.into(),
        };
        (!bytes.is_empty())
            .then_some(Part::Text { bytes, is_limited: matches!(leaf, Symbol::Limited { .. }) })
    }

    /// Lists the unsolved goals that `goal` depends on, then relaxes them all until nothing improves.
    fn solve(&mut self, context: &mut EndingContext, goal: Goal) -> Option<Cost> {
        if let Some(known) = self.goals.get(&goal) {
            return known.map(|best| best.0);
        }
        let mut unsolved = Unsolved::default();
        self.discover(context, goal, &mut unsolved);
        while unsolved.may_improve {
            context.parser.exprs().work.spend(unsolved.ways.len());
            unsolved.may_improve = false;
            for &(goal, way) in &unsolved.ways {
                unsolved.may_improve |= self.relax(context, goal, way);
            }
            if !unsolved.may_improve && self.all_rules_end {
                self.take_detours(context, &mut unsolved);
            }
        }
        self.known(goal)
    }

    /// Adds the detours of the rules whose direct alternatives only lead round in circles.
    fn take_detours(&mut self, context: &mut EndingContext, unsolved: &mut Unsolved) {
        let mut stuck: Vec<Goal> = unsolved.ways.iter().map(|way| way.0).collect();
        stuck.retain(|&goal| self.known(goal).is_none());
        for goal in stuck {
            if let Goal::Rule(rule) = goal
                && self.widened.insert(rule)
            {
                let ways =
                    context.parser.form.alternatives(rule).map(|dot| Way { dot, then: None }).collect();
                self.add_ways(context, goal, ways, unsolved);
                unsolved.may_improve = true;
            }
        }
    }

    /// Solves the goals below `goal` and then `goal` itself, which is all it takes where there is no cycle.
    fn discover(&mut self, context: &mut EndingContext, goal: Goal, unsolved: &mut Unsolved) {
        match self.goals.entry(goal) {
            Entry::Occupied(known) => return unsolved.may_improve |= known.get().is_none(),
            Entry::Vacant(new) => new.insert(None),
        };
        context.parser.exprs().work.spend(2);
        let ways = ways(context.parser, goal);
        self.add_ways(context, goal, ways, unsolved);
    }

    fn add_ways(
        &mut self,
        context: &mut EndingContext,
        goal: Goal,
        ways: SmallVec<[Way; 4]>,
        unsolved: &mut Unsolved,
    ) {
        for way in &ways {
            let mut dot = way.dot;
            while let Slot::Symbol(symbol) = context.parser.form.slot(dot) {
                if let Symbol::Rule(rule) | Symbol::Recall(rule) = symbol {
                    with_stack(|| self.discover(context, Goal::Rule(rule), unsolved));
                }
                dot = dot.next();
            }
            if let Some(item) = way.then {
                with_stack(|| self.discover(context, Goal::Finish(item), unsolved));
            }
        }
        for way in ways {
            self.relax(context, goal, way);
            unsolved.ways.push((goal, way));
        }
    }

    /// Takes `way` if it is the best so far.
    fn relax(&mut self, context: &mut EndingContext, goal: Goal, way: Way) -> bool {
        let Some(cost) = self.way_cost(context, way) else { return false };
        let best = self.goals.entry(goal).or_default();
        let is_better = best.is_none_or(|best| cost < best.0);
        if is_better {
            *best = Some((cost, way));
        }
        is_better
    }

    fn known(&self, goal: Goal) -> Option<Cost> {
        self.goals.get(&goal).copied().flatten().map(|best| best.0)
    }

    fn way_cost(&mut self, context: &mut EndingContext, way: Way) -> Option<Cost> {
        let mut cost = way.then.map_or(Some(Cost::default()), |item| self.known(Goal::Finish(item)))?;
        let mut dot = way.dot;
        while let Slot::Symbol(symbol) = context.parser.form.slot(dot) {
            context.parser.exprs().work.spend(1);
            cost = (cost + self.symbol_cost(context, symbol)?).with(context.parser.form.leeway(dot));
            dot = dot.next();
        }
        Some(cost)
    }

    pub(super) fn symbol_cost(&mut self, context: &mut EndingContext, symbol: Symbol) -> Option<Cost> {
        match symbol {
            Symbol::Terminal(terminal) | Symbol::Limited { terminal, .. } => {
                self.terminal_cost(context, terminal)
            }
            Symbol::Rule(rule) | Symbol::Recall(rule) => self.known(Goal::Rule(rule)),
            Symbol::Token(set) => {
                // The closing EOS is counted anyway.
                let is_eos = context.vocabulary.eos().contains(&context.named_tokens.example(set)?);
                Some(Cost { tokens: u32::from(!is_eos), tiebreak: set, ..Cost::default() })
            }
            Symbol::Doubt => {
                Some(Cost { is_doubted: true, lacks_leeway: self.repeats_text, ..Cost::default() })
            }
        }
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        (self.terminals.len() + self.goals.len()) * 64 + self.texts.bytes() + self.ceilings.bytes()
    }
}

fn ways(parser: &mut Parser, goal: Goal) -> SmallVec<[Way; 4]> {
    match goal {
        Goal::Rule(rule) => {
            parser.form.direct_alternatives(rule).map(|dot| Way { dot, then: None }).collect()
        }
        Goal::Finish(item) => {
            let mut returns = Items::new();
            let ends_text = parser.complete(parser.form.rule_of(item.dot), item, &mut returns);
            let thens = returns.into_iter().map(Some).chain(ends_text.then_some(None));
            thens.map(|then| Way { dot: item.dot, then }).collect()
        }
    }
}
