//! A *share* is what one [core](super::cores) makes of some tokens: those that it takes before its call ends, and
//! the places where the others go on past that end. It is to a call what a split is to a terminal.

use std::sync::Arc;

use maskwright_grammar::{Expr, Pool, Span, with_stack};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Context;
use super::cores::{CoreId, Cores, Label};
use crate::bytes::Bytes;
use crate::masks::agenda::hopeless_tokens;
use crate::masks::store::{Piece, Place};
use crate::masks::tokens::{Tokens, allow, is_allowed};
use crate::vocabulary::cache::key;

/// A share with more listed tokens, or more sets, joins them into one set, which is then quicker to pass on.
const MAX_LISTED: usize = 192;
const MAX_SETS: usize = 3;
/// A set of up to this many words of a mask is copied into the list.
const MAX_COPIED_WORDS: usize = 48;

/// The number of a place. A sorted list of them is a *front*.
pub type Spot = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ShareId(u32);

#[derive(Clone, Copy, Default)]
pub struct Share {
    listed: Span,
    sets: Span,
    /// A list in `fronts`.
    pub exits: Span,
    pub sources: Span,
}

impl Share {
    pub fn has_tokens(&self) -> bool {
        !self.listed.is_empty() || !self.sets.is_empty()
    }
}

/// Where some of a share's tokens end, for a bound on the ending after them.
#[derive(Clone, Copy)]
pub enum Source {
    Terminal {
        terminal: Expr,
        max_tokens: u32,
        then: CoreId,
    },
    Call {
        share: ShareId,
        then: CoreId,
    },
    /// Later in the same call.
    Rest(ShareId),
}

/// A share in the making.
#[derive(Default)]
struct Draft {
    /// Greater than that of every draft that waits for this one.
    serial: u32,
    listed: Vec<u32>,
    sets: SmallVec<[u32; 8]>,
    sources: SmallVec<[Source; 8]>,
    /// Where the call goes on, and how.
    unvisited: Vec<(Spot, CoreId)>,
}

pub struct Shares {
    pub cores: Cores,
    all: Vec<Share>,
    pub sources: Pool<Source>,
    /// Sorted lists of spots.
    pub fronts: Pool<Spot>,
    numbers: Pool<u32>,
    /// Each with its first bytes.
    spots: Vec<(Place, Bytes)>,
    /// `None` for a place with only hopeless tokens.
    spot_numbers: FxHashMap<Place, Option<Spot>>,
    at_spots: FxHashMap<(Spot, CoreId), ShareId>,
    at_fronts: FxHashMap<(Span, CoreId), ShareId>,
    /// By a hash of their tokens: the numbers of the joined sets.
    joined: FxHashMap<u128, u32>,
    hopeless: Vec<u32>,
    /// By token: the last draft that listed it. A draft takes over the tokens of all that begin while it is open.
    listed_by: Vec<u32>,
    drafts: u32,
}

impl Shares {
    const NOTHING: ShareId = ShareId(0);

    pub fn new(context: &mut Context) -> Self {
        let (sources, fronts, numbers, spots, spot_numbers, at_spots, at_fronts, joined) = Default::default();
        Self {
            cores: Cores::new(context.parser),
            all: vec![Share::default()],
            sources,
            fronts,
            numbers,
            spots,
            spot_numbers,
            at_spots,
            at_fronts,
            joined,
            hopeless: hopeless_tokens(context.parser, context.vocabulary),
            listed_by: vec![0; context.vocabulary.size()],
            drafts: 0,
        }
    }

    #[inline]
    pub fn get(&self, id: ShareId) -> Share {
        self.all[id.0 as usize]
    }

    /// Adds the tokens of a share to those of a plan.
    pub fn add_pieces(&self, id: ShareId, pieces: &mut impl Extend<Piece>) {
        let Share { listed, sets, .. } = self.get(id);
        pieces.extend(self.numbers[sets].iter().map(|&number| Piece::Shared(number)));
        pieces.extend((!listed.is_empty()).then_some(Piece::Listed(listed)));
    }

