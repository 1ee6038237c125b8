//! The syntax that llguidance adds. Each method here reads nothing from a grammar that is read as Lark's.

use super::{Attributes, Extension, Extras};
use crate::attributes::Capture;
use crate::lark::parse::{Parser, is_in_name};
use crate::lark::syntax::{Item, ItemId, Name};
use crate::source::{Fault, Place};

/// The directives that stand inside a rule.
const INLINE_DIRECTIVES: [&str; 4] = ["%json", "%regex", "%lark", "%int_ranges"];

impl<'a> Parser<'a, '_> {
    pub(super) fn extras(&mut self) -> &mut Extras<'a> {
        self.llguidance.get_or_insert_default()
    }

    pub fn note_extension(&mut self, name: &'a str, place: Place) {
        self.extras().first.get_or_insert((name, place));
    }

    pub(super) fn eat_extension(&mut self, sign: &'a str) -> Option<Place> {
        (self.llguidance.is_some() && self.eat(sign)).then(|| {
            let place = self.cursor.at - sign.len()..self.cursor.at;
            self.note_extension(sign, place.clone());
            place
        })
    }

    pub fn intersection(&mut self) -> Result<ItemId, Fault> {
        let first = self.sequence()?;
        let Some(place) = self.eat_extension("&") else { return Ok(first) };
        let mut parts = vec![first, self.sequence()?];
        while self.eat("&") {
            parts.push(self.sequence()?);
        }
        self.add(Item::Extension(Extension::And(parts), place))
    }

    pub fn complement(&mut self) -> Result<ItemId, Fault> {
        let place = self.eat_extension("~").unwrap_or_default();
        let body = self.nested(Self::atom)?;
        self.add(Item::Extension(Extension::Not(body), place))
    }

    pub fn starts_extended_atom(&self) -> bool {
        let rest = self.cursor.rest();
        self.llguidance.is_some()
            && (rest.starts_with(['~', '<', '@'])
                || INLINE_DIRECTIVES.iter().any(|name| rest.starts_with(name)))
    }

    /// What begins with `<`, `%` or `@`.
    pub fn extended_value(&mut self) -> Result<ItemId, Fault> {
        let start = self.cursor.at;
        let extension = if self.cursor.peek() == Some('<') {
            let token = self.cursor.token()?;
            self.note_extension(self.cursor.since(start), start..self.cursor.at);
            Extension::Token(token)
        } else {
            self.cursor.take();
            self.cursor.take_while(is_in_name);
            let name = self.cursor.since(start);
            self.note_extension(name, start..self.cursor.at);
            match name {
                "%json" => Extension::Nested(self.schema()?),
                "%lark" => Extension::Nested(self.nested_grammar()?),
                "%regex" => Extension::Substring(self.substring()?),
                _ if name.starts_with('@') => {
                    let message = format!(
                        "the subgrammar `{name}` is not supported; write it out with `%lark` or `%json`"
                    );
                    return self.cursor.fault(start, message);
                }
                _ => return self.cursor.fault(start, format!("`{name}` is not supported")),
            }
        };
        self.add(Item::Extension(extension, start..self.cursor.at))
    }

    /// What may follow the name in the definition of `rule`.
    pub fn attributes(&mut self, rule: Name) -> Result<(), Fault> {
        self.parameter(rule)?;
        if self.eat_extension("[").is_none() {
            return Ok(());
        }
        if rule.is_terminal() {
            return Fault::at(rule.place(), "only a rule takes attributes; write its name in lower case");
        }
        let mut attributes = Attributes { place: rule.place(), ..Attributes::default() };
        self.nested(|parser| {
            parser.attribute(rule, &mut attributes)?;
            while parser.eat(",") {
                parser.attribute(rule, &mut attributes)?;
            }
            parser.expect("]")
        })?;
        self.extras().attributes.insert(rule.at, attributes);
        Ok(())
    }

    fn attribute(&mut self, rule: Name, attributes: &mut Attributes) -> Result<(), Fault> {
        let name = self.name()?;
        let has_value = self.eat("=");
        let capture = |text| Some(Capture { name: text, place: name.place() });
        match (name.text, has_value) {
            ("lazy", false) => attributes.is_lazy = true,
            ("capture", false) => attributes.capture = capture(rule.text.into()),
            ("capture", true) => attributes.capture = capture(self.quoted()?),
            ("stop_capture", true) => attributes.stop_capture = capture(self.quoted()?),
            ("max_tokens", true) => attributes.max_tokens = Some(self.number()?),
            ("stop" | "suffix", true) if attributes.suffix.is_some() => {
                return Fault::at(name.place(), "a rule takes one `stop` or one `suffix`");
            }
            ("stop" | "suffix", true) => {
                (attributes.suffix, attributes.is_stop) = (Some(self.value()?), name.text == "stop");
            }
            ("stop" | "suffix" | "stop_capture" | "max_tokens", false) => return self.cursor.expected("`=`"),
            ("lazy", true) => return Fault::at(name.place(), "`lazy` takes no value"),
            (other, _) => {
                return Fault::at(name.place(), format!("the attribute `{other}` is not supported"));
            }
        }
        Ok(())
    }

    fn quoted(&mut self) -> Result<String, Fault> {
        if self.peek() == Some('"') { self.string() } else { self.cursor.expected("a string") }
    }
}
