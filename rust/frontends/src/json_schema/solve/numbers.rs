//! Sets of numbers as expressions over their spellings. Only [`any_number`] writes an exponent.

use std::cmp::Ordering;

use maskwright_grammar::{CharSet, Expr, Exprs, UNBOUNDED};

use super::Multiples;
use crate::json_schema::decimal::Decimal;

/// One digit from `lo` to `hi`, which are ASCII.
fn digit(exprs: &mut Exprs, lo: u8, hi: u8) -> Expr {
    exprs.class(&CharSet::new([(u32::from(lo), u32::from(hi))]))
}

fn digits(exprs: &mut Exprs, min: u32, max: u32) -> Expr {
    let any = digit(exprs, b'0', b'9');
    exprs.repeat(any, min, max)
}

fn zeros(exprs: &mut Exprs, min: u32, max: u32) -> Expr {
    let zero = digit(exprs, b'0', b'0');
    exprs.repeat(zero, min, max)
}

/// A whole part that has from `min` to `max` digits.
fn whole(exprs: &mut Exprs, min: u32, max: u32) -> Expr {
    if min > max {
        return Expr::NOTHING;
    }
    let first = digit(exprs, b'1', b'9');
    let others = digits(exprs, min - 1, if max == UNBOUNDED { max } else { max - 1 });
    let options =
        [exprs.concat(first, others), if min == 1 { digit(exprs, b'0', b'0') } else { Expr::NOTHING }];
    exprs.or(&options)
}

fn after_point(exprs: &mut Exprs, places: Expr) -> Expr {
    let point = exprs.one_of(".");
    exprs.concat(point, places)
}

fn optional_fraction(exprs: &mut Exprs, places: Expr) -> Expr {
    let fraction = after_point(exprs, places);
    exprs.optional(fraction)
}

fn any_fraction(exprs: &mut Exprs) -> Expr {
    let places = digits(exprs, 1, UNBOUNDED);
    optional_fraction(exprs, places)
}

/// Places that are not all zero.
fn significant_places(exprs: &mut Exprs) -> Expr {
    let parts = [zeros(exprs, 0, UNBOUNDED), digit(exprs, b'1', b'9'), digits(exprs, 0, UNBOUNDED)];
    exprs.sequence(&parts)
}

/// An integer, and then `tail`.
fn signed(exprs: &mut Exprs, tail: Expr) -> Expr {
    let minus = exprs.one_of("-");
    let parts = [exprs.optional(minus), whole(exprs, 1, UNBOUNDED), tail];
    exprs.sequence(&parts)
}

pub fn integer(exprs: &mut Exprs) -> Expr {
    signed(exprs, Expr::EMPTY)
}

pub fn plain_number(exprs: &mut Exprs) -> Expr {
    let fraction = any_fraction(exprs);
    signed(exprs, fraction)
}

fn exponent(exprs: &mut Exprs) -> Expr {
    let sign = exprs.one_of("+-");
    let parts = [exprs.one_of("eE"), exprs.optional(sign), digits(exprs, 1, UNBOUNDED)];
    exprs.sequence(&parts)
}

pub fn any_number(exprs: &mut Exprs) -> Expr {
    let exponent = exponent(exprs);
    let parts = [any_fraction(exprs), exprs.optional(exponent)];
    let tail = exprs.sequence(&parts);
    signed(exprs, tail)
}

/// Numbers that are no integers. `1.0` is left out here and in [`integer`], since drafts disagree on it.
pub fn fractional(exprs: &mut Exprs) -> Expr {
    let places = significant_places(exprs);
    let fraction = after_point(exprs, places);
    signed(exprs, fraction)
}

/// One spelling of each number.
pub fn canonical(exprs: &mut Exprs) -> Expr {
    let parts = [digits(exprs, 0, UNBOUNDED), digit(exprs, b'1', b'9')];
    let places = exprs.sequence(&parts);
    let fraction = optional_fraction(exprs, places);
    let (numbers, minus_zero) = (signed(exprs, fraction), exprs.literal("-0"));
    exprs.without(numbers, minus_zero)
}

/// The multiples of `step`, or else the numbers that are none.
pub fn multiples(exprs: &mut Exprs, step: &Decimal, wanted: bool) -> Expr {
    let multiples = match Multiples::of(step) {
        _ if step.digits == "1" && step.exponent <= 0 => {
            let free = digits(exprs, 1, step.exponent.unsigned_abs() as u32);
            let (padding, only_zeros) = (zeros(exprs, 0, UNBOUNDED), zeros(exprs, 1, UNBOUNDED));
            let places = if step.is_integer() { only_zeros } else { exprs.concat(free, padding) };
            let fraction = optional_fraction(exprs, places);
            signed(exprs, fraction)
        }
        Some(automaton) => exprs.automaton(Box::new(automaton), Multiples::START),
        None => Expr::NOTHING,
    };
    let parts = [plain_number(exprs), if wanted { multiples } else { exprs.not(multiples) }];
    exprs.and(&parts)
}

