//! The terminals before which each state reduces, by the relations of DeRemer and Pennello.

use maskwright_grammar::pushdown::{Bits, ParseTable};
use maskwright_grammar::{LimitExceeded, Work};

use super::bnf::{Bnf, Symbol};
use super::table::Table;
use crate::graph::least_fixed_point;

/// By state: each production that it can reduce by, with the terminals that can come next.
pub fn lookaheads(bnf: &Bnf, table: &Table, work: &mut Work) -> Result<Vec<Vec<(u32, Bits)>>, LimitExceeded> {
    let (by_rule, nullable) = (bnf.by_rule(), nullable_rules(bnf));
    let is_nullable = |symbol: &Symbol| matches!(*symbol, Symbol::Rule(rule) if nullable[rule as usize]);
    // A *goto* is a state with a rule that it has a move for. They are numbered in the order of both.
    let (mut gotos, mut firsts) = (Vec::new(), Vec::new());
    let mut shifted = vec![Bits::new(table.parser.terminal_count); table.states.len()];
    for ((number, state), shifted) in (0..).zip(&table.states).zip(&mut shifted) {
        firsts.push(gotos.len());
        for &(symbol, next) in &state.moves {
            match symbol {
                Symbol::Terminal(terminal) => shifted.insert(terminal),
                Symbol::Rule(rule) => gotos.push((number, rule, next)),
            }
        }
    }
    firsts.push(gotos.len());
    let gotos_of = |state: u32| firsts[state as usize]..firsts[state as usize + 1];
    let goto =
        |state, rule| gotos_of(state).start + gotos[gotos_of(state)].partition_point(|goto| goto.1 < rule);

    let mut follows: Vec<_> = gotos.iter().map(|goto| shifted[goto.2 as usize].clone()).collect();
    if let Symbol::Rule(start) = bnf.productions[0].1[0] {
        follows[goto(0, start)].insert(ParseTable::END);
    }
    let (mut reads, mut includes, mut lookbacks) = (Vec::new(), Vec::new(), Vec::new());
    for (number, &(from, rule, next)) in gotos.iter().enumerate() {
        work.charge(2 + gotos_of(next).len() / 4 + table.parser.terminal_count / 256)?;
        reads.extend(
            gotos_of(next).filter(|&later| nullable[gotos[later].1 as usize]).map(|later| (later, number)),
        );
        // Lark also follows the rule's productions that were begun before this state. That can add lookaheads, and
        // with them conflicts and terminals for the contextual lexer.
        let begun = table.states[from as usize].kernel.iter().copied();
        let begun = begun.filter(|&(production, _)| bnf.productions[production as usize].0 == rule);
        for (production, read) in
            by_rule[rule as usize].iter().map(|&production| (production, 0)).chain(begun)
        {
            let symbols = &bnf.productions[production as usize].1[read as usize..];
            work.charge(1 + symbols.len() / 2)?;
            let nullable_end = symbols.iter().rev().take_while(|symbol| is_nullable(symbol)).count();
            let mut state = from;
            for (index, &symbol) in symbols.iter().enumerate() {
                if let (Symbol::Rule(inner), true) = (symbol, index + 1 + nullable_end >= symbols.len()) {
                    includes.push((number, goto(state, inner)));
                }
                state = table.after(state, symbol);
            }
            lookbacks.extend((read == 0).then_some((state, production, number)));
        }
    }
    spread(&mut follows, reads, work)?;
    spread(&mut follows, includes, work)?;

    let mut reductions = vec![Vec::<(u32, Bits)>::new(); table.states.len()];
    for (state, production, goto) in lookbacks {
        match reductions[state as usize].iter_mut().find(|known| known.0 == production) {
            Some(known) => drop(known.1.add_all(&follows[goto])),
            None => reductions[state as usize].push((production, follows[goto].clone())),
        }
    }
    Ok(reductions)
}

/// For each edge `(from, to)`, makes the set `to` hold the set `from`.
fn spread(sets: &mut [Bits], edges: Vec<(usize, usize)>, work: &mut Work) -> Result<(), LimitExceeded> {
    let mut targets = vec![Vec::new(); sets.len()];
    edges.into_iter().for_each(|(from, to)| targets[from].push(to));
    let mut changed: std::collections::VecDeque<_> = (0..sets.len()).collect();
    let mut is_waiting = vec![true; sets.len()];
    while let Some(from) = changed.pop_front() {
        is_waiting[from] = false;
        work.charge(1 + targets[from].len() / 2)?;
        let set = std::mem::take(&mut sets[from]);
        for &to in &targets[from] {
            if sets[to].add_all(&set) && !std::mem::replace(&mut is_waiting[to], true) {
                changed.push_back(to);
            }
        }
        sets[from] = set;
    }
    Ok(())
}

fn nullable_rules(bnf: &Bnf) -> Vec<bool> {
    // The nodes are the rules and then the productions. A terminal is needed, and never found.
    let mut needed = vec![1; bnf.rules.len()];
    let mut holdings = Vec::new();
    for (rule, symbols) in &bnf.productions {
        holdings.push((needed.len(), *rule as usize));
        for symbol in symbols {
            holdings.extend(if let Symbol::Rule(inner) = symbol {
                Some((*inner as usize, needed.len()))
            } else {
                None
            });
        }
        needed.push(symbols.len());
    }
    least_fixed_point(needed, holdings)
}
