//! Whole masks against the oracle, on generated grammars and vocabularies.
//!
//! The runs are seeded. For a longer hunt, set `ORACLE_SCALE` to a factor on the number of cases.

mod earley;
mod generators;
mod productions;
mod speller;
mod syntax;

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use maskwright_engine::{Error, Grammar, Matcher, Vocabulary};
use maskwright_frontends::Recipe;
use maskwright_grammar::Limits;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};

use earley::Oracle;
use generators::{EOS, VocabularyKind};
use syntax::{CONDITIONS, Node, Notation};

/// The most ambiguous grammars pass this, and are set aside: the oracle would take minutes on them.
const STEP_WORK: u64 = 500_000;

/// A grammar as the engine gets it, and what it means.
#[derive(Clone)]
struct Case {
    notation: Notation,
    source: String,
    rules: Vec<Node>,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?}:\n{}", self.notation, self.source)
    }
}

impl Case {
    fn new(notation: Notation, rules: Vec<Node>) -> Self {
        Self { notation, source: syntax::print(&rules, notation), rules }
    }

    fn compile(&self, limits: Limits) -> Result<Arc<Grammar>, Error> {
        let source = self.source.clone();
        let recipe = match self.notation {
            Notation::Regex => Recipe::Regex(source),
            Notation::Gbnf => Recipe::Gbnf(source),
            Notation::Lark => Recipe::Lark { text: source, start: "start".into() },
        };
        let compile =
            move |_: &[&str]| recipe.compile(limits).map_err(|error| Error::Grammar(error.to_string()));
        Grammar::new(Box::new(compile), limits).map(Arc::new)
    }
}

fn regex() -> impl Strategy<Value = Case> {
    generators::regular().prop_map(|tree| Case::new(Notation::Regex, vec![tree]))
}

fn gbnf() -> impl Strategy<Value = Case> {
    generators::context_free(false).prop_map(|rules| Case::new(Notation::Gbnf, rules))
}

fn lark() -> impl Strategy<Value = Case> {
    (generators::context_free(true), proptest::option::of(0..2usize)).prop_map(|(rules, ignored)| {
        let mut case = Case::new(Notation::Lark, rules);
        if let Some(condition) = ignored {
            case.source += &format!("%ignore /[{}]+/\n", CONDITIONS[condition]);
            case.rules = syntax::ignoring(&case.rules, condition);
        }
        case
    })
}

/// A matcher, and the text tokens that it has accepted.
#[derive(Clone)]
struct Branch {
    matcher: Matcher,
    written: Vec<usize>,
}

struct Walk<'a> {
    oracle: Oracle,
    tokens: &'a [Vec<u8>],
    random: &'a mut Rng,
}

