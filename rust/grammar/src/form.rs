//! A grammar as the engine reads it. Some rules are written down; others are made when first reached.

use std::ops::RangeInclusive;

use crate::{Captures, CharSet, Expr, Exprs, Memo, Prefetch, Span, UNBOUNDED, prefetch_start};

/// A rule of some [`Form`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rule(pub(crate) u32);

impl Rule {
    /// A small dense number, for tables beside the form.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One part of an alternative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// Text. It may be empty, and may end wherever the expression accepts.
    Terminal(Expr),
    /// A terminal inside which at most `max_tokens` tokens may begin. Text without tokens ignores the limit.
    Limited {
        terminal: Expr,
        max_tokens: u32,
    },
    Rule(Rule),
    /// One whole token, of the [`TokenSet`] with this index.
    Token(u32),
    /// A rule that depends on the text before it: see [`RuleSource::recall`].
    Recall(Rule),
    /// Matches nothing, and marks where a stand-in stops being exact: see [`RuleSource::recall`].
    Doubt,
}

impl Symbol {
    /// The expression of a terminal, limited or not.
    #[inline]
    pub fn terminal(self) -> Option<Expr> {
        match self {
            Self::Terminal(terminal) | Self::Limited { terminal, .. } => Some(terminal),
            _ => None,
        }
    }
}

/// A token as a grammar names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TokenName {
    /// Any of these ids.
    Ids(Vec<RangeInclusive<u32>>),
    Spelling(String),
    AnyOf(Vec<TokenName>),
}

/// The named tokens, or every token but those.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TokenSet {
    pub name: TokenName,
    pub negated: bool,
}

/// A position in an alternative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dot(u32);

impl Dot {
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// What stands at a [`Dot`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Symbol(Symbol),
    End(Rule),
}

/// What a stand-in leaves out of the price of an ending: the value before it must differ from others, and so may be
/// longer than the shortest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leeway {
    /// The most bytes that the value can need, beyond those that all such values have.
    pub most: u32,
    /// How many more those are than the shortest has.
    pub spread: u32,
    /// How many more bytes the later parts of a container, or later containers, can need if it equals another's part.
    pub knock_on: u32,
}

impl Leeway {
    /// Of two values in one ending.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self {
            most: self.most.saturating_add(other.most),
            spread: self.spread.max(other.spread),
            knock_on: self.knock_on.max(other.knock_on),
        }
    }
}

