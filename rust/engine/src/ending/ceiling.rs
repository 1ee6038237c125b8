//! Upper bounds on the cost of endings, for the many steps at which a budget is far from binding.
//!
//! An object with 500 required keys in any order offers 500 keys, and each has its own cheapest ending of
//! 499 members. One sum over all 500 is a ceiling for them all. A rule source names such sums, and
//! whatever has none is priced exactly.

use maskwright_grammar::{Expr, Exprs, Memo, Rule, Slot, Symbol, with_stack};

use super::{Cheapest, Cost, EndingContext};
use crate::parser::{Continuation, Item, Items, ScanId};

/// What a ceiling counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The tokens of each terminal's shortest text.
    Tokens,
    /// A token for each byte, which a vocabulary with all bytes never needs more than. That is several times too
    /// many, but no text has to be found or spelled.
    Bytes,
}

#[derive(Default)]
pub struct Ceilings {
    of_rules: Memo<(Rule, Unit), Option<Cost>>,
    after_rules: Memo<(Continuation, Unit), Option<Cost>>,
}

impl Ceilings {
    pub fn make_room(&mut self) {
        if self.of_rules.is_empty() {
            self.of_rules = Memo::with_capacity(112);
        }
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        (self.of_rules.len() + self.after_rules.len()) * 32
    }
}

/// No fewer bytes than finish `terminal` after any of its prefixes.
pub fn bytes_to_finish(exprs: &mut Exprs, terminal: Expr) -> u32 {
    match exprs.as_words(terminal).filter(|words| words.iter().len() <= 2) {
        Some(key) => key.iter().map(|spelling| spelling.len() as u32).max().unwrap_or(0),
        None => exprs.completion_bound(terminal),
    }
}

impl Cheapest {
    /// No less than the cost of what must follow `scan`'s terminal.
    pub fn ceiling_after(&mut self, context: &mut EndingContext, scan: ScanId) -> Option<Cost> {
        self.ceiling_in(Unit::Tokens, context, scan)
    }

    pub fn ceiling_in(&mut self, unit: Unit, context: &mut EndingContext, scan: ScanId) -> Option<Cost> {
        let items = 0..context.parser.items_after(scan).len();
        items
            .filter_map(|index| self.ceiling_from(unit, context, context.parser.items_after(scan)[index]))
            .min()
    }

    /// A ceiling in bytes that holds for all scans of `item`'s rule and frame, if one is known.
    pub fn rough_ceiling_of_rule(
        &mut self,
        context: &mut EndingContext,
        rule: Rule,
        item: Item,
    ) -> Option<Cost> {
        let own = Cost::of_tokens(context.parser.form.rough_remainder(rule)?);
        Some(own + self.ceiling_after_rule(Unit::Bytes, context, rule, item)?)
    }

    fn ceiling_from(&mut self, unit: Unit, context: &mut EndingContext, item: Item) -> Option<Cost> {
        let rule = context.parser.form.rule_of(item.dot);
        if !context.parser.form.is_made_on_demand(rule) || !self.all_rules_end {
            return self.cost_from(context, item);
        }
        let mut ceiling = self.ceiling_after_rule(unit, context, rule, item);
        let mut dot = item.dot;
        while let Slot::Symbol(symbol) = context.parser.form.slot(dot) {
            ceiling = ceiling.and_then(|sum| {
                Some((sum + self.ceiling_of(unit, context, symbol)?).with(context.parser.form.leeway(dot)))
            });
            dot = dot.next();
        }
        ceiling.or_else(|| self.cost_from(context, item))
    }

    /// Of what follows when `item` ends its `rule`, which is made on demand and so not left-recursive.
    fn ceiling_after_rule(
        &mut self,
        unit: Unit,
        context: &mut EndingContext,
        rule: Rule,
        item: Item,
    ) -> Option<Cost> {
        let key = (context.parser.continuation(rule, item), unit);
        if let Some(&known) = self.ceilings.after_rules.get(&key) {
            return known;
        }
        let mut returns = Items::new();
        let ceiling = if context.parser.complete(rule, item, &mut returns) {
            Some(Cost::default())
        } else {
            returns
                .into_iter()
                .filter_map(|outer| with_stack(|| self.ceiling_from(unit, context, outer)))
                .min()
        };
        *self.ceilings.after_rules.insert(key, ceiling)
    }

    fn ceiling_of(&mut self, unit: Unit, context: &mut EndingContext, symbol: Symbol) -> Option<Cost> {
        let rule = match (symbol, unit) {
            (Symbol::Rule(rule) | Symbol::Recall(rule), _) => rule,
            (Symbol::Terminal(terminal), Unit::Bytes) => {
                return Some(Cost::of_tokens(bytes_to_finish(context.parser.exprs(), terminal)));
            }
            _ => return self.symbol_cost(context, symbol),
        };
        let form = &mut context.parser.form;
        // Most rules are asked about once, and this is as quick as to keep the answer.
        if let Some(bytes) = (unit == Unit::Bytes).then(|| form.rough_length(rule)).flatten() {
            return Some(Cost::of_tokens(bytes));
        }
        if let Some(&known) = self.ceilings.of_rules.get(&(rule, unit)) {
            return known;
        }
        let ceiling = if let Some(symbols) = form.ceiling(rule) {
            form.exprs.work.spend(symbols.len());
            let mut start = Cost::default();
            start.lacks_leeway = symbols.contains(&Symbol::Doubt);
            let add = |sum, symbol| Some(sum + self.ceiling_of(unit, context, symbol)?);
            symbols.into_iter().try_fold(start, add)
        } else {
            self.rule_cost(context, rule)
        };
        self.ceilings.of_rules.insert((rule, unit), ceiling);
        ceiling
    }
}
