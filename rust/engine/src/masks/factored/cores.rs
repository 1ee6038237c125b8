//! A *core* is the items of one call, whoever made it. Cores are the states of a lazy automaton for each rule, whose
//! moves are terminals and whole calls.

use maskwright_grammar::{Expr, Pool, Rule, Slot, Span, Symbol, UNBOUNDED};
use rustc_hash::FxHashMap;

use super::borders::Borders;
use crate::bytes::Bytes;
use crate::parser::{FrameId, Item, Items, Parser};
use crate::seen::Seen;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CoreId(u32);

#[derive(Clone, Copy)]
pub struct Core {
    kernel: Span,
    pub moves: Span,
    /// The first bytes of its moves.
    pub first: Bytes,
    /// What can come, on some stack, if the call ends here. Nothing, if it cannot.
    pub followers: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Terminal { terminal: Expr, max_tokens: u32 },
    Call(Rule),
}

#[derive(Clone, Copy)]
pub struct Move {
    pub label: Label,
    pub first: Bytes,
    items: Span,
    then: Option<CoreId>,
}

pub struct Cores {
    pub borders: Borders,
    all: Vec<Core>,
    pub moves: Vec<Move>,
    items: Pool<Item>,
    by_kernel: FxHashMap<Span, CoreId>,
    starts: FxHashMap<Rule, CoreId>,
    /// Lists of cores, each with the frame that it stands on.
    pub calls: Pool<(CoreId, FrameId)>,
    returns: FxHashMap<FrameId, Span>,
}

impl Cores {
    pub fn new(parser: &mut Parser) -> Self {
        let (all, moves, items, by_kernel, starts, calls, returns) = Default::default();
        Self { borders: Borders::new(parser), all, moves, items, by_kernel, starts, calls, returns }
    }

    #[inline]
    pub fn get(&self, id: CoreId) -> &Core {
        &self.all[id.0 as usize]
    }

    /// Its detached items. The start of a call has none.
    pub fn kernel(&self, id: CoreId) -> &[Item] {
        &self.items[self.get(id).kernel]
    }

    /// The calls that `items` belong to, as a list in `calls`.
    pub fn of_items(&mut self, parser: &mut Parser, items: Items) -> Span {
        parser.exprs().work.spend(items.len());
        let start = self.calls.push(&[]).start;
        for (items, frame) in parser.detach(items) {
            let kernel = self.items.intern(&items);
            let core = self.of_kernel(parser, kernel);
            self.calls.push(&[(core, frame)]);
        }
        Span { start, ..self.calls.push(&[]) }
    }

    /// The calls that go on when `frame`'s ends.
    #[inline]
    pub fn of_returns(&mut self, parser: &mut Parser, frame: FrameId) -> Span {
        self.returns.get(&frame).copied().unwrap_or_else(|| {
            let calls = self.of_items(parser, Items::from_slice(parser.returns(frame).0));
            self.returns.insert(frame, calls);
            calls
        })
    }

    /// Where a call of `rule` begins. It has no moves but terminals and never ends: the caller skips an empty text.
    pub fn start(&mut self, parser: &mut Parser, rule: Rule) -> CoreId {
        self.starts.get(&rule).copied().unwrap_or_else(|| {
            let leaves = parser.detached_leaves(rule);
            let core = self.add(parser, Span::default(), &leaves, None);
            self.starts.insert(rule, core);
            core
        })
    }

    /// Where the move with this index leads.
    #[inline]
    pub fn after(&mut self, parser: &mut Parser, index: usize) -> CoreId {
        self.moves[index].then.unwrap_or_else(|| {
            let core = self.of_kernel(parser, self.moves[index].items);
            *self.moves[index].then.insert(core)
        })
    }

    fn of_kernel(&mut self, parser: &mut Parser, kernel: Span) -> CoreId {
        if let Some(&known) = self.by_kernel.get(&kernel) {
            return known;
        }
        let (mut seen, mut unvisited) = (Seen::default(), Items::from_slice(&self.items[kernel]));
        let (mut awaited, mut ended) = (Vec::new(), None);
        while let Some(item) = unvisited.pop() {
            parser.exprs().work.spend(1);
            if !seen.insert(item) {
                continue;
            }
            match parser.form.slot(item.dot) {
                Slot::End(rule) if parser.complete(rule, item, &mut unvisited) => ended = Some(rule),
                Slot::End(_) => {}
                Slot::Symbol(symbol) => {
                    awaited.push((symbol, item.next()));
                    unvisited.extend(parser.form.can_be_empty(symbol).then_some(item.next()));
                }
            }
        }
        let core = self.add(parser, kernel, &awaited, ended);
        self.by_kernel.insert(kernel, core);
        core
    }

    fn add(
        &mut self,
        parser: &mut Parser,
        kernel: Span,
        awaited: &[(Symbol, Item)],
        ended: Option<Rule>,
    ) -> CoreId {
        parser.exprs().work.spend(2 + awaited.len());
        let mut labelled: Vec<_> =
            awaited.iter().filter_map(|&(symbol, item)| Some((label(symbol)?, item))).collect();
        labelled.sort_unstable();
        let (start, mut any_first) = (self.moves.len(), Bytes::NONE);
        for alike in labelled.chunk_by(|a, b| a.0 == b.0) {
            let label = alike[0].0;
            let first = match label {
                Label::Terminal { terminal, .. } => parser.first_bytes(terminal),
                Label::Call(rule) => self.borders.first(rule),
            };
            let items = self.items.intern(&alike.iter().map(|awaited| awaited.1).collect::<Items>());
            self.moves.push(Move { label, first, items, then: None });
            any_first = any_first | first;
        }
        self.all.push(Core {
            kernel,
            moves: Span::new(start, self.moves.len()),
            first: any_first,
            followers: ended.map_or(Bytes::NONE, |rule| self.borders.followers(rule)),
        });
        CoreId(self.all.len() as u32 - 1)
    }

    pub fn bytes(&self) -> usize {
        let tables = self.all.len() * (size_of::<Core>() + 32) + self.returns.len() * 32;
        self.borders.bytes()
            + tables
            + size_of_val(self.moves.as_slice())
            + self.items.bytes()
            + self.calls.bytes()
    }
}

/// `None` for a symbol that no text passes.
fn label(symbol: Symbol) -> Option<Label> {
    match symbol {
        Symbol::Terminal(terminal) => Some(Label::Terminal { terminal, max_tokens: UNBOUNDED }),
        Symbol::Limited { terminal, max_tokens } => Some(Label::Terminal { terminal, max_tokens }),
        Symbol::Rule(rule) => Some(Label::Call(rule)),
        Symbol::Token(_) | Symbol::Recall(_) | Symbol::Doubt => None,
    }
}
