//! The texts of what has no rule in it. Nothing looks around here, so each item is one expression.

use maskwright_grammar::{Builder, CharSet, Expr, Exprs, UNBOUNDED, with_stack};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};
use rustc_hash::FxHashMap;

use super::Extension;
use crate::lark::definitions::Definitions;
use crate::lark::syntax::{Item, ItemId, Name, Syntax};
use crate::regex::{Flags, NodeId, Preference, Program, Tree};
use crate::source::{Fault, Place};

/// A class such as `\w` or `\p{L}` has hundreds of ranges, which are sorted and may be folded.
const WORK_PER_WIDE_CLASS: usize = 1000;

pub struct Terminals<'a, 'b> {
    text: &'b str,
    pub syntax: &'b Syntax<'a>,
    pub definitions: &'b Definitions<'a>,
    program: Program<'b>,
    /// By definition. It is `None` while that is being read.
    known: FxHashMap<usize, Option<Expr>>,
}

impl<'a, 'b> Terminals<'a, 'b> {
    pub fn new(
        text: &'b str,
        syntax: &'b Syntax<'a>,
        definitions: &'b Definitions<'a>,
        tree: &'b Tree,
    ) -> Self {
        Self { text, syntax, definitions, program: Program::new(tree), known: FxHashMap::default() }
    }

    pub fn is_used(&self, number: usize) -> bool {
        self.known.contains_key(&number)
    }

    /// The texts of any of `items`.
    pub fn any_of(&mut self, items: &[ItemId], builder: &mut Builder) -> Result<Expr, Fault> {
        let options = self.each(items, builder)?;
        Ok(builder.exprs.or(&options))
    }

    fn each(&mut self, items: &[ItemId], builder: &mut Builder) -> Result<Vec<Expr>, Fault> {
        items.iter().map(|&item| with_stack(|| self.texts(item, builder))).collect()
    }

    pub fn texts(&mut self, item: ItemId, builder: &mut Builder) -> Result<Expr, Fault> {
        builder.exprs.work.charge(24)?;
        let item = &self.syntax[item];
        let parts = self.each(item.parts(), builder)?;
        let exprs = &mut builder.exprs;
        Ok(match *item {
            Item::Pattern(pattern, ref place, _) => self.pattern(pattern, place.clone(), exprs)?,
            Item::Call(name, _) => self.named(name, builder)?,
            Item::Sequence(_) | Item::Group(_) | Item::Alias(..) => exprs.sequence(&parts),
            Item::Choice(_) => exprs.or(&parts),
            Item::Maybe(_) => exprs.optional(parts[0]),
            Item::Repeat { min, max, .. } => exprs.repeat(parts[0], min, max),
            Item::Extension(ref extension, ref place) => match *extension {
                Extension::Regex { ref pattern, flags } => regex(self.text, pattern.clone(), flags, exprs)?,
                Extension::Substring(texts) => texts,
                Extension::And(_) => exprs.and(&parts),
                Extension::Not(_) => exprs.not(parts[0]),
                Extension::Json(_) => return not_a_terminal("`%json`", place.clone()),
                Extension::Token(_) => return not_a_terminal("a special token", place.clone()),
            },
        })
    }

    fn pattern(&mut self, pattern: NodeId, place: Place, exprs: &mut Exprs) -> Result<Expr, Fault> {
        self.program.plain(pattern, Preference::None, exprs).map_or_else(|| looks_around(place), Ok)
    }

    fn named(&mut self, name: Name, builder: &mut Builder) -> Result<Expr, Fault> {
        let number = self.definitions.number(name)?;
        let entry = &self.definitions.entries[number];
        if !entry.is_terminal() {
            return not_a_terminal(&format!("the rule `{}`", name.text), name.place());
        }
        entry.refuse_declared()?;
        if let Some(&known) = self.known.get(&number) {
            let message = || format!("the terminal `{}` contains itself; make it a rule", name.text);
            return known.ok_or_else(|| Fault::At(name.place(), message()));
        }
        self.known.insert(number, None);
        let mut options = self.each(&entry.bodies, builder)?;
        if let Some(pattern) = entry.imported {
            options.push(self.pattern(pattern, name.place(), &mut builder.exprs)?);
        }
        let texts = builder.exprs.or(&options);
        self.known.insert(number, Some(texts));
        Ok(texts)
    }
}

