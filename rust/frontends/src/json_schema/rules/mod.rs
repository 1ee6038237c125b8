//! Writes the rules of a schema, each when the parser first reaches it.
//!
//! A terminal is either a list of words from this schema, or free of anything particular to it. Masks of the
//! second sort are shared between schemas, and those of the first are cheap.

mod arrays;
mod objects;
mod punctuation;
mod spelling;

use maskwright_grammar::{CharSet, Expansion, Expr, Exprs, RuleSource, Symbol};

use self::arrays::OpenArray;
use self::objects::OpenObject;
pub use self::punctuation::Punctuation;
use super::formula::{Formula, Formulas, Interner, Kind};
use super::json::Json;
use super::solve::{Key, Solver, SolverCache};
use super::texts::Text;

/// What a rule matches. Objects and arrays are named by the index of their state.
#[derive(Clone, Copy)]
pub enum Goal {
    Value(Formula),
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
    objects: Interner<OpenObject>,
    arrays: Interner<OpenArray>,
    /// By [`Text::index`]; `NOTHING` where it is not made yet.
    key_terminals: Vec<Expr>,
}

pub struct SchemaRules {
    formulas: Formulas,
    cache: SolverCache,
    punctuation: Punctuation,
    tables: Tables,
}

impl SchemaRules {
    pub fn new(formulas: Formulas, cache: SolverCache, punctuation: Punctuation) -> Self {
        Self { formulas, cache, punctuation, tables: Tables::default() }
    }

    fn writer<'a>(&'a mut self, exprs: &'a mut Exprs, lines: &'a mut Lines) -> Writer<'a> {
        let solver = Solver::new(&mut self.formulas, &mut self.cache, exprs);
        Writer { solver, punctuation: &self.punctuation, tables: &mut self.tables, lines }
    }
}

impl RuleSource for SchemaRules {
    fn expand(&mut self, parameter: u64, out: &mut Expansion<'_>) {
        let mut lines = Lines::new();
        let mut writer = self.writer(out.exprs, &mut lines);
        match Goal::from(parameter) {
            Goal::Value(value) => writer.value(value),
            Goal::Keys(state) => writer.keys(state),
            Goal::AllKeys(state) => writer.all_keys(state),
            Goal::Member(state, key) => writer.member(state, key),
            Goal::MoreMembers(state) => writer.more_members(state),
            Goal::Items(state) => writer.items(state),
            Goal::MoreItems(state) => writer.more_items(state),
        }
        let all_are_detours = lines.iter().all(|line| line.is_detour);
        for line in &lines {
            let symbols = line.parts.map(|part| match part {
                Part::Symbol(symbol) => symbol,
                Part::Rule(goal) => out.rule(goal.into()),
                Part::Recall(goal) => out.recall(goal.into()),
            });
            if line.is_detour && !all_are_detours {
                out.detour(&symbols[..line.length]);
            } else {
                out.alternative(&symbols[..line.length]);
            }
        }
    }

    fn recall(&mut self, parameter: u64, text: &mut dyn Iterator<Item = u8>, exprs: &mut Exprs) -> u64 {
        let (mut json, text) = (Json::default(), spelling::last_value(text));
        exprs.work.spend(8 + text.len() / 8);
        let Ok(written) = json.parse(&text, usize::MAX) else { return parameter };
        let written = self.formulas.equal_to(&json, written);
        let mut lines = Lines::new();
        let mut writer = self.writer(exprs, &mut lines);
        match Goal::from(parameter) {
            Goal::Member(state, key) => Goal::Member(writer.recall_key(state, written), key).into(),
            Goal::MoreItems(state) => Goal::MoreItems(writer.recall_item(state, written)).into(),
            _ => parameter,
        }
    }

    /// Names and constants are written as they are, and any other string can be written in escapes.
    fn is_writable_in(&self, writable: &CharSet) -> bool {
        CharSet::range(' ', '~').is_subset(writable)
            && self
                .formulas
                .texts
                .characters()
                .all(|character| character <= '~' || writable.contains(character))
    }

    fn bytes(&self) -> usize {
        self.formulas.bytes()
            + self.cache.bytes()
            + (self.tables.objects.len() + self.tables.arrays.len()) * 56
    }
}

#[derive(Clone, Copy)]
enum Part {
    Symbol(Symbol),
    Rule(Goal),
    Recall(Goal),
}

const DOUBT: Part = Part::Symbol(Symbol::Doubt);

fn terminal(expr: Expr) -> Part {
    Part::Symbol(Symbol::Terminal(expr))
}

/// An alternative. It is held back while the solver has the expressions.
struct Line {
    parts: [Part; 3],
    length: usize,
    is_detour: bool,
}

type Lines = smallvec::SmallVec<[Line; 8]>;

struct Writer<'a> {
    solver: Solver<'a>,
    punctuation: &'a Punctuation,
    tables: &'a mut Tables,
    lines: &'a mut Lines,
}

impl Writer<'_> {
    fn add(&mut self, parts: &[Part], is_detour: bool) {
        let mut line = Line { parts: [DOUBT; 3], length: parts.len(), is_detour };
        line.parts[..parts.len()].copy_from_slice(parts);
        self.lines.push(line);
    }

    fn value(&mut self, value: Formula) {
        let [null, boolean, number, string, array, object] = self.solver.kinds(value);
        let numbers = self.solver.language(Kind::Number, number);
        let strings = self.solver.language(Kind::String, string);
        let mut words: Vec<String> = self.solver.keywords(Kind::Null, null).map(String::from).collect();
        words.extend(self.solver.keywords(Kind::Boolean, boolean).map(String::from));
        let Formulas { texts, text_lists, .. } = &*self.solver.formulas;
        let quoted = text_lists[strings.words].iter().map(|&word| {
            let mut spelled = String::with_capacity(texts[word].len() + 2);
            spelled.push('"');
            spelling::push_string_rest(&texts[word], &mut spelled);
            spelled
        });
        words.extend(quoted);
        words.extend(text_lists[numbers.words].iter().map(|&word| texts[word].into()));
        let words = self.solver.exprs.words(words);
        for scalars in [words, numbers.others].into_iter().filter(|&scalars| scalars != Expr::NOTHING) {
            self.add(&[terminal(scalars)], false);
        }
        if strings.others != Expr::NOTHING {
            let rest = self.solver.exprs.quoted(strings.others);
            self.add(&[Part::Symbol(self.punctuation.quote), terminal(rest)], false);
        }
        let has_shortest_value = [null, boolean, number].contains(&Formula::TRUE);
        self.open_array(array, has_shortest_value);
        self.open_object(object, has_shortest_value);
    }

    /// A key in its one spelling, from after the opening quote.
    fn key_terminal(&mut self, name: Text) -> Part {
        let terminals = &mut self.tables.key_terminals;
        if terminals.len() <= name.index() {
            terminals.resize(name.index() + 1, Expr::NOTHING);
        }
        if terminals[name.index()] == Expr::NOTHING {
            let mut spelled = String::with_capacity(32);
            spelling::push_string_rest(&self.solver.formulas.texts[name], &mut spelled);
            terminals[name.index()] = self.solver.exprs.literal(&spelled);
        }
        terminal(terminals[name.index()])
    }
}
