//! From the items that a terminal's end advances, to the whole set: completion, then prediction.

use std::mem::take;

use maskwright_grammar::{Expr, Rule, Slot, Span, Symbol, UNBOUNDED};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Frame, Item, Parser, Scan, Set, SetId};
use crate::bytes::Bytes;

/// Buffers that keep their memory from one closure to the next.
#[derive(Default)]
pub struct Scratch {
    unvisited: Vec<Item>,
    seen: Seen,
    calls: Vec<(Rule, Item)>,
    leaves: Leaves,
    items: Vec<Item>,
}

#[derive(Default)]
struct Leaves {
    /// Each with its limit in tokens.
    terminals: Vec<((Expr, u32), Item)>,
    tokens: Vec<(u32, Item)>,
}

impl Leaves {
    fn push(&mut self, symbol: Symbol, after: Item) {
        match symbol {
            Symbol::Terminal(terminal) => self.terminals.push(((terminal, UNBOUNDED), after)),
            Symbol::Limited { terminal, max_tokens } => self.terminals.push(((terminal, max_tokens), after)),
            Symbol::Token(set) => self.tokens.push((set, after)),
            _ => {}
        }
    }
}

/// A set of items that is a short list as long as it can be.
#[derive(Default)]
struct Seen {
    few: Vec<Item>,
    more: FxHashSet<Item>,
}

impl Seen {
    fn insert(&mut self, item: Item) -> bool {
        if self.few.contains(&item) {
            return false;
        }
        if self.few.len() < 16 {
            self.few.push(item);
            return true;
        }
        self.more.insert(item)
    }

    fn clear(&mut self) {
        self.few.clear();
        self.more.clear();
    }
}

impl Parser {
    /// `recalled` pairs stand-ins with the rules that replace them. If it is empty, the stand-ins stay.
    pub(super) fn close(&mut self, kernel: Span, recalled: &[(Rule, Rule)]) -> SetId {
        let mut scratch = take(&mut self.scratch);
        let (mut can_end, mut is_doubted) = (false, false);
        let mut stand_ins = SmallVec::<[Rule; 2]>::new();

        scratch.seen.clear();
        scratch.unvisited.extend_from_slice(&self.items[kernel]);
        while let Some(item) = scratch.unvisited.pop() {
            if !self.form.exprs.work.spend(1) || !scratch.seen.insert(item) {
                continue;
            }
            let symbol = match self.form.slot(item.dot) {
                Slot::Symbol(symbol) => symbol,
                Slot::End(rule) => {
                    can_end |= self.complete(rule, item, &mut scratch.unvisited);
                    continue;
                }
            };
            match symbol {
                Symbol::Terminal(_) | Symbol::Limited { .. } | Symbol::Token(_) => {
                    scratch.leaves.push(symbol, item.next())
                }
                Symbol::Rule(rule) => scratch.calls.push((rule, item.next())),
                Symbol::Recall(rule) => {
                    let replacement = recalled.iter().find(|pair| pair.0 == rule).map(|pair| pair.1);
                    stand_ins.extend(replacement.is_none().then_some(rule));
                    scratch.calls.push((replacement.unwrap_or(rule), item.next()));
                }
                Symbol::Doubt => is_doubted = true,
            }
            if self.form.can_be_empty(symbol) {
                scratch.unvisited.push(item.next());
            }
        }

        let mut calls = take(&mut scratch.calls);
        calls.sort_unstable();
        for callers in calls.chunk_by(|a, b| a.0 == b.0) {
            let frame = self.frame_for(callers, &mut scratch);
            let prediction = self.predictions.of(&mut self.form, callers[0].0);
            is_doubted |= prediction.is_doubted;
            let leaves = self.predictions.leaves(prediction);
            if self.form.exprs.work.spend(leaves.len()) {
                leaves.iter().for_each(|&(symbol, dot)| scratch.leaves.push(symbol, Item { dot, frame }));
            }
        }
        calls.clear();
        scratch.calls = calls;

        let (scans, first) = self.add_scans(&mut scratch);
        let token_scans = self.token_scans.push(&scratch.leaves.tokens);
        scratch.leaves.tokens.clear();
        self.scratch = scratch;
        let stand_ins = self.rule_lists.push(&stand_ins);
        self.sets.push(Set { kernel, scans, token_scans, stand_ins, first, can_end, is_doubted });
        SetId(self.sets.len() as u32 - 1)
    }

    /// Adds the items that go on when `item` ends `rule`, and says whether the text may end there.
    pub fn complete(&mut self, rule: Rule, item: Item, out: &mut Vec<Item>) -> bool {
        let frame = self.frames[item.frame as usize];
        let prediction = self.predictions.of(&mut self.form, frame.rule);
        out.extend(self.predictions.waiting_for(prediction, rule).map(|dot| Item { dot, ..item }));
        if rule == frame.rule {
            out.extend_from_slice(&self.items[frame.returns]);
        }
        rule == frame.rule && frame.ends_text
    }

    /// The one frame for all calls of a rule at this point. Returns that would only return again are
    /// followed now.
    fn frame_for(&mut self, callers: &[(Rule, Item)], scratch: &mut Scratch) -> u32 {
        let rule = callers[0].0;
        let mut ends_text = false;
        scratch.seen.clear();
        scratch.unvisited.extend(callers.iter().map(|caller| caller.1));
        while let Some(item) = scratch.unvisited.pop() {
            if !self.form.exprs.work.spend(1) || !scratch.seen.insert(item) {
                continue;
            }
            let outer = self.frames[item.frame as usize];
            match self.form.slot(item.dot) {
                // The new frame can do all that the outer one does by left recursion, so only the outer
                // returns matter. This keeps `e = e "+" e` in one frame however it is bracketed.
                Slot::End(ended) if ended == rule && outer.rule == rule => {
                    scratch.unvisited.extend_from_slice(&self.items[outer.returns]);
                    ends_text |= outer.ends_text;
                }
                Slot::End(ended) => ends_text |= self.complete(ended, item, &mut scratch.unvisited),
                Slot::Symbol(_) => scratch.items.push(item),
            }
        }
        scratch.items.sort_unstable();
        let returns = self.items.intern(&scratch.items);
        scratch.items.clear();
        self.frame(Frame { rule, returns, ends_text })
    }

    fn add_scans(&mut self, scratch: &mut Scratch) -> (Span, Bytes) {
        let start = self.scans.len();
        let mut any_first = Bytes::NONE;
        scratch.leaves.terminals.sort_unstable();
        for waiting in scratch.leaves.terminals.chunk_by(|a, b| a.0 == b.0) {
            let (terminal, max_tokens) = waiting[0].0;
            let first = Bytes::first_of(&mut self.form.exprs, terminal);
            scratch.items.extend(waiting.iter().map(|leaf| leaf.1));
            self.scans.push(Scan {
                terminal,
                max_tokens,
                first,
                items: self.items.push(&scratch.items),
                after: None,
            });
            scratch.items.clear();
            any_first = any_first | first;
        }
        scratch.leaves.terminals.clear();
        (Span::new(start, self.scans.len()), any_first)
    }
}
