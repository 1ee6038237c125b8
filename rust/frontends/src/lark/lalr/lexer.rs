//! Lark's two lexers, as one DFA.
//!
//! A *mode* is the list of terminals that the lexer tries. The basic lexer tries them all; the contextual one those
//! that the parser's state has an action for. A state of the DFA is a [scan](super::scanner), with what is left of
//! the conditions that earlier lexemes have put on the text.

use std::cmp::Reverse;

use indexmap::IndexSet;
use maskwright_grammar::pushdown::{Action, Context, Indentation, Lexeme, Lexer, ParseTable};
use maskwright_grammar::{CharSet, Limits, Work};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::bnf::{Bnf, Symbol};
use super::conditions::{ALWAYS, Behind, Condition, Conditions, NEVER};
use super::nfa::{Compiler, Label, Nfa, StepId};
use super::pattern::Reader;
use super::scanner::{Match, ScanId, Scanner};
use super::table::Table;
use super::terminals::{Terminal, Terminals};
use crate::regex::Tree;
use crate::source::Fault;

type Numbered<T> = IndexSet<T, FxBuildHasher>;

/// By terminal, whether the lexer tries it; and whether the text is inside brackets.
type Mode = (Vec<bool>, bool);

/// A terminal's first step, and that of its copy for inside brackets.
#[derive(Clone, Copy)]
struct Entry {
    terminal: u32,
    first: [StepId; 2],
}

struct Builder<'a> {
    terminals: &'a Terminals,
    indentation: Option<Indentation>,
    scanner: Scanner<'a>,
    /// By mode: the first steps of its terminals, and of its keywords.
    modes: Vec<(Vec<StepId>, Vec<StepId>)>,
    modes_after: Vec<Vec<u32>>,
    starts: FxHashMap<(u32, Behind), ScanId>,
    states: Numbered<(ScanId, Condition)>,
    contexts: Numbered<(Behind, Condition)>,
    /// Each as its terminal, whether it is ignored, and its context.
    lexeme_keys: Numbered<(u32, bool, u32)>,
    lexemes: Vec<Lexeme>,
    gaps: FxHashMap<(u32, u32), u32>,
}

pub fn build(
    terminals: &Terminals,
    bnf: &Bnf,
    mut table: Table,
    is_contextual: bool,
    indentation: Option<Indentation>,
    limits: Limits,
    work: &mut Work,
) -> Result<(Lexer, ParseTable), Fault> {
    let newline = indentation.map(|indentation| indentation.newline);
    let modes = find_modes(terminals, bnf, &mut table, is_contextual, newline);
    let (nfa, entries) = compile(terminals, &modes, newline, limits, work)?;
    let mut scanner = Scanner::new(Conditions::new(nfa, work));
    if let Some(newline) = entries.iter().find(|entry| Some(entry.terminal) == newline) {
        check_newline(&mut scanner, newline.first[0], &terminals.all[newline.terminal as usize])?;
    }
    let keywords = find_keywords(&mut scanner, terminals, &entries);
    scanner.conditions.work.charge(modes.len() * (entries.len() + keywords.len()) / 4)?;
    let modes = modes.iter().map(|mode| steps_of(mode, terminals, &entries, &keywords)).collect();
    scanner.keywords.extend(keywords);
    let (starts, contexts, lexeme_keys, lexemes, gaps) = Default::default();
    let builder = Builder {
        terminals,
        indentation,
        scanner,
        modes,
        modes_after: table.parser.modes_after(),
        starts,
        // The dead state, and a stand-in for the one before the text.
        states: Numbered::from_iter([(Scanner::DEAD, NEVER), (Scanner::DEAD, ALWAYS)]),
        contexts,
        lexeme_keys,
        lexemes,
        gaps,
    };
    Ok((builder.finish()?, table.parser))
}

/// Gives each state of the parser its mode.
fn find_modes(
    terminals: &Terminals,
    bnf: &Bnf,
    table: &mut Table,
    is_contextual: bool,
    newline: Option<u32>,
) -> Numbered<Mode> {
    let mut always: Vec<_> =
        (0..).zip(&terminals.all).map(|(number, own)| own.is_ignored || Some(number) == newline).collect();
    for symbol in bnf.productions.iter().flat_map(|production| &production.1).filter(|_| !is_contextual) {
        if let Symbol::Terminal(terminal) = *symbol {
            always[terminal as usize] = true;
        }
    }
    let mut modes = Numbered::default();
    let ParseTable { actions, terminal_count, .. } = &table.parser;
    let mode_of = |(state, actions): (&super::table::State, &[Action])| {
        // The lexer never runs just after a reduction.
        let (production, read) = state.kernel[0];
        if read > 0 && matches!(bnf.productions[production as usize].1[read as usize - 1], Symbol::Rule(_)) {
            return 0;
        }
        let is_tried = |((own, &always), &action): ((&Terminal, &bool), &Action)| {
            own.pattern.is_some() && (always || action != Action::Reject)
        };
        let tried = terminals.all.iter().zip(&always).zip(actions).map(is_tried).collect();
        modes.insert_full((tried, state.is_in_brackets)).0 as u32
    };
    table.parser.modes = table.states.iter().zip(actions.chunks(*terminal_count)).map(mode_of).collect();
    modes
}

