//! JSON numbers, without rounding.

use std::cmp::Ordering;
use std::fmt;

/// The most digits that a number is written out in.
pub const MAX_DIGITS: i64 = 2000;

/// `digits` times ten to the `exponent`. The digits neither begin nor end with a zero, so zero has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal {
    pub negative: bool,
    pub digits: String,
    pub exponent: i64,
}

impl Decimal {
    pub const ZERO: Self = Self { negative: false, digits: String::new(), exponent: 0 };

    /// `text` must be a JSON number.
    pub fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let saturated = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let exponent = i64::from(exponent.parse().unwrap_or(saturated));
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let mut digits: String =
            mantissa.chars().filter(char::is_ascii_digit).skip_while(|&c| c == '0').collect();
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        digits.truncate(digits.len() - zeros);
        if digits.is_empty() {
            return Self::ZERO;
        }
        Self { negative: text.starts_with('-'), digits, exponent: exponent + zeros as i64 - places as i64 }
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    pub fn sign(&self) -> &'static str {
        if self.negative { "-" } else { "" }
    }

    /// How many digits stand before the point; negative if zeros follow it.
    pub fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    /// The power of ten that its first digit stands for, which is its exponent in the normal form.
    pub fn leading_power(&self) -> i64 {
        self.magnitude() - 1
    }

    pub fn negated(&self) -> Self {
        Self { negative: !self.negative && !self.is_zero(), ..self.clone() }
    }

    /// It times ten to the `power`.
    pub fn shifted(&self, power: i64) -> Self {
        Self { exponent: if self.is_zero() { 0 } else { self.exponent + power }, ..self.clone() }
    }

    /// The size of its whole part, unless that has more than `max_digits`.
    pub fn floor(&self, max_digits: u32) -> Option<u128> {
        let length = self.magnitude().max(0);
        let digits = self.digits.bytes().map(|digit| digit - b'0').chain(std::iter::repeat(0));
        (length <= max_digits.into())
            .then(|| digits.take(length as usize).fold(0, |whole, digit| 10 * whole + u128::from(digit)))
    }

    /// Whether it can be written without an exponent in [`MAX_DIGITS`].
    pub fn is_moderate(&self) -> bool {
        self.magnitude() <= MAX_DIGITS && -self.exponent <= MAX_DIGITS
    }

    /// The digits before and after the point, of a moderate number.
    pub fn whole_and_fraction(&self) -> (String, String) {
        let zeros = |count: i64| "0".repeat(count as usize);
        match self.magnitude() {
            point @ ..=0 => ("0".into(), zeros(-point) + &self.digits),
            _ if self.is_integer() => (self.digits.clone() + &zeros(self.exponent), String::new()),
            point => (self.digits[..point as usize].into(), self.digits[point as usize..].into()),
        }
    }

    /// The shortest spelling without an exponent, of a moderate number.
    pub fn plain(&self) -> String {
        let (whole, fraction) = self.whole_and_fraction();
        format!("{}{whole}{}{fraction}", self.sign(), if fraction.is_empty() { "" } else { "." })
    }

    /// The ways in which JSON writers and models spell this number.
    pub fn spellings(&self) -> Vec<String> {
        let mut spellings = Vec::new();
        if self.is_moderate() {
            spellings.push(self.plain());
            spellings.extend(self.is_integer().then(|| self.plain() + ".0"));
        }
        // `json.dumps` writes an exponent from 1e+16 and below 0.0001, and people do from 1e-3 down.
        let power = self.leading_power();
        if !(-2..16).contains(&power) || !self.is_moderate() {
            let (first, others) = self.digits.split_at(1);
            let mantissa =
                format!("{}{first}{}{others}", self.sign(), if others.is_empty() { "" } else { "." });
            spellings.extend([format!("{mantissa}e{power:+03}"), format!("{mantissa}e{power}")]);
        }
        spellings
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let sizes = [self, other].map(|number| (!number.is_zero(), number.magnitude(), &number.digits));
        match (self.negative, other.negative) {
            (false, false) => sizes[0].cmp(&sizes[1]),
            (true, true) => sizes[1].cmp(&sizes[0]),
            (own, others) => others.cmp(&own),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One spelling for each value.
impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return out.write_str("0");
        }
        write!(out, "{}{}e{}", self.sign(), self.digits, self.exponent)
    }
}