/// Makes rules on demand, each from a parameter that only the source understands.
///
/// Every rule that it names must match some text, and never the empty one; nor may it name a terminal that
/// matches nothing. That is what keeps masks free of dead ends. No rule may begin with itself, even through others.
pub trait RuleSource: Prefetch + Send {
    /// Writes the alternatives of a rule. Once it has returned, it is not called for that parameter again.
    fn expand(&mut self, parameter: u64, out: &mut Expansion<'_>);

    /// The rule that `Recall(parameter)` becomes after some text, whose bytes come last first. Control
    /// tokens are spelled out in it.
    ///
    /// A recall must come after a symbol that cannot be empty. While a mask is built, the recall may lie
    /// inside a token, and asking for each token would be slow. There the rule `parameter` itself stands in.
    /// It must take all that any recalled rule takes, and up to its first [`Symbol::Doubt`] have the very
    /// prefixes that each of them has, through later recalls and rules too. Tokens that go past the doubt
    /// are then tried one by one.
    fn recall(&mut self, parameter: u64, _text: &mut dyn Iterator<Item = u8>, _exprs: &mut Exprs) -> u64 {
        parameter
    }

    /// A rule that exists anyway, and that takes the bytes `ahead` just if the one recalled after `text` does. Mostly
    /// that is the one without `text`'s last value. A token that is only tried then leaves no new rules behind.
    fn substitute(
        &mut self,
        _parameter: u64,
        _text: &mut dyn Iterator<Item = u8>,
        _ahead: &[u8],
        _exprs: &mut Exprs,
    ) -> Option<u64> {
        None
    }

    /// Of the value that a rule recalls, or of the values past the doubt in its stand-in.
    fn leeway(&mut self, _parameter: u64, _is_at_doubt: bool, _exprs: &mut Exprs) -> Leeway {
        Leeway::default()
    }

    /// Whether a recalled rule may spell the text before it again, and so be longer than its stand-in by any amount.
    fn repeats_text(&self) -> bool {
        false
    }

    /// Symbols that cost no less than the cheapest direct text of a rule, where those are much quicker to
    /// name than that text is to find. A rule among them stands for its own ceiling, if it has one, and such
    /// ceilings must not lead in a circle.
    fn ceiling(&mut self, _parameter: u64, _out: &mut Expansion<'_>) -> Option<Vec<Symbol>> {
        None
    }

    /// No fewer bytes than the shortest direct text of a rule has, where a sum tells that at once. It may be
    /// far more, but is enough to show that a roomy budget does not bind.
    fn rough_length(&mut self, _parameter: u64, _exprs: &mut Exprs) -> Option<u32> {
        None
    }

    /// The same for what follows the first terminal of any alternative, where a rule has many and one sum covers all.
    fn rough_remainder(&mut self, _parameter: u64, _exprs: &mut Exprs) -> Option<u32> {
        None
    }

    /// Forgets what a call had begun when its [work](crate::Work) ran out.
    fn recover(&mut self);

    /// Whether the `writable` characters are sure to be enough for some text of every rule.
    fn is_writable_in(&self, writable: &CharSet) -> bool;

    /// Roughly the memory held. It is asked at every step, so it must be quick.
    fn bytes(&self) -> usize;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Alternative {
    start: Dot,
    is_detour: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RuleEntry {
    pub alternatives: Option<Span>,
    pub nullable: bool,
    pub demand: Option<Demand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    pub source: u32,
    pub parameter: u64,
}

pub(crate) struct Rules {
    pub entries: Vec<RuleEntry>,
    alternatives: Vec<Alternative>,
    slots: Vec<Slot>,
    demanded: Memo<Demand, Rule>,
}

crate::prefetch_fields!(Rules: entries, alternatives, slots, demanded);

impl Rules {
    /// With room for what a typical request needs, so that its steps are not spent on growing tables.
    pub fn new() -> Self {
        Self {
            entries: Vec::with_capacity(48),
            alternatives: Vec::with_capacity(64),
            slots: Vec::with_capacity(192),
            demanded: Memo::with_capacity(56),
        }
    }

    pub fn add(&mut self, entry: RuleEntry) -> Rule {
        self.entries.push(entry);
        Rule(self.entries.len() as u32 - 1)
    }

    pub fn demand(&mut self, demand: Demand) -> Rule {
        self.demanded.get_or_insert_with(demand, || {
            self.entries.push(RuleEntry { demand: Some(demand), ..RuleEntry::default() });
            Rule(self.entries.len() as u32 - 1)
        })
    }

    /// Gives `rule` the alternatives that `write` adds.
    pub fn define(&mut self, rule: Rule, write: impl FnOnce(&mut Self)) -> Span {
        let start = self.alternatives.len();
        write(self);
        let span = Span::new(start, self.alternatives.len());
        self.entries[rule.index()].alternatives = Some(span);
        span
    }

    pub fn add_alternative(&mut self, rule: Rule, symbols: &[Symbol], is_detour: bool) {
        self.alternatives.push(Alternative { start: Dot(self.slots.len() as u32), is_detour });
        self.slots.extend(symbols.iter().map(|&symbol| Slot::Symbol(symbol)));
        self.slots.push(Slot::End(rule));
    }
}

/// Where a [`RuleSource`] writes one rule.
pub struct Expansion<'a> {
    pub exprs: &'a mut Exprs,
    rules: &'a mut Rules,
    rule: Rule,
    source: u32,
}

impl Expansion<'_> {
    /// Names another rule of the same source, without making it.
    pub fn rule(&mut self, parameter: u64) -> Symbol {
        Symbol::Rule(self.rules.demand(Demand { source: self.source, parameter }))
    }

    pub fn recall(&mut self, parameter: u64) -> Symbol {
        Symbol::Recall(self.rules.demand(Demand { source: self.source, parameter }))
    }

    pub fn alternative(&mut self, symbols: &[Symbol]) {
        self.add(symbols, false);
    }

    /// An alternative that the shortest text of the rule can do without, such as an optional property.
    ///
    /// Searches for a short ending skip these unless the others lead nowhere, so the others should leave
    /// few rules within reach.
    pub fn detour(&mut self, symbols: &[Symbol]) {
        self.add(symbols, true);
    }

    fn add(&mut self, symbols: &[Symbol], is_detour: bool) {
        debug_assert!(self.exprs.work.is_exhausted() || !symbols.contains(&Symbol::Terminal(Expr::NOTHING)));
        self.exprs.work.spend(symbols.len());
        self.rules.add_alternative(self.rule, symbols, is_detour);
    }
}

/// A whole grammar, in which every alternative matches some text.
pub struct Form {
    pub exprs: Exprs,
    pub start: Rule,
    pub token_sets: Vec<TokenSet>,
    pub warnings: Vec<String>,
    pub captures: Captures,
    /// Texts in which the spelling of a control token stands for that token. A vocabulary that has such a
    /// token needs a form of its own.
    pub markers: Vec<String>,
    /// Terminals that may go on only while a budget has this many tokens left for what follows them.
    pub reserves: Vec<(Expr, u32)>,
    pub(crate) rules: Rules,
    pub(crate) sources: Vec<Box<dyn RuleSource>>,
}

impl Prefetch for Form {
    #[inline]
    fn prefetch(&self) {
        self.exprs.prefetch();
        self.rules.prefetch();
        if let [only] = &self.sources[..] {
            prefetch_start(&**only, usize::MAX);
            only.prefetch();
        }
    }
}

impl Form {
    #[inline]
    pub fn slot(&self, dot: Dot) -> Slot {
        self.rules.slots[dot.0 as usize]
    }

