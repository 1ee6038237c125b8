//! The runs of characters of one source, as its suffix automaton: linear to build, and all states accept.

use maskwright_grammar::{Automaton, Expr, Exprs};
use smallvec::SmallVec;

const WORK_PER_BYTE: usize = 8;

/// The runs that end at the same places in the source.
#[derive(Clone, Default)]
struct State {
    /// Sorted by character.
    edges: SmallVec<[(char, u32); 2]>,
    /// The length of the longest of those runs.
    length: u32,
    /// The state of its longest suffix that also ends elsewhere.
    suffix: Option<u32>,
}

impl State {
    fn find(&self, character: char) -> Result<usize, usize> {
        self.edges.binary_search_by_key(&character, |edge| edge.0)
    }
}

struct Substrings {
    states: Vec<State>,
    source_fingerprint: u128,
}

pub fn lower(source: &str, exprs: &mut Exprs) -> Expr {
    if !exprs.work.spend(WORK_PER_BYTE * source.len()) {
        return Expr::NOTHING;
    }
    let literal = exprs.literal(source);
    let mut automaton =
        Substrings { states: vec![State::default()], source_fingerprint: exprs.fingerprint(literal) };
    source.chars().fold(0, |whole, character| automaton.extend(whole, character));
    exprs.automaton(Box::new(automaton), 0)
}

/// The runs of whole `chunks`, the empty one too.
pub fn of_chunks(chunks: &[impl AsRef<str>], exprs: &mut Exprs) -> Expr {
    // By chunk, from the last: the runs that begin with it.
    let mut runs = vec![Expr::EMPTY];
    for chunk in chunks.iter().rev() {
        let (head, tail) = (exprs.literal(chunk.as_ref()), exprs.optional(runs[runs.len() - 1]));
        runs.push(exprs.concat(head, tail));
    }
    exprs.or(&runs)
}

impl Substrings {
    fn state(&mut self, id: u32) -> &mut State {
        &mut self.states[id as usize]
    }

    fn add(&mut self, state: State) -> u32 {
        self.states.push(state);
        self.states.len() as u32 - 1
    }

    /// Appends `character` to the source, whose state is `whole`, and returns the new source's state.
    fn extend(&mut self, whole: u32, character: char) -> u32 {
        let length = self.state(whole).length + 1;
        let extended = self.add(State { length, suffix: Some(0), ..State::default() });
        let mut suffix = Some(whole);
        while let Some(id) = suffix {
            let state = self.state(id);
            suffix = state.suffix;
            match state.find(character) {
                Err(place) => state.edges.insert(place, (character, extended)),
                Ok(place) => {
                    let seen_before = state.edges[place].1;
                    self.state(extended).suffix = Some(self.split(id, character, seen_before));
                    break;
                }
            }
        }
        extended
    }

    /// The state whose longest run is that of `from` and then `character`. It is split off `to` if need be.
    fn split(&mut self, from: u32, character: char, to: u32) -> u32 {
        let length = self.state(from).length + 1;
        if self.state(to).length == length {
            return to;
        }
        let shorter = State { length, ..self.state(to).clone() };
        let shorter = self.add(shorter);
        self.state(to).suffix = Some(shorter);
        let mut suffix = Some(from);
        while let Some(id) = suffix {
            let state = self.state(id);
            match state.find(character) {
                Ok(place) if state.edges[place].1 == to => state.edges[place].1 = shorter,
                _ => break,
            }
            suffix = state.suffix;
        }
        shorter
    }
}

impl Automaton for Substrings {
    fn accepts(&self, _state: u64) -> bool {
        true
    }

    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>) {
        let edges = self.states[state as usize].edges.iter();
        out.extend(edges.map(|&(character, to)| (character, character, to.into())));
    }

    fn describe(&self, state: u64, out: &mut Vec<u8>) {
        out.extend(b"substring");
        out.extend(self.source_fingerprint.to_le_bytes());
        out.extend(state.to_le_bytes());
    }
}
