//! A `stop` that the next part repeats.
//!
//! llguidance hands a stop back once it has ended a rule. So in `name "\n"` with `name[stop="\n"]`, one
//! newline serves both, provided that the next part cannot but begin with it.

use maskwright_grammar::{Builder, Expr};

use super::terminals::{Terminals, only_text};
use super::{Attributes, Extension, Extras, MAX_LEVELS};
use crate::lark::syntax::{Item, ItemId};
use crate::source::Fault;

/// The stop that `before` ends in, if every text of `next` begins with it.
pub fn shared_stop(
    before: ItemId,
    next: ItemId,
    extras: &Extras,
    terminals: &mut Terminals,
    builder: &mut Builder,
) -> Result<Option<String>, Fault> {
    let Some((stop, given)) = final_stop(before, extras, terminals)? else { return Ok(None) };
    let stop = terminals.texts(stop, builder)?;
    let Some(openings) = openings(next, MAX_LEVELS, extras, terminals, builder)? else { return Ok(None) };
    let repeating = builder.exprs.concat(stop, Expr::ANY_TEXT);
    if stop == Expr::EMPTY || builder.exprs.without(openings, repeating) != Expr::NOTHING {
        return Ok(None);
    }
    let message = "a `stop` that the next part repeats is supported only if it is one string; use `suffix`";
    only_text(stop, &builder.exprs).map(Some).ok_or_else(|| Fault::At(given.place.clone(), message.into()))
}

/// The `stop` of the rule with which `item` ends, and that rule's attributes.
fn final_stop<'e>(
    mut item: ItemId,
    extras: &'e Extras,
    Terminals { syntax, definitions, .. }: &Terminals,
) -> Result<Option<(ItemId, &'e Attributes)>, Fault> {
    for _ in 0..MAX_LEVELS {
        item = match &syntax[item] {
            Item::Call(name, _) => {
                let entry = &definitions.entries[definitions.number(*name)?];
                match (extras.attributes.get(&entry.name.at), &entry.bodies[..]) {
                    (Some(given @ &Attributes { suffix: Some(stop), is_stop: true, .. }), _) => {
                        return Ok(Some((stop, given)));
                    }
                    (_, &[body]) => body,
                    _ => break,
                }
            }
            Item::Sequence(parts) if !parts.is_empty() => parts[parts.len() - 1],
            &Item::Group(body) => body,
            _ => break,
        };
    }
    Ok(None)
}

/// The texts of the terminals that `item` begins with, if it is plain which those are.
fn openings(
    item: ItemId,
    levels: usize,
    extras: &Extras,
    terminals: &mut Terminals,
    builder: &mut Builder,
) -> Result<Option<Expr>, Fault> {
    builder.exprs.work.charge(8)?;
    let Terminals { syntax, definitions, .. } = *terminals;
    let options = match &syntax[item] {
        _ if levels == 0 => return Ok(None),
        Item::Repeat { .. }
        | Item::Maybe(_)
        | Item::Extension(
            Extension::Nested(_) | Extension::Token(_) | Extension::Argument(..) | Extension::Condition(..),
            _,
        ) => {
            return Ok(None);
        }
        Item::Call(name, _) if !definitions.entries[definitions.number(*name)?].is_terminal() => {
            let entry = &definitions.entries[definitions.number(*name)?];
            if extras.attributes.get(&entry.name.at).is_some_and(Attributes::make_a_terminal) {
                return Ok(None);
            }
            &entry.bodies[..]
        }
        Item::Sequence(parts) if !parts.is_empty() => &parts[..1],
        holder @ (Item::Choice(_) | Item::Group(_) | Item::Alias(..)) => holder.parts(),
        _ => return terminals.texts(item, builder).map(Some),
    };
    let mut all = Vec::new();
    for &option in options {
        let Some(texts) = openings(option, levels - 1, extras, terminals, builder)? else { return Ok(None) };
        all.push(texts);
    }
    Ok(Some(builder.exprs.or(&all)))
}
