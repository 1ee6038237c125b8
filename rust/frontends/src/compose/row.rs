//! Sequences that are not yet symbols, so that a choice among them can share their beginnings.
//!
//! The calls of 200 tools all begin alike. As 200 alternatives they would keep 200 terminals running until the
//! name; [`Row::one_of`] makes a trie of them.

use indexmap::IndexMap;
use maskwright_grammar::{Builder, Expr, Symbol, TokenName, TokenSet, with_stack};
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Piece {
    Text(String),
    Token(TokenName),
    Symbol(Symbol),
}

/// No text in it is empty, and no two are neighbours.
#[derive(Clone, Debug, Default)]
pub struct Row(Vec<Piece>);

impl From<Symbol> for Row {
    fn from(symbol: Symbol) -> Self {
        Self(Vec::from_iter((symbol != Symbol::Terminal(Expr::EMPTY)).then_some(Piece::Symbol(symbol))))
    }
}

impl From<TokenName> for Row {
    fn from(name: TokenName) -> Self {
        Self(vec![Piece::Token(name)])
    }
}

impl FromIterator<Row> for Row {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut joined = Self::default();
        rows.into_iter().flat_map(|row| row.0).for_each(|piece| joined.push(piece));
        joined
    }
}

impl Row {
    /// Text such as `</think>`, in which the spelling of a control token stands for that token.
    pub fn marker(mut marker: &str, builder: &mut Builder) -> Self {
        builder.note_marker(marker);
        let mut row = Self::default();
        loop {
            let found = builder.control_tokens.iter().filter_map(|name| Some((marker.find(name)?, name)));
            let Some((start, name)) = found.min_by_key(|&(start, name)| (start, usize::MAX - name.len()))
            else {
                row.push(Piece::Text(marker.into()));
                return row;
            };
            row.push(Piece::Text(marker[..start].into()));
            row.push(Piece::Token(TokenName::Spelling(name.clone())));
            marker = &marker[start + name.len()..];
        }
    }

    fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Text(text)) if text.is_empty() => {}
            (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
            (_, piece) => self.0.push(piece),
        }
    }

    /// The spellings of its control tokens.
    pub fn control_tokens(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Token(TokenName::Spelling(name)) => Some(&**name),
            _ => None,
        })
    }

    pub fn symbols(self, builder: &mut Builder) -> Vec<Symbol> {
        let symbol = |piece| match piece {
            Piece::Text(text) => Symbol::Terminal(builder.exprs.literal(&text)),
            Piece::Token(name) => builder.token(TokenSet { name, negated: false }),
            Piece::Symbol(symbol) => symbol,
        };
        self.0.into_iter().map(symbol).collect()
    }

    pub fn symbol(self, builder: &mut Builder) -> Symbol {
        if self.0.is_empty() {
            return Symbol::Terminal(Expr::EMPTY);
        }
        let symbols = self.symbols(builder);
        builder.sequence(symbols)
    }

    /// Any one of `rows`: what they all begin with, and then a choice in which no two options begin alike.
    pub fn one_of(mut rows: Vec<Self>, builder: &mut Builder) -> Self {
        if rows.len() == 1 {
            return rows.remove(0);
        }
        let mut shared = Self::default();
        loop {
            if !builder.exprs.work.spend(rows.iter().map(Self::weight).sum()) {
                return Symbol::Terminal(Expr::NOTHING).into();
            }
            let Some(piece) = take_shared_start(&mut rows) else { break };
            shared.push(piece);
        }
        let mut groups = IndexMap::<_, Vec<Self>, FxBuildHasher>::default();
        for row in rows {
            let start = row.0.first().map(|piece| match piece {
                Piece::Text(text) => Piece::Text(text.chars().take(1).collect()),
                whole => whole.clone(),
            });
            groups.entry(start).or_default().push(row);
        }
        let options = groups.into_iter().map(|(start, group)| match start {
            Some(_) => with_stack(|| Self::one_of(group, builder)).symbols(builder),
            None => Vec::new(),
        });
        let options = options.collect();
        shared.push(Piece::Symbol(builder.choice(options)));
        shared
    }

    /// The work of taking its first piece off.
    fn weight(&self) -> usize {
        1 + self.0.len() / 16 + if let Some(Piece::Text(text)) = self.0.first() { text.len() / 64 } else { 0 }
    }
}

/// Takes off the piece, or the longest text, that all `rows` begin with.
fn take_shared_start(rows: &mut [Row]) -> Option<Piece> {
    let mut shared = rows.first()?.0.first()?.clone();
    for row in &*rows {
        match (&mut shared, row.0.first()?) {
            (Piece::Text(shared), Piece::Text(text)) => {
                shared.truncate(common_prefix(shared, text).len());
                if shared.is_empty() {
                    return None;
                }
            }
            (shared, piece) if shared == piece => {}
            _ => return None,
        }
    }
    for row in rows {
        match (&shared, &mut row.0[0]) {
            (Piece::Text(shared), Piece::Text(text)) if shared.len() < text.len() => {
                _ = text.drain(..shared.len())
            }
            _ => _ = row.0.remove(0),
        }
    }
    Some(shared)
}

pub fn common_prefix<'a>(a: &'a str, b: &str) -> &'a str {
    let shared = a.chars().zip(b.chars()).take_while(|(a, b)| a == b);
    &a[..shared.map(|(character, _)| character.len_utf8()).sum()]
}
