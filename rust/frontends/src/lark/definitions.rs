//! What each name means once `%import`, `%override` and `%extend` are applied.

use std::collections::{HashMap, HashSet};

use maskwright_grammar::{Limits, Work, with_stack};

use super::library;
use super::syntax::{Definition, Item, ItemId, Name, Statement, Syntax};
use crate::regex::{self, Flags, NodeId, Target, Tree};
use crate::source::{Cursor, Fault, Place};
use crate::warnings::Warnings;

pub struct Entry<'a> {
    pub name: Name<'a>,
    pub parameters: Vec<&'a str>,
    pub imported: Option<NodeId>,
    /// The definition and its extensions, which are all alternatives.
    pub bodies: Vec<ItemId>,
}

impl<'a> From<Definition<'a>> for Entry<'a> {
    fn from(Definition { name, parameters, body }: Definition<'a>) -> Self {
        let parameters = parameters.iter().map(|parameter| parameter.text).collect();
        Self { name, parameters, imported: None, bodies: vec![body] }
    }
}

#[derive(Default)]
pub struct Definitions<'a> {
    pub entries: Vec<Entry<'a>>,
    pub ignored: Vec<(ItemId, Place)>,
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Definitions<'a> {
    pub fn new(
        syntax: &Syntax<'a>,
        mut statements: Vec<Statement<'a>>,
        tree: &mut Tree,
        work: &mut Work,
    ) -> Result<Self, Fault> {
        let mut all = Self::default();
        statements.sort_by_key(|statement| !matches!(statement, Statement::Import { .. }));
        let mut imports = HashSet::new();
        for statement in statements {
            match statement {
                Statement::Import { module, name, alias }
                    if !imports.insert((module, name.text, alias.text)) => {}
                Statement::Import { module, name, alias } => all.import(module, name, alias, tree, work)?,
                Statement::Define(definition) => all.define(definition.into())?,
                Statement::Override(definition) => {
                    let number = all.number(definition.name)?;
                    all.entries[number] = definition.into();
                }
                Statement::Extend(definition) => all.extend(definition.into())?,
                Statement::Ignore(item, place) => all.ignored.push((item, place)),
            }
        }
        for entry in &all.entries {
            for &body in &entry.bodies {
                all.check(syntax, body, &entry.parameters, entry.name.is_terminal())?;
            }
        }
        all.ignored.iter().try_for_each(|&(item, _)| all.check(syntax, item, &[], true))?;
        Ok(all)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    /// The index of `name` in `entries`.
    pub fn number(&self, name: Name) -> Result<usize, Fault> {
        match self.find(name.text) {
            Some(number) => Ok(number),
            None if library::pattern("common", name.text).is_some() => {
                Fault::at(name.place(), format!("`{0}` is not defined; add `%import common.{0}`", name.text))
            }
            None => {
                Fault::undefined(name.text, name.place(), self.entries.iter().map(|entry| entry.name.text))
            }
        }
    }

    fn define(&mut self, entry: Entry<'a>) -> Result<(), Fault> {
        if self.numbers.insert(entry.name.text, self.entries.len()).is_some() {
            let message =
                format!("`{}` is defined twice; use `|`, `%extend` or `%override`", entry.name.text);
            return Fault::at(entry.name.place(), message);
        }
        self.entries.push(entry);
        Ok(())
    }

    fn extend(&mut self, extension: Entry<'a>) -> Result<(), Fault> {
        let number = self.number(extension.name)?;
        if self.entries[number].parameters != extension.parameters {
            return Fault::at(
                extension.name.place(),
                "an extension must have the parameters of its template",
            );
        }
        self.entries[number].bodies.extend(extension.bodies);
        Ok(())
    }

    fn import(
        &mut self,
        module: &str,
        name: Name,
        alias: Name<'a>,
        tree: &mut Tree,
        work: &mut Work,
    ) -> Result<(), Fault> {
        let Some(pattern) = library::pattern(module, name.text) else {
            return Fault::at(name.place(), format!("`{module}` has no terminal `{}`", name.text));
        };
        let target = Target { tree, warnings: &mut Warnings::default(), work, limits: Limits::default() };
        let node = regex::parse_python(Cursor::new(&pattern), Flags::default(), target)?;
        self.define(Entry { name: alias, parameters: Vec::new(), imported: Some(node), bodies: Vec::new() })
    }

    /// Checks the names in `item`, also where no sentence reaches it.
    fn check(
        &self,
        syntax: &Syntax,
        item: ItemId,
        parameters: &[&str],
        in_terminal: bool,
    ) -> Result<(), Fault> {
        let parts = match &syntax[item] {
            Item::Pattern(..) => &[][..],
            Item::Call(name, arguments) => {
                if !parameters.contains(&name.text)
                    && !self.entries[self.number(*name)?].is_terminal()
                    && in_terminal
                {
                    return Fault::at(
                        name.place(),
                        format!("`{}` is a rule, but only terminals can stand here", name.text),
                    );
                }
                arguments
            }
            Item::Sequence(parts) | Item::Choice(parts) => parts,
            Item::Repeat { body, .. } => std::slice::from_ref(body),
        };
        with_stack(|| parts.iter().try_for_each(|&part| self.check(syntax, part, parameters, in_terminal)))
    }
}

impl Entry<'_> {
    pub fn is_terminal(&self) -> bool {
        self.name.is_terminal() || self.imported.is_some()
    }
}
