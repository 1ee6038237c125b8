//! Rules with a parameter of 64 bits, which calls change and alternatives test.
//!
//! ```text
//! start:   both::0
//! both::_: ""                    %if is_ones([0:2])
//!        | "a" both::set_bit(0)  %if bit_clear(0)
//!        | "b" both::set_bit(1)  %if bit_clear(1)
//! ```
//!
//! Such a rule is written out once for each value that it is called with.

use std::cmp::Ordering;

use super::Extension;
use crate::lark::parse::{Parser, is_in_name};
use crate::lark::syntax::{Item, ItemId, Name};
use crate::source::Fault;

/// Some neighbouring bits of the parameter, as a mask that is not zero.
#[derive(Clone, Copy)]
pub struct Field(u64);

impl Field {
    fn of(self, parameter: u64) -> u64 {
        (parameter & self.0) >> self.0.trailing_zeros()
    }

    fn lowest_bit(self) -> u64 {
        1 << self.0.trailing_zeros()
    }
}

/// The parameter of a call, from that of its caller.
#[derive(Clone, Copy)]
pub enum Update {
    Bits { kept: u64, set: u64 },
    Increase(Field),
    Decrease(Field),
}

impl Update {
    pub fn apply(self, parameter: u64) -> u64 {
        match self {
            Self::Bits { kept, set } => parameter & kept | set,
            Self::Increase(field) if parameter & field.0 != field.0 => parameter + field.lowest_bit(),
            Self::Decrease(field) if parameter & field.0 != 0 => parameter - field.lowest_bit(),
            Self::Increase(_) | Self::Decrease(_) => parameter,
        }
    }
}

/// One part of a condition, which lists them with each operator after its operands.
pub enum Test {
    True,
    Compare { field: Field, counts_bits: bool, is_met: fn(Ordering) -> bool, value: u64 },
    And,
    Or,
    Not,
}

pub fn holds(condition: &[Test], parameter: u64) -> bool {
    let mut results = Vec::new();
    for test in condition {
        let mut operand = || results.pop() == Some(true);
        let result = match *test {
            Test::True => true,
            Test::Compare { field, counts_bits, is_met, value } => {
                let own = field.of(parameter);
                is_met(if counts_bits { own.count_ones().into() } else { own }.cmp(&value))
            }
            Test::And => operand() & operand(),
            Test::Or => operand() | operand(),
            Test::Not => !operand(),
        };
        results.push(result);
    }
    results == [true]
}

