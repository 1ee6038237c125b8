//! What can go wrong once a grammar meets a vocabulary.

use maskwright_grammar::{GrammarError, LimitExceeded};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Grammar(#[from] GrammarError),
    /// The vocabulary is malformed, or cannot write the grammar.
    #[error("{0}")]
    Vocabulary(String),
    /// No valid text fits a limit in tokens.
    #[error("{message}")]
    Budget {
        message: String,
        /// The least limit that is known to be enough.
        needed: Option<u32>,
    },
    /// A wrong argument to a matcher.
    #[error("{0}")]
    Argument(String),
    /// A fault of the engine: after its cache was rebuilt, it refused a token that it had accepted.
    #[error(
        "token {token} at index {index} was accepted once and refused on replay; this is a bug in maskwright"
    )]
    Diverged { index: usize, token: u32 },
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
}
