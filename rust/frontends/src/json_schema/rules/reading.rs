//! Reads back the key or the item with which a text ends, so that it cannot come again.
//!
//! The text comes last byte first, with control tokens spelled out. The rules have taken it, so it is well
//! formed, and no string in it holds a delimiter.

use maskwright_grammar::{Work, with_stack};

use super::spelling::{GAP, Spelling};
use super::style::Spelt;
use super::{Writer, json_text, python};
use crate::json_schema::formula::{Formula, Formulas, Kind};
use crate::json_schema::json::{Id, Json};
use crate::json_schema::texts::Text;

type Backwards<'a> = dyn Iterator<Item = u8> + 'a;

impl Writer<'_> {
    pub(super) fn last_key(&mut self, backwards: &mut Backwards) -> Option<Text> {
        if let Some(spelt) = self.spelt() {
            let key = spelt_key(spelt, backwards);
            self.solver.exprs.work.spend(8 + key.len() / 8);
            return Some(self.solver.formulas.texts.intern(&key));
        }
        let (json, key) = self.last_literal(backwards)?;
        Some(self.solver.formulas.texts.intern(json.string(key)?))
    }

    pub(super) fn last_item(&mut self, backwards: &mut Backwards) -> Option<Formula> {
        if let Some(spelt) = self.spelt() {
            return spelt_item(spelt, backwards, self.solver.formulas, &mut self.solver.exprs.work);
        }
        let (json, item) = self.last_literal(backwards)?;
        Some(self.solver.formulas.identical_to(&json, item))
    }

    fn last_literal(&mut self, backwards: &mut Backwards) -> Option<(Json, Id)> {
        let (mut json, text) = (Json::default(), json_text::last_value(backwards));
        self.solver.exprs.work.spend(8 + text.len() / 8);
        let text = if self.style.is_python() { python::to_json(&text) } else { text };
        let value = json.parse(&text, usize::MAX).ok()?;
        Some((json, value))
    }
}

/// The key before the `after_key` with which the text ends.
fn spelt_key(spelt: &Spelt, backwards: &mut Backwards) -> String {
    let is_visible = |byte: &u8| !byte.is_ascii_whitespace();
    let after_key = spelt.spelling.after_key.replace(GAP, "");
    (&mut *backwards).filter(is_visible).take(after_key.bytes().filter(is_visible).count()).for_each(drop);
    let mut key: Vec<char> = characters(backwards)
        .skip_while(char::is_ascii_whitespace)
        .take_while(|&character| spelt.key_characters.contains(character))
        .collect();
    key.reverse();
    String::from_iter(key).trim_start_matches(' ').into()
}

fn characters(backwards: &mut Backwards) -> impl Iterator<Item = char> {
    std::iter::from_fn(|| {
        let mut bytes = [0; 4];
        for start in (0..4).rev() {
            bytes[start] = backwards.next()?;
            if let Ok(character) = str::from_utf8(&bytes[start..]) {
                return character.chars().next();
            }
        }
        None
    })
}

/// The values that the item with which the text ends can stand for.
///
/// There may be several where a spelling does not announce kinds: the string "1" and the number 1 are then one
/// text, and so are "", [] and {}.
fn spelt_item(
    spelt: &Spelt,
    backwards: &mut Backwards,
    formulas: &mut Formulas,
    work: &mut Work,
) -> Option<Formula> {
    let spelling = &spelt.spelling;
    let reversed = match spelling.element_start() {
        "" => bracketed_item(spelling, backwards),
        _ => tagged_item(spelling, backwards),
    };
    work.spend(8 + reversed.len() / 2);
    let text = String::from_utf8(reversed.into_iter().rev().collect()).ok()?;
    let mut reader = Reader { spelt, spelling, formulas, rest: &text };
    reader.eat(&spelling.before_item)?;
    reader.value()
}

/// Whether the text that `reversed` has been read from goes on with `mark`.
fn is_at(reversed: &[u8], mark: &str) -> bool {
    !mark.is_empty()
        && reversed.len() >= mark.len()
        && reversed.iter().rev().zip(mark.bytes()).all(|(a, b)| *a == b)
}

/// The bytes of the last item, last first: back to the tag that pairs with its closing one.
fn tagged_item(spelling: &Spelling, backwards: &mut Backwards) -> Vec<u8> {
    let (mut reversed, mut depth) = (Vec::new(), 0);
    for byte in backwards {
        reversed.push(byte);
        if is_at(&reversed, spelling.value_end()) {
            depth += 1;
        } else if is_at(&reversed, spelling.element_start()) {
            depth -= 1;
            if depth <= 0 {
                break;
            }
        }
    }
    reversed
}

/// The same, back to the separator or the bracket before it.
fn bracketed_item(spelling: &Spelling, backwards: &mut Backwards) -> Vec<u8> {
    let mut reversed = Vec::new();
    // Where each string and bracket that the scan is inside of was entered.
    let (mut string, mut depth): (Option<(&str, usize)>, usize) = (None, 0);
    for byte in backwards {
        reversed.push(byte);
        let at = |mark: &&String| is_at(&reversed, mark);
        if let Some((open, since)) = string {
            string = string.filter(|_| !is_at(&reversed[since..], open));
        } else if let Some((open, _)) = spelling.quotes.iter().find(|(_, close)| at(&close)) {
            string = Some((open, reversed.len()));
        } else if [&spelling.close, &spelling.close_array].iter().any(at) {
            depth += 1;
        } else if let Some(mark) =
            [&spelling.separator, &spelling.open_array].into_iter().find(at).filter(|_| depth == 0)
        {
            reversed.truncate(reversed.len() - mark.len());
            break;
        } else if [&spelling.open, &spelling.open_array].iter().any(at) {
            depth = depth.saturating_sub(1);
        }
    }
    reversed
}

