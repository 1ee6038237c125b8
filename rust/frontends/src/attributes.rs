//! The attributes that llguidance and XGrammar write after a rule's name, as in `title[lazy, capture]`.

use maskwright_grammar::{Builder, Expr, Exprs, LimitExceeded, Rule, Symbol, UNBOUNDED};
use rustc_hash::FxHashMap;

use crate::regex::dfa::{Dfa, Move};
use crate::rules::{Term, TermId, Terms};
use crate::source::{Fault, Place};

/// llguidance's mark for a capture whose texts make a list.
const LIST_PREFIX: &str = "__LIST_APPEND:";

/// A capture's name, and where it is given.
#[derive(Clone)]
pub struct Capture {
    pub name: String,
    pub place: Place,
}

impl Capture {
    pub fn around(&self, body: Symbol, builder: &mut Builder) -> Result<Symbol, Fault> {
        let listed = self.name.strip_prefix(LIST_PREFIX);
        let name = listed.unwrap_or(&self.name);
        builder.capture(body, name, listed.is_some()).ok_or_else(|| {
            let message = format!("{name:?} is captured both as a list and as one text; use two names");
            Fault::At(self.place.clone(), message)
        })
    }
}

/// Like [`Terms::lower`], but each of the `captured` rules stays a rule of its own, which records its text.
/// Each of the `awaited` rules of the builder gets the term beside it as its body.
pub fn lower_with_captures(
    mut terms: Terms,
    root: TermId,
    captured: &[(TermId, Capture)],
    mut awaited: Vec<(Rule, TermId)>,
    builder: &mut Builder,
) -> Result<Symbol, Fault> {
    for (rule, capture) in captured {
        let inner = builder.declare();
        let recording = terms.add(Term::Symbol(capture.around(Symbol::Rule(inner), builder)?));
        awaited.push((inner, terms[*rule].parts()[0]));
        terms.define(*rule, recording);
    }
    let starts: Vec<_> = [root].into_iter().chain(awaited.iter().map(|&(_, body)| body)).collect();
    let symbols = terms.lower_each(&starts, builder)?;
    for ((inner, _), &body) in awaited.into_iter().zip(&symbols[1..]) {
        builder.add_alternative(inner, vec![body]);
    }
    Ok(symbols[0])
}

pub fn limited(terminal: Expr, max_tokens: Option<u32>) -> Symbol {
    match max_tokens {
        Some(max_tokens) => Symbol::Limited { terminal, max_tokens },
        None => Symbol::Terminal(terminal),
    }
}

/// The texts of `expr` that do not go on after a shorter one.
pub fn lazy(expr: Expr, exprs: &mut Exprs) -> Expr {
    let more = exprs.repeat(Expr::ANY_CHAR, 1, UNBOUNDED);
    let overlong = exprs.concat(expr, more);
    exprs.without(expr, overlong)
}

/// Cuts the texts of `whole` into a text of `body` and one of `suffix`, as pairs that together make `whole`.
///
/// Which suffixes may follow depends on how the body ends. If `whole` is a lazy `.*` with the suffix `aa` or
/// `b`, a body that ends in `a` can take only `b`, and any other takes both. That makes two pairs.
pub fn cut_before_suffix(
    whole: Expr,
    body: Expr,
    suffix: Expr,
    exprs: &mut Exprs,
) -> Result<Vec<(Expr, Expr)>, LimitExceeded> {
    let words: Option<Vec<String>> = exprs
        .as_words(suffix)
        .map(|words| words.iter().map(|word| String::from_utf8_lossy(word).into()).collect());
    // A state is what is left of the whole and of the body.
    let mut states = vec![(whole, body)];
    let mut numbers = FxHashMap::from_iter([((whole, body), 0)]);
    let mut dfa = Dfa::default();
    while let Some(&(whole, body)) = states.get(dfa.len()) {
        let (outer_edges, inner_edges) = (exprs.edges(whole).to_vec(), exprs.edges(body).to_vec());
        exprs.work.charge(16 + outer_edges.len() + inner_edges.len())?;
        let mut moves = Vec::new();
        for outer in outer_edges {
            let overlapping = &inner_edges[inner_edges.partition_point(|inner| inner.hi < outer.lo)..];
            for inner in overlapping.iter().take_while(|inner| inner.lo <= outer.hi) {
                let to = *numbers.entry((outer.to, inner.to)).or_insert_with_key(|&state| {
                    states.push(state);
                    states.len() as u32 - 1
                });
                moves.push(Move { lo: outer.lo.max(inner.lo), hi: outer.hi.min(inner.hi), to });
            }
        }
        // A list of words has one spelling as an expression, so equal suffixes share their pair.
        let allowed = match &words {
            _ if !exprs.is_nullable(body) => Expr::NOTHING,
            Some(words) => {
                let fitting: Vec<_> = words.iter().filter(|word| exprs.matches(whole, word)).collect();
                exprs.words(fitting)
            }
            None => exprs.and(&[whole, suffix]),
        };
        dfa.push(moves, Vec::from_iter((allowed != Expr::NOTHING).then_some(allowed)));
    }
    let with_body = |suffix| (dfa.table(|exit| exit == suffix, &mut exprs.work).to_expr(exprs), suffix);
    Ok(dfa.exits().into_iter().map(with_body).collect())
}
