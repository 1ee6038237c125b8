//! What an expression looks like from the distance of one token: the keys under which masks are shared.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{Edge, Expr, Exprs, Node, UNBOUNDED, Words};
use crate::{CharSet, with_stack};

/// Random, so that nobody can prepare two grammars whose fingerprints collide.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

impl Exprs {
    /// A hash of `expr`'s structure that is the same in every arena of this process.
    pub fn fingerprint(&mut self, expr: Expr) -> u128 {
        if let Some(&known) = self.fingerprints.get(&expr) {
            return known;
        }
        let mut bytes = SmallVec::new();
        with_stack(|| self.describe(expr, &mut bytes));
        self.work.spend(1 + bytes.len() / 64);
        let fingerprint = xxh3_128_with_seed(&bytes, *SEED);
        self.fingerprints.insert(expr, fingerprint);
        fingerprint
    }

    fn describe(&mut self, expr: Expr, out: &mut SmallVec<[u8; 128]>) {
        let mut write = |exprs: &mut Self, tag: u8, numbers: &[u32], parts: &[Expr]| {
            out.push(tag);
            numbers.iter().for_each(|number| out.extend_from_slice(&number.to_le_bytes()));
            parts.iter().for_each(|&part| out.extend_from_slice(&exprs.fingerprint(part).to_le_bytes()));
        };
        let node = self.node(expr);
        match node {
            Node::Nothing => write(self, 0, &[], &[]),
            Node::Empty => write(self, 1, &[], &[]),
            Node::Concat(head, tail) => write(self, 2, &[], &[head, tail]),
            Node::Repeat { body, min, max } => write(self, 3, &[min, max], &[body]),
            Node::Not(body) => write(self, 4, &[], &[body]),
            Node::Length { body, min, max } => write(self, 5, &[min, max], &[body]),
            Node::Except { base, words } => write(self, 6, &[], &[base, words]),
            Node::Quoted(value, escapes) => write(self, 7, &[escapes as u32], &[value]),
            Node::Escaped(value, escapes) => write(self, 8, &[escapes as u32], &[value]),
            Node::Class(edges) => {
                edges
                    .indices()
                    .for_each(|index| write(self, 9, &[self.edges[index].lo, self.edges[index].hi], &[]));
            }
            Node::Hex { count, map } | Node::Utf8 { count, map } => {
                let tag = if matches!(node, Node::Hex { .. }) { 10 } else { 11 };
                for index in map.indices() {
                    let edge = self.edges[index];
                    write(self, tag, &[count.into(), edge.lo, edge.hi], &[edge.to]);
                }
            }
            Node::Or(members) | Node::And(members) => {
                // Members are ordered by id, which differs between arenas.
                let mut parts: SmallVec<[u128; 8]> =
                    members.indices().map(|index| self.fingerprint(self.members[index])).collect();
                parts.sort_unstable();
                out.push(if matches!(node, Node::Or(_)) { 12 } else { 13 });
                parts.iter().for_each(|part| out.extend_from_slice(&part.to_le_bytes()));
            }
            Node::Words { list, depth, .. } => {
                out.push(14);
                for word in &self.words[list] {
                    out.extend_from_slice(&self.text[word.text][depth as usize..]);
                    out.push(0xFF);
                }
            }
            Node::Automaton { index, state } => {
                let mut description = vec![15];
                self.automata[index as usize].describe(state, &mut description);
                out.extend_from_slice(&description);
            }
        }
    }

    /// An expression that has the same prefixes and texts as `expr` up to `max_token_len` characters, with counts
    /// beyond that dropped, so that the many states of a long count look alike.
    pub fn clamp(&mut self, expr: Expr, max_token_len: u32) -> Expr {
        if self.lengths(expr).max <= max_token_len {
            return expr;
        }
        if let Some(&known) = self.clamped.get(&(expr, max_token_len)) {
            return known;
        }
        let clamped = with_stack(|| match self.node(expr) {
            Node::Concat(head, tail) => {
                let (head, tail) = (self.clamp(head, max_token_len), self.clamp(tail, max_token_len));
                self.concat(head, tail)
            }
            Node::Or(members) => {
                let members: SmallVec<[Expr; 8]> =
                    members.indices().map(|index| self.clamp(self.members[index], max_token_len)).collect();
                self.or(&members)
            }
            Node::Repeat { body, min, max } => {
                let out_of_sight = max_token_len / self.lengths(body).min.max(1) + 1;
                let body = self.clamp(body, max_token_len);
                self.repeat(body, min.min(out_of_sight), if max >= out_of_sight { UNBOUNDED } else { max })
            }
            Node::Length { body, .. } if self.without_distant_maximum(expr, max_token_len) == body => {
                self.clamp(body, max_token_len)
            }
            Node::Quoted(value, escapes) => {
                let value = self.clamp(value, max_token_len);
                self.quoted(value, escapes)
            }
            Node::Escaped(value, escapes) => {
                let value = self.clamp(value, max_token_len);
                self.intern(Node::Escaped(value, escapes))
            }
            _ => expr,
        });
        self.clamped.insert((expr, max_token_len), clamped);
        clamped
    }

