//! Masks that are narrower than the grammar's, so that the text can always be finished.
//!
//! Three things can narrow a mask: bytes that the vocabulary lacks, a terminal's limit in tokens, and the
//! matcher's budget. A [bound](super::bounds) mostly shows that none of them bites. Where it does not, the
//! tokens that end in each thread are taken in [classes](Completions), and each class gets one
//! [verdict](super::verdicts). The matcher also keeps an ending in hand, whose first token is always allowed,
//! so no mask is empty.

use std::sync::Arc;

use maskwright_grammar::{Column, Expr, Memo, UNBOUNDED};
use rustc_hash::FxHashMap;

use super::Session;
use super::bounds::StepBound;
use super::verdicts::Verdict;
use crate::ending::{Cheapest, Completions, Cost, Ending, EndingContext, Fewest, Speller};
use crate::history::History;
use crate::masks::successors::Successor;
use crate::masks::tokens::{Tokens, allow, forbid, is_allowed};
use crate::masks::{Class, Origin, Place, Reach};
use crate::parser::{State, Thread};

/// A token that ends a terminal can merge with what follows, which may save this many tokens of the ending.
const SAVED_BY_A_MERGE: i64 = 1;

#[derive(Default)]
pub struct Steering {
    pub cheapest: Cheapest,
    pub fewest: Fewest,
    pub speller: Speller,
    /// By origin, and by whether its ending was asked for.
    pub step_bounds: Memo<(Origin, bool), StepBound>,
    /// By plan: the same, [in bytes](super::roomy).
    pub rough_bounds: Column<u32>,
    /// By scan: that bound on what follows its terminal.
    pub rough_costs: Column<Cost>,
    pub endings: FxHashMap<State, Option<Arc<[u32]>>>,
    completions: FxHashMap<(Place, Expr), Arc<Completions>>,
    /// What the endings and the completions hold.
    pub held_bytes: usize,
}

impl Steering {
    pub fn new(context: EndingContext) -> Self {
        let EndingContext { parser, vocabulary, named_tokens } = context;
        let mut token_sets = 0..parser.form.token_sets.len() as u32;
        let mut steering = Self::default();
        steering.cheapest.all_rules_end = vocabulary.coverage.is_none()
            || token_sets.all(|set| named_tokens.example(set).is_some()) && parser.form.is_writable();
        steering.cheapest.repeats_text = parser.form.repeats_text();
        steering
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let tables = self.step_bounds.len() * 64
            + self.rough_bounds.bytes()
            + self.rough_costs.bytes()
            + self.endings.len() * 128
            + self.held_bytes;
        self.cheapest.bytes() + self.fewest.bytes() + self.speller.bytes() + tables
    }
}

/// The mask of a step that needs steering. `accept` goes by it too, so the two always agree.
pub struct Steered {
    pub mask: Box<[u32]>,
    /// The budget has taken some token out.
    pub is_cut_by_budget: bool,
}

/// A steered mask in the making.
pub struct Sieve {
    pub mask: Box<[u32]>,
    /// Tokens that are to be tried one by one.
    pub undecided: Vec<u32>,
}

impl Sieve {
    fn put_off(&mut self, tokens: &Tokens) {
        tokens.for_each(|token| self.undecided.push(token));
    }
}

impl Session {
    pub(super) fn context(&mut self) -> (EndingContext<'_>, &mut Steering) {
        let Self { parser, vocabulary, named_tokens, steering, .. } = self;
        (EndingContext { parser, vocabulary, named_tokens }, steering)
    }

    /// The text tokens and named tokens that may follow `history`.
    #[inline(never)]
    pub(super) fn steered(&mut self, history: &History) -> Arc<Steered> {
        let work_out = || {
            let mut mask = self.fitting_tokens(history);
            if let Some(token) = self.current_ending(history).and_then(|ending| ending.first()) {
                allow(&mut mask, token);
            }
            let is_cut_by_budget = history.room().is_some() && !history.position().steered && {
                let unbudgeted = history.without_budget();
                let mut plain = vec![0; mask.len()];
                self.fill_text(&unbudgeted, &mut plain);
                history.vocabulary().eos().iter().for_each(|&eos| forbid(&mut plain, eos));
                plain.iter().zip(&mask).fold(0, |cut, (plain, kept)| cut | plain & !kept) != 0
            };
            Arc::new(Steered { mask, is_cut_by_budget })
        };
        history.steered.get_or_init(work_out).clone()
    }

