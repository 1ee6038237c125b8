//! Things that are legal but seldom meant.

use maskwright_grammar::{Builder, CharSet, Exprs, UNBOUNDED};
use rustc_hash::FxHashMap;

use crate::rules::{Term, TermId, Terms};
use crate::source::{Fault, Place, annotate};

pub const MAX_WARNINGS: usize = 50;
/// How many levels of rules are looked into for the two sides of a seam.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct Warnings(Vec<(Place, String)>);

/// A rule as its author named it.
#[derive(Clone)]
pub struct Named<'a> {
    pub name: &'a str,
    pub place: Place,
    pub term: TermId,
}

impl Warnings {
    pub fn add(&mut self, place: Place, message: String) {
        self.0.push((place, message));
    }

    pub fn publish(mut self, source: &str, builder: &mut Builder) {
        // What lies beyond the source is in a file that it imports.
        self.0.retain(|(place, _)| place.end <= source.len());
        self.0.sort_by_key(|(place, _)| place.start);
        self.0.dedup();
        let first = self.0.into_iter().take(MAX_WARNINGS);
        builder.warnings.extend(first.map(|(place, message)| annotate(source, place, &message).message));
    }

    pub fn unused(&mut self, name: &str, place: Place) {
        self.add(place, format!("`{name}` is never used; refer to it or remove it"));
    }

    pub fn check_negated_class(&mut self, ranges: &[(u32, u32)], place: Place) {
        let members: Option<String> =
            ranges.iter().map(|&(lo, hi)| char::from_u32(lo).filter(|_| lo == hi)).collect();
        let Some(phrase) = members.as_deref().and_then(phrase) else { return };
        let banned = CharSet::new(ranges.iter().copied());
        let banned = banned.ranges().iter().flat_map(|&(lo, hi)| lo..=hi).filter_map(char::from_u32);
        let banned: Vec<_> = banned.map(|character| format!("{character:?}")).collect();
        self.add(
            place,
            format!(
                "this class does not ban the phrase {phrase:?}: it bans each of the characters {} wherever it \
                 stands; for text up to that marker, use maskwright.text(until={phrase:?})",
                banned.join(", ")
            ),
        );
    }

    /// For a loop over `text`, after which at least `required` characters must come, the first one of `closers`.
    pub fn check_free_text(&mut self, text: &CharSet, closers: &CharSet, required: u32, place: Place) {
        let is_prose = CharSet::range('a', 'z').is_subset(text) && text.contains(' ');
        let swallows_closer = !closers.intersection(text).is_empty();
        // A model closes a string, a bracket or a field by habit.
        let awaits_marker = required >= 4 && !closers.is_subset(&CharSet::of("\"'`)]},;|\t"));
        if is_prose && required > 0 && (swallows_closer || awaits_marker) {
            let message = "unbounded free text comes before a required part, which a model may never reach; bound \
                           its length, use maskwright.text(until=..., max_tokens=...), or set max_tokens";
            self.add(place, message.into());
        }
    }

    /// Warns of each rule that can never finish. If that leaves `start` no text, it is an error.
    pub fn check_finishing(&mut self, terms: &Terms, rules: &[Named], start: &Named) -> Result<(), Fault> {
        let finishes = terms.finishing();
        let mut stuck = rules.iter().filter(|rule| !finishes[rule.term.index()]);
        let reason =
            |name| format!("`{name}` can never finish; it needs an alternative that leads to plain text");
        if !finishes[start.term.index()] {
            let cause = stuck.rfind(|rule| rule.term != start.term).unwrap_or(start);
            return Fault::at(
                cause.place.clone(),
                format!("the grammar matches nothing: {}", reason(cause.name)),
            );
        }
        stuck.for_each(|rule| self.add(rule.place.clone(), reason(rule.name)));
        Ok(())
    }

    /// Looks for free text before a required part. `loops` has the place of each term that may be such text.
    pub fn check_sequences(&mut self, terms: &Terms, loops: &FxHashMap<TermId, Place>, exprs: &mut Exprs) {
        let mut probe = Probe { terms, exprs };
        let mut prose = FxHashMap::default();
        for (&id, place) in loops {
            prose.extend(
                probe.looped_characters(id).filter(|text| text.contains(' ')).map(|text| (id, (text, place))),
            );
        }
        for id in terms.ids().filter(|_| !prose.is_empty()) {
            let Term::Sequence(parts) = &terms[id] else { continue };
            for (index, &part) in parts.iter().enumerate() {
                if let Some((text, place)) = probe.last_parts(part).find_map(|last| prose.get(&last)) {
                    let (closers, required) = probe.opening_of(&parts[index + 1..], MAX_DEPTH);
                    self.check_free_text(text, &closers, required, Place::clone(place));
                }
            }
        }
    }
}

