//! Reads the text of a Lark grammar into statements.

use maskwright_grammar::{Builder, CharSet, UNBOUNDED, with_stack};

use super::library::MODULES;
use super::syntax::{Definition, Item, ItemId, Name, Statement, Syntax};
use crate::regex::{self, Flags, Node, NodeId, Target, Tree};
use crate::source::{Cursor, Fault, check_nesting};
use crate::warnings::Warnings;

/// The most parameters, arguments or imports in one list.
const MAX_LISTED: usize = 100;

#[derive(Default)]
pub struct Parsed<'a> {
    pub syntax: Syntax<'a>,
    pub statements: Vec<Statement<'a>>,
    pub tree: Tree,
    pub warnings: Warnings,
}

struct Parser<'a, 'b> {
    cursor: Cursor<'a>,
    builder: &'b mut Builder,
    out: Parsed<'a>,
    depth: usize,
}

pub fn parse<'a>(text: &'a str, builder: &mut Builder) -> Result<Parsed<'a>, Fault> {
    let mut parser = Parser { cursor: Cursor::new(text), builder, out: Parsed::default(), depth: 0 };
    parser.cursor.eat("\u{FEFF}");
    loop {
        skip_space(&mut parser.cursor, true);
        if parser.cursor.peek().is_none() {
            return Ok(parser.out);
        }
        parser.statement()?;
        if !matches!(parser.peek(), None | Some('\r' | '\n')) {
            return parser.cursor.expected("the end of the line");
        }
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn skip_space(cursor: &mut Cursor, across_lines: bool) {
    loop {
        cursor.take_while(|c| matches!(c, ' ' | '\t') || (across_lines && matches!(c, '\r' | '\n')));
        let mut ahead = *cursor;
        if ahead.eat("#") || ahead.eat("//") {
            ahead.take_while(|c| !matches!(c, '\r' | '\n'));
        } else if ahead.eat("\\") {
            ahead.take_while(|c| c == ' ');
            if !(ahead.eat("\r") | ahead.eat("\n")) {
                return;
            }
        } else {
            return;
        }
        *cursor = ahead;
    }
}

impl<'a> Parser<'a, '_> {
    /// The next character that is not spacing. Line ends count only outside brackets.
    fn peek(&mut self) -> Option<char> {
        skip_space(&mut self.cursor, self.depth > 0);
        self.cursor.peek()
    }

    fn eat(&mut self, punctuation: &str) -> bool {
        self.peek();
        self.cursor.eat(punctuation)
    }

    fn expect(&mut self, punctuation: &str) -> Result<(), Fault> {
        if self.eat(punctuation) { Ok(()) } else { self.cursor.expected(&format!("`{punctuation}`")) }
    }

    fn add(&mut self, item: Item<'a>) -> Result<ItemId, Fault> {
        self.builder.exprs.work.charge(8)?;
        self.out.syntax.push(item);
        Ok(self.out.syntax.len() - 1)
    }

    fn target(&mut self) -> Target<'_> {
        let Parsed { tree, warnings, .. } = &mut self.out;
        Target { tree, warnings, work: &mut self.builder.exprs.work, limits: self.builder.limits }
    }

    fn name(&mut self) -> Result<Name<'a>, Fault> {
        if !self.peek().is_some_and(|first| is_in_name(first) && !first.is_ascii_digit()) {
            return self.cursor.expected("a name");
        }
        let name = Name { at: self.cursor.at, text: self.cursor.take_while(is_in_name) };
        if name.is_terminal() && name.text.contains(|c: char| c.is_ascii_lowercase()) {
            return Fault::at(
                name.place(),
                "a rule's name is all lower case, and a terminal's all upper case",
            );
        }
        Ok(name)
    }

    /// Members with commas between them, through `closer`.
    fn list<T>(&mut self, member: fn(&mut Self) -> Result<T, Fault>, closer: &str) -> Result<Vec<T>, Fault> {
        self.nested(|parser| {
            let mut members = vec![member(parser)?];
            while parser.eat(",") {
                if members.len() == MAX_LISTED {
                    return parser.cursor.expected(&format!("`{closer}` after {MAX_LISTED} names"));
                }
                members.push(member(parser)?);
            }
            parser.expect(closer)?;
            Ok(members)
        })
    }

    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.depth += 1;
        check_nesting(self.depth, self.builder.limits)?;
        let result = with_stack(|| inside(self));
        self.depth -= 1;
        result
    }

    fn statement(&mut self) -> Result<(), Fault> {
        let start = self.cursor.at;
        let directive = self.cursor.eat("%").then(|| self.cursor.take_while(is_in_name));
        let statement = match directive {
            None => Statement::Define(self.definition()?),
            Some("override") => Statement::Override(self.definition()?),
            Some("extend") => Statement::Extend(self.definition()?),
            Some("ignore") => Statement::Ignore(self.choice()?, start..self.cursor.at),
            Some("import") => return self.import(),
            Some("declare") => {
                return self.cursor.fault(start, "`%declare` is not supported: its terminals match no text");
            }
            Some(other) => return self.cursor.fault(start, format!("unknown directive `%{other}`")),
        };
        self.out.statements.push(statement);
        Ok(())
    }

    fn import(&mut self) -> Result<(), Fault> {
        self.peek();
        let start = self.cursor.at;
        let path = self.cursor.take_while(|c| is_in_name(c) || c == '.');
        let module = path.split_once('.').map_or(path, |(module, _)| module);
        if !MODULES.contains(&module) {
            let message =
                format!("`%import {path}` is not supported: only `common` and `unicode` can be imported");
            return self.cursor.fault(start, message);
        }
        self.cursor.at = start + module.len();
        if self.eat("(") {
            let names = self.list(Self::name, ")")?;
            self.out.statements.extend(names.into_iter().map(|name| Statement::Import {
                module,
                name,
                alias: name,
            }));
            return Ok(());
        }
        self.expect(".")?;
        let name = self.name()?;
        let alias = if self.eat("->") { self.name()? } else { name };
        self.out.statements.push(Statement::Import { module, name, alias });
        Ok(())
    }

    fn definition(&mut self) -> Result<Definition<'a>, Fault> {
        // Prefixes and priorities shape Lark's trees, and leave the language alone.
        while self.eat("?") || self.eat("!") {}
        let name = self.name()?;
        let parameters =
            if !name.is_terminal() && self.eat("{") { self.list(Self::name, "}")? } else { Vec::new() };
        if self.eat(".") {
            let _sign = self.eat("-") || self.eat("+");
            self.peek();
            if self.cursor.take_while(|c| c.is_ascii_digit()).is_empty() {
                return self.cursor.expected("a priority");
            }
        }
        if self.peek() == Some(':') && self.cursor.rest().starts_with("::=") {
            return Fault::at(self.cursor.at..self.cursor.at + 3, "expected `:`; `::=` belongs to GBNF");
        }
        self.expect(":")?;
        Ok(Definition { name, parameters, body: self.choice()? })
    }

    fn choice(&mut self) -> Result<ItemId, Fault> {
        let mut options = Vec::new();
        loop {
            options.push(self.sequence()?);
            if self.eat("->") {
                self.name()?;
            }
            let mut ahead = self.cursor;
            skip_space(&mut ahead, true);
            if !ahead.eat("|") {
                return if let [only] = options[..] { Ok(only) } else { self.add(Item::Choice(options)) };
            }
            self.cursor = ahead;
        }
    }

    fn sequence(&mut self) -> Result<ItemId, Fault> {
        let mut parts = Vec::new();
        while self.peek().is_some_and(|c| is_in_name(c) || "\"/([".contains(c)) {
            let start = self.cursor.at;
            let body = if self.eat("(") {
                self.group(start, ")")?
            } else if self.eat("[") {
                let body = self.group(start, "]")?;
                self.add(Item::Repeat { body, min: 0, max: 1, place: start..self.cursor.at })?
            } else {
                self.value()?
            };
            parts.push(match self.counts()? {
                Some((min, max)) => {
                    self.add(Item::Repeat { body, min, max, place: start..self.cursor.at })?
                }
                None => body,
            });
        }
        if let [only] = parts[..] { Ok(only) } else { self.add(Item::Sequence(parts)) }
    }

    fn group(&mut self, start: usize, closer: &str) -> Result<ItemId, Fault> {
        let body = self.nested(Self::choice)?;
        if matches!(self.peek(), None | Some(':' | '%')) {
            return Fault::at(start..start + 1, "this bracket is never closed");
        }
        self.expect(closer)?;
        Ok(body)
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Fault> {
        self.peek();
        let start = self.cursor.at;
        let (min, max) = match self.cursor.take_if(|c| "*+?~".contains(c)) {
            None => return Ok(None),
            Some('*') => (0, UNBOUNDED),
            Some('+') => (1, UNBOUNDED),
            Some('?') => (0, 1),
            Some(_) => {
                let min = self.count()?;
                (min, if self.eat("..") { self.count()? } else { min })
            }
        };
        self.cursor.ordered_counts(start, min, max).map(Some)
    }

    fn count(&mut self) -> Result<u32, Fault> {
        self.peek();
        self.cursor.count()?.map_or_else(|| self.cursor.expected("a number"), Ok)
    }

    fn value(&mut self) -> Result<ItemId, Fault> {
        let first = self.peek();
        let start = self.cursor.at;
        let (node, end) = match first {
            Some('"') => self.string_or_range()?,
            Some('/') => (self.regular_expression()?, self.cursor.at),
            _ => {
                let name = self.name()?;
                let is_template = !name.is_terminal() && self.eat("{");
                let arguments = if is_template { self.list(Self::value, "}")? } else { Vec::new() };
                return self.add(Item::Call(name, arguments));
            }
        };
        self.add(Item::Pattern(node, start..end))
    }

    /// The pattern, and where its text ends.
    fn string_or_range(&mut self) -> Result<(NodeId, usize), Fault> {
        let start = self.cursor.at;
        let text = self.string()?;
        if self.cursor.eat("i") {
            return Ok((regex::ignoring_case(&text, self.target())?, self.cursor.at));
        }
        let end = self.cursor.at;
        if !self.eat("..") {
            return Ok((self.out.tree.add(Node::Literal(text)), end));
        }
        if self.peek() != Some('"') {
            return self.cursor.expected("a string");
        }
        match (text.parse(), self.string()?.parse()) {
            (Ok(lo), Ok(hi)) if lo <= hi => {
                Ok((self.out.tree.add(Node::Class(CharSet::range(lo, hi))), self.cursor.at))
            }
            _ => self.cursor.fault(start, "a range runs from one character to a later one"),
        }
    }

    fn string(&mut self) -> Result<String, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
        let mut text = String::new();
        loop {
            let start = self.cursor.at;
            let character = match self.cursor.take() {
                None | Some('\r' | '\n') => {
                    return Fault::at(opener..opener + 1, "this `\"` is never closed");
                }
                Some('"') => return Ok(text),
                Some('\\') => match self.cursor.take_if(|c| "\\\"fnrtxuU".contains(c)) {
                    Some('f') => Some('\x0C'),
                    Some('n') => Some('\n'),
                    Some('r') => Some('\r'),
                    Some('t') => Some('\t'),
                    Some(letter @ ('x' | 'u' | 'U')) => {
                        char::from_u32(self.cursor.code_point(start, letter)?)
                    }
                    escaped => escaped.or(Some('\\')),
                },
                plain => plain,
            };
            match character {
                Some(character) => text.push(character),
                None => {
                    return self
                        .cursor
                        .fault(start, "this is no character; above U+FFFF write `\\UXXXXXXXX`");
                }
            }
        }
    }

    fn regular_expression(&mut self) -> Result<NodeId, Fault> {
        let opener = self.cursor.at;
        self.cursor.take();
        let first = self.cursor;
        let is_closed = self.cursor.skip_through('/');
        let pattern = first.up_to(self.cursor.at - usize::from(is_closed));
        let mut flags = Flags::default();
        while let Some(letter) = self.cursor.take_if(|c| "imslux".contains(c)) {
            if !flags.set(letter, true) {
                return self
                    .cursor
                    .fault(self.cursor.at - 1, format!("the flag `{letter}` is not supported"));
            }
        }
        if !is_closed || (!flags.verbose && pattern.rest().contains('\n')) {
            return Fault::at(opener..opener + 1, "this `/` is not closed on its line");
        }
        regex::parse_python(pattern, flags, self.target())
    }
}
