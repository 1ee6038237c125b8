//! The bytes at the borders of each rule: those that its text can begin with, and those that can come after it.

use maskwright_grammar::{Expr, Rule, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytes::Bytes;
use crate::parser::Parser;

/// They come from a graph of sets of bytes, in which each set holds all that lead to it.
pub struct Borders {
    /// By node. Each rule has two.
    bytes: Vec<Bytes>,
    after_terminals: FxHashMap<Expr, Bytes>,
}

fn first_node(rule: Rule) -> usize {
    2 * rule.index()
}

fn follow_node(rule: Rule) -> usize {
    2 * rule.index() + 1
}

impl Borders {
    /// The form must be written down.
    pub fn new(parser: &mut Parser) -> Self {
        let rules = reachable_rules(parser);
        let count = rules.iter().map(|&rule| follow_node(rule) + 1).max().unwrap_or(0);
        let (mut bytes, mut edges) = (vec![Bytes::NONE; count], Vec::new());
        let mut terminals = Vec::new();
        for rule in rules {
            for start in parser.form.alternatives(rule).collect::<Vec<_>>() {
                // The nodes that take the next symbol's first bytes: the rule's, and the last point's.
                let (mut opening, mut closing) = (Some(first_node(rule)), None);
                for symbol in parser.form.symbols(start).collect::<Vec<_>>() {
                    let readers = opening.into_iter().chain(closing);
                    match (symbol, symbol.terminal()) {
                        (Symbol::Rule(called), _) => edges.extend(readers.map(|to| (first_node(called), to))),
                        (_, Some(terminal)) => {
                            let first = parser.first_bytes(terminal);
                            readers.for_each(|to| bytes[to] = bytes[to] | first);
                        }
                        _ => {}
                    }
                    if !parser.form.can_be_empty(symbol) {
                        (opening, closing) = (None, None);
                    }
                    // Each point has a node, so that a row of optional parts takes linear time.
                    let point = bytes.len();
                    bytes.push(Bytes::NONE);
                    edges.extend(closing.replace(point).map(|earlier| (point, earlier)));
                    match symbol {
                        Symbol::Rule(called) => edges.push((point, follow_node(called))),
                        _ => terminals.extend(symbol.terminal().map(|terminal| (terminal, point))),
                    }
                }
                edges.extend(closing.map(|to| (follow_node(rule), to)));
            }
        }
        edges.sort_unstable();
        let mut changed: Vec<_> = (0..bytes.len()).filter(|&node| !bytes[node].is_empty()).collect();
        while let Some(from) = changed.pop() {
            parser.exprs().work.spend(1);
            let onward = &edges[edges.partition_point(|edge| edge.0 < from)..];
            for &(_, to) in onward.iter().take_while(|edge| edge.0 == from) {
                parser.exprs().work.spend(1);
                if bytes[from].overlaps(!bytes[to]) {
                    bytes[to] = bytes[to] | bytes[from];
                    changed.push(to);
                }
            }
        }
        let mut after_terminals = FxHashMap::<Expr, Bytes>::default();
        for (terminal, point) in terminals {
            let after = after_terminals.entry(terminal).or_default();
            *after = *after | bytes[point];
        }
        Self { bytes: bytes[..count].to_vec(), after_terminals }
    }

    pub fn first(&self, rule: Rule) -> Bytes {
        self.bytes[first_node(rule)]
    }

    /// Wherever the rule is called.
    pub fn followers(&self, rule: Rule) -> Bytes {
        self.bytes[follow_node(rule)]
    }

    /// Wherever the terminal stands. One set for all its uses lets them share their splits.
    pub fn after_terminal(&self, terminal: Expr) -> Bytes {
        self.after_terminals.get(&terminal).copied().unwrap_or(Bytes::ALL)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.bytes.as_slice()) + self.after_terminals.len() * 48
    }
}

fn reachable_rules(parser: &mut Parser) -> Vec<Rule> {
    let form = &mut parser.form;
    let (mut rules, mut seen) = (vec![form.start], FxHashSet::default());
    let mut next = 0;
    while let Some(&rule) = rules.get(next) {
        for start in form.alternatives(rule).collect::<Vec<_>>() {
            rules.extend(form.symbols(start).filter_map(|symbol| match symbol {
                Symbol::Rule(called) if seen.insert(called) => Some(called),
                _ => None,
            }));
        }
        next += 1;
    }
    rules
}
