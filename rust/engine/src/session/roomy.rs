//! The quickest proof that a budget does not bind: the longest ending that any token can call for, counted in bytes.
//!
//! A server's `max_tokens` is mostly far more than an answer needs, and then the [closer bounds](super::bounds) are
//! never worked out.

use maskwright_grammar::{Memo, UNBOUNDED};
use smallvec::SmallVec;

use super::Session;
use crate::ending::{Cost, Unit, bytes_to_finish};
use crate::history::History;
use crate::masks::Origin;
use crate::parser::{State, Thread};

/// With fewer tokens left, a count of bytes seldom fits and is not worth making.
const ROOMY: i64 = 200;

impl Session {
    /// Whether the mask after `history` is sure to be the grammar's own.
    #[inline]
    pub(super) fn keeps_plain_mask(&mut self, history: &History) -> bool {
        history.room().is_some_and(|room| self.fits_roughly(&history.position().state, room))
            || self.is_unsteered(history)
    }

    /// Whether an ending has at most `room` bytes after any token from `state`.
    #[inline]
    pub(super) fn fits_roughly(&mut self, state: &State, room: i64) -> bool {
        let form = &self.parser.form;
        // Only rule sources have rough lengths, and only a budget may be what narrows the mask.
        let applies = room >= ROOMY
            && !form.is_written_down()
            && form.reserves.is_empty()
            && !self.has_limits
            && self.vocabulary.coverage.is_none();
        applies
            && Origin::of(state).all(|origin| {
                let known = self.steering.rough_bounds.get(&origin).copied();
                let needed = known.unwrap_or_else(|| self.add_rough_bound(origin));
                needed < UNBOUNDED - 1 && i64::from(needed) <= room
            })
    }

    #[inline(never)]
    fn add_rough_bound(&mut self, origin: Origin) -> u32 {
        if self.steering.rough_bounds.is_empty() {
            // As in the parser: room for what a typical request needs.
            self.steering.rough_bounds = Memo::with_capacity(56);
            self.steering.cheapest.ceilings.make_room(Unit::Bytes);
        }
        let needed = self.measure_roughly(origin).unwrap_or(UNBOUNDED);
        self.steering.rough_bounds.insert(origin, needed);
        needed
    }

    fn measure_roughly(&mut self, origin: Origin) -> Option<u32> {
        if matches!(origin, Origin::Set(set) if !self.parser.token_scans(set).is_empty()) {
            return None;
        }
        let reaches = self.planner.reaches(&mut self.parser, &self.vocabulary, origin)?;
        let threads: SmallVec<[Thread; 32]> = reaches.iter().map(|reach| reach.thread).collect();
        self.apart(|session| {
            let (mut context, steering) = session.context();
            threads.iter().try_fold(0, |most, thread| {
                let own = Cost::of_tokens(bytes_to_finish(context.parser.exprs(), thread.rest));
                let after = steering.cheapest.ceiling_in(Unit::Bytes, &mut context, thread.scan)?;
                Some((own + after).ample().max(most))
            })
        })
    }
}
