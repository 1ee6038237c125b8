//! Lark's `Indenter`: which terminals it knows, and where brackets suspend it.

use indexmap::IndexSet;
use maskwright_grammar::Work;
use maskwright_grammar::pushdown::Indentation;
use rustc_hash::FxBuildHasher;

use super::bnf::{Bnf, Rule, Symbol};
use super::pattern::Pattern;
use super::table::{State, Table};
use super::terminals::Terminals;
use crate::lark::options::Indenter;
use crate::source::Fault;

/// The width of a tab in Python.
const TAB_WIDTH: u32 = 8;
/// A depth of brackets that no production which is open above it can bring back to zero.
const DEEP: u32 = u32::MAX;

pub struct Indenting {
    pub terminals: Indentation,
    opening: Vec<u32>,
    closing: Vec<u32>,
    /// The most brackets that one production has open at once.
    deepest: u32,
}

impl Indenting {
    /// From `indenter`, or else from the terminals that the grammar declares.
    pub fn find(
        indenter: Option<&Indenter>,
        terminals: &Terminals,
        bnf: &Bnf,
    ) -> Result<Option<Self>, Fault> {
        let is_declared = |&number: &u32| terminals.all[number as usize].pattern.is_none();
        let declared = |name: &str| terminals.named(name).filter(is_declared);
        let defined = |name: &str| terminals.named(name).filter(|number| !is_declared(number));
        let mut indenting = match indenter {
            Some(Indenter { newline, indent, dedent, opening, closing, tab_width }) => {
                let (Some(newline), Some(indent), Some(dedent), 1..) =
                    (defined(newline), declared(indent), declared(dedent), tab_width)
                else {
                    let message = format!(
                        "the indenter needs a grammar that defines `{newline}` and has `%declare {indent} {dedent}`, \
                         and a tab_len above 0"
                    );
                    return Fault::at(bnf.rules[0].place.clone(), message);
                };
                let [opening, closing] =
                    [opening, closing].map(|all| all.iter().filter_map(|name| defined(name)).collect());
                Self {
                    terminals: Indentation { newline, indent, dedent, tab_width: *tab_width },
                    opening,
                    closing,
                    deepest: 0,
                }
            }
            None => {
                let Some((indent, dedent)) = declared("_INDENT").zip(declared("_DEDENT")) else {
                    return Ok(None);
                };
                let Some(newline) = defined("_NEWLINE").or(defined("_NL")) else {
                    let message =
                        "indentation needs a terminal `_NEWLINE` or `_NL`; name another with `indenter=`";
                    return Fault::at(terminals.all[indent as usize].place.clone(), message);
                };
                let [opening, closing] = [["(", "[", "{"], [")", "]", "}"]].map(|brackets| {
                    brackets
                        .into_iter()
                        .filter_map(|text| terminals.with_pattern(&Pattern::string(text)))
                        .collect()
                });
                Self {
                    terminals: Indentation { newline, indent, dedent, tab_width: TAB_WIDTH },
                    opening,
                    closing,
                    deepest: 0,
                }
            }
        };
        let Indentation { indent, dedent, .. } = indenting.terminals;
        indenting.deepest = nesting(bnf, terminals, &indenting.opening, &indenting.closing)?;
        nesting(bnf, terminals, &[indent], &[dedent])?;
        Ok(Some(indenting))
    }

    /// A table with a copy of each state for inside brackets, where the lexer ignores newlines.
    ///
    /// As each production closes its own brackets, those that are open are on the parser's stack.
    pub fn split_by_brackets(&self, table: &Table, bnf: &Bnf, work: &mut Work) -> Result<Table, Fault> {
        let width = table.parser.terminal_count;
        let mut split = Table::empty(bnf, width);
        let mut copies = IndexSet::<(u32, u32), FxBuildHasher>::from_iter([(0, 0)]);
        while let Some(&(number, depth)) = copies.get_index(split.states.len()) {
            let mut state = State { is_in_brackets: depth > 0, ..table.states[number as usize].clone() };
            for (symbol, next) in &mut state.moves {
                let only_begins = table.states[*next as usize].kernel.iter().all(|&(_, read)| read == 1);
                let depth = match *symbol {
                    _ if depth == DEEP || (depth > 0 && only_begins) => DEEP,
                    Symbol::Terminal(terminal) if self.opening.contains(&terminal) => {
                        if depth < self.deepest { depth + 1 } else { DEEP }
                    }
                    Symbol::Terminal(terminal) if self.closing.contains(&terminal) => depth.saturating_sub(1),
                    _ => depth,
                };
                *next = copies.insert_full((*next, depth)).0 as u32;
            }
            split.push(state, Some(&table.parser.actions[number as usize * width..][..width]), work)?;
        }
        Ok(split)
    }
}

/// How deep `opening` and `closing` nest within one production. They must pair up in each.
fn nesting(bnf: &Bnf, terminals: &Terminals, opening: &[u32], closing: &[u32]) -> Result<u32, Fault> {
    let mut deepest = 0;
    for (rule, symbols) in &bnf.productions {
        let depth = symbols.iter().try_fold(0_u32, |depth, symbol| {
            deepest = deepest.max(depth);
            match symbol {
                Symbol::Terminal(terminal) if opening.contains(terminal) => Some(depth + 1),
                Symbol::Terminal(terminal) if closing.contains(terminal) => depth.checked_sub(1),
                _ => Some(depth),
            }
        });
        if depth != Some(0) {
            let Rule { shown, place, .. } = &bnf.rules[*rule as usize];
            let message = format!(
                "with indentation, each alternative must close the brackets and blocks that it opens, and no others; \
                 {shown} has the alternative {}",
                bnf.show(symbols, terminals)
            );
            return Fault::at(place.clone(), message);
        }
    }
    Ok(deepest)
}
