//! The engine: which tokens of a vocabulary a grammar allows next. It knows no notation.
//!
//! `parser` recognises bytes, `masks` turns its states into sets of tokens with the help of the cache in
//! `vocabulary`, and a `session` holds what both have worked out for the matchers of one grammar.

mod allowance;
pub mod batch;
mod bytes;
mod captures;
mod ending;
mod error;
mod forced;
mod grammar;
mod history;
mod masks;
mod matcher;
mod named_tokens;
mod parser;
mod prefix;
mod seen;
mod session;
mod vocabulary;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use captures::Captured;
pub use error::Error;
pub use grammar::{Compile, Grammar};
pub use matcher::Matcher;
pub use vocabulary::Vocabulary;

#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if let Ok(guard) = mutex.try_lock() {
        return guard;
    }
    // Whoever holds it may be in a long call.
    maskwright_grammar::note_long_call();
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
