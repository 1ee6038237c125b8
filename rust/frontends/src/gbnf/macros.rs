//! XGrammar's macros, such as `TagDispatch(("<call>", call), excludes=("</answer>",))`.

use maskwright_grammar::{CharSet, Symbol, TokenName, TokenSet, UNBOUNDED};

use super::parse::{Parser, is_in_name};
use crate::compose::row::Row;
use crate::compose::substring;
use crate::compose::triggered::{self, Rounds};
use crate::regex;
use crate::rules::{Term, TermId};
use crate::source::{Fault, Place};

pub const MACROS: [&str; 6] =
    ["TagDispatch", "TokenTagDispatch", "Token", "ExcludeToken", "Regex", "Substring"];

enum Value {
    Text(String),
    Number(u32),
    Flag(bool),
    Rule(TermId),
    Tuple(Vec<Argument>),
}

struct Argument {
    keyword: Option<String>,
    value: Value,
    place: Place,
}

impl Argument {
    fn expected<T>(&self, what: &str) -> Result<T, Fault> {
        Fault::at(self.place.clone(), format!("expected {what}"))
    }

    fn text(&self) -> Result<&str, Fault> {
        if let Value::Text(text) = &self.value { Ok(text) } else { self.expected("a string") }
    }

    fn phrase(&self) -> Result<&str, Fault> {
        match self.text()? {
            "" => self.expected("a string that is not empty"),
            text => Ok(text),
        }
    }

    fn token_id(&self) -> Result<u32, Fault> {
        if let Value::Number(id) = self.value { Ok(id) } else { self.expected("a token id") }
    }

    fn flag(&self) -> Result<bool, Fault> {
        if let Value::Flag(flag) = self.value { Ok(flag) } else { self.expected("`true` or `false`") }
    }

    fn members(&self) -> Result<&[Self], Fault> {
        if let Value::Tuple(members) = &self.value { Ok(members) } else { self.expected("a tuple") }
    }

    fn unsupported<T>(&self, name: &str) -> Result<T, Fault> {
        let keyword = self.keyword.as_deref().unwrap_or_default();
        Fault::at(self.place.clone(), format!("the argument `{keyword}` of `{name}` is not supported"))
    }
}

/// The arguments of either kind of dispatch, whose triggers are strings or token ids.
struct Dispatch<T> {
    triggers: Vec<(T, TermId)>,
    excludes: Vec<T>,
    rounds: Rounds,
}

impl<T> Dispatch<T> {
    fn read<'a>(
        name: &str,
        arguments: &'a [Argument],
        trigger: fn(&'a Argument) -> Result<T, Fault>,
    ) -> Result<Self, Fault> {
        let rounds = Rounds { starts_with_branch: false, loops: true };
        let mut dispatch = Self { triggers: Vec::new(), excludes: Vec::new(), rounds };
        for argument in arguments {
            match argument.keyword.as_deref() {
                None => match argument.members() {
                    Ok([first, Argument { value: Value::Rule(rule), .. }]) => {
                        dispatch.triggers.push((trigger(first)?, *rule));
                    }
                    _ => return argument.expected("a pair of a trigger and a rule"),
                },
                Some("loop_after_dispatch") => dispatch.rounds.loops = argument.flag()?,
                Some("excludes") => {
                    dispatch.excludes = argument.members()?.iter().map(trigger).collect::<Result<_, _>>()?;
                }
                // Older releases print these two, which at their defaults say nothing.
                Some("stop_eos") if argument.flag()? => {}
                Some("stop_str") if argument.members()?.is_empty() => {}
                Some(_) => return argument.unsupported(name),
            }
        }
        Ok(dispatch)
    }
}

impl Parser<'_, '_> {
    pub fn call_macro(&mut self) -> Result<TermId, Fault> {
        let start = self.cursor.at;
        let name = self.name();
        let place = start..self.cursor.at;
        self.skip();
        let arguments = self.tuple()?;
        let keyword = arguments.iter().find(|argument| argument.keyword.is_some());
        match (name, keyword) {
            ("TagDispatch", _) => {
                Ok(self.dispatch_on_text(&Dispatch::read(name, &arguments, Argument::phrase)?))
            }
            ("TokenTagDispatch", _) => {
                Ok(self.dispatch_on_tokens(&Dispatch::read(name, &arguments, Argument::token_id)?))
            }
            ("Regex", _) => self.regex(&arguments, place),
            (_, Some(argument)) => argument.unsupported(name),
            ("Substring", _) => {
                let chunks: Vec<_> = arguments.iter().map(Argument::text).collect::<Result<_, _>>()?;
                Ok(self.terms.add(Term::Text(substring::of_chunks(&chunks, &mut self.builder.exprs))))
            }
            _ if arguments.is_empty() => Fault::at(place, format!("`{name}` needs at least one token id")),
            _ => {
                let ids: Vec<_> = arguments.iter().map(Argument::token_id).collect::<Result<_, _>>()?;
                let token = self.token_among(ids, name == "ExcludeToken");
                Ok(self.terms.add(Term::Symbol(token)))
            }
        }
    }

