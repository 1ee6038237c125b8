//! What a front end works out for a [`Pushdown`](super::Pushdown): a lexer and an LR parser, as plain data.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::CharSet;

/// What the parser does in one state when it sees one terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Reject,
    /// Pushes this state.
    Shift(u32),
    /// Reduces by the production with this number.
    Reduce(u32),
}

/// An alternative of a rule, as far as a reduction needs to know it.
#[derive(Clone, Copy, Debug)]
pub struct Production {
    pub rule: u32,
    pub length: u32,
}

/// An LR table without conflicts, which starts in state 0.
#[derive(Default)]
pub struct ParseTable {
    pub terminal_count: usize,
    pub rule_count: usize,
    /// By state, then by terminal.
    pub actions: Vec<Action>,
    /// By state, then by rule.
    pub gotos: Vec<u32>,
    pub productions: Vec<Production>,
    /// By state: the mode in which the lexer reads on while that state is on top.
    pub modes: Vec<u32>,
}

impl ParseTable {
    /// The terminal that stands for the end of the text.
    pub const END: u32 = 0;
    /// The rule whose reduction accepts the text. Its length counts state 0, so it empties the stack.
    pub const ROOT: u32 = 0;

    #[inline]
    pub fn action(&self, state: u32, terminal: u32) -> Action {
        self.actions[state as usize * self.terminal_count + terminal as usize]
    }

    #[inline]
    pub fn goto(&self, state: u32, rule: u32) -> u32 {
        self.gotos[state as usize * self.rule_count + rule as usize]
    }

    /// By terminal: the modes that the lexer can be in just after it.
    pub fn modes_after(&self) -> Vec<Vec<u32>> {
        let mut after = vec![Vec::new(); self.terminal_count];
        for row in self.actions.chunks(self.terminal_count) {
            for (modes, action) in after.iter_mut().zip(row) {
                if let Action::Shift(state) = *action {
                    modes.push(self.modes[state as usize]);
                }
            }
        }
        for modes in &mut after {
            modes.sort_unstable();
            modes.dedup();
        }
        after
    }
}

/// A division of all characters into classes whose members the lexer treats alike.
pub struct Classes {
    pub members: Vec<CharSet>,
    /// The classes that have such members.
    pub beyond_ascii: Vec<u32>,
    /// Each run of one class, as its first code point and the class, in order.
    runs: Vec<(u32, u32)>,
    /// By code point, below [`Classes::TABULATED`].
    table: Vec<u32>,
}

impl Classes {
    /// Nearly all characters of a vocabulary lie below this.
    const TABULATED: u32 = 0x1_0000;