    fn fitting_tokens(&mut self, history: &History) -> Box<[u32]> {
        let (state, room) = (&history.position().state, history.room());
        let mut sieve = Sieve {
            mask: vec![0; history.vocabulary().mask_words()].into_boxed_slice(),
            undecided: Vec::new(),
        };
        match self.reaches_of(state).filter(|_| self.steering.cheapest.all_rules_end) {
            Some(reaches) => {
                for reach in reaches {
                    self.apart(|session| session.add_fitting(history, reach, &mut sieve));
                }
            }
            None => {
                for Successor { state, is_doubted, tokens, .. } in self.successors_of(state).iter() {
                    match self.apart(|session| session.verdict(state.clone(), room)) {
                        Verdict::Fits if !is_doubted => tokens.add_to(&mut sieve.mask),
                        Verdict::Fits | Verdict::Depends { .. } => sieve.put_off(tokens),
                        Verdict::Dead | Verdict::TooLong => {}
                    }
                }
            }
        }
        let Sieve { mut mask, mut undecided } = sieve;
        for (set, next) in self.token_routes(state) {
            let fits = match self.verdict(next.clone(), room) {
                Verdict::Depends { spare, .. } => {
                    self.excess(&next, history).is_some_and(|excess| excess <= spare)
                }
                verdict => verdict == Verdict::Fits,
            };
            if fits {
                self.named_tokens.add_to(set, &mut mask, &mut self.parser.exprs().work);
            }
        }
        undecided.sort_unstable();
        undecided.dedup();
        for token in undecided {
            if !is_allowed(&mask, token) && self.apart(|session| session.fits_alone(history, token)) {
                allow(&mut mask, token);
            }
        }
        mask
    }

    /// Where the next token can end, with that token counted against each limit. `None` if there is no plan.
    fn reaches_of(&mut self, state: &State) -> Option<Vec<Reach>> {
        let mut all = Vec::new();
        let used = state.threads.iter().map(|thread| thread.used).chain([0]);
        for (origin, used) in Origin::of(state).zip(used) {
            if matches!(origin, Origin::Thread(thread) if used >= self.parser.scan(thread.scan).max_tokens) {
                continue;
            }
            let start = all.len();
            all.extend_from_slice(self.planner.reaches(&mut self.parser, &self.vocabulary, origin)?);
            for Reach { thread, .. } in all[start..].iter_mut().filter(|reach| reach.place == Place::ROOT) {
                let max_tokens = self.parser.scan(thread.scan).max_tokens;
                if max_tokens == 0 {
                    // No token may begin here, not even one that runs on, and a plan does not tell those apart.
                    return None;
                }
                thread.used = if max_tokens == UNBOUNDED { 0 } else { used + 1 };
            }
        }
        Some(all)
    }

    /// Adds the tokens of `reach` that fit to `sieve`.
    fn add_fitting(&mut self, history: &History, reach: Reach, sieve: &mut Sieve) {
        let (vocabulary, room) = (history.vocabulary(), history.room());
        let is_in_sight = vocabulary.coverage.as_ref().is_none_or(|coverage| coverage.finishes_characters);
        if !reach.is_doubted && is_in_sight && self.all_fit(reach.thread, room) {
            return self.planner.add_reach(&mut self.parser, vocabulary, reach, &mut sieve.mask);
        }
        let leaving = |rest| State::of(Thread { rest, ..reach.thread });
        if self.verdict(leaving(Expr::EMPTY), room.map(|room| room + SAVED_BY_A_MERGE)) == Verdict::TooLong {
            return;
        }
        if let Some(classes) = self.planner.classes(&mut self.parser, vocabulary, reach) {
            return self.add_fitting_classes(history, reach, &classes, sieve);
        }

        let completions = self.completions_of(reach);
        // An exception that another thread has allowed stays allowed.
        let exceptions = completions.exceptions.iter().filter(|&&token| !is_allowed(&sieve.mask, token));
        let exceptions: Vec<_> = exceptions.copied().collect();
        // How much longer a real ending has been found to be than one with stand-ins.
        let mut excess = None;
        for (tokens, example, rest) in completions.classes() {
            match self.verdict(leaving(rest), room) {
                Verdict::Dead | Verdict::TooLong => {}
                _ if reach.is_doubted => sieve.put_off(tokens),
                Verdict::Fits => tokens.add_to(&mut sieve.mask),
                Verdict::Depends { spare, leeway } => {
                    let close = self.close_to_the_limit(leeway);
                    // This class may take a short value that the other's ending counted on.
                    if excess.is_some_and(|excess| spare - excess >= close + i64::from(leeway.spread)) {
                        tokens.add_to(&mut sieve.mask);
                    } else if let Some((ending, room)) =
                        self.ending_through(history, reach, example).zip(room)
                    {
                        let really_spare = room - ending.len() as i64;
                        excess = Some(spare - really_spare);
                        if really_spare >= close {
                            tokens.add_to(&mut sieve.mask);
                        } else if really_spare > -close {
                            self.sift_close(history, reach, tokens, &ending, sieve);
                        }
                    } else {
                        sieve.put_off(tokens);
                    }
                }
            }
        }
        for token in exceptions {
            forbid(&mut sieve.mask, token);
            sieve.undecided.push(token);
        }
    }

