//! Writes the rules of a schema, each when the parser first reaches it.
//!
//! A terminal is either a list of words from this schema, or free of anything particular to it. Masks of the
//! second sort are shared between schemas, and those of the first are cheap.
//!
//! The rules of objects and arrays say what may come next, and a [`Style`] says how it is written.

mod arrays;
mod ceilings;
mod json_text;
mod keys;
mod objects;
mod punctuation;
mod python;
mod reading;
mod rival_objects;
mod rivals;
mod spelling;
mod spelt;
mod style;
mod substitutes;

use maskwright_grammar::{
    Builder, CharSet, Expansion, Expr, Exprs, GrammarError, Leeway, Numbered, RuleSource, Span, Symbol,
};
use smallvec::SmallVec;

use self::arrays::OpenArray;
pub use self::json_text::push_string_rest;
use self::objects::{Listing, OpenObject};
pub use self::punctuation::Punctuation;
pub use self::spelling::{Spelling, Values};
use self::style::Spelt;
pub use self::style::Style;
use super::common::usual;
use super::formula::{Formula, Formulas, Kind};
use super::solve::{History, Key, Solver, SolverCache};
use crate::Error;

/// Where in a spelling a rule is. It takes two bits of the rule's parameter, which its [`Goal`] leaves free.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// In a value that is written as JSON or Python.
    Plain,
    /// In the outermost object.
    Whole,
    /// In the value of a member or an item that has the spelling's texts around it.
    Member,
}

impl Place {
    const SHIFT: u32 = 30;

    fn parameter(self, goal: Goal) -> u64 {
        u64::from(goal) | (self as u64) << Self::SHIFT
    }

    fn split(parameter: u64) -> (Self, Goal) {
        let place = [Self::Plain, Self::Whole, Self::Member][(parameter as u32 >> Self::SHIFT) as usize];
        (place, Goal::from(parameter & !(3 << Self::SHIFT)))
    }

    /// The place of a rule that one in this place names.
    fn of_inner(self, goal: Goal) -> Self {
        if self == Self::Whole && matches!(goal, Goal::Value(_)) { Self::Member } else { self }
    }
}

/// What a rule matches. Objects and arrays are named by the index of their state.
#[derive(Clone, Copy)]
pub enum Goal {
    Value(Formula),
    /// A value that must differ from some others.
    Unused(u32),
    /// The rest of an object, from after a key's opening quote.
    Keys(u32),
    /// The same, with an alternative for each key.
    AllKeys(u32),
    /// From after a key.
    Member(u32, Key),
    /// From after a member.
    MoreMembers(u32),
    /// The rest of an array, from the start of an item.
    Items(u32),
    /// From after an item.
    MoreItems(u32),
}

impl From<Goal> for u64 {
    fn from(goal: Goal) -> Self {
        let (tag, state, key) = match goal {
            Goal::Value(value) => (0, value.bits(), 0),
            Goal::Unused(state) => (0, state, 1),
            Goal::Keys(state) => (1, state, 0),
            Goal::Member(state, Key::Named(index)) => (2, state, index),
            Goal::Member(state, Key::OfClass(index)) => (3, state, index),
            Goal::MoreMembers(state) => (4, state, 0),
            Goal::Items(state) => (5, state, 0),
            Goal::MoreItems(state) => (6, state, 0),
            Goal::AllKeys(state) => (7, state, 0),
        };
        u64::from(state) << 32 | u64::from(key) << 3 | tag
    }
}

impl From<u64> for Goal {
    fn from(parameter: u64) -> Self {
        let (state, key) = ((parameter >> 32) as u32, parameter as u32 >> 3);
        match parameter & 7 {
            0 if key == 1 => Self::Unused(state),
            0 => Self::Value(Formula::from_bits(state)),
            1 => Self::Keys(state),
            2 => Self::Member(state, Key::Named(key)),
            3 => Self::Member(state, Key::OfClass(key)),
            4 => Self::MoreMembers(state),
            5 => Self::Items(state),
            6 => Self::MoreItems(state),
            _ => Self::AllKeys(state),
        }
    }
}

