//! The structure of a pattern in Python's dialect or ECMA-262's: choices, sequences, quantifiers, groups and flags.

use std::collections::HashSet;

use maskwright_grammar::{CharSet, Limits, UNBOUNDED, Work, with_stack};

use super::tree::{Node, NodeId, Tree};
use super::{Dialect, unicode};
use crate::source::{Cursor, Fault, Place, check_nesting};
use crate::warnings::Warnings;

const WORK_PER_PART: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ascii: bool,
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
}

impl Flags {
    /// Whether `letter` names a flag.
    pub fn set(&mut self, letter: char, on: bool) -> bool {
        match letter {
            'a' if on => self.ascii = true,
            'u' if on => self.ascii = false,
            'i' => self.ignore_case = on,
            'm' => self.multiline = on,
            's' => self.dot_all = on,
            'x' => self.verbose = on,
            _ => return false,
        }
        true
    }
}

/// What a quantifier can follow, or an anchor, which it cannot.
pub(super) enum Atom {
    /// A code point, which may be a surrogate.
    Char(u32),
    Set(CharSet),
    Group(NodeId),
    Anchor(NodeId),
}

/// Where a pattern is written, and what reading it may cost.
pub struct Target<'a> {
    pub tree: &'a mut Tree,
    pub warnings: &'a mut Warnings,
    pub work: &'a mut Work,
    pub limits: Limits,
}

pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub dialect: Dialect,
    pub flags: Flags,
    pub tree: &'a mut Tree,
    pub warnings: &'a mut Warnings,
    pub work: &'a mut Work,
    limits: Limits,
    depth: usize,
    group_names: HashSet<&'a str>,
}

pub fn parse(cursor: Cursor, dialect: Dialect, flags: Flags, target: Target) -> Result<NodeId, Fault> {
    let Target { tree, warnings, work, limits } = target;
    let group_names = HashSet::new();
    let mut parser = Parser { cursor, dialect, flags, tree, warnings, work, limits, depth: 0, group_names };
    parser.global_flags()?;
    let root = parser.choice()?;
    let end = parser.cursor.at;
    if parser.cursor.eat(")") {
        return parser.cursor.fault(end, "this `)` closes no group; write `\\)` for the character");
    }
    Ok(root)
}

