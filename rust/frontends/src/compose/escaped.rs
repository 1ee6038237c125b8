//! A grammar's texts as the inside of a JSON string, for a tool whose input has a grammar of its own.
//!
//! Each character has the one spelling that `json.dumps` gives it with `ensure_ascii=False`. That maps characters
//! one by one, so the rules stay as they are, and only their terminals change.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use maskwright_grammar::{Builder, CharSet, Expr, Exprs, Symbol};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::json_schema::push_string_rest;
use crate::regex::dfa::{Dfa, Move};
use crate::{Error, GrammarSource};

pub fn lower(source: &GrammarSource, builder: &mut Builder) -> Result<Symbol, Error> {
    let whole = builder.declare();
    let inner = source.lower(builder)?;
    builder.add_alternative(whole, vec![inner]);
    let mut known = FxHashMap::default();
    let is_all_text = builder.replace_terminals(whole, |terminal, exprs| {
        *known.entry(terminal).or_insert_with(|| escaped(terminal, exprs))
    });
    if !is_all_text {
        let message = "inside a JSON string, a grammar can hold no token, capture or schema";
        return Err(Error::Grammar(message.into()));
    }
    Ok(Symbol::Rule(whole))
}

/// The DFA of `terminal`, with a state for each part of an escape. A state is what is left of the terminal, and
/// what has been written of its next character.
fn escaped(terminal: Expr, exprs: &mut Exprs) -> Expr {
    let special = CharSet::range('\0', '\x1F').union(&CharSet::of("\"\\"));
    let plain = special.complement();
    let mut states = IndexSet::<_, FxBuildHasher>::from_iter([(terminal, String::new())]);
    let mut dfa = Dfa::default();
    while let Some((rest, begun)) = states.get_index(dfa.len()).cloned() {
        let mut targets = BTreeMap::new();
        for edge in exprs.edges(rest) {
            if begun.is_empty() {
                targets.extend(plain.within(edge.lo, edge.hi).map(|range| (range, (edge.to, String::new()))));
            }
            for character in special.within(edge.lo, edge.hi).flat_map(|(lo, hi)| lo as u8..=hi as u8) {
                let mut escape = String::new();
                push_string_rest(char::from(character).encode_utf8(&mut [0; 4]), &mut escape);
                escape.pop();
                let Some(&[next, ref more @ ..]) = escape.strip_prefix(&begun).map(str::as_bytes) else {
                    continue;
                };
                let target = if more.is_empty() { (edge.to, "") } else { (rest, &escape[..=begun.len()]) };
                targets.insert((next.into(), next.into()), (target.0, target.1.into()));
            }
        }
        if !exprs.work.spend(32 + targets.len()) {
            return Expr::NOTHING;
        }
        let step = |((lo, hi), target)| Move { lo, hi, to: states.insert_full(target).0 as u32 };
        let moves = targets.into_iter().map(step).collect();
        dfa.push(moves, Vec::from_iter((begun.is_empty() && exprs.is_nullable(rest)).then_some(())));
    }
    dfa.table(|()| true, &mut exprs.work).to_expr(exprs)
}
