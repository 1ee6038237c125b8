//! What in a composition is probably not meant.

use maskwright_grammar::{Builder, Symbol};

use super::{Part, least_fixed_point};
use crate::Error;
use crate::warnings::MAX_WARNINGS;

/// `leaves` has the symbol of each part that holds no other, but for plain text.
pub fn check(parts: &[Part], leaves: &[Option<Symbol>], builder: &mut Builder) -> Result<(), Error> {
    check_rules(parts, builder)?;
    if !parts.iter().any(|part| unbounded_place(part).is_some()) {
        return Ok(());
    }
    let is_followed = followed_parts(parts, &nullable_parts(parts, leaves, builder));
    let followed = parts.iter().zip(is_followed).filter(|part| part.1);
    for place in followed.filter_map(|(part, _)| unbounded_place(part)).take(MAX_WARNINGS) {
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

/// How many of the parts that a combinator holds must match for it to match. `None` for a leaf.
fn needed_parts(part: &Part) -> Option<usize> {
    match part {
        Part::Sequence(inner) => Some(inner.len()),
        Part::Repeat { min: 0, .. } => Some(0),
        Part::Choice(_) | Part::Repeat { .. } | Part::Capture { .. } | Part::Rule { .. } => Some(1),
        _ => None,
    }
}

fn check_rules(parts: &[Part], builder: &mut Builder) -> Result<(), Error> {
    let finishes = least_fixed_point(parts, |_, part| needed_parts(part).unwrap_or(0));
    let stuck = parts.iter().zip(&finishes).rev().filter_map(|pair| match pair {
        (Part::Rule { name, .. }, false) => Some(name),
        _ => None,
    });
    for name in stuck.take(MAX_WARNINGS) {
        let message =
            format!("the rule {name}() can never finish; give it an option that does not call it again");
        if finishes.last() == Some(&false) {
            return Err(Error::Grammar(format!("the grammar matches nothing: {message}").into()));
        }
        builder.warnings.push(message);
    }
    Ok(())
}

fn nullable_parts(parts: &[Part], leaves: &[Option<Symbol>], builder: &Builder) -> Vec<bool> {
    let rules = builder.nullable_rules();
    least_fixed_point(parts, |index, part| {
        let is_nullable_leaf = match (part, leaves[index]) {
            (Part::Literal(text) | Part::Marker(text), _) => text.is_empty(),
            (_, Some(Symbol::Rule(rule))) => rules[rule.index()],
            (_, leaf) => leaf.and_then(Symbol::terminal).is_some_and(|expr| builder.exprs.is_nullable(expr)),
        };
        needed_parts(part).unwrap_or(usize::from(!is_nullable_leaf))
    })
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
