//! Writes one leaf: the ignored text before it, the texts that its rivals leave it, its captures and its
//! limit.

use maskwright_grammar::{CharSet, Expr, UNBOUNDED};

use super::rules::{Leaf, Lexeme};
use super::seams::{Reading, Rivals, Writer};
use super::terminals::only_text;
use crate::attributes::{cut_before_suffix, limited};
use crate::rules::{Term, TermId, Terms};
use crate::source::Fault;

fn members(rivals: Rivals) -> impl Iterator<Item = usize> {
    (0..(Rivals::BITS - rivals.leading_zeros()) as usize).filter(move |number| rivals >> number & 1 == 1)
}

impl Writer<'_, '_> {
    pub fn leaf(
        &mut self,
        id: TermId,
        Reading { seam, after, may_be_empty }: Reading,
    ) -> Result<TermId, Fault> {
        let lexeme = match self.rules.leaves[&id] {
            Leaf::Nested(symbol) => return Ok(self.out.add(Term::Symbol(symbol))),
            Leaf::Token(symbol) => {
                let parts = vec![self.gap(seam.has_gap, None), self.out.add(Term::Symbol(symbol))];
                return Ok(self.out.sequence(parts));
            }
            Leaf::Text(lexeme) => lexeme,
        };
        let (mut texts, has_gap) = (self.unrivalled(&lexeme, seam.rivals), seam.has_gap && !lexeme.is_begun);
        if texts != lexeme.whole
            && !lexeme.is_lazy
            && let Some(number) = members(seam.rivals & after).next()
        {
            let message = "a terminal that this lazy rule cuts short can also come just before it, and so hide the \
                           start of its match; write `call* TEXT` in place of `(TEXT | call)*`";
            self.warnings.add(self.lazy[number].1.clone(), message.into());
        }
        let mut options = Vec::new();
        if self.nullable[id.index()] && (has_gap || !may_be_empty) {
            texts = self.builder.exprs.ending_in(texts, &CharSet::any());
            options.extend(may_be_empty.then(|| self.empty(id)).transpose()?);
        }
        let parts = vec![self.gap(has_gap, Some(texts)), self.text(texts, &lexeme)?];
        options.insert(0, self.out.sequence(parts));
        Ok(self.out.choice(options))
    }

    /// The texts of `lexeme` that no rival ends. Lazy ones that end together all count.
    fn unrivalled(&mut self, lexeme: &Lexeme, rivals: Rivals) -> Expr {
        let exprs = &mut self.builder.exprs;
        let texts: Vec<_> = members(rivals)
            .map(|number| self.lazy[number].0)
            .filter(|&texts| texts != lexeme.whole)
            .collect();
        let (ended, more) =
            (exprs.or(&texts), exprs.repeat(Expr::ANY_CHAR, lexeme.is_lazy.into(), UNBOUNDED));
        let overtaken = exprs.concat(ended, more);
        match exprs.and(&[lexeme.whole, overtaken]) {
            Expr::NOTHING => lexeme.whole,
            _ => exprs.without(lexeme.whole, overtaken),
        }
    }

    pub fn gap(&mut self, has_gap: bool, next: Option<Expr>) -> TermId {
        match self.gaps.as_mut().filter(|_| has_gap).map(|gaps| gaps.before(next, &mut self.builder.exprs)) {
            None | Some(Expr::EMPTY) => Terms::EMPTY,
            Some(Expr::NOTHING) => Terms::NOTHING,
            Some(gap) => self.out.add(Term::Gap(gap)),
        }
    }

    /// The term for `texts`, which are some of `lexeme`'s, with its captures and its limit.
    pub fn text(&mut self, texts: Expr, lexeme: &Lexeme) -> Result<TermId, Fault> {
        let given = lexeme.attributes.filter(|given| {
            given.capture.is_some() || given.stop_capture.is_some() || given.max_tokens.is_some()
        });
        let Some(given) = given else { return Ok(self.plain_text(texts)) };
        let pairs = match lexeme.suffix {
            Some(suffix) => cut_before_suffix(texts, lexeme.body, suffix, &mut self.builder.exprs)?,
            None => vec![(texts, Expr::EMPTY)],
        };
        let mut options = Vec::new();
        for (body, suffix) in pairs {
            let mut parts = Vec::new();
            for (symbol, capture) in [
                (limited(body, given.max_tokens), &given.capture),
                (limited(suffix, None), &given.stop_capture),
            ] {
                let symbol =
                    capture.as_ref().map_or(Ok(symbol), |capture| capture.around(symbol, self.builder))?;
                parts.push(self.out.add(Term::Symbol(symbol)));
            }
            options.push(self.out.sequence(parts));
        }
        Ok(self.out.choice(options))
    }

    /// A literal stays one, so that it can join the others of a choice in a list of words.
    fn plain_text(&mut self, texts: Expr) -> TermId {
        match texts {
            Expr::NOTHING => Terms::NOTHING,
            Expr::EMPTY => Terms::EMPTY,
            _ => self.out.add(only_text(texts, &self.builder.exprs).map_or(Term::Text(texts), Term::Literal)),
        }
    }
}
