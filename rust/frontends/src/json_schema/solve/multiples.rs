//! The multiples of a decimal between two bounds, as an automaton that answers by arithmetic.
//!
//! A state is the digits so far, read as one integer. With `n` more digits, the prefix 17 can become anything
//! from `17 * 10^n` to just below `18 * 10^n`, and one division tells whether a multiple lies there. So no
//! question needs a search of the remainders, of which a step such as 86400000 has far too many.

use indexmap::IndexMap;
use maskwright_grammar::{Automaton, CharSet, Expr, Exprs, UNBOUNDED};
use rustc_hash::FxBuildHasher;

use super::numbers::Digits;
use super::ranges::Bound;
use crate::json_schema::decimal::Decimal;

/// A step has at most this many digits, not counting the zeros before them. Any float's are no more, and the
/// product of two such numbers fits 128 bits.
pub const STEP_DIGITS: i64 = 17;
pub const STEP_PLACES: i64 = 1000;
/// A bound has at most this many digits down to the step's last place, which leaves room for one more.
const BOUND_DIGITS: u32 = 36;

/// The multiples that can be written with some number of places, in units of the last of those.
#[derive(Clone, Copy)]
struct Grid {
    modulus: u128,
    /// The least and the greatest multiple.
    low: u128,
    high: u128,
}

impl Grid {
    const NO_HIGH: u128 = u128::MAX;

    fn new(step: &Decimal, low: Option<&Bound>, high: Option<&Bound>, places: u32) -> Option<Self> {
        let (mut modulus, shift) = (step.digits.parse::<u128>().ok()?, step.exponent + i64::from(places));
        modulus = modulus.checked_mul(10u128.checked_pow(shift.max(0).try_into().ok()?)?)?;
        // Fewer places than the step's own: the zeros left out supply some of its factors.
        for factor in [2, 5] {
            for _ in shift..0 {
                if !modulus.is_multiple_of(factor) {
                    break;
                }
                modulus /= factor;
            }
        }
        let units = |bound: &Bound| bound.value.shifted(places.into()).floor(BOUND_DIGITS);
        let is_on_grid = |bound: &Bound| bound.value.shifted(places.into()).is_integer();
        let least = match low {
            Some(low) => units(low)? + u128::from(low.is_exclusive || !is_on_grid(low)),
            None => 0,
        };
        let high = match high {
            Some(high) => match units(high)?.checked_sub(u128::from(high.is_exclusive && is_on_grid(high))) {
                Some(most) => most - most % modulus,
                None => return Some(Self { modulus, low: 1, high: 0 }),
            },
            None => Self::NO_HIGH,
        };
        Some(Self { modulus, low: least.next_multiple_of(modulus), high })
    }

    /// Whether `count` more digits can make one of the multiples of `prefix`.
    fn can_fill(self, prefix: u128, count: u32) -> bool {
        let width = 10u128.saturating_pow(count);
        let start = prefix.saturating_mul(width);
        if start.max(self.low) > self.high {
            return false;
        }
        if start < self.low {
            return self.low - start < width;
        }
        if width >= self.modulus {
            return true;
        }
        let past_a_multiple = remainder(remainder(prefix, self.modulus) * width, self.modulus);
        past_a_multiple == 0 || self.modulus - past_a_multiple < width
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Start,
    /// The whole part may get up to `room` more digits.
    Whole {
        prefix: u128,
        room: u32,
    },
    /// `read` places follow the point. Those past the finest grid are zeros, and are not in `prefix`.
    Fraction {
        prefix: u128,
        read: u32,
    },
}

/// It takes numbers without sign or exponent.
pub struct Multiples {
    /// By the number of places, up to as many as the step has.
    grids: Vec<Grid>,
    digits: Digits,
    /// In order: the prefixes of the bounds, and each plus one. Two prefixes with none of these between them,
    /// and with the same remainder, have the same future.
    zone_starts: Vec<u128>,
    /// Each with the length of its shortest ending.
    states: IndexMap<State, u32, FxBuildHasher>,
}

impl Multiples {
    pub fn supports(step: &Decimal) -> bool {
        step.digits.len() as i64 + step.exponent.max(0) <= STEP_DIGITS && -step.exponent <= STEP_PLACES
    }

