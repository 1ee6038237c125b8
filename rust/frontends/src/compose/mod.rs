//! Grammars composed of other grammars.
//!
//! A composition is a flat table of [`Part`]s that name each other by index, so that no depth of nesting
//! needs recursion. A part comes after those that it holds, except that a rule may come before its body;
//! the last part is the whole.

mod free_text;
mod marker;
mod substring;
mod warnings;

use std::mem::discriminant;
use std::sync::Arc;

use maskwright_grammar::{Builder, Expr, Symbol, TokenName, TokenSet};

use crate::recipe::check_size;
use crate::{Error, Recipe};
pub use free_text::FreeText;

#[derive(Clone, Debug)]
pub enum Part {
    /// A grammar in some notation.
    Notation(Arc<Recipe>),
    Literal(String),
    /// Text in which the spelling of a control token stands for that token.
    Marker(String),
    Special(TokenName),
    /// Any run of characters of this source.
    Substring(String),
    FreeText(Box<FreeText>),
    Sequence(Vec<usize>),
    Choice(Vec<usize>),
    Repeat {
        body: usize,
        min: u32,
        max: u32,
    },
    Capture {
        body: usize,
        name: String,
        append: bool,
    },
    Rule {
        body: usize,
        name: String,
    },
}

impl Part {
    fn inner(&self) -> &[usize] {
        match self {
            Self::Sequence(inner) | Self::Choice(inner) => inner,
            Self::Repeat { body, .. } | Self::Capture { body, .. } | Self::Rule { body, .. } => {
                std::slice::from_ref(body)
            }
            _ => &[],
        }
    }

    fn literal(&self) -> Option<&str> {
        if let Self::Literal(text) = self { Some(text) } else { None }
    }
}

/// What is known of a part from those that hold it.
#[derive(Clone, Copy, Default)]
struct Usage {
    count: usize,
    /// Its holder writes it out in place, so it needs no symbol of its own.
    is_spliced: bool,
    is_in_loop: bool,
}

struct Lowering<'a> {
    parts: &'a [Part],
    builder: &'a mut Builder,
    usages: Vec<Usage>,
    symbols: Vec<Option<Symbol>>,
}

pub fn lower(parts: &[Part], builder: &mut Builder) -> Result<Symbol, Error> {
    let symbols = parts
        .iter()
        .map(|part| matches!(part, Part::Rule { .. }).then(|| Symbol::Rule(builder.declare())))
        .collect();
    let mut lowering = Lowering { parts, builder, usages: usages(parts), symbols };
    for index in 0..parts.len() {
        if !lowering.usages[index].is_spliced && lowering.symbols[index].is_none() {
            lowering.symbols[index] = Some(lowering.lower(index)?);
            lowering.builder.exprs.work.check()?;
        }
    }
    for (index, part) in parts.iter().enumerate() {
        if let (Part::Rule { body, .. }, Some(Symbol::Rule(rule))) = (part, lowering.symbols[index]) {
            for symbols in lowering.alternatives(&[*body]) {
                lowering.builder.add_alternative(rule, symbols);
            }
        }
    }
    let Lowering { builder, symbols, .. } = lowering;
    warnings::check(parts, &symbols, builder)?;
    Ok(symbols.last().copied().flatten().unwrap_or(Symbol::Terminal(Expr::EMPTY)))
}

fn usages(parts: &[Part]) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); parts.len()];
    for part in parts {
        for &inner in part.inner() {
            usages[inner].count += 1;
            usages[inner].is_in_loop |= matches!(part, Part::Rule { .. } | Part::Repeat { max: 2.., .. });
        }
    }
    for (index, part) in parts.iter().enumerate().rev() {
        let is_in_loop = usages[index].is_in_loop;
        for &inner in part.inner() {
            let takes_lists = matches!(part, Part::Choice(_) | Part::Rule { .. });
            let is_list = matches!(parts[inner], Part::Sequence(_) | Part::Choice(_));
            let can_splice = is_list && (takes_lists || discriminant(part) == discriminant(&parts[inner]));
            // A shared part spliced into each holder could make a grammar exponentially larger.
            usages[inner].is_spliced = can_splice && usages[inner].count == 1;
            usages[inner].is_in_loop |= is_in_loop;
        }
    }
    usages
}

