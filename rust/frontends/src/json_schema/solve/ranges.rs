//! The numbers between two bounds that are multiples of a step, as an expression over their spellings.
//!
//! Without an exponent, a number is compared with each bound digit by digit. With one, it is taken in the normal
//! form, which has one digit before the point, so that the exponent alone nearly decides. From 0.025 to 300:
//!
//! | exponent | mantissa |
//! |---|---|
//! | -2 | from 2.5 |
//! | -1 to 1 | any |
//! | 2 | up to 3 |

use std::cmp::Ordering;

use maskwright_grammar::{Expr, Exprs, UNBOUNDED};
use smallvec::SmallVec;

use super::comparison::compared;
use super::multiples::Multiples;
use super::numbers::{self, Digits, MAX_EXPONENT};
use crate::json_schema::common::usual;
use crate::json_schema::decimal::Decimal;

/// Python refuses to read an `int` of more digits.
const INT_DIGITS: u32 = 4300;
/// A number of this many whole digits is a finite float, whatever they are.
const FLOAT_DIGITS: u32 = 308;
/// Far more than a float tells apart, and enough to write out a constant of physics. A model that is stuck in
/// `0.3333` is stopped here.
const FLOAT_PLACES: u32 = 50;
/// Any float can be written in this many significant digits.
const FLOAT_PRECISION: u32 = 17;

/// Which spellings of a number are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NumberStyle {
    pub form: Form,
    /// Whether the number must fit a Python `int` or `float`, and keep to its bounds as a float.
    pub is_bounded: bool,
}

/// Each takes the spellings of those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Form {
    Integer,
    WithFraction,
    #[default]
    WithExponent,
}

impl NumberStyle {
    fn digits(self) -> Digits {
        let (max_whole, max_places) = match (self.form, self.is_bounded) {
            (Form::Integer, false) => (UNBOUNDED, 0),
            (Form::Integer, true) => (INT_DIGITS, 0),
            (_, false) => (UNBOUNDED, UNBOUNDED),
            (_, true) => (FLOAT_DIGITS, FLOAT_PLACES),
        };
        Digits { takes_zero: true, max_whole, max_places }
    }

    /// The numbers that are no integers. `1.0` is left out here and among the integers: drafts disagree on it.
    pub fn non_integers(self, exprs: &mut Exprs) -> Expr {
        let digits = self.digits();
        let places = digits.significant_places(exprs);
        let plain = [digits.whole(exprs, 1, UNBOUNDED), numbers::after_point(exprs, places)];
        let small = [digits.mantissa().all(exprs), numbers::exponents(exprs, -i64::from(FLOAT_DIGITS), -1)];
        let options = [(Form::WithFraction, plain), (Form::WithExponent, small)]
            .map(|(needed, parts)| if self.form >= needed { exprs.sequence(&parts) } else { Expr::NOTHING });
        let size = exprs.or(&options);
        numbers::signed(exprs, size)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub value: Decimal,
    pub is_exclusive: bool,
}

impl Bound {
    fn inclusive(value: f64) -> Self {
        Self { value: Decimal::parse(&format!("{value:e}")), is_exclusive: false }
    }

    fn with_value(&self, value: Decimal) -> Self {
        Self { value, is_exclusive: self.is_exclusive }
    }

    /// Whether a number that has this `order` against it satisfies a bound whose numbers lie on its `inside`.
    fn admits(&self, order: Ordering, inside: Ordering) -> bool {
        order == inside || (order.is_eq() && !self.is_exclusive)
    }

    /// An exclusive bound, moved to the `next` float. Otherwise `0.99999999999999999` would pass for below 1.
    fn as_float(&self, next: fn(f64) -> f64) -> Self {
        let moved = self.value.to_string().parse().map(next).ok().filter(|moved: &f64| moved.is_finite());
        moved.filter(|_| self.is_exclusive).map_or_else(|| self.clone(), Self::inclusive)
    }
}

/// The default holds every number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub low: Option<Bound>,
    pub high: Option<Bound>,
    pub step: Option<Decimal>,
}