    #[inline]
    pub fn can_be_empty(&self, symbol: Symbol) -> bool {
        match symbol {
            Symbol::Terminal(terminal) | Symbol::Limited { terminal, .. } => self.exprs.is_nullable(terminal),
            Symbol::Rule(rule) => self.rules.entries[rule.index()].nullable,
            Symbol::Token(_) | Symbol::Recall(_) => false,
            Symbol::Doubt => true,
        }
    }

    pub fn is_made_on_demand(&self, rule: Rule) -> bool {
        self.rules.entries[rule.index()].demand.is_some()
    }

    /// Each [`Symbol::Limited`], as its terminal and limit.
    pub fn limited_terminals(&self) -> impl Iterator<Item = (Expr, u32)> {
        self.rules.slots.iter().filter_map(|slot| match *slot {
            Slot::Symbol(Symbol::Limited { terminal, max_tokens }) => Some((terminal, max_tokens)),
            _ => None,
        })
    }

    /// Whether the letters of the [alphabet](Exprs::set_alphabet) are sure to be enough for some text of
    /// every terminal, and so of every rule.
    pub fn is_writable(&mut self) -> bool {
        let mut terminals = self.rules.slots.iter().filter_map(|slot| match slot {
            Slot::Symbol(symbol) => symbol.terminal(),
            Slot::End(_) => None,
        });
        self.sources.iter().all(|source| source.is_writable_in(self.exprs.writable()))
            && terminals.all(|terminal| self.exprs.completion_bound(terminal) < UNBOUNDED)
    }

    /// Whether no rule is made on demand, so that none depends on the text either.
    pub fn is_written_down(&self) -> bool {
        self.sources.is_empty()
    }

    /// See [`RuleSource::repeats_text`].
    pub fn repeats_text(&self) -> bool {
        self.sources.iter().any(|source| source.repeats_text())
    }

    /// At least the characters that the terminals of the rules so far can hold.
    pub fn characters(&self) -> CharSet {
        let terminals = self.rules.slots.iter().filter_map(|slot| match slot {
            Slot::Symbol(symbol) => symbol.terminal(),
            Slot::End(_) => None,
        });
        self.exprs.characters(terminals.collect())
    }

    /// The rule that `dot` is in.
    pub fn rule_of(&self, mut dot: Dot) -> Rule {
        loop {
            match self.slot(dot) {
                Slot::End(rule) => return rule,
                Slot::Symbol(_) => dot = dot.next(),
            }
        }
    }

    /// The symbols from `dot` to the end of its alternative.
    pub fn symbols(&self, dot: Dot) -> impl Iterator<Item = Symbol> {
        self.rules.slots[dot.0 as usize..].iter().map_while(|slot| match *slot {
            Slot::Symbol(symbol) => Some(symbol),
            Slot::End(_) => None,
        })
    }

