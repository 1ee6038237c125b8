//! Constrained decoding: which tokens a language model may write next under a grammar.
//!
//! A program makes one [`Vocabulary`] for its tokenizer, one [`Grammar`] for each constraint, and one
//! [`Matcher`] for each sequence. At each step it fills a mask, applies it to the model's [`logits`], samples
//! a token and tells the matcher.
//!
//! ```
//! use maskwright::{Grammar, Limits, Vocabulary};
//!
//! // Token 4 has no text: it ends generation.
//! let tokens: [&[u8]; 5] = [b"1", b"2", b"12", b"x", b""];
//! let vocabulary = Vocabulary::new(tokens, &[4], Default::default(), Limits::default())?;
//! let grammar = Grammar::regex("[0-9]{2}")?;
//!
//! let mut matcher = grammar.matcher(&vocabulary)?;
//! let mut mask = vec![0; vocabulary.mask_words()];
//! matcher.fill_mask(&mut mask)?;
//! assert_eq!(mask, [0b00111], "token t is bit t % 32 of word t / 32");
//!
//! assert!(matcher.accept(2)?);
//! matcher.fill_mask(&mut mask)?;
//! assert_eq!(mask, [0b10000], "only EOS can follow two digits");
//! # Ok::<(), maskwright::Error>(())
//! ```
//!
//! A step that passes its [limit](Limits) unwinds inside the library, so it needs the default `panic = "unwind"`.

mod grammar;
mod vocabulary;

pub use grammar::Grammar;
pub use maskwright_engine::{Captured, Error, Matcher, batch};
pub use maskwright_frontends::json_schema::options as json_schema;
pub use maskwright_frontends::json_schema::{Spelling, Values};
pub use maskwright_frontends::lark::options as lark;
pub use maskwright_frontends::regex::set_unicode_version;
pub use maskwright_frontends::structural_tag::options as structural_tag;
pub use maskwright_frontends::{GrammarSource, compose};
pub use maskwright_grammar::{
    GrammarError, LimitExceeded, Limits, TokenName, UNBOUNDED, interruptible, on_long_call,
};
pub use maskwright_simd as logits;
pub use vocabulary::Vocabulary;
