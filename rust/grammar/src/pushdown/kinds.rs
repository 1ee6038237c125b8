//! Sorts lexemes into *kinds*: those of one terminal after which the same sequences of terminals can be written.
//!
//! A name that no letter may follow, and a name that no quote may follow either, are two lexemes. If a blank can
//! come after each, they are one kind. So most grammars have about as many kinds as terminals, and the
//! [summaries](super::summaries) need not know of contexts.
//!
//! A lexeme *covers* another if, in every mode, each lexeme that can follow the other is covered by one that can
//! follow it. Lexemes that cover each other are of one kind.

use std::ops::Add;

use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::distances::Distances;
use super::tables::{Lexeme, Tables};
use crate::{UNBOUNDED, Work};

/// An upper bound on the length of a text, less the indentation of its lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub bytes: u32,
    pub lines: u32,
}

impl Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), lines: self.lines.saturating_add(other.lines) }
    }
}

/// An interned set of kinds.
pub type KindSet = u32;

pub struct Kind {
    pub terminal: u32,
    /// One of its members.
    pub lexeme: u32,
    /// Enough to write it, with the ignored text before it, wherever it can be written at all.
    pub cost: Cost,
}

#[derive(Default)]
pub struct Kinds {
    pub all: Vec<Kind>,
    /// By lexeme. An ignored one has none.
    pub of_lexeme: Vec<Option<u32>>,
    /// By kind: the kinds that it covers.
    covered: Vec<Vec<u32>>,
    sets: Vec<Bits>,
    set_numbers: FxHashMap<Bits, KindSet>,
    /// By mode and context: the kinds that can be written next.
    at_gap: FxHashMap<(u32, u32), KindSet>,
}

/// A gap, by what can be read from it before the next one.
struct Gap {
    key: (u32, u32),
    /// The lexemes that the parser sees, each with its bytes.
    seen: Vec<(u32, u32)>,
    /// The gaps that ignored lexemes lead to, likewise.
    ignored: Vec<(usize, u32)>,
}

impl Kinds {
    pub fn new(tables: &Tables, distances: &Distances, work: &mut Work) -> Self {
        let mut keys: Vec<_> = tables.lexer.gaps.keys().copied().collect();
        keys.sort_unstable();
        let numbers: FxHashMap<_, _> = keys.iter().copied().zip(0..).collect();
        let gaps: Vec<_> = keys.into_iter().map(|key| Gap::new(tables, distances, key, &numbers)).collect();
        let covers = find_covers(tables, &gaps, &numbers, work);
        let mut kinds = Self::default();
        if !work.is_exhausted() {
            kinds.number(tables, &covers);
            kinds.price(&gaps, work);
        }
        kinds
    }

    fn number(&mut self, tables: &Tables, covers: &[Bits]) {
        for (lexeme, &Lexeme { terminal, is_ignored, .. }) in (0..).zip(&tables.lexer.lexemes) {
            let equal = covers[lexeme as usize].iter().find(|&other| covers[other as usize].contains(lexeme));
            let kind = match equal {
                _ if is_ignored => None,
                Some(earlier) if earlier < lexeme => self.of_lexeme[earlier as usize],
                _ => {
                    let cost = Cost { bytes: 0, lines: tables.is_newline(lexeme).into() };
                    self.all.push(Kind { terminal, lexeme, cost });
                    Some(self.all.len() as u32 - 1)
                }
            };
            self.of_lexeme.push(kind);
        }
        for kind in &self.all {
            let covered = covers[kind.lexeme as usize].iter();
            let mut covered: Vec<_> = covered.filter_map(|lexeme| self.of_lexeme[lexeme as usize]).collect();
            covered.sort_unstable();
            covered.dedup();
            self.covered.push(covered);
        }
    }

    /// Finds the fewest bytes from each gap to each kind. The most over all gaps is the kind's cost.
    fn price(&mut self, gaps: &[Gap], work: &mut Work) {
        if !work.spend(gaps.len() * self.all.len() / 8) {
            return;
        }
        let mut rows = vec![vec![UNBOUNDED; self.all.len()]; gaps.len()];
        for (gap, row) in gaps.iter().zip(&mut rows) {
            for &(lexeme, bytes) in &gap.seen {
                for kind in self.covered_by(lexeme) {
                    row[kind as usize] = bytes.min(row[kind as usize]);
                }
            }
        }
        through_ignored(gaps, &mut rows, self.all.len() / 16, work, |row, later, bytes| {
            let mut is_better = false;
            for (own, later) in row.iter_mut().zip(later) {
                is_better |= later.saturating_add(bytes) < *own;
                *own = later.saturating_add(bytes).min(*own);
            }
            is_better
        });
        for (gap, row) in gaps.iter().zip(rows) {
            let mut set = Bits::new(self.all.len());
            for (number, (kind, bytes)) in (0..).zip(self.all.iter_mut().zip(row)) {
                if bytes < UNBOUNDED {
                    set.insert(number);
                    kind.cost.bytes = kind.cost.bytes.max(bytes);
                }
            }
            let set = self.intern(set);
            self.at_gap.insert(gap.key, set);
        }
    }

    fn covered_by(&self, lexeme: u32) -> impl Iterator<Item = u32> {
        self.of_lexeme[lexeme as usize].iter().flat_map(|&kind| &self.covered[kind as usize]).copied()
    }

