//! Finds one grammar's splits: among the vocabulary's prepared ones, its own earlier ones, or anew.

use maskwright_grammar::{Expr, Exprs, Memo, Pool, Span, UNBOUNDED, Words};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::lexed::{Found, Lexed, LexedContext};
use super::split::Request;
use super::store::{Answer, Piece, Place, Store};
use super::tokens::{Tokens, allow};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::vocabulary::trie::Trie;

type Pieces = SmallVec<[Piece; 2]>;
type Exits = SmallVec<[(Place, Bytes); 2]>;

/// A terminal, with what is worked out for it once.
#[derive(Clone, Copy)]
pub struct Terminal {
    expr: Expr,
    /// The first bytes of the loops that it can end in.
    pub looping: Bytes,
    /// Its name among the vocabulary's prepared splits.
    prepared: Option<Expr>,
    is_pushdown: bool,
}

/// Which exits of a terminal a split has. A name that runs into keywords has other followers at each use.
#[derive(Clone, Copy)]
enum Sought {
    OutsideLoops,
    None,
    AsAtFirst,
    AllOfAscii,
    All,
}

pub struct Splits {
    pub(super) store: Store,
    listed: Pool<u32>,
    terminals: Memo<Expr, Terminal>,
    /// By a terminal: the first followers that were seen to overlap its trailing loops.
    overlaps: FxHashMap<Expr, Bytes>,
    lexed: Lexed,
    /// By a pushdown's state: the most bytes that finish its text after any token that it has been asked about.
    bounds: FxHashMap<Expr, u32>,
}