impl<'a> Lowering<'a> {
    fn lower(&mut self, index: usize) -> Result<Symbol, Error> {
        let builder = &mut *self.builder;
        Ok(match &self.parts[index] {
            Part::Notation(recipe) => recipe.lower(builder)?,
            Part::Literal(text) => {
                check_size(text, builder.limits)?;
                Symbol::Terminal(builder.exprs.literal(text))
            }
            Part::Marker(text) => marker::lower(text, builder),
            Part::Special(name) => builder.token(TokenSet { name: name.clone(), negated: false }),
            Part::Substring(source) => {
                check_size(source, builder.limits)?;
                Symbol::Terminal(substring::lower(source, &mut builder.exprs))
            }
            Part::FreeText(text) => text.lower(builder)?,
            Part::Sequence(inner) => {
                let symbols = self.sequence(inner);
                self.join(index, vec![symbols])
            }
            Part::Choice(inner) => {
                let alternatives = self.alternatives(inner);
                self.join(index, alternatives)
            }
            &Part::Repeat { body, min, max } => {
                let body = self.symbol(body);
                self.builder.repeat(body, min, max)
            }
            Part::Capture { body, name, append } => {
                let body = self.symbol(*body);
                capture(body, name, *append, self.builder)?
            }
            Part::Rule { .. } => self.symbol(index),
        })
    }

    fn symbol(&self, index: usize) -> Symbol {
        self.symbols[index].unwrap_or(Symbol::Terminal(Expr::NOTHING))
    }

    /// A symbol for the part at `index`. In a loop it is one terminal if it can be, since a token that ends
    /// many terminals is slow to follow.
    fn join(&mut self, index: usize, alternatives: Vec<Vec<Symbol>>) -> Symbol {
        let is_regular = alternatives.iter().flatten().all(|symbol| matches!(symbol, Symbol::Terminal(_)));
        if !(is_regular && self.usages[index].is_in_loop) {
            return self.builder.choice(alternatives);
        }
        let exprs = &mut self.builder.exprs;
        let options: Vec<_> = alternatives
            .iter()
            .map(|symbols| exprs.sequence(&Vec::from_iter(symbols.iter().filter_map(|part| part.terminal()))))
            .collect();
        Symbol::Terminal(exprs.or(&options))
    }

    /// `inner`, with the spliced parts that are `wanted` replaced by what they hold.
    fn members(&self, inner: &[usize], wanted: fn(&Part) -> bool) -> Vec<usize> {
        let mut members = Vec::new();
        let mut unvisited: Vec<_> = inner.iter().rev().copied().collect();
        while let Some(index) = unvisited.pop() {
            if self.usages[index].is_spliced && wanted(&self.parts[index]) {
                unvisited.extend(self.parts[index].inner().iter().rev());
            } else {
                members.push(index);
            }
        }
        members
    }

    fn sequence(&self, inner: &[usize]) -> Vec<Symbol> {
        let members = self.members(inner, |part| matches!(part, Part::Sequence(_)));
        members.into_iter().map(|index| self.symbol(index)).collect()
    }

    /// Literal options become one terminal, which stands where the first of them did.
    fn alternatives(&mut self, inner: &[usize]) -> Vec<Vec<Symbol>> {
        let parts: &'a [Part] = self.parts;
        let members = self.members(inner, |part| matches!(part, Part::Choice(_)));
        let literal = |&index: &usize| parts[index].literal();
        let others = members.iter().filter(|index| literal(index).is_none());
        let mut alternatives: Vec<_> = others.map(|&index| self.sequence(&[index])).collect();
        if let Some(first) = members.iter().position(|index| literal(index).is_some()) {
            let words = self.builder.exprs.words(members.iter().filter_map(literal));
            alternatives.insert(first, vec![Symbol::Terminal(words)]);
        }
        alternatives
    }
}

fn capture(body: Symbol, name: &str, append: bool, builder: &mut Builder) -> Result<Symbol, Error> {
    builder.capture(body, name, append).ok_or_else(|| {
        Error::Grammar(format!("{name:?} is captured both as a list and as one text; use two names"))
    })
}