impl Parser<'_> {
    pub fn is_python(&self) -> bool {
        self.dialect == Dialect::Python
    }

    fn global_flags(&mut self) -> Result<(), Fault> {
        loop {
            self.skip_comments()?;
            let mut ahead = self.cursor;
            if !(ahead.eat("(?")
                && !ahead.take_while(|c| c.is_ascii_alphabetic()).is_empty()
                && ahead.eat(")"))
            {
                return Ok(());
            }
            self.cursor.eat("(?");
            self.flag_letters(true)?;
            self.cursor.eat(")");
        }
    }

    fn flag_letters(&mut self, on: bool) -> Result<(), Fault> {
        while let Some(letter) = self.cursor.take_if(|c| c.is_ascii_alphabetic()) {
            if !self.flags.set(letter, on) {
                let verb = if on { "set" } else { "cleared" };
                return self
                    .cursor
                    .fault(self.cursor.at - 1, format!("`{letter}` is no flag that can be {verb}"));
            }
        }
        Ok(())
    }

    fn skip_comments(&mut self) -> Result<(), Fault> {
        loop {
            let start = self.cursor.at;
            if self.cursor.eat("(?#") {
                if !self.cursor.skip_through(')') {
                    return Fault::at(start..start + 3, "this comment is never closed");
                }
            } else if self.flags.verbose && self.cursor.eat("#") {
                self.cursor.skip_through('\n');
            } else if !self.flags.verbose || self.cursor.take_if(|c| " \t\n\r\x0B\x0C".contains(c)).is_none()
            {
                return Ok(());
            }
        }
    }

    fn choice(&mut self) -> Result<NodeId, Fault> {
        let mut options = vec![self.sequence()?];
        while self.cursor.eat("|") {
            options.push(self.sequence()?);
        }
        Ok(self.tree.add(Node::Choice(options)))
    }

    fn sequence(&mut self) -> Result<NodeId, Fault> {
        let mut parts = Vec::new();
        let mut literal = String::new();
        let mut loops = Vec::new();
        self.skip_comments()?;
        while !matches!(self.cursor.peek(), None | Some('|' | ')')) {
            self.refuse_quantifier("there is nothing to repeat here")?;
            let start = self.cursor.at;
            let atom = self.atom()?;
            self.skip_comments()?;
            let counts = if matches!(atom, Atom::Anchor(_)) { None } else { self.counts()? };
            if let (&Atom::Char(code), None) = (&atom, counts)
                && let Some(character) = char::from_u32(code)
                && (!self.flags.ignore_case || (character.is_ascii() && !character.is_ascii_alphabetic()))
            {
                literal.push(character);
                continue;
            }
            self.work.charge(WORK_PER_PART)?;
            if !literal.is_empty() {
                parts.push(self.tree.add(Node::Literal(std::mem::take(&mut literal))));
            }
            let body = match atom {
                Atom::Char(code) => {
                    let cases = self.fold(CharSet::new([(code, code)]));
                    self.tree.add(Node::Class(cases))
                }
                Atom::Set(set) => self.tree.add(Node::Class(set)),
                Atom::Group(node) | Atom::Anchor(node) => node,
            };
            parts.push(match counts {
                Some((min, max)) => self.repeat(start, body, min, max)?,
                None => body,
            });
            if self.is_python() && counts.is_some_and(|(_, max)| max == UNBOUNDED) {
                loops.push((parts.len() - 1, start..self.cursor.at));
            }
        }
        self.work.charge(WORK_PER_PART)?;
        if !literal.is_empty() || parts.is_empty() {
            parts.push(self.tree.add(Node::Literal(literal)));
        }
        for (index, place) in loops {
            self.check_free_text(parts[index], &parts[index + 1..], place);
        }
        Ok(self.tree.add(Node::Sequence(parts)))
    }

    /// A lazy loop is left alone, as its author has thought of where it ends.
    fn check_free_text(&mut self, rounds: NodeId, after: &[NodeId], place: Place) {
        if let Node::Repeat { body, lazy: false, .. } = self.tree[rounds]
            && let Node::Class(text) = &self.tree[body]
            && let Some(Node::Literal(next)) = after.first().map(|&next| &self.tree[next])
            && let Some(closer) = next.chars().next()
        {
            let widths = after.iter().take(8).map(|&part| self.tree.facts(part).min_width);
            self.warnings.check_free_text(
                text,
                &CharSet::range(closer, closer),
                widths.fold(0, u32::saturating_add),
                place,
            );
        }
    }

    pub fn fold(&mut self, set: CharSet) -> CharSet {
        match self.dialect {
            _ if !self.flags.ignore_case => set,
            _ if self.flags.ascii => unicode::fold_ascii(&set),
            Dialect::Python => unicode::fold_python(&set, self.work),
            _ => unicode::fold_simple(&set, self.work),
        }
    }

    fn refuse_quantifier(&mut self, message: &str) -> Result<(), Fault> {
        let start = self.cursor.at;
        if self.counts()?.is_some() { self.cursor.fault(start, message) } else { Ok(()) }
    }

    /// The counts of a quantifier, if one comes next. Braces that hold anything else are characters.
    fn counts(&mut self) -> Result<Option<(u32, u32)>, Fault> {
        let (start, mut ahead) = (self.cursor.at, self.cursor);
        let (min, max) = match ahead.take() {
            Some('*') => (0, UNBOUNDED),
            Some('+') => (1, UNBOUNDED),
            Some('?') => (0, 1),
            Some('{') => {
                let min = ahead.count();
                let max = ahead.eat(",").then(|| ahead.count());
                if !ahead.eat("}") {
                    return Ok(None);
                }
                match (min?, max.transpose()?) {
                    (Some(count), None) => (count, count),
                    (min, Some(max)) if min.is_some() || self.is_python() => {
                        (min.unwrap_or(0), max.unwrap_or(UNBOUNDED))
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        self.cursor = ahead;
        ahead.ordered_counts(start, min, max).map(Some)
    }

    fn repeat(&mut self, start: usize, body: NodeId, min: u32, max: u32) -> Result<NodeId, Fault> {
        let lazy = self.cursor.eat("?");
        let node = if !lazy && self.cursor.eat("+") {
            // `re` does not go back into a finished round either.
            let facts = self.tree.facts(body);
            let body =
                if facts.min_width < facts.max_width { self.tree.add(Node::Atomic(body)) } else { body };
            let rounds = self.tree.add(Node::Repeat { body, min, max, lazy });
            self.atomic(start, rounds, "a possessive quantifier")?
        } else {
            self.tree.add(Node::Repeat { body, min, max, lazy })
        };
        self.skip_comments()?;
        self.refuse_quantifier("a quantifier cannot follow another; put the first in a group")?;
        Ok(node)
    }

    fn atomic(&mut self, start: usize, body: NodeId, what: &str) -> Result<NodeId, Fault> {
        // Which match comes first then depends on how an engine breaks out of empty rounds.
        if self.tree.facts(body).has_empty_loop {
            return self
                .cursor
                .fault(start, format!("{what} that repeats what can be empty is not supported"));
        }
        Ok(self.tree.add(Node::Atomic(body)))
    }

    fn atom(&mut self) -> Result<Atom, Fault> {
        let start = self.cursor.at;
        Ok(match self.cursor.take().unwrap_or_default() {
            '(' => Atom::Group(self.group(start)?),
            '[' => Atom::Set(self.class(start)?),
            '\\' => self.escape(start)?,
            '.' if self.flags.dot_all => Atom::Set(CharSet::any()),
            '.' => Atom::Set(self.within_line()),
            anchor @ ('^' | '$') if self.flags.multiline => {
                let body = self.tree.add(Node::Class(self.within_line()));
                Atom::Anchor(self.look(body, anchor == '^', true))
            }
            '^' => Atom::Anchor(self.tree.add(Node::Start)),
            '$' if self.is_python() => {
                let [newline, end] = [Node::Literal("\n".into()), Node::End].map(|node| self.tree.add(node));
                let last_newline = self.tree.add(Node::Sequence(vec![newline, end]));
                let before_it = self.look(last_newline, false, false);
                Atom::Anchor(self.tree.add(Node::Choice(vec![end, before_it])))
            }
            '$' => Atom::Anchor(self.tree.add(Node::End)),
            character => Atom::Char(character.into()),
        })
    }

    fn within_line(&self) -> CharSet {
        CharSet::of(if self.is_python() { "\n" } else { "\n\r\u{2028}\u{2029}" }).complement()
    }

    pub fn look(&mut self, body: NodeId, behind: bool, negated: bool) -> NodeId {
        self.tree.add(if behind { Node::Behind { body, negated } } else { Node::Ahead { body, negated } })
    }

    fn group(&mut self, start: usize) -> Result<NodeId, Fault> {
        if !self.cursor.eat("?") {
            return self.group_body(start);
        }
        if let Some(opener) = ["=", "!", "<=", "<!"].into_iter().find(|opener| self.cursor.eat(opener)) {
            let (body, behind) = (self.group_body(start)?, opener.starts_with('<'));
            let facts = self.tree.facts(body);
            if behind && self.is_python() && facts.min_width != facts.max_width {
                return self.cursor.fault(start, "a look-behind must have a fixed width");
            }
            return Ok(self.look(body, behind, opener.ends_with('!')));
        }
        if self.cursor.eat(">") {
            let body = self.group_body(start)?;
            return self.atomic(start, body, "an atomic group");
        }
        if self.cursor.eat("P=") {
            return self.refuse_back_reference(start);
        }
        if self.cursor.eat("(") {
            return self.cursor.fault(start, "a conditional group is not supported");
        }
        if self.cursor.eat("P<") || (!self.is_python() && self.cursor.eat("<")) {
            self.group_name()?;
            return self.group_body(start);
        }
        self.group_with_flags(start)
    }

    pub fn refuse_back_reference<T>(&self, start: usize) -> Result<T, Fault> {
        self.cursor
            .fault(start, "a back-reference is not supported: no grammar can repeat what a group matched")
    }

    fn group_name(&mut self) -> Result<(), Fault> {
        let (start, is_python) = (self.cursor.at, self.is_python());
        let name = self.cursor.take_while(|c| c.is_alphanumeric() || c == '_' || (c == '$' && !is_python));
        if name.chars().next().is_none_or(char::is_numeric) || !self.cursor.eat(">") {
            return self.cursor.fault(start, "expected a group name and `>`");
        }
        if is_python && !self.group_names.insert(name) {
            return self.cursor.fault(start, format!("two groups are named `{name}`"));
        }
        Ok(())
    }

    fn group_with_flags(&mut self, start: usize) -> Result<NodeId, Fault> {
        let outer = self.flags;
        self.flag_letters(true)?;
        if self.cursor.eat("-") {
            self.flag_letters(false)?;
        }
        let message = match self.cursor.take() {
            Some(':') => {
                let body = self.group_body(start);
                self.flags = outer;
                return body;
            }
            Some(')') => "flags for the whole pattern must stand at its start; for a part, write `(?i:...)`",
            Some('<') => "unknown kind of group; a named one is written `(?P<name>...)`",
            _ => "unknown kind of group",
        };
        self.cursor.fault(start, message)
    }

    fn group_body(&mut self, start: usize) -> Result<NodeId, Fault> {
        self.depth += 1;
        check_nesting(self.depth, self.limits)?;
        let body = with_stack(|| self.choice())?;
        self.depth -= 1;
        if !self.cursor.eat(")") {
            return Fault::at(start..start + 1, "this `(` is never closed");
        }
        Ok(body)
    }
}
