//! Drives matchers at random, and compares all that they say with the oracle. The fuzzer uses this too.

use std::collections::HashMap;

use fastrand::Rng;
use maskwright::{Error, Grammar, GrammarSource, Limits, Matcher, Vocabulary};
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;

use crate::earley::Oracle;
use crate::generators::{self, EOS, VocabularyKind};
use crate::syntax::{self, CONDITIONS, Node, Notation};

/// The most ambiguous grammars pass this, and are set aside: the oracle would take minutes on them.
pub const STEP_WORK: u64 = 500_000;

/// A grammar as the engine gets it, and what it means.
#[derive(Clone)]
pub struct Case {
    source: GrammarSource,
    rules: Vec<Node>,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?}", self.source)
    }
}

impl Case {
    pub fn new(notation: Notation, rules: Vec<Node>) -> Self {
        let text = syntax::print(&rules, notation);
        let source = match notation {
            Notation::Regex => GrammarSource::Regex(text),
            Notation::Gbnf => GrammarSource::Gbnf(text),
            Notation::Lark => GrammarSource::Lark { text, options: maskwright::lark::Options::default() },
        };
        Self::of(source, rules)
    }

    pub fn of(source: GrammarSource, rules: Vec<Node>) -> Self {
        Self { source, rules }
    }

    /// Adds Lark's `%ignore` of runs of one condition's letters.
    pub fn ignoring(mut self, condition: usize) -> Self {
        if let GrammarSource::Lark { text, .. } = &mut self.source {
            *text += &format!("%ignore /[{}]+/\n", CONDITIONS[condition]);
        }
        self.rules = syntax::ignoring(&self.rules, condition);
        self
    }

    fn compile(&self, limits: Limits) -> Result<Grammar, Error> {
        Grammar::new(self.source.clone(), limits)
    }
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
pub fn check(cases: &[Case], kind: VocabularyKind, limits: Limits, seed: u64) -> TestCaseResult {
    let random = &mut Rng::with_seed(seed);
    let tokens = generators::tokens(kind, random);
    let vocabulary = Vocabulary::new(tokens.iter().map(Vec::as_slice), &EOS, HashMap::new(), limits)?;
    let every_byte: Vec<_> = (0..=255).map(|byte| vec![byte]).collect();
    for case in cases {
        if !Oracle::new(&case.rules, &every_byte).is_live(b"") {
            prop_assert!(
                matches!(case.compile(limits), Err(Error::Grammar(error)) if error.message.contains("nothing"))
            );
            continue;
        }
        let matcher = case.compile(limits)?.matcher(&vocabulary);
        let oracle = Oracle::new(&case.rules, &tokens);
        if !oracle.is_live(b"") {
            let error = matcher.err();
            prop_assert!(
                matches!(error, Some(Error::Vocabulary(_))),
                "no tokens spell a sentence: {error:?}"
            );
            continue;
        }
        let steps = if matches!(kind, VocabularyKind::Large) { 4 } else { 10 };
        Walk { oracle, tokens: &tokens, random }.run(matcher?, steps)?;
    }
    Ok(())
}
