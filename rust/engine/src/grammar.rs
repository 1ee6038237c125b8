//! A compiled grammar, which any number of matchers and vocabularies can share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use maskwright_grammar::{Form, Limits, Work, until_limit};

use crate::allowance::Allowance;
use crate::captures::{Captured, Input};
use crate::parser::Parser;
use crate::session::Session;
use crate::{Error, Vocabulary, lock};

/// How many vocabularies a grammar keeps a session for.
const SESSIONS: usize = 4;

/// A grammar that took more work than this to compile, a few milliseconds', is not compiled again for a lane.
const QUICK_COMPILE: u64 = 100_000;

/// Makes the same form each time that it is called with the same control tokens: see [`Form::markers`].
pub type Compile = Box<dyn Fn(&[&str]) -> Result<Form, Error> + Send + Sync>;

/// A form grows as it is used, so a grammar starts over from a new one when it has grown too large.
pub struct Grammar {
    compile: Compile,
    limits: Limits,
    warnings: Vec<String>,
    markers: Vec<String>,
    /// A parser that no session has taken, in which markers are text.
    spare: Mutex<Option<Parser>>,
    sessions: Mutex<Vec<(Arc<Vocabulary>, Lanes)>>,
    /// How many matchers have been given a lane. `None` if they must all keep to the first.
    lanes_given: Option<AtomicUsize>,
}

pub type SharedSession = Arc<Mutex<Session>>;

/// The matchers of a session take turns. So a large batch under one grammar gets several sessions, its *lanes*.
type Lanes = [Option<SharedSession>; MAX_LANES];
/// Each lane has its own cache, so this bounds the memory.
const MAX_LANES: usize = 4;

impl Grammar {
    pub fn new(compile: Compile, limits: Limits) -> Result<Self, Error> {
        let mut form = compile(&[])?;
        let warnings = std::mem::take(&mut form.warnings);
        Ok(Self {
            compile,
            limits,
            warnings,
            markers: form.markers.clone(),
            lanes_given: (form.exprs.work.spent() <= QUICK_COMPILE).then(AtomicUsize::default),
            spare: Mutex::new(Some(Parser::new(form))),
            sessions: Mutex::default(),
        })
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether `text` is a sentence. No text matches a token symbol.
    pub fn matches(&self, text: &str) -> Result<bool, Error> {
        let text = text.as_bytes();
        let mut parser = self.take_parser(&[])?;
        let mut allowance = Allowance::for_bytes(self.limits);
        parser.exprs().work = Work::for_a_step(self.limits.step_work);
        let mut state = until_limit(|| parser.start())?;
        for index in 0..text.len() {
            allowance.pay_step(&mut parser.exprs().work)?;
            state = until_limit(|| parser.read(&state, &text[index..=index], &text[..index]))?;
            if state.is_dead() {
                break;
            }
        }
        let matches = parser.can_end(&state);
        self.give_back(parser);
        Ok(matches)
    }

    /// The captures after `text`, in the order in which they closed.
    pub fn captures(&self, text: &str) -> Result<Vec<Captured>, Error> {
        let mut parser = self.take_parser(&[])?;
        let mut input = Input::default();
        input.push_text(text.as_bytes());
        let captures = until_limit(|| input.captures(&mut parser, None, None, self.limits))?;
        self.give_back(parser);
        Ok(captures)
    }

    fn take_parser(&self, control_tokens: &[&str]) -> Result<Parser, Error> {
        let spare = lock(&self.spare).take_if(|_| control_tokens.is_empty());
        spare.map_or_else(|| (self.compile)(control_tokens).map(Parser::new), Ok)
    }

    fn give_back(&self, parser: Parser) {
        if parser.bytes() <= self.limits.grammar_cache {
            *lock(&self.spare) = Some(parser);
        }
    }

    /// The lane for one more matcher that `threads` are to share with many others.
    pub(crate) fn next_lane(&self, threads: usize) -> usize {
        self.lanes_given
            .as_ref()
            .map_or(0, |given| given.fetch_add(1, Ordering::Relaxed) % threads.min(MAX_LANES))
    }

    /// The current session for `vocabulary` in `lane`, or a new one if there is none or it is worn out.
    pub(crate) fn session(&self, vocabulary: &Arc<Vocabulary>, lane: usize) -> Result<SharedSession, Error> {
        let mut sessions = lock(&self.sessions);
        let index =
            sessions.iter().position(|entry| Arc::ptr_eq(&entry.0, vocabulary)).unwrap_or_else(|| {
                sessions.truncate(SESSIONS - 1);
                sessions.insert(0, (vocabulary.clone(), Lanes::default()));
                0
            });
        let slot = &mut sessions[index].1[lane];
        slot.take_if(|session| lock(session).is_worn_out());
        if let Some(session) = slot {
            return Ok(session.clone());
        }
        let parser = self.take_parser(&vocabulary.control_tokens_in(&self.markers))?;
        Ok(slot.insert(Arc::new(Mutex::new(Session::new(parser, vocabulary.clone(), self.limits)?))).clone())
    }
}
