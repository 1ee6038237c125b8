//! Limits on what one grammar may cost, and the meter that enforces them.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

#[cfg(not(panic = "unwind"))]
compile_error!("a step that passes its limit unwinds, so maskwright needs panic = \"unwind\"");

/// Units of work between two looks for an interruption: some tens of milliseconds.
const POLL_INTERVAL: u64 = 1 << 20;

/// A call that has done this much work, about a millisecond's, is a long one.
const LONG_CALL: u64 = 1 << 15;

static ON_LONG_CALL: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static IS_INTERRUPTED: Cell<Option<fn() -> bool>> = const { Cell::new(None) };
}

/// How far a grammar may go before it is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of grammar text.
    pub source_size: usize,
    /// Depth of groups in grammar text, and of values in a schema.
    pub nesting: usize,
    /// Units of work to compile a grammar. A unit is roughly one hash table access.
    pub compile_work: u64,
    /// Units of work for one mask or one token.
    pub step_work: u64,
    /// Bytes that a vocabulary keeps of what it has worked out for all grammars.
    pub vocabulary_cache: usize,
    /// Bytes that a grammar keeps of what it has worked out with one vocabulary.
    pub grammar_cache: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            source_size: 32 << 20,
            nesting: 1000,
            compile_work: 20_000_000,
            step_work: 10_000_000,
            vocabulary_cache: 20 << 20,
            grammar_cache: 64 << 20,
        }
    }
}

/// A limit was passed. `name` is the field of [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the grammar passes the limit {name} = {value}")]
pub struct LimitExceeded {
    pub name: &'static str,
    pub value: u64,
}

/// Counts work against a limit.
///
/// No inner loop returns a `Result`. Instead, running out takes one of two ways:
///
/// - While compiling it is sticky. Algorithms stop early with any answer, and whoever started them calls
///   [`Work::check`] and throws away all that was built.
/// - In a step it unwinds to [`until_limit`]. No wrong answer is ever made, so what is shared with other matchers
///   stays right. Whoever marks work as begun must either finish without spending, or take the mark back afterwards.
#[derive(Debug)]
pub struct Work {
    spent: u64,
    /// The limit, or the next look for an interruption if that comes first.
    checkpoint: u64,
    limit: LimitExceeded,
    unwinds: bool,
}

impl Work {
    pub fn for_compiling(limit: u64) -> Self {
        Self::new(LimitExceeded { name: "compile_work", value: limit }, false)
    }

    /// It may be spent only inside [`until_limit`].
    pub fn for_a_step(limit: u64) -> Self {
        Self::new(LimitExceeded { name: "step_work", value: limit }, true)
    }

    fn new(limit: LimitExceeded, unwinds: bool) -> Self {
        Self { spent: 0, checkpoint: limit.value.min(LONG_CALL), limit, unwinds }
    }

    /// For input that no user gives, such as JSON's own terminals.
    pub fn unlimited() -> Self {
        Self::for_compiling(u64::MAX)
    }

    /// Records work, and says whether to go on. A step's meter returns only to say yes.
    #[inline]
    pub fn spend(&mut self, units: usize) -> bool {
        self.spent = self.spent.saturating_add(units as u64);
        self.spent <= self.checkpoint || self.pass_checkpoint()
    }

    #[cold]
    fn pass_checkpoint(&mut self) -> bool {
        note_long_call();
        if self.spent <= self.limit.value && IS_INTERRUPTED.get().is_some_and(|poll| poll()) {
            self.limit.value = 0;
        }
        self.checkpoint = self.limit.value.min(self.spent.saturating_add(POLL_INTERVAL));
        if self.unwinds && self.is_exhausted() {
            // Unlike a panic, this runs no hook and prints nothing.
            resume_unwind(Box::new(self.limit));
        }
        !self.is_exhausted()
    }

    /// [`Work::spend`] for callers that return a `Result`.
    #[inline]
    pub fn charge(&mut self, units: usize) -> Result<(), LimitExceeded> {
        self.spend(units);
        self.check()
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.spent > self.limit.value
    }

    #[inline]
    pub fn check(&self) -> Result<(), LimitExceeded> {
        if self.is_exhausted() { Err(self.limit) } else { Ok(()) }
    }
}

/// Runs `step`, unless it passes the limit of a [step's meter](Work::for_a_step).
#[inline]
pub fn until_limit<R>(step: impl FnOnce() -> R) -> Result<R, LimitExceeded> {
    catch_unwind(AssertUnwindSafe(step))
        .map_err(|cause| *cause.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Sets, once for the process, what a thread calls when its work turns out to be long. It may be called many
/// times, and under the engine's locks. An interpreter can let its other threads run from there on.
pub fn on_long_call(hook: fn()) {
    ON_LONG_CALL.get_or_init(|| hook);
}

/// Says that this thread has worked, or is about to wait, for about a millisecond or more.
#[cold]
pub fn note_long_call() {
    if let Some(hook) = ON_LONG_CALL.get() {
        hook();
    }
}

/// Runs `action`, in which this thread's work runs out as soon as `is_interrupted` says so.
pub fn interruptible<R>(is_interrupted: fn() -> bool, action: impl FnOnce() -> R) -> R {
    let outer = IS_INTERRUPTED.replace(Some(is_interrupted));
    let result = action();
    IS_INTERRUPTED.set(outer);
    result
}

/// Runs one level of a recursion whose depth the user's input decides, on a new stack if this one is low.
#[inline]
pub fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 << 10, 1 << 20, level)
}
