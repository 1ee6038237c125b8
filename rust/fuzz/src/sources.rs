//! Any text as a grammar. It is refused, or gives masks that have no dead end and agree with `accept`.

use std::collections::HashMap;
use std::sync::LazyLock;

use fastrand::Rng;
use maskwright::{Error, Grammar, GrammarSource, Limits, Matcher, Vocabulary};

use crate::{schemas, tags};

const EOS: u32 = 0;
/// These run from one terminal into the next. Every single byte follows them.
const LONG_TOKENS: [&str; 16] = [
    "", "ab", "aa", "a b", "10", "1,", "é", "{\"", "\":", "\",\"", "\"}", "\"]", "a\"", "\"a\"", "[]", "null",
];

/// The tokens that walks are made of.
struct Tokens {
    texts: Vec<Vec<u8>>,
    /// How many come before the single bytes.
    long: usize,
    vocabulary: Vocabulary,
    /// The most that one walk takes.
    steps: usize,
}

impl Tokens {
    fn new(phrases: &str, controls: &str, steps: usize) -> Self {
        let mut texts =
            Vec::from_iter(LONG_TOKENS.into_iter().chain(phrases.split_whitespace()).map(Vec::from));
        let special =
            HashMap::from_iter(controls.split_whitespace().map(String::from).zip(texts.len() as u32..));
        let long = texts.len() + special.len();
        texts.resize(long, Vec::new());
        texts.extend((0..=255).map(|byte| vec![byte]));
        let vocabulary = Vocabulary::new(texts.iter().map(Vec::as_slice), &[EOS], special, limits());
        Self { vocabulary: vocabulary.expect("the tokens are valid"), texts, long, steps }
    }
}

static PLAIN: LazyLock<Tokens> = LazyLock::new(|| Tokens::new("", "", 24));
static WITH_MARKERS: LazyLock<Tokens> = LazyLock::new(|| Tokens::new(tags::PHRASES, tags::CONTROLS, 64));

/// So low that a slow input is work that nothing counts.
fn limits() -> Limits {
    Limits { compile_work: 100_000, step_work: 50_000, vocabulary_cache: 1 << 20, ..Limits::default() }
}

pub fn gbnf(input: &[u8]) {
    exercise(GrammarSource::Gbnf(String::from_utf8_lossy(input).into()), input);
}

pub fn ebnf(input: &[u8]) {
    exercise(GrammarSource::Ebnf(String::from_utf8_lossy(input).into()), input);
}

pub fn structural_tag(input: &[u8]) {
    exercise_with(&WITH_MARKERS, tags::grammar_source(input), input);
}

pub fn lark(input: &[u8]) {
    exercise(
        GrammarSource::Lark {
            text: String::from_utf8_lossy(input).into(),
            options: maskwright::lark::Options::default(),
        },
        input,
    );
}

pub fn regex(input: &[u8]) {
    exercise(GrammarSource::Regex(String::from_utf8_lossy(input).into()), input);
}

pub fn json_schema(input: &[u8]) {
    let Some(sentence) = exercise(schemas::grammar_source(input), input) else { return };
    if let Err(error) = serde_json::from_slice::<serde_json::Value>(&sentence) {
        // JSON itself does not bound an exponent.
        assert!(error.to_string().contains("out of range"), "{error}: {}", sentence.escape_ascii());
    }
}

fn exercise(grammar_source: GrammarSource, input: &[u8]) -> Option<Vec<u8>> {
    exercise_with(&PLAIN, grammar_source, input)
}

/// Returns a sentence, if a short walk has found one.
fn exercise_with(tokens: &Tokens, grammar_source: GrammarSource, input: &[u8]) -> Option<Vec<u8>> {
    let grammar = Grammar::new(grammar_source, limits()).ok()?;
    let mut random = Rng::with_seed(input.len() as u64);
    let budget = random.bool().then_some(tokens.steps as u32);
    let matcher = grammar.matcher_with(&tokens.vocabulary, "", budget).ok()?;
    match walk(matcher, tokens, &mut random) {
        Ok(Some(text)) => Some(text),
        Ok(None) => {
            assert!(budget.is_none(), "the text has passed its budget");
            None
        }
        Err(Error::Limit(_)) => None,
        Err(error) => panic!("{error}"),
    }
}

/// Takes allowed tokens at random. Returns their text if they reach EOS.
fn walk(mut matcher: Matcher, tokens: &Tokens, random: &mut Rng) -> Result<Option<Vec<u8>>, Error> {
    let mut mask = vec![0; tokens.vocabulary.mask_words()];
    let mut text = Vec::new();
    for _ in 0..tokens.steps {
        matcher.fill_mask(&mut mask)?;
        let is_allowed = |token: &u32| mask[*token as usize >> 5] >> (token & 31) & 1 == 1;
        let allowed: Vec<u32> = (0..tokens.texts.len() as u32).filter(is_allowed).collect();
        assert!(!allowed.is_empty(), "a dead end after \"{}\"", text.escape_ascii());
        for token in [random.u32(..tokens.long as u32), random.u32(..tokens.texts.len() as u32)] {
            let is_valid = matcher.validate(&[token])? == 1;
            assert_eq!(is_allowed(&token), is_valid, "token {token} after \"{}\"", text.escape_ascii());
        }
        // The long tokens come first, and close what is open.
        let long = allowed.partition_point(|&token| (token as usize) < tokens.long).max(4);
        let choices = allowed.len().min([4, long, usize::MAX][random.usize(..3)]);
        let token = allowed[random.usize(..choices)];
        assert!(matcher.accept(token)?, "token {token} is refused after \"{}\"", text.escape_ascii());
        if matcher.finished() {
            return Ok(Some(text));
        }
        text.extend(&tokens.texts[token as usize]);
    }
    Ok(None)
}
