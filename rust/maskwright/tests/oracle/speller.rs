//! The grammar intersected with the automaton that reads sequences of tokens.

use std::collections::{BTreeMap, BTreeSet};

use crate::productions::{Productions, Symbol};
use crate::syntax::CONDITIONS;

/// Where the automaton is: in a token, and under conditions on the next byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct State {
    /// An index into the proper prefixes of tokens. The empty one, between tokens, is 0.
    prefix: usize,
    /// A bit for each of `CONDITIONS`.
    conditions: usize,
}

impl State {
    pub fn is_between_tokens(self) -> bool {
        self.prefix == 0
    }

    fn index(self) -> usize {
        self.prefix << CONDITIONS.len() | self.conditions
    }

    fn forbids(self, byte: u8) -> bool {
        let holds = |index: usize| self.conditions >> index & 1 == 1;
        CONDITIONS
            .iter()
            .enumerate()
            .any(|(index, letters)| holds(index) && letters.as_bytes().contains(&byte))
    }
}

pub struct Speller {
    /// By symbol and state: the states in which the automaton can be after a text of that symbol.
    exits: Vec<Vec<BTreeSet<State>>>,
}

impl Speller {
    pub fn new(grammar: &Productions, tokens: &[Vec<u8>]) -> Self {
        let edges = automaton(tokens);
        let states: Vec<_> = (0..edges.len())
            .flat_map(|prefix| (0..1 << CONDITIONS.len()).map(move |conditions| State { prefix, conditions }))
            .collect();
        let mut this = Self { exits: vec![vec![BTreeSet::new(); states.len()]; grammar.symbols.len()] };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (index, symbol) in grammar.symbols.iter().enumerate() {
                for &state in &states {
                    let exits: BTreeSet<_> = match *symbol {
                        Symbol::Rule(ref bodies) => {
                            bodies.iter().flat_map(|body| this.run(body, state)).collect()
                        }
                        Symbol::NotBefore(condition) => {
                            [State { conditions: state.conditions | 1 << condition, ..state }].into()
                        }
                        Symbol::Bytes(first, last) => edges[state.prefix]
                            .range((first, 0)..=(last, usize::MAX))
                            .filter(|&&(byte, _)| !state.forbids(byte))
                            .map(|&(_, prefix)| State { prefix, conditions: 0 })
                            .collect(),
                    };
                    has_grown |= exits != this.exits[index][state.index()];
                    this.exits[index][state.index()] = exits;
                }
            }
        }
        this
    }

    /// The states in which the automaton can be after a text of `symbols`.
    pub fn run(&self, symbols: &[usize], start: State) -> BTreeSet<State> {
        symbols.iter().fold([start].into(), |states: BTreeSet<State>, &symbol| {
            states.iter().flat_map(|state| &self.exits[symbol][state.index()]).copied().collect()
        })
    }
}

/// For each proper prefix of a token, the bytes that can come next and the prefixes that they lead to.
fn automaton(tokens: &[Vec<u8>]) -> Vec<BTreeSet<(u8, usize)>> {
    let single_bytes: BTreeSet<u8> =
        tokens.iter().filter(|token| token.len() == 1).map(|token| token[0]).collect();
    // A token that single bytes can spell adds no text.
    let adds_text =
        |token: &&Vec<u8>| token.len() == 1 || token.iter().any(|byte| !single_bytes.contains(byte));
    let mut prefixes = BTreeMap::new();
    let mut edges = vec![BTreeSet::new()];
    for token in tokens.iter().filter(adds_text) {
        let mut source = 0;
        for length in 1..token.len() {
            let target = *prefixes.entry(&token[..length]).or_insert_with(|| {
                edges.push(BTreeSet::new());
                edges.len() - 1
            });
            edges[source].insert((token[length - 1], target));
            source = target;
        }
        edges[source].insert((token[token.len() - 1], 0));
    }
    edges
}