impl Range {
    pub fn raise_to(&mut self, low: Bound) {
        if self.low.as_ref().is_none_or(|own| own.admits(low.value.cmp(&own.value), Ordering::Greater)) {
            self.low = Some(low);
        }
    }

    pub fn lower_to(&mut self, high: Bound) {
        if self.high.as_ref().is_none_or(|own| own.admits(high.value.cmp(&own.value), Ordering::Less)) {
            self.high = Some(high);
        }
    }

    /// Keeps only the multiples of `step`. Says whether it could: two steps may have too long a common multiple.
    pub fn keep_multiples_of(&mut self, step: Decimal) -> bool {
        let common = match &self.step {
            Some(own) => Multiples::least_common(own, &step),
            None => Some(step),
        };
        common.map(|common| self.step = Some(common)).is_some()
    }

    pub fn spellings(mut self, exprs: &mut Exprs, style: NumberStyle) -> Expr {
        match (style.form, usual(exprs).filter(|_| !style.is_bounded && self == Self::default())) {
            (Form::Integer, Some(usual)) => return usual.integer,
            (Form::WithExponent, Some(usual)) => return usual.number,
            _ => {}
        }
        if style.is_bounded && style.form != Form::Integer {
            self.low = self.low.map(|low| low.as_float(f64::next_up));
            self.high = self.high.map(|high| high.as_float(f64::next_down));
        }
        // Where zero is the least number, a minus could only lead to "-0", so it is not offered.
        let has_negatives = self.low.as_ref().is_none_or(|low| low.value.negative);
        let negative = self.negated().sizes().filter(|_| has_negatives);
        let positive = self.sizes();
        let digits = style.digits();
        let unsigned = positive.as_ref().map_or(Expr::NOTHING, |sizes| sizes.unsigned(exprs, digits, style));
        if negative == positive {
            return numbers::signed(exprs, unsigned);
        }
        let after_minus = negative.map_or(Expr::NOTHING, |sizes| sizes.unsigned(exprs, digits, style));
        let minus = exprs.one_of("-");
        let with_minus = exprs.concat(minus, after_minus);
        exprs.or(&[unsigned, with_minus])
    }

    fn negated(&self) -> Self {
        let negated =
            |bound: &Option<Bound>| bound.as_ref().map(|bound| bound.with_value(bound.value.negated()));
        Self { low: negated(&self.high), high: negated(&self.low), step: self.step.clone() }
    }

    /// The part from zero on, if there is one. A low bound that all of it satisfies is dropped.
    fn sizes(mut self) -> Option<Self> {
        self.low = self.low.filter(|low| !low.admits(Decimal::ZERO.cmp(&low.value), Ordering::Greater));
        self.high.as_ref().is_none_or(|high| !high.value.negative).then_some(self)
    }

    fn unsigned(&self, exprs: &mut Exprs, digits: Digits, style: NumberStyle) -> Expr {
        let plain = self.plain(exprs, digits);
        if style.form < Form::WithExponent {
            return plain;
        }
        let is_free = *self == Self::default();
        if is_free && !style.is_bounded {
            let exponent = numbers::any_exponent(exprs, 1);
            let exponent = exprs.optional(exponent);
            return exprs.concat(plain, exponent);
        }
        let mut finite = self.clone();
        if style.is_bounded {
            finite.lower_to(Bound::inclusive(f64::MAX));
        }
        let (first, last) = finite.powers();
        // Where only the order of magnitude matters, forms such as `200e9` and `0.5e-3` are safe as well.
        let others = match (&self.high, &self.step) {
            (None, None) if is_free => {
                let mantissas = Digits { max_whole: FLOAT_PRECISION, ..digits }.all(exprs);
                [mantissas, numbers::exponents(exprs, first, last - i64::from(FLOAT_PRECISION))]
            }
            (None, None) => [near_normal(exprs, digits), numbers::exponents(exprs, first + 2, last - 3)],
            _ => [Expr::NOTHING; 2],
        };
        let options = [plain, finite.normal(exprs, digits.mantissa()), exprs.sequence(&others)];
        exprs.or(&options)
    }

