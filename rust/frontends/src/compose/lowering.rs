//! From parts to symbols.
//!
//! Parts without captures become [`Terms`], which are free to redraw them as masks are cheapest. Parts that
//! hold a capture are written as they stand, since their shape decides what is captured.

use std::mem::discriminant;

use maskwright_grammar::{Builder, Expr, LimitExceeded, Symbol, TokenSet, UNBOUNDED};

use super::row::Row;
use super::{Part, capture, least_fixed_point, substring, warnings};
use crate::grammar_source::check_size;
use crate::json_schema::options::Whitespace;
use crate::json_schema::{self, Spelling, Style};
use crate::rules::{Term, TermId, Terms};
use crate::source::check_nesting;
use crate::{Error, GrammarSource};

struct Lowering<'a> {
    parts: &'a [Part],
    holds_capture: Vec<bool>,
    /// The sequences and choices that their one holder, of the same kind, writes out in place.
    is_spliced: Vec<bool>,
    symbols: Vec<Option<Symbol>>,
}

pub fn lower(parts: &[Part], builder: &mut Builder) -> Result<Symbol, Error> {
    let is_spliced = spliced_parts(parts);
    check_depth(parts, &is_spliced, builder)?;
    let mut style = LastStyle::default();
    let symbols: Vec<_> =
        parts.iter().map(|part| leaf(part, &mut style, builder)).collect::<Result<_, _>>()?;
    warnings::check(parts, &symbols, builder)?;
    let holds_capture = least_fixed_point(parts, |_, part| match part {
        Part::Capture { .. } => 0,
        Part::FreeText(text) if text.name.is_some() => 0,
        _ => 1,
    });
    let mut lowering = Lowering { parts, holds_capture, is_spliced, symbols };
    lowering.fold_plain_parts(builder)?;
    lowering.write_capturing_parts(builder)?;
    Ok(lowering.symbols.last().copied().flatten().unwrap_or(Symbol::Terminal(Expr::EMPTY)))
}

/// The tools of a list have one spelling, and making its style takes longer than reading a small schema.
#[derive(Default)]
struct LastStyle<'a>(Option<(StyleSource<'a>, Style)>);

type StyleSource<'a> = (Option<&'a Spelling>, &'a [String], Whitespace);

impl<'a> LastStyle<'a> {
    fn lower(&mut self, source: &'a GrammarSource, builder: &mut Builder) -> Result<Symbol, Error> {
        let GrammarSource::SpeltSchema { text, options, spelling, excludes } = source else {
            return source.lower(builder);
        };
        let wanted = (spelling.as_deref(), &excludes[..], options.whitespace);
        let style = match self.0.take() {
            Some((last, style)) if last == wanted => style,
            _ => Style::new(wanted.0.cloned(), excludes, options.whitespace, None, builder)?,
        };
        self.0 = Some((wanted, style.clone()));
        json_schema::lower_in(style, text, options, builder)
    }
}

/// The symbol of a part that holds no other, unless it is plain text.
fn leaf<'a>(
    part: &'a Part,
    style: &mut LastStyle<'a>,
    builder: &mut Builder,
) -> Result<Option<Symbol>, Error> {
    if let Part::Literal(text) | Part::Marker(text) | Part::Substring(text) = part {
        check_size(text, builder.limits)?;
    }
    let symbol = match part {
        Part::Notation(grammar_source) => style.lower(grammar_source, builder)?,
        Part::Marker(text) => match Row::marker(text, builder) {
            row if row.control_tokens().next().is_some() => row.symbol(builder),
            _ => return Ok(None),
        },
        Part::Special(name) => builder.token(TokenSet { name: name.clone(), negated: false }),
        Part::Substring(source) => Symbol::Terminal(substring::lower(source, &mut builder.exprs)),
        Part::FreeText(text) => text.lower(builder)?,
        _ => return Ok(None),
    };
    builder.exprs.work.check()?;
    Ok(Some(symbol))
}

fn spliced_parts(parts: &[Part]) -> Vec<bool> {
    let mut holders = vec![0; parts.len()];
    let mut is_spliced = vec![false; parts.len()];
    for part in parts {
        for &inner in part.inner() {
            holders[inner] += 1;
            // A shared part spliced into each holder could make a grammar exponentially larger.
            is_spliced[inner] = holders[inner] == 1
                && matches!(part, Part::Sequence(_) | Part::Choice(_))
                && discriminant(part) == discriminant(&parts[inner]);
        }
    }
    is_spliced
}

/// As in other notations, each rule's body starts again from the top.
fn check_depth(parts: &[Part], is_spliced: &[bool], builder: &Builder) -> Result<(), LimitExceeded> {
    let mut depths = vec![0; parts.len()];
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !matches!(part, Part::Rule { .. })) {
        let below = part.inner().iter().map(|&inner| depths[inner] + usize::from(!is_spliced[inner]));
        depths[index] = below.max().unwrap_or(0);
        check_nesting(depths[index], builder.limits)?;
    }
    Ok(())
}

