//! How one state of a lexer divides the tokens of a [`Front`]. No stack comes into this.

use std::collections::hash_map;
use std::sync::Arc;

use maskwright_grammar::pushdown::{Column, Lexer, Pushdown};
use maskwright_grammar::{Work, with_stack};
use rustc_hash::FxHashMap;

use super::Means;
use super::fronts::{Branch, Front, Fronts, for_each_branch};
use crate::bytes::Bytes;
use crate::masks::store::Place;
use crate::masks::tokens::Tokens;
use crate::vocabulary::cache::key;
use crate::vocabulary::trie::{Entry, Node, Trie};

/// Up to this many tokens are quicker to copy than to keep as a set of their own.
const FEW: usize = 24;
/// A smaller subtree is walked as quickly as its result is looked up.
const WORTH_KEEPING: usize = 12;

/// A lexeme, and what the token has done to the column before its end.
pub type End = (u32, Column);

pub enum Members {
    Few(Vec<u32>),
    /// The number of a set in the store.
    Many(u32),
}

/// Tokens that end inside the lexeme, in `state` or in another of its [group](Pushdown::group).
pub struct Group {
    pub state: u32,
    pub column: Column,
    pub members: Members,
}

pub struct Division {
    pub groups: Vec<Group>,
    /// Where tokens go on with another lexeme.
    pub ends: Vec<(End, Front)>,
    /// Where they go on with what follows the pushdown's text.
    pub stops: Vec<(End, (Place, Bytes))>,
}

/// A division in the making.
#[derive(Default)]
struct Lists {
    /// By group and column: one of its states, and the tokens.
    groups: FxHashMap<(u32, Column), (u32, Vec<u32>)>,
    ends: FxHashMap<End, Vec<Branch>>,
    stops: FxHashMap<End, Vec<Entry>>,
}

/// By trie, node, state and column.
type Subtrees = FxHashMap<(u32, u32, u32, Column), Lists>;

pub struct Divisions {
    pub fronts: Fronts,
    followers: Bytes,
    known: FxHashMap<(u32, Front), Division>,
    /// Most tokens soon reach a state that loops, such as that of a name, whichever state they began in.
    subtrees: Subtrees,
    held_bytes: usize,
}

impl Divisions {
    pub fn new(followers: Bytes) -> Self {
        let (fronts, known, subtrees) = Default::default();
        Self { fronts, followers, known, subtrees, held_bytes: 0 }
    }

    #[inline]
    pub fn of(&mut self, pushdown: &Pushdown, state: u32, front: Front, means: &mut Means) -> &Division {
        let new = match self.known.entry((state, front)) {
            hash_map::Entry::Occupied(known) => return known.into_mut(),
            hash_map::Entry::Vacant(new) => new,
        };
        let mut walk = Walk {
            pushdown,
            trie: means.store.trie(&means.vocabulary.prepared.store, front.trie),
            trie_number: front.trie,
            followers: self.followers,
            subtrees: Some(&mut self.subtrees),
            held_bytes: &mut self.held_bytes,
            work: means.work,
            lists: Lists::default(),
        };
        walk.work.spend(8 + front.branches.len() / 8);
        self.fronts.branches[front.branches]
            .iter()
            .for_each(|&branch| walk.enter(state, Column::default(), branch));
        let division = walk.lists.finish(front.trie, &mut self.fronts, means);
        self.held_bytes += 128 + 96 * (division.groups.len() + division.ends.len());
        new.insert(division)
    }

    pub fn bytes(&self) -> usize {
        self.held_bytes + self.fronts.branches.bytes()
    }
}

struct Walk<'a> {
    pushdown: &'a Pushdown,
    trie: &'a Trie,
    trie_number: u32,
    followers: Bytes,
    /// `None` inside a subtree that is being kept.
    subtrees: Option<&'a mut Subtrees>,
    held_bytes: &'a mut usize,
    work: &'a mut Work,
    lists: Lists,
}

