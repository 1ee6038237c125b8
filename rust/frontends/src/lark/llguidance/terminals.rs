//! The texts of what has no rule in it. Nothing looks around here, so each item is one expression.

use maskwright_grammar::{Builder, Expr, Exprs, with_stack};
use rustc_hash::FxHashMap;

use super::Extension;
use crate::lark::definitions::Definitions;
use crate::lark::syntax::{Item, ItemId, Name, Syntax};
use crate::regex::{self, Dialect, NodeId, Preference, Program, Tree};
use crate::source::{Fault, Place};

pub struct Terminals<'a, 'b> {
    pub syntax: &'b Syntax<'a>,
    pub definitions: &'b Definitions<'a>,
    program: Program<'b>,
    /// By definition. It is `None` while that is being read.
    known: FxHashMap<usize, Option<Expr>>,
}

impl<'a, 'b> Terminals<'a, 'b> {
    pub fn new(syntax: &'b Syntax<'a>, definitions: &'b Definitions<'a>, tree: &'b Tree) -> Self {
        Self { syntax, definitions, program: Program::new(tree), known: FxHashMap::default() }
    }

    pub fn is_used(&self, number: usize) -> bool {
        self.known.contains_key(&number)
    }

    /// The texts of any of `items`.
    pub fn any_of(&mut self, items: &[ItemId], builder: &mut Builder) -> Result<Expr, Fault> {
        let options = self.each(items, builder)?;
        Ok(builder.exprs.or(&options))
    }

    fn each(&mut self, items: &[ItemId], builder: &mut Builder) -> Result<Vec<Expr>, Fault> {
        items.iter().map(|&item| with_stack(|| self.texts(item, builder))).collect()
    }

    pub fn texts(&mut self, item: ItemId, builder: &mut Builder) -> Result<Expr, Fault> {
        builder.exprs.work.charge(24)?;
        let item = &self.syntax[item];
        let parts = self.each(item.parts(), builder)?;
        let exprs = &mut builder.exprs;
        Ok(match *item {
            Item::Pattern(pattern, ref place, _) => self.pattern(pattern, place.clone(), exprs)?,
            Item::Call(name, _) => self.named(name, builder)?,
            Item::Sequence(_) | Item::Group(_) | Item::Alias(..) => exprs.sequence(&parts),
            Item::Choice(_) => exprs.or(&parts),
            Item::Maybe(_) => exprs.optional(parts[0]),
            Item::Repeat { min, max, .. } => exprs.repeat(parts[0], min, max),
            Item::Extension(ref extension, ref place) => match *extension {
                Extension::Regex { pattern, flags } => {
                    regex::whole_texts(pattern, flags, Dialect::Rust, builder)
                        .map_err(|error| Fault::quoting(error, place.clone()))?
                }
                Extension::Substring(texts) => texts,
                Extension::And(_) => exprs.and(&parts),
                Extension::Not(_) => exprs.not(parts[0]),
                Extension::Nested(_) => return not_a_terminal("`%json` or `%lark`", place.clone()),
                Extension::Argument(..) | Extension::Condition(..) => {
                    return not_a_terminal("a parameter", place.clone());
                }
                Extension::Token(_) => return not_a_terminal("a special token", place.clone()),
            },
        })
    }

    fn pattern(&mut self, pattern: NodeId, place: Place, exprs: &mut Exprs) -> Result<Expr, Fault> {
        let texts = self.program.plain(pattern, Preference::None, exprs);
        texts.ok_or_else(|| {
            Fault::At(place, "look-around is not supported in a grammar for llguidance".into())
        })
    }

    fn named(&mut self, name: Name, builder: &mut Builder) -> Result<Expr, Fault> {
        let number = self.definitions.number(name)?;
        let entry = &self.definitions.entries[number];
        if !entry.is_terminal() {
            return not_a_terminal(&format!("the rule `{}`", name.text), name.place());
        }
        entry.refuse_declared()?;
        if let Some(&known) = self.known.get(&number) {
            let message = || format!("the terminal `{}` contains itself; make it a rule", name.text);
            return known.ok_or_else(|| Fault::At(name.place(), message()));
        }
        self.known.insert(number, None);
        let mut options = self.each(&entry.bodies, builder)?;
        if let Some(pattern) = entry.imported {
            options.push(self.pattern(pattern, name.place(), &mut builder.exprs)?);
        }
        let texts = builder.exprs.or(&options);
        self.known.insert(number, Some(texts));
        Ok(texts)
    }
}

/// The text of a literal.
pub fn only_text(texts: Expr, exprs: &Exprs) -> Option<String> {
    let mut words = exprs.as_words(texts)?.iter();
    String::from_utf8(words.next().filter(|_| words.len() == 0)?.into()).ok()
}

fn not_a_terminal<T>(what: &str, place: Place) -> Result<T, Fault> {
    let message = format!(
        "{what} is not supported here: a terminal, `&`, `~`, and a rule with `lazy`, `stop`, `suffix` or \
         `max_tokens` can hold only terminals"
    );
    Fault::at(place, message)
}
