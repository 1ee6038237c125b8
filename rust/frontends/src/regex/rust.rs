//! Patterns in the dialect of Rust's `regex` crate, which Pydantic uses. That crate's own parser reads them.

use maskwright_grammar::{CharSet, UNBOUNDED, with_stack};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::parse::Target;
use super::tree::{Node, NodeId, Tree};
use super::unicode;
use crate::source::Fault;

/// The parser cannot be metered, and a few bytes such as `(?i)\pL` make it fold a large class.
const WORK_PER_BYTE: usize = 200;

pub fn parse(pattern: &str, Target { tree, work, .. }: Target) -> Result<NodeId, Fault> {
    work.charge(WORK_PER_BYTE * pattern.len())?;
    match regex_syntax::parse(pattern) {
        Ok(parsed) => Ok(add(&parsed, tree)),
        Err(regex_syntax::Error::Parse(error)) => {
            Fault::at(error.span().start.offset..error.span().end.offset, error.kind().to_string())
        }
        Err(regex_syntax::Error::Translate(error)) => {
            Fault::at(error.span().start.offset..error.span().end.offset, error.kind().to_string())
        }
        Err(other) => Fault::at(0..pattern.len(), other.to_string()),
    }
}

fn add(hir: &Hir, tree: &mut Tree) -> NodeId {
    let node = with_stack(|| match hir.kind() {
        HirKind::Empty => Node::Literal(String::new()),
        // The parser refuses a pattern that could match anything but UTF-8.
        HirKind::Literal(literal) => Node::Literal(String::from_utf8_lossy(&literal.0).into_owned()),
        HirKind::Class(Class::Unicode(class)) => Node::Class(unicode::from_class(class)),
        HirKind::Class(Class::Bytes(class)) => {
            Node::Class(CharSet::new(class.iter().map(|range| (range.start().into(), range.end().into()))))
        }
        HirKind::Look(look) => assertion(*look, tree),
        HirKind::Repetition(rounds) => {
            let body = add(&rounds.sub, tree);
            Node::Repeat { body, min: rounds.min, max: rounds.max.unwrap_or(UNBOUNDED), lazy: false }
        }
        HirKind::Capture(group) => Node::Sequence(vec![add(&group.sub, tree)]),
        HirKind::Concat(parts) => Node::Sequence(parts.iter().map(|part| add(part, tree)).collect()),
        HirKind::Alternation(options) => {
            Node::Choice(options.iter().map(|option| add(option, tree)).collect())
        }
    });
    tree.add(node)
}

/// Whether the character before a place is in some class, and whether the one after it is. `None` takes both.
type Sides = (Option<bool>, Option<bool>);

fn assertion(look: Look, tree: &mut Tree) -> Node {
    const START: Sides = (Some(false), Some(true));
    const END: Sides = (Some(true), Some(false));
    const NONE_BEFORE: Sides = (Some(false), None);
    const NONE_AFTER: Sides = (None, Some(false));
    let word = || match look {
        Look::WordAscii
        | Look::WordAsciiNegate
        | Look::WordStartAscii
        | Look::WordEndAscii
        | Look::WordStartHalfAscii
        | Look::WordEndHalfAscii => unicode::ascii_word(),
        _ => unicode::RUST_WORD.clone(),
    };
    let (class, cases): (CharSet, &[Sides]) = match look {
        Look::Start => return Node::Start,
        Look::End => return Node::End,
        Look::StartLF => (CharSet::of("\n").complement(), &[NONE_BEFORE]),
        Look::EndLF => (CharSet::of("\n").complement(), &[NONE_AFTER]),
        Look::StartCRLF => return line_edge(NONE_BEFORE, tree),
        Look::EndCRLF => return line_edge(NONE_AFTER, tree),
        Look::WordAscii | Look::WordUnicode => (word(), &[START, END]),
        Look::WordAsciiNegate | Look::WordUnicodeNegate => {
            (word(), &[(Some(true), Some(true)), (Some(false), Some(false))])
        }
        Look::WordStartAscii | Look::WordStartUnicode => (word(), &[START]),
        Look::WordEndAscii | Look::WordEndUnicode => (word(), &[END]),
        Look::WordStartHalfAscii | Look::WordStartHalfUnicode => (word(), &[NONE_BEFORE]),
        Look::WordEndHalfAscii | Look::WordEndHalfUnicode => (word(), &[NONE_AFTER]),
    };
    Node::Choice(cases.iter().map(|&sides| between(&class, sides, tree)).collect())
}

/// The start or the end of a line that `\r`, `\n` or `\r\n` may end. It is never inside the last.
fn line_edge(sides: Sides, tree: &mut Tree) -> Node {
    let outside_pair = [("\r", (Some(false), None)), ("\n", (None, Some(false)))]
        .map(|(half, sides)| between(&CharSet::of(half), sides, tree));
    let edge = between(&CharSet::of("\r\n").complement(), sides, tree);
    Node::Sequence(vec![edge, tree.add(Node::Choice(outside_pair.into()))])
}

fn between(class: &CharSet, (before, after): Sides, tree: &mut Tree) -> NodeId {
    let body = tree.add(Node::Class(class.clone()));
    let behind = before.map(|is_in| Node::Behind { body, negated: !is_in });
    let ahead = after.map(|is_in| Node::Ahead { body, negated: !is_in });
    let looks = behind.into_iter().chain(ahead).map(|look| tree.add(look)).collect();
    tree.add(Node::Sequence(looks))
}
