//! The tokens that a [`Pushdown`] allows.
//!
//! A programming language's stacks rarely repeat, but its lexer's states do. So the tokens are [divided](division)
//! by each state of the lexer once, whatever the stack: into groups that end inside the lexeme, and the rests of
//! those that run past its end. A step then takes `);` and `));` through the parser as lexemes, and all names and
//! keywords at once.

mod contents;
mod division;
mod fronts;
mod walk;

use maskwright_grammar::pushdown::{Pushdown, Reading};
use maskwright_grammar::{Memo, Pool, Span, Work, with_stack};
use rustc_hash::FxHashMap;

use super::store::{Piece, Place, Store};
use crate::Vocabulary;
use crate::bytes::Bytes;
pub use contents::Contents;
use division::{Division, Divisions, Group, Sequel};
use fronts::Front;

/// A token may end inside a character, which takes up to this many bytes to finish.
const REST_OF_A_CHARACTER: u32 = 3;
/// Tokens with fewer sequels are followed again as quickly as the result is kept and looked up.
const SEQUELS_WORTH_KEEPING: usize = 4;

/// What a division reads and adds to.
pub struct LexedContext<'a> {
    pub vocabulary: &'a Vocabulary,
    pub store: &'a mut Store,
    pub listed: &'a mut Pool<u32>,
    pub work: &'a mut Work,
}

/// Tokens after which the text has one reading in common.
#[derive(Clone, Copy)]
pub struct Class {
    pub tokens: Piece,
    pub reading: Reading,
    /// The most bytes that the text needs after one of them.
    pub bound: u32,
    pub ends_within_character: bool,
}

/// What one state of a pushdown makes of the tokens below one place.
#[derive(Default)]
pub struct Found {
    pub inside: Vec<Piece>,
    /// Where tokens go on past the end of the pushdown's text.
    pub exits: Vec<(Place, Bytes)>,
    /// The most bytes that the text needs after a token that stays inside.
    pub bound: u32,
    /// In place of `inside`, where classes are asked for.
    pub classes: Vec<Class>,
}

/// What a visit and those below it have added to the lists of a [`Finder`].
#[derive(Clone, Copy)]
struct Added {
    few: Span,
    many: Span,
    bound: u32,
}

/// For one pushdown, and one set of bytes that can follow its text.
struct Finder {
    divisions: Divisions,
    wants_classes: bool,
    found: Found,
    /// The tokens of small groups, and the numbers of the large ones' sets. They only grow, and each search
    /// takes what it has added.
    few: Vec<u32>,
    many: Vec<u32>,
    /// A lexeme often leads to a stack that an earlier step has met, as `,` does after each argument of a call.
    kept: Memo<(Front, Reading), Added>,
}

#[derive(Default)]
pub struct Lexed(FxHashMap<(u64, Bytes, bool), Finder>);

impl Lexed {
    pub fn find(
        &mut self,
        (pushdown, state): (&mut Pushdown, u64),
        (place, followers): (Place, Bytes),
        wants_classes: bool,
        context: &mut LexedContext,
    ) -> &Found {
        let finder = self.0.entry((pushdown.serial, followers, wants_classes)).or_insert_with(|| {
            let (found, few, many, kept) = Default::default();
            let divisions = Divisions::new(followers, wants_classes, context);
            Finder { divisions, wants_classes, found, few, many, kept }
        });
        finder.found = Found::default();
        let (few, many) = (finder.few.len(), finder.many.len());
        let top = finder.divisions.fronts.below(place, context);
        let mut bound = 0;
        for reading @ Reading { stack, state, column } in pushdown.readings(state).to_vec() {
            bound = bound.max(finder.visit(pushdown, top, reading, context));
            for lexeme in pushdown.tables.lexer.ends[state as usize].clone() {
                if let Some(gap) = pushdown.after(stack, lexeme, column, context.work) {
                    bound = bound.max(finder.visit(pushdown, top, gap, context));
                }
            }
        }
        let Finder { found, .. } = finder;
        found.bound = bound;
        found.inside.extend(finder.many[many..].iter().map(|&number| Piece::Shared(number)));
        found
            .inside
            .extend((few < finder.few.len()).then(|| Piece::Listed(context.listed.push(&finder.few[few..]))));
        found
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let bytes = |Finder { divisions, few, many, kept, .. }: &Finder| {
            divisions.bytes() + 4 * (few.len() + many.len()) + 80 * kept.len()
        };
        self.0.values().map(bytes).sum()
    }
}

impl Finder {
    /// Adds the tokens of `front` that `reading` allows, and gives the bound on the ending after them.
    fn visit(
        &mut self,
        pushdown: &mut Pushdown,
        front: Front,
        reading: Reading,
        context: &mut LexedContext,
    ) -> u32 {
        let division = self.divisions.of(pushdown, reading.state, front, context);
        self.visit_divided(pushdown, (front, division), reading, context)
    }

    #[inline]
    fn visit_divided(
        &mut self,
        pushdown: &mut Pushdown,
        (front, division): (Front, Division),
        reading: Reading,
        context: &mut LexedContext,
    ) -> u32 {
        if division.sequels.is_empty() {
            return self.follow(pushdown, division, reading, context);
        }
        let may_keep = division.sequels.len() >= SEQUELS_WORTH_KEEPING && !self.wants_classes;
        if may_keep && let Some(&Added { few, many, bound }) = self.kept.get(&(front, reading)) {
            context.work.spend(1 + few.len() / 16);
            self.few.extend_from_within(few.indices());
            self.many.extend_from_within(many.indices());
            return bound;
        }
        let (few, many, exits) = (self.few.len(), self.many.len(), self.found.exits.len());
        let bound = with_stack(|| self.follow(pushdown, division, reading, context));
        if may_keep && exits == self.found.exits.len() {
            let added =
                Added { few: Span::new(few, self.few.len()), many: Span::new(many, self.many.len()), bound };
            self.kept.insert((front, reading), added);
        }
        bound
    }

    fn follow(
        &mut self,
        pushdown: &mut Pushdown,
        division: Division,
        reading: Reading,
        context: &mut LexedContext,
    ) -> u32 {
        let Reading { stack, column, .. } = reading;
        context.work.spend(2);
        let mut most = 0;
        for &Group { state, column: added, tokens, ends_within_character } in
            &self.divisions.groups[division.groups]
        {
            let reading = Reading { stack, state, column: column.then(added) };
            let Some(bound) = pushdown.bound(reading, context.work) else { continue };
            let bound = bound.saturating_add(REST_OF_A_CHARACTER);
            most = most.max(bound);
            match tokens {
                _ if self.wants_classes => {
                    self.found.classes.push(Class { tokens, reading, bound, ends_within_character })
                }
                Piece::Listed(span) => self.few.extend_from_slice(&context.listed[span]),
                Piece::Shared(number) => self.many.push(number),
            }
        }
        for &((lexeme, added), exit) in &self.divisions.stops[division.stops] {
            let can_end = pushdown.can_end_with(stack, lexeme, column.then(added), context.work);
            self.found.exits.extend(can_end.then_some(exit));
        }
        for index in division.sequels.indices() {
            let Sequel { end: (lexeme, added), front, .. } = self.divisions.sequels[index];
            if let Some(gap) = pushdown.after(stack, lexeme, column.then(added), context.work) {
                let division = self.divisions.of_sequel(pushdown, gap.state, index, context);
                most = most.max(self.visit_divided(pushdown, (front, division), gap, context));
            }
        }
        match division.rest {
            Some((state, front)) => {
                most.max(self.visit(pushdown, front, Reading { state, ..reading }, context))
            }
            None => most,
        }
    }
}
