//! Follows a grammar from its start, and makes a leaf for each use of a terminal.

use maskwright_grammar::{Builder, Expr, Symbol, TokenName, with_stack};
use rustc_hash::FxHashMap;

use super::parametric::holds;
use super::stops::shared_stop;
use super::terminals::Terminals;
use super::{Attributes, Extension, Extras};
use crate::attributes::{Capture, lazy};
use crate::compose::free_text::holding_none;
use crate::lark::definitions::Entry;
use crate::lark::syntax::{Item, ItemId, Name, names_in};
use crate::rules::{Term, TermId, Terms};
use crate::source::Fault;
use crate::warnings::{Named, Warnings};

#[derive(Clone, Copy)]
pub(super) enum Leaf<'e> {
    Text(Lexeme<'e>),
    Token(Symbol),
    Nested(Symbol),
}

/// A terminal, or a rule that its attributes make one.
#[derive(Clone, Copy)]
pub(super) struct Lexeme<'e> {
    pub body: Expr,
    pub suffix: Option<Expr>,
    /// The body and the suffix, through their first match if it is lazy.
    pub whole: Expr,
    pub is_lazy: bool,
    /// It began with the `stop` before it, so no ignored text comes between them.
    pub is_begun: bool,
    pub attributes: Option<&'e Attributes>,
}

#[derive(Default)]
pub(super) struct Rules<'e> {
    pub terms: Terms,
    pub leaves: FxHashMap<TermId, Leaf<'e>>,
    pub captures: FxHashMap<TermId, &'e Capture>,
}

/// A definition by its number, the stop that is left out at its start, and its parameter.
type Instance = (usize, Option<String>, u64);

struct Expander<'a, 'b, 'e> {
    terminals: Terminals<'a, 'b>,
    extras: &'e Extras<'e>,
    builder: &'b mut Builder,
    out: Rules<'e>,
    rules: FxHashMap<Instance, TermId>,
    unwritten: Vec<(Instance, TermId)>,
    /// The texts that spell no token which the grammar names.
    unspelt: Expr,
    /// That of the rule being written.
    parameter: u64,
}

pub(super) fn expand<'b, 'e>(
    start: usize,
    terminals: Terminals<'_, 'b>,
    extras: &'e Extras<'e>,
    warnings: &mut Warnings,
    builder: &'b mut Builder,
) -> Result<(Rules<'e>, TermId), Fault> {
    let entries = &terminals.definitions.entries;
    let spellings = terminals.syntax.iter().filter_map(|item| match item {
        Item::Extension(Extension::Token(set), _) => match &set.name {
            TokenName::Spelling(spelling) => Some(spelling.as_str()),
            _ => None,
        },
        _ => None,
    });
    let unspelt = holding_none(&Vec::from_iter(spellings), &mut builder.exprs);
    let (out, rules) = Default::default();
    let mut expander =
        Expander { terminals, extras, builder, out, rules, unwritten: Vec::new(), unspelt, parameter: 0 };
    let root = expander.rule(start, entries[start].name, None, None)?;
    while let Some(((number, stop, parameter), rule)) = expander.unwritten.pop() {
        expander.parameter = parameter;
        let body = expander.body(number, stop.as_deref(), rule)?;
        expander.out.terms.define(rule, body);
    }

    let rules: FxHashMap<_, _> = expander.rules.iter().map(|(instance, &term)| (instance.0, term)).collect();
    let mut used = Vec::new();
    for (number, entry) in entries.iter().enumerate() {
        let (name, place) = (entry.name.text, entry.name.place());
        match rules.get(&number) {
            // It is no mistake if a rule matches nothing under some of its parameters.
            Some(_) if extras.parametric.contains(&entry.name.at) => {}
            Some(&term) => used.push(Named { name, place, term }),
            None if expander.terminals.is_used(number) || entry.bodies.is_empty() => {}
            None => warnings.unused(name, place),
        }
    }
    let start = Named { name: entries[start].name.text, place: entries[start].name.place(), term: root };
    warnings.check_finishing(&expander.out.terms, &used, &start)?;
    Ok((expander.out, root))
}

impl<'e> Expander<'_, '_, 'e> {
    fn rule(
        &mut self,
        number: usize,
        call: Name,
        stop: Option<&str>,
        argument: Option<u64>,
    ) -> Result<TermId, Fault> {
        let entry = &self.terminals.definitions.entries[number];
        entry.refuse_declared()?;
        if !entry.parameters.is_empty() {
            return Fault::at(call.place(), "templates are not supported in a grammar for llguidance");
        }
        if self.extras.parametric.contains(&entry.name.at) != argument.is_some() {
            let mistake =
                if argument.is_some() { "takes no parameter" } else { "needs a parameter, after `::`" };
            return Fault::at(call.place(), format!("`{}` {mistake}", call.text));
        }
        Ok(*self.rules.entry((number, stop.map(String::from), argument.unwrap_or(0))).or_insert_with_key(
            |instance| {
                let rule = self.out.terms.declare();
                self.unwritten.push((instance.clone(), rule));
                rule
            },
        ))
    }

