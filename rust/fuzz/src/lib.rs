//! What each fuzz target does with its input. A finding is a panic.

mod matchers;
mod schemas;
mod sources;
mod tags;

// The property tests' oracle.
#[path = "../../maskwright/tests/oracle/compare.rs"]
mod compare;
#[path = "../../maskwright/tests/oracle/earley.rs"]
mod earley;
#[expect(dead_code, reason = "the fuzzer's input takes the place of the strategies")]
#[path = "../../maskwright/tests/oracle/generators.rs"]
mod generators;
#[path = "../../maskwright/tests/oracle/productions.rs"]
mod productions;
#[path = "../../maskwright/tests/oracle/speller.rs"]
mod speller;
#[path = "../../maskwright/tests/oracle/syntax.rs"]
mod syntax;

pub use matchers::matcher;
pub use sources::{ebnf, gbnf, json_schema, lark, regex, structural_tag};
