//! The recognizer: bytes move terminals along, and a terminal that accepts hands over to the parser.

use maskwright_grammar::{Expr, Exprs, UNBOUNDED};
use smallvec::SmallVec;

use super::{Item, Parser, ScanId, SetId};

/// A terminal in progress: what is left of it, and the scan that began it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    pub rest: Expr,
    pub scan: ScanId,
    /// The tokens that have begun inside it, if it has a limit.
    pub used: u32,
    /// How many more characters it may have than `rest` says: see [`Exprs::with_window`].
    ///
    /// [`Exprs::with_window`]: maskwright_grammar::Exprs::with_window
    pub surplus: u32,
}

impl Thread {
    #[inline]
    pub fn new(terminal: Expr, scan: ScanId) -> Self {
        Self { rest: terminal, scan, used: 0, surplus: 0 }
    }
}

/// All that matters of a text: the terminals that can go on, and what may begin if some have just ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub threads: SmallVec<[Thread; 3]>,
    pub set: Option<SetId>,
}

impl State {
    /// The state in which `thread` alone goes on.
    pub fn of(thread: Thread) -> Self {
        Self { threads: SmallVec::from_slice(&[thread]), set: None }
    }

    pub fn is_dead(&self) -> bool {
        self.threads.is_empty() && self.set.is_none()
    }
}

/// The text that led to a state, for rules that recall it.
pub trait Text {
    fn backwards(&self) -> impl Iterator<Item = u8>;
}

impl Text for [u8] {
    fn backwards(&self) -> impl Iterator<Item = u8> {
        self.iter().rev().copied()
    }
}

impl<T: Text + ?Sized> Text for (&T, &[u8]) {
    fn backwards(&self) -> impl Iterator<Item = u8> {
        self.1.backwards().chain(self.0.backwards())
    }
}

impl Parser {
    pub fn can_end(&self, state: &State) -> bool {
        state.set.is_some_and(|set| self.set(set).can_end)
    }

    pub fn is_doubted(&self, state: &State) -> bool {
        state.set.is_some_and(|set| self.set(set).is_doubted)
    }

    /// The state in which `item` alone goes on.
    pub fn state_of(&mut self, item: Item) -> State {
        State { threads: SmallVec::new(), set: Some(self.set_of(&mut SmallVec::from_slice(&[item]))) }
    }

    /// The threads of `state`, with those that its set would begin.
    pub fn all_threads(&self, state: &State) -> impl Iterator<Item = Thread> {
        let scans = state.set.into_iter().flat_map(|set| self.set(set).scans());
        state.threads.iter().copied().chain(scans.map(|scan| self.thread_of(scan)))
    }

    /// `state` as the first byte of a token finds it: the token counts against each limit.
    pub fn begin_token(&self, state: &State) -> State {
        let threads = self.all_threads(state).filter_map(|thread| match self.scan(thread.scan).max_tokens {
            UNBOUNDED => Some(thread),
            limit => (thread.used < limit).then_some(Thread { used: thread.used + 1, ..thread }),
        });
        State { threads: threads.collect(), set: None }
    }

    /// The state after one more byte, with stand-ins for any recalls.
    pub fn step(&mut self, state: &State, byte: u8) -> State {
        let mut next = State::default();
        let mut ended = SmallVec::<[ScanId; 4]>::new();
        let exprs = &mut self.form.exprs;
        let mut advance = |thread: Thread| {
            let rest = exprs.step(thread.rest, byte);
            if exprs.is_nullable(rest) {
                ended.push(thread.scan);
            }
            if rest != Expr::NOTHING && rest != Expr::EMPTY {
                next.threads.push(Thread { rest, ..thread });
            }
        };
        state.threads.iter().copied().for_each(&mut advance);
        if let Some(set) =
            state.set.map(|set| &self.sets[set.0 as usize]).filter(|set| set.first.contains(byte))
        {
            for (id, scan) in set.scans().zip(&self.scans[set.scans.indices()]) {
                if scan.first.contains(byte) {
                    advance(Thread::new(scan.terminal, id));
                }
            }
        }
        self.merge_threads(&mut next);
        next.set = (!ended.is_empty()).then(|| self.after_all(&ended));
        next
    }

