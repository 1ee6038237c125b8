//! Upper bounds on the cost of endings, for the many steps at which a budget is far from binding.
//!
//! An object with 500 required keys in any order offers 500 keys, and each has its own cheapest ending of
//! 499 members. One sum over all 500 is a ceiling for them all. A rule source names such sums, and
//! whatever has none is priced exactly.

use maskwright_grammar::{Rule, Slot, Symbol, with_stack};
use rustc_hash::FxHashMap;

use super::{Cheapest, Cost, EndingContext};
use crate::parser::{Item, Items, ScanId};

#[derive(Default)]
pub struct Ceilings {
    of_rules: FxHashMap<Rule, Option<Cost>>,
    from_items: FxHashMap<Item, Option<Cost>>,
}

impl Ceilings {
    pub fn make_room(&mut self) {
        self.of_rules.reserve(112);
        self.from_items.reserve(112);
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        (self.of_rules.len() + self.from_items.len()) * 32
    }
}

impl Cheapest {
    /// No less than the cost of what must follow `scan`'s terminal.
    pub fn ceiling_after(&mut self, context: &mut EndingContext, scan: ScanId) -> Option<Cost> {
        let items = 0..context.parser.items_after(scan).len();
        items.filter_map(|index| self.ceiling_from(context, context.parser.items_after(scan)[index])).min()
    }

    fn ceiling_from(&mut self, context: &mut EndingContext, item: Item) -> Option<Cost> {
        if let Some(&known) = self.ceilings.from_items.get(&item) {
            return known;
        }
        let rule = context.parser.form.rule_of(item.dot);
        if !context.parser.form.is_made_on_demand(rule) || !self.all_rules_end {
            return self.cost_from(context, item);
        }
        // Left recursion comes back to this item, and is no way to end.
        self.ceilings.from_items.insert(item, None);
        let mut returns = Items::new();
        let mut ceiling = if context.parser.complete(rule, item, &mut returns) {
            Some(Cost::default())
        } else {
            returns.into_iter().filter_map(|outer| with_stack(|| self.ceiling_from(context, outer))).min()
        };
        let mut dot = item.dot;
        while let Slot::Symbol(symbol) = context.parser.form.slot(dot) {
            ceiling = ceiling.and_then(|sum| Some(sum + self.ceiling_of(context, symbol)?));
            dot = dot.next();
        }
        let ceiling = ceiling.or_else(|| self.cost_from(context, item));
        self.ceilings.from_items.insert(item, ceiling);
        ceiling
    }

    fn ceiling_of(&mut self, context: &mut EndingContext, symbol: Symbol) -> Option<Cost> {
        let (Symbol::Rule(rule) | Symbol::Recall(rule)) = symbol else {
            return self.symbol_cost(context, symbol);
        };
        if let Some(&known) = self.ceilings.of_rules.get(&rule) {
            return known;
        }
        let ceiling = match context.parser.form.ceiling(rule) {
            Some(symbols) => {
                context.parser.exprs().work.spend(symbols.len());
                let add = |sum, symbol| Some(sum + self.ceiling_of(context, symbol)?);
                symbols.into_iter().try_fold(Cost::default(), add)
            }
            None => self.rule_cost(context, rule),
        };
        self.ceilings.of_rules.insert(rule, ceiling);
        ceiling
    }
}