    /// The same for a pushdown, whose states are too many to walk, and which has classes of its own.
    fn add_fitting_classes(&mut self, history: &History, reach: Reach, classes: &[Class], sieve: &mut Sieve) {
        let (vocabulary, room) = (history.vocabulary(), history.room());
        for class in classes {
            let is_sure = vocabulary.coverage.is_none() && !reach.is_doubted;
            let fits = if is_sure && self.bound_within(reach.thread, class.bound, true).fits(room, 0) {
                Some(true)
            } else {
                let rest = self.parser.exprs().with_reading(reach.thread.rest, class.reading);
                match self.verdict(State::of(Thread { rest, ..reach.thread }), room) {
                    Verdict::Dead | Verdict::TooLong => Some(false),
                    Verdict::Fits if !reach.is_doubted && !class.ends_within_character => Some(true),
                    _ => None,
                }
            };
            match fits {
                Some(true) => self.planner.add_class(vocabulary, class, &mut sieve.mask),
                Some(false) => {}
                None => self.planner.list_class(vocabulary, class, &mut sieve.undecided),
            }
        }
    }

    fn completions_of(&mut self, reach: Reach) -> Arc<Completions> {
        let Reach { place, thread, .. } = reach;
        if let Some(known) = self.steering.completions.get(&(place, thread.rest)) {
            return known.clone();
        }
        let unbounded = self.parser.exprs().without_maximum(thread.rest).filter(|_| place == Place::ROOT);
        let unbounded =
            unbounded.map(|rest| self.completions_of(Reach { thread: Thread { rest, ..thread }, ..reach }));
        let Self { parser, vocabulary, named_tokens, steering, planner, .. } = self;
        let context = &mut EndingContext { parser, vocabulary, named_tokens };
        let found = Arc::new(match unbounded {
            Some(unbounded) => {
                let mut inside = vec![0; vocabulary.mask_words()];
                planner.add_reach(context.parser, vocabulary, reach, &mut inside);
                unbounded.with_maximum(context, thread.rest, &inside)
            }
            None => Completions::new(
                &mut steering.cheapest,
                context,
                planner.trie(vocabulary, place),
                place.node,
                thread.rest,
            ),
        });
        steering.held_bytes += found.bytes();
        steering.completions.insert((place, thread.rest), found.clone());
        found
    }

    /// An ending that fits after `token`, which the steered mask holds and which leads to `next`.
    pub(super) fn ending_after(&mut self, history: &History, token: u32, next: &State) -> Option<Ending> {
        let (room, state) = (history.whole_room()?, &history.position().state);
        let bytes = history.vocabulary().text(token);
        let fits = |ending: &Ending| ending.len() as i64 <= room;
        let own = self.ending(next, &(history, history.vocabulary().spelling(token)));
        if own.as_ref().is_some_and(fits) {
            return own;
        }
        if let Some(kept) = self.current_ending(history).and_then(|ending| ending.after(token)) {
            return Some(kept);
        }
        // The least cost is not always the fewest tokens, so look where the token got its verdict.
        let start = self.parser.begin_token(state);
        let mut routes = self.token_routes(state);
        routes.retain(|route| self.named_tokens.contains(route.0, token));
        let mut routes: Vec<_> = routes.into_iter().map(|route| route.1).collect();
        if !bytes.is_empty() {
            routes.extend(self.routes_without_recalls(&start, bytes));
            routes.extend(
                start.threads.iter().map(|&thread| self.parser.read(&State::of(thread), bytes, history)),
            );
        }
        let fitting = routes.into_iter().find_map(|mut route| {
            self.drop_overlong_threads(&mut route);
            self.ending(&route, &(history, history.vocabulary().spelling(token))).filter(fits)
        });
        debug_assert!(fitting.is_some(), "an allowed token has no ending that fits");
        fitting.or(own)
    }

    /// The states after `bytes` as a plan sees them, but for those whose ending could repeat a value.
    fn routes_without_recalls(&mut self, start: &State, bytes: &[u8]) -> Vec<State> {
        let mut state = start.clone();
        for &byte in bytes {
            state = self.parser.step(&state, byte);
            if state.set.is_some_and(|set| self.parser.set(set).is_doubted) {
                return Vec::new();
            }
        }
        let threads = self.parser.threads_after(start, bytes).into_iter().map(State::of);
        [state].into_iter().chain(threads).filter(|route| !self.is_doubted(route)).collect()
    }

    /// The state after each set of named tokens that holds more than EOS ids.
    pub(super) fn token_routes(&mut self, state: &State) -> Vec<(u32, State)> {
        let mut scans = state.set.map_or(Vec::new(), |set| self.parser.token_scans(set).to_vec());
        scans.retain(|&(set, _)| !self.named_tokens.is_all_eos(set));
        scans.into_iter().map(|(set, item)| (set, self.parser.state_of(item))).collect()
    }

    pub(super) fn successors_of(&mut self, state: &State) -> Arc<[Successor]> {
        let start = self.parser.begin_token(state);
        self.successors.of(&mut self.parser, &self.vocabulary, start)
    }
}
