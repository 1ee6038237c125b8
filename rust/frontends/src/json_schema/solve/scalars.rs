//! Strings and numbers as regular languages: of decoded values, and of spellings.

use std::collections::VecDeque;

use maskwright_grammar::{Expr, Span, UNBOUNDED, with_stack};
use smallvec::SmallVec;

use super::ranges::{Bound, Form, NumberStyle, Range};
use super::{Solver, numbers};
use crate::json_schema::decimal::Decimal;
use crate::json_schema::formula::{Formula, Kind, List, Node, View};
use crate::json_schema::texts::Text;

/// Listed texts are kept apart from the others, since they need no derivatives and have few spellings.
#[derive(Clone, Copy, Debug)]
pub struct Language {
    /// In `Formulas::text_lists`, sorted by id.
    pub words: Span,
    pub others: Expr,
}

impl Language {
    fn of(others: Expr) -> Self {
        Self { words: Span::default(), others }
    }
}

impl Solver<'_> {
    pub(super) fn has_scalars(&mut self, kind: Kind, formula: Formula) -> bool {
        let is_plain = match self.formulas.node(formula) {
            Node::Listed(_) | Node::Format(_) | Node::Integer | Node::Size(_) => true,
            Node::Above { .. } => !self.cache.number_style.is_bounded,
            _ => false,
        };
        if is_plain && formula.is_positive() {
            return true;
        }
        let language = self.language(kind, formula);
        !language.words.is_empty() || language.others != Expr::NOTHING
    }

    pub fn language(&mut self, kind: Kind, formula: Formula) -> Language {
        if formula == Formula::FALSE {
            return Language::of(Expr::NOTHING);
        }
        let key = (formula, kind, self.cache.number_style);
        if let Some(&known) = self.cache.languages.get(&key) {
            return known;
        }
        if !self.spend(4) {
            return Language::of(Expr::NOTHING);
        }
        let all_of = |solver: &mut Self, parts: &[Formula]| match kind {
            Kind::Number => solver.number_intersection(parts),
            _ => solver.intersection(kind, parts, None),
        };
        let language = match self.formulas.view(formula) {
            View::All(parts) => with_stack(|| all_of(self, &parts)),
            View::Any(options) => with_stack(|| self.union(kind, &options)),
            View::Atom(Node::Above { .. }) => all_of(self, &[formula]),
            View::Atom(Node::Integer) if formula.is_positive() => all_of(self, &[formula]),
            View::Atom(Node::Listed(_)) if !formula.is_positive() => all_of(self, &[formula]),
            View::Atom(Node::Listed(values)) => {
                Language { words: self.words(kind, values), others: Expr::NOTHING }
            }
            View::Atom(Node::Numeral(number)) => Language::of(self.numerals(number, formula.is_positive())),
            View::Atom(atom) => Language::of(self.atom_expr(kind, atom, formula.is_positive())),
        };
        self.cache.languages.insert(key, language);
        language
    }

    /// The whole language as one expression.
    pub(super) fn expr(&mut self, kind: Kind, formula: Formula) -> Expr {
        let Language { words, others } = self.language(kind, formula);
        let words =
            self.exprs.words(self.formulas.text_lists[words].iter().map(|&word| &self.formulas.texts[word]));
        self.exprs.or(&[words, others])
    }

    pub(super) fn language_has(&mut self, language: Language, word: Text) -> bool {
        self.formulas.text_lists[language.words].binary_search(&word).is_ok()
            || (language.others != Expr::NOTHING
                && self.exprs.matches(language.others, &self.formulas.texts[word]))
    }

    fn atom_expr(&mut self, kind: Kind, atom: Node, positive: bool) -> Expr {
        let exprs = &mut *self.exprs;
        let decimal = |text| Decimal::parse(&self.formulas.texts[text]);
        match atom {
            Node::Size(count) if positive => exprs.repeat(Expr::ANY_CHAR, count, UNBOUNDED),
            Node::Size(count) => exprs.repeat(Expr::ANY_CHAR, 0, count - 1),
            Node::Format(format) if positive => format.within(exprs),
            Node::Format(format) => format.outside(exprs),
            Node::Pattern(pattern) => {
                let matching = self.formulas.patterns.expr(pattern, exprs);
                if positive { matching } else { exprs.not(matching) }
            }
            Node::Integer => self.cache.number_style.non_integers(exprs),
            Node::MultipleOf(step) => {
                let style = self.cache.number_style;
                let multiples = Range { step: Some(decimal(step)), ..Range::default() };
                if positive {
                    return multiples.spellings(exprs, style);
                }
                // What is excluded must have all its spellings, and only those without an exponent do.
                let form = style.form.min(Form::WithFraction);
                let all = Range::default().spellings(exprs, NumberStyle { form, ..style });
                let multiples = multiples.spellings(exprs, NumberStyle { form, is_bounded: false });
                exprs.without(all, multiples)
            }
            _ if kind == Kind::Number => Range::default().spellings(exprs, self.cache.number_style),
            _ => Expr::ANY_TEXT,
        }
    }

    /// What `work` gives while numbers are written in `style`.
    fn in_style<T>(&mut self, style: NumberStyle, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.cache.number_style, style);
        let result = work(self);
        self.cache.number_style = outer;
        result
    }

    pub(super) fn numbers_without_exponent(&mut self, formula: Formula) -> Language {
        let style = NumberStyle { form: Form::WithFraction, ..self.cache.number_style };
        self.in_style(style, |solver| solver.language(Kind::Number, formula))
    }

    /// The numbers that satisfy all `parts`. Their bounds and steps make one range.
    fn number_intersection(&mut self, parts: &[Formula]) -> Language {
        let (mut range, mut style, mut others) = (Range::default(), self.cache.number_style, List::new());
        for &part in parts {
            let decimal = |text| Decimal::parse(&self.formulas.texts[text]);
            match (self.formulas.node(part), part.is_positive()) {
                (Node::Above { bound, or_equal }, true) => {
                    range.raise_to(Bound { value: decimal(bound), is_exclusive: !or_equal });
                }
                (Node::Above { bound, or_equal }, false) => {
                    range.lower_to(Bound { value: decimal(bound), is_exclusive: or_equal });
                }
                (Node::Integer, true) => style.form = Form::Integer,
                (Node::MultipleOf(step), true) if range.keep_multiples_of(decimal(step)) => {}
                (node, _) => {
                    // Such a part takes no exponent. Only a search would show that those of the others lead nowhere.
                    if matches!(node, Node::MultipleOf(_)) {
                        style.form = style.form.min(Form::WithFraction);
                    }
                    others.push(part);
                }
            }
        }
        // A choice of ranges within a range is a choice of ranges, which needs no product of automata.
        if let [choice] = others[..]
            && range.step.is_some()
            && let View::Any(options) = self.formulas.view(choice)
        {
            let each = options.iter().map(|&option| {
                self.formulas.and(
                    &parts.iter().map(|&part| if part == choice { option } else { part }).collect::<List>(),
                )
            });
            let options: List = each.collect();
            return self.union(Kind::Number, &options);
        }
        let is_implied = range == Range::default() && style.form != Form::Integer;
        let only_excludes = others
            .iter()
            .all(|&part| !part.is_positive() && matches!(self.formulas.node(part), Node::Listed(_)));
        let range = (only_excludes || !is_implied).then(|| Language::of(range.spellings(self.exprs, style)));
        match range {
            Some(range) if others.is_empty() => range,
            _ => self.in_style(style, |solver| solver.intersection(Kind::Number, &others, range)),
        }
    }

    /// The strings that spell a `number`, or else those that do not. Their reader keeps every digit.
    fn numerals(&mut self, number: Formula, wanted: bool) -> Expr {
        let number = self.kinds(number)[Kind::Number as usize];
        let numerals = self.in_style(NumberStyle::default(), |solver| solver.expr(Kind::Number, number));
        if wanted { numerals } else { self.exprs.not(numerals) }
    }

    fn decimals(&self, values: Span) -> Vec<Decimal> {
        self.formulas.text_lists[values]
            .iter()
            .map(|&value| Decimal::parse(&self.formulas.texts[value]))
            .collect()
    }

    fn words(&mut self, kind: Kind, values: Span) -> Span {
        if kind == Kind::String {
            return values;
        }
        self.spelled(&self.decimals(values))
    }

    fn spelled(&mut self, numbers: &[Decimal]) -> Span {
        // A short exponent can stand for thousands of digits.
        let spellings = numbers.iter().flat_map(Decimal::spellings);
        let spellings = spellings.take_while(|spelling| self.exprs.work.spend(spelling.len() / 16));
        let words = spellings.map(|spelling| self.formulas.texts.intern(&spelling)).collect();
        self.store_words(words)
    }

    fn store_words(&mut self, mut words: Vec<Text>) -> Span {
        self.spend(words.len());
        words.sort_unstable();
        words.dedup();
        self.formulas.text_lists.push(&words)
    }

    fn union(&mut self, kind: Kind, options: &[Formula]) -> Language {
        let (mut words, mut others) = (Vec::new(), SmallVec::<[Expr; 8]>::new());
        for &option in options {
            let language = self.language(kind, option);
            words.extend_from_slice(&self.formulas.text_lists[language.words]);
            others.push(language.others);
        }
        Language { words: self.store_words(words), others: self.exprs.or(&others) }
    }

    /// The texts of `base`, if there is one, that satisfy all `parts`.
    fn intersection(&mut self, kind: Kind, parts: &[Formula], base: Option<Language>) -> Language {
        let (mut min, mut max) = (0, UNBOUNDED);
        let (mut languages, mut excluded) = (SmallVec::<[Language; 4]>::from_iter(base), List::new());
        for &part in parts {
            match self.formulas.node(part) {
                Node::Size(count) if part.is_positive() => min = min.max(count),
                Node::Size(count) => max = max.min(count - 1),
                Node::Listed(_) if !part.is_positive() => excluded.push(!part),
                _ => languages.push(self.language(kind, part)),
            }
        }
        let excluded: SmallVec<[Expr; 4]> =
            excluded.into_iter().map(|list| self.every_spelling(kind, list)).collect();
        let excluded = self.exprs.or(&excluded);
        let others: SmallVec<[Expr; 4]> = languages.iter().map(|language| language.others).collect();
        let others = self.exprs.and(&others);
        let mut others = self.exprs.with_length(others, min, max);
        if excluded != Expr::NOTHING && others != Expr::NOTHING {
            others = self.exprs.without(others, excluded);
        }
        let lists = &self.formulas.text_lists;
        let finite = languages.iter().filter(|language| language.others == Expr::NOTHING);
        let mut words = match finite.min_by_key(|language| language.words.len()) {
            Some(fewest) => lists[fewest.words].to_vec(),
            None => languages.iter().flat_map(|language| &lists[language.words]).copied().collect(),
        };
        words.retain(|&word| {
            let text = &self.formulas.texts[word];
            self.exprs.work.spend(1 + text.len() / 64)
                && (min..=max).contains(&(text.chars().count() as u32))
                && (excluded == Expr::NOTHING || !self.exprs.matches(excluded, text))
                && self.spend(languages.len())
                && languages.iter().all(|&language| self.language_has(language, word))
        });
        Language { words: self.store_words(words), others }
    }

    /// Every text that stands for one of the values of a [`Node::Listed`], and that could be written.
    pub(super) fn every_spelling(&mut self, kind: Kind, listed: Formula) -> Expr {
        let only_integers = kind == Kind::Number && self.cache.number_style.form == Form::Integer;
        if let Some(&known) = self.cache.spellings.get(&(listed, kind, only_integers)) {
            return known;
        }
        let expr = match self.formulas.node(listed) {
            Node::Listed(values) if only_integers => {
                let values = self.decimals(values);
                numbers::integers_among(self.exprs, values)
            }
            Node::Listed(values) if kind == Kind::Number => {
                let values = self.decimals(values);
                numbers::equal_to_any(self.exprs, &values)
            }
            _ => self.expr(kind, listed),
        };
        self.cache.spellings.insert((listed, kind, only_integers), expr);
        expr
    }

    /// The texts of `expr`, unless there are more than `limit`.
    pub(super) fn few_texts(&mut self, expr: Expr, limit: usize) -> Option<Vec<String>> {
        let mut texts = Vec::new();
        let mut prefixes = VecDeque::from([(String::new(), expr)]);
        while let Some((prefix, state)) = prefixes.pop_front() {
            texts.extend(self.exprs.is_nullable(state).then(|| prefix.clone()));
            let edges = self.exprs.edges(state).to_vec();
            if edges.iter().any(|edge| edge.to == state) {
                return None;
            }
            // No state is a dead end, so each prefix stands for at least one text.
            let onward = edges.iter().map(|edge| (edge.hi - edge.lo + 1) as usize).sum::<usize>();
            if texts.len() + prefixes.len() + onward > limit || !self.spend(onward * (2 + prefix.len() / 16))
            {
                return None;
            }
            for edge in edges {
                let characters = (edge.lo..=edge.hi).filter_map(char::from_u32);
                prefixes.extend(characters.map(|character| (format!("{prefix}{character}"), edge.to)));
            }
        }
        Some(texts)
    }
}
