//! The structure of a GBNF grammar: rules, choices, sequences and repeats.

use maskwright_grammar::{Builder, UNBOUNDED, with_stack};
use rustc_hash::FxHashMap;

use super::Dialect;
use super::attributes::Attributes;
use super::macros::MACROS;
use crate::rules::{TermId, Terms};
use crate::source::{Cursor, Fault, Place, check_nesting};
use crate::warnings::{Named, Warnings};

pub struct Rule<'a> {
    /// Its place is that of its definition, or until then of its first use.
    pub named: Named<'a>,
    pub is_defined: bool,
}

pub struct Parser<'a, 'b> {
    pub cursor: Cursor<'a>,
    pub dialect: Dialect,
    pub builder: &'b mut Builder,
    pub terms: Terms,
    pub rules: Vec<Rule<'a>>,
    pub attributed: Vec<(Named<'a>, Attributes)>,
    /// The rules in `TagDispatch`, each after the builder's rule that stands for it there.
    pub dispatched: Vec<(maskwright_grammar::Rule, TermId)>,
    pub loops: FxHashMap<TermId, Place>,
    pub warnings: Warnings,
    numbers: std::collections::HashMap<&'a str, usize>,
    /// Where a rule was last referred to.
    last_name: Place,
    depth: usize,
}

pub fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

fn skip_space(cursor: &mut Cursor, across_lines: bool) {
    loop {
        cursor.take_while(|c| matches!(c, ' ' | '\t') || (across_lines && matches!(c, '\r' | '\n')));
        if !cursor.eat("#") {
            return;
        }
        cursor.take_while(|c| !matches!(c, '\r' | '\n'));
    }
}

impl<'a, 'b> Parser<'a, 'b> {
    pub fn new(text: &'a str, dialect: Dialect, builder: &'b mut Builder) -> Self {
        Self {
            cursor: Cursor::new(text),
            dialect,
            builder,
            terms: Terms::default(),
            rules: Vec::new(),
            attributed: Vec::new(),
            dispatched: Vec::new(),
            loops: FxHashMap::default(),
            warnings: Warnings::default(),
            numbers: Default::default(),
            last_name: 0..0,
            depth: 0,
        }
    }

    pub fn grammar(&mut self) -> Result<(), Fault> {
        self.cursor.eat("\u{FEFF}");
        loop {
            skip_space(&mut self.cursor, true);
            if self.cursor.peek().is_none() {
                return Ok(());
            }
            self.definition()?;
        }
    }

    pub fn is_xgrammar(&self) -> bool {
        self.dialect == Dialect::XGrammar
    }

    /// Line ends count only for llama.cpp, and only outside groups.
    pub fn skip(&mut self) {
        let across_lines = self.depth > 0 || self.is_xgrammar();
        skip_space(&mut self.cursor, across_lines);
    }

    pub fn name(&mut self) -> &'a str {
        let has_dots = self.is_xgrammar();
        self.cursor.take_while(|c| is_in_name(c) || (has_dots && c == '.'))
    }

