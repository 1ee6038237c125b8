//! Regular expressions, in the dialects of Python, ECMA-262 and Rust.
//!
//! A pattern is parsed into a [`Tree`]. Most trees translate part by part into expressions (`direct`). The
//! rest look behind, or look around from inside a loop, and are run as a [`Machine`] to find their DFA.

pub(crate) mod dfa;
mod direct;
mod escape;
mod machine;
mod parse;
mod program;
mod rust;
mod tree;
mod unicode;

use maskwright_grammar::{Builder, CharSet, Expr, Exprs, Limits, Symbol, Work};

use crate::Error;
use crate::source::{Cursor, Fault};
use crate::warnings::Warnings;
pub(crate) use dfa::Dfa;
pub(crate) use machine::{Context, Machine};
pub(crate) use parse::{Flags, Target};
pub(crate) use program::{Preference, Program, Step, StepId};
pub(crate) use tree::{Node, NodeId, Tree};
pub use unicode::set_unicode_version;

/// The texts that Python's `re.fullmatch` accepts.
pub fn lower(pattern: &str, builder: &mut Builder) -> Result<Symbol, Error> {
    let (mut tree, mut warnings) = Default::default();
    let target = Target {
        tree: &mut tree,
        warnings: &mut warnings,
        work: &mut builder.exprs.work,
        limits: builder.limits,
    };
    let root = parse_python(Cursor::new(pattern), Flags::default(), target)
        .map_err(|fault| fault.in_source(pattern))?;
    let expr = language(&tree, root, Expr::EMPTY, &mut builder.exprs);
    builder.exprs.work.check()?;
    if expr == Expr::NOTHING {
        return Err(Fault::At(0..pattern.len(), "the pattern matches nothing".into()).in_source(pattern));
    }
    warnings.publish(pattern, builder);
    Ok(Symbol::Terminal(expr))
}

/// Adds the pattern that is the rest of `pattern`.
pub(crate) fn parse_python(pattern: Cursor, flags: Flags, target: Target) -> Result<NodeId, Fault> {
    parse::parse(pattern, Dialect::Python, flags, target)
}

/// Adds a pattern for `text` in any case.
pub(crate) fn ignoring_case(text: &str, Target { tree, work, .. }: Target) -> Result<NodeId, Fault> {
    work.charge(16 * text.len())?;
    let cases = |character| unicode::fold_python(&CharSet::range(character, character), work);
    let classes = text.chars().map(cases).map(|set| tree.add(Node::Class(set))).collect();
    Ok(tree.add(Node::Sequence(classes)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// That of `re`, and Unicode's properties as the `regex` package has them.
    Python,
    /// With Annex B's leniency, and with other dialects' forms where they have no other sensible reading.
    Ecma,
    Rust,
}

/// A pattern that is searched for in a text, and is known to be supported.
#[derive(Debug)]
pub struct SearchPattern {
    tree: Tree,
    root: NodeId,
}

impl SearchPattern {
    /// Reads a pattern in the dialect of ECMA-262.
    pub fn parse(pattern: &str, limits: Limits, work: &mut Work) -> Result<Self, Error> {
        Self::parse_in(pattern, Dialect::Ecma, limits, work)
    }

    /// An error is one line, which says where in the pattern it lies.
    pub fn parse_in(pattern: &str, dialect: Dialect, limits: Limits, work: &mut Work) -> Result<Self, Error> {
        let mut tree = Tree::default();
        let target = Target { tree: &mut tree, warnings: &mut Warnings::default(), work, limits };
        let root = match dialect {
            Dialect::Rust => rust::parse(pattern, target),
            _ => parse::parse(Cursor::new(pattern), dialect, Flags::default(), target),
        };
        match root {
            Ok(root) => Ok(Self { tree, root }),
            Err(Fault::Limit(limit)) => Err(limit.into()),
            Err(Fault::At(place, message)) => {
                let column = pattern[..place.start].chars().count() + 1;
                Err(Error::Grammar(format!("{message} (character {column} of the pattern)").into()))
            }
        }
    }

    /// The same pattern, which is quicker to lower if parts of it are written many times.
    pub fn without_repeats(self) -> Self {
        let (tree, root) = self.tree.without_repeats(self.root);
        Self { tree, root }
    }

    /// The texts in which the pattern is found, as JSON Schema's `pattern` asks.
    pub fn lower(&self, exprs: &mut Exprs) -> Expr {
        language(&self.tree, self.root, Expr::ANY_TEXT, exprs)
    }

    /// The characters that the pattern may treat otherwise than the character before.
    pub fn class_boundaries(&self) -> impl Iterator<Item = char> {
        let ranges = self.tree.nodes().flat_map(|node| match node {
            Node::Literal(text) => text.chars().map(|only| (only.into(), only.into())).collect(),
            Node::Class(set) => set.ranges().to_vec(),
            _ => Vec::new(),
        });
        ranges.flat_map(|(lo, hi)| [lo, hi + 1]).filter_map(char::from_u32)
    }
}

/// The texts in which an ECMA-262 pattern is found, under the default limits.
pub fn ecma(pattern: &str, exprs: &mut Exprs) -> Result<Expr, Error> {
    Ok(SearchPattern::parse(pattern, Limits::default(), &mut exprs.work)?.lower(exprs))
}

/// The texts that `pattern` matches whole, under the flags with these `letters`.
pub(crate) fn whole_texts(
    pattern: &str,
    letters: &str,
    dialect: Dialect,
    builder: &mut Builder,
) -> Result<Expr, Error> {
    let mut parse =
        |text: &str| SearchPattern::parse_in(text, dialect, builder.limits, &mut builder.exprs.work);
    let SearchPattern { tree, root } = match letters {
        "" => parse(pattern)?,
        // An error should count the characters of the pattern alone.
        _ => {
            parse(&format!("(?{letters}){pattern}")).map_err(|error| parse(pattern).err().unwrap_or(error))?
        }
    };
    Ok(language(&tree, root, Expr::EMPTY, &mut builder.exprs))
}

/// The whole texts that hold a match with `padding`, which is nothing or anything, on both sides.
fn language(tree: &Tree, root: NodeId, padding: Expr, exprs: &mut Exprs) -> Expr {
    direct::language(tree, root, padding, exprs).unwrap_or_else(|| {
        let mut program = Program::new(tree);
        let tail = program.text(padding, Program::ACCEPT);
        let body = program.compile(root, Preference::None, tail, exprs);
        let entry = program.text(padding, body);
        let mut machine = Machine::new(program);
        let start = machine.start();
        let dfa = machine.run(entry, start, exprs);
        machine.ending_the_text(&dfa, exprs)
    })
}