/// The text of a literal.
pub fn only_text(texts: Expr, exprs: &Exprs) -> Option<String> {
    let mut words = exprs.as_words(texts)?.iter();
    String::from_utf8(words.next().filter(|_| words.len() == 0)?.into()).ok()
}

fn not_a_terminal<T>(what: &str, place: Place) -> Result<T, Fault> {
    let message = format!(
        "{what} is not supported here: a terminal, `&`, `~`, and a rule with `lazy`, `stop`, `suffix` or \
         `max_tokens` can hold only terminals"
    );
    Fault::at(place, message)
}

fn looks_around<T>(place: Place) -> Result<T, Fault> {
    Fault::at(place, "look-around, `\\b` and inner anchors are not supported in a grammar for llguidance")
}

fn regex(text: &str, place: Place, flags: Flags, exprs: &mut Exprs) -> Result<Expr, Fault> {
    let pattern = &text[place.clone()];
    let wide_classes =
        pattern.split('\\').skip(1).filter(|rest| rest.starts_with(['p', 'P', 'w', 'W'])).count();
    exprs.work.charge(16 * pattern.len() + WORK_PER_WIDE_CLASS * wide_classes)?;
    let mut parser = ParserBuilder::new();
    parser
        .case_insensitive(flags.ignore_case)
        .dot_matches_new_line(flags.dot_all)
        .ignore_whitespace(flags.verbose);
    let hir = parser.multi_line(flags.multiline).build().parse(pattern).map_err(|error| {
        let (span, cause) = match &error {
            regex_syntax::Error::Parse(error) => (error.span(), error.kind().to_string()),
            regex_syntax::Error::Translate(error) => (error.span(), error.kind().to_string()),
            _ => return Fault::At(place.clone(), error.to_string()),
        };
        let message = format!("{cause} (with llguidance's extensions, patterns have Rust's syntax)");
        Fault::At(place.start + span.start.offset..place.start + span.end.offset, message)
    })?;
    translate(&hir, (true, true), exprs).map_or_else(|| looks_around(place), Ok)
}

/// `None` if it has an assertion, other than an anchor where the pattern `starts` or `ends` anyway.
fn translate(hir: &Hir, (starts, ends): (bool, bool), exprs: &mut Exprs) -> Option<Expr> {
    with_stack(|| {
        Some(match hir.kind() {
            HirKind::Look(look) => match look {
                Look::Start if starts => Expr::EMPTY,
                Look::End if ends => Expr::EMPTY,
                _ => return None,
            },
            HirKind::Empty => Expr::EMPTY,
            HirKind::Literal(bytes) => exprs.literal(&String::from_utf8_lossy(&bytes.0)),
            HirKind::Class(Class::Unicode(class)) => exprs
                .class(&CharSet::new(class.iter().map(|range| (range.start().into(), range.end().into())))),
            HirKind::Class(Class::Bytes(class)) => exprs
                .class(&CharSet::new(class.iter().map(|range| (range.start().into(), range.end().into())))),
            HirKind::Capture(group) => translate(&group.sub, (starts, ends), exprs)?,
            HirKind::Repetition(rounds) => {
                let body = translate(&rounds.sub, (false, false), exprs)?;
                exprs.repeat(body, rounds.min.min(UNBOUNDED - 1), rounds.max.unwrap_or(UNBOUNDED))
            }
            HirKind::Concat(parts) => {
                let edges = |index| (starts && index == 0, ends && index + 1 == parts.len());
                let each = parts.iter().enumerate().map(|(index, part)| translate(part, edges(index), exprs));
                let each: Vec<_> = each.collect::<Option<_>>()?;
                exprs.sequence(&each)
            }
            HirKind::Alternation(options) => {
                let each = options.iter().map(|option| translate(option, (starts, ends), exprs));
                let each: Vec<_> = each.collect::<Option<_>>()?;
                exprs.or(&each)
            }
        })
    })
}
