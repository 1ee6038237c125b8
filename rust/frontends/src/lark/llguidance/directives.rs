//! The directives that take a JSON object: `%llguidance`, `%json` and `%regex`.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JsonValue};
use maskwright_grammar::{Expr, Symbol};

use crate::compose::substring;
use crate::json_schema;
use crate::json_schema::options::{Options, Whitespace};
use crate::lark::parse::Parser;
use crate::source::{Fault, Place};

type Member<'a> = (Cow<'a, str>, JsonValue<'a>);

impl<'a> Parser<'a, '_> {
    /// The `wanted` members of the object that comes next, and the place of its opening brace.
    fn object(&mut self, wanted: fn(&str) -> bool) -> Result<(Vec<Member<'a>>, Place), Fault> {
        if self.peek() != Some('{') {
            return self.cursor.expected("a JSON object");
        }
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        let mut reader = Jiter::new(rest.as_bytes());
        let members = members(&mut reader, wanted).map_err(|error| {
            let at = start + (0..=error.index).rfind(|&index| rest.is_char_boundary(index)).unwrap_or(0);
            Fault::At(at..at, format!("this JSON cannot be read: {}", error.error_type))
        })?;
        self.cursor.at += reader.current_index();
        Ok((members, start..start + 1))
    }

    /// What follows the `%llguidance` that begins at `start`.
    pub fn grammar_options(&mut self, start: usize) -> Result<(), Fault> {
        self.note_extension("%llguidance", start..self.cursor.at);
        let (members, place) = self.object(|_| true)?;
        for (name, value) in members {
            match (&*name, value) {
                ("allow_initial_skip", JsonValue::Bool(on)) => self.extras().allow_initial_skip = on,
                ("ignore_once", JsonValue::Bool(on)) => self.extras().ignore_once = on,
                // Forced tokens are the caller's choice here, and no part of a grammar.
                ("no_forcing", JsonValue::Bool(_)) | ("allow_invalid_utf8", JsonValue::Bool(false)) => {}
                _ => return unsupported("%llguidance", &name, place),
            }
        }
        Ok(())
    }

    pub(super) fn schema(&mut self) -> Result<Symbol, Fault> {
        let (members, place) = self.object(|name| name == "x-guidance")?;
        let whitespace = match members.last() {
            Some((_, JsonValue::Object(layout))) => whitespace(layout, &place)?,
            _ => Whitespace::Flexible,
        };
        json_schema::lower(
            self.cursor.since(place.start),
            &Options { whitespace, ..Options::default() },
            self.builder,
        )
        .map_err(|error| Fault::quoting(error, place))
    }

    pub(super) fn substring(&mut self) -> Result<Expr, Fault> {
        let (members, place) = self.object(|_| true)?;
        let exprs = &mut self.builder.exprs;
        let [(name, value)] = &members[..] else {
            return Fault::at(
                place,
                "`%regex` takes one of `substring_chunks`, `substring_words` and `substring_chars`",
            );
        };
        match (&**name, value) {
            ("substring_chars", JsonValue::Str(text)) => Ok(substring::lower(text, exprs)),
            ("substring_words", JsonValue::Str(text)) => Ok(substring::of_chunks(&words(text), exprs)),
            ("substring_chunks", JsonValue::Array(chunks)) => {
                match chunks.iter().map(string).collect::<Option<Vec<_>>>() {
                    Some(chunks) => Ok(substring::of_chunks(&chunks, exprs)),
                    None => unsupported("%regex", name, place),
                }
            }
            _ => unsupported("%regex", name, place),
        }
    }
}

/// The other members are passed over, so their numbers may have any size.
fn members<'a>(reader: &mut Jiter<'a>, wanted: fn(&str) -> bool) -> Result<Vec<Member<'a>>, JiterError> {
    let mut members = Vec::new();
    let mut next = reader.next_object()?.map(String::from);
    while let Some(name) = next {
        if wanted(&name) {
            members.push((name.into(), reader.next_value()?));
        } else {
            reader.next_skip()?;
        }
        next = reader.next_key()?.map(String::from);
    }
    Ok(members)
}

fn unsupported<T>(holder: &str, name: &str, place: Place) -> Result<T, Fault> {
    Fault::at(place, format!("`{name}` in `{holder}` is not supported, or not with this value"))
}

fn string<'a>(value: &'a JsonValue) -> Option<&'a str> {
    if let JsonValue::Str(text) = value { Some(text) } else { None }
}

/// The layout that a schema's `x-guidance` asks for.
fn whitespace(layout: &[Member], place: &Place) -> Result<Whitespace, Fault> {
    let (mut is_flexible, mut separators) = (true, [",", ":"]);
    for (name, value) in layout {
        match (&**name, value) {
            ("whitespace_flexible", &JsonValue::Bool(on)) => is_flexible = on,
            ("item_separator", JsonValue::Str(text)) => separators[0] = text,
            ("key_separator", JsonValue::Str(text)) => separators[1] = text,
            // These let llguidance loosen a schema, which is enforced as it stands here.
            ("lenient" | "coerce_one_of", _) | (_, JsonValue::Null) => {}
            _ => return unsupported("x-guidance", name, place.clone()),
        }
    }
    match (is_flexible, separators) {
        (true, [",", ":"]) => Ok(Whitespace::Flexible),
        (false, [",", ":"]) => Ok(Whitespace::Compact),
        (false, [", ", ": "]) => Ok(Whitespace::Spaced),
        (_, [",", _]) => unsupported("x-guidance", "key_separator", place.clone()),
        _ => unsupported("x-guidance", "item_separator", place.clone()),
    }
}

/// `text`, cut into runs of spacing, of the characters of words, and of other characters.
fn words(mut text: &str) -> Vec<&str> {
    let kind = |character: char| (character.is_whitespace(), character.is_alphanumeric() || character == '_');
    let mut runs = Vec::new();
    while let Some(first) = text.chars().next() {
        let (run, rest) = text.split_at(text.find(|next| kind(next) != kind(first)).unwrap_or(text.len()));
        runs.push(run);
        text = rest;
    }
    runs
}