    /// What `read` finds, without moving on.
    fn ahead<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.cursor;
        let found = read(self);
        self.cursor = before;
        found
    }

    fn starts_definition(&mut self) -> bool {
        self.ahead(|parser| {
            let has_name = !parser.name().is_empty();
            let is_xgrammar = parser.is_xgrammar();
            if is_xgrammar && parser.cursor.eat("[") {
                parser.cursor.skip_through(']');
            }
            skip_space(&mut parser.cursor, is_xgrammar);
            has_name && parser.cursor.eat("::=")
        })
    }

    fn starts_macro(&mut self) -> bool {
        self.is_xgrammar()
            && self.ahead(|parser| {
                let name = parser.name();
                parser.skip();
                MACROS.contains(&name) && parser.cursor.eat("(")
            })
    }

    fn starts_hint(&self) -> bool {
        self.is_xgrammar() && self.cursor.rest().starts_with("(=")
    }

    fn definition(&mut self) -> Result<(), Fault> {
        let start = self.cursor.at;
        if !self.cursor.peek().is_some_and(is_in_name) {
            return self.cursor.expected(match self.dialect {
                Dialect::LlamaCpp => "the name of a rule (a rule that goes on over lines needs parentheses)",
                Dialect::XGrammar => "the name of a rule",
            });
        }
        let number = self.rule();
        let (rule, place) = (&mut self.rules[number], start..self.cursor.at);
        if std::mem::replace(&mut rule.is_defined, true) {
            if self.dialect == Dialect::XGrammar {
                return Fault::at(
                    place,
                    format!("`{}` is defined twice; join them with `|`", rule.named.name),
                );
            }
            let message = format!(
                "`{}` is defined twice, and only the last counts; join them with `|`",
                rule.named.name
            );
            self.warnings.add(place.clone(), message);
        }
        rule.named.place = place;
        let named = rule.named.clone();
        if self.is_xgrammar() && self.cursor.eat("[") {
            let attributes = self.attributes(named.name)?;
            self.attributed.push((named.clone(), attributes));
        }
        self.skip();
        if !self.cursor.eat("::=") {
            return self.cursor.expected("`::=`");
        }
        let body = self.choice()?;
        self.terms.define(named.term, body);
        // A hint says what follows the rule anyway. It speeds XGrammar up, and leaves the language alone.
        if self.starts_hint() {
            self.parenthesized(|parser| {
                parser.cursor.eat("=");
                parser.choice()
            })?;
            self.skip();
        }
        let is_ended = matches!(self.cursor.peek(), None | Some('\r' | '\n'))
            || (self.is_xgrammar() && self.starts_definition());
        if is_ended { Ok(()) } else { self.cursor.expected("the end of the rule") }
    }

    /// Reads a name, and gives the term of that rule.
    pub fn reference(&mut self) -> TermId {
        let number = self.rule();
        self.rules[number].named.term
    }

    /// Reads a name, and gives its number in `rules`.
    fn rule(&mut self) -> usize {
        let start = self.cursor.at;
        let name = self.name();
        *self.numbers.entry(name).or_insert_with(|| {
            let named = Named { name, place: start..self.cursor.at, term: self.terms.declare() };
            self.rules.push(Rule { named, is_defined: false });
            self.rules.len() - 1
        })
    }

    fn choice(&mut self) -> Result<TermId, Fault> {
        let mut options = Vec::new();
        loop {
            // An option may begin on a later line, unless a new rule begins there.
            let before = self.cursor;
            skip_space(&mut self.cursor, true);
            if self.starts_definition() {
                self.cursor = before;
            }
            options.push(self.sequence()?);
            let mut ahead = self.cursor;
            skip_space(&mut ahead, true);
            if !ahead.eat("|") {
                return Ok(self.terms.choice(options));
            }
            self.cursor = ahead;
        }
    }

    fn sequence(&mut self) -> Result<TermId, Fault> {
        let mut parts = Vec::new();
        loop {
            self.skip();
            self.builder.exprs.work.charge(8)?;
            let start = self.cursor.at;
            let mut part = match self.cursor.peek() {
                Some('"') => self.literal()?,
                Some('[') => self.class()?,
                Some('.') => self.any_character(),
                Some('<' | '!') => self.token()?,
                Some('(') if !self.starts_hint() => self.group()?,
                Some('*' | '+' | '?' | '{') => {
                    return Fault::at(start..start + 1, "there is nothing to repeat here");
                }
                Some(first) if is_in_name(first) && !self.starts_definition() => self.rule_or_macro()?,
                _ => return Ok(self.terms.sequence(parts)),
            };
            while let Some((min, max)) = self.counts()? {
                self.builder.exprs.work.charge(8)?;
                part = self.terms.repeat(part, min, max);
                if max == UNBOUNDED {
                    self.loops.insert(part, start..self.cursor.at);
                }
            }
            parts.push(part);
        }
    }

    fn rule_or_macro(&mut self) -> Result<TermId, Fault> {
        if self.starts_macro() {
            return self.call_macro();
        }
        let start = self.cursor.at;
        let rule = self.reference();
        self.last_name = start..self.cursor.at;
        Ok(rule)
    }

    fn group(&mut self) -> Result<TermId, Fault> {
        let name = self.last_name.clone();
        let looks_like_macro = self.is_xgrammar() && name.end == self.cursor.at;
        let shown = self.cursor.since(name.start);
        match self.parenthesized(Self::choice) {
            Err(Fault::At(..)) if looks_like_macro && shown.starts_with(char::is_uppercase) => {
                Fault::at(name, format!("the macro `{shown}` is not supported"))
            }
            read => read,
        }
    }

    pub fn parenthesized<T>(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let start = self.cursor.at;
        self.cursor.take();
        self.depth += 1;
        check_nesting(self.depth, self.builder.limits)?;
        let body = with_stack(|| inside(self))?;
        self.depth -= 1;
        if self.cursor.peek().is_none_or(is_in_name) {
            return Fault::at(start..start + 1, "this `(` is never closed");
        }
        if self.cursor.eat(")") { Ok(body) } else { self.cursor.expected("`)`") }
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Fault> {
        self.skip();
        let start = self.cursor.at;
        let (min, max) = match self.cursor.take_if(|c| "*+?{".contains(c)) {
            None => return Ok(None),
            Some('*') => (0, UNBOUNDED),
            Some('+') => (1, UNBOUNDED),
            Some('?') => (0, 1),
            Some(_) => {
                let Some(min) = self.count()? else { return self.cursor.expected("a count") };
                let max = if self.cursor.eat(",") { self.count()?.unwrap_or(UNBOUNDED) } else { min };
                if !self.cursor.eat("}") {
                    return self.cursor.expected("`}`");
                }
                (min, max)
            }
        };
        self.cursor.ordered_counts(start, min, max).map(Some)
    }

    fn count(&mut self) -> Result<Option<u32>, Fault> {
        self.skip();
        // XGrammar prints a missing upper bound as -1.
        let count = if self.is_xgrammar() && self.cursor.eat("-1") { Ok(None) } else { self.cursor.count() };
        self.skip();
        count
    }
}
