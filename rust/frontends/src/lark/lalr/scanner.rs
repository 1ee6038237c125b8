//! Runs terminals side by side as Python runs `A|B|C`: the first way that leads to a match wins, not the longest.
//!
//! A *scan* lists the threads that are still reading, in the order in which Python would try them. When one ends,
//! those after it are dropped, and its match stands on the condition that all before it fail.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::conditions::{ALWAYS, Behind, Condition, Conditions, NEVER};
use super::nfa::{Label, Step, StepId};

pub type ScanId = u32;

/// A step, and the condition on which the thread has got there.
type Thread = (StepId, Condition);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Scan {
    pub behind: Behind,
    threads: Vec<Thread>,
    /// The keywords that begin with the text so far. They match nothing of their own.
    keywords: Vec<StepId>,
    /// Each match that ends here.
    pub matches: Vec<(Match, Condition)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Match {
    pub label: Label,
    /// The keyword that the text spells, or else the label's own terminal.
    pub terminal: u32,
}

pub struct Scanner<'a> {
    pub conditions: Conditions<'a>,
    /// Pairs of a regular expression and a string that it matches, whose type a match takes if it is that string.
    pub keywords: FxHashSet<(u32, u32)>,
    scans: IndexSet<Scan, FxBuildHasher>,
    /// By the steps that have just been reached, as a scan without matches.
    closures: FxHashMap<Scan, ScanId>,
    /// By scan and then by class, for those that have been asked for.
    moves: Vec<Vec<ScanId>>,
    reached: Scan,
}

impl<'a> Scanner<'a> {
    pub const DEAD: ScanId = 0;

    pub fn new(conditions: Conditions<'a>) -> Self {
        let (keywords, closures, reached) = Default::default();
        let scans = IndexSet::from_iter([Scan::default()]);
        Self { conditions, keywords, scans, closures, moves: vec![Vec::new()], reached }
    }

    pub fn scan(&self, id: ScanId) -> &Scan {
        &self.scans[id as usize]
    }

    /// `terminals` and `keywords` are first steps, in the lexer's order.
    pub fn start(&mut self, terminals: &[StepId], keywords: &[StepId], behind: Behind) -> ScanId {
        let threads = terminals.iter().map(|&step| (step, ALWAYS)).collect();
        self.reached = Scan { behind, threads, keywords: keywords.to_vec(), matches: Vec::new() };
        self.closure()
    }

    /// Whether the match that Python finds at the start of `text` is all of it.
    pub fn matches_whole(&mut self, terminal: StepId, text: &str) -> bool {
        let start = self.start(&[terminal], &[], Conditions::START);
        let end = text.chars().try_fold(start, |scan, character| {
            Some(self.step(scan, self.conditions.classes.of(character.into())))
                .filter(|&next| next != Self::DEAD)
        });
        end.is_some_and(|end| {
            self.scan(end).matches.iter().any(|found| self.conditions.holds_at_end(found.1))
        })
    }

    /// By class of characters: the next scan.
    pub fn moves(&mut self, scan: ScanId) -> &[ScanId] {
        if self.moves[scan as usize].is_empty() {
            let classes = 0..self.conditions.classes.count() as u32;
            self.moves[scan as usize] = classes.map(|class| self.step(scan, class)).collect();
        }
        &self.moves[scan as usize]
    }

    fn step(&mut self, scan: ScanId, class: u32) -> ScanId {
        let Self { conditions, scans, reached, .. } = self;
        let Scan { behind, threads, keywords, .. } = &scans[scan as usize];
        conditions.work.spend((threads.len() + keywords.len()).div_ceil(8));
        reached.behind = conditions.behind_after(*behind, class);
        reached.threads.clear();
        for &(step, condition) in threads {
            if let Some(next) = conditions.read(step, class) {
                reached.threads.push((next, conditions.after(condition, class, reached.behind)));
            }
        }
        if reached.threads.is_empty() {
            return Self::DEAD;
        }
        reached.keywords.clear();
        reached.keywords.extend(keywords.iter().filter_map(|&step| conditions.read(step, class)));
        self.closure()
    }

    /// Takes every step that reads nothing, from those that have just been reached.
    fn closure(&mut self) -> ScanId {
        if let Some(&known) = self.closures.get(&self.reached) {
            return known;
        }
        let Self { conditions, reached, .. } = self;
        let mut scan = Scan { behind: reached.behind, ..Scan::default() };
        let mut unvisited: Vec<_> =
            reached.threads.iter().rev().map(|&(step, condition)| (step, 0, condition)).collect();
        // By step and empty rounds: the condition on which an earlier thread has been there.
        let mut visited = FxHashMap::default();
        let mut has_matched = NEVER;
        while let Some((step, empty_rounds, condition)) = unvisited.pop().filter(|_| conditions.work.spend(3))
        {
            let reads = matches!(conditions.nfa.steps[step as usize], Step::Char { .. });
            let earlier = visited.entry((step, if reads { 0 } else { empty_rounds })).or_insert(NEVER);
            let taken = conditions.or(*earlier, has_matched);
            *earlier = conditions.or(*earlier, condition);
            let condition = conditions.unless(condition, taken);
            match conditions.nfa.steps[step as usize] {
                _ if condition == NEVER => {}
                Step::Char { .. } => scan.threads.push((step, condition)),
                Step::Fork(first, second) => {
                    unvisited.extend([second, first].map(|way| (way, empty_rounds, condition)))
                }
                Step::End(label) => {
                    has_matched = conditions.or(has_matched, condition);
                    let stands = scan.threads.iter().fold(condition, |stands, &(step, own)| {
                        let success = conditions.success(step, 0, scan.behind);
                        let wins = conditions.and(own, success);
                        conditions.unless(stands, wins)
                    });
                    scan.matches
                        .extend(label.map(|label| (Match { label, terminal: label.terminal }, stands)));
                }
                _ => {
                    let (next, empty_rounds, passes) = conditions.pass(step, empty_rounds, scan.behind);
                    unvisited.push((next, empty_rounds, conditions.and(condition, passes)));
                }
            }
        }
        for &step in reached.keywords.iter().rev() {
            match conditions.nfa.steps[step as usize] {
                Step::End(Some(Label { terminal, .. })) => {
                    let spells = |found: &Match| self.keywords.contains(&(found.label.terminal, terminal));
                    scan.matches
                        .iter_mut()
                        .filter(|found| spells(&found.0))
                        .for_each(|found| found.0.terminal = terminal);
                }
                _ => scan.keywords.extend((!scan.threads.is_empty()).then_some(step)),
            }
        }
        scan.keywords.reverse();
        let is_dead = scan.threads.is_empty() && scan.matches.is_empty();
        let id = if is_dead { Self::DEAD } else { self.scans.insert_full(scan).0 as ScanId };
        self.moves.resize(self.scans.len(), Vec::new());
        self.closures.insert(self.reached.clone(), id);
        id
    }
}
