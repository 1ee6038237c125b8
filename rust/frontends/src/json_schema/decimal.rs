//! JSON numbers, without rounding.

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
            return Self { negative: false, digits, exponent: 0 };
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

    /// The ways in which JSON writers spell this number. The first has no exponent, if it is moderate.
    pub fn spellings(&self) -> Vec<String> {
        let sign = self.sign();
        let mut spellings = Vec::new();
        if self.is_moderate() {
            spellings = match self.whole_and_fraction() {
                (whole, _) if self.is_integer() => vec![format!("{sign}{whole}"), format!("{sign}{whole}.0")],
                (whole, fraction) => vec![format!("{sign}{whole}.{fraction}")],
            };
        }
        if !(-3..=16).contains(&self.magnitude()) || !self.is_moderate() {
            let (first, others) = self.digits.split_at(1);
            let point = if others.is_empty() { "" } else { "." };
            spellings.push(format!("{sign}{first}{point}{others}e{:+03}", self.magnitude() - 1));
        }
        spellings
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
