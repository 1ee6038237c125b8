//! Why a grammar was refused.

use maskwright_grammar::{GrammarError, LimitExceeded};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Grammar(#[from] GrammarError),
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
}
