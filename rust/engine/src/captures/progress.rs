//! The progress of one symbol that holds no capture.

use maskwright_grammar::{Expr, Symbol, UNBOUNDED};

use super::Step;
use crate::bytes::Bytes;
use crate::named_tokens::NamedTokens;
use crate::parser::{Parser, State};

/// Equal values have the same future, wherever their symbols began.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Progress {
    Terminal { rest: Expr, tokens_left: u32 },
    Rule(State),
    Token(u32),
}

impl Progress {
    pub const ENDED: Self = Self::Terminal { rest: Expr::EMPTY, tokens_left: UNBOUNDED };

    pub fn new(symbol: Symbol, parser: &mut Parser) -> Self {
        match symbol {
            Symbol::Terminal(rest) => Self::Terminal { rest, tokens_left: UNBOUNDED },
            Symbol::Limited { terminal, max_tokens } => {
                Self::Terminal { rest: terminal, tokens_left: max_tokens }
            }
            Symbol::Rule(rule) | Symbol::Recall(rule) => Self::Rule(parser.start_at(rule)),
            Symbol::Token(set) => Self::Token(set),
            Symbol::Doubt => Self::ENDED,
        }
    }

    pub fn can_end(&self, parser: &Parser) -> bool {
        match self {
            Self::Terminal { rest, .. } => parser.form.exprs.is_nullable(*rest),
            Self::Rule(state) => parser.can_end(state),
            Self::Token(_) => false,
        }
    }

    /// Whether a further token could belong to it.
    pub fn can_go_on(&self, parser: &mut Parser) -> bool {
        match self {
            Self::Terminal { rest, tokens_left } => {
                *tokens_left > 0 && !parser.exprs().edges(*rest).is_empty()
            }
            Self::Rule(state) => {
                let waits = |set| parser.set(set).first != Bytes::NONE || !parser.token_scans(set).is_empty();
                !state.threads.is_empty() || state.set.is_some_and(waits)
            }
            Self::Token(_) => true,
        }
    }

    /// The run after the byte of `step`. `before` is the text up to there.
    pub fn after_byte(&self, step: Step, before: &[u8], parser: &mut Parser) -> Option<Self> {
        let byte = step.byte?;
        match *self {
            Self::Terminal { rest, tokens_left } => {
                let is_counted = step.token.is_some() && tokens_left != UNBOUNDED;
                let tokens_left = tokens_left.checked_sub(is_counted.into())?;
                let rest = parser.exprs().step(rest, byte);
                (rest != Expr::NOTHING).then_some(Self::Terminal { rest, tokens_left })
            }
            Self::Rule(ref state) => {
                let state = parser.read(state, &[byte], before);
                (!state.is_dead()).then_some(Self::Rule(state))
            }
            Self::Token(_) => None,
        }
    }

    /// The run after `token` as a token symbol. `text` ends with that token.
    pub fn after_token(
        &self,
        token: u32,
        text: &[u8],
        named_tokens: &NamedTokens,
        parser: &mut Parser,
    ) -> Option<Self> {
        match self {
            Self::Terminal { .. } => None,
            Self::Rule(state) => {
                let items = named_tokens.items_after(parser, state, token);
                let mut next = State::default();
                parser.add_items(&mut next, &items, text);
                (!next.is_dead()).then_some(Self::Rule(next))
            }
            Self::Token(set) => named_tokens.contains(*set, token).then_some(Self::ENDED),
        }
    }
}
