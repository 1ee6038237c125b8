//! What each name means once `%import`, `%override` and `%extend` are applied.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use maskwright_grammar::{Limits, Work, with_stack};
use rustc_hash::FxHashMap;

use super::library;
use super::syntax::{Definition, ItemId, Module, Name, Statement, Syntax, names_in};
use crate::regex::{self, Flags, NodeId, Target, Tree};
use crate::source::{Cursor, Fault, Place};
use crate::warnings::Warnings;

#[derive(Default)]
pub struct Entry<'a> {
    pub name: Name<'a>,
    /// What Lark calls it: the name, with a prefix for each file that it comes through without being
    /// imported.
    pub full_name: Cow<'a, str>,
    pub parameters: Vec<&'a str>,
    /// The pattern of a built-in terminal.
    pub imported: Option<NodeId>,
    /// That terminal's module, and its name there.
    pub origin: Option<(&'a str, &'a str)>,
    /// Where `%declare` introduces it.
    pub declared: Option<Place>,
    /// The definition and its extensions, which are all alternatives.
    pub bodies: Vec<ItemId>,
    pub priority: i32,
    pub keeps_tokens: bool,
}

impl<'a> From<Definition<'a>> for Entry<'a> {
    fn from(Definition { name, parameters, body, priority, keeps_tokens }: Definition<'a>) -> Self {
        let parameters = parameters.iter().map(|parameter| parameter.text).collect();
        Self { name, parameters, bodies: vec![body], priority, keeps_tokens, ..Self::default() }
    }
}

/// How the names of an imported file look in the file that imports it.
struct Scope<'a> {
    outer: usize,
    prefix: String,
    aliases: HashMap<&'a str, &'a str>,
}

#[derive(Default)]
pub struct Definitions<'a> {
    /// Imports come first.
    pub entries: Vec<Entry<'a>>,
    pub ignored: Vec<(ItemId, Place)>,
    /// By full name.
    numbers: HashMap<Cow<'a, str>, usize>,
    scopes: FxHashMap<usize, Scope<'a>>,
    /// By scope and place: the names that still mean a terminal which has been overridden.
    bound: FxHashMap<(usize, usize), usize>,
}

impl<'a> Definitions<'a> {
    pub fn new(
        syntax: &Syntax<'a>,
        statements: Vec<Statement<'a>>,
        tree: &mut Tree,
        work: &mut Work,
    ) -> Result<Self, Fault> {
        let mut all = Self::default();
        all.load(syntax, statements, 0, tree, work)?;
        all.check(syntax)?;
        Ok(all)
    }

    pub fn find(&self, full_name: &str) -> Option<usize> {
        self.numbers.get(full_name).copied()
    }

    /// The index of the rule `start` in `entries`.
    pub fn start(&self, start: &str) -> Result<usize, Fault> {
        self.find(start).filter(|&number| !self.entries[number].is_terminal()).ok_or_else(|| {
            let first_rule = self.entries.iter().find(|entry| entry.name.scope == 0 && !entry.is_terminal());
            let message =
                format!("the grammar has no rule `{start}`; define it, or name another as `start=`");
            Fault::At(first_rule.map_or(0..0, |entry| entry.name.place()), message)
        })
    }

    /// The index of `name` in `entries`.
    pub fn number(&self, name: Name) -> Result<usize, Fault> {
        match self.bound.get(&(name.scope, name.at)).copied().or_else(|| self.find(&self.full_name(name))) {
            Some(number) => Ok(number),
            None if library::pattern("common", name.text).is_some() => {
                Fault::at(name.place(), format!("`{0}` is not defined; add `%import common.{0}`", name.text))
            }
            None => {
                let neighbours = self.entries.iter().filter(|entry| entry.name.scope == name.scope);
                Fault::undefined(name.text, name.place(), neighbours.map(|entry| entry.name.text))
            }
        }
    }

