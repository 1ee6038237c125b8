//! XGrammar's macros, such as `TagDispatch(("<call>", call), excludes=("</answer>",))`.

use maskwright_grammar::{CharSet, Expr, TokenName, TokenSet, UNBOUNDED};

use super::parse::{Parser, is_in_name};
use crate::Error;
use crate::compose::free_text::{bodies_and_stops, holding_none};
use crate::compose::substring;
use crate::regex::Ecma;
use crate::rules::{Term, TermId, Terms};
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
    repeats: bool,
}

impl<T> Dispatch<T> {
    fn read<'a>(
        name: &str,
        arguments: &'a [Argument],
        trigger: fn(&'a Argument) -> Result<T, Fault>,
    ) -> Result<Self, Fault> {
        let mut dispatch = Self { triggers: Vec::new(), excludes: Vec::new(), repeats: true };
        for argument in arguments {
            match argument.keyword.as_deref() {
                None => match argument.members() {
                    Ok([first, Argument { value: Value::Rule(rule), .. }]) => {
                        dispatch.triggers.push((trigger(first)?, *rule));
                    }
                    _ => return argument.expected("a pair of a trigger and a rule"),
                },
                Some("loop_after_dispatch") => dispatch.repeats = argument.flag()?,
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

    /// The whole, given the ways to make one call with the free part before it, and the free part alone.
    fn around(&self, calls: Vec<TermId>, free: TermId, terms: &mut Terms) -> TermId {
        let call = terms.choice(calls);
        if !self.repeats {
            return terms.choice(vec![call, free]);
        }
        let calls = terms.repeat(call, 0, UNBOUNDED);
        terms.sequence(vec![calls, free])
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
                Ok(self.token_among(ids, name == "ExcludeToken"))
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
        let (terms, exprs) = (&mut self.terms, &mut self.builder.exprs);
        let triggers = dispatch.triggers.iter().map(|&(trigger, _)| trigger);
        let phrases: Vec<_> = triggers.chain(dispatch.excludes.iter().copied()).collect();
        let clean = holding_none(&dispatch.excludes, exprs);
        let mut calls = Vec::new();
        for (body, timely) in bodies_and_stops(&phrases, Expr::NOTHING, exprs) {
            let mut options = Vec::new();
            for &(trigger, rule) in &dispatch.triggers {
                if exprs.work.spend(trigger.len())
                    && exprs.matches(timely, trigger)
                    && exprs.matches(clean, trigger)
                {
                    let trigger = terms.add(Term::Literal(trigger.into()));
                    options.push(terms.sequence(vec![trigger, rule]));
                }
            }
            let parts = vec![terms.add(Term::Text(body)), terms.choice(options)];
            calls.push(terms.sequence(parts));
        }
        let free = terms.add(Term::Text(holding_none(&phrases, exprs)));
        dispatch.around(calls, free, terms)
    }

    fn dispatch_on_tokens(&mut self, dispatch: &Dispatch<u32>) -> TermId {
        let triggers = dispatch.triggers.iter().map(|&(id, _)| id);
        let other = self.token_among(triggers.chain(dispatch.excludes.iter().copied()).collect(), true);
        let free = self.terms.repeat(other, 0, UNBOUNDED);
        let call = |&(id, rule): &(u32, TermId)| {
            let trigger = self.token_among(vec![id], false);
            self.terms.sequence(vec![free, trigger, rule])
        };
        let calls = dispatch.triggers.iter().map(call).collect();
        dispatch.around(calls, free, &mut self.terms)
    }

    fn token_among(&mut self, ids: Vec<u32>, negated: bool) -> TermId {
        let name = TokenName::Ids(ids.into_iter().map(|id| id..=id).collect());
        self.terms.add(Term::Symbol(self.builder.token(TokenSet { name, negated })))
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
        let (limits, exprs) = (self.builder.limits, &mut self.builder.exprs);
        let mut parse = |pattern: &str| {
            Ecma::parse(pattern, limits, &mut exprs.work)
                .map_err(|error: Error| Fault::quoting(error, argument.place.clone()))
        };
        // Read alone first, so that an error counts its characters, and no bracket can close the one below.
        let pattern = argument.text()?;
        parse(pattern)?;
        let whole = match pattern.strip_prefix("(?i)") {
            Some(rest) => format!("^(?i{flags}:{rest})$"),
            None => format!("^(?{flags}:{pattern})$"),
        };
        let mut texts = parse(&whole)?.lower(exprs);
        if is_json_string {
            let needs_escape = CharSet::range('\0', '\x1F').union(&CharSet::of("\"\\"));
            let plain = exprs.class(&needs_escape.complement());
            let plain = exprs.repeat(plain, 0, UNBOUNDED);
            texts = exprs.and(&[texts, plain]);
        }
        Ok(self.terms.add(Term::Text(texts)))
    }
}
