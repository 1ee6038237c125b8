//! Answers questions about formulas: what may come next, and whether anything can follow that.
//!
//! Scalars become regular expressions. An open object or array is the formula that is still to be satisfied,
//! its *rest*, which each member or item simplifies. Nothing is multiplied out, and all is done on first need.
//!
//! # An example
//!
//! ```json
//! {"properties": {"unit": {"enum": ["kg", "lb"]}, "size": {"type": "integer"}},
//!  "required": ["unit"],
//!  "if": {"properties": {"unit": {"const": "kg"}}}, "then": {"required": ["size"]}}
//! ```
//!
//! 1. `kinds` splits the formula by the kind of value. Here only the part for objects says anything.
//! 2. At `{`, `key_table` sorts that part. What holds in any case goes into a table: `unit` is required and is
//!    "kg" or "lb", and `size` is an integer. `classes` groups all other keys. What is left is the rest:
//!    "`unit` is not "kg", or `size` is there".
//! 3. `objects` lists the keys that may come next. For the key `unit`, the rest's question about it becomes one
//!    about the value that is being read (a *head*), and `moves` splits the values by their answers. That gives two
//!    *moves*: "kg" leaves the rest "`size` is there", and "lb" leaves `TRUE`.
//! 4. A move is offered only if `completion` finds that its rest can still be satisfied. If no value could
//!    satisfy `size`, the first move would be dropped, and the model could not begin to write "kg". This is why
//!    there are no dead ends.
//! 5. `scalars` turns the value of each move into a list of words or an expression. `ranges` does so for numbers.
//! 6. `}` may come once no required key is missing and the rest holds for an empty remainder.
//!
//! `arrays` does for items what `objects` does for members. `history` has the keys and unique items that were
//! written, `selection` and `rivals` find those that a container could come to equal, `counting` tells whether
//! enough different values are left, and `leeway` how long those may be.

mod arrays;
mod classes;
mod comparison;
mod completion;
mod counting;
mod fillers;
mod history;
mod key_table;
mod kinds;
mod leeway;
mod lengths;
mod moves;
mod multiples;
mod numbers;
mod objects;
mod ranges;
mod rewrite;
mod rivals;
mod scalars;
mod selection;
mod strings;

use std::sync::Arc;

use maskwright_grammar::{Escapes, Expr, Exprs, Memo, Pool, Span, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use self::completion::KeysLeft;
pub use self::history::History;
pub use self::key_table::KeyTable;
pub use self::moves::{Move, Moves};
pub use self::multiples::{Multiples, STEP_DIGITS, STEP_PLACES};
pub use self::objects::{Key, ObjectState};
pub use self::ranges::{Form, NumberStyle, Range};
pub use self::rivals::Rivals;
pub use self::scalars::Language;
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
    key_order: KeyOrder,
    escapes: Escapes,
    allows_extra_keys: bool,
    /// How numbers are written. Within a part of a formula it may be another for a while.
    number_style: NumberStyle,
    usual_number_style: NumberStyle,
    kinds: Memo<Formula, ByKind>,
    languages: Memo<(Formula, Kind, NumberStyle), Language>,
    /// By a list, its kind, and whether only integers are written.
    spellings: Memo<(Formula, Kind, bool), Expr>,
    key_tables: Vec<Arc<KeyTable>>,
    key_table_of: FxHashMap<Formula, u32>,
    key_table_bytes: usize,
    declared_keys: FxHashMap<u32, Expr>,
    /// By key table: see [`Solver::keys_by_weight`].
    fillers: FxHashMap<u32, Arc<[u32]>>,
    lengths: lengths::Lengths,
    key_sets: Pool<u64>,
    histories: history::Histories,
    index: selection::Index,
    /// See [`Solver::rests_after`].
    rests: FxHashMap<(Formula, Formula), Span>,
    counts: FxHashMap<(Formula, u32), u32>,
    /// The same for the rests of arrays, and of objects.
    array_counts: FxHashMap<(Formula, u32), u32>,
    object_counts: FxHashMap<(ObjectState, u32), u32>,
    being_counted: FxHashSet<Formula>,
    answers: FxHashMap<Question, Answer>,
    /// The questions that were answered "no" on the assumption that an open one is.
    provisional: Vec<Question>,
    /// How often such an assumption has been made.
    assumptions_used: usize,
    open_questions: usize,
    walks: rewrite::Walks,
}

maskwright_grammar::prefetch_fields!(SolverCache: key_tables, languages);

impl SolverCache {
    pub fn new(options: &Options) -> Self {
        let number_style = NumberStyle { form: Form::WithExponent, is_bounded: options.bounded };
        Self {
            key_order: options.key_order,
            escapes: options.escapes,
            allows_extra_keys: options.extra_keys,
            number_style,
            usual_number_style: number_style,
            ..Self::default()
        }
    }

    /// Forgets the questions that were open when a step's work ran out.
    pub fn recover(&mut self) {
        self.answers.retain(|_, answer| *answer != Answer::NoSoFar);
        (self.provisional, self.open_questions, self.being_counted, self.lengths) = Default::default();
        self.number_style = self.usual_number_style;
    }

    pub fn bytes(&self) -> usize {
        let memos = self.kinds.len()
            + self.languages.len()
            + self.answers.len()
            + self.counts.len()
            + self.rests.len();
        memos * 48
            + self.lengths.bytes()
            + self.key_table_bytes
            + self.key_sets.bytes()
            + self.histories.bytes()
            + self.index.bytes()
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
            provisional.drain(earlier..).for_each(|outdated| _ = answers.remove(&outdated));
            answers.insert(question, Answer::Yes);
            *assumptions_used = assumptions_before;
        } else if *open_questions == 0 || *assumptions_used == assumptions_before {
            answers.extend(provisional.drain(earlier..).chain([question]).map(|proven| (proven, Answer::No)));
        } else {
            provisional.push(question);
        }
        holds
    }
}
