//! The parts of a number's spelling, as expressions.

use maskwright_grammar::{CharSet, Expr, Exprs, UNBOUNDED};

use crate::json_schema::decimal::Decimal;

/// A number whose value matters has an exponent of at most three digits, as every float's is.
pub const MAX_EXPONENT: i64 = 999;
const EXPONENT_DIGITS: u32 = 3;

/// Which digits may stand before and after the point of a number without sign or exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    /// Whether the whole part may be `0`.
    pub takes_zero: bool,
    pub max_whole: u32,
    pub max_places: u32,
}

impl Digits {
    pub const ANY: Self = Self { takes_zero: true, max_whole: UNBOUNDED, max_places: UNBOUNDED };

    /// The same places after one digit from 1 to 9: the mantissa of the normal form, as in `2.5e-3`.
    pub fn mantissa(self) -> Self {
        Self { takes_zero: false, max_whole: 1, ..self }
    }

    /// Every such number.
    pub fn all(self, exprs: &mut Exprs) -> Expr {
        let parts = [self.whole(exprs, 1, UNBOUNDED), self.fraction(exprs)];
        exprs.sequence(&parts)
    }

    /// A whole part that has from `min` to `max` digits.
    pub fn whole(self, exprs: &mut Exprs, min: u32, max: u32) -> Expr {
        let max = max.min(self.max_whole);
        if min > max {
            return Expr::NOTHING;
        }
        let first = digit(exprs, b'1', b'9');
        let others = digits(exprs, min - 1, if max == UNBOUNDED { max } else { max - 1 });
        let zero = if min == 1 && self.takes_zero { digit(exprs, b'0', b'0') } else { Expr::NOTHING };
        let options = [exprs.concat(first, others), zero];
        exprs.or(&options)
    }

    /// Any fraction, or none.
    pub fn fraction(self, exprs: &mut Exprs) -> Expr {
        let places = digits(exprs, 1, self.max_places);
        optional_fraction(exprs, places)
    }

    /// Places that are not all zero.
    pub fn significant_places(self, exprs: &mut Exprs) -> Expr {
        let parts =
            [zeros(exprs, 0, self.max_places), digit(exprs, b'1', b'9'), digits(exprs, 0, self.max_places)];
        exprs.sequence(&parts)
    }
}

/// One digit from `lo` to `hi`, which are ASCII.
pub fn digit(exprs: &mut Exprs, lo: u8, hi: u8) -> Expr {
    exprs.class(&CharSet::new([(u32::from(lo), u32::from(hi))]))
}

pub fn digits(exprs: &mut Exprs, min: u32, max: u32) -> Expr {
    let any = digit(exprs, b'0', b'9');
    exprs.repeat(any, min, max)
}

pub fn zeros(exprs: &mut Exprs, min: u32, max: u32) -> Expr {
    let zero = digit(exprs, b'0', b'0');
    exprs.repeat(zero, min, max)
}

pub fn after_point(exprs: &mut Exprs, places: Expr) -> Expr {
    let point = exprs.one_of(".");
    exprs.concat(point, places)
}

fn optional_fraction(exprs: &mut Exprs, places: Expr) -> Expr {
    let fraction = after_point(exprs, places);
    exprs.optional(fraction)
}

/// `size`, with or without a minus.
pub fn signed(exprs: &mut Exprs, size: Expr) -> Expr {
    let minus = exprs.one_of("-");
    let minus = exprs.optional(minus);
    exprs.concat(minus, size)
}

/// An exponent, from its `e` on, that has at least `min_digits`.
pub fn any_exponent(exprs: &mut Exprs, min_digits: u32) -> Expr {
    let sign = exprs.one_of("+-");
    let parts = [exprs.one_of("eE"), exprs.optional(sign), digits(exprs, min_digits, UNBOUNDED)];
    exprs.sequence(&parts)
}

/// An exponent, from its `e` on, whose value is from `low` to `high`.
pub fn exponents(exprs: &mut Exprs, low: i64, high: i64) -> Expr {
    let (plus, minus) = (exprs.one_of("+"), exprs.one_of("-"));
    let options = [(exprs.optional(plus), low, high), (minus, -high, -low)].map(|(sign, low, high)| {
        let widths: [Expr; EXPONENT_DIGITS as usize] = std::array::from_fn(|index| {
            let width = index as u32 + 1;
            padded_between(exprs, low.max(0), high.min(10i64.pow(width) - 1), width)
        });
        let size = exprs.or(&widths);
        exprs.concat(sign, size)
    });
    let parts = [exprs.one_of("eE"), exprs.or(&options)];
    exprs.sequence(&parts)
}

/// The integers from `low` to `high`, in exactly `width` digits.
fn padded_between(exprs: &mut Exprs, low: i64, high: i64, width: u32) -> Expr {
    if low > high {
        return Expr::NOTHING;
    }
    if high - low + 1 == 10i64.pow(width) {
        return digits(exprs, width, width);
    }
    let unit = 10i64.pow(width - 1);
    let (first, last) = (low / unit, high / unit);
    // The first and the last leading digit restrict what follows them; those between do not.
    let options = [(first, first), (first + 1, last - 1), (last.max(first + 1), last)].map(|(from, to)| {
        if from > to {
            return Expr::NOTHING;
        }
        let rest =
            padded_between(exprs, (low - from * unit).max(0), (high - to * unit).min(unit - 1), width - 1);
        let leading = digit(exprs, b'0' + from as u8, b'0' + to as u8);
        exprs.concat(leading, rest)
    });
    exprs.or(&options)
}

