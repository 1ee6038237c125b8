//! The language of a lexer under an LR parser, as one terminal whose states are made as they are reached.
//!
//! A lexer looks ahead before it ends a lexeme, and a mask cannot wait for that. So the text has several
//! *readings* at once, each a parser's stack and a state of the lexer. After `if`, one reading goes on as a
//! name. Another has ended a keyword, in a *context* that asks for no letter to come next. The next character
//! settles which of them lives.
//!
//! A reading is kept only while it has an ending, so no state is a dead end. `distances` knows how the lexer can
//! finish a lexeme, `kinds` which terminals can be written after it, and `summaries` whether those can empty the
//! stack.

mod bits;
mod distances;
mod endings;
mod kinds;
mod recent;
mod stacks;
mod summaries;
mod tables;

use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::{Automaton, CharSet, Pool, Span, Work};
pub use bits::Bits;
use endings::Endings;
use stacks::Stacks;
pub use stacks::{Column, Stack};
use summaries::Surroundings;
pub use tables::{Action, Classes, Context, Indentation, Lexeme, Lexer, ParseTable, Production, Tables};

static SERIALS: AtomicU64 = AtomicU64::new(0);

/// One way to read the text so far: the lexemes that have ended, and the one that has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reading {
    pub stack: Stack,
    pub state: u32,
    /// The default, unless the lexeme may be a newline.
    pub column: Column,
}

/// A state of it is a list of readings, with whether the text may end there in the lowest bit.
pub struct Pushdown {
    pub tables: Tables,
    /// Unique in this process.
    pub serial: u64,
    stacks: Stacks,
    endings: Endings,
    /// The endings in the letters of a vocabulary that lacks some, and those letters.
    writable_endings: Option<(CharSet, Endings)>,
    readings: Pool<Reading>,
    fixed_bytes: usize,
}

impl Pushdown {
    /// The automaton and its first state. `None` if it accepts no text, or the work runs out.
    pub fn new(tables: Tables, work: &mut Work) -> Option<(Self, u64)> {
        let endings = Endings::new(&tables, &CharSet::any(), work);
        work.check().ok()?;
        let mut pushdown = Self {
            fixed_bytes: tables.bytes() + endings.distances.bytes(),
            tables,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            stacks: Stacks::default(),
            endings,
            writable_endings: None,
            readings: Pool::default(),
        };
        let first = Reading { stack: Stack::START, state: Lexer::START, column: Column::default() };
        let start = pushdown.state_of(SmallVec::from_slice(&[first]), work)?;
        Some((pushdown, start))
    }

    pub fn readings(&self, state: u64) -> &[Reading] {
        &self.readings[Span { start: (state >> 32) as u32, end: state as u32 >> 1 }]
    }

    /// The states of the lexer in one group have an ending on the same stacks, under the same [bound](Self::bound).
    #[inline]
    pub fn group(&self, state: u32) -> u32 {
        self.endings.groups[state as usize]
    }

    /// `column` after `character`, which has led the lexer to `state`.
    #[inline]
    pub fn column_after(&self, column: Column, character: u32, state: u32) -> Column {
        match self.endings.distances.may_be_newline[state as usize] {
            true => column.then(self.tables.column_of(character)),
            false => Column::default(),
        }
    }

    /// An upper bound on the bytes that finish the text. `None` if nothing does.
    #[inline]
    pub fn bound(&mut self, reading: Reading, work: &mut Work) -> Option<u32> {
        let reading = Reading { column: reading.column.in_lexeme(), ..reading };
        self.endings
            .bound(&mut Surroundings { tables: &self.tables, stacks: &mut self.stacks, work }, reading)
    }

    /// The reading at the gap after `lexeme`, if the parser takes that.
    #[inline]
    pub fn after(&mut self, stack: Stack, lexeme: u32, column: Column, work: &mut Work) -> Option<Reading> {
        let Tables { lexer, parser, .. } = &self.tables;
        let stack = self.stacks.take(&self.tables, stack, lexeme, column, work)?;
        let gap = (parser.modes[stack.state as usize], lexer.lexemes[lexeme as usize].context);
        Some(Reading { stack, state: lexer.gaps[&gap], column: Column::default() })
    }