impl Splits {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let mut store = Store::for_a_grammar();
        store.trie_number(&vocabulary.prepared.store, &vocabulary.trie);
        let (listed, terminals) = (Pool::with_capacity(128, 0), Memo::with_capacity(28));
        let (overlaps, lexed, bounds) = Default::default();
        Self { store, listed, terminals, overlaps, lexed, bounds }
    }

    #[inline]
    pub fn shared<'a>(&'a self, vocabulary: &'a Vocabulary, number: u32) -> &'a Tokens {
        self.store.set(&vocabulary.prepared.store, number)
    }

    #[inline]
    pub fn listed(&self, span: Span) -> &[u32] {
        &self.listed[span]
    }

    pub fn add_list(&mut self, tokens: &[u32]) -> Span {
        self.listed.push(tokens)
    }

    /// An upper bound on the bytes that finish `rest`, after any token that has been found to end inside it.
    pub fn completion_bound(&self, exprs: &mut Exprs, rest: Expr) -> u32 {
        let general = exprs.completion_bound(rest);
        self.bounds.get(&rest).filter(|_| general < UNBOUNDED).map_or(general, |&own| own.min(general))
    }

    #[inline]
    pub fn terminal(&mut self, vocabulary: &Vocabulary, exprs: &mut Exprs, expr: Expr) -> Terminal {
        if exprs.as_words(expr).is_some() {
            return Terminal { expr, looping: Bytes::NONE, prepared: None, is_pushdown: false };
        }
        if exprs.as_pushdown(expr).is_some() {
            return Terminal { expr, looping: Bytes::ALL, prepared: None, is_pushdown: true };
        }
        let expr =
            exprs.without_distant_exclusions(expr, |byte| vocabulary.joins(byte, b'"')).unwrap_or(expr);
        self.terminals.get_or_insert_with(expr, || {
            if !exprs.has_exclusions(expr)
                && let Some(&(name, looping)) = vocabulary.prepared.terminals.get(&exprs.fingerprint(expr))
            {
                return Terminal { expr, looping, prepared: Some(name), is_pushdown: false };
            }
            let looping = Bytes::starting(exprs.trailing_loop_characters(expr).ranges().iter().copied());
            Terminal { expr, looping, prepared: None, is_pushdown: false }
        })
    }

    /// How `terminal` divides the tokens below `place`. Of the exits that begin as its trailing loop goes on,
    /// only those that begin with one of `followers` are sure to be found.
    #[inline]
    pub fn of<'a>(
        &'a mut self,
        vocabulary: &'a Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        terminal: Terminal,
        followers: Bytes,
    ) -> Answer<'a> {
        if let Some(answer) = prepared(vocabulary, place, terminal, followers) {
            return answer;
        }
        if terminal.is_pushdown {
            let found = self.of_pushdown(vocabulary, exprs, (place, followers), terminal.expr, false);
            return found.map_or((&[], &[]), |found| (&found.inside, &found.exits));
        }
        let (sought, followers) = self.exits_to_seek(terminal, followers);
        let question = (place, terminal.expr, sought as u32);
        let spans = self.store.find(question).unwrap_or_else(|| {
            let (inside, exits) = match exprs.as_words(terminal.expr) {
                Some(words) => {
                    let trie = self.store.trie(&vocabulary.prepared.store, place.trie);
                    let (inside, exits) = descend(trie, place, words);
                    exprs.work.spend(1 + inside.len() + exits.len());
                    let piece = (!inside.is_empty()).then(|| Piece::Listed(self.listed.push(&inside)));
                    (Pieces::from_slice(piece.as_slice()), exits)
                }
                None => self.borrow(vocabulary, exprs, place, terminal.expr, followers),
            };
            self.store.add(question, (&inside, &exits))
        });
        self.store.answer(spans)
    }

    /// A few more exits than those that begin with one of `followers`, so that the answer serves again.
    #[inline]
    fn exits_to_seek(
        &mut self,
        Terminal { expr, looping, .. }: Terminal,
        followers: Bytes,
    ) -> (Sought, Bytes) {
        if !followers.overlaps(looping) {
            let is_last = followers.is_empty() && !looping.is_empty();
            return if is_last { (Sought::None, followers) } else { (Sought::OutsideLoops, !looping) };
        }
        let first = *self.overlaps.entry(expr).or_insert(followers) | !looping;
        let all = first | Bytes::starting([(0, 0x7F)]);
        if !followers.overlaps(!first) {
            (Sought::AsAtFirst, first)
        } else if !followers.overlaps(!all) {
            (Sought::AllOfAscii, all)
        } else {
            (Sought::All, Bytes::ALL)
        }
    }

    /// `None` if `expr` is no state of a pushdown. What is found is not kept, since it holds for one stack only.
    #[inline(never)]
    pub fn of_pushdown(
        &mut self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        tokens: (Place, Bytes),
        expr: Expr,
        wants_classes: bool,
    ) -> Option<&Found> {
        let (pushdown, state, work) = exprs.as_pushdown(expr)?;
        let context =
            &mut LexedContext { vocabulary, store: &mut self.store, listed: &mut self.listed, work };
        let found = self.lexed.find((pushdown, state), tokens, wants_classes, context);
        let bound = self.bounds.entry(expr).or_default();
        *bound = found.bound.max(*bound);
        Some(found)
    }

    pub fn add_to(&self, vocabulary: &Vocabulary, piece: Piece, mask: &mut [u32]) {
        match piece {
            Piece::Shared(index) => self.shared(vocabulary, index).add_to(mask),
            Piece::Listed(span) => self.listed(span).iter().for_each(|&token| allow(mask, token)),
        }
    }

    pub fn list(&self, vocabulary: &Vocabulary, piece: Piece, tokens: &mut Vec<u32>) {
        match piece {
            Piece::Shared(index) => self.shared(vocabulary, index).for_each(|token| tokens.push(token)),
            Piece::Listed(span) => tokens.extend_from_slice(self.listed(span)),
        }
    }

    fn borrow(
        &mut self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        terminal: Expr,
        followers: Bytes,
    ) -> (Pieces, Exits) {
        // Exclusions only change where a terminal can end, and few vocabularies have tokens that run past a number.
        if let Some(simpler) = exprs.without_exclusions(terminal)
            && let simpler = self.terminal(vocabulary, exprs, simpler)
            && let (inside, []) = self.of(vocabulary, exprs, place, simpler, followers)
        {
            return (Pieces::from_slice(inside), Exits::new());
        }
        let base = &vocabulary.prepared.store;
        let request =
            Request::new(vocabulary, exprs, self.store.trie(base, place.trie), place.node, terminal);
        if let Some(simpler) = request.simpler_terminal().filter(|&simpler| simpler != terminal)
            && let simpler = self.terminal(vocabulary, exprs, simpler)
            && let Some((inside, exits)) = prepared(vocabulary, place, simpler, followers)
        {
            return (Pieces::from_slice(inside), Exits::from_slice(exits));
        }
        let split = request.split(vocabulary, exprs, self.store.trie(base, place.trie), followers);
        let inside = split.inside.iter().map(|tokens| Piece::Shared(self.store.set_number(base, tokens)));
        let inside = inside.collect();
        let exits = split.exits.iter().map(|(exit, first)| {
            (Place { trie: self.store.trie_number(base, &exit.trie), node: exit.node }, *first)
        });
        (inside, exits.collect())
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.store.bytes()
            + (self.terminals.len() + self.bounds.len()) * 64
            + self.listed.bytes()
            + self.lexed.bytes()
    }
}

#[inline]
fn prepared(
    vocabulary: &Vocabulary,
    place: Place,
    terminal: Terminal,
    followers: Bytes,
) -> Option<Answer<'_>> {
    let name = terminal.prepared.filter(|_| !followers.overlaps(terminal.looping))?;
    let store = &vocabulary.prepared.store;
    store.find((place, name, Sought::OutsideLoops as u32)).map(|spans| store.answer(spans))
}

/// Words are rarely shared between grammars, and following them down the trie is as quick as a look-up.
fn descend(trie: &Trie, place: Place, words: Words) -> (SmallVec<[u32; 32]>, Exits) {
    let (mut inside, mut exits) = (SmallVec::new(), Exits::new());
    let mut unvisited: SmallVec<[_; 8]> = smallvec![(trie.node(place.node), words)];
    while let Some((parent, words)) = unvisited.pop() {
        for (byte, rest) in words.branches() {
            let Some(index) = trie.child(parent, byte) else { continue };
            let node = trie.node(index);
            trie.own(node).for_each(|token| inside.push(token));
            if !node.children().is_empty() {
                if rest.has_empty_word() {
                    exits.push((Place { node: index, ..place }, Bytes::of(trie.labels(node))));
                }
                unvisited.push((node, rest));
            }
        }
    }
    (inside, exits)
}
