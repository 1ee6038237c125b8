//! Finds one grammar's splits: among the vocabulary's prepared ones, its own earlier ones, or anew.

use maskwright_grammar::{Column, Expr, Exprs, Pool, Span, UNBOUNDED};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lexed::{Found, Lexed, LexedContext};
use super::prepare::Name;
use super::split::Request;
use super::store::{Answer, Exits, Piece, Place, Store};
use super::tokens::{Tokens, allow};
use super::words::{descend, follow};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{Parser, Thread};

type Pieces = SmallVec<[Piece; 2]>;

/// A terminal, with what is worked out for it once.
#[derive(Clone, Copy)]
pub struct Terminal {
    expr: Expr,
    kind: Kind,
    /// The index in [`Splits::loops`] of the first bytes of the loops that it can end in.
    loops: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// With its name among the vocabulary's prepared splits.
    Prepared(Name),
    Pushdown,
    Other,
}

const NO_LOOPS: u32 = 0;
const ALL_LOOPS: u32 = 1;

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
    terminals: Column<Terminal>,
    loops: Vec<Bytes>,
    /// The answer for a single word is not kept. Its exit is mostly the last one again, that past a quote.
    word_piece: Option<Piece>,
    word_exit: Option<(Place, Bytes)>,
    /// By a terminal: the first followers that were seen to overlap its trailing loops.
    overlaps: FxHashMap<Expr, Bytes>,
    lexed: Lexed,
    /// By a pushdown's state: the most bytes that finish its text after any token that it has been asked about.
    bounds: FxHashMap<Expr, u32>,
}

maskwright_grammar::prefetch_fields!(Splits: store, listed, terminals, loops);

