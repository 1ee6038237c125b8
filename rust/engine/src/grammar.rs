//! A compiled grammar, which any number of matchers and vocabularies can share.

use std::sync::{Arc, Mutex};

use maskwright_grammar::{Form, Limits, Work};

use crate::parser::Parser;
use crate::session::Session;
use crate::{Error, Vocabulary, lock};

/// How many vocabularies a grammar keeps a session for.
const SESSIONS: usize = 4;

/// Makes the same form each time that it is called.
pub type Compile = Box<dyn Fn() -> Result<Form, Error> + Send + Sync>;

/// A form grows as it is used, so a grammar starts over from a new one when it has grown too large.
pub struct Grammar {
    compile: Compile,
    limits: Limits,
    warnings: Vec<String>,
    /// A parser that no session has taken.
    spare: Mutex<Option<Parser>>,
    sessions: Mutex<Vec<(Arc<Vocabulary>, SharedSession)>>,
}

pub type SharedSession = Arc<Mutex<Session>>;

impl Grammar {
    pub fn new(compile: Compile, limits: Limits) -> Result<Self, Error> {
        let mut form = compile()?;
        let warnings = std::mem::take(&mut form.warnings);
        Ok(Self {
            compile,
            limits,
            warnings,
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
        let mut parser = self.take_parser()?;
        let step_work = || Work::new("step_work", self.limits.step_work);
        parser.exprs().work = step_work();
        let mut state = parser.start();
        for index in 0..text.len() {
            parser.exprs().work.check()?;
            parser.exprs().work = step_work();
            state = parser.read(&state, &text[index..=index], &text[..index]);
            if state.is_dead() {
                break;
            }
        }
        parser.exprs().work.check()?;
        let matches = parser.can_end(&state);
        if parser.bytes() <= self.limits.grammar_cache {
            *lock(&self.spare) = Some(parser);
        }
        Ok(matches)
    }

    fn take_parser(&self) -> Result<Parser, Error> {
        let spare = lock(&self.spare).take();
        spare.map_or_else(|| (self.compile)().map(Parser::new), Ok)
    }

    /// The current session for `vocabulary`, or a new one if there is none or it is worn out.
    pub(crate) fn session(&self, vocabulary: &Arc<Vocabulary>) -> Result<SharedSession, Error> {
        let mut sessions = lock(&self.sessions);
        sessions.retain(|(_, session)| !lock(session).is_worn_out());
        if let Some((_, session)) = sessions.iter().find(|entry| Arc::ptr_eq(&entry.0, vocabulary)) {
            return Ok(session.clone());
        }
        let session =
            Arc::new(Mutex::new(Session::new(self.take_parser()?, vocabulary.clone(), self.limits)?));
        sessions.truncate(SESSIONS - 1);
        sessions.insert(0, (vocabulary.clone(), session.clone()));
        Ok(session)
    }
}