struct Reader<'a> {
    spelt: &'a Spelt,
    spelling: &'a Spelling,
    formulas: &'a mut Formulas,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    /// Passes `text` with its gaps, if that comes next.
    fn eat(&mut self, text: &str) -> Option<()> {
        let mut parts = text.split(GAP);
        let rest = self.rest.strip_prefix(parts.next()?)?;
        self.rest = parts.try_fold(rest, |rest, part| rest.trim_ascii_start().strip_prefix(part))?;
        Some(())
    }

    fn eat_after_gap(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.trim_ascii_start();
        self.eat(text)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        taken
    }

    /// Tries each kind from the same place. Those that fit all end at the same place too.
    fn value(&mut self) -> Option<Formula> {
        let (start, mut end) = (self.rest, None);
        let (mut parts, mut items) = ([Formula::FALSE; 6], None);
        for kind in Kind::ALL.into_iter().rev() {
            self.rest = start;
            let read = self.eat(&self.spelling.before_value[kind as usize]).and_then(|()| match kind {
                Kind::Object => with_stack(|| self.members()).map(|members| {
                    // Members that are all named as items are an array too. To read them again at each depth
                    // would take exponential time.
                    let is_item =
                        |member: &(Text, _)| self.formulas.texts[member.0] == *self.spelling.item_key;
                    let values = members.iter().map(|member| member.1);
                    items = members.iter().all(is_item).then(|| (values.collect::<Vec<_>>(), self.rest));
                    self.formulas.object_of(&members)
                }),
                Kind::Array => {
                    let known = items
                        .take()
                        .filter(|_| self.spelling.before_value[4] == self.spelling.before_value[5]);
                    let known = known.filter(|_| self.spelling.open_array == self.spelling.open);
                    let items;
                    (items, self.rest) = known.or_else(|| Some((with_stack(|| self.items())?, self.rest)))?;
                    Some(self.formulas.array_of(&items))
                }
                Kind::String => self.string(),
                _ => self.scalar(kind),
            });
            if let Some(read) = read {
                (parts[kind as usize], end) = (read, Some(self.rest));
            }
        }
        self.rest = end?;
        Some(self.formulas.by_kind(parts))
    }

    /// What `read` gives for each part of a container, which is passed through its end.
    fn parts<T>(&mut self, open: &str, close: &str, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.eat_after_gap(open)?;
        let (end, mut parts) = ([GAP, close, GAP, self.spelling.value_end()].concat(), Vec::new());
        while self.eat(&end).is_none() {
            if !parts.is_empty() {
                self.eat_after_gap(&self.spelling.separator)?;
            }
            parts.push(read(self)?);
        }
        Some(parts)
    }

    fn members(&mut self) -> Option<Vec<(Text, Formula)>> {
        let (spelt, spelling) = (self.spelt, self.spelling);
        self.parts(&spelling.open, &spelling.close, |reader| {
            reader.eat_after_gap(&spelling.before_key)?;
            let key =
                reader.take_while(|character| spelt.key_characters.contains(character)).trim_end_matches(' ');
            reader.eat_after_gap(spelling.after_key.trim_start())?;
            let value = reader.value()?;
            if let Some(rest) = spelling.after_repeated_key() {
                reader.rest = reader.rest.strip_prefix(key)?;
                reader.eat(rest)?;
            }
            Some((reader.formulas.texts.intern(key), value))
        })
    }

    fn items(&mut self) -> Option<Vec<Formula>> {
        let spelling = self.spelling;
        self.parts(&spelling.open_array, &spelling.close_array, |reader| {
            reader.eat_after_gap(&spelling.before_item)?;
            let value = reader.value()?;
            reader.eat(&spelling.item_end()).map(|()| value)
        })
    }

    fn string(&mut self) -> Option<Formula> {
        let spelling = self.spelling;
        let quoted = spelling
            .quotes
            .iter()
            .filter(|pair| !pair.0.is_empty())
            .find_map(|(open, close)| self.rest.trim_ascii_start().strip_prefix(open)?.split_once(close));
        let text;
        if let Some(quoted) = quoted {
            (text, self.rest) = quoted;
            self.eat_after_gap(spelling.value_end())?;
        } else {
            let is_bare = |(text, _): &(&str, _)| {
                spelling.quotes.contains(&Default::default())
                    && !spelling.delimiters().any(|mark| text.contains(mark))
            };
            let (bare, rest) = self.rest.split_once(spelling.value_end()).filter(is_bare)?;
            let bare = bare.strip_prefix(&spelling.padding).unwrap_or(bare);
            (text, self.rest) = (bare.strip_suffix(&spelling.padding).unwrap_or(bare), rest);
        }
        let text = self.formulas.texts.intern(text);
        Some(self.formulas.listed(&mut vec![text]))
    }

    fn scalar(&mut self, kind: Kind) -> Option<Formula> {
        self.rest = self.rest.trim_ascii_start();
        let text =
            self.take_while(|character| character.is_ascii_alphanumeric() || "+-.".contains(character));
        self.eat_after_gap(self.spelling.value_end())?;
        let mut json = Json::default();
        let value = json.parse(&python::to_json(text), 0).ok()?;
        Some(self.formulas.equal_to_any(&json, std::iter::once(value))[kind as usize])
    }
}
