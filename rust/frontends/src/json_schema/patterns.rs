//! The patterns of a schema. Each is parsed at once, to refuse it early, and lowered when first needed.

use maskwright_grammar::{Expr, Exprs};

use crate::regex::SearchPattern;

/// A pattern in some [`Patterns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(u32);

#[derive(Default)]
pub struct Patterns(Vec<(Option<SearchPattern>, Option<Expr>)>);

impl Patterns {
    pub fn add(&mut self, parsed: SearchPattern) -> Pattern {
        self.0.push((Some(parsed), None));
        Pattern(self.0.len() as u32 - 1)
    }

    pub fn add_expr(&mut self, expr: Expr) -> Pattern {
        self.0.push((None, Some(expr)));
        Pattern(self.0.len() as u32 - 1)
    }

    pub fn expr(&mut self, pattern: Pattern, exprs: &mut Exprs) -> Expr {
        let (parsed, lowered) = &mut self.0[pattern.0 as usize];
        *lowered.get_or_insert_with(|| parsed.as_ref().map_or(Expr::NOTHING, |parsed| parsed.lower(exprs)))
    }

    /// The first character of each range of characters that no pattern tells apart.
    pub fn class_boundaries(&self) -> impl Iterator<Item = char> {
        self.0.iter().filter_map(|entry| entry.0.as_ref()).flat_map(SearchPattern::class_boundaries)
    }

    pub fn matches(&mut self, pattern: Pattern, text: &str, exprs: &mut Exprs) -> bool {
        let expr = self.expr(pattern, exprs);
        exprs.matches(expr, text)
    }
}
