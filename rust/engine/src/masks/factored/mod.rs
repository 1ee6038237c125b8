//! Masks for a grammar in which a token can pass through many terminals, factored so that they need no new walk for
//! each stack.
//!
//! A plain plan follows the tokens through the parser's sets, and holds for one stack. In a programming language
//! that is thousands of visits, and the stack is new at nearly every step. But what a call makes of a token does not
//! depend on who made the call. So each call's [share](shares) of the tokens is worked out once, from the shares of
//! the calls that it makes. A step only hands the exits of each call on the stack down to the one below.
//!
//! Take `call = name "(" sum ")"` in `line = call ";"`, the text `f(1`, and five tokens:
//!
//! ```text
//! tokens              +(    +x)    )     );    ))
//! sum, after `1`      in    )      )     );    ))      its exits
//! call, after sum           in     in    ;     )
//! line, after call                       in    -
//! ```
//!
//! Each row is kept under its exits above and its own position, and serves in every other stack that has them. What
//! a frame and all below it make of some exits is kept too, so a step looks no deeper than its stack is new.
//!
//! | module | job |
//! |---|---|
//! | `cores`, `borders` | the positions in a call, and the bytes that can come next |
//! | `shares` | what a position makes of some tokens |
//! | `bounds` | how long the ending can be after those, for a budget |

mod borders;
mod bounds;
mod cores;
mod shares;

use maskwright_grammar::{Expr, Pool, Span, with_stack};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Origin;
use super::split::Subtrie;
use super::splits::Splits;
use super::store::{Piece, Place};
use super::tokens::is_allowed;
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::parser::{FrameId, Items, Parser, Thread};
use crate::vocabulary::trie::Trie;
use bounds::{Bounds, Pricing};
pub use bounds::{Needs, Price};
use shares::{ShareId, Shares};

/// What shares are worked out with.
pub struct Context<'a> {
    pub parser: &'a mut Parser,
    pub vocabulary: &'a Vocabulary,
    pub splits: &'a mut Splits,
}

type Pieces = SmallVec<[Piece; 2]>;

impl Context<'_> {
    /// The tokens below `place` that stay inside `terminal`, and the exits that can go on with one of `followers`.
    fn split(
        &mut self,
        place: Place,
        terminal: Expr,
        followers: Bytes,
    ) -> (Pieces, SmallVec<[(Place, Bytes); 2]>) {
        let terminal = self.splits.terminal(self.vocabulary, self.parser.exprs(), terminal);
        let (inside, exits) =
            self.splits.of(self.vocabulary, self.parser.exprs(), place, terminal, followers);
        (
            Pieces::from_slice(inside),
            exits.iter().copied().filter(|exit| exit.1.overlaps(followers)).collect(),
        )
    }

    /// If `place` is a terminal's exits, and most of them are among the `hopeless` tokens: a place for the others.
    /// Where terminals can follow each other without end, as the signs in `------` can, each would leave the next
    /// nearly the same exits.
    fn without(&mut self, place: Place, hopeless: &[u32]) -> Option<(Place, Bytes)> {
        let base = &self.vocabulary.prepared.store;
        let trie = self.splits.store.trie(base, place.trie);
        let top = Some(trie.node(place.node)).filter(|top| top.depth == 0 && place != Place::ROOT)?;
        self.parser.exprs().work.spend(top.size() / 16);
        let entries: Vec<_> =
            trie.subtree(top).iter().copied().filter(|entry| !is_allowed(hopeless, entry.token)).collect();
        if 2 * entries.len() > top.size() {
            return None;
        }
        self.parser.exprs().work.spend(4 * entries.len());
        let Subtrie { trie, .. } = Subtrie::of_exits(self.vocabulary, entries);
        let place = Place { trie: self.splits.store.trie_number(base, &trie), node: Trie::ROOT };
        Some((place, trie.first_bytes(trie.node(Trie::ROOT))))
    }

    /// Whether a token that goes on below `place` is `wanted`.
    #[inline]
    fn find_token(&mut self, place: Place, wanted: impl Fn(&Self, u32) -> bool) -> bool {
        let trie = self.splits.store.trie(&self.vocabulary.prepared.store, place.trie);
        let node = trie.node(place.node);
        let entries = &trie.subtree(node)[trie.own(node).count()..];
        let found = entries.iter().position(|entry| wanted(self, entry.token));
        self.parser.form.exprs.work.spend(found.unwrap_or(entries.len()) / 16);
        found.is_some()
    }
}