    pub fn intern(&mut self, set: Bits) -> KindSet {
        *self.set_numbers.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() as u32 - 1
        })
    }

    #[inline]
    pub fn members(&self, set: KindSet) -> &Bits {
        &self.sets[set as usize]
    }

    /// The kinds that the text can go on with.
    pub fn at_gap(&self, mode: u32, context: u32) -> KindSet {
        self.at_gap[&(mode, context)]
    }

    /// The same just after `kind`, where a change of indentation may come first.
    pub fn after(&mut self, tables: &Tables, mode: u32, kind: u32) -> KindSet {
        let lexeme = &tables.lexer.lexemes[self.all[kind as usize].lexeme as usize];
        let written = self.at_gap(mode, lexeme.context);
        if lexeme.followers.is_empty() {
            return written;
        }
        let mut set = self.members(written).clone();
        lexeme.followers.iter().flat_map(|&next| self.covered_by(next)).for_each(|kind| set.insert(kind));
        self.intern(set)
    }

    pub fn bytes(&self) -> usize {
        self.sets.len() * (96 + self.all.len() / 4) + self.at_gap.len() * 16
    }
}

impl Gap {
    fn new(
        Tables { lexer, .. }: &Tables,
        distances: &Distances,
        key @ (mode, context): (u32, u32),
        numbers: &FxHashMap<(u32, u32), usize>,
    ) -> Self {
        let mut gap = Self { key, seen: Vec::new(), ignored: Vec::new() };
        for outcome in distances.outcomes(lexer.gaps[&key]) {
            match lexer.lexemes[outcome.lexeme as usize] {
                Lexeme { is_ignored: true, context, .. } => {
                    gap.ignored.push((numbers[&(mode, context)], outcome.bytes))
                }
                _ => gap.seen.push((outcome.lexeme, outcome.bytes)),
            }
        }
        if lexer.contexts[context as usize].may_end_text {
            gap.seen.extend(lexer.at_end.iter().map(|&lexeme| (lexeme, 0)));
        }
        gap
    }
}

/// Lets each gap's row take in those of the gaps that ignored text leads to, until none changes.
fn through_ignored<Row: Default>(
    gaps: &[Gap],
    rows: &mut [Row],
    work_per_row: usize,
    work: &mut Work,
    take_in: impl Fn(&mut Row, &Row, u32) -> bool,
) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, gap) in gaps.iter().enumerate() {
            if !work.spend(gap.ignored.len() * (1 + work_per_row)) {
                return;
            }
            let mut row = std::mem::take(&mut rows[index]);
            for &(later, bytes) in gap.ignored.iter().filter(|later| later.0 != index) {
                has_changed |= take_in(&mut row, &rows[later], bytes);
            }
            rows[index] = row;
        }
    }
}

/// By lexeme: those that it covers. At first it covers all of its terminal, and loses what cannot be kept up.
fn find_covers(
    tables: &Tables,
    gaps: &[Gap],
    numbers: &FxHashMap<(u32, u32), usize>,
    work: &mut Work,
) -> Vec<Bits> {
    let lexemes = &tables.lexer.lexemes;
    let (none, work_per_set) = (Bits::new(lexemes.len()), 1 + lexemes.len() / 1024);
    if !work.spend((gaps.len() + lexemes.len()) * (1 + lexemes.len() / 64)) {
        return Vec::new();
    }
    let mut next = vec![none.clone(); gaps.len()];
    for (gap, next) in gaps.iter().zip(&mut next) {
        gap.seen.iter().for_each(|&(lexeme, _)| next.insert(lexeme));
    }
    through_ignored(gaps, &mut next, work_per_set, work, |own, later, _| own.add_all(later));

    let mut of_terminal = vec![none.clone(); tables.parser.terminal_count];
    let seen = || (0..).zip(lexemes).filter(|(_, lexeme)| !lexeme.is_ignored);
    seen().for_each(|(number, lexeme)| of_terminal[lexeme.terminal as usize].insert(number));
    let mut covers = vec![none.clone(); lexemes.len()];
    let mut gaps_after = vec![Vec::new(); lexemes.len()];
    let modes_after = tables.parser.modes_after();
    for (number, lexeme) in seen() {
        covers[number as usize].clone_from(&of_terminal[lexeme.terminal as usize]);
        let modes = modes_after[lexeme.terminal as usize].iter();
        gaps_after[number as usize] = modes.map(|&mode| numbers[&(mode, lexeme.context)]).collect();
    }

    let mut has_changed = true;
    while std::mem::take(&mut has_changed) && !work.is_exhausted() {
        let mut next_covers = vec![none.clone(); gaps.len()];
        let mut known = FxHashMap::<&Bits, usize>::default();
        for (index, next) in next.iter().enumerate() {
            match *known.entry(next).or_insert(index) {
                equal if equal < index => next_covers[index] = next_covers[equal].clone(),
                _ => next.iter().take_while(|_| work.spend(work_per_set)).for_each(|lexeme| {
                    next_covers[index].add_all(&covers[lexeme as usize]);
                }),
            }
        }
        for (own, lexeme) in seen().map(|(own, lexeme)| (own as usize, lexeme)) {
            for other in covers[own].clone().iter() {
                if !work.spend(work_per_set * (1 + gaps_after[own].len())) {
                    break;
                }
                let mut gaps = gaps_after[own].iter().zip(&gaps_after[other as usize]);
                let mut followers = lexeme.followers.iter().zip(&lexemes[other as usize].followers);
                if !gaps.all(|(&own, &other)| next[other].is_subset(&next_covers[own]))
                    || !followers.all(|(&own, &other)| covers[own as usize].contains(other))
                {
                    covers[own].remove(other);
                    has_changed = true;
                }
            }
        }
    }
    covers
}