/// The terminals that some mode tries, in the order in which it does.
fn compile(
    terminals: &Terminals,
    modes: &Numbered<Mode>,
    newline: Option<u32>,
    limits: Limits,
    work: &mut Work,
) -> Result<(Nfa, Vec<Entry>), Fault> {
    let (mut nfa, mut entries) = (Nfa::default(), Vec::new());
    nfa.sets.insert(CharSet::any());
    // Indentation tells these apart, even where no pattern does.
    nfa.sets.extend(newline.iter().flat_map(|_| [" ", "\t", "\n"].map(CharSet::of)));
    for (terminal, Terminal { name, shown, pattern, priority, place, .. }) in (0..).zip(&terminals.all) {
        let Some(pattern) = pattern.as_ref().filter(|_| modes.iter().any(|mode| mode.0[terminal as usize]))
        else {
            continue;
        };
        let mut tree = Tree::default();
        let root = pattern.parse(&mut tree, &mut Reader { place: place.clone(), limits, work })?;
        if tree.facts(root).min_width == 0 {
            return Fault::at(
                place.clone(),
                format!("{shown} can match the empty text, which Lark's lexers refuse"),
            );
        }
        let mut compiler = Compiler { nfa: &mut nfa, tree: &tree, place, work };
        let mut first = [compiler.terminal(root, Label { terminal, is_suspended: false })?; 2];
        if Some(terminal) == newline {
            first[1] = compiler.terminal(root, Label { terminal, is_suspended: true })?;
        }
        entries.push((
            (Reverse((*priority, tree.facts(root).max_width, pattern.length())), name),
            Entry { terminal, first },
        ));
    }
    entries.sort_by_key(|entry| entry.0);
    Ok((nfa, entries.into_iter().map(|entry| entry.1).collect()))
}

/// Whether a text can be finished is worked out on the ground that a line can begin at any block's column.
fn check_newline(scanner: &mut Scanner, first: StepId, newline: &Terminal) -> Result<(), Fault> {
    let mut lines =
        ["\n", "\r\n"].into_iter().flat_map(|line_break| [(line_break, "        "), (line_break, "\t")]);
    let takes_any_number = |(line_break, blanks): (&str, &str)| {
        (0..4).all(|count| scanner.matches_whole(first, &format!("{line_break}{}", blanks.repeat(count))))
    };
    if lines.any(takes_any_number) {
        return Ok(());
    }
    scanner.conditions.work.check()?;
    let message =
        format!("{} must take the next line's indentation too, as `/(\\r?\\n[\\t ]*)+/` does", newline.shown);
    Fault::at(newline.place.clone(), message)
}

/// Pairs each regular expression with the strings of its priority that it matches whole.
fn find_keywords(scanner: &mut Scanner, terminals: &Terminals, entries: &[Entry]) -> Vec<(u32, u32)> {
    let own = |entry: &Entry| &terminals.all[entry.terminal as usize];
    let text =
        |entry: &Entry| own(entry).pattern.as_ref().filter(|pattern| pattern.is_string).map(|own| &own.value);
    let mut keywords = Vec::new();
    for regex in entries.iter().filter(|entry| text(entry).is_none()) {
        for string in entries.iter().filter(|string| own(string).priority == own(regex).priority) {
            if scanner.conditions.work.spend(1)
                && text(string).is_some_and(|text| scanner.matches_whole(regex.first[0], text))
            {
                keywords.push((regex.terminal, string.terminal));
            }
        }
    }
    keywords
}

/// A keyword is not tried on its own, unless it ignores case and its regular expression does not.
fn steps_of(
    (is_tried, is_in_brackets): &Mode,
    terminals: &Terminals,
    entries: &[Entry],
    keywords: &[(u32, u32)],
) -> (Vec<StepId>, Vec<StepId>) {
    let flags =
        |terminal: u32| terminals.all[terminal as usize].pattern.iter().flat_map(|pattern| &pattern.flags);
    let (mut is_alone, mut is_keyword) = (is_tried.clone(), vec![false; is_tried.len()]);
    for &(regex, string) in
        keywords.iter().filter(|pair| is_tried[pair.0 as usize] && is_tried[pair.1 as usize])
    {
        is_keyword[string as usize] = true;
        is_alone[string as usize] &= !flags(string).all(|flag| flags(regex).any(|own| own == flag));
    }
    let steps = |is_wanted: Vec<bool>| {
        let wanted = entries.iter().filter(|entry| is_wanted[entry.terminal as usize]);
        wanted.map(|entry| entry.first[usize::from(*is_in_brackets)]).collect()
    };
    (steps(is_alone), steps(is_keyword))
}

