//! A grammar's terminals with the names that Lark gives them, which break ties in the lexer's order.

use std::collections::HashMap;

use maskwright_grammar::{Limits, UNBOUNDED, Work, with_stack};
use rustc_hash::FxHashMap;

use super::pattern::{Pattern, Reader};
use crate::lark::definitions::Definitions;
use crate::lark::syntax::{Item, ItemId, Name, Syntax};
use crate::source::{Fault, Place};

/// What Lark calls a string that no terminal defines.
const PUNCTUATION: &str = ". DOT , COMMA : COLON ; SEMICOLON + PLUS - MINUS * STAR / SLASH \\ BACKSLASH | VBAR \
    ? QMARK ! BANG @ AT # HASH $ DOLLAR % PERCENT ^ CIRCUMFLEX & AMPERSAND _ UNDERSCORE < LESSTHAN > MORETHAN \
    = EQUAL \" DBLQUOTE ' QUOTE ` BACKQUOTE ~ TILDE ( LPAR ) RPAR { LBRACE } RBRACE [ LSQB ] RSQB";
const BLANKS: [(&str, &str); 4] = [("\n", "NEWLINE"), ("\r\n", "CRLF"), ("\t", "TAB"), (" ", "SPACE")];

pub struct Terminal {
    pub name: String,
    /// How the grammar writes it.
    pub shown: String,
    /// `None` if it is only declared.
    pub pattern: Option<Pattern>,
    pub priority: i32,
    pub is_ignored: bool,
    pub place: Place,
}

/// The first stands for the end of the text.
pub struct Terminals {
    pub all: Vec<Terminal>,
    by_name: HashMap<String, u32>,
    by_pattern: HashMap<Pattern, u32>,
    pub by_entry: FxHashMap<usize, u32>,
    unnamed: usize,
}

impl Terminals {
    /// Those of `entries`, and the ignored ones.
    pub fn new(
        syntax: &Syntax,
        definitions: &Definitions,
        entries: &[usize],
        limits: Limits,
        work: &mut Work,
    ) -> Result<Self, Fault> {
        let (all, by_name, by_pattern, by_entry) = Default::default();
        let mut terminals = Self { all, by_name, by_pattern, by_entry, unnamed: 0 };
        terminals.add("$END".into(), "the end of the text", None, 0..0);
        let reader = Reader { place: 0..0, limits, work };
        let mut writer = Writer { syntax, definitions, reader, patterns: FxHashMap::default() };
        for &number in entries.iter().filter(|&&number| definitions.entries[number].is_terminal()) {
            let entry = &definitions.entries[number];
            let pattern =
                if entry.declared.is_some() { None } else { Some(writer.entry(number, entry.name)?) };
            let shown = format!("`{}`", entry.name.text);
            let terminal = terminals.add(entry.full_name.to_string(), &shown, pattern, entry.name.place());
            terminals.all[terminal as usize].priority = entry.priority;
            terminals.by_entry.insert(number, terminal);
        }
        for (index, (item, place)) in definitions.ignored.iter().enumerate() {
            let terminal = match syntax[*item] {
                Item::Call(name, _) => {
                    writer.terminal(name)?;
                    terminals.by_entry[&definitions.number(name)?]
                }
                _ => {
                    writer.reader.place = place.clone();
                    let pattern = writer.item(*item)?;
                    // Of two terminals with one pattern, the later in the text is the one that rules mean.
                    let later = terminals.by_pattern.get(&pattern).copied();
                    let later =
                        later.filter(|&other| terminals.all[other as usize].place.start > place.start);
                    let name = format!("__IGNORE_{index}");
                    let terminal = terminals.add(name, "ignored text", Some(pattern.clone()), place.clone());
                    terminals.by_pattern.extend(later.map(|later| (pattern, later)));
                    terminal
                }
            };
            terminals.all[terminal as usize].is_ignored = true;
        }
        Ok(terminals)
    }

    fn add(&mut self, name: String, shown: &str, pattern: Option<Pattern>, place: Place) -> u32 {
        let number = self.all.len() as u32;
        self.by_name.insert(name.clone(), number);
        self.by_pattern.extend(pattern.clone().map(|pattern| (pattern, number)));
        self.all.push(Terminal { name, shown: shown.into(), pattern, priority: 0, is_ignored: false, place });
        number
    }

    pub fn named(&self, name: &str) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    pub fn with_pattern(&self, pattern: &Pattern) -> Option<u32> {
        self.by_pattern.get(pattern).copied()
    }

