//! Follows a grammar from its start: rules and instances of templates become terms, and terminals patterns.

use std::cmp::Reverse;
use std::collections::HashMap;

use maskwright_grammar::{UNBOUNDED, Work, with_stack};
use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Entry};
use super::syntax::{Item, ItemId, Name, Syntax};
use crate::regex::{Node, NodeId, Tree};
use crate::rules::{TermId, Terms};
use crate::source::{Fault, Place};
use crate::warnings::{Named, Warnings};

/// A terminal that rules use, and the rule that stands in for it until its context is known.
pub struct Use {
    pub pattern: NodeId,
    pub place: Place,
    pub term: TermId,
}

#[derive(Default)]
pub struct Expanded<'a> {
    pub terms: Terms,
    /// The start comes first.
    pub rules: Vec<Named<'a>>,
    pub uses: Vec<Use>,
    pub ignored: Vec<(NodeId, Place)>,
    pub loops: FxHashMap<TermId, Place>,
}

/// What a parameter stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Term(TermId),
    Template(usize),
}

/// A definition, by its number, with a value for each of its parameters.
type Instance = (usize, Vec<Value>);

#[derive(Clone, Copy)]
enum Visit {
    Never,
    Begun,
    Finished(NodeId),
}

struct Expander<'a, 'b> {
    syntax: &'b Syntax<'a>,
    definitions: &'b Definitions<'a>,
    tree: &'b mut Tree,
    work: &'b mut Work,
    out: Expanded<'a>,
    /// By definition. Rules are only ever begun.
    visits: Vec<Visit>,
    instances: FxHashMap<Instance, TermId>,
    unwritten: Vec<(Instance, TermId)>,
    by_pattern: FxHashMap<NodeId, TermId>,
    by_text: HashMap<String, TermId>,
}

pub fn expand<'a>(
    syntax: &Syntax<'a>,
    definitions: &Definitions<'a>,
    start: &str,
    tree: &mut Tree,
    warnings: &mut Warnings,
    work: &mut Work,
) -> Result<Expanded<'a>, Fault> {
    let entries = &definitions.entries;
    let start = definitions.start(start)?;
    let mut expander = Expander {
        syntax,
        definitions,
        tree,
        work,
        out: Expanded::default(),
        visits: vec![Visit::Never; entries.len()],
        instances: FxHashMap::default(),
        unwritten: Vec::new(),
        by_pattern: FxHashMap::default(),
        by_text: HashMap::new(),
    };
    expander.instance((start, Vec::new()), entries[start].name)?;
    while let Some((instance, rule)) = expander.unwritten.pop() {
        let bodies = expander.terms(&entries[instance.0].bodies, &instance)?;
        let body = expander.out.terms.choice(bodies);
        expander.out.terms.define(rule, body);
    }
    for (item, place) in &definitions.ignored {
        let pattern = expander.pattern(*item)?;
        expander.out.ignored.push((pattern, place.clone()));
    }
    for (entry, visit) in entries.iter().zip(&expander.visits) {
        if matches!(visit, Visit::Never) && entry.imported.is_none() && entry.declared.is_none() {
            warnings.unused(entry.name.text, entry.name.place());
        }
    }
    Ok(expander.out)
}

impl Expander<'_, '_> {
    fn instance(&mut self, instance: Instance, call: Name) -> Result<TermId, Fault> {
        if let Some(&known) = self.instances.get(&instance) {
            return Ok(known);
        }
        let Entry { name, parameters, .. } = &self.definitions.entries[instance.0];
        if parameters.len() != instance.1.len() {
            let (wanted, given) = (parameters.len(), instance.1.len());
            return Fault::at(
                call.place(),
                format!("`{}` takes {wanted} argument(s), not {given}", name.text),
            );
        }
        self.work.charge(32)?;
        self.definitions.entries[instance.0].refuse_declared()?;
        let term = self.out.terms.declare();
        self.visits[instance.0] = Visit::Begun;
        self.out.rules.push(Named { name: name.text, place: name.place(), term });
        self.instances.insert(instance.clone(), term);
        self.unwritten.push((instance, term));
        Ok(term)
    }

    fn terms(&mut self, items: &[ItemId], within: &Instance) -> Result<Vec<TermId>, Fault> {
        items.iter().map(|&item| self.term(item, within)).collect()
    }

    fn term(&mut self, item: ItemId, within: &Instance) -> Result<TermId, Fault> {
        match (with_stack(|| self.value(item, within))?, &self.syntax[item]) {
            (Value::Term(term), _) => Ok(term),
            (Value::Template(number), Item::Call(name, _)) => self.instance((number, Vec::new()), *name),
            (Value::Template(_), _) => unreachable!("only a name stands for a template"),
        }
    }

