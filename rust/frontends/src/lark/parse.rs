//! Reads the text of a Lark grammar into statements.

use maskwright_grammar::{Builder, UNBOUNDED, with_stack};

use super::files::{File, Files};
use super::imports::Request;
use super::llguidance::Extras;
use super::syntax::{Definition, Item, ItemId, Name, Statement, Syntax};
use crate::regex::{Target, Tree};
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

pub struct Parser<'a, 'b> {
    pub files: &'a Files<'a>,
    pub cursor: Cursor<'a>,
    pub builder: &'b mut Builder,
    pub out: Parsed<'a>,
    /// Present if the text is read as llguidance reads it.
    pub llguidance: Option<Extras<'a>>,
    /// The file that is being read, after those that import it.
    pub open_files: Vec<&'a File<'a>>,
    /// That of the names being read, and the highest so far.
    pub scope: usize,
    pub scopes: usize,
    depth: usize,
}

pub fn parse<'a>(files: &'a Files, builder: &mut Builder) -> Result<Parsed<'a>, Fault> {
    let mut parser = Parser::new(files, builder);
    let statements = parser.file(files.grammar())?;
    Ok(Parsed { statements, ..parser.out })
}

pub fn is_in_name(character: char) -> bool {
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

impl<'a, 'b> Parser<'a, 'b> {
    pub fn new(files: &'a Files, builder: &'b mut Builder) -> Self {
        Self {
            files,
            cursor: Cursor::new(""),
            builder,
            out: Parsed::default(),
            llguidance: None,
            open_files: Vec::new(),
            scope: 0,
            scopes: 0,
            depth: 0,
        }
    }

    pub fn file(&mut self, file: &'a File) -> Result<Vec<Statement<'a>>, Fault> {
        self.open_files.push(file);
        self.cursor = self.files.cursor(file);
        self.builder.exprs.work.charge(self.cursor.rest().len() / 16)?;
        self.cursor.eat("\u{FEFF}");
        let statements = self.statements(None)?;
        self.open_files.pop();
        Ok(statements)
    }

    /// Up to `closer`, or the end of the file.
    pub fn statements(&mut self, closer: Option<char>) -> Result<Vec<Statement<'a>>, Fault> {
        let (mut statements, mut requests) = Default::default();
        skip_space(&mut self.cursor, true);
        while self.cursor.peek().is_some() && self.cursor.peek() != closer {
            self.statement(&mut statements, &mut requests)?;
            if !matches!(self.peek(), None | Some('\r' | '\n')) && self.peek() != closer {
                return self.cursor.expected("the end of the line");
            }
            skip_space(&mut self.cursor, true);
        }
        for request in requests {
            statements.push(with_stack(|| self.module(request))?);
        }
        Ok(statements)
    }

    /// The next character that is not spacing. Line ends count only outside brackets.
    pub fn peek(&mut self) -> Option<char> {
        skip_space(&mut self.cursor, self.depth > 0);
        self.cursor.peek()
    }

    pub fn eat(&mut self, punctuation: &str) -> bool {
        self.peek();
        self.cursor.eat(punctuation)
    }

    pub fn expect(&mut self, punctuation: &str) -> Result<(), Fault> {
        if self.eat(punctuation) { Ok(()) } else { self.cursor.expected(&format!("`{punctuation}`")) }
    }

    pub fn add(&mut self, item: Item<'a>) -> Result<ItemId, Fault> {
        self.builder.exprs.work.charge(8)?;
        self.out.syntax.push(item);
        Ok(self.out.syntax.len() - 1)
    }

    pub fn target(&mut self) -> Target<'_> {
        let Parsed { tree, warnings, .. } = &mut self.out;
        Target { tree, warnings, work: &mut self.builder.exprs.work, limits: self.builder.limits }
    }

    pub fn name(&mut self) -> Result<Name<'a>, Fault> {
        if !self.peek().is_some_and(|first| is_in_name(first) && !first.is_ascii_digit()) {
            return self.cursor.expected("a name");
        }
        let at = self.cursor.at;
        self.cursor.take_while(is_in_name);
        // A dash joins two words, and so never begins an arrow.
        while self.cursor.rest().strip_prefix('-').is_some_and(|rest| rest.starts_with(is_in_name)) {
            self.cursor.take();
            self.cursor.take_while(is_in_name);
        }
        let name = Name { at, text: self.cursor.since(at), scope: self.scope };
        if name.is_terminal() && name.text.contains(|c: char| c.is_ascii_lowercase()) {
            return Fault::at(
                name.place(),
                "a rule's name is all lower case, and a terminal's all upper case",
            );
        }
        Ok(name)
    }

    /// Members with commas between them, through `closer`.
    pub fn list<T>(
        &mut self,
        member: fn(&mut Self) -> Result<T, Fault>,
        closer: &str,
    ) -> Result<Vec<T>, Fault> {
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

    pub fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.depth += 1;
        check_nesting(self.depth, self.builder.limits)?;
        let result = with_stack(|| inside(self));
        self.depth -= 1;
        result
    }

    fn statement(
        &mut self,
        statements: &mut Vec<Statement<'a>>,
        requests: &mut Vec<Request<'a>>,
    ) -> Result<(), Fault> {
        let start = self.cursor.at;
        let directive = self.cursor.eat("%").then(|| self.cursor.take_while(is_in_name));
        let statement = match directive {
            None => Statement::Define(self.definition()?),
            Some("override") => Statement::Override(self.definition()?),
            Some("extend") => Statement::Extend(self.definition()?),
            Some("ignore") => Statement::Ignore(self.choice()?, start..self.cursor.at),
            Some("import") => return self.import(requests).map(|imports| statements.extend(imports)),
            Some("declare") => {
                let place = start..self.cursor.at;
                statements.push(Statement::Declare(self.name()?, place.clone()));
                while self.peek().is_some_and(is_in_name) {
                    statements.push(Statement::Declare(self.name()?, place.clone()));
                }
                return Ok(());
            }
            Some("llguidance") if self.llguidance.is_some() => return self.grammar_options(start),
            Some(other) => return self.cursor.fault(start, format!("unknown directive `%{other}`")),
        };
        statements.push(statement);
        Ok(())
    }

    fn definition(&mut self) -> Result<Definition<'a>, Fault> {
        self.peek();
        let keeps_tokens = self.cursor.take_while(|c| "?! \t".contains(c)).contains('!');
        let name = self.name()?;
        self.attributes(name)?;
        let parameters =
            if !name.is_terminal() && self.eat("{") { self.list(Self::name, "}")? } else { Vec::new() };
        let priority = if self.eat(".") { self.priority()? } else { 0 };
        if self.peek() == Some(':') && self.cursor.rest().starts_with("::=") {
            return Fault::at(self.cursor.at..self.cursor.at + 3, "expected `:`; `::=` belongs to GBNF");
        }
        self.expect(":")?;
        Ok(Definition { name, parameters, body: self.choice()?, priority, keeps_tokens })
    }

    fn priority(&mut self) -> Result<i32, Fault> {
        let is_negative = !self.eat("+") && self.eat("-");
        self.peek();
        match self.cursor.take_while(|c| c.is_ascii_digit()) {
            "" => self.cursor.expected("a priority"),
            digits => Ok(digits.parse().unwrap_or(i32::MAX) * if is_negative { -1 } else { 1 }),
        }
    }

    pub fn choice(&mut self) -> Result<ItemId, Fault> {
        let mut options = Vec::new();
        loop {
            let option = self.intersection()?;
            let mut option = self.with_condition(option)?;
            if self.eat("->") {
                let alias = self.name()?;
                option = self.add(Item::Alias(option, alias))?;
            }
            options.push(option);
            let mut ahead = self.cursor;
            skip_space(&mut ahead, true);
            if !ahead.eat("|") {
                return if let [only] = options[..] { Ok(only) } else { self.add(Item::Choice(options)) };
            }
            self.cursor = ahead;
        }
    }

    pub fn sequence(&mut self) -> Result<ItemId, Fault> {
        let mut parts = Vec::new();
        while self.starts_atom() {
            let start = self.cursor.at;
            let body = self.atom()?;
            parts.push(match self.counts()? {
                Some((min, max)) => {
                    self.add(Item::Repeat { body, min, max, place: start..self.cursor.at })?
                }
                None => body,
            });
        }
        if let [only] = parts[..] { Ok(only) } else { self.add(Item::Sequence(parts)) }
    }

    fn starts_atom(&mut self) -> bool {
        let Some(first) = self.peek() else { return false };
        is_in_name(first) || "\"/([".contains(first) || self.starts_extended_atom()
    }

    pub fn atom(&mut self) -> Result<ItemId, Fault> {
        let first = self.peek();
        let start = self.cursor.at;
        let item = match first {
            Some('(') => Item::Group(self.group(start, ")")?),
            Some('[') => Item::Maybe(self.group(start, "]")?),
            Some('~') if self.llguidance.is_some() => return self.complement(),
            _ => return self.value(),
        };
        self.add(item)
    }

    fn group(&mut self, start: usize, closer: &str) -> Result<ItemId, Fault> {
        self.cursor.take();
        let body = self.nested(Self::choice)?;
        if matches!(self.peek(), None | Some(':' | '%')) {
            return Fault::at(start..start + 1, "this bracket is never closed");
        }
        self.expect(closer)?;
        Ok(body)
    }

    /// Whether `~3` or `{3}` comes next, rather than llguidance's `~A` or the arguments `{a}`.
    fn starts_counts(&mut self) -> bool {
        self.peek();
        let mut ahead = self.cursor;
        let opener = ahead.take();
        skip_space(&mut ahead, self.depth > 0);
        let is_number = ahead.peek().is_some_and(|c| c.is_ascii_digit() || c == ',');
        match opener {
            Some('~') => is_number || self.llguidance.is_none(),
            opener => is_number && opener == Some('{'),
        }
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Fault> {
        let has_numbers = self.starts_counts();
        let start = self.cursor.at;
        let (min, max) = match self.cursor.take_if(|c| has_numbers || "*+?".contains(c)) {
            None => return Ok(None),
            Some('*') => (0, UNBOUNDED),
            Some('+') => (1, UNBOUNDED),
            Some('?') => (0, 1),
            Some('{') => {
                let min = self.count()?.unwrap_or(0);
                let max = if self.eat(",") { self.count()?.unwrap_or(UNBOUNDED) } else { min };
                self.expect("}")?;
                (min, max)
            }
            Some(_) => {
                let min = self.number()?;
                (min, if self.eat("..") { self.number()? } else { min })
            }
        };
        self.cursor.ordered_counts(start, min, max).map(Some)
    }

    fn count(&mut self) -> Result<Option<u32>, Fault> {
        self.peek();
        self.cursor.count()
    }

    pub fn number(&mut self) -> Result<u32, Fault> {
        self.peek();
        self.cursor.number("a number")
    }

    pub fn value(&mut self) -> Result<ItemId, Fault> {
        match self.peek() {
            Some('"') => self.string_or_range(),
            Some('/') => self.regular_expression(),
            Some('<' | '%' | '@') if self.llguidance.is_some() => self.extended_value(),
            _ => {
                let name = self.name()?;
                let is_template = !name.is_terminal() && !self.starts_counts() && self.eat("{");
                let arguments = if is_template { self.list(Self::value, "}")? } else { Vec::new() };
                let call = self.add(Item::Call(name, arguments))?;
                self.with_argument(call)
            }
        }
    }
}
