//! How a grammar in Lark's notation is read.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The rule whose texts are the grammar's.
    pub start: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { start: "start".into() }
    }
}
