//! The oracle: a naive Earley recognizer over bytes, with no caches and nothing of the engine's.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::productions::{Productions, Symbol};
use crate::speller::{Speller, State};
use crate::syntax::{CONDITIONS, Node};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Item {
    rule: usize,
    body: usize,
    dot: usize,
    origin: usize,
}

impl Item {
    fn advanced(self) -> Self {
        Self { dot: self.dot + 1, ..self }
    }
}

/// For each rule called at one position, the items that its end advances.
type Callers = FxHashMap<usize, Vec<Item>>;

pub struct Oracle {
    grammar: Productions,
    speller: Speller,
    /// The tokens that match text, with their ids, in order of their bytes.
    sorted: Vec<(Vec<u8>, usize)>,
}

impl Oracle {
    /// A token without bytes matches no text.
    pub fn new(rules: &[Node], tokens: &[Vec<u8>]) -> Self {
        let grammar = Productions::new(rules);
        let speller = Speller::new(&grammar, tokens);
        let mut sorted: Vec<_> =
            tokens.iter().cloned().zip(0..).filter(|(bytes, _)| !bytes.is_empty()).collect();
        sorted.sort();
        Self { grammar, speller, sorted }
    }

    /// Whether tokens can go on from `text` to a sentence.
    pub fn is_live(&self, text: &[u8]) -> bool {
        let (chart, kernel) = self.read(text);
        self.can_finish(&chart, &kernel)
    }

    pub fn is_sentence(&self, text: &[u8]) -> bool {
        let (mut chart, kernel) = self.read(text);
        !self.step(&mut chart, kernel, None).is_empty()
    }

    /// The ids of the tokens after which `text` is live.
    pub fn allowed(&self, text: &[u8]) -> Vec<usize> {
        let (mut chart, kernel) = self.read(text);
        let mut allowed = Vec::new();
        self.try_tokens(&mut chart, &kernel, &self.sorted, 0, &mut allowed);
        allowed.sort_unstable();
        allowed
    }

    /// `tokens` share their first `depth` bytes, which `chart` has read.
    fn try_tokens(
        &self,
        chart: &mut Vec<Callers>,
        kernel: &[Item],
        tokens: &[(Vec<u8>, usize)],
        depth: usize,
        allowed: &mut Vec<usize>,
    ) {
        for group in tokens.chunk_by(|one, other| one.0.get(depth) == other.0.get(depth)) {
            if let Some(&byte) = group[0].0.get(depth) {
                let next = self.step(chart, kernel.to_vec(), Some(byte));
                if !next.is_empty() {
                    self.try_tokens(chart, &next, group, depth + 1, allowed);
                }
                chart.pop();
            } else if self.can_finish(chart, kernel) {
                allowed.extend(group.iter().map(|&(_, id)| id));
            }
        }
    }

    /// The chart of `text`, and the items that its last byte advanced.
    fn read(&self, text: &[u8]) -> (Vec<Callers>, Vec<Item>) {
        let mut chart = Vec::new();
        let start = vec![Item { rule: self.grammar.top, body: 0, dot: 0, origin: 0 }];
        let kernel = text.iter().fold(start, |kernel, &byte| self.step(&mut chart, kernel, Some(byte)));
        (chart, kernel)
    }

    fn rest(&self, item: Item) -> &[usize] {
        &self.grammar.bodies(item.rule)[item.body][item.dot..]
    }

    /// Adds one column to `chart` and returns the items that move over `next`, where `None` is the end of the
    /// text. A column waits for its next byte because conditions look at that.
    fn step(&self, chart: &mut Vec<Callers>, mut pending: Vec<Item>, next: Option<u8>) -> Vec<Item> {
        let here = chart.len();
        chart.push(Callers::default());
        let (mut seen, mut ended_empty, mut moved) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        while let Some(item) = pending.pop() {
            if !seen.insert(item) {
                continue;
            }
            let Some(&symbol) = self.rest(item).first() else {
                if item.origin == here {
                    ended_empty.insert(item.rule);
                }
                if item.rule == self.grammar.top && next.is_none() {
                    moved.push(item);
                }
                pending.extend(chart[item.origin].get(&item.rule).into_iter().flatten());
                continue;
            };
            match self.grammar.symbols[symbol] {
                Symbol::Rule(ref bodies) => {
                    chart[here].entry(symbol).or_default().push(item.advanced());
                    pending.extend((0..bodies.len()).map(|body| Item {
                        rule: symbol,
                        body,
                        dot: 0,
                        origin: here,
                    }));
                    pending.extend(ended_empty.contains(&symbol).then(|| item.advanced()));
                }
                Symbol::Bytes(first, last) => {
                    moved.extend(next.filter(|byte| (first..=last).contains(byte)).map(|_| item.advanced()));
                }
                Symbol::NotBefore(condition) => {
                    if next.is_none_or(|byte| !CONDITIONS[condition].as_bytes().contains(&byte)) {
                        pending.push(item.advanced());
                    }
                }
            }
        }
        moved
    }

    /// Whether whole tokens can take an item of `kernel` to the end of a sentence.
    fn can_finish(&self, chart: &[Callers], kernel: &[Item]) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending: Vec<_> = kernel.iter().map(|&item| (item, State::default())).collect();
        while let Some((item, start)) = pending.pop() {
            for state in self.speller.run(self.rest(item), start) {
                if item.rule == self.grammar.top {
                    if state.is_between_tokens() {
                        return true;
                    }
                } else if seen.insert((item.rule, item.origin, state)) {
                    pending.extend(chart[item.origin][&item.rule].iter().map(|&caller| (caller, state)));
                }
            }
        }
        false
    }
}