    pub fn full_name<'n>(&self, name: Name<'n>) -> Cow<'n, str>
    where
        'a: 'n,
    {
        let scopes =
            std::iter::successors(self.scopes.get(&name.scope), |scope| self.scopes.get(&scope.outer));
        scopes.fold(name.text.into(), |name: Cow<str>, Scope { prefix, aliases, .. }| {
            match (aliases.get(&*name), name.strip_prefix('_')) {
                (Some(&alias), _) => alias.into(),
                (None, Some(rest)) => format!("_{prefix}__{rest}").into(),
                (None, None) => format!("{prefix}__{name}").into(),
            }
        })
    }

    fn load(
        &mut self,
        syntax: &Syntax<'a>,
        mut statements: Vec<Statement<'a>>,
        scope: usize,
        tree: &mut Tree,
        work: &mut Work,
    ) -> Result<(), Fault> {
        statements
            .sort_by_key(|statement| !matches!(statement, Statement::Import { .. } | Statement::Module(_)));
        let mut imports = HashSet::new();
        for statement in statements {
            match statement {
                Statement::Import { module, name, alias }
                    if !imports.insert((module, name.text, alias.text)) => {}
                Statement::Import { module, name, alias } => self.import(module, name, alias, tree, work)?,
                Statement::Module(Module { path, scope: inner, aliases, statements }) => {
                    let texts = aliases.iter().map(|(name, alias)| (name.text, alias.text)).collect();
                    self.scopes.insert(
                        inner,
                        Scope { outer: scope, prefix: path.replace('.', "__"), aliases: texts },
                    );
                    with_stack(|| self.load(syntax, statements, inner, tree, work))?;
                    for (name, _) in aliases {
                        if self.find(&self.full_name(Name { scope: inner, ..name })).is_none() {
                            return Fault::at(
                                name.place(),
                                format!("`{path}` does not define `{}`", name.text),
                            );
                        }
                    }
                }
                Statement::Define(definition) => self.define(definition.into())?,
                Statement::Declare(name, place) => {
                    self.define(Entry { name, declared: Some(place), ..Entry::default() })?;
                }
                Statement::Override(definition) => self.replace(syntax, definition.into(), work)?,
                Statement::Extend(definition) => self.extend(definition.into())?,
                Statement::Ignore(item, place) if scope == 0 => self.ignored.push((item, place)),
                Statement::Ignore(..) => {}
            }
        }
        Ok(())
    }

    fn define(&mut self, entry: Entry<'a>) -> Result<(), Fault> {
        let full_name = self.full_name(entry.name);
        if self.numbers.insert(full_name.clone(), self.entries.len()).is_some() {
            let message = format!("`{full_name}` is defined twice; use `|`, `%extend` or `%override`");
            return Fault::at(entry.name.place(), message);
        }
        self.entries.push(Entry { full_name, ..entry });
        Ok(())
    }

    /// Lark writes out a file's terminals when it imports the file, so those keep the old meaning of a
    /// terminal.
    fn replace(&mut self, syntax: &Syntax<'a>, entry: Entry<'a>, work: &mut Work) -> Result<(), Fault> {
        let (number, scope) = (self.number(entry.name)?, entry.name.scope);
        let entry = Entry { full_name: self.full_name(entry.name), ..entry };
        let old = std::mem::replace(&mut self.entries[number], entry);
        if old.is_terminal() && old.name.scope != scope {
            work.charge(syntax.len() / 8)?;
            let imported =
                self.entries.iter().filter(|other| other.name.scope > scope && other.is_terminal());
            for name in imported.flat_map(|other| names_in(syntax, &other.bodies)) {
                if self.full_name(name) == old.full_name {
                    self.bound.entry((name.scope, name.at)).or_insert(self.entries.len());
                }
            }
            self.entries.push(old);
        }
        Ok(())
    }

    fn extend(&mut self, extension: Entry<'a>) -> Result<(), Fault> {
        let number = self.number(extension.name)?;
        let refusal = match &mut self.entries[number] {
            Entry { declared: Some(_), .. } => "what `%declare` introduces cannot be extended",
            entry if entry.parameters != extension.parameters => {
                "an extension must have the parameters of its template"
            }
            entry => {
                entry.bodies.extend(extension.bodies);
                return Ok(());
            }
        };
        Fault::at(extension.name.place(), refusal)
    }

    fn import(
        &mut self,
        module: &'a str,
        name: Name<'a>,
        alias: Name<'a>,
        tree: &mut Tree,
        work: &mut Work,
    ) -> Result<(), Fault> {
        let Some(pattern) = library::pattern(module, name.text) else {
            return Fault::at(name.place(), format!("`{module}` has no terminal `{}`", name.text));
        };
        let target = Target { tree, warnings: &mut Warnings::default(), work, limits: Limits::default() };
        let imported = Some(regex::parse_python(Cursor::new(&pattern), Flags::default(), target)?);
        self.define(Entry { name: alias, imported, origin: Some((module, name.text)), ..Entry::default() })
    }

    /// Checks all names in the grammar itself, also where no sentence reaches them, and those that they lead
    /// to.
    fn check(&self, syntax: &Syntax<'a>) -> Result<(), Fault> {
        let mut is_seen: Vec<_> = self.entries.iter().map(|entry| entry.name.scope == 0).collect();
        let ignored =
            Entry { bodies: self.ignored.iter().map(|ignored| ignored.0).collect(), ..Entry::default() };
        let mut unvisited = vec![(&ignored, true)];
        let own = self.entries.iter().rev().filter(|entry| entry.name.scope == 0);
        unvisited.extend(own.map(|entry| (entry, entry.is_terminal())));
        while let Some((entry, in_terminal)) = unvisited.pop() {
            for name in names_in(syntax, &entry.bodies) {
                if entry.parameters.contains(&name.text) {
                    continue;
                }
                let number = self.number(name)?;
                let called = &self.entries[number];
                if in_terminal && !called.is_terminal() {
                    let message = format!("`{}` is a rule, but only terminals can stand here", name.text);
                    return Fault::at(name.place(), message);
                }
                if !std::mem::replace(&mut is_seen[number], true) {
                    unvisited.push((called, called.is_terminal()));
                }
            }
        }
        Ok(())
    }
}

impl Entry<'_> {
    pub fn is_terminal(&self) -> bool {
        self.name.is_terminal() || self.imported.is_some()
    }

    /// For readings without a lexer, which alone could supply such a terminal.
    pub fn refuse_declared(&self) -> Result<(), Fault> {
        let Some(place) = self.declared.clone() else { return Ok(()) };
        let message = format!(
            "`%declare` is not supported without a lexer: `{}` matches no text; for indentation, pass \
             lexer=\"contextual\"",
            self.name.text
        );
        Fault::at(place, message)
    }
}