    /// The terminal for a string, a range or a regular expression in a rule.
    pub fn spelled(&mut self, spelling: &str, place: &Place) -> Result<u32, Fault> {
        let pattern = nonempty(spelling, place)?;
        if let Some(known) = self.with_pattern(&pattern) {
            return Ok(known);
        }
        let name =
            Some(&pattern).filter(|pattern| pattern.is_string).and_then(|pattern| name_for(&pattern.value));
        let name = name.filter(|name| !self.by_name.contains_key(name)).unwrap_or_else(|| {
            self.unnamed += 1;
            format!("__ANON_{}", self.unnamed - 1)
        });
        Ok(self.add(name, &format!("`{spelling}`"), Some(pattern), place.clone()))
    }
}

fn nonempty(spelling: &str, place: &Place) -> Result<Pattern, Fault> {
    let pattern = Pattern::spelled(spelling);
    if pattern.value.is_empty() {
        Fault::at(place.clone(), "Lark allows no empty string")
    } else {
        Ok(pattern)
    }
}

fn name_for(text: &str) -> Option<String> {
    let words: Vec<_> = PUNCTUATION.split(' ').collect();
    let mut known = words.chunks(2).map(|pair| (pair[0], pair[1])).chain(BLANKS);
    let is_identifier = text.starts_with(|first: char| first == '_' || first.is_alphabetic())
        && text.chars().all(|character| character == '_' || character.is_alphanumeric());
    known
        .find(|known| known.0 == text)
        .map(|known| known.1.into())
        .or(is_identifier.then(|| text.to_uppercase()))
}

/// Writes out the definitions of terminals.
struct Writer<'a, 'b> {
    syntax: &'b Syntax<'a>,
    definitions: &'b Definitions<'a>,
    reader: Reader<'b>,
    /// By entry. `None` while it is being written.
    patterns: FxHashMap<usize, Option<Pattern>>,
}

impl Writer<'_, '_> {
    fn terminal(&mut self, name: Name) -> Result<Pattern, Fault> {
        self.entry(self.definitions.number(name)?, name)
    }

    fn entry(&mut self, number: usize, call: Name) -> Result<Pattern, Fault> {
        let entry = &self.definitions.entries[number];
        let refuse = |fault| Fault::at(call.place(), format!("the terminal `{}` {fault}", call.text));
        match self.patterns.insert(number, None) {
            _ if entry.declared.is_some() => return refuse("is only declared, and has no text"),
            Some(None) => return refuse("contains itself; make it a rule"),
            Some(Some(known)) => {
                self.patterns.insert(number, Some(known.clone()));
                return Ok(known);
            }
            None => {}
        }
        let outer = std::mem::replace(&mut self.reader.place, entry.name.place());
        let (own, extensions) = entry.bodies.split_at(usize::from(entry.origin.is_none()));
        let items = extensions.iter().rev().chain(own.iter().flat_map(|own| options_of(self.syntax, own)));
        let mut options = self.items(&Vec::from_iter(items.copied()))?;
        if let Some((module, name)) = entry.origin {
            options.push(Pattern::built_in(module, name, &mut self.reader)?);
        }
        let pattern = Pattern::choice(options, &mut self.reader)?;
        if pattern.value.is_empty() {
            return refuse("is empty");
        }
        self.reader.place = outer;
        self.patterns.insert(number, Some(pattern.clone()));
        Ok(pattern)
    }

    fn items(&mut self, items: &[ItemId]) -> Result<Vec<Pattern>, Fault> {
        items.iter().map(|&item| self.item(item)).collect()
    }

    fn item(&mut self, item: ItemId) -> Result<Pattern, Fault> {
        let pattern = with_stack(|| match self.syntax[item] {
            Item::Pattern(_, ref place, spelling) => nonempty(spelling, place),
            Item::Call(name, _) => self.terminal(name),
            Item::Sequence(ref parts) => self.items(parts).map(Pattern::sequence),
            Item::Choice(ref options) => Pattern::choice(self.items(options)?, &mut self.reader),
            Item::Group(body) => self.item(body),
            Item::Maybe(body) => Ok(self.item(body)?.repeat("?")),
            Item::Repeat { body, min, max, .. } => Ok(self.item(body)?.repeat(&match (min, max) {
                (0, 1) => "?".into(),
                (0, UNBOUNDED) => "*".into(),
                (1, UNBOUNDED) => "+".into(),
                _ if min == max => format!("{{{min}}}"),
                _ => format!("{{{min},{max}}}"),
            })),
            Item::Alias(_, name) => Fault::at(name.place(), "`->` cannot stand in a terminal"),
            Item::Extension(_, ref place) => Fault::at(place.clone(), "Lark does not read this"),
        })?;
        self.reader.work.charge(8 + pattern.value.len() / 4)?;
        Ok(pattern)
    }
}

/// The options of a choice, or else the item alone.
pub fn options_of<'a>(syntax: &'a Syntax, item: &'a ItemId) -> &'a [ItemId] {
    if let Item::Choice(options) = &syntax[*item] { options } else { std::slice::from_ref(item) }
}
