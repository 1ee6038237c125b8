//! The numbers on one side of a bound, as an expression that compares them with it digit by digit.

use std::cmp::Ordering;

use maskwright_grammar::{Expr, Exprs, UNBOUNDED};

use super::numbers::{Digits, after_point, digit, digits, zeros};
use crate::json_schema::decimal::Decimal;

/// The numbers without sign or exponent whose order against `bound`, which is not negative, is `wanted`.
pub fn compared(exprs: &mut Exprs, bound: &Decimal, form: Digits, wanted: &dyn Fn(Ordering) -> bool) -> Expr {
    debug_assert!(!bound.negative);
    let mut comparison = Comparison { exprs, form, wanted };
    let (whole, places) = bound.whole_and_fraction();
    let length = whole.len() as u32;
    let same_length = if length <= form.max_whole {
        let fractions = comparison.fractions(&places);
        comparison.wholes(&whole, fractions)
    } else {
        Expr::NOTHING
    };
    let other_lengths = [(Ordering::Less, 1, length - 1), (Ordering::Greater, length + 1, UNBOUNDED)]
        .map(|(order, min, max)| if wanted(order) { form.whole(exprs, min, max) } else { Expr::NOTHING });
    let other_lengths = [exprs.or(&other_lengths), form.fraction(exprs)];
    let options = [exprs.sequence(&other_lengths), same_length];
    exprs.or(&options)
}

/// Builds from right to left: at each digit of the bound, what may follow if all before it was equal.
struct Comparison<'a> {
    exprs: &'a mut Exprs,
    form: Digits,
    wanted: &'a dyn Fn(Ordering) -> bool,
}

impl Comparison<'_> {
    fn if_wanted(&self, order: Ordering, expr: Expr) -> Expr {
        if (self.wanted)(order) { expr } else { Expr::NOTHING }
    }

    /// The bound's `own` digit and then `if_same`; or another from `lowest` on, which decides the order
    /// whatever `tail` follows.
    fn branch(&mut self, lowest: u8, own: u8, if_same: Expr, tail: Expr) -> Expr {
        self.exprs.work.spend(16);
        let (less, greater) = (digit(self.exprs, lowest, own - 1), digit(self.exprs, own + 1, b'9'));
        let differing = [self.if_wanted(Ordering::Less, less), self.if_wanted(Ordering::Greater, greater)];
        let (differing, same) = (self.exprs.or(&differing), digit(self.exprs, own, own));
        let options = [self.exprs.concat(differing, tail), self.exprs.concat(same, if_same)];
        self.exprs.or(&options)
    }

    /// What may follow a whole part that equals the bound's, where the bound has these `places`.
    fn fractions(&mut self, places: &str) -> Expr {
        let most = self.form.max_places;
        let without_fraction = if places.is_empty() { Ordering::Equal } else { Ordering::Less };
        let without_fraction = self.if_wanted(without_fraction, Expr::EMPTY);
        if most == 0 {
            return without_fraction;
        }
        let ending_early = self.if_wanted(Ordering::Less, Expr::EMPTY);
        let mut rest = if places.len() > most as usize {
            ending_early
        } else {
            let padding = zeros(self.exprs, u32::from(places.is_empty()), most);
            let more = self.form.significant_places(self.exprs);
            self.exprs
                .or(&[self.if_wanted(Ordering::Equal, padding), self.if_wanted(Ordering::Greater, more)])
        };
        let any_places = digits(self.exprs, 0, most);
        for (index, own) in places.bytes().enumerate().take(most as usize).rev() {
            let going_on = self.branch(b'0', own, rest, any_places);
            rest = self.exprs.or(&[going_on, if index > 0 { ending_early } else { Expr::NOTHING }]);
        }
        let with_fraction = after_point(self.exprs, rest);
        self.exprs.or(&[with_fraction, without_fraction])
    }

    /// The numbers whose whole part is as long as the bound's `whole`. An equal one is followed by `if_same`.
    fn wholes(&mut self, whole: &str, if_same: Expr) -> Expr {
        let fraction = self.form.fraction(self.exprs);
        let may_begin_with_zero = whole.len() == 1 && self.form.takes_zero;
        whole.bytes().enumerate().rev().fold(if_same, |rest, (index, own)| {
            let left = (whole.len() - index - 1) as u32;
            let free = digits(self.exprs, left, left);
            let tail = self.exprs.concat(free, fraction);
            self.branch(if index == 0 && !may_begin_with_zero { b'1' } else { b'0' }, own, rest, tail)
        })
    }
}