    /// The list of those of `places` that may matter.
    pub fn front(&mut self, context: &mut Context, places: &[(Place, Bytes)]) -> Span {
        let mut spots: SmallVec<[Spot; 8]> =
            places.iter().filter_map(|&place| self.spot(context, place)).collect();
        spots.sort_unstable();
        self.fronts.intern(&spots)
    }

    fn spot(&mut self, context: &mut Context, (place, first): (Place, Bytes)) -> Option<Spot> {
        *self.spot_numbers.entry(place).or_insert_with(|| {
            let hopeful = context.find_token(place, |_, token| !is_allowed(&self.hopeless, token));
            hopeful.then(|| {
                self.spots.push(context.without(place, &self.hopeless).unwrap_or((place, first)));
                self.spots.len() as Spot - 1
            })
        })
    }

    /// The share of `core` in the tokens below all spots of `front`. Its exits include those spots if the call can
    /// end at once.
    #[inline]
    pub fn at_front(&mut self, context: &mut Context, front: Span, core: CoreId) -> ShareId {
        self.at_fronts.get(&(front, core)).copied().unwrap_or_else(|| {
            let mut draft = self.begin();
            draft.unvisited.extend(self.fronts[front].iter().map(|&spot| (spot, core)));
            let share = self.finish(context, draft);
            self.at_fronts.insert((front, core), share);
            share
        })
    }

    #[inline]
    fn at_spot(&mut self, context: &mut Context, spot: Spot, core: CoreId) -> ShareId {
        if !self.cores.get(core).first.overlaps(self.spots[spot as usize].1) {
            return Self::NOTHING;
        }
        self.at_spots.get(&(spot, core)).copied().unwrap_or_else(|| {
            let share = with_stack(|| self.work_out(context, spot, core));
            self.at_spots.insert((spot, core), share);
            share
        })
    }

    /// A call begins with a terminal, and a move takes at least a byte. So no share depends on itself.
    fn work_out(&mut self, context: &mut Context, spot: Spot, core: CoreId) -> ShareId {
        let ((place, first), moves) = (self.spots[spot as usize], self.cores.get(core).moves);
        context.parser.exprs().work.spend(4 + moves.len() / 8);
        let mut draft = self.begin();
        for index in moves.indices() {
            if !self.cores.moves[index].first.overlaps(first) {
                continue;
            }
            let then = self.cores.after(context.parser, index);
            match self.cores.moves[index].label {
                Label::Terminal { terminal, max_tokens } => {
                    let followers = self.cores.borders.after_terminal(terminal);
                    let (inside, exits) = context.split(place, terminal, followers);
                    draft.sources.extend((!inside.is_empty()).then_some(Source::Terminal {
                        terminal,
                        max_tokens,
                        then,
                    }));
                    inside.into_iter().for_each(|piece| self.add_piece(context, &mut draft, piece));
                    draft
                        .unvisited
                        .extend(exits.into_iter().filter_map(|exit| Some((self.spot(context, exit)?, then))));
                }
                Label::Call(rule) => {
                    let start = self.cores.start(context.parser, rule);
                    let share = self.at_spot(context, spot, start);
                    self.add_share(context, &mut draft, share, Source::Call { share, then });
                    draft
                        .unvisited
                        .extend(self.fronts[self.get(share).exits].iter().map(|&exit| (exit, then)));
                }
            }
        }
        self.finish(context, draft)
    }

    fn begin(&mut self) -> Draft {
        self.drafts += 1;
        Draft { serial: self.drafts, ..Draft::default() }
    }

