//! The keywords that speak of one kind of value.

use super::keywords::{Keyword, Keywords};
use super::{Reader, Result};
use crate::Error;
use crate::json_schema::decimal::{Decimal, MAX_DIGITS};
use crate::json_schema::formats::Format;
use crate::json_schema::formula::{ByKind, Formula, Kind, List, Node, Shape};
use crate::json_schema::json::{Id, Value};
use crate::json_schema::patterns::Pattern;
use crate::json_schema::solve::{Multiples, STEP_DIGITS, STEP_PLACES};
use crate::regex::{Dialect, SearchPattern};

/// No text gets this long, so a maximum from here on is as good as none.
const HUGE_COUNT: u32 = i32::MAX as u32;

impl Reader<'_> {
    pub(super) fn assertions(&mut self, keywords: &Keywords) -> Result<Formula> {
        let mut parts = [Formula::TRUE; 6];
        let members = self.members(keywords)?;
        parts[Kind::Object as usize] = members;
        for &(keyword, id) in &keywords.0 {
            let by_kind = match keyword {
                Keyword::Type => self.types(id)?,
                Keyword::Enum => self.formulas.equal_to_any(self.json, self.items_of(id)?),
                Keyword::Const => self.formulas.equal_to_any(self.json, std::iter::once(id)),
                _ => {
                    if let Some((kind, formula)) = self.assertion(keyword, id, keywords)? {
                        parts[kind as usize] = self.formulas.and(&[parts[kind as usize], formula]);
                    }
                    continue;
                }
            };
            for (part, formula) in parts.iter_mut().zip(by_kind) {
                *part = self.formulas.and(&[*part, formula]);
            }
        }
        Ok(self.formulas.by_kind(parts))
    }

    fn assertion(
        &mut self,
        keyword: Keyword,
        id: Id,
        keywords: &Keywords,
    ) -> Result<Option<(Kind, Formula)>> {
        let is_set = |flag| keywords.get(flag).is_some_and(|id| self.json.value(id) == Value::Boolean(true));
        Ok(Some(match keyword {
            Keyword::Minimum => (Kind::Number, self.above(id, !is_set(Keyword::ExclusiveMinimum))?),
            Keyword::Maximum => (Kind::Number, !self.above(id, is_set(Keyword::ExclusiveMaximum))?),
            Keyword::ExclusiveMinimum | Keyword::ExclusiveMaximum
                if matches!(self.json.value(id), Value::Boolean(_)) =>
            {
                return Ok(None);
            }
            Keyword::ExclusiveMinimum => (Kind::Number, self.above(id, false)?),
            Keyword::ExclusiveMaximum => (Kind::Number, !self.above(id, true)?),
            Keyword::MultipleOf => (Kind::Number, self.multiple_of(id)?),
            Keyword::MinLength => (Kind::String, self.at_least(id, Formula::TRUE)?),
            Keyword::MaxLength => (Kind::String, self.at_most(id, Formula::TRUE)?),
            Keyword::Pattern => {
                let pattern = self.pattern(id, self.string(id)?, keywords)?;
                (Kind::String, self.formulas.atom(Node::Pattern(pattern)))
            }
            Keyword::Format => (Kind::String, self.format(id)?),
            Keyword::Numeral => {
                let number = self.schema(id)?;
                (Kind::String, self.formulas.atom(Node::Numeral(number)))
            }
            Keyword::MinItems => (Kind::Array, self.at_least(id, Formula::TRUE)?),
            Keyword::MaxItems => (Kind::Array, self.at_most(id, Formula::TRUE)?),
            Keyword::PrefixItems => (Kind::Array, self.tuple(id)?),
            Keyword::Items => (Kind::Array, self.items(id, keywords)?),
            Keyword::Contains => (Kind::Array, self.contains(id, keywords)?),
            Keyword::UniqueItems => match self.json.value(id) {
                Value::Boolean(true) => (Kind::Array, self.formulas.atom(Node::Unique)),
                Value::Boolean(false) => return Ok(None),
                _ => return Err(self.expected(id, "true or false")),
            },
            Keyword::MinProperties => (Kind::Object, self.at_least(id, Formula::TRUE)?),
            Keyword::MaxProperties => (Kind::Object, self.at_most(id, Formula::TRUE)?),
            Keyword::Required => (Kind::Object, self.required(id)?),
            _ => return Ok(None),
        }))
    }

    fn types(&mut self, id: Id) -> Result<ByKind> {
        let mut parts = [Formula::FALSE; 6];
        let single = (self.json.value(id) != Value::Array).then_some(id);
        for name in single.into_iter().chain(self.json.children(id)) {
            let (kind, formula) = match self.json.string(name) {
                Some("null") => (Kind::Null, Formula::TRUE),
                Some("boolean") => (Kind::Boolean, Formula::TRUE),
                Some("integer") => (Kind::Number, self.formulas.atom(Node::Integer)),
                Some("number") => (Kind::Number, Formula::TRUE),
                Some("string") => (Kind::String, Formula::TRUE),
                Some("array") => (Kind::Array, Formula::TRUE),
                Some("object") => (Kind::Object, Formula::TRUE),
                _ => {
                    return Err(
                        self.expected(name, "null, boolean, integer, number, string, array or object")
                    );
                }
            };
            if parts[kind as usize] != Formula::TRUE {
                parts[kind as usize] = formula;
            }
        }
        Ok(parts)
    }

    fn decimal(&self, id: Id) -> Result<Decimal> {
        let Value::Number(text) = self.json.value(id) else { return Err(self.expected(id, "a number")) };
        let value = Decimal::parse(text);
        if !value.is_moderate() {
            return Err(
                self.error(id, &format!("numbers of more than {MAX_DIGITS} digits are not supported"))
            );
        }
        Ok(value)
    }

    fn above(&mut self, id: Id, or_equal: bool) -> Result<Formula> {
        let bound = self.formulas.number(&self.decimal(id)?);
        Ok(self.formulas.atom(Node::Above { bound, or_equal }))
    }

    fn multiple_of(&mut self, id: Id) -> Result<Formula> {
        let step = self.decimal(id)?;
        if step.negative || step.is_zero() {
            return Err(self.expected(id, "a number above zero"));
        }
        if !Multiples::supports(&step) {
            let size = format!("{STEP_DIGITS} digits, or {STEP_PLACES} places");
            return Err(self.error(id, &format!("a multipleOf of more than {size}, is not supported")));
        }
        let step = self.formulas.number(&step);
        Ok(self.formulas.atom(Node::MultipleOf(step)))
    }

    fn count(&self, id: Id) -> Result<u32> {
        if let Value::Number(text) = self.json.value(id)
            && let Ok(count) = text.parse::<f64>()
            && count >= 0.0
            && count == count.trunc()
        {
            return Ok((count as u32).min(HUGE_COUNT));
        }
        Err(self.expected(id, "a whole number, zero or more"))
    }

    /// At least as many items as `id` says satisfy `item`. With `TRUE`, this counts members or characters too.
    fn at_least(&mut self, id: Id, item: Formula) -> Result<Formula> {
        Ok(self.formulas.contains(item, 0, self.count(id)?))
    }

    fn at_most(&mut self, id: Id, item: Formula) -> Result<Formula> {
        Ok(match self.count(id)? {
            HUGE_COUNT => Formula::TRUE,
            count => !self.formulas.contains(item, 0, count + 1),
        })
    }

    fn format(&mut self, id: Id) -> Result<Formula> {
        let name = self.string(id)?;
        if let Some(format) = Format::named(name) {
            return Ok(self.formulas.atom(Node::Format(format)));
        }
        self.warn(id, format!("the format \"{name:.80}\" is unknown, so it is not enforced"));
        Ok(Formula::TRUE)
    }

    fn tuple(&mut self, array: Id) -> Result<Formula> {
        let items = self.schemas(array)?;
        Ok(self.formulas.tuple(&items))
    }

    fn items(&mut self, id: Id, keywords: &Keywords) -> Result<Formula> {
        let (tuple, listed, others) = match self.json.value(id) {
            Value::Array => (self.tuple(id)?, Some(id), keywords.get(Keyword::AdditionalItems)),
            _ => (Formula::TRUE, keywords.get(Keyword::PrefixItems), Some(id)),
        };
        let from = listed.map_or(0, |array| self.json.children(array).count());
        let item = self.schema_or_true(others)?;
        let others = self.formulas.every_item(item, from as u32);
        Ok(self.formulas.and(&[tuple, others]))
    }

    fn contains(&mut self, id: Id, keywords: &Keywords) -> Result<Formula> {
        let item = self.schema(id)?;
        let enough = match keywords.get(Keyword::MinContains) {
            Some(min) => self.at_least(min, item)?,
            None => self.formulas.contains(item, 0, 1),
        };
        let few =
            keywords.get(Keyword::MaxContains).map_or(Ok(Formula::TRUE), |max| self.at_most(max, item))?;
        Ok(self.formulas.and(&[enough, few]))
    }

    pub(super) fn required(&mut self, array: Id) -> Result<Formula> {
        if matches!(self.json.value(array), Value::Boolean(_)) {
            return Err(self.expected(array, "a list of keys, in the schema of the object that has them"));
        }
        let mut parts = List::new();
        for id in self.items_of(array)? {
            let name = self.formulas.texts.intern(self.string(id)?);
            parts.push(self.formulas.has(name));
        }
        Ok(self.formulas.and(&parts))
    }

    fn members(&mut self, keywords: &Keywords) -> Result<Formula> {
        let [listed, patterned, additional, names] = [
            Keyword::Properties,
            Keyword::PatternProperties,
            Keyword::AdditionalProperties,
            Keyword::PropertyNames,
        ]
        .map(|keyword| keywords.get(keyword));
        if listed.or(patterned).or(additional).or(names).is_none() {
            return Ok(Formula::TRUE);
        }
        let (mut properties, mut patterns) = (Vec::new(), Vec::new());
        if let Some(map) = listed {
            for id in self.members_of(map)? {
                properties.push((self.formulas.texts.intern(self.json.key(id)), self.schema(id)?));
            }
        }
        if let Some(map) = patterned {
            for id in self.members_of(map)? {
                patterns.push((self.pattern(id, self.json.key(id), keywords)?, self.schema(id)?));
            }
        }
        let shape = Shape {
            properties: self.formulas.properties.intern(&properties),
            patterns: self.formulas.pattern_properties.intern(&patterns),
            additional: self.schema_or_true(additional)?,
            names: self.schema_or_true(names)?,
            lists_keys: listed.is_some(),
            speaks_of_other_keys: additional.is_some(),
        };
        self.property_lists.extend(listed.map(|list| (shape.properties, list)));
        Ok(self.formulas.members(shape))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn pattern(&mut self, id: Id, source: &'a str, beside: &Keywords) -> Result<Pattern> {
        let dialect = beside.get(Keyword::Dialect).map_or(Ok(Dialect::Ecma), |id| self.dialect(id))?;
        if let Some(&known) = self.patterns.get(&(source, dialect)) {
            return Ok(known);
        }
        let parsed = SearchPattern::parse_in(source, dialect, self.limits, &mut self.exprs.work);
        let parsed = parsed.map_err(|error| match error {
            Error::Grammar(problem) => self.error(id, &problem.message),
            limit => limit,
        })?;
        let pattern = self.formulas.patterns.add(parsed);
        self.patterns.insert((source, dialect), pattern);
        Ok(pattern)
    }

    fn dialect(&self, id: Id) -> Result<Dialect> {
        match self.json.string(id) {
            Some("python") => Ok(Dialect::Python),
            Some("rust") => Ok(Dialect::Rust),
            _ => Err(self.expected(id, "\"python\" or \"rust\"")),
        }
    }
}
