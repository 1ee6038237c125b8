//! The endings of a reading: whether there is one, a quick bound on its length, and its text.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Reading;
use super::distances::{Distances, LineEnd, Outcome};
use super::kinds::{Cost, Kinds};
use super::recent::Recent;
use super::stacks::{Column, Stack};
use super::summaries::{Summaries, Surroundings};
use super::tables::Tables;
use crate::{CharSet, Pool, Span, UNBOUNDED, Work};

/// A newline's cost may be that of a comment alone, but the parser needs a line break in it: `\r\n` at most.
const LINE_BREAK_BYTES: u32 = 2;

/// The stack and the context between two lexemes.
type Gap = (Stack, u32);

/// All that is worked out about endings in one set of characters.
pub struct Endings {
    pub distances: Distances,
    summaries: Summaries,
    /// By state of the lexer: the number of its group. The states of a group are dead on the same stacks.
    pub groups: Vec<u32>,
    /// By group: its outcomes but for newlines, nearest first, each at its distance from the farthest member.
    group_outcomes: Vec<Vec<Outcome>>,
    /// By a stack and a lexeme: the bound after it. Many groups can end as a name.
    bounds_after: Recent<(Stack, u32), Option<u32>>,
    line_ends: FxHashMap<(u32, Column, u32), Arc<[LineEnd]>>,
    /// Each with the number of lines in its ending.
    line_bounds: Recent<Reading, Option<(u32, u32)>>,
    /// By gap: the text through the next lexeme that the parser sees, and the gap there unless the text ends.
    pieces: FxHashMap<Gap, Option<(Span, Option<Gap>)>>,
    texts: Pool<u8>,
}

impl Endings {
    pub fn new(tables: &Tables, writable: &CharSet, work: &mut Work) -> Self {
        let distances = Distances::new(tables, writable, work);
        let kinds = Kinds::new(tables, &distances, work);
        let (groups, group_outcomes) =
            if work.is_exhausted() { Default::default() } else { group(tables, &distances, &kinds) };
        let (bounds_after, line_ends, line_bounds, pieces, texts) = Default::default();
        let summaries = Summaries::new(kinds);
        Self {
            distances,
            summaries,
            groups,
            group_outcomes,
            bounds_after,
            line_ends,
            line_bounds,
            pieces,
            texts,
        }
    }

    /// A bound on the bytes of the ending, for every state in the reading's group. `None` if there is no ending.
    #[inline]
    pub fn bound(&mut self, around: &mut Surroundings, reading: Reading) -> Option<u32> {
        let group = self.groups[reading.state as usize] as usize;
        for index in 0..self.group_outcomes[group].len() {
            let Outcome { lexeme, bytes } = self.group_outcomes[group][index];
            let known = self.bounds_after.get((reading.stack, lexeme));
            let rest = known.unwrap_or_else(|| self.bound_after(around, reading.stack, lexeme));
            if let Some(rest) = rest {
                return Some(rest.saturating_add(bytes));
            }
        }
        if self.distances.may_be_newline[reading.state as usize] {
            self.line_bound(around, reading)
        } else {
            None
        }
    }

    fn bound_after(&mut self, around: &mut Surroundings, stack: Stack, lexeme: u32) -> Option<u32> {
        let rest = self.some_cost_after(around, stack, lexeme, Column::default());
        let bound = rest.map(|rest| with_indentation(rest, around.stacks.indent(stack)));
        self.bounds_after.insert((stack, lexeme), bound)
    }

    fn line_bound(&mut self, around: &mut Surroundings, reading: Reading) -> Option<u32> {
        let (alike, widest) = capped(around, reading);
        let (bound, lines) = self.line_bounds.get(alike).unwrap_or_else(|| {
            let bound = self.line_ends(around, alike, widest).iter().find_map(|end| {
                around.stacks.is_aligned(reading.stack, end.column.width).then_some(())?;
                let rest = self.some_cost_after(around, reading.stack, end.lexeme, end.column)?;
                Some((with_indentation(rest, widest).saturating_add(end.text.len() as u32), rest.lines))
            });
            self.line_bounds.insert(alike, bound)
        })?;
        // A block that is wider than the cap makes each of its lines longer.
        Some(bound.saturating_add(lines.saturating_mul(reading.column.width - alike.column.width)))
    }