#[derive(Default)]
struct Tables {
    objects: Numbered<OpenObject>,
    arrays: Numbered<OpenArray>,
    unused: Numbered<(Formula, History)>,
    /// JSON's, by the index of the key's text; `NOTHING` where it is not made yet.
    key_terminals: Vec<Expr>,
    /// See [`Writer::unpadded`].
    unpadded: Option<[Formula; 2]>,
}

struct SchemaRules {
    formulas: Formulas,
    cache: SolverCache,
    style: Style,
    tables: Tables,
}

/// The texts in `style` of the values that satisfy `root`, of which there are some.
pub fn lower(
    root: Formula,
    formulas: Formulas,
    cache: SolverCache,
    style: Style,
    builder: &mut Builder,
) -> Result<Symbol, Error> {
    let mut rules = Box::new(SchemaRules { formulas, cache, style, tables: Tables::default() });
    let writable = rules.style.writable(&mut rules.formulas);
    if writable == Formula::TRUE {
        return Ok(builder.on_demand(rules, Goal::Value(root).into()));
    }
    let root = rules.formulas.and(&[root, writable]);
    let spelt = rules.style.spelt.clone();
    let mut lines = Lines::new();
    let mut writer = rules.writer(Place::Whole, &mut builder.exprs, &mut lines);
    let mut empty = None;
    let place = match spelt {
        None => writer.solver.is_satisfiable(root).then_some(Place::Plain),
        Some(spelt) => {
            writer.value(root);
            let object = writer.solver.kinds(root)[Kind::Object as usize];
            empty = writer.solver.formulas.holds_when_empty(object).then_some(spelt.whole.empty_object);
            if !writer.lines.is_empty() {
                Some(Place::Whole)
            } else {
                let stands_alone = empty.is_none() && spelt.spelling.stands_alone();
                (stands_alone && writer.solver.is_satisfiable(root)).then_some(Place::Member)
            }
        }
    };
    // A rule that is made on demand is never empty, and an object without members may be.
    let value = place.map(|place| builder.on_demand(rules, place.parameter(Goal::Value(root))));
    if value.is_none() && empty.is_none() {
        let message = "#: no value of the schema can be written in this style, which may take only objects, and \
                       no string or key that holds one of its delimiters or an excluded phrase";
        return Err(GrammarError::at_pointer(message.into(), String::new()).into());
    }
    Ok(builder.choice(value.into_iter().chain(empty).map(|symbol| vec![symbol]).collect()))
}

maskwright_grammar::prefetch_fields!(SchemaRules: formulas, cache, tables.objects, tables.key_terminals);

impl SchemaRules {
    fn writer<'a>(&'a mut self, place: Place, exprs: &'a mut Exprs, lines: &'a mut Lines) -> Writer<'a> {
        let solver = Solver::new(&mut self.formulas, &mut self.cache, exprs);
        let punctuation = match (self.style.spelt.as_deref(), place) {
            (Some(spelt), Place::Whole) => &spelt.whole,
            (Some(spelt), Place::Member) => &spelt.nested,
            _ => &self.style.plain,
        };
        Writer { solver, style: &self.style, place, punctuation, tables: &mut self.tables, lines }
    }
}

impl RuleSource for SchemaRules {
    fn expand(&mut self, parameter: u64, out: &mut Expansion<'_>) {
        let mut lines = Lines::new();
        let (place, goal) = Place::split(parameter);
        let mut writer = self.writer(place, out.exprs, &mut lines);
        match goal {
            Goal::Value(value) => writer.value(value),
            Goal::Unused(state) => writer.unused(state),
            Goal::Keys(state) if writer.has_rivals(state) => writer.rival_keys(state),
            Goal::Member(state, key) if writer.has_rivals(state) => writer.rival_member(state, key),
            Goal::MoreMembers(state) if writer.has_rivals(state) => writer.more_rival_members(state),
            Goal::Keys(state) => writer.keys(state),
            Goal::AllKeys(state) => writer.list_keys(state, Listing::All),
            Goal::Member(state, key) => writer.member(state, key),
            Goal::MoreMembers(state) => writer.more_members(state),
            Goal::Items(state) => writer.items(state),
            Goal::MoreItems(state) => writer.more_items(state),
        }
        let all_are_detours = lines.iter().all(|line| line.is_detour);
        for line in &lines {
            let symbols = line.parts.iter().map(|part| part.symbol(place, out));
            let symbols: SmallVec<[Symbol; 4]> = symbols.collect();
            if line.is_detour && !all_are_detours {
                out.detour(&symbols);
            } else {
                out.alternative(&symbols);
            }
        }
    }