    /// Where each alternative of `rule` begins.
    pub fn alternatives(&mut self, rule: Rule) -> impl Iterator<Item = Dot> {
        let span = self.expand(rule);
        self.rules.alternatives[span.indices()].iter().map(|alternative| alternative.start)
    }

    /// The same, without the [detours](Expansion::detour).
    pub fn direct_alternatives(&mut self, rule: Rule) -> impl Iterator<Item = Dot> {
        let span = self.expand(rule);
        let all = self.rules.alternatives[span.indices()].iter();
        all.filter(|alternative| !alternative.is_detour).map(|alternative| alternative.start)
    }

    fn expand(&mut self, rule: Rule) -> Span {
        match self.rules.entries[rule.index()] {
            RuleEntry { alternatives: None, demand: Some(Demand { source, parameter }), .. } => {
                self.exprs.work.spend(4);
                self.rules.define(rule, |rules| {
                    let mut out = Expansion { exprs: &mut self.exprs, rules, rule, source };
                    self.sources[source as usize].expand(parameter, &mut out);
                })
            }
            entry => entry.alternatives.unwrap_or_default(),
        }
    }

    /// See [`RuleSource::recover`].
    pub fn recover(&mut self) {
        self.sources.iter_mut().for_each(|source| source.recover());
    }

    /// See [`RuleSource::ceiling`].
    pub fn ceiling(&mut self, rule: Rule) -> Option<Vec<Symbol>> {
        let Demand { source, parameter } = self.rules.entries[rule.index()].demand?;
        let mut out = Expansion { exprs: &mut self.exprs, rules: &mut self.rules, rule, source };
        self.sources[source as usize].ceiling(parameter, &mut out)
    }

    /// See [`RuleSource::rough_length`].
    pub fn rough_length(&mut self, rule: Rule) -> Option<u32> {
        let Demand { source, parameter } = self.rules.entries[rule.index()].demand?;
        self.sources[source as usize].rough_length(parameter, &mut self.exprs)
    }

    /// See [`RuleSource::rough_remainder`].
    pub fn rough_remainder(&mut self, rule: Rule) -> Option<u32> {
        let Demand { source, parameter } = self.rules.entries[rule.index()].demand?;
        self.sources[source as usize].rough_remainder(parameter, &mut self.exprs)
    }

    /// The rule that `Recall(rule)` becomes after `text`, whose bytes come last first.
    pub fn recall(&mut self, rule: Rule, text: &mut dyn Iterator<Item = u8>) -> Rule {
        let Some(Demand { source, parameter }) = self.rules.entries[rule.index()].demand else { return rule };
        let parameter = self.sources[source as usize].recall(parameter, text, &mut self.exprs);
        self.rules.demand(Demand { source, parameter })
    }

    /// The [leeway](RuleSource::leeway) of the symbol at `dot`, if it is a recall or a doubt.
    #[inline]
    pub fn leeway(&mut self, dot: Dot) -> Option<Leeway> {
        let (rule, is_at_doubt) = match self.slot(dot) {
            Slot::Symbol(Symbol::Recall(rule)) => (rule, false),
            Slot::Symbol(Symbol::Doubt) => (self.rule_of(dot), true),
            _ => return None,
        };
        let Demand { source, parameter } = self.rules.entries[rule.index()].demand?;
        Some(self.sources[source as usize].leeway(parameter, is_at_doubt, &mut self.exprs))
    }

    /// See [`RuleSource::substitute`].
    pub fn substitute(
        &mut self,
        rule: Rule,
        text: &mut dyn Iterator<Item = u8>,
        ahead: &[u8],
    ) -> Option<Rule> {
        let Demand { source, parameter } = self.rules.entries[rule.index()].demand?;
        let parameter = self.sources[source as usize].substitute(parameter, text, ahead, &mut self.exprs)?;
        Some(self.rules.demand(Demand { source, parameter }))
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let rules = self.rules.entries.len() * (size_of::<RuleEntry>() + 32)
            + size_of_val(self.rules.alternatives.as_slice())
            + size_of_val(self.rules.slots.as_slice());
        self.exprs.bytes() + rules + self.sources.iter().map(|source| source.bytes()).sum::<usize>()
    }
}
