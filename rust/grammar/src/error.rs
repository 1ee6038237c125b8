//! Why a grammar was refused, and where.

/// A grammar is wrong, uses what cannot be enforced, or matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct GrammarError {
    /// The cause and its place, for a person to read.
    pub message: String,
    /// The line and the column in the grammar's text, from 1. Columns count characters.
    pub position: Option<(usize, usize)>,
    /// The JSON pointer to the fault in a schema or a structural tag. That of the root is empty.
    pub pointer: Option<String>,
}

impl GrammarError {
    pub fn at_position(message: String, line: usize, column: usize) -> Self {
        Self { message, position: Some((line, column)), pointer: None }
    }

    pub fn at_pointer(message: String, pointer: String) -> Self {
        Self { message, position: None, pointer: Some(pointer) }
    }
}

impl From<String> for GrammarError {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl From<&str> for GrammarError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}