    fn ceiling(&mut self, parameter: u64, out: &mut Expansion<'_>) -> Option<Vec<Symbol>> {
        let (place, goal) = Place::split(parameter);
        let parts = self.writer(place, out.exprs, &mut Lines::new()).ceiling(goal)?;
        Some(parts.into_iter().map(|part| part.symbol(place, out)).collect())
    }

    fn rough_length(&mut self, parameter: u64, exprs: &mut Exprs) -> Option<u32> {
        let (place, goal) = Place::split(parameter);
        self.writer(place, exprs, &mut Lines::new()).rough_length(goal)
    }

    fn rough_remainder(&mut self, parameter: u64, exprs: &mut Exprs) -> Option<u32> {
        let (place, Goal::Keys(id) | Goal::AllKeys(id)) = Place::split(parameter) else { return None };
        self.writer(place, exprs, &mut Lines::new()).rough_length_after_any_key(id)
    }

    fn recall(&mut self, parameter: u64, text: &mut dyn Iterator<Item = u8>, exprs: &mut Exprs) -> u64 {
        let (place, goal) = Place::split(parameter);
        let mut lines = Lines::new();
        let mut writer = self.writer(place, exprs, &mut lines);
        let recalled = match goal {
            Goal::Member(state, key) => {
                writer.last_key(text).map(|written| Goal::Member(writer.recall_key(state, written), key))
            }
            Goal::MoreMembers(state) => {
                writer.last_item(text).map(|written| Goal::MoreMembers(writer.recall_member(state, written)))
            }
            Goal::MoreItems(state) => {
                writer.last_item(text).map(|written| Goal::MoreItems(writer.recall_item(state, written)))
            }
            _ => None,
        };
        place.parameter(recalled.unwrap_or(goal))
    }

    fn substitute(
        &mut self,
        parameter: u64,
        text: &mut dyn Iterator<Item = u8>,
        ahead: &[u8],
        exprs: &mut Exprs,
    ) -> Option<u64> {
        let (place, goal) = Place::split(parameter);
        Some(place.parameter(self.writer(place, exprs, &mut Lines::new()).substitute(goal, text, ahead)?))
    }

    fn leeway(&mut self, parameter: u64, is_at_doubt: bool, exprs: &mut Exprs) -> Leeway {
        let (place, goal) = Place::split(parameter);
        self.writer(place, exprs, &mut Lines::new()).leeway(goal, is_at_doubt)
    }

    fn repeats_text(&self) -> bool {
        self.style.spelt.as_deref().is_some_and(Spelt::repeats_keys)
    }

    fn recover(&mut self) {
        self.cache.recover();
    }

    /// Names and constants are written as they are, and any other string can be written in JSON's escapes.
    fn is_writable_in(&self, writable: &CharSet) -> bool {
        let needed = if self.style.spelt.is_some() { CharSet::any() } else { CharSet::range(' ', '~') };
        needed.is_subset(writable)
            && self.cache.can_write_patterns(&self.formulas, writable)
            && self
                .formulas
                .texts
                .characters()
                .all(|character| character <= '~' || writable.contains(character))
    }

    fn bytes(&self) -> usize {
        self.formulas.bytes()
            + self.cache.bytes()
            + (self.tables.objects.count() + self.tables.arrays.count() + self.tables.unused.count()) * 72
    }
}

#[derive(Clone, Copy)]
enum Part {
    Symbol(Symbol),
    Rule(Goal),
    Recall(Goal),
    /// A value in JSON or Python, inside a spelling.
    Plain(Formula),
}

impl Part {
    /// Its symbol in a rule at `place`.
    fn symbol(self, place: Place, out: &mut Expansion<'_>) -> Symbol {
        match self {
            Self::Symbol(symbol) => symbol,
            Self::Rule(goal) => out.rule(place.of_inner(goal).parameter(goal)),
            Self::Recall(goal) => out.recall(place.parameter(goal)),
            Self::Plain(value) => out.rule(Goal::Value(value).into()),
        }
    }
}