    fn finish(&mut self, context: &mut Context, mut draft: Draft) -> ShareId {
        let mut exits = Vec::new();
        for (spot, core) in std::mem::take(&mut draft.unvisited) {
            let first = self.spots[spot as usize].1;
            let (goes_on, ends) =
                (self.cores.get(core).first.overlaps(first), self.cores.get(core).followers.overlaps(first));
            context.parser.exprs().work.spend(1);
            if (goes_on || ends) && self.is_open(context, &draft, spot) {
                let share = self.at_spot(context, spot, core);
                self.add_share(context, &mut draft, share, Source::Rest(share));
                exits.extend_from_slice(&self.fronts[self.get(share).exits]);
                exits.extend(ends.then_some(spot));
            }
        }
        context.parser.exprs().work.spend(exits.len() / 4);
        exits.sort_unstable();
        exits.dedup();
        exits.retain(|&spot| self.is_open(context, &draft, spot));
        if draft.sources.is_empty() && exits.is_empty() {
            return Self::NOTHING;
        }
        let (listed, sets) = match draft.sources[..] {
            [Source::Rest(only) | Source::Call { share: only, .. }] => {
                (self.get(only).listed, self.get(only).sets)
            }
            _ => self.store_tokens(context, &mut draft),
        };
        let (exits, sources) = (self.fronts.intern(&exits), self.sources.push(&draft.sources));
        self.all.push(Share { listed, sets, exits, sources });
        ShareId(self.all.len() as u32 - 1)
    }

    /// Whether some token below `spot` is not in the draft yet. Without a lexer, most ways to read a token only
    /// repeat what another has shown: ` index` is a name, and also the keyword `in` before the name `dex`.
    fn is_open(&self, context: &mut Context, draft: &Draft, spot: Spot) -> bool {
        context.find_token(self.spots[spot as usize].0, |context, token| {
            !is_allowed(&self.hopeless, token)
                && !draft
                    .sets
                    .iter()
                    .any(|&set| context.splits.shared(context.vocabulary, set).contains(token))
                && self.listed_by[token as usize] < draft.serial
        })
    }

    fn add_share(&mut self, context: &mut Context, draft: &mut Draft, id: ShareId, source: Source) {
        let share = self.get(id);
        if share.has_tokens() {
            draft.sources.push(source);
            self.add_piece(context, draft, Piece::Listed(share.listed));
            self.numbers[share.sets].iter().for_each(|&set| draft.add_set(set));
        }
    }

    fn add_piece(&mut self, context: &mut Context, draft: &mut Draft, piece: Piece) {
        let start = draft.listed.len();
        match piece {
            Piece::Shared(set) => match context.splits.shared(context.vocabulary, set) {
                few @ Tokens::Sparse(sparse) if sparse.words().len() <= MAX_COPIED_WORDS => {
                    few.for_each(|token| draft.listed.push(token))
                }
                _ => draft.add_set(set),
            },
            Piece::Listed(span) => draft.listed.extend_from_slice(context.splits.listed(span)),
        }
        context.parser.exprs().work.spend(1 + (draft.listed.len() - start) / 8);
        draft.listed[start..].iter().for_each(|&token| self.listed_by[token as usize] = draft.serial);
    }

    fn store_tokens(
        &mut self,
        context: &mut Context,
        Draft { listed, sets, .. }: &mut Draft,
    ) -> (Span, Span) {
        let Context { parser, vocabulary, splits } = context;
        if listed.len() <= MAX_LISTED && sets.len() <= MAX_SETS {
            listed.sort_unstable();
            listed.dedup();
            return (splits.add_list(listed), self.numbers.push(sets));
        }
        let mut mask = vec![0; vocabulary.mask_words()];
        parser.exprs().work.spend((4 + sets.len()) * mask.len() / 64);
        sets.iter().for_each(|&set| splits.shared(vocabulary, set).add_to(&mut mask));
        listed.iter().for_each(|&token| allow(&mut mask, token));
        let set = *self.joined.entry(key(&mask)).or_insert_with(|| {
            splits.store.set_number(&vocabulary.prepared.store, &Arc::new(Tokens::from_mask(mask)))
        });
        (Span::default(), self.numbers.push(&[set]))
    }

    pub fn bytes(&self) -> usize {
        let tables = (self.at_spots.len() + self.at_fronts.len() + self.joined.len()) * 32
            + self.spot_numbers.len() * 72
            + size_of_val(self.all.as_slice())
            + 4 * (self.hopeless.len() + self.listed_by.len());
        self.cores.bytes() + self.sources.bytes() + self.fronts.bytes() + self.numbers.bytes() + tables
    }
}

impl Draft {
    fn add_set(&mut self, set: u32) {
        self.sets.extend((!self.sets.contains(&set)).then_some(set));
    }
}
