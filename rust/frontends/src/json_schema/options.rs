//! How the values of a JSON Schema are written.

pub use maskwright_grammar::Escapes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyOrder {
    /// As in `properties`, with undeclared keys last.
    #[default]
    Declared,
    /// The required keys as in `properties`, and each other key anywhere.
    Relaxed,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whitespace {
    /// Whitespace of a bounded length between any two tokens.
    Flexible,
    Compact,
    /// One space after each comma and colon.
    Spaced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub key_order: KeyOrder,
    pub whitespace: Whitespace,
    pub escapes: Escapes,
    /// Whether an object that lists `properties`, and says nothing of other keys, takes them.
    pub extra_keys: bool,
    /// Whether numbers and nesting are kept to what Python's parsers can hold, and a bound holds for a number
    /// once it is rounded to a float.
    pub bounded: bool,
    /// The URIs and texts of other schemas that `$ref` may name.
    pub documents: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            key_order: KeyOrder::Declared,
            whitespace: Whitespace::Flexible,
            escapes: Escapes::Any,
            extra_keys: true,
            bounded: false,
            documents: Vec::new(),
        }
    }
}
