//! A bound on the ending after any token of a factored mask: what its share leaves of the call, and the stack's part.

use maskwright_grammar::{Expr, Span, UNBOUNDED, with_stack};
use rustc_hash::FxHashMap;

use super::Context;
use super::cores::CoreId;
use super::shares::{ShareId, Shares, Source};
use crate::parser::{FrameId, Item, Parser};

/// The tokens that it takes to go from an item to the end of the text, if anything does.
pub type Price<'a> = &'a mut dyn FnMut(&mut Parser, Item) -> Option<u32>;

/// What some tokens can call for.
#[derive(Clone, Copy)]
pub struct Needs {
    /// For the ending. [`UNBOUNDED`] if there might be none.
    pub tokens: u32,
    /// The tokens that may have begun inside a limited terminal before its limit bites.
    pub slack: u32,
}

impl Needs {
    pub const NONE: Self = Self { tokens: 0, slack: UNBOUNDED };

    pub fn or(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), slack: self.slack.min(other.slack) }
    }

    pub fn and_then(self, tokens: u32) -> Self {
        Self { tokens: self.tokens.saturating_add(tokens), ..self }
    }
}

#[derive(Default)]
pub struct Bounds {
    of_shares: FxHashMap<ShareId, Needs>,
    of_cores: FxHashMap<CoreId, u32>,
    /// The cheapest ending once the call has ended, and the most that this is for the frame or any below it.
    of_frames: FxHashMap<FrameId, (u32, u32)>,
}

pub struct Pricing<'a, 'b> {
    pub bounds: &'a mut Bounds,
    pub shares: &'a mut Shares,
    pub context: &'a mut Context<'b>,
    pub price: Price<'a>,
}

impl Pricing<'_, '_> {
    /// Up to the end of the share's call.
    pub fn share(&mut self, id: ShareId) -> Needs {
        if let Some(&known) = self.bounds.of_shares.get(&id) {
            return known;
        }
        let (mut needs, sources) = (Needs::NONE, self.shares.get(id).sources);
        self.context.parser.exprs().work.spend(sources.len());
        for index in sources.indices() {
            needs = needs.or(with_stack(|| match self.shares.sources[index] {
                Source::Terminal { terminal, max_tokens, then } => {
                    self.terminal(terminal, terminal, max_tokens).and_then(self.core(then))
                }
                Source::Call { share, then } => self.share(share).and_then(self.core(then)),
                Source::Rest(share) => self.share(share),
            }));
        }
        self.bounds.of_shares.insert(id, needs);
        needs
    }

    /// Up to the end of `terminal`, after any token that ends inside its `rest`.
    pub fn terminal(&mut self, terminal: Expr, rest: Expr, max_tokens: u32) -> Needs {
        let Context { parser, splits, .. } = self.context;
        let completion = splits.completion_bound(parser.exprs(), rest);
        let reserves = parser.form.reserves.iter().filter(|reserve| reserve.0 == terminal);
        let slack = if max_tokens == UNBOUNDED { UNBOUNDED } else { max_tokens.saturating_sub(completion) };
        Needs { tokens: completion, slack }.and_then(reserves.map(|reserve| reserve.1).max().unwrap_or(0))
    }

    /// The cheapest ending through one of `calls`, and the most for any frame that they can return to.
    pub fn calls(&mut self, calls: Span) -> (u32, u32) {
        self.context.parser.exprs().work.spend(calls.len());
        calls.indices().fold((UNBOUNDED, 0), |(least, most), index| {
            let (core, frame) = self.shares.cores.calls[index];
            let (own, below) = self.frame(frame);
            (least.min(self.core(core).saturating_add(own)), most.max(below))
        })
    }

    fn frame(&mut self, frame: FrameId) -> (u32, u32) {
        self.bounds.of_frames.get(&frame).copied().unwrap_or_else(|| {
            let returns = self.shares.cores.of_returns(self.context.parser, frame);
            let (least, most) = with_stack(|| self.calls(returns));
            let least = if self.context.parser.returns(frame).1 { 0 } else { least };
            *self.bounds.of_frames.entry(frame).or_insert((least, most.max(least)))
        })
    }

    fn core(&mut self, core: CoreId) -> u32 {
        *self.bounds.of_cores.entry(core).or_insert_with(|| {
            let items = self.shares.cores.kernel(core).iter();
            items.filter_map(|&item| (self.price)(self.context.parser, item)).min().unwrap_or(UNBOUNDED)
        })
    }
}

impl Bounds {
    pub fn bytes(&self) -> usize {
        (self.of_shares.len() + self.of_cores.len() + self.of_frames.len()) * 24
    }
}