impl Walk<'_> {
    fn text(&self, written: &[usize]) -> Vec<u8> {
        written.iter().flat_map(|&token| &self.tokens[token]).copied().collect()
    }

    /// Compares all that the matcher says of the next token with the oracle. Returns the text tokens allowed.
    fn compare(&self, Branch { matcher, written }: &mut Branch) -> Result<Vec<usize>, TestCaseError> {
        let mut mask = vec![u32::MAX; self.tokens.len().div_ceil(32)];
        matcher.fill_mask(&mut mask)?;
        let text = self.text(written);
        let (allowed, can_end) = (self.oracle.allowed(&text), self.oracle.is_sentence(&text));
        prop_assert_eq!(matcher.can_end(), can_end, "can_end after \"{}\"", text.escape_ascii());
        for token in 0..mask.len() as u32 * 32 {
            let expected =
                allowed.binary_search(&(token as usize)).is_ok() || can_end && EOS.contains(&token);
            let bytes = self.tokens.get(token as usize);
            let place = || {
                let shown = bytes.map_or(&[][..], Vec::as_slice).escape_ascii();
                format!("token {token} \"{shown}\" after \"{}\"", text.escape_ascii())
            };
            prop_assert_eq!(
                mask[token as usize >> 5] >> (token & 31) & 1 == 1,
                expected,
                "mask: {}",
                place()
            );
            // Without a cache each call starts over, which is too slow for thousands of tokens.
            if bytes.is_some() && token < 100 {
                prop_assert_eq!(matcher.validate(&[token])? == 1, expected, "validate: {}", place());
                prop_assert!(expected || !matcher.accept(token)?, "accept: {}", place());
            }
        }
        if can_end {
            prop_assert!(matcher.accept(EOS[1])? && matcher.finished());
            matcher.rollback(1)?;
        }
        Ok(allowed)
    }

    /// Drives `matcher` and its forks at random.
    fn run(&mut self, matcher: Matcher, steps: usize) -> TestCaseResult {
        let mut branches = vec![Branch { matcher, written: Vec::new() }];
        for _ in 0..steps {
            let index = self.random.usize(..branches.len());
            let branch = &mut branches[index];
            let allowed = self.compare(branch)?;
            match self.random.u8(..20) {
                0 => {
                    branch.matcher.reset();
                    branch.written.clear();
                }
                1 => branches.extend_from_within(index..=index),
                4.. if !allowed.is_empty() => self.accept_draft(branch, &allowed)?,
                _ => {
                    let kept = self.random.usize(..=branch.written.len());
                    branch.matcher.rollback(branch.written.len() - kept)?;
                    branch.written.truncate(kept);
                }
            }
        }
        Ok(())
    }

    /// Accepts as much of a random draft as the oracle allows, which is at least its first token.
    fn accept_draft(
        &mut self,
        Branch { matcher, written }: &mut Branch,
        allowed: &[usize],
    ) -> TestCaseResult {
        // Single bytes come last in a vocabulary and would otherwise drown the other tokens.
        let choices = &allowed[..allowed.len().min([10, 40, usize::MAX][self.random.usize(..3)])];
        let length = self.random.usize(1..3);
        let draft: Vec<_> = (0..length).map(|_| choices[self.random.usize(..choices.len())] as u32).collect();
        let (validated, before) = (matcher.validate(&draft)?, written.len());
        for token in draft {
            let text = [&self.text(written)[..], &self.tokens[token as usize]].concat();
            let is_live = self.oracle.is_live(&text);
            prop_assert_eq!(matcher.accept(token)?, is_live, "accept up to \"{}\"", text.escape_ascii());
            if !is_live {
                break;
            }
            written.push(token as usize);
        }
        prop_assert_eq!(validated, written.len() - before);
        Ok(())
    }
}

/// Runs several grammars on one vocabulary, whose cache they share.
fn check(cases: &[Case], kind: VocabularyKind, limits: Limits, seed: u64) -> TestCaseResult {
    let random = &mut Rng::with_seed(seed);
    let tokens = generators::tokens(kind, random);
    let vocabulary =
        Arc::new(Vocabulary::new(tokens.iter().map(Vec::as_slice), &EOS, HashMap::new(), limits)?);
    let every_byte: Vec<_> = (0..=255).map(|byte| vec![byte]).collect();
    for case in cases {
        if !Oracle::new(&case.rules, &every_byte).is_live(b"") {
            prop_assert!(
                matches!(case.compile(limits), Err(Error::Grammar(error)) if error.contains("nothing"))
            );
            continue;
        }
        let matcher = Matcher::new(case.compile(limits)?, &vocabulary, "");
        let oracle = Oracle::new(&case.rules, &tokens);
        if !oracle.is_live(b"") {
            prop_assert!(matches!(matcher, Err(Error::Vocabulary(_))), "no tokens spell a sentence");
            continue;
        }
        let steps = if matches!(kind, VocabularyKind::Large) { 4 } else { 10 };
        Walk { oracle, tokens: &tokens, random }.run(matcher?, steps)?;
    }
    Ok(())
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
