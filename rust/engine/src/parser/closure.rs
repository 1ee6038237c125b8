//! From the items that a terminal's end advances, to the whole set: completion, then prediction.

use maskwright_grammar::{Expr, Rule, Slot, Span, Symbol, UNBOUNDED, Words};

use super::{Frame, Item, Items, Parser, Scan, Set, SetId};
use crate::bytes::Bytes;
use crate::seen::Seen;

/// The symbols that a set waits for, each with the item that goes on after it.
#[derive(Default)]
struct Leaves {
    /// Each with its limit in tokens.
    terminals: Vec<((Expr, u32), Item)>,
    tokens: Vec<(u32, Item)>,
}

/// The lists of [`Parser::close`], which keep their room from one set to the next.
#[derive(Default)]
pub(super) struct Lists {
    leaves: Leaves,
    calls: Vec<(Rule, Item)>,
    stand_ins: Vec<Rule>,
}

impl Leaves {
    #[inline]
    fn push(&mut self, symbol: Symbol, after: Item) {
        match symbol {
            Symbol::Terminal(terminal) => self.terminals.push(((terminal, UNBOUNDED), after)),
            Symbol::Limited { terminal, max_tokens } => self.terminals.push(((terminal, max_tokens), after)),
            Symbol::Token(set) => self.tokens.push((set, after)),
            _ => {}
        }
    }
}

impl Parser {
    /// `recalled` pairs stand-ins with the rules that replace them. If it is empty, the stand-ins stay.
    #[inline(never)]
    pub(super) fn close(&mut self, kernel: Span, recalled: &[(Rule, Rule)]) -> SetId {
        let (mut can_end, mut is_doubted) = (false, false);
        let mut lists = self.lists.take().unwrap_or_default();
        let Lists { leaves, calls, stand_ins } = &mut *lists;

        let (mut seen, mut unvisited) = (Seen::default(), Items::new());
        let mut unread = kernel.indices();
        while let Some(item) = unvisited.pop().or_else(|| unread.next_back().map(|index| self.items[index])) {
            self.form.exprs.work.spend(1);
            if !seen.insert(item) {
                continue;
            }
            let symbol = match self.form.slot(item.dot) {
                Slot::Symbol(symbol) => symbol,
                Slot::End(rule) => {
                    can_end |= self.complete(rule, item, &mut unvisited);
                    continue;
                }
            };
            match symbol {
                Symbol::Terminal(_) | Symbol::Limited { .. } | Symbol::Token(_) => {
                    leaves.push(symbol, item.next())
                }
                Symbol::Rule(rule) => calls.push((rule, item.next())),
                Symbol::Recall(rule) => {
                    let replacement = recalled.iter().find(|pair| pair.0 == rule).map(|pair| pair.1);
                    stand_ins.extend(replacement.is_none().then_some(rule));
                    calls.push((replacement.unwrap_or(rule), item.next()));
                }
                Symbol::Doubt => is_doubted = true,
            }
            if self.form.can_be_empty(symbol) {
                unvisited.push(item.next());
            }
        }

        calls.sort_unstable();
        for callers in calls.chunk_by(|a, b| a.0 == b.0) {
            let frame = self.frame_for(callers);
            let prediction = self.predictions.of(&mut self.form, callers[0].0);
            is_doubted |= prediction.is_doubted;
            let predicted = self.predictions.leaves(prediction);
            self.form.exprs.work.spend(predicted.len());
            predicted.iter().for_each(|&(symbol, dot)| leaves.push(symbol, Item { dot, frame }));
        }

        let (scans, first) = self.add_scans(&mut leaves.terminals);
        let token_scans = self.token_scans.push_all(leaves.tokens.drain(..));
        let stand_ins = self.rule_lists.push_all(stand_ins.drain(..));
        leaves.terminals.clear();
        calls.clear();
        self.lists = Some(lists);
        self.sets.push(Set { kernel, scans, token_scans, stand_ins, first, can_end, is_doubted });
        SetId(self.sets.len() as u32 - 1)
    }

    /// Adds the items that go on when `item` ends `rule`, and says whether the text may end there.
    pub fn complete(&mut self, rule: Rule, item: Item, out: &mut Items) -> bool {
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
    fn frame_for(&mut self, callers: &[(Rule, Item)]) -> u32 {
        let rule = callers[0].0;
        if let [(_, item)] = *callers {
            let outer = self.frames[item.frame as usize];
            match self.form.slot(item.dot) {
                Slot::Symbol(_) => {
                    let returns = self.items.intern(&[item]);
                    return self.frame(Frame { rule, returns, ends_text: false });
                }
                // A rule that is made on demand never begins with itself, so nothing else waits for it here.
                Slot::End(ended) if ended == outer.rule && self.form.is_made_on_demand(ended) => {
                    return self.frame(Frame { rule, ..outer });
                }
                Slot::End(_) => {}
            }
        }
        self.frame_for_any(callers)
    }

    #[inline(never)]
    fn frame_for_any(&mut self, callers: &[(Rule, Item)]) -> u32 {
        let rule = callers[0].0;
        let mut ends_text = false;
        let (mut seen, mut returns) = (Seen::default(), Items::new());
        let mut unvisited: Items = callers.iter().map(|caller| caller.1).collect();
        while let Some(item) = unvisited.pop() {
            self.form.exprs.work.spend(1);
            if !seen.insert(item) {
                continue;
            }
            let outer = self.frames[item.frame as usize];
            match self.form.slot(item.dot) {
                // The new frame can do all that the outer one does by left recursion, so only the outer
                // returns matter. This keeps `e = e "+" e` in one frame however it is bracketed.
                Slot::End(ended) if ended == rule && outer.rule == rule => {
                    unvisited.extend_from_slice(&self.items[outer.returns]);
                    ends_text |= outer.ends_text;
                }
                Slot::End(ended) => ends_text |= self.complete(ended, item, &mut unvisited),
                Slot::Symbol(_) => returns.push(item),
            }
        }
        self.merge(&mut returns);
        let returns = self.items.intern(&returns);
        self.frame(Frame { rule, returns, ends_text })
    }

    fn add_scans(&mut self, terminals: &mut [((Expr, u32), Item)]) -> (Span, Bytes) {
        let start = self.scans.len();
        let mut any_first = Bytes::NONE;
        terminals.sort_unstable();
        for waiting in terminals.chunk_by(|a, b| a.0 == b.0) {
            let (terminal, max_tokens) = waiting[0].0;
            let first = self.first_bytes(terminal);
            let items = self.items.push_all(waiting.iter().map(|leaf| leaf.1));
            self.scans.push(Scan { terminal, max_tokens, first, items, after: None });
            any_first = any_first | first;
        }
        (Span::new(start, self.scans.len()), any_first)
    }

    /// Those of one word are found anew. That is quick, and most such terminals are keys that are met once.
    #[inline]
    pub fn first_bytes(&mut self, terminal: Expr) -> Bytes {
        let exprs = &mut self.form.exprs;
        if let Some([first, ..]) = exprs.as_words(terminal).and_then(Words::only) {
            return Bytes::of(&[*first]);
        }
        self.first_bytes.get_or_insert_with(terminal, || Bytes::first_of(exprs, terminal))
    }
}
