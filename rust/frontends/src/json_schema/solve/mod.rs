//! Answers questions about formulas: what may come next, and whether anything can follow that.
//!
//! Scalars become regular expressions. An open object or array is a residual formula, of which each member
//! or item takes a derivative. Nothing is multiplied out, and all is done on first need.

mod arrays;
mod classes;
mod completion;
mod counting;
mod history;
mod key_table;
mod kinds;
mod moves;
mod multiples;
mod numbers;
mod objects;
mod rewrite;
mod scalars;

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Pool, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use self::completion::KeysLeft;
pub use self::history::History;
use self::key_table::KeyTable;
pub use self::moves::Moves;
pub use self::multiples::Multiples;
pub use self::numbers::{any_number, integer};
pub use self::objects::{Key, ObjectState};
use self::scalars::Language;
use super::formula::{ByKind, Formula, Formulas, Kind};
use super::{KeyOrder, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Question {
    Value(Formula),
    Array(Formula),
    Completion { key_table: u32, rest: Formula, keys_left: KeysLeft },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Yes,
    No,
    /// The question is still open, or its answer rests on one that is.
    NoSoFar,
}

/// All that has been worked out about one schema.
#[derive(Default)]
pub struct SolverCache {
    keeps_key_order: bool,
    allows_extra_keys: bool,
    kinds: FxHashMap<Formula, ByKind>,
    languages: FxHashMap<(Formula, Kind), Language>,
    spellings: FxHashMap<(Formula, Kind), Expr>,
    key_tables: Vec<Arc<KeyTable>>,
    key_table_of: FxHashMap<Formula, u32>,
    key_table_bytes: usize,
    declared_keys: FxHashMap<u32, Expr>,
    key_sets: Pool<u64>,
    histories: history::Histories,
    counts: FxHashMap<(Formula, u32), u32>,
    being_counted: FxHashSet<Formula>,
    answers: FxHashMap<Question, Answer>,
    provisional: Vec<Question>,
    assumptions_used: usize,
    open_questions: usize,
    walks: rewrite::Walks,
}

impl SolverCache {
    pub fn new(options: &Options) -> Self {
        Self {
            keeps_key_order: options.key_order == KeyOrder::Declared,
            allows_extra_keys: options.extra_keys,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> usize {
        let memos = self.kinds.len() + self.languages.len() + self.answers.len() + self.counts.len();
        memos * 48 + self.key_table_bytes + self.key_sets.bytes() + self.histories.bytes()
    }
}

pub struct Solver<'a> {
    pub formulas: &'a mut Formulas,
    cache: &'a mut SolverCache,
    pub exprs: &'a mut Exprs,
}

impl<'a> Solver<'a> {
    pub fn new(formulas: &'a mut Formulas, cache: &'a mut SolverCache, exprs: &'a mut Exprs) -> Self {
        Self { formulas, cache, exprs }
    }

    /// Records work, and says whether to go on.
    fn spend(&mut self, units: usize) -> bool {
        self.exprs.work.spend(units + std::mem::take(&mut self.formulas.unpaid_work))
    }

    /// Whether some value that satisfies `value` can be written.
    pub fn is_satisfiable(&mut self, value: Formula) -> bool {
        let parts = self.kinds(value);
        parts.contains(&Formula::TRUE)
            || self.ask(Question::Value(value), |solver| {
                Kind::ALL.into_iter().any(|kind| solver.has_values(kind, parts[kind as usize]))
            })
    }

    fn has_values(&mut self, kind: Kind, formula: Formula) -> bool {
        match kind {
            _ if formula == Formula::FALSE => false,
            Kind::Null | Kind::Boolean => self.keywords(kind, formula).next().is_some(),
            Kind::Number | Kind::String => self.has_scalars(kind, formula),
            Kind::Array => {
                self.array_starts(formula).into_iter().any(|(start, unique)| self.can_fill(start, unique))
            }
            Kind::Object => self.has_objects(formula),
        }
    }

    /// Memoises `answer`. Values are finite, so recursion is a least fixed point: a question that meets
    /// itself hears "no", and whatever was concluded from that is forgotten if it turns out "yes".
    fn ask(&mut self, question: Question, answer: impl FnOnce(&mut Self) -> bool) -> bool {
        if let Some(&known) = self.cache.answers.get(&question) {
            self.cache.assumptions_used += usize::from(known == Answer::NoSoFar);
            return known == Answer::Yes;
        }
        // Each level holds stack memory, which makes it worth many units.
        if !self.spend(32) {
            return false;
        }
        self.cache.answers.insert(question, Answer::NoSoFar);
        self.cache.open_questions += 1;
        let (earlier, assumptions_before) = (self.cache.provisional.len(), self.cache.assumptions_used);
        let holds = with_stack(|| answer(self));
        let SolverCache { answers, provisional, assumptions_used, open_questions, .. } = &mut *self.cache;
        *open_questions -= 1;
        if holds {
            provisional.drain(earlier..).for_each(|doubtful| _ = answers.remove(&doubtful));
            answers.insert(question, Answer::Yes);
            *assumptions_used = assumptions_before;
        } else if *open_questions == 0 || *assumptions_used == assumptions_before {
            answers
                .extend(provisional.drain(earlier..).chain([question]).map(|settled| (settled, Answer::No)));
        } else {
            provisional.push(question);
        }
        holds
    }
}
