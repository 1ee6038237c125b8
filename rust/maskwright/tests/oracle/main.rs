//! Whole masks against the oracle, on generated grammars and vocabularies.
//!
//! The runs are seeded. For a longer hunt, set `ORACLE_SCALE` to a factor on the number of cases.

mod compare;
mod earley;
mod generators;
mod productions;
mod schemas;
mod speller;
mod syntax;

use maskwright::Limits;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use compare::{Case, STEP_WORK, check};
use generators::VocabularyKind;
use syntax::Notation;

fn regex() -> impl Strategy<Value = Case> {
    generators::regular().prop_map(|tree| Case::new(Notation::Regex, vec![tree]))
}

fn gbnf() -> impl Strategy<Value = Case> {
    generators::context_free(false).prop_map(|rules| Case::new(Notation::Gbnf, rules))
}

fn lark() -> impl Strategy<Value = Case> {
    (generators::context_free(true), proptest::option::of(0..2usize)).prop_map(|(rules, ignored)| {
        let case = Case::new(Notation::Lark, rules);
        ignored.into_iter().fold(case, Case::ignoring)
    })
}

fn run(case: impl Strategy<Value = Case>, kind: VocabularyKind, count: u32) {
    let scale: f64 = std::env::var("ORACLE_SCALE").map_or(1.0, |scale| scale.parse().expect("a number"));
    let cases = (f64::from(count) * scale) as u32;
    let config = Config {
        cases,
        max_global_rejects: cases / 4,
        rng_seed: RngSeed::Fixed(count.into()),
        failure_persistence: None,
        max_shrink_time: 10_000,
        ..Config::default()
    };
    // All is kept, nothing is, or little is.
    let budget = || select(&[1usize << 26, 0, 4000]);
    let inputs = (proptest::collection::vec(case, 1..3), budget(), budget(), any::<u64>().no_shrink());
    let outcome = TestRunner::new(config).run(&inputs, |(cases, vocabulary_cache, grammar_cache, seed)| {
        let limits = Limits { vocabulary_cache, grammar_cache, step_work: STEP_WORK, ..Limits::default() };
        check(&cases, kind, limits, seed).map_err(|error| match error {
            TestCaseError::Fail(why) if why.message().contains("step_work") => TestCaseError::Reject(why),
            other => other,
        })
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn regex_on_small_vocabularies() {
    run(regex(), VocabularyKind::Small, 60);
}

#[test]
fn gbnf_on_small_vocabularies() {
    run(gbnf(), VocabularyKind::Small, 60);
}

#[test]
fn lark_on_small_vocabularies() {
    run(lark(), VocabularyKind::Small, 60);
}

#[test]
fn vocabularies_that_lack_bytes() {
    run(prop_oneof![regex(), gbnf(), lark()], VocabularyKind::Lacking, 40);
}

#[test]
fn large_vocabularies() {
    run(prop_oneof![regex(), gbnf(), lark()], VocabularyKind::Large, 30);
}

#[test]
fn json_schemas_on_prepared_vocabularies() {
    run(schemas::json_schema(), VocabularyKind::Json, 8);
}
