//! The parts of a tag's JSON, each of which can say where it is.

use maskwright_grammar::{GrammarError, TokenName};

use crate::Error;
use crate::json_schema::json::{Id, Json, Value};
use crate::json_schema::push_string_rest;

pub type Result<T> = std::result::Result<T, Error>;

/// Counts are signed 32-bit numbers in the notation.
const MAX_COUNT: u32 = i32::MAX as u32;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    json: &'a Json,
    id: Id,
}

impl<'a> Field<'a> {
    pub fn new(json: &'a Json, id: Id) -> Self {
        Self { json, id }
    }

    pub fn value(self) -> Value<'a> {
        self.json.value(self.id)
    }

    fn pointer(self) -> String {
        self.json.pointer(self.id).1
    }

    /// `message`, about this place. One from a schema begins with a place of its own, which lies below it.
    pub fn located(self, message: &str) -> String {
        match message.strip_prefix('#') {
            Some(below) => format!("#{}{below}", self.pointer()),
            None => format!("#{}: {message}", self.pointer()),
        }
    }

    pub fn error(self, problem: &str) -> Error {
        GrammarError::at_pointer(self.located(problem), self.pointer()).into()
    }

    /// An error of the schema or grammar that stands here, with its place in the whole tag.
    pub fn blame(self, error: Error) -> Error {
        let Error::Grammar(inner) = error else { return error };
        let pointer = self.pointer() + inner.pointer.as_deref().unwrap_or("");
        GrammarError { message: self.located(&inner.message), pointer: Some(pointer), ..inner }.into()
    }

    pub fn expected(self, what: &str) -> Error {
        let found = match self.value() {
            Value::Array => "an array".into(),
            Value::Object => "an object".into(),
            _ => format!("{:.60}", self.to_json()),
        };
        self.error(&format!("expected {what}, found {found}"))
    }

    /// Refuses all but an object, each of whose keys is "type" or among `known`.
    pub fn check_keys(self, known: &[&str]) -> Result<()> {
        if self.value() != Value::Object {
            return Err(self.expected("an object"));
        }
        let mut keys = self.children().map(|member| (member, self.json.key(member.id)));
        match keys.find(|(_, key)| *key != "type" && !known.contains(key)) {
            Some((member, key)) => Err(member
                .error(&format!("unknown field \"{key:.60}\"; the fields here are {}", known.join(", ")))),
            None => Ok(()),
        }
    }

    fn children(self) -> impl Iterator<Item = Self> {
        self.json.children(self.id).map(move |id| Self { id, ..self })
    }

    /// Clients write null for a field that they leave unset.
    pub fn optional(self, key: &str) -> Option<Self> {
        self.json.get(self.id, key).map(|id| Self { id, ..self }).filter(|field| field.value() != Value::Null)
    }

    pub fn required(self, key: &str) -> Result<Self> {
        let field = self.json.get(self.id, key).map(|id| Self { id, ..self });
        field.ok_or_else(|| self.error(&format!("the field \"{key}\" is missing")))
    }

    pub fn string(self) -> Result<&'a str> {
        self.json.string(self.id).ok_or_else(|| self.expected("a string"))
    }

    pub fn phrase(self) -> Result<&'a str> {
        let phrase = self.json.string(self.id).filter(|phrase| !phrase.is_empty());
        phrase.ok_or_else(|| self.expected("a string that is not empty"))
    }

    /// The one of `names` that this string is.
    pub fn among(self, names: &[&'static str]) -> Result<&'static str> {
        let name = names.iter().find(|&&name| self.value() == Value::String(name));
        name.copied().ok_or_else(|| self.expected(&format!("one of {}", names.join(", "))))
    }

    pub fn count(self) -> Result<u32> {
        let count = if let Value::Number(text) = self.value() { text.parse().ok() } else { None };
        let count = count.filter(|&count| count <= MAX_COUNT);
        count.ok_or_else(|| self.expected(&format!("a whole number from 0 to {MAX_COUNT}")))
    }

    pub fn token(self) -> Result<TokenName> {
        match self.value() {
            Value::String(_) => Ok(TokenName::Spelling(self.phrase()?.into())),
            Value::Number(_) => self.count().map(|id| TokenName::Ids(vec![id..=id])),
            _ => Err(self.expected("a token's id or its spelling")),
        }
    }

    /// The items of an array that has at least one.
    pub fn items(self) -> Result<Vec<Self>> {
        match self.list()? {
            items if items.is_empty() => Err(self.error("the array needs at least one item")),
            items => Ok(items),
        }
    }

    fn list(self) -> Result<Vec<Self>> {
        if self.value() == Value::Array {
            Ok(self.children().collect())
        } else {
            Err(self.expected("an array"))
        }
    }

    /// What `read` makes of each item of the array under `key`, which may be absent.
    pub fn each<T>(self, key: &str, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        self.optional(key).map_or(Ok(Vec::new()), Self::list)?.into_iter().map(read).collect()
    }

    pub fn flag(self, key: &str, default: bool) -> Result<bool> {
        self.optional(key).map_or(Ok(default), |field| match field.value() {
            Value::Boolean(truth) => Ok(truth),
            _ => Err(field.expected("true or false")),
        })
    }

    /// The count under `key`, if there is one.
    pub fn limit(self, key: &str) -> Result<Option<u32>> {
        self.optional(key).map(Self::count).transpose()
    }

    pub fn to_json(self) -> String {
        let mut text = String::with_capacity(256);
        self.write(&mut text);
        text
    }

    fn write(self, out: &mut String) {
        let write_string = |text, out: &mut String| {
            out.push('"');
            push_string_rest(text, out);
        };
        let (open, close) = match self.value() {
            Value::Null => return out.push_str("null"),
            Value::Boolean(truth) => return out.push_str(if truth { "true" } else { "false" }),
            Value::Number(text) => return out.push_str(text),
            Value::String(text) => return write_string(text, out),
            Value::Array => ('[', ']'),
            Value::Object => ('{', '}'),
        };
        out.push(open);
        for (index, child) in self.children().enumerate() {
            out.extend((index > 0).then_some(','));
            if open == '{' {
                write_string(self.json.key(child.id), out);
                out.push(':');
            }
            maskwright_grammar::with_stack(|| child.write(out));
        }
        out.push(close);
    }
}