impl<'a> Parser<'a, '_> {
    fn eat_double_colon(&mut self) -> bool {
        let rest = self.cursor.rest();
        rest.starts_with("::") && !rest.starts_with("::=") && self.eat_extension("::").is_some()
    }

    /// The `::_` that may follow the name in the definition of `rule`.
    pub(super) fn parameter(&mut self, rule: Name) -> Result<(), Fault> {
        if !self.eat_double_colon() {
            return Ok(());
        }
        if rule.is_terminal() {
            return Fault::at(rule.place(), "only a rule takes a parameter; write its name in lower case");
        }
        self.extras().parametric.insert(rule.at);
        self.expect("_")
    }

    /// `call`, with the argument that may follow its name.
    pub fn with_argument(&mut self, call: ItemId) -> Result<ItemId, Fault> {
        let start = self.cursor.at;
        if !self.eat_double_colon() {
            return Ok(call);
        }
        let update = self.update()?;
        self.add(Item::Extension(Extension::Argument(call, update), start..self.cursor.at))
    }

    /// `option`, with the `%if` that may follow it.
    pub fn with_condition(&mut self, option: ItemId) -> Result<ItemId, Fault> {
        let Some(place) = self.eat_extension("%if") else { return Ok(option) };
        let mut condition = Vec::new();
        self.condition(&mut condition)?;
        self.add(Item::Extension(Extension::Condition(option, condition), place))
    }

    fn update(&mut self) -> Result<Update, Fault> {
        if self.peek().is_some_and(|first| first.is_ascii_digit()) {
            return Ok(Update::Bits { kept: 0, set: self.bits()? });
        }
        let (name, all) = (self.name()?, u64::MAX);
        Ok(match name.text {
            "_" => Update::Bits { kept: all, set: 0 },
            "set_bit" => Update::Bits { kept: all, set: self.arguments(Self::bit)?.0 },
            "clear_bit" => Update::Bits { kept: !self.arguments(Self::bit)?.0, set: 0 },
            "bit_or" => Update::Bits { kept: all, set: self.arguments(Self::bits)? },
            "bit_and" => Update::Bits { kept: self.arguments(Self::bits)?, set: 0 },
            "incr" => Update::Increase(self.arguments(Self::field)?),
            "decr" => Update::Decrease(self.arguments(Self::field)?),
            other => return Fault::at(name.place(), format!("`{other}` is no function of a parameter")),
        })
    }

    fn condition(&mut self, tests: &mut Vec<Test>) -> Result<(), Fault> {
        self.builder.exprs.work.charge(8)?;
        let name = self.name()?;
        let equals =
            |field, value| Test::Compare { field, counts_bits: false, is_met: Ordering::is_eq, value };
        let test = match name.text {
            "true" if self.eat("(") => self.expect(")").map(|()| Test::True)?,
            "true" => Test::True,
            "not" => self.arguments(|parser| parser.condition(tests)).map(|()| Test::Not)?,
            "and" | "or" => self.arguments(|parser| {
                parser.condition(tests)?;
                parser.expect(",")?;
                parser.condition(tests).map(|()| if name.text == "and" { Test::And } else { Test::Or })
            })?,
            "bit_clear" => equals(self.arguments(Self::bit)?, 0),
            "bit_set" => equals(self.arguments(Self::bit)?, 1),
            "is_zeros" => equals(self.arguments(Self::field)?, 0),
            "is_ones" => self.arguments(Self::field).map(|field| equals(field, field.of(u64::MAX)))?,
            _ => self.comparison(name)?,
        };
        tests.push(test);
        Ok(())
    }

    fn comparison(&mut self, name: Name) -> Result<Test, Fault> {
        let of_count = name.text.strip_prefix("bit_count_");
        let is_met = match of_count.unwrap_or(name.text) {
            "eq" => Ordering::is_eq,
            "ne" => Ordering::is_ne,
            "lt" => Ordering::is_lt,
            "le" => Ordering::is_le,
            "gt" => Ordering::is_gt,
            "ge" => Ordering::is_ge,
            _ => return Fault::at(name.place(), format!("`{}` is no condition on a parameter", name.text)),
        };
        self.arguments(|parser| {
            let field = parser.field()?;
            parser.expect(",")?;
            Ok(Test::Compare { field, counts_bits: of_count.is_some(), is_met, value: parser.bits()? })
        })
    }

    fn arguments<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.expect("(")?;
        self.nested(|parser| {
            let value = inside(parser)?;
            parser.expect(")").map(|()| value)
        })
    }

    fn bits(&mut self) -> Result<u64, Fault> {
        self.peek();
        let (start, digits) = (self.cursor.at, self.cursor.take_while(is_in_name));
        let value =
            digits.strip_prefix("0x").map_or(digits.parse(), |digits| u64::from_str_radix(digits, 16));
        value.or_else(|_| self.cursor.fault(start, "expected a number of at most 64 bits"))
    }

    fn bit(&mut self) -> Result<Field, Fault> {
        let start = self.cursor.at;
        let bit = 1_u64.checked_shl(self.number()?);
        bit.map_or_else(
            || self.cursor.fault(start, "the bits of a parameter are 0 to 63"),
            |bit| Ok(Field(bit)),
        )
    }

    fn field(&mut self) -> Result<Field, Fault> {
        if self.eat("_") {
            return Ok(Field(u64::MAX));
        }
        let start = self.cursor.at;
        self.expect("[")?;
        let low = self.number()?;
        self.expect(":")?;
        let limit = self.number()?;
        self.expect("]")?;
        if low >= limit || limit > u64::BITS {
            return self.cursor.fault(start, "expected at least one bit within `[0:64]`");
        }
        Ok(Field(u64::MAX >> (u64::BITS - (limit - low)) << low))
    }
}
