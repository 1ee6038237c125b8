//! The [substitutes](maskwright_grammar::RuleSource::substitute) for recalls in JSON.
//!
//! Inside an item of a unique array, hundreds of tokens could end it and go on, such as `."},{"`. To recall each of
//! those items would cost far more than the step, and few tokens hold enough to repeat one.

use super::arrays::OpenArray;
use super::{Goal, Writer, json_text};
use crate::json_schema::formula::{Formula, Kind};

type Backwards<'a> = dyn Iterator<Item = u8> + 'a;

/// Whether a token goes on to write the last item again.
enum Repeats {
    No,
    AtOnce,
    Perhaps,
}

impl Writer<'_> {
    pub(super) fn substitute(&mut self, goal: Goal, text: &mut Backwards, ahead: &[u8]) -> Option<Goal> {
        let (Goal::MoreItems(id), None, false) = (goal, &self.style.spelt, self.style.is_python()) else {
            return None;
        };
        let array @ OpenArray { rest, history: Some(history), rivals: None, .. } = self.tables.arrays[id]
        else {
            return None;
        };
        let without_last = Goal::MoreItems(self.array_id(OpenArray { stands_in_after: None, ..array }));
        let Some(next) = ahead.trim_ascii_start().strip_prefix(b",") else { return Some(without_last) };
        let every_item = self.solver.every_item(rest);
        // Under other conditions, such as `contains`, an item that leaves them as they are can always come next.
        let mut idle_item = || self.solver.item_moves(rest).into_iter().find(|step| step.rest == rest);
        let item = every_item.or_else(|| Some(idle_item()?.value))?;
        let values = match next.trim_ascii_start() {
            [] => item,
            b"[" => self.solver.only(Kind::Array, item),
            b"\"" => self.solver.only(Kind::String, item),
            [b'{', key @ ..] if matches!(key.trim_ascii_start(), b"" | b"\"") => {
                self.solver.only(Kind::Object, item)
            }
            strings @ [b'"', ..] if every_item.is_some() => match self.repeats_string(item, text, strings) {
                Repeats::No => item,
                Repeats::AtOnce => {
                    let full = !self.solver.formulas.size(1);
                    return Some(Goal::MoreItems(self.array_id(OpenArray::new(full))));
                }
                Repeats::Perhaps => return None,
            },
            _ => return None,
        };
        // The last item must not be one that the array would otherwise run out of.
        let more = self.solver.largest_minimum(rest).saturating_add(ahead.len() as u32);
        self.solver.has_plenty(values, history, more).then_some(without_last)
    }

    /// `ahead` begins with the opening quote of the next `item`.
    fn repeats_string(&mut self, item: Formula, text: &mut Backwards, ahead: &[u8]) -> Repeats {
        let Some(strings) = self.only_strings(item) else { return Repeats::Perhaps };
        let is_open = !ahead[1..].contains(&b'"');
        if is_open && strings.words.is_empty() && self.solver.exprs.is_endless(strings.others) {
            return Repeats::No;
        }
        let last = json_text::last_value(text);
        let is_like_last =
            |rest: &[u8]| rest.len() > 1 && rest.iter().zip(last.bytes()).all(|(&a, b)| a == b);
        let has_escapes = last.contains('\\') || ahead.contains(&b'\\');
        if ahead.starts_with(last.as_bytes()) {
            Repeats::AtOnce
        } else if has_escapes || (0..ahead.len()).any(|start| is_like_last(&ahead[start..])) {
            Repeats::Perhaps
        } else {
            Repeats::No
        }
    }
}
