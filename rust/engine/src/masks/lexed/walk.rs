//! Walks a trie beside the lexer's DFA, to the end of one lexeme.

use maskwright_grammar::pushdown::{Column, Lexer, Pushdown};
use maskwright_grammar::{Work, with_stack};
use rustc_hash::FxHashMap;

use super::contents::{BEYOND_ASCII, MALFORMED, Mix, kind_of};
use super::fronts::{Branch, for_each_branch};
use crate::bytes::Bytes;
use crate::vocabulary::trie::{Entry, Node, Trie};

/// A smaller subtree is walked as quickly as its result is looked up.
const WORTH_KEEPING: usize = 48;
/// A state that does not loop is met again less often, but the tokens after a blank are many.
const ALWAYS_WORTH_KEEPING: usize = 2000;

/// A lexeme, and what the token has done to the column before its end.
pub type End = (u32, Column);

/// The tokens that end at a node, or with `true` also those below it.
pub type Part = (u32, bool);

/// What a walk finds.
#[derive(Default)]
pub struct Lists {
    /// By group and column: one of its states, and the tokens.
    pub groups: FxHashMap<(u32, Column), (u32, Vec<Part>)>,
    pub ends: FxHashMap<End, Vec<Branch>>,
    pub stops: FxHashMap<End, Vec<Entry>>,
}

/// What walks of the vocabulary's own trie keep for each other.
#[derive(Default)]
pub struct Shortcuts {
    /// By state: the kinds of characters that lead back to it, and that end no lexeme.
    unchanged_by: Vec<Option<Mix>>,
    /// By node, state and column. Most tokens soon reach a state that loops, whichever state they began in.
    subtrees: FxHashMap<(u32, u32, Column), Lists>,
    pub held_bytes: usize,
}

pub struct Walk<'a> {
    pub pushdown: &'a Pushdown,
    pub trie: &'a Trie,
    /// By node. Empty but for the vocabulary's own trie.
    pub contents: &'a [Mix],
    pub followers: Bytes,
    /// Whether tokens are grouped by the very state that they end in.
    pub is_exact: bool,
    pub shortcuts: &'a mut Shortcuts,
    pub work: &'a mut Work,
    pub lists: Lists,
}

