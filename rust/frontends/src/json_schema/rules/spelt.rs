//! The rules of a member's value in a [`Spelling`](super::Spelling): the texts around it, and raw strings.

use maskwright_grammar::Expr;

use super::spelling::Values;
use super::style::Spelt;
use super::{Part, Writer, python, terminal};
use crate::json_schema::formula::{Formula, Kind};

impl Writer<'_> {
    /// A value from `before_value` through its end, short of a repeated key.
    pub(super) fn spelt_value(&mut self, spelt: &Spelt, value: Formula) {
        let mut kinds = self.solver.kinds(value);
        let mut take = |kind: Kind| std::mem::replace(&mut kinds[kind as usize], Formula::FALSE);
        if !spelt.quotes.is_empty() {
            self.raw_strings(spelt, take(Kind::String));
        }
        if spelt.spelling.values == Values::Same {
            let (array, object) = (take(Kind::Array), take(Kind::Object));
            let has_shortest_value = kinds.contains(&Formula::TRUE);
            self.open_array(array, has_shortest_value);
            self.open_object(object, has_shortest_value);
        }
        let after = Part::Symbol(spelt.after_value);
        if spelt.spelling.python_keywords && spelt.spelling.values != Values::Python {
            for kind in [Kind::Null, Kind::Boolean] {
                let keywords = self.solver.keywords(kind, kinds[kind as usize]).map(python::keyword);
                let keywords = self.solver.exprs.words(keywords);
                if keywords != Expr::NOTHING {
                    self.add(
                        &[Part::Symbol(spelt.before_value[kind as usize]), terminal(keywords), after],
                        false,
                    );
                }
            }
        }
        // The kinds that are announced alike share an alternative.
        for (index, before) in spelt.before_value.iter().enumerate() {
            if kinds[index] == Formula::FALSE {
                continue;
            }
            let group = std::array::from_fn(|kind| match spelt.before_value[kind] == *before {
                true => std::mem::replace(&mut kinds[kind], Formula::FALSE),
                false => Formula::FALSE,
            });
            let group = self.solver.formulas.by_kind(group);
            if self.solver.is_satisfiable(group) {
                self.add(&[Part::Symbol(*before), Part::Plain(group), after], false);
            }
        }
    }

    fn raw_strings(&mut self, spelt: &Spelt, string: Formula) {
        if string == Formula::FALSE {
            return;
        }
        for (&(open, close), (quote, _)) in spelt.quotes.iter().zip(&spelt.spelling.quotes) {
            let padding = if quote.is_empty() { spelt.spelling.padding.as_str() } else { "" };
            for text in self.raw_texts(string, padding).into_iter().filter(|&text| text != Expr::NOTHING) {
                self.add(&[Part::Symbol(open), terminal(text), Part::Symbol(close)], false);
            }
        }
    }

    /// The texts that satisfy `string` once `padding` is dropped from their ends: the listed ones, and the rest.
    fn raw_texts(&mut self, string: Formula, padding: &str) -> [Expr; 2] {
        let language = self.solver.language(Kind::String, string);
        let paddings = if padding.is_empty() { &[""][..] } else { &[padding, ""] };
        let sides = || paddings.iter().flat_map(|&before| paddings.iter().map(move |&after| (before, after)));

        let formulas = &*self.solver.formulas;
        let words = formulas.text_lists[language.words].iter().map(|&word| &formulas.texts[word]);
        let words = words.flat_map(|word| {
            let is_kept = move |&(before, after): &(&str, &str)| {
                (before == padding || !word.starts_with(padding))
                    && (after == padding || !word.ends_with(padding))
            };
            sides().filter(is_kept).map(move |(before, after)| [before, word, after].concat())
        });
        let words = self.solver.exprs.words(words);
        if padding.is_empty() || [Expr::NOTHING, self.style.strings].contains(&language.others) {
            return [words, language.others];
        }

        // The solver keeps a count of characters outermost, where masks can drop it.
        let [not_starting, not_ending] = self.unpadded(padding);
        let mut others = Vec::new();
        for (before, after) in sides() {
            let unless = |side: &str, formula| if side.is_empty() { formula } else { Formula::TRUE };
            let kept =
                self.solver.formulas.and(&[string, unless(before, not_starting), unless(after, not_ending)]);
            let kept = self.solver.language(Kind::String, kept).others;
            let [before, after] = [before, after].map(|side| self.solver.exprs.literal(side));
            others.push(self.solver.exprs.sequence(&[before, kept, after]));
        }
        [words, self.solver.exprs.or(&others)]
    }

    /// The strings that do not start with `padding`, and those that do not end with it.
    fn unpadded(&mut self, padding: &str) -> [Formula; 2] {
        let solver = &mut self.solver;
        *self.tables.unpadded.get_or_insert_with(|| {
            let padding = solver.exprs.literal(padding);
            [[padding, Expr::ANY_TEXT], [Expr::ANY_TEXT, padding]]
                .map(|parts| !solver.formulas.matching(solver.exprs.sequence(&parts)))
        })
    }
}