    /// The threads in which `bytes` can end, each reached through one terminal at a time, as a plan does.
    pub fn threads_after(&mut self, state: &State, bytes: &[u8]) -> Vec<Thread> {
        let mut threads: Vec<_> = self.all_threads(state).collect();
        for (index, &byte) in bytes.iter().enumerate() {
            for ended in 0..if index == 0 { 0 } else { threads.len() } {
                if self.form.exprs.is_nullable(threads[ended].rest) {
                    let set = Some(self.after(threads[ended].scan));
                    threads.extend(self.all_threads(&State { set, ..State::default() }));
                }
            }
            threads.iter_mut().for_each(|thread| thread.rest = self.form.exprs.step(thread.rest, byte));
            threads.retain(|thread| thread.rest != Expr::NOTHING);
            threads.sort_unstable();
            threads.dedup();
        }
        for index in 0..threads.len() {
            let (thread, exprs) = (threads[index], &mut self.form.exprs);
            let readings =
                exprs.as_pushdown(thread.rest).map(|(pushdown, state, _)| pushdown.readings(state).to_vec());
            let apart =
                readings.into_iter().flatten().map(|reading| exprs.with_reading(thread.rest, reading));
            threads.extend(apart.map(|rest| Thread { rest, ..thread }));
        }
        threads
    }

    /// The state after `bytes`, where `before` led to `state`.
    pub fn read(&mut self, state: &State, bytes: &[u8], before: &(impl Text + ?Sized)) -> State {
        let plain = Exprs::skippable(bytes);
        let mut current = if plain.len() > 1 { self.skip(state, plain) } else { None };
        for end in if current.is_some() { plain.len() } else { 0 } + 1..=bytes.len() {
            let mut next = self.step(current.as_ref().unwrap_or(state), bytes[end - 1]);
            if next.is_dead() {
                return next;
            }
            next.threads
                .iter_mut()
                .filter(|thread| thread.surplus > 0)
                .for_each(|thread| self.refill(thread));
            next.set = next.set.map(|set| self.with_recalls(set, &(before, &bytes[..end]), None));
            current = Some(next);
        }
        let mut next = current.unwrap_or_else(|| state.clone());
        next.threads.iter_mut().for_each(|thread| self.refill(thread));
        next
    }

    /// Divides a long count anew between the terminal and the surplus.
    #[inline]
    fn refill(&mut self, thread: &mut Thread) {
        (thread.rest, thread.surplus) = self.form.exprs.with_window(thread.rest, thread.surplus, self.window);
    }

    /// The state after `text`, unless some terminal can end on the way.
    #[inline]
    fn skip(&mut self, state: &State, text: &[u8]) -> Option<State> {
        let mut next = State::default();
        let scans = state.set.into_iter().flat_map(|set| self.sets[set.0 as usize].scans());
        let begun =
            scans.map(|id| (id, &self.scans[id.0 as usize])).filter(|scan| scan.1.first.contains(text[0]));
        for thread in
            state.threads.iter().copied().chain(begun.map(|(id, scan)| Thread::new(scan.terminal, id)))
        {
            let rest = self.form.exprs.skip(thread.rest, text)?;
            next.threads.extend((rest != Expr::NOTHING).then_some(Thread { rest, ..thread }));
        }
        self.merge_threads(&mut next);
        Some(next)
    }

    #[inline]
    fn merge_threads(&mut self, state: &mut State) {
        if state.threads.len() > 1 {
            self.form.exprs.work.spend(state.threads.len() / 4);
            state.threads.sort_unstable();
            state.threads.dedup_by_key(|thread| (thread.rest, thread.scan, thread.surplus));
        }
    }

    /// Whether [`Parser::read`] would lead to a live state. This recalls only what could make a difference.
    pub fn takes(&mut self, state: &State, bytes: &[u8], before: &(impl Text + ?Sized)) -> bool {
        let mut state = state.clone();
        for end in 1..=bytes.len() {
            let (text, ahead) = ((before, &bytes[..end]), &bytes[end..]);
            state = self.step(&state, bytes[end - 1]);
            if !ahead.is_empty() {
                state.set = state.set.map(|set| self.with_recalls(set, &text, Some(ahead)));
            }
        }
        !state.is_dead()
    }

    /// Adds to `state` the items that went on past a token symbol. `text` led to it.
    pub fn add_items(&mut self, state: &mut State, items: &[Item], text: &(impl Text + ?Sized)) {
        if !items.is_empty() {
            let mut kernel = SmallVec::from_slice(items);
            kernel.extend(state.set.iter().flat_map(|&set| &self.items[self.set(set).kernel]).copied());
            let set = self.set_of(&mut kernel);
            state.set = Some(self.with_recalls(set, text, None));
        }
    }
}
