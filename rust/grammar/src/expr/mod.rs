//! Terminals: hash-consed regular expressions over characters, with intersection and complement.
//!
//! An expression is also a state of a lazy DFA: its [edges](Exprs::edges) lead to its derivatives. Every
//! expression but [`Expr::NOTHING`] matches some text, so a state that exists is never a dead end.

mod build;
mod characters;
mod clamp;
mod completion_bound;
mod counts;
mod derive;
mod encoding;
mod exclusions;
mod mentions;
mod pushdown;
mod search;
mod shortest;
mod skip;
mod template;
mod words;

use rustc_hash::FxHashMap;

use crate::pushdown::Pushdown;
use crate::{CharSet, IdTable, Memo, Pool, Span, Work};
pub use completion_bound::Alphabet;
pub use encoding::{Escapes, Stepper};
pub use words::Words;

/// The upper bound of a count that has none.
pub const UNBOUNDED: u32 = u32::MAX;

/// An expression in some [`Exprs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(u32);

impl Expr {
    /// Matches no text.
    pub const NOTHING: Self = Self(0);
    /// Matches the empty text.
    pub const EMPTY: Self = Self(1);
    /// Matches any one character.
    pub const ANY_CHAR: Self = Self(2);
    /// Matches every text.
    pub const ANY_TEXT: Self = Self(3);

    /// A small dense number, for tables beside the arena.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The characters `lo..=hi` lead to `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub lo: u32,
    pub hi: u32,
    pub to: Expr,
}

/// A deterministic automaton given as code, for languages that expressions state badly.
///
/// Every state that it names must be able to reach an accepting one.
pub trait Automaton: Send + Sync {
    fn accepts(&self, state: u64) -> bool;

