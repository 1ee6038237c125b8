//! The parser's stacks and the open levels of indentation, as interned lists.

use super::recent::Recent;
use super::tables::{Action, ParseTable, Production, Tables};
use crate::{Memo, Work};

/// The list with no members.
pub const EMPTY: u32 = u32::MAX;
/// Where rules derive each other in a circle, a parser may reduce for ever. It is taken to do so after one reduction
/// for each rule and this many more that leave the stack no lower, which leaves room for many empty rules.
const MAX_IDLE_REDUCTIONS: usize = 1000;

/// All that the lexemes so far have left with the parser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stack {
    /// The state on top. It is kept apart, because most reductions replace it alone.
    pub(super) state: u32,
    pub(super) below: u32,
    /// The columns of the open blocks, innermost first.
    pub(super) indents: u32,
}

impl Stack {
    pub(super) const START: Self = Self { state: 0, below: EMPTY, indents: EMPTY };
}

/// What a stretch of a newline lexeme does to the indentation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Column {
    pub(super) has_break: bool,
    /// The width of the blanks since the last line break, or in the whole stretch if it has none.
    pub(super) width: u32,
}

impl Column {
    /// The effect of this stretch and then `next`.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        if next.has_break { next } else { Self { width: self.width.saturating_add(next.width), ..self } }
    }

    /// The same for a stretch that begins its lexeme, where blanks before any line break do not count.
    #[inline]
    pub(super) fn in_lexeme(self) -> Self {
        if self.has_break { self } else { Self::default() }
    }
}

#[derive(Default)]
pub struct Stacks {
    /// By list: its first member, and the list of the others.
    cells: Vec<(u32, u32)>,
    numbers: Memo<(u32, u32), u32>,
    /// By list: whether a text has reached it. Most are only tried for a mask.
    reached: Vec<bool>,
    /// By the top state, the list below it and a terminal: the new top and its list.
    shifts: Recent<(u32, u32, u32), Option<(u32, u32)>>,
}

impl Stacks {
    #[inline]
    fn push(&mut self, first: u32, rest: u32) -> u32 {
        self.numbers.get_or_insert_with((first, rest), || {
            self.cells.push((first, rest));
            self.reached.push(false);
            self.cells.len() as u32 - 1
        })
    }

    #[inline]
    pub fn first(&self, list: u32) -> u32 {
        self.cells[list as usize].0
    }

    #[inline]
    pub fn skip(&self, list: u32, count: u32) -> u32 {
        (0..count).fold(list, |list, _| self.cells[list as usize].1)
    }

    #[inline]
    pub fn is_reached(&self, list: u32) -> bool {
        self.reached[list as usize]
    }

    pub fn note_reached(&mut self, mut list: u32) {
        while list != EMPTY && !std::mem::replace(&mut self.reached[list as usize], true) {
            list = self.skip(list, 1);
        }
    }

    /// The column of the innermost open block.
    #[inline]
    pub fn indent(&self, stack: Stack) -> u32 {
        if stack.indents == EMPTY { 0 } else { self.first(stack.indents) }
    }

    /// Reduces as far as `terminal` calls for, and shifts it. After [`ParseTable::END`] the stack is of no use.
    #[inline]
    fn shift(&mut self, table: &ParseTable, stack: Stack, terminal: u32, work: &mut Work) -> Option<Stack> {
        if table.action(stack.state, terminal) == Action::Reject {
            return None;
        }
        let key = (stack.state, stack.below, terminal);
        let (state, below) = self.shifts.get(key).unwrap_or_else(|| {
            let shifted = self.run_parser(table, key, work);
            self.shifts.insert(key, shifted)
        })?;
        Some(Stack { state, below, ..stack })
    }

    fn run_parser(
        &mut self,
        table: &ParseTable,
        (mut state, mut below, terminal): (u32, u32, u32),
        work: &mut Work,
    ) -> Option<(u32, u32)> {
        // How far the stack stands above its lowest point so far, and for how many reductions it has not been lower.
        let (mut height, mut idle) = (0, 0);
        while work.spend(1) && idle < table.rule_count + MAX_IDLE_REDUCTIONS {
            match table.action(state, terminal) {
                Action::Reject => break,
                Action::Shift(next) => return Some((next, self.push(state, below))),
                Action::Reduce(production) => {
                    let Production { rule, length } = table.productions[production as usize];
                    if rule == ParseTable::ROOT {
                        return Some((state, below));
                    }
                    below = if length == 0 { self.push(state, below) } else { self.skip(below, length - 1) };
                    state = table.goto(self.first(below), rule);
                    (height, idle) =
                        if length > height + 1 { (0, 0) } else { (height + 1 - length, idle + 1) };
                }
            }
        }
        None
    }

    /// The stack after `lexeme`, which ends at `column`.
    #[inline]
    pub fn take(
        &mut self,
        tables: &Tables,
        stack: Stack,
        lexeme: u32,
        column: Column,
        work: &mut Work,
    ) -> Option<Stack> {
        let taken = &tables.lexer.lexemes[lexeme as usize];
        if taken.is_ignored {
            return Some(stack);
        }
        let stack = self.shift(&tables.parser, stack, taken.terminal, work)?;
        match tables.is_newline(lexeme) {
            true if column.has_break => self.indent_to(tables, stack, column.width, work),
            true => None,
            false => Some(stack),
        }
    }

    fn indent_to(&mut self, tables: &Tables, mut stack: Stack, width: u32, work: &mut Work) -> Option<Stack> {
        let Some(indentation) = tables.indentation else { return Some(stack) };
        if width > self.indent(stack) {
            stack = self.shift(&tables.parser, stack, indentation.indent, work)?;
            return Some(Stack { indents: self.push(width, stack.indents), ..stack });
        }
        while width < self.indent(stack) {
            stack = self.shift(&tables.parser, stack, indentation.dedent, work)?;
            stack.indents = self.skip(stack.indents, 1);
        }
        (width == self.indent(stack)).then_some(stack)
    }

    /// Whether the parser accepts if the text ends here.
    pub fn accepts(&mut self, tables: &Tables, stack: Stack, work: &mut Work) -> bool {
        let stack = self.indent_to(tables, stack, 0, work);
        stack.and_then(|stack| self.shift(&tables.parser, stack, ParseTable::END, work)).is_some()
    }

    /// Whether a line at this width would open a block, or go on with one.
    pub fn is_aligned(&self, mut stack: Stack, width: u32) -> bool {
        let opens = width > self.indent(stack);
        while width < self.indent(stack) {
            stack.indents = self.skip(stack.indents, 1);
        }
        opens || width == self.indent(stack)
    }

    pub fn bytes(&self) -> usize {
        self.cells.len() * 32
    }
}
