//! Where front ends write their rules. Several may write into one builder, which is how grammars nest.

use crate::form::{Demand, RuleEntry, Rules};
use crate::{Captures, Expr, Exprs, Form, Limits, Rule, RuleSource, Symbol, TokenSet, UNBOUNDED, Work};

pub struct Builder {
    pub exprs: Exprs,
    pub limits: Limits,
    /// Finished messages, each with its place in the source.
    pub warnings: Vec<String>,
    /// Whether the warnings are what the caller is after. Some take longer to find than all the rest of compiling.
    pub seeks_warnings: bool,
    /// The control tokens of the vocabulary that the form is for, if its markers spell any.
    pub control_tokens: Vec<String>,
    /// Becomes [`Form::reserves`].
    pub reserves: Vec<(Expr, u32)>,
    markers: Vec<String>,
    captures: Captures,
    rules: Rules,
    /// By rule. Empty for rules that are made on demand.
    alternatives: Vec<Vec<Vec<Symbol>>>,
    token_sets: Vec<TokenSet>,
    sources: Vec<Box<dyn RuleSource>>,
}

impl Builder {
    /// Its expressions begin as a copy of `template`'s.
    pub fn new(limits: Limits, template: Option<&'static Exprs>) -> Self {
        let work = Work::for_compiling(limits.compile_work);
        Self {
            exprs: match template {
                Some(template) => template.copy(work),
                None => Exprs::new(work),
            },
            limits,
            warnings: Vec::new(),
            seeks_warnings: false,
            control_tokens: Vec::new(),
            reserves: Vec::new(),
            markers: Vec::new(),
            captures: Captures::default(),
            rules: Rules::new(),
            alternatives: Vec::new(),
            token_sets: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// A new rule, which matches nothing until it is given alternatives.
    pub fn declare(&mut self) -> Rule {
        self.alternatives.push(Vec::new());
        self.rules.add(RuleEntry::default())
    }

    pub fn add_alternative(&mut self, rule: Rule, symbols: Vec<Symbol>) {
        self.exprs.work.spend(1 + symbols.len());
        self.alternatives[rule.index()].push(symbols);
    }

    /// A symbol for any one of `alternatives`.
    pub fn choice(&mut self, alternatives: Vec<Vec<Symbol>>) -> Symbol {
        if let [only] = &alternatives[..]
            && let [symbol] = only[..]
        {
            return symbol;
        }
        let rule = self.declare();
        alternatives.into_iter().for_each(|symbols| self.add_alternative(rule, symbols));
        Symbol::Rule(rule)
    }

    pub fn sequence(&mut self, symbols: Vec<Symbol>) -> Symbol {
        self.choice(vec![symbols])
    }

    /// The symbols that `symbol` is a plain sequence of, or else itself alone.
    pub fn unwrapped(&self, symbol: Symbol) -> Vec<Symbol> {
        match symbol {
            Symbol::Rule(rule) if self.captures.of(rule).is_none() => {
                match &self.alternatives[rule.index()][..] {
                    [only] => only.clone(),
                    _ => vec![symbol],
                }
            }
            _ => vec![symbol],
        }
    }

    /// `body`, from `min` to `max` times, in a number of rules that grows with the logarithm of the counts.
    pub fn repeat(&mut self, body: Symbol, min: u32, max: u32) -> Symbol {
        if let Symbol::Terminal(expr) = body {
            return Symbol::Terminal(self.exprs.repeat(expr, min, max));
        }
        if min > max {
            return Symbol::Terminal(Expr::NOTHING);
        }
        let optional = if max == UNBOUNDED { 0 } else { max - min };
        // `powers[k]` is exactly 2^k bodies.
        let mut powers = vec![body];
        for k in 0..min.max(optional).max(1).ilog2() as usize {
            powers.push(self.sequence(vec![powers[k]; 2]));
        }
        let mut parts: Vec<_> = (0..powers.len()).filter(|k| min >> k & 1 == 1).map(|k| powers[k]).collect();
        if max == UNBOUNDED {
            let more = self.declare();
            self.add_alternative(more, vec![]);
            self.add_alternative(more, vec![body, Symbol::Rule(more)]);
            parts.push(Symbol::Rule(more));
        } else if optional > 0 {
            parts.push(self.at_most(&powers, optional));
        }
        self.sequence(parts)
    }

    /// Each count has one derivation: by its binary digits, from the highest.
    fn at_most(&mut self, powers: &[Symbol], count: u32) -> Symbol {
        let mut below_power = vec![];
        let mut up_to_low_digits = vec![];
        for (k, &power) in powers.iter().enumerate().take(count.ilog2() as usize + 1) {
            if count >> k & 1 == 1 {
                let taken = [vec![power], up_to_low_digits].concat();
                up_to_low_digits = vec![self.choice(vec![below_power.clone(), taken])];
            }
            let taken = [vec![power], below_power.clone()].concat();
            below_power = vec![self.choice(vec![below_power, taken])];
        }
        self.sequence(up_to_low_digits)
    }

    pub fn token(&mut self, set: TokenSet) -> Symbol {
        self.token_sets.push(set);
        Symbol::Token(self.token_sets.len() as u32 - 1)
    }

    /// `body`, with its text recorded under `name`. `None` if the name has the other `append` elsewhere.
    pub fn capture(&mut self, body: Symbol, name: &str, append: bool) -> Option<Symbol> {
        let rule = self.declare();
        self.add_alternative(rule, vec![body]);
        self.captures.add(rule, body, name, append).then_some(Symbol::Rule(rule))
    }

    /// Has the texts that are captured under `name` spell their control tokens out.
    pub fn spell_captures(&mut self, name: &str) {
        self.captures.spelled.insert(name.into());
    }

    /// Replaces each terminal in the rules from `first` on. `false` if those hold more than text: a token, a
    /// capture, or a rule that is made on demand.
    pub fn replace_terminals(
        &mut self,
        first: Rule,
        mut replace: impl FnMut(Expr, &mut Exprs) -> Expr,
    ) -> bool {
        for symbol in self.alternatives[first.index()..].iter_mut().flatten().flatten() {
            match symbol {
                Symbol::Terminal(terminal) | Symbol::Limited { terminal, .. } => {
                    *terminal = replace(*terminal, &mut self.exprs);
                }
                Symbol::Rule(rule)
                    if self.rules.entries[rule.index()].demand.is_none()
                        && self.captures.of(*rule).is_none() => {}
                _ => return false,
            }
        }
        true
    }

    /// Adds to [`Form::markers`].
    pub fn note_marker(&mut self, marker: &str) {
        self.markers.push(marker.into());
    }

    /// Hands over to `source`, from its rule `parameter`.
    pub fn on_demand(&mut self, source: Box<dyn RuleSource>, parameter: u64) -> Symbol {
        self.sources.push(source);
        self.alternatives.push(Vec::new());
        Symbol::Rule(self.rules.demand(Demand { source: self.sources.len() as u32 - 1, parameter }))
    }

    /// By rule index: whether the rule, as written so far, matches some text.
    pub fn productive_rules(&self) -> Vec<bool> {
        let on_demand = self.rules.entries.iter().map(|entry| entry.demand.is_some()).collect();
        self.least_fixed_point(on_demand, |symbol| symbol.terminal() != Some(Expr::NOTHING))
    }

    /// By rule index: whether the rule, as written so far, matches the empty text.
    pub fn nullable_rules(&self) -> Vec<bool> {
        self.least_fixed_point(vec![false; self.alternatives.len()], |symbol| {
            symbol.terminal().is_some_and(|terminal| self.exprs.is_nullable(terminal))
        })
    }

    /// Extends `holds` to each rule that has an alternative all of whose symbols hold, in linear time.
    fn least_fixed_point(&self, mut holds: Vec<bool>, leaf_holds: impl Fn(Symbol) -> bool) -> Vec<bool> {
        let mut users = vec![Vec::new(); holds.len()];
        let mut waiting = Vec::new();
        let mut found = Vec::new();
        for (owner, alternatives) in self.alternatives.iter().enumerate() {
            for symbols in alternatives {
                let mut missing = 0;
                for &symbol in symbols {
                    match symbol {
                        Symbol::Rule(rule) if holds[rule.index()] => {}
                        Symbol::Rule(rule) => {
                            users[rule.index()].push(waiting.len());
                            missing += 1;
                        }
                        leaf => missing += usize::from(!leaf_holds(leaf)),
                    }
                }
                waiting.push((owner, missing));
                found.extend((missing == 0).then_some(owner));
            }
        }
        while let Some(rule) = found.pop() {
            if !std::mem::replace(&mut holds[rule], true) {
                for &user in &users[rule] {
                    let (owner, missing) = &mut waiting[user];
                    *missing -= 1;
                    found.extend((*missing == 0).then_some(*owner));
                }
            }
        }
        holds
    }

    /// The grammar that begins at `start`, without the alternatives that match nothing. `None` if it matches
    /// nothing itself.
    pub fn finish(mut self, start: Symbol) -> Option<Form> {
        let root = self.declare();
        self.add_alternative(root, vec![start]);
        let productive = self.productive_rules();
        let nullable = self.nullable_rules();
        self.captures.finish(&self.alternatives);
        let is_productive = |symbol: &Symbol| match *symbol {
            Symbol::Rule(rule) => productive[rule.index()],
            leaf => leaf.terminal() != Some(Expr::NOTHING),
        };
        let mut rules = self.rules;
        for (index, alternatives) in self.alternatives.into_iter().enumerate() {
            let rule = Rule(index as u32);
            if rules.entries[index].demand.is_none() {
                rules.entries[index].nullable = nullable[index];
                rules.define(rule, |rules| {
                    for mut symbols in
                        alternatives.into_iter().filter(|symbols| symbols.iter().all(is_productive))
                    {
                        symbols.retain(|&symbol| symbol != Symbol::Terminal(Expr::EMPTY));
                        rules.add_alternative(rule, &symbols, false);
                    }
                });
            }
        }
        let Self { exprs, warnings, token_sets, sources, captures, reserves, mut markers, .. } = self;
        markers.sort_unstable();
        markers.dedup();
        productive[root.index()].then_some(Form {
            exprs,
            start: root,
            token_sets,
            warnings,
            captures,
            markers,
            reserves,
            rules,
            sources,
        })
    }
}
