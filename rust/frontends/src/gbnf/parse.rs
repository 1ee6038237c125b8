//! The structure of a GBNF grammar: rules, choices, sequences and repeats.

use maskwright_grammar::{Builder, UNBOUNDED, with_stack};
use rustc_hash::FxHashMap;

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
    pub builder: &'b mut Builder,
    pub terms: Terms,
    pub rules: Vec<Rule<'a>>,
    pub loops: FxHashMap<TermId, Place>,
    pub warnings: Warnings,
    numbers: std::collections::HashMap<&'a str, usize>,
    depth: usize,
}

fn is_in_name(character: char) -> bool {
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
    pub fn new(text: &'a str, builder: &'b mut Builder) -> Self {
        Self {
            cursor: Cursor::new(text),
            builder,
            terms: Terms::default(),
            rules: Vec::new(),
            loops: FxHashMap::default(),
            warnings: Warnings::default(),
            numbers: Default::default(),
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

    /// Line ends count only outside groups.
    fn skip(&mut self) {
        skip_space(&mut self.cursor, self.depth > 0);
    }

    fn definition(&mut self) -> Result<(), Fault> {
        let start = self.cursor.at;
        if !self.cursor.peek().is_some_and(is_in_name) {
            return self
                .cursor
                .expected("the name of a rule (a rule that goes on over lines needs parentheses)");
        }
        let number = self.rule();
        let (rule, place) = (&mut self.rules[number], start..self.cursor.at);
        if std::mem::replace(&mut rule.is_defined, true) {
            let message = format!(
                "`{}` is defined twice, and only the last counts; join them with `|`",
                rule.named.name
            );
            self.warnings.add(place.clone(), message);
        }
        rule.named.place = place;
        self.skip();
        if !self.cursor.eat("::=") {
            return self.cursor.expected("`::=`");
        }
        let body = self.choice()?;
        self.terms.define(self.rules[number].named.term, body);
        match self.cursor.peek() {
            None | Some('\r' | '\n') => Ok(()),
            _ => self.cursor.expected("the end of the rule"),
        }
    }

    /// Reads a name, and gives its number in `rules`.
    fn rule(&mut self) -> usize {
        let start = self.cursor.at;
        let name = self.cursor.take_while(is_in_name);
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
            let mut ahead = self.cursor;
            skip_space(&mut ahead, true);
            if !starts_definition(ahead) {
                self.cursor = ahead;
            }
            options.push(self.sequence()?);
            ahead = self.cursor;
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
                Some('(') => self.group()?,
                Some('*' | '+' | '?' | '{') => {
                    return Fault::at(start..start + 1, "there is nothing to repeat here");
                }
                Some(first) if is_in_name(first) && !starts_definition(self.cursor) => {
                    let number = self.rule();
                    self.rules[number].named.term
                }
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

    fn group(&mut self) -> Result<TermId, Fault> {
        let start = self.cursor.at;
        self.cursor.take();
        self.depth += 1;
        check_nesting(self.depth, self.builder.limits)?;
        let body = with_stack(|| self.choice())?;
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
        let count = self.cursor.count();
        self.skip();
        count
    }
}

fn starts_definition(mut cursor: Cursor) -> bool {
    let has_name = !cursor.take_while(is_in_name).is_empty();
    skip_space(&mut cursor, false);
    has_name && cursor.eat("::=")
}
