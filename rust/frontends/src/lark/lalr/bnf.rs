//! From definitions to the plain productions that Lark builds its table from.

use std::cmp::Reverse;

use maskwright_grammar::{Limits, Work, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shapes::{Shape, ShapeId, Shapes, Site};
use super::terminals::{Terminals, options_of};
use crate::lark::definitions::{Definitions, Entry};
use crate::lark::syntax::{Item, ItemId, Name, Syntax, names_in};
use crate::source::{Fault, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Terminal(u32),
    Rule(u32),
}

pub struct Rule {
    /// How messages name it.
    pub shown: String,
    pub place: Place,
    pub priority: i32,
}

/// The first rule, and its one production, stand for the whole text.
pub struct Bnf {
    pub rules: Vec<Rule>,
    pub productions: Vec<(u32, Vec<Symbol>)>,
}

/// What a name stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Symbol(Symbol),
    Template(usize),
}

/// A meaning, and whether Lark's trees show it. Only what they show gets a placeholder in `[...]`.
type Value = (Meaning, bool);

/// A definition with a value for each of its parameters.
#[derive(Clone)]
struct Instance {
    entry: usize,
    arguments: Vec<Value>,
    rule: u32,
}

struct Expander<'a, 'b> {
    syntax: &'b Syntax<'a>,
    definitions: &'b Definitions<'a>,
    work: &'b mut Work,
    terminals: Terminals,
    bnf: Bnf,
    shapes: Shapes,
    instances: Vec<Instance>,
    rule_numbers: FxHashMap<(usize, Vec<Meaning>), u32>,
    /// The names and patterns of the instance in hand.
    values: FxHashMap<ItemId, Value>,
}

pub fn expand(
    syntax: &Syntax,
    definitions: &Definitions,
    start: usize,
    limits: Limits,
    work: &mut Work,
) -> Result<(Bnf, Terminals), Fault> {
    let entries = kept_entries(syntax, definitions)?;
    let terminals = Terminals::new(syntax, definitions, &entries, limits, work)?;
    let start_name = definitions.entries[start].name;
    let root = Rule { shown: "the whole text".into(), place: start_name.place(), priority: 0 };
    let bnf = Bnf { rules: vec![root], productions: Vec::new() };
    let (shapes, instances, rule_numbers, values) = Default::default();
    let mut expander =
        Expander { syntax, definitions, work, terminals, bnf, shapes, instances, rule_numbers, values };
    for number in entries {
        let entry = &definitions.entries[number];
        if !entry.is_terminal() && entry.parameters.is_empty() {
            expander.instance(number, Vec::new(), entry.name)?;
        }
    }
    let start = expander.instance(start, Vec::new(), start_name)?;
    expander.bnf.productions.push((0, vec![start]));
    let mut written = 0;
    while let Some(instance) = expander.instances.get(written).cloned() {
        expander.write(&instance)?;
        written += 1;
    }
    for (rule, body) in std::mem::take(&mut expander.shapes.helper_bodies) {
        expander.add_productions(rule, &[(body, None)])?;
    }
    expander.bnf.drop_unused_rules();
    Ok((expander.bnf, expander.terminals))
}

/// The grammar's own definitions, those that it imports, and those that their rules use.
fn kept_entries(syntax: &Syntax, definitions: &Definitions) -> Result<Vec<usize>, Fault> {
    let entries = &definitions.entries;
    let is_named = |number: usize, entry: &Entry| {
        (entry.name.scope == 0 || !entry.full_name.contains("__"))
            && definitions.find(&entry.full_name) == Some(number)
    };
    let mut kept: Vec<_> = (0..entries.len()).filter(|&number| is_named(number, &entries[number])).collect();
    let mut seen = FxHashSet::from_iter(kept.iter().copied());
    let mut visited = 0;
    while let Some(entry) = kept.get(visited).map(|&number| &entries[number]) {
        for name in names_in(syntax, if entry.is_terminal() { &[] } else { &entry.bodies }) {
            if !entry.parameters.contains(&name.text) {
                kept.extend(Some(definitions.number(name)?).filter(|&number| seen.insert(number)));
            }
        }
        visited += 1;
    }
    kept.sort_unstable();
    Ok(kept)
}

