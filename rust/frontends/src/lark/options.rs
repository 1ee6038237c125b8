//! How a grammar in Lark's notation is read.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The rule whose texts are the grammar's.
    pub start: String,
    /// The files that `%import` may name: each path from the grammar's folder, with `/` in it, and its text.
    /// The grammars that Lark ships, but for `common` and `unicode`, are looked for in the folder `<lark>`.
    pub imports: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { start: "start".into(), imports: Vec::new() }
    }
}
