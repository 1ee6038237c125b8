//! How the values of a JSON Schema are written.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    /// As in `properties`, with undeclared keys last.
    Declared,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whitespace {
    /// A bounded run between any two tokens.
    Flexible,
    Compact,
    /// One space after each comma and colon.
    Spaced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub key_order: KeyOrder,
    pub whitespace: Whitespace,
    /// Whether an object that lists `properties`, and says nothing of other keys, takes them.
    pub extra_keys: bool,
    /// The URIs and texts of other schemas that `$ref` may name.
    pub documents: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            key_order: KeyOrder::Declared,
            whitespace: Whitespace::Flexible,
            extra_keys: true,
            documents: Vec::new(),
        }
    }
}