pub struct Factored {
    shares: Shares,
    /// Sorted lists of shares that have tokens.
    lists: Pool<ShareId>,
    /// By a front and a frame: the shares in those tokens of all that the frame returns to.
    below: FxHashMap<(Span, FrameId), Span>,
    /// The calls of each origin, and its shares.
    origins: FxHashMap<Origin, (Span, Span)>,
    bounds: Bounds,
}

impl Factored {
    /// The form must be written down, since a rule that is made on demand can depend on the text.
    pub fn new(context: &mut Context) -> Self {
        debug_assert!(context.parser.form.is_written_down());
        let (lists, below, origins, bounds) = Default::default();
        Self { shares: Shares::new(context), lists, below, origins, bounds }
    }

    /// The sets whose union is the mask of `origin`.
    pub fn pieces(&mut self, context: &mut Context, origin: Origin) -> SmallVec<[Piece; 16]> {
        let items = match origin {
            Origin::Thread(thread) => context.parser.items_after(thread.scan),
            Origin::Set(set) => context.parser.kernel(set),
        };
        let items = Items::from_slice(items);
        let calls = self.shares.cores.of_items(context.parser, items);
        let mut pieces = SmallVec::new();
        let front = match origin {
            Origin::Thread(thread) => {
                let followers =
                    self.shares.cores.borders.after_terminal(context.parser.scan(thread.scan).terminal);
                let (inside, exits) = context.split(Place::ROOT, thread.rest, followers);
                pieces.extend(inside);
                self.shares.front(context, &exits)
            }
            Origin::Set(_) => self.shares.front(context, &[(Place::ROOT, Bytes::ALL)]),
        };
        let list = self.through(context, front, calls);
        self.origins.insert(origin, (calls, list));
        self.lists[list].iter().for_each(|&share| self.shares.add_pieces(share, &mut pieces));
        pieces.sort_unstable();
        pieces.dedup();
        pieces
    }

    /// The shares in the tokens of `front` of each of `calls`, and of all that it returns to.
    fn through(&mut self, context: &mut Context, front: Span, calls: Span) -> Span {
        let mut list = SmallVec::<[ShareId; 64]>::new();
        for index in calls.indices().filter(|_| !front.is_empty()) {
            context.parser.exprs().work.spend(2);
            let (core, frame) = self.shares.cores.calls[index];
            let id = self.shares.at_front(context, front, core);
            let share = self.shares.get(id);
            list.extend(share.has_tokens().then_some(id));
            if !share.exits.is_empty() {
                let below = self.below.get(&(share.exits, frame)).copied().unwrap_or_else(|| {
                    let returns = self.shares.cores.of_returns(context.parser, frame);
                    let below = with_stack(|| self.through(context, share.exits, returns));
                    *self.below.entry((share.exits, frame)).or_insert(below)
                });
                list.extend_from_slice(&self.lists[below]);
            }
        }
        context.parser.exprs().work.spend(list.len() / 4);
        list.sort_unstable();
        list.dedup();
        self.lists.intern(&list)
    }

    /// What the tokens of `origin` can call for. `None` if its [pieces](Self::pieces) are not from here.
    pub fn needs(&mut self, context: &mut Context, origin: Origin, price: Price) -> Option<Needs> {
        let &(calls, list) = self.origins.get(&origin)?;
        let mut pricing = Pricing { bounds: &mut self.bounds, shares: &mut self.shares, context, price };
        let (least, most) = pricing.calls(calls);
        let needs = self.lists[list].iter().fold(Needs::NONE, |needs, &share| needs.or(pricing.share(share)));
        let Origin::Thread(Thread { rest, scan, .. }) = origin else { return Some(needs.and_then(most)) };
        let scan = *pricing.context.parser.scan(scan);
        Some(needs.and_then(most).or(pricing.terminal(scan.terminal, rest, scan.max_tokens).and_then(least)))
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.shares.bytes()
            + self.lists.bytes()
            + (self.below.len() + self.origins.len()) * 48
            + self.bounds.bytes()
    }
}