/// `body` at least `min` times. Its symbols stand in the loop itself, so that the search for captures can
/// merge the rounds that began at different places.
fn capturing_loop(body: Symbol, min: u32, builder: &mut Builder) -> Symbol {
    let more = builder.declare();
    let round = [builder.unwrapped(body), vec![Symbol::Rule(more)]].concat();
    builder.add_alternative(more, Vec::new());
    builder.add_alternative(more, round);
    let required = builder.repeat(body, min, min);
    builder.sequence(vec![required, Symbol::Rule(more)])
}

impl Lowering<'_> {
    /// The parts that get a term or a symbol of their own, of those with or without captures.
    fn own_parts(&self, with_captures: bool) -> Vec<usize> {
        let is_wanted =
            |&index: &usize| !self.is_spliced[index] && self.holds_capture[index] == with_captures;
        (0..self.parts.len()).filter(is_wanted).collect()
    }

    /// What the part at `index` holds, with spliced parts replaced by what they hold.
    fn members(&self, index: usize) -> Vec<usize> {
        let mut members = Vec::new();
        let mut unvisited: Vec<_> = self.parts[index].inner().iter().rev().copied().collect();
        while let Some(inner) = unvisited.pop() {
            if self.is_spliced[inner] {
                unvisited.extend(self.parts[inner].inner().iter().rev());
            } else {
                members.push(inner);
            }
        }
        members
    }

    /// Gives a symbol to each part without captures that is the whole, or is held by one with captures.
    fn fold_plain_parts(&mut self, builder: &mut Builder) -> Result<(), Error> {
        let mut terms = Terms::default();
        let mut ids = vec![Terms::NOTHING; self.parts.len()];
        let plain = self.own_parts(false);
        for &index in &plain {
            let members: Vec<TermId> = self.members(index).into_iter().map(|inner| ids[inner]).collect();
            ids[index] = match (&self.parts[index], self.symbols[index]) {
                (_, Some(Symbol::Terminal(expr))) => terms.add(Term::Text(expr)),
                (_, Some(symbol)) => terms.add(Term::Symbol(symbol)),
                (Part::Literal(text) | Part::Marker(text), _) => terms.add(Term::Literal(text.clone())),
                (Part::Choice(_), _) => terms.choice(members),
                (&Part::Repeat { min, max, .. }, _) => terms.repeat(members[0], min, max),
                (Part::Rule { .. }, _) => terms.declare(),
                _ => terms.sequence(members),
            };
        }
        for &index in &plain {
            if let Part::Rule { body, .. } = self.parts[index] {
                terms.define(ids[index], ids[body]);
            }
        }

        let held = self.own_parts(true).into_iter().flat_map(|index| self.members(index));
        let mut roots: Vec<_> = held.chain(self.parts.len().checked_sub(1)).collect();
        roots.retain(|&index| !self.holds_capture[index]);
        roots.sort_unstable();
        roots.dedup();
        let starts: Vec<_> = roots.iter().map(|&index| ids[index]).collect();
        for (index, symbol) in roots.into_iter().zip(terms.lower_each(&starts, builder)?) {
            self.symbols[index] = Some(symbol);
        }
        Ok(())
    }

    fn write_capturing_parts(&mut self, builder: &mut Builder) -> Result<(), Error> {
        let mut rules = Vec::new();
        for index in self.own_parts(true) {
            let members: Vec<_> =
                self.members(index).into_iter().filter_map(|inner| self.symbols[inner]).collect();
            self.symbols[index] = Some(match &self.parts[index] {
                Part::Sequence(_) => {
                    let symbols = self.members(index).into_iter().zip(members).flat_map(|(inner, symbol)| {
                        let is_free_text = matches!(self.parts[inner], Part::FreeText(_));
                        if is_free_text { builder.unwrapped(symbol) } else { vec![symbol] }
                    });
                    let symbols = symbols.collect();
                    builder.sequence(symbols)
                }
                Part::Choice(_) => builder.choice(members.into_iter().map(|symbol| vec![symbol]).collect()),
                &Part::Repeat { min, max: UNBOUNDED, .. } => capturing_loop(members[0], min, builder),
                &Part::Repeat { min, max, .. } => builder.repeat(members[0], min, max),
                Part::Capture { name, append, spelled, .. } => {
                    if *spelled {
                        builder.spell_captures(name);
                    }
                    capture(members[0], name, *append, builder)?
                }
                &Part::Rule { body, .. } => {
                    let rule = builder.declare();
                    rules.push((rule, body));
                    Symbol::Rule(rule)
                }
                _ => continue,
            });
        }
        for (rule, body) in rules {
            builder.add_alternative(rule, Vec::from_iter(self.symbols[body]));
        }
        Ok(())
    }
}
