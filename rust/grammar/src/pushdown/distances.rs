//! Which lexemes each state of the lexer can still end as, and in how few bytes.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::stacks::Column;
use super::tables::{Lexer, Tables};
use crate::{CharSet, Work};

/// Among equally short texts, those of these characters win, in this order, as they do for any terminal.
const PREFERRED: [(char, char); 6] =
    [(' ', ' '), ('a', 'z'), ('A', 'Z'), ('0', '9'), ('\n', '\n'), ('!', '~')];

/// A lexeme that a state can lead to, and the fewest bytes that takes.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub lexeme: u32,
    pub bytes: u32,
}

/// A way to finish a newline lexeme.
pub struct LineEnd {
    pub lexeme: u32,
    pub column: Column,
    pub text: String,
}

pub struct Distances {
    /// The classes that endings can use, each with the character that they write for it. The best come first.
    letters: Vec<(u32, char)>,
    /// By state, in the order of the lexemes.
    outcomes: Vec<Vec<Outcome>>,
    /// By state: whether it can end as a newline, so that its column matters.
    pub may_be_newline: Vec<bool>,
}

impl Distances {
    /// For texts of the `writable` characters.
    pub fn new(tables: &Tables, writable: &CharSet, work: &mut Work) -> Self {
        let lexer = &tables.lexer;
        let letters = letters(lexer, writable);
        let count = lexer.ends.len();
        work.spend(count * letters.len() / 16);
        // By state: the states that lead to it, each with the bytes of the shortest letter that does.
        let mut sources = vec![Vec::<(u32, u32)>::new(); count];
        let mut endings = vec![Vec::new(); lexer.lexemes.len()];
        for state in 0..count as u32 {
            for &(class, letter) in &letters {
                let next = lexer.step(state, class);
                let sources = &mut sources[next as usize];
                if next != Lexer::DEAD && next != state && sources.last().is_none_or(|last| last.0 != state) {
                    sources.push((state, letter.len_utf8() as u32));
                }
            }
            lexer.ends[state as usize].iter().for_each(|&lexeme| endings[lexeme as usize].push((state, 0)));
        }
        let mut outcomes = vec![Vec::<Outcome>::new(); count];
        for (lexeme, endings) in (0..).zip(endings) {
            let mut queue = VecDeque::from(endings);
            while let Some((state, bytes)) = queue.pop_front().filter(|_| work.spend(1)) {
                let known = &mut outcomes[state as usize];
                match known.last_mut().filter(|last| last.lexeme == lexeme) {
                    Some(last) if last.bytes <= bytes => continue,
                    Some(last) => last.bytes = bytes,
                    None => known.push(Outcome { lexeme, bytes }),
                }
                queue.extend(sources[state as usize].iter().map(|&(source, own)| (source, bytes + own)));
            }
        }
        let has_newline = |all: &Vec<Outcome>| all.iter().any(|outcome| tables.is_newline(outcome.lexeme));
        Self { letters, may_be_newline: outcomes.iter().map(has_newline).collect(), outcomes }
    }

    #[inline]
    pub fn outcomes(&self, state: u32) -> &[Outcome] {
        &self.outcomes[state as usize]
    }

    /// The fewest bytes from `state` to the end of `lexeme`.
    pub fn between(&self, state: u32, lexeme: u32) -> Option<u32> {
        let outcomes = self.outcomes(state);
        let index = outcomes.binary_search_by_key(&lexeme, |outcome| outcome.lexeme).ok()?;
        Some(outcomes[index].bytes)
    }

    /// Appends the shortest text that leads from `state` to `outcome`.
    pub fn write(&self, lexer: &Lexer, mut state: u32, outcome: Outcome, text: &mut String) {
        let mut left = outcome.bytes;
        while let Some(&(class, letter)) = self.letters.iter().filter(|_| left > 0).find(|(class, letter)| {
            let rest = self.between(lexer.step(state, *class), outcome.lexeme);
            rest.is_some_and(|rest| rest + letter.len_utf8() as u32 == left)
        }) {
            text.push(letter);
            left -= letter.len_utf8() as u32;
            state = lexer.step(state, class);
        }
    }

    /// The ways to finish a newline from `state`, shortest first. All widths above `widest` count as that one.
    pub fn line_ends(
        &self,
        tables: &Tables,
        (state, column): (u32, Column),
        widest: u32,
        work: &mut Work,
    ) -> Vec<LineEnd> {
        let mut ends = Vec::<LineEnd>::new();
        let mut seen = FxHashSet::from_iter([(state, column)]);
        let mut queue = VecDeque::from([(state, column, String::new())]);
        while let Some((state, column, text)) = queue.pop_front() {
            if !work.spend(self.letters.len() / 4 + text.len() / 16 + 1) {
                break;
            }
            let lexemes = tables.lexer.ends[state as usize].iter();
            let newlines = lexemes.filter(|&&lexeme| column.has_break && tables.is_newline(lexeme));
            ends.extend(newlines.map(|&lexeme| LineEnd { lexeme, column, text: text.clone() }));
            let mut previous = (state, column);
            for &(class, letter) in &self.letters {
                let next = tables.lexer.step(state, class);
                if self.may_be_newline[next as usize] {
                    let mut column = column.then(tables.column_of(letter.into())).in_lexeme();
                    column.width = column.width.min(widest);
                    if std::mem::replace(&mut previous, (next, column)) != previous && seen.insert(previous) {
                        queue.push_back((next, column, format!("{text}{letter}")));
                    }
                }
            }
        }
        ends
    }

    pub fn bytes(&self) -> usize {
        self.outcomes.iter().map(|all| 32 + size_of_val(all.as_slice())).sum()
    }
}

fn letters(lexer: &Lexer, writable: &CharSet) -> Vec<(u32, char)> {
    let ranges = || PREFERRED.into_iter().chain([('\0', char::MAX)]).enumerate();
    let best = |members: &CharSet| {
        ranges().find_map(|(rank, (lo, hi))| {
            let mut found = members.within(lo.into(), hi.into()).flat_map(|(lo, hi)| writable.within(lo, hi));
            Some((rank, char::from_u32(found.next()?.0)?))
        })
    };
    let classes = (0..).zip(&lexer.classes.members);
    let mut ranked: Vec<_> = classes.filter_map(|(class, members)| Some((best(members)?, class))).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|((_, letter), class)| (class, letter)).collect()
}

impl Tables {
    /// What one character does to the indentation.
    #[inline]
    pub fn column_of(&self, character: u32) -> Column {
        let width = match character {
            0x20 => 1,
            0x09 => self.indentation.map_or(0, |indentation| indentation.tab_width),
            _ => 0,
        };
        Column { has_break: character == 0x0A, width }
    }
}