    fn tuple(&mut self) -> Result<Vec<Argument>, Fault> {
        self.parenthesized(|parser| {
            let mut members = Vec::new();
            loop {
                parser.skip();
                if parser.cursor.peek() == Some(')') {
                    return Ok(members);
                }
                members.push(parser.argument()?);
                parser.skip();
                if !parser.cursor.eat(",") {
                    return Ok(members);
                }
            }
        })
    }

    fn argument(&mut self) -> Result<Argument, Fault> {
        self.builder.exprs.work.charge(8)?;
        let before = self.cursor;
        let word = self.name();
        self.skip();
        let keyword = (!word.is_empty() && self.cursor.eat("=")).then(|| word.to_owned());
        if keyword.is_none() {
            self.cursor = before;
        }
        self.skip();
        let value = match self.cursor.peek() {
            Some('"') => Value::Text(self.string()?),
            Some('(') => Value::Tuple(self.tuple()?),
            Some('0'..='9') => Value::Number(self.cursor.count()?.unwrap_or_default()),
            Some(first) if first != '-' && is_in_name(first) => {
                let before = self.cursor;
                self.name().parse().map(Value::Flag).unwrap_or_else(|_| {
                    self.cursor = before;
                    Value::Rule(self.reference())
                })
            }
            _ => return self.cursor.expected("a string, a token id, a rule or a tuple"),
        };
        Ok(Argument { keyword, value, place: before.at..self.cursor.at })
    }

    fn dispatch_on_text(&mut self, dispatch: &Dispatch<&str>) -> TermId {
        let mut branches = Vec::new();
        for &(trigger, rule) in &dispatch.triggers {
            let called = self.dispatched_to(rule);
            if !dispatch
                .excludes
                .iter()
                .any(|excluded| !self.builder.exprs.work.spend(1) || trigger.contains(excluded))
            {
                let row = [Row::marker(trigger, self.builder), called.into()];
                branches.push((trigger, Row::from_iter(row)));
            }
        }
        self.terms.add(Term::Symbol(triggered::lower(
            branches,
            &dispatch.excludes,
            dispatch.rounds,
            self.builder,
        )))
    }

    fn dispatch_on_tokens(&mut self, dispatch: &Dispatch<u32>) -> TermId {
        let triggers = dispatch.triggers.iter().map(|&(id, _)| id);
        let other = self.token_among(triggers.chain(dispatch.excludes.iter().copied()).collect(), true);
        let free = self.builder.repeat(other, 0, UNBOUNDED);
        let branch =
            |&(id, rule): &(u32, TermId)| vec![self.token_among(vec![id], false), self.dispatched_to(rule)];
        let branches = dispatch.triggers.iter().map(branch).collect();
        let branch = self.builder.choice(branches);
        self.terms.add(Term::Symbol(triggered::interleaved(
            free,
            &[(free, branch)],
            dispatch.rounds,
            self.builder,
        )))
    }

    /// A symbol that will match `rule` once all rules are read.
    fn dispatched_to(&mut self, rule: TermId) -> Symbol {
        let called = self.builder.declare();
        self.dispatched.push((called, rule));
        Symbol::Rule(called)
    }

    fn token_among(&mut self, ids: Vec<u32>, negated: bool) -> Symbol {
        let name = TokenName::Ids(ids.into_iter().map(|id| id..=id).collect());
        self.builder.token(TokenSet { name, negated })
    }

    fn regex(&mut self, arguments: &[Argument], place: Place) -> Result<TermId, Fault> {
        // Without `flags`, XGrammar's dot takes a newline too.
        let (mut pattern, mut flags, mut is_json_string) = (None, "s", false);
        for argument in arguments {
            match argument.keyword.as_deref() {
                None if pattern.is_none() => pattern = Some(argument),
                None => return argument.expected("one pattern only"),
                Some("json_string") => is_json_string = argument.flag()?,
                Some("flags") if argument.text()?.chars().all(|flag| "isu".contains(flag)) => {
                    flags = argument.text()?;
                }
                Some("flags") => return argument.expected("flags among `i`, `s` and `u`"),
                Some(_) => return argument.unsupported("Regex"),
            }
        }
        let Some(argument) = pattern else { return Fault::at(place, "`Regex` needs a pattern") };
        let mut texts = regex::whole_texts(argument.text()?, flags, regex::Dialect::Ecma, self.builder)
            .map_err(|error| Fault::quoting(error, argument.place.clone()))?;
        let exprs = &mut self.builder.exprs;
        if is_json_string {
            let needs_escape = CharSet::range('\0', '\x1F').union(&CharSet::of("\"\\"));
            let plain = exprs.class(&needs_escape.complement());
            let plain = exprs.repeat(plain, 0, UNBOUNDED);
            texts = exprs.and(&[texts, plain]);
        }
        Ok(self.terms.add(Term::Text(texts)))
    }
}
