//! The tokens that a [`Pushdown`] allows.
//!
//! A programming language's stacks rarely repeat, but its lexer's states do. So the tokens are [divided](division)
//! by each state of the lexer once, whatever the stack: into groups that end inside the lexeme, and the rests of
//! those that run past its end. A step then takes `);` and `));` through the parser as lexemes, and all names and
//! keywords at once.

mod division;
mod fronts;

use maskwright_grammar::pushdown::{Pushdown, Reading};
use maskwright_grammar::{Pool, Work};
use rustc_hash::{FxHashMap, FxHashSet};

use super::store::{Piece, Place, Store};
use crate::Vocabulary;
use crate::bytes::Bytes;
use division::{Division, Divisions, Members};
use fronts::Front;

/// A token may end inside a character, which takes up to this many bytes to finish.
const REST_OF_A_CHARACTER: u32 = 3;

/// What one state of a pushdown makes of the tokens below one place.
#[derive(Default)]
pub struct Found {
    pub inside: Vec<Piece>,
    /// Where tokens go on past the end of the pushdown's text.
    pub exits: Vec<(Place, Bytes)>,
    /// The most bytes that the text needs after a token that stays inside.
    pub bound: u32,
}

#[derive(Default)]
pub struct Lexed {
    /// By the pushdown's serial number, and the bytes that can follow its text.
    divisions: FxHashMap<(u64, Bytes), Divisions>,
    /// Scratch space, as each step needs the same.
    found: Found,
    few: Vec<u32>,
    seen: FxHashSet<(Front, Reading)>,
}

/// What a division reads and adds to.
pub struct Means<'a> {
    pub vocabulary: &'a Vocabulary,
    pub store: &'a mut Store,
    pub work: &'a mut Work,
}

impl Lexed {
    /// Small groups of tokens are joined into one list in `listed`.
    pub fn find(
        &mut self,
        (pushdown, state): (&mut Pushdown, u64),
        (place, followers): (Place, Bytes),
        listed: &mut Pool<u32>,
        means: &mut Means,
    ) -> &Found {
        let Self { divisions, found, few, seen } = self;
        let divisions =
            divisions.entry((pushdown.serial, followers)).or_insert_with(|| Divisions::new(followers));
        found.inside.clear();
        found.exits.clear();
        found.bound = 0;
        few.clear();
        seen.clear();

        let top = divisions.fronts.below(place, means);
        let mut unvisited = Vec::new();
        for reading @ Reading { stack, state, column } in pushdown.readings(state).to_vec() {
            unvisited.push((top, reading));
            for lexeme in pushdown.tables.lexer.ends[state as usize].clone() {
                unvisited.extend(pushdown.after(stack, lexeme, column, means.work).map(|gap| (top, gap)));
            }
        }
        while let Some((front, Reading { stack, state, column })) =
            unvisited.pop().filter(|_| means.work.spend(2))
        {
            let Division { groups, ends, stops } = divisions.of(pushdown, state, front, means);
            for group in groups {
                let reading = Reading { stack, state: group.state, column: column.then(group.column) };
                if let Some(bound) = pushdown.bound(reading, means.work) {
                    found.bound = found.bound.max(bound.saturating_add(REST_OF_A_CHARACTER));
                    match &group.members {
                        Members::Few(tokens) => few.extend_from_slice(tokens),
                        Members::Many(number) => found.inside.push(Piece::Shared(*number)),
                    }
                }
            }
            for &((lexeme, added), front) in ends {
                let gap = pushdown.after(stack, lexeme, column.then(added), means.work);
                unvisited.extend(gap.map(|gap| (front, gap)).filter(|&visit| seen.insert(visit)));
            }
            for &((lexeme, added), exit) in stops {
                found.exits.extend(
                    pushdown.can_end_with(stack, lexeme, column.then(added), means.work).then_some(exit),
                );
            }
        }
        means.work.spend(few.len() / 16);
        found.inside.extend((!few.is_empty()).then(|| Piece::Listed(listed.push(few))));
        found
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.divisions.values().map(Divisions::bytes).sum()
    }
}
