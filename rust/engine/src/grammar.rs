//! A compiled grammar, which any number of matchers and vocabularies can share.

use std::sync::{Arc, Mutex};

use maskwright_grammar::{Form, Limits, Work};

use crate::allowance::Allowance;
use crate::captures::{Captured, Input};
use crate::parser::Parser;
use crate::session::Session;
use crate::{Error, Vocabulary, lock};

/// How many vocabularies a grammar keeps a session for.
const SESSIONS: usize = 4;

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
    sessions: Mutex<Vec<(Arc<Vocabulary>, SharedSession)>>,
}

pub type SharedSession = Arc<Mutex<Session>>;

impl Grammar {
    pub fn new(compile: Compile, limits: Limits) -> Result<Self, Error> {
        let mut form = compile(&[])?;
        let warnings = std::mem::take(&mut form.warnings);
        Ok(Self {
            compile,
            limits,
            warnings,
            markers: form.markers.clone(),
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
        parser.exprs().work = Work::new("step_work", self.limits.step_work);
        let mut state = parser.start();
        for index in 0..text.len() {
            allowance.pay_step(&mut parser.exprs().work)?;
            state = parser.read(&state, &text[index..=index], &text[..index]);
            if state.is_dead() {
                break;
            }
        }
        parser.exprs().work.check()?;
        let matches = parser.can_end(&state);
        self.give_back(parser);
        Ok(matches)
    }

    /// The captures after `text`, in the order in which they closed.
    pub fn captures(&self, text: &str) -> Result<Vec<Captured>, Error> {
        let mut parser = self.take_parser(&[])?;
        let mut input = Input::default();
        input.push_text(text.as_bytes());
        let captures = input.captures(&mut parser, None, None, self.limits)?;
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

    /// The current session for `vocabulary`, or a new one if there is none or it is worn out.
    pub(crate) fn session(&self, vocabulary: &Arc<Vocabulary>) -> Result<SharedSession, Error> {
        let mut sessions = lock(&self.sessions);
        sessions.retain(|(_, session)| !lock(session).is_worn_out());
        if let Some((_, session)) = sessions.iter().find(|entry| Arc::ptr_eq(&entry.0, vocabulary)) {
            return Ok(session.clone());
        }
        let parser = self.take_parser(&vocabulary.control_tokens_in(&self.markers))?;
        let session = Arc::new(Mutex::new(Session::new(parser, vocabulary.clone(), self.limits)?));
        sessions.truncate(SESSIONS - 1);
        sessions.insert(0, (vocabulary.clone(), session.clone()));
        Ok(session)
    }
}
