//! XGrammar's attributes of a rule, as in `title[lazy, max_tokens=20] ::= ...`.

use maskwright_grammar::{Builder, Expr, Exprs, with_stack};
use rustc_hash::FxHashMap;

use super::parse::Parser;
use crate::attributes::{Capture, lazy, limited};
use crate::rules::{Term, TermId, Terms, rewrite_as_loops};
use crate::source::Fault;
use crate::warnings::Named;

#[derive(Default)]
pub struct Attributes {
    pub capture: Option<Capture>,
    is_lazy: bool,
    max_tokens: Option<u32>,
    max_chars: Option<u32>,
}

impl Parser<'_, '_> {
    /// What follows the `[` after the name of `rule`.
    pub fn attributes(&mut self, rule: &str) -> Result<Attributes, Fault> {
        let mut attributes = Attributes::default();
        loop {
            self.skip();
            let start = self.cursor.at;
            let name = self.name();
            let place = start..self.cursor.at;
            self.skip();
            let has_value = self.cursor.eat("=");
            self.skip();
            match name {
                "" => return self.cursor.expected("an attribute"),
                "lazy" if !has_value => attributes.is_lazy = true,
                "capture" => {
                    let name = if has_value { self.string()? } else { rule.into() };
                    attributes.capture = Some(Capture { name, place });
                }
                "max_tokens" => attributes.max_tokens = Some(self.cursor.number("a number of tokens")?),
                "max_chars" => attributes.max_chars = Some(self.cursor.number("a number of characters")?),
                // These say how much of the text to leave out of the rule's capture, which is printed first.
                _ if name.starts_with("capture_hidden_") && attributes.capture.is_none() => {
                    self.cursor.number("a number")?;
                }
                _ => return Fault::at(place, format!("the attribute `{name}` is not supported")),
            }
            self.skip();
            if self.cursor.eat("]") {
                return Ok(attributes);
            }
            if !self.cursor.eat(",") {
                return self.cursor.expected("`,` or `]`");
            }
        }
    }
}

/// Makes one terminal of each rule that is lazy or has a limit.
pub fn apply(rules: &[(Named, Attributes)], terms: &mut Terms, builder: &mut Builder) -> Result<(), Fault> {
    let shaped =
        rules.iter().filter(|(_, given)| given.is_lazy || given.max_tokens.or(given.max_chars).is_some());
    let shaped: Vec<_> = shaped.collect();
    // A loop is printed as a rule that calls itself.
    let all = terms.choice(shaped.iter().map(|(rule, _)| rule.term).collect());
    rewrite_as_loops(terms, all, &mut builder.exprs.work);
    let attributes = rules.iter().map(|(rule, given)| (rule.term, given)).collect();
    let mut regular = Regular { terms, exprs: &mut builder.exprs, attributes, known: FxHashMap::default() };
    let texts: Vec<_> = shaped.iter().map(|(rule, _)| regular.texts(rule.term)).collect();
    for ((rule, given), texts) in shaped.into_iter().zip(texts) {
        let Some(texts) = texts else {
            let message = "`lazy`, `max_tokens` and `max_chars` are not supported on a rule that nests, or that \
                           holds tokens, captures or another `max_tokens`";
            return Fault::at(rule.place.clone(), message);
        };
        let body = terms.add(match given.max_tokens {
            Some(_) => Term::Symbol(limited(texts, given.max_tokens)),
            None => Term::Text(texts),
        });
        terms.define(rule.term, body);
    }
    Ok(())
}

/// Finds the expression of a term that does not contain itself.
struct Regular<'a> {
    terms: &'a Terms,
    exprs: &'a mut Exprs,
    attributes: FxHashMap<TermId, &'a Attributes>,
    /// `None` also while a term is being looked into.
    known: FxHashMap<TermId, Option<Expr>>,
}

impl Regular<'_> {
    fn texts(&mut self, id: TermId) -> Option<Expr> {
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        self.known.insert(id, None);
        let term = &self.terms[id];
        let parts: Vec<_> =
            term.parts().iter().map(|&part| with_stack(|| self.part(part))).collect::<Option<_>>()?;
        let mut texts = match *term {
            Term::Literal(ref text) => self.exprs.literal(text),
            Term::Text(expr) => expr,
            Term::Rule(_) | Term::Sequence(_) => self.exprs.sequence(&parts),
            Term::Choice(_) => self.exprs.or(&parts),
            Term::Repeat { min, max, .. } => self.exprs.repeat(parts[0], min, max),
            _ => return None,
        };
        if let Some(given) = self.attributes.get(&id) {
            texts = if given.is_lazy { lazy(texts, self.exprs) } else { texts };
            texts = given.max_chars.map_or(texts, |max| self.exprs.with_length(texts, 0, max));
        }
        self.known.insert(id, Some(texts));
        Some(texts)
    }

    /// An expression has no place for an inner capture or limit in tokens.
    fn part(&mut self, id: TermId) -> Option<Expr> {
        let given = self.attributes.get(&id);
        let is_plain = given.is_none_or(|given| given.capture.is_none() && given.max_tokens.is_none());
        is_plain.then(|| self.texts(id))?
    }
}
