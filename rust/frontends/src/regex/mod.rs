//! Regular expressions, in Python's dialect and in ECMA-262's.
//!
//! A pattern is parsed into a [`Tree`]. Most trees translate part by part into expressions (`direct`). The
//! rest look behind, or look around from inside a loop, and are run as a [`Machine`] to find their DFA.

mod dfa;
mod direct;
mod escape;
mod machine;
mod parse;
mod program;
mod tree;
mod unicode;

use maskwright_grammar::{Builder, Expr, Exprs, Limits, Symbol};

use crate::Error;
use crate::source::Fault;
use machine::Machine;
use parse::{Dialect, Flags};
use program::{Preference, Program};
use tree::{NodeId, Tree};
pub use unicode::set_unicode_version;

/// The texts that Python's `re.fullmatch` accepts.
pub fn lower(pattern: &str, builder: &mut Builder) -> Result<Symbol, Error> {
    let mut tree = Tree::default();
    let root = parse::parse(pattern, Dialect::Python, Flags::default(), builder.limits, &mut tree)
        .map_err(|fault| fault.in_source(pattern))?;
    let expr = language(&tree, root, Expr::EMPTY, &mut builder.exprs);
    builder.exprs.work.check()?;
    if expr == Expr::NOTHING {
        return Err(Fault::At(0..pattern.len(), "the pattern matches nothing".into()).in_source(pattern));
    }
    Ok(Symbol::Terminal(expr))
}

/// An ECMA-262 pattern that is known to be supported.
#[derive(Debug)]
pub struct Ecma {
    tree: Tree,
    root: NodeId,
}

impl Ecma {
    /// An error is one line, which says where in the pattern it lies.
    pub fn parse(pattern: &str, limits: Limits) -> Result<Self, Error> {
        let mut tree = Tree::default();
        match parse::parse(pattern, Dialect::Ecma, Flags::default(), limits, &mut tree) {
            Ok(root) => Ok(Self { tree, root }),
            Err(Fault::Limit(limit)) => Err(limit.into()),
            Err(Fault::At(place, message)) => {
                let column = pattern[..place.start].chars().count() + 1;
                Err(Error::Grammar(format!("{message} (character {column} of the pattern)")))
            }
        }
    }

    /// The texts in which the pattern is found, as JSON Schema's `pattern` asks.
    pub fn lower(&self, exprs: &mut Exprs) -> Expr {
        language(&self.tree, self.root, Expr::ANY_TEXT, exprs)
    }
}

/// [`Ecma::parse`] under the default limits, then [`Ecma::lower`].
pub fn ecma(pattern: &str, exprs: &mut Exprs) -> Result<Expr, Error> {
    Ok(Ecma::parse(pattern, Limits::default())?.lower(exprs))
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
