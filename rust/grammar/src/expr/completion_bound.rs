//! How far from its end a terminal can get, when only some characters can be written.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Edge, Escapes, Expr, Exprs, Node, UNBOUNDED};
use crate::{CharSet, Column, Memo, with_stack};

/// There is an ending, but no useful bound on its length.
const FAR: u32 = UNBOUNDED - 1;
/// The longest spelling of a character in a JSON string: a surrogate pair.
const ESCAPE: u32 = 12;
/// How many states are looked at before a bound is given up.
const MAX_STATES: usize = 2000;

/// What a vocabulary can write.
#[derive(Clone, Debug)]
pub struct Alphabet {
    /// The characters that can be written anywhere, and that endings are made of.
    pub(super) writable: CharSet,
    /// The characters that may turn up at all.
    occurring: CharSet,
    /// The letters that stand for themselves in a JSON string.
    unescaped: CharSet,
    is_complete: bool,
    has_escapes: bool,
}

impl Alphabet {
    pub fn new(writable: CharSet, occurring: CharSet) -> Self {
        Self {
            unescaped: writable.difference(&CharSet::new([(0, 0x1F), (0x22, 0x22), (0x5C, 0x5C)])),
            is_complete: writable == CharSet::any(),
            has_escapes: CharSet::of("\\u0123456789abcdef").is_subset(&writable),
            writable,
            occurring,
        }
    }

    pub fn complete() -> Self {
        static COMPLETE: LazyLock<Alphabet> = LazyLock::new(|| Alphabet::new(CharSet::any(), CharSet::any()));
        COMPLETE.clone()
    }

    /// The bytes of the cheapest way to write a character of `lo..=hi`.
    fn weight(&self, lo: u32, hi: u32, quoted: Option<Escapes>) -> u32 {
        let direct = if quoted.is_some() { &self.unescaped } else { &self.writable };
        match direct.within(lo, hi).next().and_then(|range| char::from_u32(range.0)) {
            Some(character) => character.len_utf8() as u32,
            None if self.escapes_some(lo, hi, quoted) => ESCAPE,
            None => UNBOUNDED,
        }
    }

    /// Whether some character of `lo..=hi` can be written as an escape.
    fn escapes_some(&self, lo: u32, hi: u32, quoted: Option<Escapes>) -> bool {
        self.has_escapes && quoted.is_some_and(|escapes| escapes.covers_some(lo, hi))
    }

    fn writes_all(&self, quoted: Option<Escapes>) -> bool {
        self.is_complete || (quoted == Some(Escapes::Any) && self.has_escapes)
    }

    fn may_enter(&self, edge: &Edge, quoted: Option<Escapes>) -> bool {
        self.writes_all(quoted)
            || self.occurring.overlaps(edge.lo, edge.hi)
            || self.escapes_some(edge.lo, edge.hi, quoted)
    }
}

/// The bounds that are known, of terminals and of the values of JSON strings.
#[derive(Clone, Default)]
pub(super) struct Bounds {
    plain: Column<u32>,
    quoted: Memo<(Expr, Escapes), u32>,
}

impl Bounds {
    #[inline]
    fn get(&self, expr: Expr, quoted: Option<Escapes>) -> Option<u32> {
        match quoted {
            None => self.plain.get(expr.index()),
            Some(escapes) => self.quoted.get(&(expr, escapes)).copied(),
        }
    }

    fn set(&mut self, expr: Expr, quoted: Option<Escapes>, bound: u32) -> u32 {
        match quoted {
            None => self.plain.set(expr.index(), bound),
            Some(escapes) => *self.quoted.insert((expr, escapes), bound),
        }
    }

    pub fn bytes(&self) -> usize {
        self.plain.bytes() + self.quoted.len() * 32
    }
}

/// Sums that stay below [`UNBOUNDED`] unless a term is that.
fn add(a: u32, b: u32) -> u32 {
    if a == UNBOUNDED || b == UNBOUNDED { UNBOUNDED } else { a.saturating_add(b).min(FAR) }
}

fn times(a: u32, count: u32) -> u32 {
    if a == UNBOUNDED { a } else { a.saturating_mul(count).min(FAR) }
}

impl Exprs {
    pub fn set_alphabet(&mut self, alphabet: Alphabet) {
        self.alphabet = alphabet;
        (self.bounds, self.distances) = Default::default();
    }

    pub(crate) fn writable(&self) -> &CharSet {
        &self.alphabet.writable
    }

    /// An upper bound on the bytes needed to finish `expr` in letters, after any prefix that may turn up.
    /// [`UNBOUNDED`] if some prefix might have no such ending.
    #[inline]
    pub fn completion_bound(&mut self, expr: Expr) -> u32 {
        let rest_of_character = 3;
        add(self.bound(expr, None), rest_of_character)
    }

    /// `quoted` says that `expr` is the value of a JSON string, and which escapes that may have.
    #[inline]
    fn bound(&mut self, expr: Expr, quoted: Option<Escapes>) -> u32 {
        self.bounds.get(expr, quoted).unwrap_or_else(|| {
            let bound = with_stack(|| self.measure_bound(expr, quoted));
            self.bounds.set(expr, quoted, bound)
        })
    }