    fn line_ends(&mut self, around: &mut Surroundings, reading: Reading, widest: u32) -> Arc<[LineEnd]> {
        let Reading { state, column, .. } = reading;
        let find = || self.distances.line_ends(around.tables, (state, column), widest, around.work).into();
        self.line_ends.entry((state, column, widest)).or_insert_with(find).clone()
    }

    #[inline]
    fn some_cost_after(
        &mut self,
        around: &mut Surroundings,
        stack: Stack,
        lexeme: u32,
        column: Column,
    ) -> Option<Cost> {
        let stack = around.stacks.take(around.tables, stack, lexeme, column, around.work)?;
        self.summaries.some_cost(around, stack, around.tables.lexer.lexemes[lexeme as usize].context)
    }

    /// The least cost of what must follow `lexeme`, and the gap after it.
    #[inline]
    fn after(
        &mut self,
        around: &mut Surroundings,
        stack: Stack,
        lexeme: u32,
        column: Column,
    ) -> Option<(Cost, Gap)> {
        let stack = around.stacks.take(around.tables, stack, lexeme, column, around.work)?;
        let context = around.tables.lexer.lexemes[lexeme as usize].context;
        Some((self.summaries.cost(around, stack, context)?, (stack, context)))
    }

    /// A short text that finishes `reading`.
    pub fn text(&mut self, around: &mut Surroundings, reading: Reading) -> Option<Vec<u8>> {
        let (_, text, mut gap) = self.best_lexeme(around, reading, true)?;
        let mut text = text.into_bytes();
        loop {
            let (piece, next) = self.pieces.get(&gap).copied().unwrap_or_else(|| {
                let piece = self.next_piece(around, gap);
                self.pieces.insert(gap, piece);
                piece
            })?;
            around.work.spend(1 + piece.len()).then_some(())?;
            text.extend_from_slice(&self.texts[piece]);
            let Some(next) = next else { return Some(text) };
            gap = next;
        }
    }

    /// Tries ever longer ignored text, until a lexeme after it is as cheap as the summaries promise.
    fn next_piece(
        &mut self,
        around: &mut Surroundings,
        (stack, context): Gap,
    ) -> Option<(Span, Option<Gap>)> {
        let Tables { lexer, parser, .. } = around.tables;
        let promised = self.summaries.cost(around, stack, context)?.bytes;
        let accepts = around.stacks.accepts(around.tables, stack, around.work);
        let mut frontier = BinaryHeap::from([Reverse((0, String::new(), context))]);
        let mut seen = SmallVec::<[u32; 8]>::new();
        while let Some(Reverse((length, ignored, context))) = frontier.pop().filter(|_| around.work.spend(4))
        {
            if seen.contains(&context) {
                continue;
            }
            seen.push(context);
            if accepts && lexer.contexts[context as usize].may_end_text {
                return Some((self.texts.push(ignored.as_bytes()), None));
            }
            let state = lexer.gaps[&(parser.modes[stack.state as usize], context)];
            let best = self.best_lexeme(around, Reading { stack, state, column: Column::default() }, false);
            if let Some((_, text, gap)) = best.filter(|best| best.0.saturating_add(length) <= promised) {
                return Some((self.texts.push((ignored + &text).as_bytes()), Some(gap)));
            }
            for &outcome in self.distances.outcomes(state) {
                let lexeme = &lexer.lexemes[outcome.lexeme as usize];
                if lexeme.is_ignored && !seen.contains(&lexeme.context) {
                    let mut text = ignored.clone();
                    self.distances.write(lexer, state, outcome, &mut text);
                    frontier.push(Reverse((length + outcome.bytes, text, lexeme.context)));
                }
            }
        }
        None
    }

