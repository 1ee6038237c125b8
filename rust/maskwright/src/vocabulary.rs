//! A vocabulary that is prepared for the terminals which most grammars have.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use maskwright_engine as engine;
use maskwright_frontends::json_schema::common_terminals;
use maskwright_grammar::{Exprs, Work};

use crate::{Error, Limits};

/// A tokenizer's tokens, indexed for building masks.
///
/// Making one works out the masks of JSON's strings, numbers and punctuation, which is why a schema that was
/// never seen before is quick from its first step. So make one for each tokenizer, and share it or its clones.
#[derive(Clone)]
pub struct Vocabulary(pub(crate) Arc<engine::Vocabulary>);

impl Vocabulary {
    /// `tokens` gives each id's bytes, which are empty for an id that never matches text. `eos` has every id
    /// that ends generation, and `special` the ids of control tokens by name.
    pub fn new<'a>(
        tokens: impl IntoIterator<Item = &'a [u8]>,
        eos: &[u32],
        special: HashMap<String, u32>,
        limits: Limits,
    ) -> Result<Self, Error> {
        let vocabulary = engine::Vocabulary::new(tokens, eos, special, limits)?;
        let mut exprs = Exprs::new(Work::unlimited());
        let terminals = common_terminals(&mut exprs);
        Ok(Self(Arc::new(vocabulary.prepared_for(&mut exprs, &terminals))))
    }
}

impl Deref for Vocabulary {
    type Target = engine::Vocabulary;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