type Parts = SmallVec<[Part; 4]>;

const DOUBT: Part = Part::Symbol(Symbol::Doubt);

fn terminal(expr: Expr) -> Part {
    Part::Symbol(Symbol::Terminal(expr))
}

/// An alternative. It is held back while the solver has the expressions.
struct Line {
    parts: Parts,
    is_detour: bool,
}

type Lines = SmallVec<[Line; 8]>;

struct Writer<'a> {
    solver: Solver<'a>,
    style: &'a Style,
    place: Place,
    punctuation: &'a Punctuation,
    tables: &'a mut Tables,
    lines: &'a mut Lines,
}

impl<'a> Writer<'a> {
    fn add(&mut self, parts: &[Part], is_detour: bool) {
        let parts = parts.iter().filter(|part| !matches!(part, Part::Symbol(Symbol::Terminal(Expr::EMPTY))));
        self.lines.push(Line { parts: parts.copied().collect(), is_detour });
    }

    /// The spelling, unless this rule is of JSON or Python inside it.
    fn spelt(&self) -> Option<&'a Spelt> {
        self.style.spelt.as_deref().filter(|_| self.place != Place::Plain)
    }

    fn value(&mut self, value: Formula) {
        match self.spelt() {
            None => self.plain_value(value),
            Some(spelt) if self.place == Place::Member => self.spelt_value(spelt, value),
            Some(_) => {
                let object = self.solver.kinds(value)[Kind::Object as usize];
                self.open_object(object, false);
            }
        }
    }

    fn plain_value(&mut self, value: Formula) {
        let [null, boolean, number, string, array, object] = self.solver.kinds(value);
        let numbers = self.solver.language(Kind::Number, number);
        let strings = self.solver.language(Kind::String, string);
        let words = self.scalar_words([null, boolean], strings.words, numbers.words);
        for scalars in [words, numbers.others].into_iter().filter(|&scalars| scalars != Expr::NOTHING) {
            self.add(&[terminal(scalars)], false);
        }
        if strings.others != Expr::NOTHING {
            let rest = self.string_rest(strings.others);
            self.add(&[Part::Symbol(self.punctuation.quote), terminal(rest)], false);
        }
        let has_shortest_value = [null, boolean, number].contains(&Formula::TRUE);
        self.open_array(array, has_shortest_value);
        self.open_object(object, has_shortest_value);
    }

    /// The keywords that satisfy their kind's formula, and the listed strings and numbers.
    fn scalar_words(&mut self, [null, boolean]: [Formula; 2], strings: Span, numbers: Span) -> Expr {
        let is_python = self.style.is_python();
        if strings.is_empty() && numbers.is_empty() {
            match (null, boolean, usual(self.solver.exprs).filter(|_| !is_python)) {
                (Formula::FALSE, Formula::FALSE, _) => return Expr::NOTHING,
                (Formula::FALSE, Formula::TRUE, Some(usual)) => return usual.boolean,
                (Formula::TRUE, Formula::TRUE, Some(usual)) => return usual.null_or_boolean,
                _ => {}
            }
        }
        let keywords =
            self.solver.keywords(Kind::Null, null).chain(self.solver.keywords(Kind::Boolean, boolean));
        let keywords =
            keywords.flat_map(|word| is_python.then(|| python::keyword(word)).into_iter().chain([word]));
        let mut words: Vec<String> = keywords.map(String::from).collect();
        let Formulas { texts, text_lists, .. } = &*self.solver.formulas;
        for &word in &text_lists[strings] {
            words.push(json_text::string(&texts[word]));
            words.extend(is_python.then(|| python::in_single_quotes(&texts[word])));
        }
        words.extend(text_lists[numbers].iter().map(|&word| texts[word].into()));
        self.solver.json_words(words)
    }

    /// A string whose value matches `value`, from after the punctuation's quote.
    fn string_rest(&mut self, value: Expr) -> Expr {
        if self.style.is_python() { self.python_strings(value) } else { self.solver.quoted(value) }
    }
}
