//! What the captures of a grammar hold after some text.
//!
//! The recognizer ignores captures, so that they cost a step nothing. On request the text is parsed once
//! more, by a `chart` that knows positions but looks only into the rules that hold a capture. Every other
//! symbol is an opaque `run` of the recognizer.

mod chart;
mod progress;
mod trail;

use std::ops::Range;

use maskwright_grammar::{Limits, Work};

use crate::Vocabulary;
use crate::named_tokens::NamedTokens;
use crate::parser::Parser;
use chart::Chart;

/// The work allowed for each byte, beyond that of one step.
const WORK_PER_BYTE: u64 = 500;

/// One text that a capture has closed on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Captured {
    pub name: String,
    /// It joins a list of the name's texts, and does not replace them.
    pub append: bool,
    pub text: String,
    /// Where it stands in the whole text, in bytes. Control tokens take none.
    pub span: Range<usize>,
}

/// A text with the tokens that wrote it. It is read in steps: one for each byte, and one for each token
/// that has no bytes.
#[derive(Default)]
pub struct Input {
    /// With control tokens spelled out.
    bytes: Vec<u8>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    /// The number of bytes before it.
    offset: usize,
    byte: Option<u8>,
    /// The token that begins here, and its number of steps.
    token: Option<(u32, usize)>,
}

impl Input {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds text that no token wrote.
    pub fn push_text(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.steps.push(Step { offset: self.bytes.len(), byte: Some(byte), token: None });
            self.bytes.push(byte);
        }
    }

    pub fn push_token(&mut self, token: u32, vocabulary: &Vocabulary) {
        let (first, bytes) = (self.steps.len(), vocabulary.text(token));
        self.push_text(bytes);
        if bytes.is_empty() {
            self.steps.push(Step { offset: self.bytes.len(), byte: None, token: None });
            self.bytes.extend_from_slice(vocabulary.spelling(token));
        }
        self.steps[first].token = Some((token, bytes.len().max(1)));
    }

    fn spelling(&self, steps: Range<usize>) -> &[u8] {
        let offset = |position: usize| self.steps.get(position).map_or(self.bytes.len(), |step| step.offset);
        &self.bytes[offset(steps.start)..offset(steps.end)]
    }

    fn text(&self, steps: Range<usize>) -> Vec<u8> {
        self.steps[steps].iter().filter_map(|step| step.byte).collect()
    }

    /// The captures in the order in which they closed. With `eos`, which ended the text, the grammar may
    /// name that token too.
    pub fn captures(
        mut self,
        parser: &mut Parser,
        named_tokens: Option<&NamedTokens>,
        eos: Option<(u32, &Vocabulary)>,
        limits: Limits,
    ) -> Vec<Captured> {
        let allowance = WORK_PER_BYTE * self.bytes.len() as u64;
        parser.exprs().work = Work::for_a_step(limits.step_work.saturating_add(allowance));
        let length = self.steps.len();
        eos.into_iter().for_each(|(eos, vocabulary)| self.push_token(eos, vocabulary));
        let spans = Chart::new(parser, named_tokens, &self).parse(length);
        let mut offsets = vec![0];
        self.steps.iter().for_each(|step| offsets.push(offsets[offsets.len() - 1] + step.byte.iter().len()));
        let captured = spans.into_iter().filter_map(|(rule, steps)| {
            let (name, append) = parser.form.captures.of(rule)?;
            let span = offsets[steps.start]..offsets[steps.end];
            let bytes = if parser.form.captures.is_spelled(name) {
                self.spelling(steps).into()
            } else {
                self.text(steps)
            };
            Some(Captured { name: name.into(), append, text: String::from_utf8_lossy(&bytes).into(), span })
        });
        captured.collect()
    }
}
