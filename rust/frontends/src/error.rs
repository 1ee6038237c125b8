//! Why a grammar was refused.

use maskwright_grammar::LimitExceeded;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Wrong, unsupported, or matches nothing. The message names the cause and its place.
    #[error("{0}")]
    Grammar(String),
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
}
