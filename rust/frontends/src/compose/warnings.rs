//! What in a composition is probably not meant.

use maskwright_grammar::{Builder, Expr, Symbol};

use super::Part;
use crate::Error;

/// `symbols` has the symbol of each part that is not spliced into another.
pub fn check(parts: &[Part], symbols: &[Option<Symbol>], builder: &mut Builder) -> Result<(), Error> {
    check_rules(parts, symbols, builder)?;
    if !parts.iter().any(|part| unbounded_place(part).is_some()) {
        return Ok(());
    }
    let is_followed = followed_parts(parts, &nullable_parts(parts, symbols, builder));
    let followed = parts.iter().zip(is_followed).filter(|part| part.1);
    for place in followed.filter_map(|(part, _)| unbounded_place(part)) {
        builder.warnings.push(format!(
            "{place}: unbounded free text comes before a required part, which a model may never reach; \
             give it max_tokens=..."
        ));
    }
    Ok(())
}

/// Free text without a place is the library's own, and the user could not bound it.
fn unbounded_place(part: &Part) -> Option<&str> {
    let Part::FreeText(text) = part else { return None };
    (text.max_tokens.is_none() && text.regex.is_none() && !text.place.is_empty()).then_some(&text.place)
}

fn check_rules(parts: &[Part], symbols: &[Option<Symbol>], builder: &mut Builder) -> Result<(), Error> {
    if !parts.iter().any(|part| matches!(part, Part::Rule { .. })) {
        return Ok(());
    }
    let productive = builder.productive_rules();
    let is_productive = |symbol: &Option<Symbol>| match *symbol {
        Some(Symbol::Rule(rule)) => productive[rule.index()],
        other => other != Some(Symbol::Terminal(Expr::NOTHING)),
    };
    for (part, symbol) in parts.iter().zip(symbols) {
        if let Part::Rule { name, .. } = part
            && !is_productive(symbol)
        {
            let message =
                format!("the rule {name}() can never finish; give it an option that does not call it again");
            if !symbols.last().is_some_and(is_productive) {
                return Err(Error::Grammar(format!("the grammar matches nothing: {message}")));
            }
            builder.warnings.push(message);
        }
    }
    Ok(())
}

fn nullable_parts(parts: &[Part], symbols: &[Option<Symbol>], builder: &Builder) -> Vec<bool> {
    let rules = builder.nullable_rules();
    let mut nullable: Vec<_> = symbols
        .iter()
        .map(|symbol| match *symbol {
            Some(Symbol::Rule(rule)) => rules[rule.index()],
            other => other.and_then(Symbol::terminal).is_some_and(|expr| builder.exprs.is_nullable(expr)),
        })
        .collect();
    for (index, part) in parts.iter().enumerate() {
        match part {
            Part::Sequence(inner) => nullable[index] = inner.iter().all(|&inner| nullable[inner]),
            Part::Choice(inner) => nullable[index] = inner.iter().any(|&inner| nullable[inner]),
            _ => {}
        }
    }
    nullable
}

/// By part: whether, somewhere, more is required after it.
fn followed_parts(parts: &[Part], nullable: &[bool]) -> Vec<bool> {
    let mut unvisited = Vec::<usize>::new();
    for part in parts {
        if let Part::Sequence(inner) = part {
            let last_required = inner.iter().rposition(|&inner| !nullable[inner]).unwrap_or(0);
            unvisited.extend(&inner[..last_required]);
        }
    }
    let mut is_followed = vec![false; parts.len()];
    while let Some(index) = unvisited.pop() {
        if !std::mem::replace(&mut is_followed[index], true) {
            unvisited.extend(parts[index].inner());
        }
    }
    is_followed
}