    /// For a JSON string with a few values ruled out: the string without that rule, and those values.
    pub fn base_and_exclusions(&mut self, expr: Expr) -> Option<(Expr, Expr)> {
        let Node::Quoted(value, escapes) = self.node(expr) else { return None };
        let Node::Except { base, words } = self.node(value) else { return None };
        Some((self.quoted(base, escapes), self.quoted(words, escapes)))
    }

    /// For a terminal with a few texts ruled out, where that leaves all its prefixes: the terminal without that rule.
    pub fn without_exclusions(&self, expr: Expr) -> Option<Expr> {
        if let Node::Except { base, .. } = self.node(expr) { Some(base) } else { None }
    }

    /// Whether `expr`, or its value if it is a JSON string, is such a terminal, and rules out more than "".
    pub fn has_exclusions(&self, expr: Expr) -> bool {
        matches!(self.node(self.unquoted(expr)), Node::Except { words, .. } if words != Expr::EMPTY)
    }

    /// A terminal that begins with the same characters as `expr`, and is quicker to derive.
    pub fn with_same_first(&mut self, expr: Expr) -> Expr {
        match self.node(self.unquoted(expr)) {
            Node::Except { base, words } if !self.is_nullable(words) => self.quoted_like(expr, base),
            _ => expr,
        }
    }

    /// For a JSON string that is a search, or has a minimum: one that takes the same characters, and can close after any.
    pub fn closing_anywhere(&mut self, expr: Expr) -> Option<Expr> {
        let Node::Quoted(mut value, escapes) = self.node(expr) else { return None };
        if let Node::Length { body, max: UNBOUNDED, .. } = self.node(value) {
            value = body;
        }
        let value = match self.node(value) {
            Node::Repeat { body: Expr::ANY_CHAR, min: 1.., max: UNBOUNDED } => Expr::ANY_TEXT,
            _ if self.begins_anyhow(value) => Expr::ANY_TEXT,
            _ => return None,
        };
        Some(self.quoted(value, escapes))
    }

    /// If `expr` can begin with any run of nearly all characters, as a search does: that loop alone, and a
    /// state that takes all that `expr` could after such a run. Both are quoted if `expr` is.
    pub fn opening_search(&mut self, expr: Expr) -> Option<(Expr, Expr)> {
        let (value, quoted) = match self.node(expr) {
            Node::Quoted(value, escapes) => (value, Some(escapes)),
            _ => (expr, None),
        };
        let is_mentions =
            self.as_mentions(value).is_some_and(|searches| searches.iter().all(|&it| self.begins_anyhow(it)));
        let search = is_mentions.then_some(Expr::ANY_TEXT).or_else(|| {
            self.options(value).into_iter().find_map(|option| match self.node(option) {
                Node::Concat(head, _) if self.is_wide_loop(head) => Some(head),
                _ => None,
            })
        })?;
        Some(match quoted {
            Some(escapes) => (self.quoted(search, escapes), self.quoted(Expr::ANY_TEXT, escapes)),
            None => (search, Expr::ANY_TEXT),
        })
    }

    /// Roughly, the characters of the loops that `expr` can end in. Where what follows `expr` can begin with
    /// one of them, a token may leave `expr` at nearly any byte. Beside any loop, all characters beyond ASCII count
    /// too, since a fifth of a vocabulary's tokens hold one. So do the digits after a digit, of which a thousand tokens
    /// are made.
    pub fn trailing_loop_characters(&mut self, expr: Expr) -> CharSet {
        const DIGITS: (u32, u32) = ('0' as u32, '9' as u32);
        let is_of_digits = |edge: &Edge| DIGITS.0 <= edge.lo && edge.hi <= DIGITS.1;
        let has_numeral =
            |words: Words| words.iter().next().and_then(<[u8]>::last).is_some_and(u8::is_ascii_digit);
        let mut ranges = SmallVec::<[(u32, u32); 16]>::new();
        let mut seen = SmallVec::<[Expr; 16]>::new();
        let mut unvisited = SmallVec::<[Expr; 16]>::from_slice(&[expr]);
        while let Some(part) = unvisited.pop() {
            if seen.len() == 64 {
                return CharSet::any();
            }
            if seen.contains(&part) {
                continue;
            }
            seen.push(part);
            match self.node(part) {
                Node::Concat(head, tail) if self.is_nullable(tail) => unvisited.extend([head, tail]),
                Node::Concat(_, tail) => unvisited.push(tail),
                Node::Or(members) => unvisited.extend_from_slice(&self.members[members]),
                Node::Repeat { body, .. } => {
                    ranges.extend(self.first(body).within(0, 0x7F).chain([(0x80, char::MAX.into())]));
                    unvisited.push(body);
                }
                Node::Class(edges) if self.edges[edges].iter().any(is_of_digits) => ranges.push(DIGITS),
                Node::Words { .. } if self.as_words(part).is_some_and(has_numeral) => ranges.push(DIGITS),
                Node::Utf8 { map, .. } => unvisited.extend(self.edges[map].iter().map(|edge| edge.to)),
                Node::Except { base, .. } => unvisited.push(base),
                Node::And(_) | Node::Not(_) | Node::Length { .. } | Node::Automaton { .. } => {
                    return CharSet::any();
                }
                _ => {}
            }
        }
        CharSet::new(ranges)
    }
}
