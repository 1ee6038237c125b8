//! Lark's notation as llguidance extends it.
//!
//! A grammar that Lark could not read, because it has one of these extensions, has llguidance as its judge.
//! So it gets llguidance's patterns, which are Rust's, and llguidance's ignored text, which stands only
//! between terminals.
//!
//! `rules` turns the syntax into terms whose leaves are [`rules::Leaf`]s, and `seams` writes each leaf out as
//! its neighbours require.

mod directives;
mod gaps;
mod leaves;
mod parametric;
mod parse;
mod rules;
mod seams;
mod stops;
mod terminals;

use maskwright_grammar::{Builder, Expr, Symbol, TokenSet, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::Definitions;
use super::files::Files;
use super::options::{Lexer, Options};
use super::parse::{Parsed, Parser};
use super::syntax::{ItemId, Statement};
use crate::attributes::{Capture, lower_with_captures};
use crate::source::{Fault, Place, check_nesting};
use terminals::Terminals;

/// How many rules and groups are looked into for the end of a part. Rules may end in each other without end.
const MAX_LEVELS: usize = 16;

pub enum Extension<'a> {
    /// A pattern in Rust's syntax.
    Regex {
        pattern: &'a str,
        flags: &'a str,
    },
    /// `%regex`.
    Substring(Expr),
    /// `%json` or `%lark`.
    Nested(Symbol),
    Token(TokenSet),
    And(Vec<ItemId>),
    Not(ItemId),
    /// A call of a parametric rule.
    Argument(ItemId, parametric::Update),
    /// An alternative with `%if`.
    Condition(ItemId, Vec<parametric::Test>),
}

impl Extension<'_> {
    pub fn parts(&self) -> &[ItemId] {
        match self {
            Self::And(parts) => parts,
            Self::Not(body) | Self::Argument(body, _) | Self::Condition(body, _) => {
                std::slice::from_ref(body)
            }
            _ => &[],
        }
    }
}

/// What stands in square brackets after the name of a rule.
#[derive(Default)]
struct Attributes {
    /// That of the rule's name.
    place: Place,
    capture: Option<Capture>,
    is_lazy: bool,
    /// The value of `suffix` or of `stop`.
    suffix: Option<ItemId>,
    is_stop: bool,
    stop_capture: Option<Capture>,
    max_tokens: Option<u32>,
}

impl Attributes {
    fn make_a_terminal(&self) -> bool {
        self.is_lazy || self.suffix.is_some() || self.max_tokens.is_some()
    }
}

/// What a grammar says beside its statements.
#[derive(Default)]
pub struct Extras<'a> {
    /// The name of the first extension in it, and its place.
    first: Option<(&'a str, Place)>,
    /// By where the rule's name stands.
    attributes: FxHashMap<usize, Attributes>,
    /// Likewise: the rules that have a parameter.
    parametric: FxHashSet<usize>,
    allow_initial_skip: bool,
    ignore_once: bool,
}

/// The texts of the start rule, or `None` if the grammar shows no sign of being meant for llguidance.
pub fn lower(files: &Files, options: &Options, builder: &mut Builder) -> Option<Result<Symbol, Fault>> {
    let mut parser = Parser::new(files, builder);
    parser.llguidance = Some(Extras::default());
    let statements = parser.file(files.grammar());
    let Parser { out, llguidance, .. } = parser;
    let extras = llguidance?;
    let (name, place) = extras.first.clone()?;
    if options.lexer != Lexer::DynamicComplete {
        let message = format!(
            "`{name}` is llguidance's, and is not supported with a `lexer`, which reads as Lark does"
        );
        return Some(Fault::at(place, message));
    }
    Some(
        statements
            .and_then(|statements| lower_parsed(files, out, statements, &extras, &options.start, builder)),
    )
}

impl Parser<'_, '_> {
    /// The grammar in braces after `%lark`, which has its own names, options and ignored text.
    fn nested_grammar(&mut self) -> Result<Symbol, Fault> {
        self.expect("{")?;
        let mut inner = Parser::new(self.files, self.builder);
        (inner.cursor, inner.llguidance) = (self.cursor, Some(Extras::default()));
        // The file counts as opened once more, so that the limit on nesting holds.
        inner.open_files = self.open_files.iter().chain(self.open_files.last()).copied().collect();
        check_nesting(inner.open_files.len(), inner.builder.limits)?;
        let statements = with_stack(|| inner.statements(Some('}')))?;
        let Parser { cursor, out, llguidance, .. } = inner;
        self.cursor = cursor;
        self.expect("}")?;
        let extras = llguidance.unwrap_or_default();
        lower_parsed(self.files, out, statements, &extras, "start", self.builder)
    }
}

fn lower_parsed<'a>(
    files: &Files,
    Parsed { syntax, mut tree, mut warnings, .. }: Parsed<'a>,
    statements: Vec<Statement<'a>>,
    extras: &Extras,
    start: &str,
    builder: &mut Builder,
) -> Result<Symbol, Fault> {
    let definitions = Definitions::new(&syntax, statements, &mut tree, &mut builder.exprs.work)?;
    let mut terminals = Terminals::new(&syntax, &definitions, &tree);
    let ignored = definitions.ignored.iter().map(|&(item, _)| terminals.texts(item, builder));
    let ignored: Vec<_> = ignored.collect::<Result<_, _>>()?;
    let gaps = gaps::Gaps::new(&ignored, extras.ignore_once, &mut builder.exprs)?;
    let start = definitions.start(start)?;
    let (rules, root) = rules::expand(start, terminals, extras, &mut warnings, builder)?;
    let (terms, root, captured) =
        seams::write(&rules, root, gaps, extras.allow_initial_skip, &mut warnings, builder)?;
    warnings.publish(files.grammar_text(), builder);
    lower_with_captures(terms, root, &captured, Vec::new(), builder)
}
