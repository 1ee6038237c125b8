//! The tokens of one sequence with the state after each, as a list that forks share.

use std::sync::{Arc, OnceLock};

use crate::Vocabulary;
use crate::ending::Ending;
use crate::parser::{State, Text};
use crate::session::Steered;

#[derive(Clone, Debug, Default)]
pub struct Position {
    pub state: State,
    /// Some EOS id is allowed.
    pub can_end: bool,
    /// EOS has been accepted.
    pub finished: bool,
    /// The budget has narrowed some mask on the way here.
    pub steered: bool,
    /// The tokens that a budget keeps for text which must be written again, and which the state does not know.
    pub owed: u32,
    /// Near the end of a budget: a way to finish within it.
    pub ending: Option<Ending>,
}

struct Step {
    token: u32,
    position: Position,
}

/// Steps in one allocation. Only a history that has it alone adds to it, and any may use just its first steps.
struct Stretch {
    before: Option<Arc<Stretch>>,
    /// How many steps come before it.
    start: usize,
    steps: Vec<Step>,
}

/// Each stretch has room for four times the steps of the one before, up to this many.
const LONGEST_STRETCH: usize = 32;

impl Drop for Stretch {
    /// A loop, since a long list would overflow the stack.
    fn drop(&mut self) {
        let mut before = self.before.take();
        while let Some(mut stretch) = before.and_then(Arc::into_inner) {
            before = stretch.before.take();
        }
    }
}

/// What a matcher is made with.
#[derive(Clone)]
pub struct Setup {
    pub vocabulary: Arc<Vocabulary>,
    /// The text before the first token.
    pub prefix: Arc<[u8]>,
    /// The budget, which counts the closing EOS.
    pub max_tokens: Option<u32>,
}

#[derive(Clone)]
pub struct History {
    pub setup: Setup,
    start: Position,
    /// It holds the last step.
    last: Option<Arc<Stretch>>,
    count: usize,
    /// The next mask, if it needs steering and has been worked out.
    pub steered: OnceLock<Arc<Steered>>,
    /// The next mask has been found to need none.
    pub is_known_plain: bool,
}

impl History {
    pub fn new(setup: Setup, start: Position) -> Self {
        Self { setup, start, last: None, count: 0, steered: OnceLock::new(), is_known_plain: false }
    }

    pub fn without_budget(&self) -> Self {
        let setup = Setup { max_tokens: None, ..self.setup.clone() };
        Self {
            setup,
            start: self.start.clone(),
            last: self.last.clone(),
            count: self.count,
            steered: OnceLock::new(),
            is_known_plain: false,
        }
    }

    #[inline]
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.setup.vocabulary
    }

    /// How many tokens the budget leaves between the next one and EOS. -1 if the next must be EOS.
    #[inline]
    pub fn whole_room(&self) -> Option<i64> {
        self.setup.max_tokens.map(|max_tokens| i64::from(max_tokens) - self.count as i64 - 2)
    }

    /// What is left of that for the ending that a state calls for.
    #[inline]
    pub fn room(&self) -> Option<i64> {
        self.whole_room().map(|room| room - i64::from(self.position().owed))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn position(&self) -> &Position {
        self.last.as_ref().map_or(&self.start, |last| &last.steps[self.count - 1 - last.start].position)
    }

    pub fn push(&mut self, token: u32, position: Position) {
        let step = Step { token, position };
        match self.last.as_mut().and_then(Arc::get_mut) {
            Some(last) if self.count - last.start < last.steps.capacity() => {
                last.steps.truncate(self.count - last.start);
                last.steps.push(step);
            }
            full => {
                // Beams fork at every step, and would never fill a longer one.
                let mut steps =
                    Vec::with_capacity(full.map_or(1, |full| LONGEST_STRETCH.min(4 * full.steps.len())));
                steps.push(step);
                self.last = Some(Arc::new(Stretch { before: self.last.take(), start: self.count, steps }));
            }
        }
        self.count += 1;
        self.forget_mask();
    }

    pub fn truncate(&mut self, count: usize) {
        if count < self.count {
            while let Some(dropped) = self.last.take_if(|last| last.start >= count) {
                self.last = dropped.before.clone();
            }
            self.count = count;
            self.forget_mask();
        }
    }

    fn forget_mask(&mut self) {
        self.steered.take();
        self.is_known_plain = false;
    }

    pub fn start(&self) -> &Position {
        &self.start
    }

    fn steps_backwards(&self) -> impl Iterator<Item = &Step> {
        let mut end = self.count;
        std::iter::successors(self.last.as_deref(), |stretch| stretch.before.as_deref()).flat_map(
            move |stretch| {
                let used = std::mem::replace(&mut end, stretch.start) - stretch.start;
                stretch.steps[..used].iter().rev()
            },
        )
    }

    /// Each token, with the position after it.
    pub fn steps(&self) -> impl Iterator<Item = (u32, &Position)> {
        self.steps_backwards().map(|step| (step.token, &step.position)).collect::<Vec<_>>().into_iter().rev()
    }

    pub fn tokens_backwards(&self) -> impl Iterator<Item = u32> {
        self.steps_backwards().map(|step| step.token)
    }

    pub fn tokens(&self) -> Vec<u32> {
        let mut tokens: Vec<_> = self.tokens_backwards().collect();
        tokens.reverse();
        tokens
    }
}

impl Text for History {
    fn backwards(&self) -> impl Iterator<Item = u8> {
        let written = self.tokens_backwards().flat_map(|token| self.vocabulary().spelling(token).backwards());
        written.chain(self.setup.prefix.backwards())
    }
}
