//! Front ends: each reads one notation and writes it into the grammar form. None knows a vocabulary.

mod error;
mod recipe;
pub mod regex;
mod source;

pub use error::Error;
pub use recipe::Recipe;