    fn value(&mut self, item: ItemId, within: &Instance) -> Result<Value, Fault> {
        self.work.charge(4 + within.1.len())?;
        Ok(Value::Term(match self.syntax[item] {
            Item::Pattern(pattern, ref place, _) => self.use_terminal(pattern, place.clone()),
            Item::Call(name, ref arguments) => return self.call(name, arguments, within),
            Item::Sequence(ref parts) => {
                let parts = self.terms(parts, within)?;
                self.out.terms.sequence(parts)
            }
            Item::Choice(ref options) => {
                let options = self.terms(options, within)?;
                self.out.terms.choice(options)
            }
            Item::Repeat { body, min, max, ref place } => {
                let body = self.term(body, within)?;
                let rounds = self.out.terms.repeat(body, min, max);
                self.out.loops.extend((max == UNBOUNDED).then(|| (rounds, place.clone())));
                rounds
            }
            Item::Group(body) | Item::Alias(body, _) => self.term(body, within)?,
            Item::Maybe(body) => {
                let body = self.term(body, within)?;
                self.out.terms.repeat(body, 0, 1)
            }
            Item::Extension(..) => unreachable!("llguidance's grammars are lowered elsewhere"),
        }))
    }

    fn call(&mut self, name: Name, arguments: &[ItemId], within: &Instance) -> Result<Value, Fault> {
        let entries = &self.definitions.entries;
        let parameter = entries[within.0].parameters.iter().position(|&parameter| parameter == name.text);
        let number = match parameter.map(|index| within.1[index]) {
            Some(value) if arguments.is_empty() => return Ok(value),
            Some(Value::Template(number)) => number,
            Some(Value::Term(_)) => {
                return Fault::at(name.place(), format!("`{}` is not a template", name.text));
            }
            None => self.definitions.number(name)?,
        };
        if entries[number].is_terminal() && arguments.is_empty() {
            let pattern = self.terminal(name)?;
            return Ok(Value::Term(self.use_terminal(pattern, entries[number].name.place())));
        }
        if arguments.is_empty() && !entries[number].parameters.is_empty() {
            return Ok(Value::Template(number));
        }
        let values = arguments.iter().map(|&argument| with_stack(|| self.value(argument, within)));
        let instance = (number, values.collect::<Result<_, _>>()?);
        self.instance(instance, name).map(Value::Term)
    }

    fn use_terminal(&mut self, pattern: NodeId, place: Place) -> TermId {
        *self.by_pattern.entry(pattern).or_insert_with(|| {
            let mut declare = || {
                let term = self.out.terms.declare();
                self.out.uses.push(Use { pattern, place: place.clone(), term });
                term
            };
            match &self.tree[pattern] {
                Node::Literal(text) => *self.by_text.entry(text.clone()).or_insert_with(declare),
                _ => declare(),
            }
        })
    }

    fn terminal(&mut self, name: Name) -> Result<NodeId, Fault> {
        let number = self.definitions.number(name)?;
        match std::mem::replace(&mut self.visits[number], Visit::Begun) {
            Visit::Never => {}
            Visit::Begun => {
                return Fault::at(
                    name.place(),
                    format!("the terminal `{}` contains itself; make it a rule", name.text),
                );
            }
            Visit::Finished(pattern) => {
                self.visits[number] = Visit::Finished(pattern);
                return Ok(pattern);
            }
        }
        let entry = &self.definitions.entries[number];
        entry.refuse_declared()?;
        let mut options = self.patterns(&entry.bodies)?;
        options.extend(entry.imported);
        let pattern = self.longest_first(options);
        self.visits[number] = Visit::Finished(pattern);
        Ok(pattern)
    }

    fn patterns(&mut self, items: &[ItemId]) -> Result<Vec<NodeId>, Fault> {
        items.iter().map(|&item| self.pattern(item)).collect()
    }

    fn pattern(&mut self, item: ItemId) -> Result<NodeId, Fault> {
        self.work.charge(24)?;
        with_stack(|| {
            let node = match self.syntax[item] {
                Item::Pattern(pattern, ..) => return Ok(pattern),
                Item::Call(name, _) => return self.terminal(name),
                Item::Choice(ref options) => {
                    return self.patterns(options).map(|options| self.longest_first(options));
                }
                Item::Sequence(ref parts) => Node::Sequence(self.patterns(parts)?),
                Item::Repeat { body, min, max, .. } => {
                    Node::Repeat { body: self.pattern(body)?, min, max, lazy: false }
                }
                Item::Group(body) | Item::Alias(body, _) => return self.pattern(body),
                Item::Maybe(body) => Node::Repeat { body: self.pattern(body)?, min: 0, max: 1, lazy: false },
                Item::Extension(..) => unreachable!("llguidance's grammars are lowered elsewhere"),
            };
            Ok(self.tree.add(node))
        })
    }

    /// A choice in the order in which Lark tries it.
    fn longest_first(&mut self, mut options: Vec<NodeId>) -> NodeId {
        options.sort_by_key(|&option| {
            Reverse((self.tree.facts(option).max_width, self.tree.facts(option).min_width))
        });
        self.tree.add(Node::Choice(options))
    }
}
