//! The multiples of a decimal, as an automaton over remainders.

use maskwright_grammar::Automaton;

use crate::json_schema::decimal::Decimal;

const MAX_PLACES: u32 = 1000;
const MAX_LISTED: f64 = 20_000.0;
const SMALL_MODULUS: u64 = 1000;
/// A remainder and a count of places share the 64 bits of a state.
const PLACE_BITS: u32 = 10;

/// The multiples of `modulus` over ten to the `places`. It does not check that the text is a number.
pub struct Multiples {
    modulus: u64,
    places: u32,
}

/// The digits so far, without the point, leave `remainder`; `places_read` of them follow a point.
#[derive(Clone, Copy)]
struct State {
    remainder: u64,
    places_read: Option<u32>,
}

impl From<u64> for State {
    fn from(bits: u64) -> Self {
        Self { remainder: bits >> PLACE_BITS, places_read: (bits as u32 % (1 << PLACE_BITS)).checked_sub(1) }
    }
}

impl From<State> for u64 {
    fn from(state: State) -> Self {
        state.remainder << PLACE_BITS | state.places_read.map_or(0, |read| u64::from(read) + 1)
    }
}

impl Multiples {
    pub const START: u64 = 0;
    pub const INTEGERS: Self = Self { modulus: 1, places: 0 };

    /// `None` if `step` has too many digits.
    pub fn of(step: &Decimal) -> Option<Self> {
        let scale = 10u64.checked_pow(step.exponent.max(0).try_into().ok()?)?;
        let modulus = step.digits.parse::<u64>().ok()?.checked_mul(scale)?;
        let places = (-step.exponent).max(0).try_into().ok()?;
        (modulus >> (64 - PLACE_BITS) == 0 && places <= MAX_PLACES).then_some(Self { modulus, places })
    }

    /// The least number that is a multiple of all `steps`, unless it has too many digits.
    pub fn least_common(steps: &[Self]) -> Option<Decimal> {
        let places = steps.iter().map(|step| step.places).max()?;
        let common = steps.iter().try_fold(1i128, |common, step| {
            let scaled = i128::from(step.modulus).checked_mul(10i128.checked_pow(places - step.places)?)?;
            common.checked_mul(scaled / greatest_common_divisor(common, scaled))
        })?;
        Some(Decimal::parse(&format!("{common}e-{places}"))).filter(|common| Self::of(common).is_some())
    }

    /// The multiples from `low` to `high` and a few beyond, if their list is smaller than the automaton.
    pub fn few_between(&self, low: f64, high: f64) -> Option<Vec<Decimal>> {
        let Self { modulus, places } = *self;
        let step = modulus as f64 / 10f64.powi(places as i32);
        let (first, last) = ((low / step).floor() - 1.0, (high / step).ceil() + 1.0);
        // Far from zero, floats could be off by more than a step.
        let is_few = last - first < MAX_LISTED.min(modulus as f64) && first.abs().max(last.abs()) < 1e12;
        let multiple = |factor| Decimal::parse(&format!("{}e-{places}", i128::from(modulus) * factor));
        (is_few && modulus > SMALL_MODULUS).then(|| (first as i128..=last as i128).map(multiple).collect())
    }

    fn places_left(&self, state: State) -> u32 {
        self.places - state.places_read.unwrap_or(0)
    }

    /// The least value that `count` more digits must have for a multiple.
    fn shortfall(&self, state: State, count: u32) -> u64 {
        let shifted = (0..count).fold(state.remainder, |remainder, _| remainder * 10 % self.modulus);
        (self.modulus - shifted) % self.modulus
    }

    fn can_fill(&self, state: State, count: u32) -> bool {
        10u64.checked_pow(count).is_none_or(|limit| self.shortfall(state, count) < limit)
    }

    fn after(&self, state: State, character: char) -> Option<State> {
        let next = match (character.to_digit(10), state.places_read) {
            (None, None) if character == '.' => State { places_read: Some(0), ..state },
            (None, None) => return (state.remainder == 0).then_some(state),
            (None, Some(_)) => return None,
            (Some(digit), Some(read)) if read == self.places => return (digit == 0).then_some(state),
            (Some(digit), read) => State {
                remainder: (state.remainder * 10 + u64::from(digit)) % self.modulus,
                places_read: read.map(|read| read + 1),
            },
        };
        (next.places_read.is_none() || self.can_fill(next, self.places_left(next))).then_some(next)
    }
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Automaton for Multiples {
    fn accepts(&self, state: u64) -> bool {
        self.shortfall(state.into(), self.places_left(state.into())) == 0
    }

    fn edges(&mut self, state: u64, out: &mut Vec<(char, char, u64)>) {
        let edge = |character| Some((character, character, self.after(state.into(), character)?.into()));
        out.extend("-.0123456789".chars().filter_map(edge));
    }

    fn describe(&self, state: u64, out: &mut Vec<u8>) {
        out.extend_from_slice(b"multiples");
        [self.modulus, self.places.into(), state].iter().for_each(|number| out.extend(number.to_le_bytes()));
    }

    fn distance(&self, state: u64) -> u32 {
        if self.places > 0 {
            return u32::from(!self.accepts(state));
        }
        (0..).find(|&count| self.can_fill(state.into(), count)).unwrap_or(0)
    }
}