impl Splits {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let mut store = Store::for_a_grammar();
        store.trie_number(&vocabulary.prepared.store, &vocabulary.trie);
        let (listed, loops) = (Pool::with_capacity(256, 0), vec![Bytes::NONE, Bytes::ALL]);
        let (terminals, word_piece, word_exit, overlaps, lexed, bounds) = Default::default();
        Self { store, listed, terminals, loops, word_piece, word_exit, overlaps, lexed, bounds }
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
            return Terminal { expr, kind: Kind::Other, loops: NO_LOOPS };
        }
        self.terminals.get(expr.index()).unwrap_or_else(|| self.new_terminal(vocabulary, exprs, expr))
    }

    #[inline(never)]
    fn new_terminal(&mut self, vocabulary: &Vocabulary, exprs: &mut Exprs, expr: Expr) -> Terminal {
        if exprs.as_pushdown(expr).is_some() {
            return Terminal { expr, kind: Kind::Pushdown, loops: ALL_LOOPS };
        }
        let simpler = exprs
            .without_distant_exclusions(expr, |byte| vocabulary.joins(byte, b'"'))
            .or_else(|| exprs.as_plain_string(expr, vocabulary.max_token_len));
        if let Some(simpler) = simpler {
            let terminal = self.terminal(vocabulary, exprs, simpler);
            return self.terminals.set(expr.index(), terminal);
        }
        let (kind, loops) = if !exprs.has_exclusions(expr)
            && let Some((name, loops)) = vocabulary.prepared.terminal(exprs.fingerprint(expr))
        {
            (Kind::Prepared(name), loops)
        } else {
            (Kind::Other, Bytes::starting(exprs.trailing_loop_characters(expr).ranges().iter().copied()))
        };
        self.loops.extend((!loops.is_empty()).then_some(loops));
        let loops = if loops.is_empty() { NO_LOOPS } else { self.loops.len() as u32 - 1 };
        self.terminals.set(expr.index(), Terminal { expr, kind, loops })
    }

    /// The first bytes of the loops that `terminal` can end in.
    #[inline]
    pub fn looping(&self, terminal: Terminal) -> Bytes {
        self.loops[terminal.loops as usize]
    }

    /// How the terminal of `thread` divides the tokens below `place`, with the exits that could go on after it.
    #[inline]
    pub fn of_thread<'a>(
        &'a mut self,
        parser: &mut Parser,
        vocabulary: &'a Vocabulary,
        place: Place,
        thread: Thread,
    ) -> Answer<'a> {
        if let Some(words) = parser.form.exprs.as_words(thread.rest)
            && let Some(word) = words.only()
            // Most keys are asked about once, but an optional one is on offer at the root again and again.
            && (place != Place::ROOT || thread.rest != parser.scan(thread.scan).terminal)
            && !parser.form.is_written_down()
        {
            let trie = self.store.trie(&vocabulary.prepared.store, place.trie);
            let (inside, exit) = follow(trie, place, word, &mut self.listed);
            parser.exprs().work.spend(1 + inside.len());
            self.word_piece = (!inside.is_empty()).then_some(Piece::Listed(inside));
            let Some(exit) = exit else { return (self.word_piece.as_slice(), &[]) };
            if self.word_exit.is_none_or(|last| last.0 != exit) {
                self.word_exit = Some((exit, trie.first_bytes(trie.node(exit.node))));
            }
            return (self.word_piece.as_slice(), self.word_exit.as_slice());
        }
        let terminal = self.terminal(vocabulary, parser.exprs(), thread.rest);
        // A terminal that ends in a loop can end at nearly any byte, and most such exits lead nowhere.
        let mut followers = Bytes::ALL;
        if terminal.loops != NO_LOOPS {
            let after = parser.after(thread.scan);
            followers = parser.set(after).first;
        }
        self.of(vocabulary, parser.exprs(), place, terminal, followers)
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
        match self.prepared(vocabulary, place, terminal, followers) {
            Some(answer) => answer,
            None => self.of_unprepared(vocabulary, exprs, place, terminal, followers),
        }
    }

    #[inline]
    fn prepared<'a>(
        &self,
        vocabulary: &'a Vocabulary,
        place: Place,
        terminal: Terminal,
        followers: Bytes,
    ) -> Option<Answer<'a>> {
        let Kind::Prepared(name) = terminal.kind else { return None };
        if terminal.loops != NO_LOOPS && followers.overlaps(self.looping(terminal)) {
            return None;
        }
        vocabulary.prepared.answer(place, name)
    }

    #[inline(never)]
    fn of_unprepared<'a>(
        &'a mut self,
        vocabulary: &'a Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        terminal: Terminal,
        followers: Bytes,
    ) -> Answer<'a> {
        if terminal.kind == Kind::Pushdown {
            let found = self.of_pushdown(vocabulary, exprs, (place, followers), terminal.expr, false);
            return found.map_or((&[], &[]), |found| (&found.inside, &found.exits));
        }
        let (sought, followers) = match terminal.loops {
            NO_LOOPS => (Sought::OutsideLoops, Bytes::ALL),
            _ => self.exits_to_seek(terminal, followers),
        };
        let question = (place, terminal.expr, sought as u32);
        let spans = self.store.find(question).unwrap_or_else(|| {
            let Some(words) = exprs.as_words(terminal.expr) else {
                let (inside, exits) = self.borrow(vocabulary, exprs, place, terminal, followers);
                return self.store.add(question, (&inside, &exits));
            };
            let trie = self.store.trie(&vocabulary.prepared.store, place.trie);
            let (inside, exits) = descend(trie, place, words, &mut self.listed);
            exprs.work.spend(1 + inside.len() + exits.len());
            let piece = (!inside.is_empty()).then_some(Piece::Listed(inside));
            self.store.add(question, (piece.as_slice(), &exits))
        });
        self.store.answer(spans)
    }

    /// A few more exits than those that begin with one of `followers`, so that the answer serves again.
    #[inline(never)]
    fn exits_to_seek(&mut self, terminal: Terminal, followers: Bytes) -> (Sought, Bytes) {
        let (expr, looping) = (terminal.expr, self.looping(terminal));
        if !followers.overlaps(looping) {
            return if followers.is_empty() {
                (Sought::None, followers)
            } else {
                (Sought::OutsideLoops, !looping)
            };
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

    #[inline(never)]
    fn borrow(
        &mut self,
        vocabulary: &Vocabulary,
        exprs: &mut Exprs,
        place: Place,
        Terminal { expr: terminal, kind, .. }: Terminal,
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
        let request = match kind {
            // Grammars share it as it is.
            Kind::Prepared(_) => Request::unreduced(place.node, terminal),
            _ => Request::new(vocabulary, exprs, self.store.trie(base, place.trie), place.node, terminal),
        };
        if let Some(simpler) = request.simpler_terminal().filter(|&simpler| simpler != terminal)
            && let simpler = self.terminal(vocabulary, exprs, simpler)
            && let Some((inside, exits)) = self.prepared(vocabulary, place, simpler, followers)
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
            + self.terminals.bytes()
            + (self.loops.len() + self.bounds.len()) * 64
            + self.listed.bytes()
            + self.lexed.bytes()
    }
}
