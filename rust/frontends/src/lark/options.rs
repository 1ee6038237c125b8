//! How a grammar in Lark's notation is read.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The rule whose texts are the grammar's.
    pub start: String,
    /// The files that `%import` may name: each path from the grammar's folder, with `/` in it, and its text.
    /// The grammars that Lark ships, but for `common` and `unicode`, are looked for in the folder `<lark>`.
    pub imports: Vec<(String, String)>,
    pub lexer: Lexer,
    /// Only under a lexer. Without it, a grammar that declares `_INDENT` and `_DEDENT` is indented as Python is.
    pub indenter: Option<Indenter>,
}

/// How the text is cut into terminals. The names are Lark's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lexer {
    /// No lexer: a terminal may end wherever it matches, and any grammar is allowed.
    #[default]
    DynamicComplete,
    /// An LALR parser, whose lexer tries all terminals in one order.
    Basic,
    /// An LALR parser, whose lexer tries only the terminals that the parser's state has an action for.
    Contextual,
}

/// The settings of Lark's `Indenter`, with terminals by their names in Lark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indenter {
    pub newline: String,
    pub indent: String,
    pub dedent: String,
    /// The brackets inside which newlines are ignored.
    pub opening: Vec<String>,
    pub closing: Vec<String>,
    pub tab_width: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { start: "start".into(), imports: Vec::new(), lexer: Lexer::default(), indenter: None }
    }
}