impl Builder<'_> {
    fn finish(mut self) -> Result<Lexer, Fault> {
        let width = self.scanner.conditions.classes.count();
        let no_text = (Conditions::START, self.scanner.conditions.at_end());
        let at_end =
            [ParseTable::END].into_iter().chain(self.indentation.map(|indentation| indentation.dedent));
        let at_end = at_end.map(|terminal| self.lexeme(terminal, false, no_text)).collect();
        let mut ends =
            vec![smallvec![], smallvec![self.lexeme(ParseTable::END, true, (Conditions::START, ALWAYS))]];
        let mut moves = vec![Lexer::DEAD; 2 * width];
        // By context: what is left of its condition after each class.
        let mut remainders = FxHashMap::default();
        while let Some(&(scan, condition)) = self.states.get_index(ends.len()) {
            self.scanner.conditions.work.charge(8 + width / 2)?;
            let context = (self.scanner.scan(scan).behind, condition);
            let remainders = remainders.entry(context).or_insert_with(|| self.remainders(context));
            let mut latest = ((Scanner::DEAD, NEVER), Lexer::DEAD);
            for (&scan, &condition) in self.scanner.moves(scan).iter().zip(&*remainders) {
                let is_dead = scan == Scanner::DEAD || condition == NEVER;
                if !is_dead && latest.0 != (scan, condition) {
                    latest = ((scan, condition), self.states.insert_full((scan, condition)).0 as u32);
                }
                moves.push(if is_dead { Lexer::DEAD } else { latest.1 });
            }
            ends.push(self.ends(scan, condition));
        }
        let contexts = std::mem::take(&mut self.contexts).into_iter().map(|context| Context {
            may_end_text: self.scanner.conditions.holds_at_end(context.1),
            admits: self.remainders(context).into_iter().map(|rest| rest != NEVER).collect(),
        });
        let contexts = contexts.collect();
        let Self { scanner: Scanner { conditions, .. }, lexemes, gaps, .. } = self;
        conditions.work.check()?;
        Ok(Lexer { classes: conditions.classes, moves, ends, lexemes, contexts, gaps, at_end })
    }

    fn remainders(&mut self, (behind, condition): (Behind, Condition)) -> Vec<Condition> {
        let conditions = &mut self.scanner.conditions;
        let classes = 0..conditions.classes.count() as u32;
        let remainder = |class| {
            let behind = conditions.behind_after(behind, class);
            conditions.after(condition, class, behind)
        };
        classes.map(remainder).collect()
    }

    fn ends(&mut self, scan: ScanId, earlier: Condition) -> SmallVec<[u32; 2]> {
        let mut ends = SmallVec::new();
        for index in 0..self.scanner.scan(scan).matches.len() {
            let (Match { label, terminal }, stands) = self.scanner.scan(scan).matches[index];
            let context = (self.scanner.scan(scan).behind, self.scanner.conditions.and(earlier, stands));
            let is_ignored = self.terminals.all[label.terminal as usize].is_ignored
                || (label.is_suspended && terminal == label.terminal);
            if context.1 != NEVER {
                ends.push(self.lexeme(
                    if is_ignored { ParseTable::END } else { terminal },
                    is_ignored,
                    context,
                ));
            }
        }
        ends
    }

    /// Also makes the gaps that can come after it. Ignored lexemes need no terminal of their own.
    fn lexeme(
        &mut self,
        terminal: u32,
        is_ignored: bool,
        context @ (behind, condition): (Behind, Condition),
    ) -> u32 {
        let context_number = self.contexts.insert_full(context).0 as u32;
        let (number, is_new) = self.lexeme_keys.insert_full((terminal, is_ignored, context_number));
        if !is_new {
            return number as u32;
        }
        self.lexemes.push(Lexeme {
            terminal,
            is_ignored,
            context: context_number,
            followers: SmallVec::new(),
        });
        let modes = if is_ignored {
            (0..self.modes.len() as u32).collect()
        } else {
            self.modes_after[terminal as usize].clone()
        };
        self.scanner.conditions.work.spend(4 + 2 * modes.len());
        for mode in modes {
            let (terminals, keywords) = &self.modes[mode as usize];
            let scan = *self
                .starts
                .entry((mode, behind))
                .or_insert_with(|| self.scanner.start(terminals, keywords, behind));
            let state = if scan == Scanner::DEAD {
                Lexer::DEAD
            } else {
                self.states.insert_full((scan, condition)).0 as u32
            };
            self.gaps.insert((mode, context_number), state);
        }
        let followers = match self.indentation {
            Some(Indentation { newline, indent, dedent, .. }) if terminal == newline => vec![indent, dedent],
            Some(Indentation { dedent, .. }) if terminal == dedent => vec![dedent],
            _ => Vec::new(),
        };
        self.lexemes[number].followers =
            followers.into_iter().map(|next| self.lexeme(next, false, context)).collect();
        number as u32
    }
}