    /// The least number that is a multiple of both steps, unless it has too many digits.
    pub fn least_common(a: &Decimal, b: &Decimal) -> Option<Decimal> {
        let unit = a.exponent.min(b.exponent);
        let (a, b) = (a.shifted(-unit).floor(BOUND_DIGITS)?, b.shifted(-unit).floor(BOUND_DIGITS)?);
        let common = a.checked_mul(b / greatest_common_divisor(a, b))?;
        Some(Decimal::parse(&format!("{common}e{unit}"))).filter(Self::supports)
    }

    /// How many zeros can bring an integer closer to being a multiple of the digits of `step`.
    pub fn zeros_that_help(step: &Decimal) -> u32 {
        let digits = step.digits.parse::<u128>().unwrap_or(1);
        let fives = (1..).take_while(|&count| digits.is_multiple_of(5u128.pow(count))).count();
        digits.trailing_zeros().max(fives as u32)
    }

    /// `None` if a bound has too many digits. Neither may be negative.
    pub fn new(
        step: &Decimal,
        low: Option<&Bound>,
        high: Option<&Bound>,
        mut digits: Digits,
    ) -> Option<Self> {
        // Where the bound limits the digits, counting them too would only tell like states apart.
        if high.is_some_and(|high| high.value.magnitude() <= digits.max_whole.into()) {
            digits.max_whole = UNBOUNDED;
        }
        let places = (-step.exponent).clamp(0, digits.max_places.into()) as u32;
        let grids: Vec<_> =
            (0..=places).map(|places| Grid::new(step, low, high, places)).collect::<Option<_>>()?;
        let Grid { low, high, .. } = grids[places as usize];
        let bounds = [low, high].into_iter().filter(|&bound| bound != Grid::NO_HIGH);
        let prefixes =
            bounds.flat_map(|bound| std::iter::successors(Some(bound), |&it| (it > 0).then_some(it / 10)));
        let mut zone_starts: Vec<_> = prefixes.flat_map(|prefix| [prefix, prefix + 1]).collect();
        zone_starts.sort_unstable();
        Some(Self { grids, digits, zone_starts, states: IndexMap::default() })
    }

    pub fn into_expr(mut self, exprs: &mut Exprs) -> Expr {
        exprs.work.spend(16 + 4 * self.grids.len());
        self.number_of(State::Start).map_or(Expr::NOTHING, |start| exprs.automaton(Box::new(self), start))
    }

    /// `None` at a dead end.
    fn number_of(&mut self, state: State) -> Option<u64> {
        let known = self.states.get_index_of(&state);
        let number =
            known.or_else(|| Some(self.states.insert_full(state, self.fewest_characters(state)?).0))?;
        Some(number as u64)
    }

    fn state(&self, number: u64) -> State {
        self.states.keys()[number as usize]
    }

    fn places(&self) -> u32 {
        self.grids.len() as u32 - 1
    }

    fn finest(&self) -> Grid {
        self.grids[self.grids.len() - 1]
    }

    /// The least prefix that has the same future as `prefix` and then `digit`.
    fn appended(&self, prefix: u128, digit: u32) -> u128 {
        let longer = 10 * prefix + u128::from(digit);
        let zone = self.zone_starts[self.zone_starts.partition_point(|&start| start <= longer) - 1];
        zone + remainder(longer - zone, self.finest().modulus)
    }

    /// The state after `character`, which may be a dead end.
    fn after(&self, state: State, character: char) -> Option<State> {
        let Digits { takes_zero, max_whole, max_places } = self.digits;
        let less_one = |room: u32| if room == UNBOUNDED { room } else { room - 1 };
        Some(match (state, character.to_digit(10)) {
            (State::Start, Some(0)) if takes_zero => State::Whole { prefix: 0, room: 0 },
            (State::Start, Some(digit @ 1..)) => {
                State::Whole { prefix: self.appended(0, digit), room: less_one(max_whole) }
            }
            (State::Whole { prefix, room: room @ 1.. }, Some(digit)) => {
                State::Whole { prefix: self.appended(prefix, digit), room: less_one(room) }
            }
            (State::Whole { prefix, .. }, None) if max_places > 0 => State::Fraction { prefix, read: 0 },
            (State::Fraction { prefix, read }, Some(digit)) if read < self.places() => {
                State::Fraction { prefix: self.appended(prefix, digit), read: read + 1 }
            }
            (State::Fraction { prefix, read }, Some(0)) if read < max_places => {
                State::Fraction { prefix, read: if max_places == UNBOUNDED { read.max(1) } else { read + 1 } }
            }
            _ => return None,
        })
    }