/// One spelling of each number.
pub fn canonical(exprs: &mut Exprs) -> Expr {
    let parts = [digits(exprs, 0, UNBOUNDED), digit(exprs, b'1', b'9')];
    let places = exprs.sequence(&parts);
    let parts = [Digits::ANY.whole(exprs, 1, UNBOUNDED), optional_fraction(exprs, places)];
    let size = exprs.sequence(&parts);
    let (numbers, minus_zero) = (signed(exprs, size), exprs.literal("-0"));
    exprs.without(numbers, minus_zero)
}

/// Every text that stands for one of `values`, and every text with an unusual exponent, since it might.
pub fn equal_to_any(exprs: &mut Exprs, values: &[Decimal]) -> Expr {
    let plain = in_plain_form(exprs, values);
    let options = [padded_with_zeros(exprs, plain), in_normal_form(exprs, values), in_unusual_form(exprs)];
    exprs.or(&options)
}

/// The texts without a point or an exponent that stand for one of `values`.
pub fn integers_among(exprs: &mut Exprs, mut values: Vec<Decimal>) -> Expr {
    values.retain(Decimal::is_integer);
    let Plain { words, mut integers, .. } = in_plain_form(exprs, &values);
    integers.push(exprs.words(words));
    exprs.or(&integers)
}

/// Numbers without an exponent, and without zeros at the end of a fraction.
#[derive(Default)]
struct Plain {
    words: Vec<String>,
    /// Those with too many zeros to write out.
    integers: Vec<Expr>,
    fractions: Vec<Expr>,
}

fn in_plain_form(exprs: &mut Exprs, values: &[Decimal]) -> Plain {
    /// More zeros than this are counted, and not written out.
    const FEW_ZEROS: i64 = 20;
    let zeros_of = |exprs: &mut Exprs, count: i64| {
        let count = count.min(i64::from(i32::MAX)) as u32;
        zeros(exprs, count, count)
    };
    let (mut words, mut integers, mut fractions) = (Vec::new(), Vec::new(), Vec::new());
    for value in values {
        let sign = value.sign();
        if value.is_zero() {
            words.extend(["0".to_owned(), "-0".to_owned()]);
        } else if value.exponent > FEW_ZEROS {
            let parts = [exprs.literal(&format!("{sign}{}", value.digits)), zeros_of(exprs, value.exponent)];
            integers.push(exprs.sequence(&parts));
        } else if value.magnitude() < -FEW_ZEROS {
            let start = exprs.literal(&format!("{sign}0."));
            let parts = [start, zeros_of(exprs, -value.magnitude()), exprs.literal(&value.digits)];
            fractions.push(exprs.sequence(&parts));
        } else {
            words.push(value.plain());
        }
    }
    Plain { words, integers, fractions }
}

fn in_normal_form(exprs: &mut Exprs, values: &[Decimal]) -> Expr {
    let mut values: Vec<_> = values
        .iter()
        .filter(|value| !value.is_zero() && value.leading_power().abs() <= MAX_EXPONENT)
        .collect();
    values.sort_by_key(|value| value.leading_power());
    let groups = values.chunk_by(|a, b| a.leading_power() == b.leading_power()).map(|group| {
        let power = group[0].leading_power();
        let words = group.iter().map(|value| value.shifted(-power).plain()).collect();
        let parts =
            [padded_with_zeros(exprs, Plain { words, ..Plain::default() }), exponents(exprs, power, power)];
        exprs.sequence(&parts)
    });
    let options: Vec<_> = groups.collect();
    exprs.or(&options)
}

/// The numbers with an exponent that is too long, or whose mantissa is below 1 or from 10 on.
fn in_unusual_form(exprs: &mut Exprs) -> Expr {
    let wholes = [digit(exprs, b'0', b'0'), Digits::ANY.whole(exprs, 2, UNBOUNDED)];
    let odd_mantissa = [exprs.or(&wholes), Digits::ANY.fraction(exprs), any_exponent(exprs, 1)];
    let long_exponent = [Digits::ANY.all(exprs), any_exponent(exprs, EXPONENT_DIGITS + 1)];
    let options = [exprs.sequence(&odd_mantissa), exprs.sequence(&long_exponent)];
    let size = exprs.or(&options);
    signed(exprs, size)
}

/// Each number with any further places that are zero.
fn padded_with_zeros(exprs: &mut Exprs, Plain { words, integers, fractions }: Plain) -> Expr {
    let (with_point, without): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| word.contains('.'));
    let only_zeros = zeros(exprs, 1, UNBOUNDED);
    let groups = [
        (without, integers, optional_fraction(exprs, only_zeros)),
        (with_point, fractions, zeros(exprs, 0, UNBOUNDED)),
    ];
    let options = groups.map(|(words, mut numbers, padding)| {
        numbers.push(exprs.words(words));
        let numbers = exprs.or(&numbers);
        exprs.concat(numbers, padding)
    });
    exprs.or(&options)
}
