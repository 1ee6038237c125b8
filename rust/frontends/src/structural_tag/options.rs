//! How the schemas in a structural tag are written.

use crate::json_schema::options::{Escapes, KeyOrder, Whitespace};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// `None` leaves it to each schema's `any_order`.
    pub key_order: Option<KeyOrder>,
    pub whitespace: Whitespace,
    pub escapes: Escapes,
    /// Whether an object that lists `properties`, and says nothing of other keys, takes them.
    pub extra_keys: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { key_order: None, whitespace: Whitespace::Flexible, escapes: Escapes::Any, extra_keys: false }
    }
}