    /// The spellings without sign or exponent.
    fn plain(&self, exprs: &mut Exprs, digits: Digits) -> Expr {
        let mut parts = SmallVec::<[Expr; 3]>::new();
        if let Some(step) = &self.step {
            if let Some(multiples) = Multiples::new(step, self.low.as_ref(), self.high.as_ref(), digits) {
                return multiples.into_expr(exprs);
            }
            // The bounds are too long for its arithmetic.
            parts.push(
                Multiples::new(step, None, None, digits).map_or(Expr::NOTHING, |all| all.into_expr(exprs)),
            );
        }
        for (bound, inside) in [(&self.low, Ordering::Greater), (&self.high, Ordering::Less)] {
            if let Some(bound) = bound {
                parts.push(compared(exprs, &bound.value, digits, &|order| bound.admits(order, inside)));
            }
        }
        if parts.is_empty() { digits.all(exprs) } else { exprs.and(&parts) }
    }

    /// The least and the greatest exponent that a number in the normal form can have.
    fn powers(&self) -> (i64, i64) {
        let floors = self.low.iter().map(|low| &low.value).chain(&self.step).filter(|floor| !floor.is_zero());
        let last = match &self.high {
            Some(high) if high.value.is_zero() => -MAX_EXPONENT - 1,
            Some(high) => high.value.leading_power().min(MAX_EXPONENT),
            None => MAX_EXPONENT,
        };
        (floors.map(Decimal::leading_power).fold(-MAX_EXPONENT, i64::max), last)
    }

    /// The spellings in the normal form. For one exponent, the mantissas are again a range.
    fn normal(&self, exprs: &mut Exprs, mut mantissa: Digits) -> Expr {
        // Whether a mantissa makes a multiple depends on the exponent, until that outweighs all its places.
        let mut independent_from = i64::MIN;
        if let Some(step) = &self.step {
            mantissa.max_places = FLOAT_PRECISION;
            independent_from = step.exponent + i64::from(FLOAT_PRECISION + Multiples::zeros_that_help(step));
        }
        let at = |bound: &Option<Bound>, power: i64| {
            let bound =
                bound.as_ref().filter(|it| !it.value.is_zero() && it.value.leading_power() == power)?;
            Some(bound.with_value(bound.value.shifted(-power)))
        };
        let ((mut power, last), mut options) = (self.powers(), SmallVec::<[Expr; 4]>::new());
        while power <= last {
            let step = self.step.as_ref().map(|step| step.shifted(-power));
            let mantissas = Self { low: at(&self.low, power), high: at(&self.high, power), step };
            let stands_alone =
                mantissas.low.is_some() || mantissas.high.is_some() || power < independent_from;
            let until = if stands_alone { power } else { last - i64::from(at(&self.high, last).is_some()) };
            let parts = [mantissas.plain(exprs, mantissa), numbers::exponents(exprs, power, until)];
            options.push(exprs.sequence(&parts));
            power = until + 1;
        }
        exprs.or(&options)
    }
}

/// The mantissas from 0.1 to below 1, and from 10 to below 1000.
fn near_normal(exprs: &mut Exprs, digits: Digits) -> Expr {
    let small = [
        exprs.literal("0."),
        numbers::digit(exprs, b'1', b'9'),
        numbers::digits(exprs, 0, digits.max_places),
    ];
    let large = [digits.whole(exprs, 2, 3), digits.fraction(exprs)];
    let options = [exprs.sequence(&small), exprs.sequence(&large)];
    exprs.or(&options)
}
