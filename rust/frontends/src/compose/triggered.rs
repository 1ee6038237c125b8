//! Free text in which a trigger hands over to another grammar, as `<tool_call>` does to a call.
//!
//! The text is one terminal, which holds no trigger. A trigger can only be written as the start of its branch.

use indexmap::IndexMap;
use maskwright_grammar::{Builder, Expr, Symbol};
use rustc_hash::FxBuildHasher;

use super::free_text::holding_none;
use super::row::Row;

/// How often a branch is taken.
#[derive(Clone, Copy)]
pub struct Rounds {
    /// The whole begins with a branch, with no text before it.
    pub starts_with_branch: bool,
    /// Free text goes on after a branch. Otherwise the first branch ends the whole.
    pub loops: bool,
}

/// Text without `excludes`, and `branches`. Each is a trigger, and a row that begins with that trigger.
pub fn lower(branches: Vec<(&str, Row)>, excludes: &[&str], rounds: Rounds, builder: &mut Builder) -> Symbol {
    let mut by_trigger = IndexMap::<&str, Vec<Row>, FxBuildHasher>::default();
    branches.into_iter().for_each(|(trigger, row)| by_trigger.entry(trigger).or_default().push(row));
    let phrases: Vec<&str> = by_trigger.keys().chain(excludes).copied().collect();
    let text = holding_none(&phrases, &mut builder.exprs);

    // Before the trigger `aa`, the text may not end in `a`: the trigger would have come a character sooner.
    let mut by_text = IndexMap::<Expr, Vec<Row>, FxBuildHasher>::default();
    let size: usize = phrases.iter().map(|phrase| phrase.len()).sum();
    for (trigger, rows) in by_trigger {
        let exprs = &mut builder.exprs;
        if !exprs.work.spend(size * (1 + trigger.len() / 64) / 8) {
            break;
        }
        let endings = exprs.words(phrases.iter().flat_map(|phrase| finished_by(phrase, trigger)));
        let early = exprs.concat(Expr::ANY_TEXT, endings);
        let before = if early == Expr::NOTHING { text } else { exprs.without(text, early) };
        by_text.entry(before).or_default().extend(rows);
    }
    let group = |(before, rows)| (Symbol::Terminal(before), Row::one_of(rows, builder).symbol(builder));
    let groups: Vec<_> = by_text.into_iter().map(group).collect();
    interleaved(Symbol::Terminal(text), &groups, rounds, builder)
}

/// The beginnings of `phrase` that the start of `next` would finish.
pub fn finished_by<'a>(phrase: &'a str, next: &str) -> impl Iterator<Item = &'a str> {
    let cuts = phrase.char_indices().skip(1).map(|(index, _)| phrase.split_at(index));
    cuts.filter(move |(_, rest)| next.starts_with(rest)).map(|(begun, _)| begun)
}

/// `free` text and branches in turn. Each of `groups` is the text that may come before a branch, and the branch.
pub fn interleaved(
    free: Symbol,
    groups: &[(Symbol, Symbol)],
    rounds: Rounds,
    builder: &mut Builder,
) -> Symbol {
    let (whole, after_free) = (builder.declare(), builder.declare());
    let again = Vec::from_iter(rounds.loops.then_some(Symbol::Rule(whole)));
    builder.add_alternative(whole, vec![free, Symbol::Rule(after_free)]);
    builder.add_alternative(after_free, Vec::new());
    for &(before, branch) in groups {
        if before == free {
            builder.add_alternative(after_free, [&[branch], &again[..]].concat());
        } else {
            builder.add_alternative(whole, [&[before, branch], &again[..]].concat());
        }
    }
    if !rounds.starts_with_branch {
        return Symbol::Rule(whole);
    }
    builder.choice(groups.iter().map(|&(_, branch)| [&[branch], &again[..]].concat()).collect())
}