/// Every text that stands for one of `values`, and every text with an exponent, since it might.
pub fn equal_to_any(exprs: &mut Exprs, values: &[Decimal]) -> Expr {
    let (mut integers, mut fractions, mut options) = (Vec::new(), Vec::new(), Vec::new());
    let zeros_of = |exprs: &mut Exprs, count: i64| {
        let count = count.min(i64::from(i32::MAX)) as u32;
        zeros(exprs, count, count)
    };
    let (mut long_integers, mut long_fractions) = (Vec::new(), Vec::new());
    for value in values {
        let sign = value.sign();
        if value.is_zero() {
            integers.extend(["0".to_owned(), "-0".to_owned()]);
        } else if value.exponent > 20 {
            let parts = [exprs.literal(&format!("{sign}{}", value.digits)), zeros_of(exprs, value.exponent)];
            long_integers.push(exprs.sequence(&parts));
        } else if value.magnitude() < -20 {
            let start = exprs.literal(&format!("{sign}0."));
            let parts = [start, zeros_of(exprs, -value.magnitude()), exprs.literal(&value.digits)];
            long_fractions.push(exprs.sequence(&parts));
        } else {
            match value.whole_and_fraction() {
                (whole, _) if value.is_integer() => integers.push(format!("{sign}{whole}")),
                (whole, fraction) => fractions.push(format!("{sign}{whole}.{fraction}")),
            }
        }
    }
    let only_zeros = zeros(exprs, 1, UNBOUNDED);
    let paddings = [optional_fraction(exprs, only_zeros), zeros(exprs, 0, UNBOUNDED)];
    for ((short, mut long), padding) in
        [(integers, long_integers), (fractions, long_fractions)].into_iter().zip(paddings)
    {
        long.push(exprs.words(short));
        let shortest = exprs.or(&long);
        options.push(exprs.concat(shortest, padding));
    }
    let parts = [plain_number(exprs), exponent(exprs)];
    options.push(exprs.sequence(&parts));
    exprs.or(&options)
}

/// What may follow the whole part. Bounded integers have a greatest length, which cuts searches short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Places {
    None,
    Any,
}

impl Places {
    fn fraction(self, exprs: &mut Exprs) -> Expr {
        if self == Self::Any { any_fraction(exprs) } else { Expr::EMPTY }
    }
}

/// The numbers whose order against `bound` is `wanted`.
pub fn compared(
    exprs: &mut Exprs,
    bound: &Decimal,
    allowed: Places,
    wanted: &dyn Fn(Ordering) -> bool,
) -> Expr {
    let parts = [whole(exprs, 1, UNBOUNDED), allowed.fraction(exprs)];
    let any_size = exprs.sequence(&parts);
    let all_if = |order| if wanted(order) { any_size } else { Expr::NOTHING };
    let unsigned =
        if bound.negative { all_if(Ordering::Greater) } else { by_size(exprs, bound, allowed, wanted) };
    // Where zero is the least number, a minus could only lead to "-0", so it is not offered.
    let after_minus = if bound.negative || (bound.is_zero() && wanted(Ordering::Less)) {
        by_size(exprs, bound, allowed, &|order| wanted(order.reverse()))
    } else {
        all_if(Ordering::Less)
    };
    let minus = exprs.one_of("-");
    let negative = exprs.concat(minus, after_minus);
    exprs.or(&[unsigned, negative])
}

/// The same for numbers without a sign, against the size of `bound`.
fn by_size(exprs: &mut Exprs, bound: &Decimal, allowed: Places, wanted: &dyn Fn(Ordering) -> bool) -> Expr {
    let keep = |order, expr| if wanted(order) { expr } else { Expr::NOTHING };
    // A digit other than the bound's decides the order, whatever `tail` follows.
    let choose = |exprs: &mut Exprs, lowest: u8, own: u8, if_same: Expr, tail: Expr| {
        let differing = [
            keep(Ordering::Less, digit(exprs, lowest, own - 1)),
            keep(Ordering::Greater, digit(exprs, own + 1, b'9')),
        ];
        let (differing, same) = (exprs.or(&differing), digit(exprs, own, own));
        let options = [exprs.concat(differing, tail), exprs.concat(same, if_same)];
        exprs.or(&options)
    };
    let (whole_digits, places) = bound.whole_and_fraction();
    exprs.work.spend(16 * (whole_digits.len() + places.len()));
    let padding = zeros(exprs, u32::from(places.is_empty()), UNBOUNDED);
    let past_the_bound = [keep(Ordering::Equal, padding), keep(Ordering::Greater, significant_places(exprs))];
    let mut rest = exprs.or(&past_the_bound);
    let any_places = digits(exprs, 0, UNBOUNDED);
    for (index, own) in places.bytes().enumerate().rev() {
        let going_on = choose(exprs, b'0', own, rest, any_places);
        rest =
            exprs.or(&[going_on, if index > 0 { keep(Ordering::Less, Expr::EMPTY) } else { Expr::NOTHING }]);
    }
    let without_fraction = if places.is_empty() { Ordering::Equal } else { Ordering::Less };
    let with_fraction = if allowed == Places::Any { after_point(exprs, rest) } else { Expr::NOTHING };
    let options = [with_fraction, keep(without_fraction, Expr::EMPTY)];
    rest = exprs.or(&options);
    let (fraction, length) = (allowed.fraction(exprs), whole_digits.len() as u32);
    for (left, own) in (0..).zip(whole_digits.bytes().rev()) {
        let free = digits(exprs, left, left);
        let tail = exprs.concat(free, fraction);
        rest = choose(exprs, if left + 1 == length && length > 1 { b'1' } else { b'0' }, own, rest, tail);
    }
    let other_lengths = [
        keep(Ordering::Less, whole(exprs, 1, length - 1)),
        keep(Ordering::Greater, whole(exprs, length + 1, UNBOUNDED)),
    ];
    let other_lengths = exprs.or(&other_lengths);
    let other_lengths = exprs.concat(other_lengths, fraction);
    exprs.or(&[other_lengths, rest])
}
