//! How strings are spelled in JSON, under the schema's choice of escapes.

use std::fmt::Write;

use maskwright_grammar::{CharSet, Escapes, Expr};

use super::{Solver, SolverCache};
use crate::json_schema::formula::Formulas;

impl Solver<'_> {
    /// The rest of a JSON string after its opening quote, whose value matches `value`.
    pub fn quoted(&mut self, value: Expr) -> Expr {
        self.exprs.quoted(value, self.cache.escapes)
    }

    /// Any one of `words`, which are JSON text. Where escapes allow it, one that goes beyond ASCII may also be
    /// spelled as `json.dumps` does by default.
    pub fn json_words(&mut self, words: impl IntoIterator<Item = String>) -> Expr {
        let may_escape = self.cache.escapes == Escapes::Any;
        self.exprs.words(words.into_iter().flat_map(|word| {
            let escaped = (may_escape && word.bytes().any(|byte| byte > b'~')).then(|| in_ascii(&word));
            std::iter::once(word).chain(escaped)
        }))
    }
}

impl SolverCache {
    /// Whether a vocabulary that has ASCII and the other `writable` characters can surely satisfy each pattern,
    /// and each combination of them, that any text can.
    pub fn can_write_patterns(&self, formulas: &Formulas, writable: &CharSet) -> bool {
        self.escapes == Escapes::Any
            || formulas.patterns.class_boundaries().all(|first| first <= '~' || writable.contains(first))
    }
}

fn in_ascii(text: &str) -> String {
    let mut escaped = String::with_capacity(2 * text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(ascii @ ..=b'~') => escaped.push(ascii.into()),
            _ => _ = write!(escaped, "\\u{unit:04x}"),
        }
    }
    escaped
}