    /// The fewest places, from `min` on, with which `prefix` makes a multiple. It ends `short` digits before
    /// the point, or after it if that is negative.
    fn fewest_places(&self, prefix: u128, short: i64, min: u32) -> Option<u32> {
        let fits =
            |places: u32| self.grids[places as usize].can_fill(prefix, (short + i64::from(places)) as u32);
        fits(self.places())
            .then(|| (min..self.places()).find(|&places| fits(places)).unwrap_or(self.places()))
    }

    /// The length of the shortest ending, or `None` at a dead end.
    fn fewest_characters(&self, state: State) -> Option<u32> {
        match state {
            State::Start => {
                let firsts = ('0'..='9').filter_map(|digit| self.after(state, digit));
                firsts.filter_map(|next| self.fewest_characters(next)).min().map(|rest| rest + 1)
            }
            State::Whole { prefix, room } => {
                let (mut best, most) = (None, room.min(self.longest_whole()));
                // Without a high bound one more digit never hurts, and few prefixes do with much less than the most.
                let is_too_few = |&count: &u32| !self.finest().can_fill(prefix, count + self.places());
                let too_few = (self.finest().high == Grid::NO_HIGH).then(|| (0..most).rev().find(is_too_few));
                for count in too_few.flatten().map_or(0, |count| count + 1)..=most {
                    if best.is_some_and(|best| best <= count) {
                        break;
                    }
                    let places = self.fewest_places(prefix, count.into(), 0);
                    let length = places.map(|places| count + places + u32::from(places > 0));
                    best = length.into_iter().chain(best).min();
                }
                best
            }
            State::Fraction { prefix, read } => {
                let counted = read.min(self.places());
                let places = self.fewest_places(prefix, -i64::from(counted), counted)?;
                Some((places - counted).max(u32::from(read == 0)))
            }
        }
    }

    /// With this many more whole digits, any prefix has passed the low bound and spans a whole step.
    fn longest_whole(&self) -> u32 {
        let Grid { modulus, low, .. } = self.finest();
        (modulus.max(low).ilog10() + 1).saturating_sub(self.places())
    }
}

/// Most numbers here are small, and a division of 128 bits takes many times as long.
fn remainder(number: u128, modulus: u128) -> u128 {
    match (u64::try_from(number), u64::try_from(modulus)) {
        _ if number < modulus => number,
        (Ok(number), Ok(modulus)) => (number % modulus).into(),
        _ => number % modulus,
    }
}

fn greatest_common_divisor(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

const CHARACTERS: &str = ".0123456789";

impl Automaton for Multiples {
    fn accepts(&self, state: u64) -> bool {
        self.distance(state) == 0
    }

    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>) {
        let state = self.state(state);
        for character in CHARACTERS.chars() {
            let next = self.after(state, character).and_then(|next| self.number_of(next));
            out.extend(next.map(|next| (character, character, next)));
        }
    }

    fn describe(&self, state: u64, out: &mut Vec<u8>) {
        let (Grid { modulus, low, high }, Digits { takes_zero, max_whole, max_places }) =
            (self.finest(), self.digits);
        let (part, prefix, count) = match self.state(state) {
            State::Start => (0, takes_zero.into(), max_whole),
            State::Whole { prefix, room } => (1, prefix, room),
            State::Fraction { prefix, read } => (2, prefix, read),
        };
        out.extend_from_slice(b"multiples");
        out.extend([modulus, low, high, prefix].into_iter().flat_map(u128::to_le_bytes));
        out.extend([self.places(), max_places, part, count].into_iter().flat_map(u32::to_le_bytes));
    }

    fn distance(&self, state: u64) -> u32 {
        self.states[state as usize]
    }

    fn completion_bound(&self, writable: &CharSet) -> Option<u32> {
        let (first_digit, point_and_place) = (1, 2);
        let longest = first_digit + self.longest_whole() + point_and_place + self.places();
        CharSet::of(CHARACTERS).is_subset(writable).then_some(longest)
    }
}