    /// The fewest classes of which each of `sets` is a union.
    pub fn new(sets: &[CharSet]) -> Self {
        let ranges = sets.iter().flat_map(CharSet::ranges);
        let mut firsts: Vec<u32> = ranges.flat_map(|&(lo, hi)| [lo, hi + 1]).chain([0, 0xE000]).collect();
        firsts.retain(|&first| char::from_u32(first).is_some());
        firsts.sort_unstable();
        firsts.dedup();
        let mut runs: Vec<(u32, u32)> = firsts.into_iter().map(|first| (first, 0)).collect();
        let mut count = 1;
        for set in sets {
            let mut within = FxHashMap::default();
            for &(lo, hi) in set.ranges() {
                let from = runs.partition_point(|run| run.0 < lo);
                for run in runs[from..].iter_mut().take_while(|run| run.0 <= hi) {
                    let fresh = count + within.len() as u32;
                    run.1 = *within.entry(run.1).or_insert(fresh);
                }
            }
            count += within.len() as u32;
        }
        let (mut numbers, mut members, mut table) = (FxHashMap::default(), Vec::new(), Vec::new());
        for index in 0..runs.len() {
            let limit = runs.get(index + 1).map_or(u32::from(char::MAX) + 1, |next| next.0);
            let (first, class) = &mut runs[index];
            *class = *numbers.entry(*class).or_insert_with(|| {
                members.push(Vec::new());
                members.len() as u32 - 1
            });
            members[*class as usize].push((*first, limit - 1));
            table.resize(limit.min(Self::TABULATED) as usize, *class);
        }
        let members: Vec<_> = members.into_iter().map(CharSet::new).collect();
        let beyond_ascii = (0..).zip(&members).filter(|class| class.1.overlaps(0x80, char::MAX.into()));
        Self { beyond_ascii: beyond_ascii.map(|class| class.0).collect(), members, runs, table }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn of(&self, character: u32) -> u32 {
        match self.table.get(character as usize) {
            Some(&class) => class,
            None => self.runs[self.runs.partition_point(|run| run.0 <= character) - 1].1,
        }
    }

    /// The classes of the characters `lo..=hi`.
    pub fn within(&self, lo: u32, hi: u32) -> SmallVec<[u32; 8]> {
        let from = self.runs.partition_point(|run| run.0 <= lo) - 1;
        let mut classes = SmallVec::new();
        for &(_, class) in self.runs[from..].iter().take_while(|run| run.0 <= hi) {
            classes.extend((!classes.contains(&class)).then_some(class));
        }
        classes
    }

    /// All characters in order, as `(first, last, class)`. A range may span the surrogates.
    pub(super) fn ranges(&self) -> impl Iterator<Item = (u32, u32, u32)> {
        let limits = self.runs[1..].iter().map(|run| run.0).chain([u32::from(char::MAX) + 1]);
        self.runs.iter().zip(limits).map(|(&(first, class), limit)| (first, limit - 1, class))
    }
}

/// One way for a stretch of text to end: as which terminal, and on what condition.
#[derive(Clone, Debug)]
pub struct Lexeme {
    pub terminal: u32,
    /// The parser never sees it.
    pub is_ignored: bool,
    /// What the text after it must be like, such as "no letter comes next" after a name.
    pub context: u32,
    /// The indent and the dedent that can come next without any text.
    pub followers: SmallVec<[u32; 2]>,
}

/// What can be told of a context without reading on.
pub struct Context {
    pub may_end_text: bool,
    /// By class of characters: whether one can come next.
    pub admits: Vec<bool>,
}

/// A DFA that reads one lexeme. It goes on past each point where one can end.
pub struct Lexer {
    pub classes: Classes,
    /// By state, then by class of characters.
    pub moves: Vec<u32>,
    /// By state: the lexemes that can end there.
    pub ends: Vec<SmallVec<[u32; 2]>>,
    pub lexemes: Vec<Lexeme>,
    pub contexts: Vec<Context>,
    /// By mode and context: the state between two lexemes, which is called a *gap*.
    pub gaps: FxHashMap<(u32, u32), u32>,
    /// The lexemes without text that the end of the text can bring. The first is [`ParseTable::END`].
    pub at_end: Vec<u32>,
}

impl Lexer {
    pub const DEAD: u32 = 0;
    /// The state before any text. An ignored lexeme ends there.
    pub const START: u32 = 1;

    #[inline]
    pub fn step(&self, state: u32, class: u32) -> u32 {
        self.moves[state as usize * self.classes.count() + class as usize]
    }

    /// The context that `lexeme` leaves.
    #[inline]
    pub fn context(&self, lexeme: u32) -> &Context {
        &self.contexts[self.lexemes[lexeme as usize].context as usize]
    }
}

/// The terminals by which a parser sees the indentation of lines.
#[derive(Clone, Copy, Debug)]
pub struct Indentation {
    /// Its text holds a line break, and what follows the last one indents the next line.
    pub newline: u32,
    pub indent: u32,
    pub dedent: u32,
    pub tab_width: u32,
}

pub struct Tables {
    pub lexer: Lexer,
    pub parser: ParseTable,
    pub indentation: Option<Indentation>,
}

impl Tables {
    /// Whether the parser sees `lexeme`, and then the indentation at its end.
    #[inline]
    pub(super) fn is_newline(&self, lexeme: u32) -> bool {
        let Lexeme { terminal, is_ignored, .. } = self.lexer.lexemes[lexeme as usize];
        !is_ignored && self.indentation.is_some_and(|indentation| indentation.newline == terminal)
    }

    pub(super) fn bytes(&self) -> usize {
        let Self { lexer, parser, .. } = self;
        size_of_val(parser.actions.as_slice())
            + 4 * (parser.gotos.len() + lexer.moves.len() + lexer.classes.table.len())
            + lexer.contexts.len() * lexer.classes.count()
    }
}
