//! What can go wrong once a grammar meets a vocabulary.

use maskwright_grammar::LimitExceeded;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Grammar(String),
    #[error("{0}")]
    Vocabulary(String),
    /// No valid text fits a limit in tokens.
    #[error("{0}")]
    Budget(String),
    /// A wrong argument to a matcher.
    #[error("{0}")]
    Argument(String),
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
}