impl<'a> Expander<'a, '_> {
    fn instance(&mut self, entry: usize, arguments: Vec<Value>, call: Name) -> Result<Symbol, Fault> {
        let Entry { name, parameters, priority, declared, .. } = &self.definitions.entries[entry];
        if declared.is_some() {
            return Fault::at(name.place(), "`%declare` takes terminals, whose names are in upper case");
        }
        if parameters.len() != arguments.len() {
            let (wanted, given) = (parameters.len(), arguments.len());
            return Fault::at(
                call.place(),
                format!("`{}` takes {wanted} argument(s), not {given}", name.text),
            );
        }
        self.work.charge(32)?;
        let key = (entry, arguments.iter().map(|argument| argument.0).collect());
        Ok(Symbol::Rule(*self.rule_numbers.entry(key).or_insert_with(|| {
            let rule = self.bnf.rules.len() as u32;
            self.bnf.rules.push(Rule {
                shown: format!("`{}`", name.text),
                place: name.place(),
                priority: *priority,
            });
            self.instances.push(Instance { entry, arguments, rule });
            rule
        })))
    }

    fn write(&mut self, instance: &Instance) -> Result<(), Fault> {
        let bodies = &self.definitions.entries[instance.entry].bodies;
        // Lark numbers unnamed terminals, and then instances of templates, from the deepest level of its tree up.
        let mut leaves = Vec::new();
        for (index, body) in bodies.iter().enumerate().rev() {
            self.find_leaves(body, usize::from(index > 0), &mut leaves);
        }
        leaves.sort_by_key(|&(depth, item)| (matches!(self.syntax[item], Item::Call(..)), Reverse(depth)));
        for (_, item) in leaves {
            let value = self.value(item, instance)?;
            self.values.insert(item, value);
        }
        let mut options = Vec::new();
        for &option in bodies.iter().flat_map(|body| options_of(self.syntax, body)) {
            let alias = if let Item::Alias(_, alias) = self.syntax[option] { Some(alias.text) } else { None };
            options.push((self.sequence(option, instance)?.0, alias));
        }
        self.add_productions(instance.rule, &options)
    }

    /// Lists the names and patterns in a choice, from left to right, each with its depth in Lark's tree.
    fn find_leaves(&self, choice: &ItemId, depth: usize, leaves: &mut Vec<(usize, ItemId)>) {
        for option in options_of(self.syntax, choice) {
            let depth = depth + 2 + usize::from(matches!(self.syntax[*option], Item::Alias(..)));
            parts_of(self.syntax, option)
                .iter()
                .for_each(|&part| self.find_leaves_in_part(part, depth, leaves));
        }
    }

    fn find_leaves_in_part(&self, part: ItemId, depth: usize, leaves: &mut Vec<(usize, ItemId)>) {
        with_stack(|| match &self.syntax[part] {
            Item::Group(body) => self.find_leaves(body, depth, leaves),
            Item::Maybe(body) => self.find_leaves(body, depth + 1, leaves),
            other => {
                leaves.extend((!matches!(other, Item::Repeat { .. })).then_some((depth, part)));
                other.parts().iter().for_each(|&inner| self.find_leaves_in_part(inner, depth + 1, leaves));
            }
        })
    }

    fn value(&mut self, item: ItemId, within: &Instance) -> Result<Value, Fault> {
        self.work.charge(8)?;
        let (name, arguments) = match self.syntax[item] {
            Item::Pattern(_, ref place, spelling) => {
                let terminal = self.terminals.spelled(spelling, place)?;
                let pattern = self.terminals.all[terminal as usize].pattern.as_ref();
                return Ok((
                    Meaning::Symbol(Symbol::Terminal(terminal)),
                    pattern.is_some_and(|own| !own.is_string),
                ));
            }
            Item::Call(name, ref arguments) => (name, arguments),
            _ => {
                return Fault::at(
                    self.bnf.rules[within.rule as usize].place.clone(),
                    "Lark does not read this rule",
                );
            }
        };
        let entries = &self.definitions.entries;
        let parameter = entries[within.entry].parameters.iter().position(|&parameter| parameter == name.text);
        let number = match parameter.map(|index| within.arguments[index]) {
            Some(value) if arguments.is_empty() => return Ok(value),
            Some((Meaning::Template(number), _)) => number,
            Some(_) => return Fault::at(name.place(), format!("`{}` is not a template", name.text)),
            None => self.definitions.number(name)?,
        };
        let meaning = match self.terminals.by_entry.get(&number) {
            Some(&terminal) if arguments.is_empty() => Meaning::Symbol(Symbol::Terminal(terminal)),
            _ if arguments.is_empty() && !entries[number].parameters.is_empty() => Meaning::Template(number),
            _ => {
                let arguments = arguments.iter().map(|argument| self.values[argument]).collect();
                Meaning::Symbol(self.instance(number, arguments, name)?)
            }
        };
        Ok((meaning, !entries[number].full_name.starts_with('_')))
    }

    /// This and the next two give a shape, and the most children that it has in Lark's trees.
    fn choice(&mut self, choice: &ItemId, within: &Instance) -> Result<(ShapeId, u32), Fault> {
        let options = options_of(self.syntax, choice).iter().map(|&option| self.sequence(option, within));
        let (shapes, sizes): (_, Vec<u32>) = options.collect::<Result<_, _>>()?;
        Ok((self.shapes.add(Shape::Choice(shapes)), sizes.into_iter().max().unwrap_or(0)))
    }

    fn sequence(&mut self, option: ItemId, within: &Instance) -> Result<(ShapeId, u32), Fault> {
        let parts = parts_of(self.syntax, &option).iter().map(|&part| with_stack(|| self.part(part, within)));
        let (shapes, sizes): (_, Vec<u32>) = parts.collect::<Result<_, _>>()?;
        Ok((self.shapes.add(Shape::Sequence(shapes)), sizes.into_iter().fold(0, u32::saturating_add)))
    }

    fn part(&mut self, part: ItemId, within: &Instance) -> Result<(ShapeId, u32), Fault> {
        match &self.syntax[part] {
            Item::Group(body) => self.choice(body, within),
            Item::Maybe(body) => {
                let (body, size) = self.choice(body, within)?;
                self.work.charge(size as usize)?;
                Ok((self.shapes.optional(body, size), size))
            }
            &Item::Repeat { body, min, max, ref place } => {
                let (body, size) = self.part(body, within)?;
                self.work.charge(16 + max.min(64).pow(2) as usize / 16)?;
                let site = &mut Site { rules: &mut self.bnf.rules, owner: within.rule, place };
                let (shape, copies) = self.shapes.repeat(body, min, max, site);
                Ok((shape, size.saturating_mul(copies)))
            }
            _ => {
                let (symbol, is_shown) = match self.values[&part] {
                    (Meaning::Symbol(symbol), is_shown) => (symbol, is_shown),
                    (Meaning::Template(entry), _) => {
                        (self.instance(entry, Vec::new(), names_in(self.syntax, &[part])[0])?, false)
                    }
                };
                let is_kept = matches!(symbol, Symbol::Terminal(_))
                    && self.definitions.entries[within.entry].keeps_tokens;
                Ok((self.shapes.add(Shape::Leaf(Some(symbol))), u32::from(is_shown || is_kept)))
            }
        }
    }

    /// `options` are shapes, each with its alias.
    fn add_productions(&mut self, rule: u32, options: &[(ShapeId, Option<&'a str>)]) -> Result<(), Fault> {
        let mut spellings = FxHashMap::default();
        for &(shape, alias) in options {
            for leaves in self.shapes.alternatives(shape, self.work)? {
                let symbols: Vec<_> = leaves.iter().flatten().copied().collect();
                match spellings.insert(symbols.clone(), (leaves.clone(), alias)) {
                    None => self.bnf.productions.push((rule, symbols)),
                    Some(earlier) if symbols.is_empty() || earlier == (leaves, alias) => {}
                    Some(_) => {
                        let Rule { shown, place, .. } = &self.bnf.rules[rule as usize];
                        let twice = self.bnf.show(&symbols, &self.terminals);
                        let message = format!(
                            "{shown} has the alternative {twice} twice, with different trees, which Lark refuses"
                        );
                        return Fault::at(place.clone(), message);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The parts of one option of a choice.
fn parts_of<'a>(syntax: &'a Syntax, option: &'a ItemId) -> &'a [ItemId] {
    match &syntax[*option] {
        Item::Alias(body, _) => parts_of(syntax, body),
        Item::Sequence(parts) => parts,
        _ => std::slice::from_ref(option),
    }
}

impl Bnf {
    pub fn show(&self, symbols: &[Symbol], terminals: &Terminals) -> String {
        let shown = symbols.iter().map(|symbol| match *symbol {
            Symbol::Terminal(terminal) => terminals.all[terminal as usize].shown.as_str(),
            Symbol::Rule(rule) => &self.rules[rule as usize].shown,
        });
        if symbols.is_empty() {
            "nothing".into()
        } else {
            Vec::from_iter(shown).join(" ").replace("` `", " ")
        }
    }

    /// By rule: the numbers of its productions.
    pub fn by_rule(&self) -> Vec<Vec<u32>> {
        let mut by_rule = vec![Vec::new(); self.rules.len()];
        (0..).zip(&self.productions).for_each(|(number, (rule, _))| by_rule[*rule as usize].push(number));
        by_rule
    }

    /// Rules that use each other stay, even if the start leads to none of them. So do their terminals.
    fn drop_unused_rules(&mut self) {
        let others = |(owner, symbols): &(u32, Vec<Symbol>)| -> Vec<usize> {
            let rules = symbols
                .iter()
                .filter_map(|&symbol| if let Symbol::Rule(rule) = symbol { Some(rule) } else { None });
            rules.filter(|rule| rule != owner).map(|rule| rule as usize).collect()
        };
        let (by_rule, mut uses) = (self.by_rule(), vec![0; self.rules.len()]);
        uses[0] = 1;
        self.productions.iter().flat_map(others).for_each(|rule| uses[rule] += 1);
        let mut unused: Vec<_> = (0..uses.len()).filter(|&rule| uses[rule] == 0).collect();
        while let Some(rule) = unused.pop() {
            for other in by_rule[rule].iter().flat_map(|&number| others(&self.productions[number as usize])) {
                uses[other] -= 1;
                unused.extend((uses[other] == 0).then_some(other));
            }
        }
        self.productions.retain(|production| uses[production.0 as usize] > 0);
    }
}