/// The phrase that the members of a negated class seem to spell.
fn phrase(members: &str) -> Option<&str> {
    if members.len() > 200 {
        return None;
    }
    let between = |open, close| members.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
    let has_letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count() >= 2;
    if let Some(quoted) = between('"', '"').or(between('\'', '\'')).filter(|quoted| has_letters(quoted)) {
        return Some(quoted);
    }
    let is_tag = between('<', '>').is_some_and(|name| name.contains(char::is_alphabetic));
    // People separate members with some characters, and escape others twice.
    let has_twins = members.chars().any(|c| !" ,|^\\\"'".contains(c) && members.matches(c).count() > 1);
    // A list of letters comes in alphabetical order, and a word seldom does.
    let is_word = members.len() >= 3
        && members.contains(|c| "aeiouAEIOU".contains(c))
        && members.as_bytes().windows(2).any(|pair| {
            pair[0] > pair[1]
                && (pair.iter().all(u8::is_ascii_lowercase) || pair.iter().all(u8::is_ascii_uppercase))
        });
    (is_tag || has_twins || is_word).then_some(members)
}

/// Rough answers about terms, from a look at their first few levels.
struct Probe<'a> {
    terms: &'a Terms,
    exprs: &'a mut Exprs,
}

impl<'a> Probe<'a> {
    /// The characters that `id` takes any number of.
    fn looped_characters(&mut self, id: TermId) -> Option<CharSet> {
        match self.terms[id] {
            Term::Repeat { body, max: UNBOUNDED, .. } => Some(self.single_characters(body, MAX_DEPTH)),
            Term::Text(expr) if self.exprs.length_bounds(expr).1 == UNBOUNDED => {
                let state = self.exprs.after(expr, "a a");
                let staying = self.exprs.edges(state).iter().filter(|edge| edge.to == state);
                Some(CharSet::new(staying.map(|edge| (edge.lo, edge.hi))))
            }
            _ => None,
        }
    }

    fn single_characters(&mut self, id: TermId, depth: usize) -> CharSet {
        let terms = self.terms;
        match &terms[id] {
            _ if depth == 0 || !self.exprs.work.spend(1) => CharSet::default(),
            Term::Literal(text) if text.chars().count() == 1 => CharSet::of(text),
            &Term::Text(expr) if self.exprs.length_bounds(expr).1 == 1 => self.exprs.first(expr),
            term @ (Term::Rule(_) | Term::Choice(_)) => {
                let sets: Vec<_> =
                    term.parts().iter().map(|&part| self.single_characters(part, depth / 2)).collect();
                CharSet::new(sets.iter().flat_map(CharSet::ranges).copied())
            }
            _ => CharSet::default(),
        }
    }

    /// `id`, its last part, the last part of that, and so on.
    fn last_parts(&self, id: TermId) -> impl Iterator<Item = TermId> + use<'a> {
        let terms = self.terms;
        std::iter::successors(Some(id), move |&id| terms[id].parts().last().copied()).take(MAX_DEPTH)
    }

    /// The characters that the first required one of `parts` begins with, and how many they all need at least.
    fn opening_of(&mut self, parts: &[TermId], depth: usize) -> (CharSet, u32) {
        let mut opening = (CharSet::default(), 0u32);
        for &part in parts.iter().take(MAX_DEPTH) {
            let (first, length) = self.opening(part, depth);
            if opening.1 == 0 {
                opening.0 = first;
            }
            opening.1 = opening.1.saturating_add(length);
        }
        opening
    }

    fn opening(&mut self, id: TermId, depth: usize) -> (CharSet, u32) {
        let terms = self.terms;
        match &terms[id] {
            _ if depth == 0 || !self.exprs.work.spend(1) => (CharSet::default(), 0),
            Term::Literal(text) => {
                (CharSet::new(text.chars().take(1).map(|c| (c.into(), c.into()))), text.len() as u32)
            }
            &Term::Text(expr) => (self.exprs.first(expr), self.exprs.length_bounds(expr).0),
            Term::Sequence(parts) => self.opening_of(parts, depth / 2),
            Term::Choice(options) => {
                let openings = options.iter().take(MAX_DEPTH).map(|&option| self.opening(option, depth / 2));
                openings.reduce(|a, b| (a.0.union(&b.0), a.1.min(b.1))).unwrap_or_default()
            }
            &Term::Rule(body) | &Term::Repeat { body, min: 1.., .. } => self.opening(body, depth - 1),
            Term::Symbol(_) => (CharSet::default(), 1),
            Term::Gap(_) | Term::Repeat { .. } => (CharSet::default(), 0),
        }
    }
}