impl Walk<'_> {
    /// Reads the character of `branch`, and all below it.
    #[inline]
    pub fn enter(&mut self, from: u32, column: Column, branch: Branch) {
        let lexer = &self.pushdown.tables.lexer;
        if branch.lo < branch.hi {
            return self.end_within_character(from, column, branch);
        }
        let state = lexer.step(from, lexer.classes.of(branch.lo));
        if state != Lexer::DEAD {
            self.arrive(state, self.pushdown.column_after(column, branch.lo, state), branch.node);
        }
    }

    fn arrive(&mut self, state: u32, column: Column, index: u32) {
        let node = self.trie.node(index);
        if node.children().is_empty() {
            return self.add(state, column, (index, true));
        }
        let Some(&contents) = self.contents.get(index as usize) else {
            return self.visit(state, column, index);
        };
        let unchanged_by = self.unchanged_by(state);
        if contents & !unchanged_by == 0 {
            self.add(state, column, (index, true));
        } else if node.size() >= if unchanged_by == 0 { ALWAYS_WORTH_KEEPING } else { WORTH_KEEPING } {
            self.take_subtree(state, column, index);
        } else {
            self.visit(state, column, index);
        }
    }

    #[inline]
    fn unchanged_by(&mut self, state: u32) -> Mix {
        if let Some(&Some(known)) = self.shortcuts.unchanged_by.get(state as usize) {
            return known;
        }
        let lexer = &self.pushdown.tables.lexer;
        let changes = |class: u32, character: u32, bytes: Bytes| {
            let mut contexts = lexer.ends[state as usize].iter().map(|&lexeme| lexer.context(lexeme));
            lexer.step(state, class) != state
                || self.pushdown.column_after(Column::default(), character, state) != Column::default()
                || contexts.any(|next| {
                    next.admits[class as usize] || next.may_end_text && self.followers.overlaps(bytes)
                })
        };
        let ascii =
            (0..0x80).filter(|&byte| changes(lexer.classes.of(byte.into()), byte.into(), Bytes::of(&[byte])));
        let mut changed_by = ascii.fold(MALFORMED, |kinds, byte| kinds | kind_of(byte));
        let lead_bytes = Bytes::starting([(0x80, char::MAX.into())]);
        // A token that ends inside a character does not end in the very same state as the others.
        if self.is_exact || lexer.classes.beyond_ascii.iter().any(|&class| changes(class, 0x80, lead_bytes)) {
            changed_by |= BEYOND_ASCII;
        }
        self.shortcuts.unchanged_by.resize(lexer.ends.len(), None);
        *self.shortcuts.unchanged_by[state as usize].insert(!changed_by)
    }

    #[inline(never)]
    fn end_within_character(&mut self, from: u32, column: Column, Branch { node, lo, hi }: Branch) {
        let lexer = &self.pushdown.tables.lexer;
        for state in lexer.classes.within(lo, hi).into_iter().map(|class| lexer.step(from, class)) {
            if state != Lexer::DEAD {
                let column = self.pushdown.column_after(column, lo, state);
                let group = if self.is_exact { !state } else { self.pushdown.group(state) };
                self.lists
                    .groups
                    .entry((group, column))
                    .or_insert_with(|| (state, Vec::new()))
                    .1
                    .push((node, false));
            }
        }
    }

    #[inline(never)]
    fn take_subtree(&mut self, state: u32, column: Column, node: u32) {
        if !self.shortcuts.subtrees.contains_key(&(node, state, column)) {
            let outer = std::mem::take(&mut self.lists);
            self.visit(state, column, node);
            let lists = std::mem::replace(&mut self.lists, outer);
            self.shortcuts.held_bytes += 256 + 12 * lists.len();
            self.shortcuts.subtrees.insert((node, state, column), lists);
        }
        let subtree = &self.shortcuts.subtrees[&(node, state, column)];
        self.work.spend(2 + subtree.len() / 16);
        self.lists.add(subtree);
    }

    #[inline]
    fn add(&mut self, state: u32, column: Column, part: Part) {
        let group = if self.is_exact { state } else { self.pushdown.group(state) };
        self.lists.groups.entry((group, column)).or_insert_with(|| (state, Vec::new())).1.push(part);
    }

    fn visit(&mut self, state: u32, column: Column, index: u32) {
        let (trie, lexer) = (self.trie, &self.pushdown.tables.lexer);
        let node = trie.node(index);
        self.work.spend(node.work_of_a_visit());
        if trie.own(node).next().is_some() {
            self.add(state, column, (index, false));
        }
        let ends = &lexer.ends[state as usize][..];
        if !self.followers.is_empty() {
            for &lexeme in ends.iter().filter(|&&lexeme| lexer.context(lexeme).may_end_text) {
                self.add_stop((lexeme, column), node);
            }
        }
        with_stack(|| {
            for_each_branch(trie, node, &mut |branch| {
                for &lexeme in ends {
                    let admits = |class: u32| lexer.context(lexeme).admits[class as usize];
                    if branch.lo < branch.hi || admits(lexer.classes.of(branch.lo)) {
                        self.lists.ends.entry((lexeme, column)).or_default().push(branch);
                    }
                }
                self.enter(state, column, branch);
            })
        })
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
        for (&key, (state, parts)) in &other.groups {
            self.groups.entry(key).or_insert_with(|| (*state, Vec::new())).1.extend_from_slice(parts);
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

    fn len(&self) -> usize {
        let groups = self.groups.values().map(|group| group.1.len());
        groups.chain(self.ends.values().map(Vec::len)).chain(self.stops.values().map(Vec::len)).sum()
    }
}