impl Walk<'_> {
    /// Reads the character of `branch`, and all below it.
    #[inline]
    fn enter(&mut self, from: u32, column: Column, branch: Branch) {
        let lexer = &self.pushdown.tables.lexer;
        if branch.lo < branch.hi {
            return self.end_within_character(from, column, branch);
        }
        let class = lexer.classes.of(branch.lo);
        let state = lexer.step(from, class);
        if state == Lexer::DEAD {
            return;
        }
        let (node, column) =
            (self.trie.node(branch.node), self.pushdown.column_after(column, branch.lo, state));
        if self.subtrees.is_some() && node.size() >= WORTH_KEEPING && lexer.step(state, class) == state {
            self.take_subtree(state, column, branch.node);
        } else {
            self.visit(state, column, node);
        }
    }

    #[inline(never)]
    fn end_within_character(&mut self, from: u32, column: Column, Branch { node, lo, hi }: Branch) {
        let lexer = &self.pushdown.tables.lexer;
        for state in lexer.classes.within(lo, hi).into_iter().map(|class| lexer.step(from, class)) {
            if state != Lexer::DEAD {
                self.add_own(state, self.pushdown.column_after(column, lo, state), self.trie.node(node));
            }
        }
    }

    #[inline(never)]
    fn take_subtree(&mut self, state: u32, column: Column, node: u32) {
        let Some(subtrees) = self.subtrees.take() else { return };
        let subtree = subtrees.entry((self.trie_number, node, state, column)).or_insert_with(|| {
            let outer = std::mem::take(&mut self.lists);
            self.visit(state, column, self.trie.node(node));
            *self.held_bytes += 256 + 6 * self.trie.node(node).size();
            std::mem::replace(&mut self.lists, outer)
        });
        self.work.spend(2 + self.trie.node(node).size() / 32);
        self.lists.add(subtree);
        self.subtrees = Some(subtrees);
    }

    #[inline]
    fn add_own(&mut self, state: u32, column: Column, node: Node) {
        for token in self.trie.own(node) {
            let group = self.lists.groups.entry((self.pushdown.group(state), column));
            group.or_insert_with(|| (state, Vec::new())).1.push(token);
        }
    }

    fn visit(&mut self, state: u32, column: Column, node: Node) {
        self.add_own(state, column, node);
        if node.children().is_empty() || !self.work.spend(1) {
            return;
        }
        let (trie, lexer) = (self.trie, &self.pushdown.tables.lexer);
        let ends = &lexer.ends[state as usize][..];
        if !self.followers.is_empty() {
            for &lexeme in ends.iter().filter(|&&lexeme| lexer.context(lexeme).may_end_text) {
                self.add_stop((lexeme, column), node);
            }
        }
        let mut go_on = || {
            for_each_branch(trie, node, &mut |branch| {
                for &lexeme in ends {
                    if branch.lo < branch.hi
                        || lexer.context(lexeme).admits[lexer.classes.of(branch.lo) as usize]
                    {
                        self.lists.ends.entry((lexeme, column)).or_default().push(branch);
                    }
                }
                self.enter(state, column, branch);
            })
        };
        // A look at the stack costs as much as a visit, and only a rare token is long enough to need it.
        if node.depth < 64 { go_on() } else { with_stack(go_on) }
    }

    fn add_stop(&mut self, end: End, node: Node) {
        for (_, child) in self.trie.children(node).filter(|child| self.followers.contains(child.0)) {
            let entries = self.trie.subtree(self.trie.node(child));
            self.work.spend(entries.len());
            let rests =
                entries.iter().map(|entry| Entry { len: entry.len - u32::from(node.depth), ..*entry });
            self.lists.stops.entry(end).or_default().extend(rests);
        }
    }
}

impl Lists {
    fn add(&mut self, other: &Self) {
        for (&key, (state, tokens)) in &other.groups {
            self.groups.entry(key).or_insert_with(|| (*state, Vec::new())).1.extend_from_slice(tokens);
        }
        other
            .ends
            .iter()
            .for_each(|(&end, branches)| self.ends.entry(end).or_default().extend_from_slice(branches));
        other
            .stops
            .iter()
            .for_each(|(&end, rests)| self.stops.entry(end).or_default().extend_from_slice(rests));
    }

    fn finish(self, trie: u32, fronts: &mut Fronts, Means { vocabulary, store, .. }: &mut Means) -> Division {
        let base = &vocabulary.prepared.store;
        let groups = self.groups.into_iter().map(|((_, column), (state, mut tokens))| {
            let members = if tokens.len() <= FEW {
                Members::Few(tokens)
            } else {
                Members::Many(
                    store.set_number(base, &Arc::new(Tokens::new(&mut tokens, vocabulary.mask_words()))),
                )
            };
            Group { state, column, members }
        });
        let groups = groups.collect();
        let ends = self
            .ends
            .into_iter()
            .map(|(end, all)| (end, Front { trie, branches: fronts.branches.intern(&all) }));
        let stops = self.stops.into_iter().map(|(end, mut rests)| {
            rests.sort_unstable();
            let rests = vocabulary.cached_trie(key(("exits", &rests)), 0, || rests);
            let first = Bytes::of(rests.labels(rests.node(Trie::ROOT)));
            (end, (Place { trie: store.trie_number(base, &rests), node: Trie::ROOT }, first))
        });
        Division { groups, ends: ends.collect(), stops: stops.collect() }
    }
}
