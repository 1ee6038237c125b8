//! The LALR(1) table, with its conflicts resolved as Lark resolves them: a shift wins over a reduction, and a rule
//! of higher priority over another.

use std::cmp::Reverse;

use indexmap::IndexSet;
use maskwright_grammar::Work;
use maskwright_grammar::pushdown::{Action, ParseTable, Production};
use rustc_hash::FxBuildHasher;

use super::bnf::{Bnf, Symbol};
use super::lookaheads::lookaheads;
use super::terminals::Terminals;
use crate::source::Fault;

/// In [`ParseTable::gotos`], where there is no such state.
pub const NO_STATE: u32 = u32::MAX;

/// A production, and how many of its symbols have been read.
pub type Dotted = (u32, u32);

#[derive(Clone)]
pub struct State {
    /// The productions that have been begun.
    pub kernel: Vec<Dotted>,
    /// In the order of the symbols.
    pub moves: Vec<(Symbol, u32)>,
    pub is_in_brackets: bool,
}

pub struct Table {
    /// Without its modes, which are the lexer's to find.
    pub parser: ParseTable,
    pub states: Vec<State>,
}

impl Table {
    /// The state that `symbol` leads to, before any reduction is entered.
    pub fn after(&self, state: u32, symbol: Symbol) -> u32 {
        match symbol {
            Symbol::Rule(rule) => self.parser.goto(state, rule),
            Symbol::Terminal(terminal) => match self.parser.action(state, terminal) {
                Action::Shift(next) => next,
                _ => NO_STATE,
            },
        }
    }

    /// Adds a state whose actions are `reductions` and its own moves.
    pub fn push(
        &mut self,
        state: State,
        reductions: Option<&[Action]>,
        work: &mut Work,
    ) -> Result<(), Fault> {
        let ParseTable { terminal_count, rule_count, actions, gotos, .. } = &mut self.parser;
        work.charge((*terminal_count + *rule_count) / 4)?;
        let (first_action, first_goto) = (actions.len(), gotos.len());
        actions.extend_from_slice(reductions.unwrap_or_default());
        actions.resize(first_action + *terminal_count, Action::Reject);
        gotos.resize(first_goto + *rule_count, NO_STATE);
        for &(symbol, next) in &state.moves {
            match symbol {
                Symbol::Terminal(terminal) => actions[first_action + terminal as usize] = Action::Shift(next),
                Symbol::Rule(rule) => gotos[first_goto + rule as usize] = next,
            }
        }
        self.states.push(state);
        Ok(())
    }

    pub fn empty(bnf: &Bnf, terminal_count: usize) -> Self {
        let production = |(rule, symbols): &(u32, Vec<Symbol>)| Production {
            rule: *rule,
            length: symbols.len() as u32 + u32::from(*rule == ParseTable::ROOT),
        };
        let productions = bnf.productions.iter().map(production).collect();
        let parser =
            ParseTable { terminal_count, rule_count: bnf.rules.len(), productions, ..Default::default() };
        Self { parser, states: Vec::new() }
    }
}

pub fn build(bnf: &Bnf, terminals: &Terminals, work: &mut Work) -> Result<Table, Fault> {
    let mut table = states(bnf, terminals.all.len(), work)?;
    let priority = |production: u32| bnf.rules[bnf.productions[production as usize].0 as usize].priority;
    for (state, mut reductions) in lookaheads(bnf, &table, work)?.into_iter().enumerate() {
        reductions.sort_by_key(|&(production, _)| (Reverse(priority(production)), production));
        for (index, (production, next)) in reductions.iter().enumerate() {
            for terminal in next.iter() {
                work.charge(index / 4)?;
                let rival = reductions[..index].iter().find(|earlier| earlier.1.contains(terminal));
                let action = &mut table.parser.actions[state * terminals.all.len() + terminal as usize];
                match rival {
                    Some(&(rival, _)) if priority(rival) == priority(*production) => {
                        return Err(conflict(bnf, terminals, [rival, *production], terminal));
                    }
                    None if *action == Action::Reject => *action = Action::Reduce(*production),
                    _ => {}
                }
            }
        }
    }
    let accepting = table.after(0, bnf.productions[0].1[0]) as usize;
    table.parser.actions[accepting * terminals.all.len() + ParseTable::END as usize] = Action::Reduce(0);
    Ok(table)
}

/// The LR(0) automaton.
fn states(bnf: &Bnf, terminal_count: usize, work: &mut Work) -> Result<Table, Fault> {
    let (by_rule, mut table) = (bnf.by_rule(), Table::empty(bnf, terminal_count));
    let mut kernels = IndexSet::<Vec<Dotted>, FxBuildHasher>::from_iter([vec![(0, 0)]]);
    let mut predicted_in = vec![usize::MAX; bnf.rules.len()];
    while let Some(kernel) = kernels.get_index(table.states.len()).cloned() {
        let (mut unvisited, mut advanced) = (kernel.clone(), Vec::new());
        while let Some((production, read)) = unvisited.pop() {
            let Some(&symbol) = bnf.productions[production as usize].1.get(read as usize) else { continue };
            advanced.push((symbol, (production, read + 1)));
            if let Symbol::Rule(rule) = symbol
                && std::mem::replace(&mut predicted_in[rule as usize], table.states.len())
                    != table.states.len()
            {
                unvisited.extend(by_rule[rule as usize].iter().map(|&production| (production, 0)));
            }
        }
        work.charge(4 + 2 * advanced.len())?;
        advanced.sort_unstable();
        let (mut moves, mut next) = (Vec::new(), Vec::new());
        for group in advanced.chunk_by(|a, b| a.0 == b.0) {
            next.clear();
            next.extend(group.iter().map(|advanced| advanced.1));
            let number = kernels.get_index_of(&next).unwrap_or_else(|| kernels.insert_full(next.clone()).0);
            moves.push((group[0].0, number as u32));
        }
        table.push(State { kernel, moves, is_in_brackets: false }, None, work)?;
    }
    Ok(table)
}

fn conflict(bnf: &Bnf, terminals: &Terminals, productions: [u32; 2], terminal: u32) -> Fault {
    let [first, second] = productions.map(|production| {
        let (rule, symbols) = &bnf.productions[production as usize];
        (&bnf.rules[*rule as usize], bnf.show(symbols, terminals))
    });
    let message = format!(
        "a reduce/reduce conflict, which Lark's LALR parser refuses: before {}, it cannot tell whether {} is {}, or \
         {} is {}; give one rule a priority, or read the grammar without a lexer",
        terminals.all[terminal as usize].shown, first.1, first.0.shown, second.1, second.0.shown
    );
    Fault::At(second.0.place.clone(), message)
}