    fn body(&mut self, number: usize, stop: Option<&str>, rule: TermId) -> Result<TermId, Fault> {
        let Entry { name, bodies, .. } = &self.terminals.definitions.entries[number];
        let given = self.extras.attributes.get(&name.at);
        if let Some(Attributes { stop_capture: Some(capture), suffix: None, .. }) = given {
            return Fault::at(capture.place.clone(), "`stop_capture` needs `stop` or `suffix`");
        }
        if given.is_some_and(Attributes::make_a_terminal) {
            let body = self.terminals.any_of(bodies, self.builder)?;
            return self.lexeme(body, given, false);
        }
        self.out.captures.extend(given.and_then(|given| Some((rule, given.capture.as_ref()?))));
        let options = bodies.iter().map(|&body| self.term(body, stop)).collect::<Result<_, _>>()?;
        Ok(self.out.terms.choice(options))
    }

    /// `stop` is a text that all of `item` begins with, and that the part before it has already written.
    fn term(&mut self, item: ItemId, stop: Option<&str>) -> Result<TermId, Fault> {
        self.builder.exprs.work.charge(8)?;
        let (syntax, definitions) = (self.terminals.syntax, self.terminals.definitions);
        with_stack(|| {
            Ok(match syntax[item] {
                Item::Call(name, ref arguments)
                    if !definitions.entries[definitions.number(name)?].is_terminal() =>
                {
                    let rule = self.rule(definitions.number(name)?, name, stop, None)?;
                    if !arguments.is_empty() {
                        return Fault::at(name.place(), format!("`{}` is not a template", name.text));
                    }
                    rule
                }
                Item::Sequence(ref items) => {
                    let mut parts = Vec::new();
                    for (index, &item) in items.iter().enumerate() {
                        let shared = match index {
                            0 => stop.map(String::from),
                            _ => shared_stop(
                                items[index - 1],
                                item,
                                self.extras,
                                &mut self.terminals,
                                self.builder,
                            )?,
                        };
                        parts.push(self.term(item, shared.as_deref())?);
                    }
                    self.out.terms.sequence(parts)
                }
                Item::Choice(ref items) => {
                    let options =
                        items.iter().map(|&item| self.term(item, stop)).collect::<Result<_, _>>()?;
                    self.out.terms.choice(options)
                }
                Item::Group(body) | Item::Alias(body, _) => self.term(body, stop)?,
                Item::Maybe(body) => self.repeat(body, 0, 1)?,
                Item::Repeat { body, min, max, .. } => self.repeat(body, min, max)?,
                Item::Extension(Extension::Argument(call, update), _) => {
                    let name = names_in(syntax, &[call])[0];
                    self.rule(definitions.number(name)?, name, stop, Some(update.apply(self.parameter)))?
                }
                Item::Extension(Extension::Condition(option, ref condition), _) => {
                    self.builder.exprs.work.charge(condition.len())?;
                    if holds(condition, self.parameter) { self.term(option, stop)? } else { Terms::NOTHING }
                }
                Item::Extension(Extension::Nested(symbol), _) => {
                    self.leaf(Term::Symbol(symbol), Leaf::Nested(symbol))
                }
                Item::Extension(Extension::Token(ref set), _) => {
                    let symbol = self.builder.token(set.clone());
                    self.leaf(Term::Symbol(symbol), Leaf::Token(symbol))
                }
                _ => {
                    let texts = self.terminals.texts(item, self.builder)?;
                    let rest = stop.map_or(texts, |stop| self.builder.exprs.after(texts, stop));
                    self.lexeme(rest, None, stop.is_some())?
                }
            })
        })
    }

    fn repeat(&mut self, body: ItemId, min: u32, max: u32) -> Result<TermId, Fault> {
        let body = self.term(body, None)?;
        Ok(self.out.terms.repeat(body, min, max))
    }

    fn lexeme(
        &mut self,
        mut body: Expr,
        attributes: Option<&'e Attributes>,
        is_begun: bool,
    ) -> Result<TermId, Fault> {
        let suffix = attributes.and_then(|given| given.suffix);
        let suffix = suffix.map(|suffix| self.terminals.texts(suffix, self.builder)).transpose()?;
        // `stop=""` stands for the end of generation.
        let suffix = suffix.filter(|&suffix| suffix != Expr::EMPTY);
        let exprs = &mut self.builder.exprs;
        // Some vocabularies have `</think>` as ordinary text, which the text before it must not swallow.
        let spelling = exprs.not(self.unspelt);
        if exprs.as_words(body).is_none() && exprs.and(&[body, spelling]) != Expr::NOTHING {
            body = exprs.and(&[body, self.unspelt]);
        }
        let is_lazy = suffix.is_some() || attributes.is_some_and(|given| given.is_lazy);
        let whole = exprs.concat(body, suffix.unwrap_or(Expr::EMPTY));
        let whole = if is_lazy { lazy(whole, exprs) } else { whole };
        Ok(self.leaf(
            Term::Text(whole),
            Leaf::Text(Lexeme { body, suffix, whole, is_lazy, is_begun, attributes }),
        ))
    }

    fn leaf(&mut self, term: Term, leaf: Leaf<'e>) -> TermId {
        let id = self.out.terms.add(term);
        self.out.leaves.insert(id, leaf);
        id
    }
}