    /// Whether the text can end with `lexeme`.
    pub fn can_end_with(&mut self, stack: Stack, lexeme: u32, column: Column, work: &mut Work) -> bool {
        self.tables.lexer.context(lexeme).may_end_text
            && (self.stacks.take(&self.tables, stack, lexeme, column, work))
                .is_some_and(|stack| self.stacks.accepts(&self.tables, stack, work))
    }

    pub(crate) fn step(&mut self, state: u64, character: u32, work: &mut Work) -> Option<u64> {
        let class = self.tables.lexer.classes.of(character);
        let mut next = SmallVec::<[Reading; 4]>::from_slice(self.readings(state));
        for index in 0..next.len() {
            let Reading { stack, state, column } = next[index];
            for lexeme in self.tables.lexer.ends[state as usize].clone() {
                if self.tables.lexer.context(lexeme).admits[class as usize] {
                    next.extend(self.after(stack, lexeme, column, work));
                }
            }
        }
        next.retain(|reading| {
            reading.state = self.tables.lexer.step(reading.state, class);
            reading.column = self.column_after(reading.column, character, reading.state);
            reading.state != Lexer::DEAD
        });
        self.state_of(next, work)
    }

    pub(crate) fn state_of(&mut self, mut readings: SmallVec<[Reading; 4]>, work: &mut Work) -> Option<u64> {
        work.spend(1 + readings.len());
        readings.retain(|reading| {
            self.stacks.note_reached(reading.stack.below);
            let may_be_newline = self.endings.distances.may_be_newline[reading.state as usize];
            reading.column = if may_be_newline { reading.column.in_lexeme() } else { Column::default() };
            self.bound(*reading, work).is_some()
        });
        if readings.is_empty() {
            return None;
        }
        readings.sort_unstable();
        readings.dedup();
        let accepts = readings.iter().any(|&Reading { stack, state, column }| {
            let ends = self.tables.lexer.ends[state as usize].clone();
            ends.into_iter().any(|lexeme| self.can_end_with(stack, lexeme, column, work))
        });
        let Span { start, end } = self.readings.intern(&readings);
        Some(u64::from(start) << 32 | u64::from(end) << 1 | u64::from(accepts))
    }

    /// [`Automaton::edges`], against a limit.
    pub(crate) fn metered_edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>, work: &mut Work) {
        let by_class: Vec<_> = (0..self.tables.lexer.classes.count())
            .map(|class| self.step(state, self.tables.lexer.classes.members[class].ranges()[0].0, work))
            .collect();
        out.extend(self.tables.lexer.classes.ranges().filter_map(|(lo, hi, class)| {
            Some((char::from_u32(lo)?, char::from_u32(hi).unwrap_or('\u{D7FF}'), by_class[class as usize]?))
        }));
    }

    /// A short text of `writable` characters that finishes `state`.
    pub(crate) fn ending(&mut self, state: u64, writable: &CharSet, work: &mut Work) -> Option<Vec<u8>> {
        if self.accepts(state) {
            return Some(Vec::new());
        }
        let readings = SmallVec::<[Reading; 4]>::from_slice(self.readings(state));
        let endings = match &mut self.writable_endings {
            _ if *writable == CharSet::any() => &mut self.endings,
            Some((letters, endings)) if letters == writable => endings,
            stale => {
                let endings = Endings::new(&self.tables, writable, work);
                work.check().ok()?;
                &mut stale.insert((writable.clone(), endings)).1
            }
        };
        let around = &mut Surroundings { tables: &self.tables, stacks: &mut self.stacks, work };
        let texts = readings.into_iter().filter_map(|reading| endings.text(around, reading));
        texts.min_by(|a, b| (a.len(), a).cmp(&(b.len(), b)))
    }
}

impl Automaton for Pushdown {
    fn accepts(&self, state: u64) -> bool {
        state & 1 == 1
    }

    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>) {
        self.metered_edges(state, out, &mut Work::unlimited());
    }

    fn describe(&self, state: u64, out: &mut Vec<u8>) {
        out.extend(b"pushdown");
        out.extend([self.serial, state].into_iter().flat_map(u64::to_le_bytes));
    }

    fn as_pushdown(&mut self) -> Option<&mut Pushdown> {
        Some(self)
    }

    fn bytes(&self) -> usize {
        let writable = self.writable_endings.as_ref().map_or(0, |(_, endings)| endings.bytes());
        self.fixed_bytes + self.stacks.bytes() + self.endings.bytes() + writable + self.readings.bytes()
    }
}
