//! How one state of a lexer divides the tokens of a [`Front`]. No stack comes into this.

use std::sync::Arc;

use maskwright_grammar::pushdown::{Column, Pushdown};
use maskwright_grammar::{Pool, Span};
use rustc_hash::FxHashMap;

use super::LexedContext;
use super::contents::Contents;
use super::fronts::{Front, Fronts};
use super::walk::{End, Lists, Part, Shortcuts, Walk};
use crate::bytes::Bytes;
use crate::masks::split::Subtrie;
use crate::masks::store::{Piece, Place};
use crate::masks::tokens::{Tokens, allow};
use crate::vocabulary::cache::key;
use crate::vocabulary::trie::Trie;

/// Up to this many tokens are quicker to copy than to keep as a set of their own.
const FEW: usize = 24;

/// Tokens that end inside the lexeme, in `state` or in another of its [group](Pushdown::group).
#[derive(Clone, Copy)]
pub struct Group {
    pub state: u32,
    pub column: Column,
    pub tokens: Piece,
    /// Only an exact division tells: the tokens reach `state` once their last character is finished.
    pub ends_within_character: bool,
}

/// Tokens that go on with another lexeme.
#[derive(Clone, Copy)]
pub struct Sequel {
    pub end: End,
    pub front: Front,
    /// The gap from which they were last read, and its division of them. It is nearly always the same.
    pub latest: Option<(u32, Division)>,
}

/// Its lists lie in the pools of [`Divisions`].
#[derive(Clone, Copy)]
pub struct Division {
    pub groups: Span,
    pub sequels: Span,
    pub stops: Span,
    /// The state that stands for this one on the front's characters beyond ASCII, and those characters.
    pub rest: Option<(u32, Front)>,
}

pub struct Divisions {
    pub fronts: Fronts,
    pub groups: Pool<Group>,
    pub sequels: Vec<Sequel>,
    /// Where tokens go on with what follows the pushdown's text.
    pub stops: Pool<(End, (Place, Bytes))>,
    followers: Bytes,
    is_exact: bool,
    known: FxHashMap<(u32, Front), Division>,
    /// By the states that the characters beyond ASCII lead to: the first state that was seen to do so.
    alike_beyond_ascii: FxHashMap<Vec<u32>, u32>,
    /// By a hash of their parts. Most states have the same large group of names.
    pieces: FxHashMap<u128, Piece>,
    contents: Arc<Contents>,
    shortcuts: Shortcuts,
}

impl Divisions {
    /// Exact ones group tokens by the very state that they end in.
    pub fn new(followers: Bytes, is_exact: bool, context: &LexedContext) -> Self {
        let (fronts, groups, sequels, stops, known, alike_beyond_ascii, pieces, shortcuts) =
            Default::default();
        let contents = Contents::of(context.vocabulary);
        Self {
            fronts,
            groups,
            sequels,
            stops,
            followers,
            is_exact,
            known,
            alike_beyond_ascii,
            pieces,
            contents,
            shortcuts,
        }
    }

    #[inline]
    pub fn of(
        &mut self,
        pushdown: &Pushdown,
        state: u32,
        front: Front,
        context: &mut LexedContext,
    ) -> Division {
        self.known.get(&(state, front)).copied().unwrap_or_else(|| {
            let division = self.divide(pushdown, state, front, context);
            self.known.insert((state, front), division);
            division
        })
    }

    /// The division of the sequel with this index by `gap`.
    #[inline]
    pub fn of_sequel(
        &mut self,
        pushdown: &Pushdown,
        gap: u32,
        index: usize,
        context: &mut LexedContext,
    ) -> Division {
        match self.sequels[index] {
            Sequel { latest: Some((state, division)), .. } if state == gap => division,
            Sequel { front, .. } => {
                let division = self.of(pushdown, gap, front, context);
                self.sequels[index].latest.insert((gap, division)).1
            }
        }
    }