    /// The best way to finish the reading's lexeme: the cost of the whole ending in bytes, the text, and the gap.
    fn best_lexeme(
        &mut self,
        around: &mut Surroundings,
        reading: Reading,
        may_be_ignored: bool,
    ) -> Option<(u32, String, Gap)> {
        let Reading { stack, state, column } = reading;
        let tables = around.tables;
        let (mut least, mut best) = (UNBOUNDED, None);
        for index in 0..self.distances.outcomes(state).len() {
            let outcome @ Outcome { lexeme, bytes } = self.distances.outcomes(state)[index];
            if bytes < least
                && (may_be_ignored || !tables.lexer.lexemes[lexeme as usize].is_ignored)
                && let Some((rest, gap)) = self.after(around, stack, lexeme, Column::default())
                && rest.bytes.saturating_add(bytes) < least
            {
                (least, best) = (rest.bytes + bytes, Some((outcome, gap)));
            }
        }
        let mut best = best.map(|(outcome, gap)| {
            let mut text = String::new();
            self.distances.write(&tables.lexer, state, outcome, &mut text);
            (least, text, gap)
        });
        if self.distances.may_be_newline[state as usize] {
            let (alike, widest) = capped(around, reading);
            for end in self.line_ends(around, alike, widest).iter() {
                let column =
                    end.text.chars().fold(column, |column, c| column.then(tables.column_of(c.into())));
                if around.stacks.is_aligned(stack, column.width)
                    && let Some(bytes) = self.distances.between(state, end.lexeme)
                    && let Some((rest, gap)) = self.after(around, stack, end.lexeme, column)
                    && rest.bytes.saturating_add(bytes) < least
                {
                    least = rest.bytes + bytes;
                    best = Some((least, end.text.clone(), gap));
                }
            }
        }
        best
    }

    pub fn bytes(&self) -> usize {
        let lines: usize = self.line_ends.keys().map(|key| 128 * (1 + key.2 as usize)).sum();
        let memos = self.pieces.len() * 64 + self.texts.bytes();
        self.summaries.bytes() + self.groups.len() * 96 + lines + memos
    }
}

/// Every width beyond the innermost block opens a new one, so the least such width stands for them all.
fn capped(around: &Surroundings, mut reading: Reading) -> (Reading, u32) {
    let widest = around.stacks.indent(reading.stack).saturating_add(1);
    reading.column.width = reading.column.width.min(widest);
    (reading, widest)
}

/// The bytes of a text that begins in a block at `indent`. Each of its lines may open one more.
#[inline]
fn with_indentation(Cost { bytes, lines }: Cost, indent: u32) -> u32 {
    bytes.saturating_add(lines.saturating_mul(indent.saturating_add(lines).saturating_add(LINE_BREAK_BYTES)))
}

/// Groups the lexer's states by the kinds that they can end as, and the contexts that they can leave if ignored.
fn group(tables: &Tables, distances: &Distances, kinds: &Kinds) -> (Vec<u32>, Vec<Vec<Outcome>>) {
    let lexer = &tables.lexer;
    let mut is_gap = vec![false; lexer.ends.len()];
    lexer.gaps.values().for_each(|&state| is_gap[state as usize] = true);
    lexer.moves.iter().for_each(|&state| is_gap[state as usize] = false);
    let effect = |outcome: &Outcome| match kinds.of_lexeme[outcome.lexeme as usize] {
        Some(kind) => (false, kind),
        None => (true, lexer.lexemes[outcome.lexeme as usize].context),
    };
    let (mut numbers, mut all) = (FxHashMap::default(), Vec::<Vec<Outcome>>::new());
    let group_of = |state: u32| {
        // No reading rests in a gap, and theirs are by far the longest lists.
        let outcomes = distances.outcomes(state).iter().filter(|_| !is_gap[state as usize]);
        let mut outcomes: Vec<_> = outcomes.copied().filter(|own| !tables.is_newline(own.lexeme)).collect();
        outcomes.sort_unstable_by_key(|outcome| (effect(outcome), outcome.bytes));
        outcomes.dedup_by_key(|outcome| effect(outcome));
        for Outcome { lexeme, .. } in &mut outcomes {
            *lexeme =
                kinds.of_lexeme[*lexeme as usize].map_or(*lexeme, |kind| kinds.all[kind as usize].lexeme);
        }
        let own_group = distances.may_be_newline[state as usize].then_some(state);
        let key = (own_group, outcomes.iter().map(effect).collect::<Vec<_>>());
        let number = *numbers.entry(key).or_insert_with(|| {
            all.push(outcomes.clone());
            all.len() - 1
        });
        all[number]
            .iter_mut()
            .zip(outcomes)
            .for_each(|(shared, own)| shared.bytes = shared.bytes.max(own.bytes));
        number as u32
    };
    let groups = (0..lexer.ends.len() as u32).map(group_of).collect();
    all.iter_mut().for_each(|outcomes| outcomes.sort_by_key(|outcome| outcome.bytes));
    (groups, all)
}