    /// Appends `(first character, last character, next state)`, in order and without overlap.
    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>);

    /// Appends bytes that determine the state's language, among all automata of all grammars. Masks are
    /// shared between states with equal descriptions.
    fn describe(&self, state: u64, out: &mut Vec<u8>);

    /// A lower bound on the characters needed to accept. The closer it is, the shorter searches are.
    fn distance(&self, state: u64) -> u32 {
        u32::from(!self.accepts(state))
    }

    /// An upper bound on the bytes of `writable` characters that any state needs to accept, if one is known
    /// without a search.
    fn completion_bound(&self, _writable: &CharSet) -> Option<u32> {
        None
    }

    /// A pushdown has infinitely many states, so it is asked what would be searched for in another automaton.
    fn as_pushdown(&mut self) -> Option<&mut Pushdown> {
        None
    }

    /// Roughly the memory that grows as it is used.
    fn bytes(&self) -> usize {
        0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Nothing,
    Empty,
    /// One character: the edges themselves, each to `EMPTY`.
    Class(Span),
    /// A trie node: a run of a sorted word list, after the prefix of `depth` bytes and `taken` characters
    /// that its words share.
    Words {
        list: Span,
        depth: u32,
        taken: u32,
    },
    Concat(Expr, Expr),
    Or(Span),
    Repeat {
        body: Expr,
        min: u32,
        max: u32,
    },
    And(Span),
    Not(Expr),
    Length {
        body: Expr,
        min: u32,
        max: u32,
    },
    /// `base` less finitely many texts, where that leaves every prefix of `base` alive.
    Except {
        base: Expr,
        words: Expr,
    },
    Automaton {
        index: u32,
        state: u64,
    },
    /// The rest of a JSON string whose decoded value matches.
    Quoted(Expr, Escapes),
    /// The same, just after a backslash.
    Escaped(Expr, Escapes),
    /// `count` more hexadecimal digits, whose value is looked up in `map`.
    Hex {
        count: u8,
        map: Span,
    },
    /// `count` more UTF-8 continuation bytes, likewise. Its edges are over six-bit values.
    Utf8 {
        count: u8,
        map: Span,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Word {
    text: Span,
    chars: u32,
}

/// Bounds on the length in characters of an expression's texts. `min` is zero only if it matches "".
#[derive(Clone, Copy, Debug)]
struct Lengths {
    min: u32,
    max: u32,
    min_is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Liveness {
    Unknown,
    Live,
    Dead,
}

#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    lengths: Lengths,
    liveness: Liveness,
    edges: Option<Span>,
}

/// The arena that owns expressions and memoises all that is known of them.
pub struct Exprs {
    /// The meter for everything done with this grammar, here or elsewhere.
    pub work: Work,
    /// The arena that this one began as a copy of.
    template: Option<&'static Self>,
    entries: Vec<Entry>,
    interned: IdTable<Expr>,
    members: Pool<Expr>,
    edges: Pool<Edge>,
    words: Pool<Word>,
    text: Pool<u8>,
    automata: Vec<Box<dyn Automaton>>,
    /// Edges of intersections and complements, before those to dead states are dropped.
    unchecked_edges: Memo<Expr, Span>,
    after_lead_byte: FxHashMap<(Expr, u8), Expr>,
    endless: FxHashMap<Expr, bool>,
    exclusions: exclusions::Exclusions,
    clamped: Memo<(Expr, u32), Expr>,
    fingerprints: Memo<Expr, u128>,
    alphabet: Alphabet,
    bounds: completion_bound::Bounds,
    distances: FxHashMap<Expr, Option<u32>>,
}

crate::prefetch_fields!(Exprs: entries, words, text, fingerprints);

impl Exprs {
    pub fn new(work: Work) -> Self {
        let mut exprs = Self::without_entries(work);
        exprs.intern(Node::Nothing);
        exprs.intern(Node::Empty);
        let body = exprs.class(&CharSet::any());
        exprs.intern(Node::Repeat { body, min: 0, max: UNBOUNDED });
        exprs
    }

    fn without_entries(work: Work) -> Self {
        Self {
            work,
            template: None,
            entries: Vec::with_capacity(384),
            interned: IdTable::with_capacity(448),
            members: Pool::with_capacity(128, 56),
            edges: Pool::with_capacity(768, 28),
            words: Pool::with_capacity(32, 28),
            text: Pool::with_capacity(256, 28),
            automata: Vec::new(),
            unchecked_edges: Memo::default(),
            after_lead_byte: FxHashMap::default(),
            endless: FxHashMap::default(),
            exclusions: Default::default(),
            clamped: Memo::default(),
            fingerprints: Memo::default(),
            alphabet: Alphabet::complete(),
            bounds: Default::default(),
            distances: FxHashMap::default(),
        }
    }

    /// Whether `expr` matches the empty text.
    #[inline]
    pub fn is_nullable(&self, expr: Expr) -> bool {
        self.lengths(expr).min == 0
    }

    /// No text of `expr` has fewer characters than the first number, or more than the second.
    pub fn length_bounds(&self, expr: Expr) -> (u32, u32) {
        (self.lengths(expr).min, self.lengths(expr).max)
    }

    /// The characters in the shortest text of `expr`, if that is known without a search.
    pub fn least_length(&self, expr: Expr) -> Option<u32> {
        let Lengths { min, min_is_exact, .. } = self.lengths(expr);
        (min_is_exact && expr != Expr::NOTHING).then_some(min)
    }

    pub fn matches(&mut self, expr: Expr, text: &str) -> bool {
        let rest = self.after(expr, text);
        self.is_nullable(rest)
    }

    /// What is left of `expr` once `text` is read.
    pub fn after(&mut self, expr: Expr, text: &str) -> Expr {
        let mut state = expr;
        for (count, character) in text.chars().enumerate() {
            if state == Expr::NOTHING || count % 4 == 3 && !self.work.spend(1) {
                return Expr::NOTHING;
            }
            state = self.follow(state, character as u32);
        }
        state
    }

    /// The characters that a text of `expr` can begin with.
    pub fn first(&mut self, expr: Expr) -> CharSet {
        CharSet::new(self.edges(expr).iter().map(|edge| (edge.lo, edge.hi)))
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let memos = self.unchecked_edges.len()
            + self.after_lead_byte.len()
            + self.fingerprints.len()
            + self.exclusions.len()
            + self.clamped.len()
            + self.distances.len();
        let pools = self.members.bytes() + self.edges.bytes() + self.words.bytes() + self.text.bytes();
        let automata: usize = self.automata.iter().map(|automaton| automaton.bytes()).sum();
        self.entries.len() * (size_of::<Entry>() + 8) + memos * 32 + self.bounds.bytes() + pools + automata
    }

    #[inline]
    fn node(&self, expr: Expr) -> Node {
        self.entries[expr.index()].node
    }

    #[inline]
    fn lengths(&self, expr: Expr) -> Lengths {
        self.entries[expr.index()].lengths
    }

    fn intern(&mut self, node: Node) -> Expr {
        let vacancy = match self.interned.find(node, |expr| self.node(expr) == node) {
            Ok(expr) => return expr,
            Err(vacancy) => vacancy,
        };
        let expr = self.add(node);
        self.interned.insert(vacancy, expr)
    }

    #[inline]
    fn add(&mut self, node: Node) -> Expr {
        self.work.spend(if let Node::Words { list, .. } = node { 4 + list.len() / 16 } else { 4 });
        let lengths = self.measure(node);
        let liveness = match node {
            Node::Nothing => Liveness::Dead,
            Node::And(_) | Node::Not(_) | Node::Length { .. } if lengths.min > 0 => Liveness::Unknown,
            _ => Liveness::Live,
        };
        self.entries.push(Entry { node, lengths, liveness, edges: None });
        Expr(self.entries.len() as u32 - 1)
    }

    fn measure(&self, node: Node) -> Lengths {
        let exact = |min, max| Lengths { min, max, min_is_exact: true };
        let at_least = |min, max| Lengths { min, max, min_is_exact: min == 0 };
        let either = |a: Lengths, b: Lengths| Lengths {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            min_is_exact: (a.min_is_exact && a.min <= b.min) || (b.min_is_exact && b.min <= a.min),
        };
        let none = exact(UNBOUNDED, 0);
        match node {
            Node::Nothing => none,
            Node::Empty => exact(0, 0),
            Node::Class(_) => exact(1, 1),
            Node::Words { list, taken, .. } => self.words[list]
                .iter()
                .map(|word| exact(word.chars - taken, word.chars - taken))
                .fold(none, either),
            Node::Concat(head, tail) => {
                let (head, tail) = (self.lengths(head), self.lengths(tail));
                Lengths {
                    min: head.min.saturating_add(tail.min),
                    max: head.max.saturating_add(tail.max),
                    min_is_exact: head.min_is_exact && tail.min_is_exact,
                }
            }
            Node::Or(members) => {
                self.members[members].iter().map(|&member| self.lengths(member)).fold(none, either)
            }
            Node::Repeat { body, min, max } => {
                let body = self.lengths(body);
                Lengths {
                    min: body.min.saturating_mul(min),
                    max: body.max.saturating_mul(max),
                    min_is_exact: body.min_is_exact || min == 0,
                }
            }
            Node::And(members) => self.members[members]
                .iter()
                .map(|&member| self.lengths(member))
                .fold(exact(0, UNBOUNDED), |a, b| at_least(a.min.max(b.min), a.max.min(b.max))),
            Node::Not(body) => at_least(u32::from(self.is_nullable(body)), UNBOUNDED),
            Node::Length { body, min, max } => {
                let body = self.lengths(body);
                let min_is_exact = body.min_is_exact && min <= body.min;
                Lengths { min: min.max(body.min), max: max.min(body.max), min_is_exact }
            }
            Node::Except { base, words } => {
                let base = self.lengths(base);
                at_least(base.min.max(u32::from(self.is_nullable(words))), base.max)
            }
            Node::Automaton { index, state } => {
                let automaton = &self.automata[index as usize];
                at_least(
                    if automaton.accepts(state) { 0 } else { automaton.distance(state).max(1) },
                    UNBOUNDED,
                )
            }
            Node::Quoted(value, _) | Node::Escaped(value, _) => {
                at_least(self.lengths(value).min.saturating_add(1), UNBOUNDED)
            }
            Node::Hex { count, map } | Node::Utf8 { count, map } => {
                let own = if matches!(node, Node::Hex { .. }) { u32::from(count) } else { 1 };
                let rest = self.edges[map].iter().map(|edge| self.lengths(edge.to)).fold(none, either);
                at_least(rest.min.saturating_add(own), UNBOUNDED)
            }
        }
    }
}
