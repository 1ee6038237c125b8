//! How keys are written, in JSON, in Python and in a spelling.

use maskwright_grammar::{Expr, Exprs};

use super::json_text::{self, push_string_rest};
use super::{DOUBT, Part, Parts, Writer, python, terminal};
use crate::json_schema::texts::Text;

impl Writer<'_> {
    /// A key that the schema names, from after the punctuation before it.
    pub(super) fn named_key(&mut self, name: Text) -> [Part; 2] {
        let text = &self.solver.formulas.texts[name];
        let key = if self.spelt().is_some() {
            self.solver.exprs.literal(text)
        } else if self.style.is_python() {
            self.solver.exprs.words([json_text::string(text), python::in_single_quotes(text)])
        } else {
            self.json_key(name)
        };
        [terminal(key), self.after_key()]
    }

    /// Any of the keys that match `keys`.
    pub(super) fn other_key(&mut self, keys: Expr) -> [Part; 2] {
        [terminal(if self.spelt().is_some() { keys } else { self.string_rest(keys) }), self.after_key()]
    }

    /// A key is recalled when it is known to have ended, which a quoted one tells by itself.
    fn after_key(&self) -> Part {
        self.spelt().map_or(terminal(Expr::EMPTY), |spelt| Part::Symbol(spelt.after_key))
    }

    fn json_key(&mut self, name: Text) -> Expr {
        let terminals = &mut self.tables.key_terminals;
        if terminals.len() <= name.index() {
            terminals.resize(name.index() + 1, Expr::NOTHING);
        }
        if terminals[name.index()] == Expr::NOTHING {
            let text = &self.solver.formulas.texts[name];
            terminals[name.index()] = if Exprs::skippable(text.as_bytes()).len() == text.len() {
                self.solver.exprs.unshared_literal(text, "\"")
            } else {
                let mut spelled = String::new();
                push_string_rest(text, &mut spelled);
                self.solver.json_words([spelled])
            };
        }
        terminals[name.index()]
    }

    /// The end of a member that repeats its key. A stand-in does not know the `key`, and takes any.
    pub(super) fn repeated_key(&mut self, key: Option<Text>) -> Parts {
        let Some((spelt, after)) = self.spelt().and_then(|spelt| Some((spelt, spelt.after_repeated_key?)))
        else {
            return Parts::new();
        };
        let (doubt, key) = match key {
            Some(key) => (None, self.solver.exprs.literal(&self.solver.formulas.texts[key])),
            None => (Some(DOUBT), spelt.keys),
        };
        doubt.into_iter().chain([terminal(key), Part::Symbol(after)]).collect()
    }
}