    fn measure_bound(&mut self, expr: Expr, quoted: Option<Escapes>) -> u32 {
        if self.leads_into_pushdown(expr) {
            return if self.alphabet.is_complete { FAR } else { UNBOUNDED };
        }
        if let Some(searches) = self.as_mentions(expr) {
            return searches.into_iter().map(|search| self.bound(search, quoted)).fold(0, add);
        }
        let heaviest = if quoted.is_some() { ESCAPE } else { char::MAX.len_utf8() as u32 };
        if self.alphabet.writes_all(quoted)
            && !matches!(self.node(expr), Node::Except { base: Expr::ANY_TEXT, .. })
            && let Some((base, longest)) = self.without_finite_exclusions(expr)
        {
            // Follow any ending until it is too long to be ruled out, and finish as the base would.
            return add(times(heaviest, longest + 1), self.bound(base, quoted));
        }
        let alphabet = &self.alphabet;
        if let Node::Automaton { index, .. } = self.node(expr)
            && let Some(bound) = self.automata[index as usize].completion_bound(&alphabet.unescaped)
        {
            return bound;
        }
        match self.node(expr) {
            Node::Nothing => UNBOUNDED,
            Node::Empty => 0,
            Node::Class(edges) => {
                let weights = self.edges[edges].iter().map(|edge| alphabet.weight(edge.lo, edge.hi, quoted));
                weights.min().unwrap_or(UNBOUNDED)
            }
            Node::Words { .. } => {
                let weigh = |word| {
                    let characters = <[u8]>::utf8_chunks(word).flat_map(|chunk| chunk.valid().chars());
                    characters.map(|c| alphabet.weight(c.into(), c.into(), quoted)).fold(0, add)
                };
                self.as_words(expr).and_then(|words| words.iter().map(weigh).max()).unwrap_or(0)
            }
            Node::Concat(head, tail) => add(self.bound(head, quoted), self.bound(tail, quoted)),
            Node::Or(members) => {
                let bounds =
                    members.indices().filter_map(|index| self.bound_if_entered(self.members[index], quoted));
                bounds.max().unwrap_or(UNBOUNDED)
            }
            Node::Repeat { body, min, .. } => {
                let unentered = if min == 0 { 0 } else { UNBOUNDED };
                self.bound_if_entered(body, quoted).map_or(unentered, |bound| times(bound, min.max(1)))
            }
            Node::Except { base: Expr::ANY_TEXT, words } => {
                times(alphabet.weight(0, u32::MAX, quoted), self.lengths(words).max + 1)
            }
            Node::Length { body, min: 0, .. } if alphabet.writes_all(quoted) => {
                times(self.bound(body, quoted), heaviest)
            }
            Node::Quoted(..) | Node::Escaped(..) | Node::Hex { .. }
                if !alphabet.writable.contains('"')
                    || (!alphabet.has_escapes && alphabet.occurring.contains('\\')) =>
            {
                UNBOUNDED
            }
            Node::Quoted(value, escapes) | Node::Escaped(value, escapes) => {
                add(self.bound(value, Some(escapes)), ESCAPE)
            }
            Node::Hex { count, map } | Node::Utf8 { count, map } => {
                let bounds = map.indices().map(|index| self.bound(self.edges[index].to, quoted));
                add(bounds.max().unwrap_or(0), count.into())
            }
            Node::And(_)
            | Node::Not(_)
            | Node::Length { .. }
            | Node::Except { .. }
            | Node::Automaton { .. } => {
                let longest = times(ESCAPE, self.lengths(expr).max);
                let too_large = if alphabet.writes_all(quoted) { longest } else { UNBOUNDED };
                self.explore_bounds(expr, quoted, too_large)
            }
        }
    }

    /// `None` if no text that may turn up begins as `expr` does.
    fn bound_if_entered(&mut self, expr: Expr, quoted: Option<Escapes>) -> Option<u32> {
        let entered = self.alphabet.writes_all(quoted) || self.is_nullable(expr) || {
            let edges = self.edge_span(expr);
            self.edges[edges].iter().any(|edge| self.alphabet.may_enter(edge, quoted))
        };
        entered.then(|| self.bound(expr, quoted))
    }

    /// The greatest distance to acceptance among the states within reach, which then serves for them all.
    fn explore_bounds(&mut self, start: Expr, quoted: Option<Escapes>, too_large: u32) -> u32 {
        let mut states = vec![start];
        // By state: the edges into it, each as its source and weight.
        let mut entering = FxHashMap::from_iter([(start, Vec::new())]);
        let (mut visited, mut beyond) = (0, 0);
        while let Some(&state) = states.get(visited).filter(|_| states.len() <= MAX_STATES) {
            visited += 1;
            // After each unique item the terminal is new, but most of its states are not.
            if self.is_nullable(state)
                && let Some(known @ ..FAR) = self.bounds.get(state, quoted)
            {
                beyond = known.max(beyond);
                continue;
            }
            let edges = self.edge_span(state);
            for edge in self.edges[edges].iter().filter(|edge| self.alphabet.may_enter(edge, quoted)) {
                let sources = entering.entry(edge.to).or_insert_with(|| {
                    states.push(edge.to);
                    Vec::new()
                });
                sources.push((state, self.alphabet.weight(edge.lo, edge.hi, quoted)));
            }
        }
        let mut longest = too_large;
        if visited == states.len() {
            let accepting = states.iter().filter(|&&state| self.is_nullable(state));
            let mut frontier: BinaryHeap<_> = accepting.map(|&state| (Reverse(0), state)).collect();
            while let Some((Reverse(distance), state)) = frontier.pop() {
                if let Some(sources) = entering.remove(&state) {
                    longest = distance;
                    frontier.extend(
                        sources.iter().map(|&(source, weight)| (Reverse(add(distance, weight)), source)),
                    );
                }
            }
            longest = if entering.is_empty() { longest.max(beyond) } else { UNBOUNDED };
        }
        for state in states {
            self.bounds.set(state, quoted, self.bounds.get(state, quoted).unwrap_or(longest));
        }
        longest
    }
}
