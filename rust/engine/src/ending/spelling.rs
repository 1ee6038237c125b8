//! Whether any tokens at all can finish a text, for vocabularies with gaps.
//!
//! This is the emptiness of the grammar's intersection with an automaton that reads sequences of tokens. It
//! is exact and slow, and is asked only where no ending in plain letters has been found.

use std::collections::VecDeque;

use maskwright_grammar::{Dot, Expr, Pool, Rule, Slot, Span, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::EndingContext;
use crate::parser::{Item, Items, State};
use crate::vocabulary::coverage::Coverage;
use crate::vocabulary::trie::Trie;

/// A pushdown has infinitely many states. If none of the nearest so many ends its text, it is taken to have no end.
const MAX_PUSHDOWN_STATES: usize = 2000;

/// The nodes of the atoms' trie at which the text may stand, sorted. With the root, a token may end here.
type Spot = Span;

#[derive(Default)]
pub struct Speller {
    spots: Pool<u32>,
    after_terminal: FxHashMap<(Expr, Spot), Vec<Spot>>,
    verdicts: FxHashMap<State, bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Caller {
    /// The text so far has begun this item.
    Begun(Item),
    /// Inside a rule that the search called at a spot.
    Call(Rule, Spot),
}

#[derive(Default)]
struct Call {
    callers: Vec<(Dot, Caller)>,
    ends: Vec<Spot>,
}

impl Speller {
    pub fn can_finish(&mut self, context: &mut EndingContext, coverage: &Coverage, state: &State) -> bool {
        if let Some(&known) = self.verdicts.get(state) {
            return known;
        }
        let verdict = context.parser.can_end(state) || self.search(context, coverage, state);
        self.verdicts.insert(state.clone(), verdict);
        verdict
    }

    fn search(&mut self, context: &mut EndingContext, coverage: &Coverage, state: &State) -> bool {
        let boundary = self.spots.intern(&[Trie::ROOT]);
        let begun = |item: Item, spot| (item.dot, Caller::Begun(item), spot);
        let mut unvisited = Vec::new();
        for thread in context.parser.all_threads(state).collect::<Vec<_>>() {
            for &spot in self.after_terminal(context, coverage, thread.rest, boundary) {
                unvisited
                    .extend(context.parser.items_after(thread.scan).iter().map(|&item| begun(item, spot)));
            }
        }
        let token_scans = state.set.iter().flat_map(|&set| context.parser.token_scans(set));
        unvisited.extend(token_scans.map(|scan| begun(scan.1, boundary)));

        let mut seen = FxHashSet::default();
        let mut calls = FxHashMap::<(Rule, Spot), Call>::default();
        while let Some((dot, caller, spot)) = unvisited.pop() {
            context.parser.exprs().work.spend(2);
            if !seen.insert((dot, caller, spot)) {
                continue;
            }
            let at_boundary = self.spots[spot][0] == Trie::ROOT;
            let next = |spot| (dot.next(), caller, spot);
            match (context.parser.form.slot(dot), caller) {
                (Slot::Symbol(Symbol::Terminal(terminal) | Symbol::Limited { terminal, .. }), _) => {
                    unvisited.extend(
                        self.after_terminal(context, coverage, terminal, spot).iter().copied().map(next),
                    );
                }
                (Slot::Symbol(Symbol::Token(set)), _) => {
                    unvisited.extend(
                        context.named_tokens.example(set).filter(|_| at_boundary).map(|_| next(boundary)),
                    );
                }
                (Slot::Symbol(Symbol::Doubt), _) => unvisited.push(next(spot)),
                (Slot::Symbol(Symbol::Rule(rule) | Symbol::Recall(rule)), _) => {
                    let call = calls.entry((rule, spot)).or_insert_with(|| {
                        let enter = |dot| (dot, Caller::Call(rule, spot), spot);
                        unvisited.extend(context.parser.form.alternatives(rule).map(enter));
                        // Again, so that the direct ones are tried first.
                        unvisited.extend(context.parser.form.direct_alternatives(rule).map(enter));
                        Call::default()
                    });
                    call.callers.push((dot.next(), caller));
                    unvisited.extend(call.ends.iter().copied().map(next));
                }
                (Slot::End(_), Caller::Call(rule, from)) => {
                    let call = calls.entry((rule, from)).or_default();
                    call.ends.push(spot);
                    unvisited.extend(call.callers.iter().map(|&(dot, caller)| (dot, caller, spot)));
                }
                (Slot::End(rule), Caller::Begun(item)) => {
                    let mut returns = Items::new();
                    if context.parser.complete(rule, item, &mut returns) && at_boundary {
                        return true;
                    }
                    unvisited.extend(returns.into_iter().map(|item| begun(item, spot)));
                }
            }
        }
        false
    }

    /// The spots at which a text of `terminal` that begins at `from` can end.
    fn after_terminal(
        &mut self,
        context: &mut EndingContext,
        coverage: &Coverage,
        terminal: Expr,
        from: Spot,
    ) -> &[Spot] {
        self.after_terminal.entry((terminal, from)).or_insert_with(|| {
            let exprs = context.parser.exprs();
            let mut ends = Vec::new();
            let mut seen = FxHashSet::default();
            let is_pushdown = exprs.as_pushdown(terminal).is_some();
            let mut unvisited = VecDeque::from([(terminal, from)]);
            while let Some((state, spot)) =
                if is_pushdown { unvisited.pop_front() } else { unvisited.pop_back() }
            {
                exprs.work.spend(16);
                if is_pushdown && seen.len() > MAX_PUSHDOWN_STATES {
                    break;
                }
                if exprs.is_nullable(state) && !ends.contains(&spot) {
                    ends.push(spot);
                    // Between whole characters such a vocabulary has only the one spot.
                    if coverage.has_only_whole_characters || is_pushdown && self.spots[spot][0] == Trie::ROOT
                    {
                        break;
                    }
                }
                let mut bytes: Vec<u8> = (self.spots[spot].iter())
                    .flat_map(|&node| coverage.atoms.labels(coverage.atoms.node(node)))
                    .copied()
                    .collect();
                bytes.sort_unstable();
                bytes.dedup();
                for byte in bytes {
                    let state = exprs.step(state, byte);
                    if state != Expr::NOTHING {
                        let nodes = after_byte(&coverage.atoms, &self.spots[spot], byte);
                        let next = (!nodes.is_empty()).then(|| (state, self.spots.intern(&nodes)));
                        unvisited.extend(next.filter(|&next| seen.insert(next)));
                    }
                }
            }
            ends
        })
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.spots.bytes() + (self.after_terminal.len() + self.verdicts.len()) * 96
    }
}

fn after_byte(atoms: &Trie, nodes: &[u32], byte: u8) -> Vec<u32> {
    let mut next = Vec::new();
    for index in nodes.iter().filter_map(|&node| atoms.child(atoms.node(node), byte)) {
        let child = atoms.node(index);
        next.extend(atoms.own(child).next().map(|_| Trie::ROOT));
        next.extend((!child.children().is_empty()).then_some(index));
    }
    next.sort_unstable();
    next.dedup();
    next
}
