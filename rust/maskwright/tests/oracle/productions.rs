//! A syntax tree as plain productions over bytes.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use regex_syntax::utf8::Utf8Sequences;

use crate::syntax::Node;

pub enum Symbol {
    /// Each body lists indexes of symbols.
    Rule(Vec<Vec<usize>>),
    Bytes(u8, u8),
    /// Matches no text, where the next byte is none of this condition's.
    NotBefore(usize),
}

pub struct Productions {
    pub symbols: Vec<Symbol>,
    /// A rule that nothing calls, with one body.
    pub top: usize,
}

impl Productions {
    pub fn new(rules: &[Node]) -> Self {
        let mut this = Self { symbols: rules.iter().map(|_| Symbol::Rule(Vec::new())).collect(), top: 0 };
        for (rule, body) in rules.iter().enumerate() {
            this.symbols[rule] = Symbol::Rule(vec![this.lower(body)]);
        }
        this.top = this.add_rule(vec![vec![0]]);
        this
    }

    pub fn bodies(&self, symbol: usize) -> &[Vec<usize>] {
        match &self.symbols[symbol] {
            Symbol::Rule(bodies) => bodies,
            _ => &[],
        }
    }

    fn add(&mut self, symbol: Symbol) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    fn add_rule(&mut self, bodies: Vec<Vec<usize>>) -> usize {
        self.add(Symbol::Rule(bodies))
    }

    fn lower(&mut self, node: &Node) -> Vec<usize> {
        let bodies = match node {
            Node::Call(rule) => return vec![*rule],
            Node::Text(text) => {
                return text.bytes().map(|byte| self.add(Symbol::Bytes(byte, byte))).collect();
            }
            Node::Sequence(parts) => return parts.iter().flat_map(|part| self.lower(part)).collect(),
            Node::Terminal(part, condition) => {
                let mut body = self.lower(part);
                body.extend(condition.map(|condition| self.add(Symbol::NotBefore(condition))));
                return body;
            }
            Node::Chars { ranges, negated } => self.encodings(ranges, *negated),
            Node::Choice(parts) => parts.iter().map(|part| self.lower(part)).collect(),
            Node::Repeat(part, least, None) => {
                let once = self.lower(part);
                let itself = self.symbols.len();
                vec![once.repeat(*least as usize), [vec![itself], once].concat()]
            }
            Node::Repeat(part, least, Some(most)) => {
                let once = self.lower(part);
                let mut exactly = self.add_rule(vec![once.repeat(*least as usize)]);
                let mut bodies = vec![vec![exactly]];
                for _ in *least..*most {
                    exactly = self.add_rule(vec![[&[exactly], &once[..]].concat()]);
                    bodies.push(vec![exactly]);
                }
                bodies
            }
        };
        vec![self.add_rule(bodies)]
    }

    fn encodings(&mut self, ranges: &[(char, char)], negated: bool) -> Vec<Vec<usize>> {
        let mut class =
            ClassUnicode::new(ranges.iter().map(|&(first, last)| ClassUnicodeRange::new(first, last)));
        if negated {
            class.negate();
        }
        let sequences = class.iter().flat_map(|range| Utf8Sequences::new(range.start(), range.end()));
        sequences
            .map(|bytes| {
                bytes.into_iter().map(|range| self.add(Symbol::Bytes(range.start, range.end))).collect()
            })
            .collect()
    }
}