    #[inline(never)]
    fn divide(
        &mut self,
        pushdown: &Pushdown,
        state: u32,
        front: Front,
        context: &mut LexedContext,
    ) -> Division {
        let lexer = &pushdown.tables.lexer;
        // Thousands of characters begin a token, and few states tell them apart.
        let (own, others) = self.fronts.split_off_beyond_ascii(front);
        let rest = others.map(|others| {
            let targets = lexer.classes.beyond_ascii.iter().map(|&class| lexer.step(state, class));
            (*self.alike_beyond_ascii.entry(targets.collect()).or_insert(state), others)
        });
        let mut walk = Walk {
            pushdown,
            trie: context.store.trie(&context.vocabulary.prepared.store, front.trie),
            contents: if front.trie == Place::ROOT.trie { &self.contents.0 } else { &[] },
            followers: self.followers,
            is_exact: self.is_exact,
            shortcuts: &mut self.shortcuts,
            work: context.work,
            lists: Lists::default(),
        };
        walk.work.spend(8 + own.len() / 8);
        self.fronts.branches[own].iter().for_each(|&branch| walk.enter(state, Column::default(), branch));

        let Lists { groups, ends, stops } = walk.lists;
        let groups = groups.into_iter().map(|((group, column), (state, parts))| Group {
            state,
            column,
            tokens: *self
                .pieces
                .entry(key((front.trie, &parts)))
                .or_insert_with(|| piece(&parts, front.trie, context)),
            ends_within_character: self.is_exact && group != state,
        });
        let groups = self.groups.push_all(groups);
        let start = self.sequels.len();
        for (end, mut branches) in ends {
            self.sequels.push(Sequel { end, front: self.fronts.of(front.trie, &mut branches), latest: None });
        }
        let sequels = Span::new(start, self.sequels.len());
        let stops = stops.into_iter().map(|(end, rests)| {
            let (Subtrie { trie: rests, .. }, first) =
                Subtrie::of_exits(context.vocabulary, rests).with_first_bytes();
            let trie = context.store.trie_number(&context.vocabulary.prepared.store, &rests);
            (end, (Place { trie, node: Trie::ROOT }, first))
        });
        Division { groups, sequels, stops: self.stops.push_all(stops), rest }
    }

    pub fn bytes(&self) -> usize {
        let pools = self.groups.bytes()
            + size_of_val(self.sequels.as_slice())
            + self.stops.bytes()
            + self.fronts.branches.bytes();
        pools + self.known.len() * 96 + self.pieces.len() * 48 + self.shortcuts.held_bytes
    }
}

fn piece(
    parts: &[Part],
    trie: u32,
    LexedContext { vocabulary, store, listed, work }: &mut LexedContext,
) -> Piece {
    let (base, words) = (&vocabulary.prepared.store, vocabulary.mask_words());
    let trie = store.trie(base, trie);
    let lists = parts.iter().map(|&(node, is_whole)| {
        let node = trie.node(node);
        &trie.subtree(node)[..if is_whole { node.size() } else { trie.own(node).count() }]
    });
    let (mut count, mut tokens) = (0, Vec::new());
    let is_sparse = lists.clone().all(|entries| {
        count += entries.len();
        count <= Tokens::sparse_limit(words).max(FEW)
    });
    let all = lists.flatten().map(|entry| entry.token);
    work.spend(1 + parts.len() / 4 + if is_sparse { count / 4 } else { words / 4 });
    let tokens = if count <= FEW {
        return Piece::Listed(listed.push_all(all));
    } else if is_sparse {
        tokens.extend(all);
        Tokens::new(&mut tokens, words)
    } else {
        tokens.resize(words, 0);
        all.for_each(|token| allow(&mut tokens, token));
        Tokens::from_mask(tokens)
    };
    Piece::Shared(store.set_number(base, &Arc::new(tokens)))
}
