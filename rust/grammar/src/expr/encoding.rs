//! Characters in their encodings: UTF-8, and the escapes of a JSON string.
//!
//! Expressions stay on characters, so a Unicode class costs nothing until a token reaches into it. A
//! half-read character is a state that maps the value of its remaining digits to what follows. The map is
//! relative, so all prefixes that make no difference share one state.

use super::derive::Edges;
use super::{Edge, Expr, Exprs, Node};
use crate::Span;

const LAST_CONTROL: u32 = 0x1F;
const QUOTE: u32 = '"' as u32;
const BACKSLASH: u32 = '\\' as u32;
const FIRST_ASTRAL: u32 = 0x1_0000;

/// The letter after a backslash and the character that it stands for, in the letters' order.
const SHORT_ESCAPES: [(u8, u8); 8] = [
    (b'"', b'"'),
    (b'/', b'/'),
    (b'\\', b'\\'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

/// Which characters of a JSON string may be written as escapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Escapes {
    /// Every character, as JSON allows.
    #[default]
    Any,
    /// Only those that cannot stand for themselves: the quote, the backslash and control characters.
    Needed,
}

impl Escapes {
    /// Whether some character of `lo..=hi` may be escaped.
    pub(super) fn covers_some(self, lo: u32, hi: u32) -> bool {
        self == Self::Any
            || lo <= LAST_CONTROL
            || (lo..=hi).contains(&QUOTE)
            || (lo..=hi).contains(&BACKSLASH)
    }
}

/// Steps one state by many bytes in rising order, as along the children of a trie node.
pub struct Stepper {
    state: Expr,
    /// The edges that the bytes so far have not passed.
    unread: Span,
}

impl Stepper {
    #[inline]
    pub fn new(exprs: &mut Exprs, state: Expr) -> Self {
        Self {
            state,
            unread: if exprs.is_inside_character(state) { Span::default() } else { exprs.edge_span(state) },
        }
    }

    #[inline]
    pub fn step(&mut self, exprs: &mut Exprs, byte: u8) -> Expr {
        if !byte.is_ascii() {
            return exprs.step(self.state, byte);
        }
        for edge in &exprs.edges[self.unread] {
            if edge.hi >= byte.into() {
                return if edge.lo <= byte.into() { edge.to } else { Expr::NOTHING };
            }
            self.unread.start += 1;
        }
        Expr::NOTHING
    }
}

impl Exprs {
    /// The derivative of `expr` by one byte of UTF-8.
    #[inline]
    pub fn step(&mut self, expr: Expr, byte: u8) -> Expr {
        match (byte, self.is_inside_character(expr)) {
            (..0x80, false) => self.follow_ascii(expr, byte),
            (0x80..0xC0, true) => self.follow(expr, u32::from(byte & 0x3F)),
            (0xC2..0xF5, false) => self.step_lead_byte(expr, byte),
            _ => Expr::NOTHING,
        }
    }

    /// Whether `expr` waits for a continuation byte. Only [`Exprs::step`] yields or takes such a state.
    #[inline]
    pub fn is_inside_character(&self, expr: Expr) -> bool {
        matches!(self.node(expr), Node::Utf8 { .. })
    }

    /// Keys are mostly passed once, by one letter, so it does not pay to derive them by every letter.
    #[inline]
    fn follow_ascii(&mut self, expr: Expr, byte: u8) -> Expr {
        if self.entries[expr.index()].edges.is_none() {
            match self.node(expr) {
                Node::Words { list, depth, taken } => return self.follow_words(list, depth, taken, &[byte]),
                Node::Quoted(value, escapes) if !matches!(byte, ..b' ' | b'"' | b'\\') => {
                    if let Node::Except { base, words } = self.node(value) {
                        let (base, words) = (self.follow(base, byte.into()), self.step(words, byte));
                        let value = self.except(base, words);
                        return self.quoted(value, escapes);
                    }
                }
                _ => {}
            }
        }
        self.follow(expr, byte.into())
    }

    fn step_lead_byte(&mut self, expr: Expr, byte: u8) -> Expr {
        if self.edges(expr).last().is_none_or(|edge| edge.hi < 0x80) {
            return Expr::NOTHING;
        }
        if let Some(&next) = self.after_lead_byte.get(&(expr, byte)) {
            return next;
        }
        let count = byte.leading_ones() - 1;
        let base = u32::from(byte & (0x3F >> count)) << (6 * count);
        let shortest = [0x80, 0x800, FIRST_ASTRAL][count as usize - 1];
        let map = window(self.edges(expr), base.max(shortest), base + (1 << (6 * count)) - 1, base);
        let next = self.pending(&map, |map| Node::Utf8 { count: count as u8, map });
        self.after_lead_byte.insert((expr, byte), next);
        next
    }

    pub(super) fn derive_utf8(&mut self, count: u8, map: Span) -> Edges {
        self.by_top_digit(map, 6 * (count - 1), |exprs, rest| {
            exprs.pending(rest, |map| Node::Utf8 { count: count - 1, map })
        })
    }

    pub(super) fn derive_quoted(&mut self, value: Expr, escapes: Escapes) -> Edges {
        let inner = self.map_edges(value, |exprs, rest| exprs.quoted(rest, escapes));
        let closed = if self.is_nullable(value) { Expr::EMPTY } else { Expr::NOTHING };
        let can_escape = inner.0.iter().any(|edge| escapes.covers_some(edge.lo, edge.hi));
        let escaped = if can_escape { self.intern(Node::Escaped(value, escapes)) } else { Expr::NOTHING };
        let mut edges = Edges::default();
        let copy = |edges: &mut Edges, lo: u32, hi: u32| {
            inner.0.iter().for_each(|edge| edges.push(edge.lo.max(lo), edge.hi.min(hi), edge.to));
        };
        copy(&mut edges, LAST_CONTROL + 1, QUOTE - 1);
        edges.push(QUOTE, QUOTE, closed);
        copy(&mut edges, QUOTE + 1, BACKSLASH - 1);
        edges.push(BACKSLASH, BACKSLASH, escaped);
        copy(&mut edges, BACKSLASH + 1, u32::MAX);
        edges
    }

    pub(super) fn derive_escaped(&mut self, value: Expr, escapes: Escapes) -> Edges {
        let mut edges = Edges::default();
        for (letter, meaning) in SHORT_ESCAPES {
            if escapes.covers_some(meaning.into(), meaning.into()) {
                let rest = self.follow(value, meaning.into());
                edges.push(letter.into(), letter.into(), self.quoted(rest, escapes));
            }
        }
        let inner = self.map_edges(value, |exprs, rest| exprs.quoted(rest, escapes));
        let units = match escapes {
            Escapes::Any => self.utf16_units(&inner.0),
            Escapes::Needed => window(&inner.0, 0, LAST_CONTROL, 0),
        };
        edges.push('u'.into(), 'u'.into(), self.pending(&units, |map| Node::Hex { count: 4, map }));
        edges
    }

    /// The same edges, by the first UTF-16 unit of each character.
    fn utf16_units(&mut self, characters: &[Edge]) -> Edges {
        let mut units = window(characters, 0, 0xD7FF, 0);
        for high in self.surrogate_pairs(characters).0 {
            units.push(0xD800 + high.lo, 0xD800 + high.hi, high.to);
        }
        units.0.extend(window(characters, 0xE000, 0xFFFF, 0).0);
        units
    }

    /// Maps the ten bits of a high surrogate to the escape that must follow it.
    fn surrogate_pairs(&mut self, characters: &[Edge]) -> Edges {
        let astral = self.edges.intern(&window(characters, FIRST_ASTRAL, u32::MAX, FIRST_ASTRAL).0);
        self.by_top_digit(astral, 10, |exprs, lows| {
            let units =
                lows.0.iter().map(|low| Edge { lo: 0xDC00 + low.lo, hi: 0xDC00 + low.hi, to: low.to });
            let digits = exprs.pending(&Edges(units.collect()), |map| Node::Hex { count: 4, map });
            let escape = exprs.literal("\\u");
            exprs.concat(escape, digits)
        })
    }

    pub(super) fn derive_hex(&mut self, count: u8, map: Span) -> Edges {
        let by_value = self.by_top_digit(map, 4 * (count - 1), |exprs, rest| {
            exprs.pending(rest, |map| Node::Hex { count: count - 1, map })
        });
        let mut edges = Edges::default();
        for (lo, hi, first) in [(0, 9, '0'), (10, 15, 'A'), (10, 15, 'a')] {
            for edge in window(&by_value.0, lo, hi, lo).0 {
                edges.push(first as u32 + edge.lo, first as u32 + edge.hi, edge.to);
            }
        }
        edges
    }

    fn pending(&mut self, map: &Edges, node: impl FnOnce(Span) -> Node) -> Expr {
        if map.0.is_empty() {
            return Expr::NOTHING;
        }
        self.work.spend(map.0.len());
        let map = self.edges.intern(&map.0);
        self.intern(node(map))
    }

    /// Edges over the bits of `map`'s keys above the lowest `shift`; `state` makes a target from the map
    /// of the bits below.
    fn by_top_digit(
        &mut self,
        map: Span,
        shift: u8,
        mut state: impl FnMut(&mut Self, &Edges) -> Expr,
    ) -> Edges {
        if shift == 0 {
            return Edges(self.edges[map].into());
        }
        let mut edges = Edges::default();
        let mut lo = 0;
        while let Some(&next) = self.edges[map].iter().find(|edge| edge.hi >= lo) {
            let digit = next.lo.max(lo) >> shift;
            lo = digit << shift;
            let rest = window(&self.edges[map], lo, lo + (1 << shift) - 1, lo);
            // The digits that one edge covers whole all have this same rest.
            let covered = if next.lo <= lo { (next.hi + 1) >> shift } else { 0 };
            let limit = covered.max(digit + 1);
            edges.push(digit, limit - 1, state(self, &rest));
            lo = limit << shift;
        }
        edges
    }
}

/// The part of `edges` within `lo..=hi`, counted from `base`.
fn window(edges: &[Edge], lo: u32, hi: u32, base: u32) -> Edges {
    let mut part = Edges::default();
    for edge in edges[edges.partition_point(|edge| edge.hi < lo)..].iter().take_while(|edge| edge.lo <= hi) {
        part.push(edge.lo.max(lo) - base, edge.hi.min(hi) - base, edge.to);
    }
    part
}
