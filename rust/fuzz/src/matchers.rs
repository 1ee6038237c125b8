//! Input as a grammar, a vocabulary and the seed of a matcher's operations, to compare with the oracle.

use arbitrary::{Result, Unstructured};
use maskwright::Limits;

use crate::compare::{Case, STEP_WORK, check};
use crate::generators::{ALPHABET, CLASSES, LONG_COUNTS, SHORT_COUNTS, VocabularyKind};
use crate::syntax::{CONDITIONS, Node, Notation};

pub fn matcher(input: &[u8]) {
    compare(&mut Unstructured::new(input)).expect("exhausted input gives the first choice");
}

fn compare(input: &mut Unstructured) -> Result<()> {
    let budgets = [1 << 26, 4000, 0];
    let (vocabulary_cache, grammar_cache) = (*input.choose(&budgets)?, *input.choose(&budgets)?);
    let limits = Limits { vocabulary_cache, grammar_cache, step_work: STEP_WORK / 10, ..Limits::default() };
    let kind = *input.choose(&[VocabularyKind::Small, VocabularyKind::Lacking])?;
    let seed: u16 = input.arbitrary()?;
    let cases = [case(input)?];
    match check(&cases, kind, limits, seed.into()) {
        Err(failure) if !failure.to_string().contains("step_work") => panic!("{failure}\n{cases:?}"),
        _ => Ok(()),
    }
}

fn case(input: &mut Unstructured) -> Result<Case> {
    let notation = *input.choose(&[Notation::Regex, Notation::Gbnf, Notation::Lark])?;
    let rules = if notation == Notation::Regex { 0 } else { input.int_in_range(1..=3)? };
    let is_ignoring = notation == Notation::Lark && input.arbitrary()?;
    let scope = Scope { rules, has_conditions: notation == Notation::Lark };
    let bodies = (0..rules.max(1)).map(|_| scope.node(input, 3)).collect::<Result<_>>()?;
    let case = Case::new(notation, bodies);
    Ok(if is_ignoring { case.ignoring(input.int_in_range(0..=1)?) } else { case })
}

/// What a node may use.
#[derive(Clone, Copy, Default)]
struct Scope {
    rules: usize,
    has_conditions: bool,
}

impl Scope {
    fn node(self, input: &mut Unstructured, depth: u32) -> Result<Node> {
        let parts = |input: &mut Unstructured, least| -> Result<_> {
            (0..input.int_in_range(least..=3)?).map(|_| self.node(input, depth - 1)).collect()
        };
        Ok(match input.int_in_range(0..=if depth == 0 { 3 } else { 9 })? {
            1 | 2 if self.rules > 0 => Node::Call(input.choose_index(self.rules)?),
            3 => repeat(character(input)?, *input.choose(&[&SHORT_COUNTS[..], &LONG_COUNTS].concat())?),
            4 | 5 => Node::Sequence(parts(input, 0)?),
            6 | 7 => Node::Choice(parts(input, 2)?),
            8 => repeat(self.node(input, depth - 1)?, *input.choose(&SHORT_COUNTS)?),
            9 if self.has_conditions => {
                let body = Node::Sequence(vec![piece(input)?, Self::default().node(input, 1)?]);
                Node::Terminal(Box::new(body), input.choose_index(CONDITIONS.len() + 1)?.checked_sub(1))
            }
            _ => piece(input)?,
        })
    }
}

fn repeat(part: Node, (least, most): (u32, Option<u32>)) -> Node {
    Node::Repeat(Box::new(part), least, most)
}

fn character(input: &mut Unstructured) -> Result<Node> {
    input.choose(&CLASSES).map(|&(ranges, negated)| Node::Chars { ranges, negated })
}

/// A text or a character, which is never empty.
fn piece(input: &mut Unstructured) -> Result<Node> {
    let alphabet = Vec::from_iter(ALPHABET.chars());
    match input.int_in_range(0..=3)? {
        0 => character(input),
        length => (0..length).map(|_| input.choose(&alphabet)).collect::<Result<_>>().map(Node::Text),
    }
}
