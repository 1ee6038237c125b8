//! `unevaluatedProperties` and `unevaluatedItems`, restated without annotations.
//!
//! Each subschema that applies in place covers some keys or items, on the condition that it and the
//! branches around it hold. Whatever no subschema covers must satisfy the keyword's value.

use maskwright_grammar::with_stack;

use super::keywords::{Draft, Keyword, Keywords};
use super::{Reader, Result};
use crate::json_schema::formula::{Formula, Kind, List, Shape};
use crate::json_schema::json::{Id, Value};
use crate::json_schema::patterns::Pattern;
use crate::json_schema::texts::Text;

/// What one subschema evaluates.
struct Cover {
    condition: Formula,
    names: Vec<Text>,
    patterns: Vec<Pattern>,
    all_keys: bool,
    first_items: u32,
    items_matching: Formula,
    all_items: bool,
}

#[derive(Default)]
struct Search {
    covers: Vec<Cover>,
    path: Vec<Id>,
}

impl Reader<'_> {
    pub(super) fn unevaluated_properties(&mut self, schema: Id, id: Id) -> Result<Formula> {
        let value = self.schema(id)?;
        let covers = self.covers(schema)?;
        let patterned: Vec<_> = covers.iter().filter(|cover| !cover.patterns.is_empty()).collect();
        let by_key = self.over_subsets(&patterned, &mut Vec::new(), &mut |reader, active| {
            reader.uncovered_keys(&covers, active, value)
        })?;
        Ok(self.unless_covered(by_key, covers.iter().filter(|cover| cover.all_keys)))
    }

    pub(super) fn unevaluated_items(&mut self, schema: Id, id: Id) -> Result<Formula> {
        let value = self.schema(id)?;
        let covers = self.covers(schema)?;
        let partial: Vec<_> = covers
            .iter()
            .filter(|cover| cover.first_items > 0 || cover.items_matching != Formula::FALSE)
            .collect();
        let by_item = self.over_subsets(&partial, &mut Vec::new(), &mut |reader, active| {
            let options: List = active.iter().map(|cover| cover.items_matching).chain([value]).collect();
            let item = reader.formulas.or(&options);
            let from = active.iter().map(|cover| cover.first_items).max().unwrap_or(0);
            let items = reader.formulas.every_item(item, from);
            reader.formulas.of_kind(Kind::Array, items, Formula::TRUE)
        })?;
        Ok(self.unless_covered(by_item, covers.iter().filter(|cover| cover.all_items)))
    }

    fn unless_covered<'c>(&mut self, formula: Formula, covers: impl Iterator<Item = &'c Cover>) -> Formula {
        let options: List = covers.map(|cover| cover.condition).chain([formula]).collect();
        self.formulas.or(&options)
    }

    /// For some subset of `open` whose conditions hold, `case` holds of that subset and `active`.
    fn over_subsets<'c>(
        &mut self,
        open: &[&'c Cover],
        active: &mut Vec<&'c Cover>,
        case: &mut dyn FnMut(&mut Self, &[&Cover]) -> Formula,
    ) -> Result<Formula> {
        self.exprs.work.spend(64 + active.len());
        self.pay()?;
        let Some((&cover, others)) = open.split_first() else { return Ok(case(self, active)) };
        active.push(cover);
        let with = with_stack(|| self.over_subsets(others, active, case))?;
        active.pop();
        if cover.condition == Formula::TRUE {
            return Ok(with);
        }
        let without = with_stack(|| self.over_subsets(others, active, case))?;
        let with = self.formulas.and(&[cover.condition, with]);
        Ok(self.formulas.or(&[with, without]))
    }

    /// Each key matches a pattern of `active`, is named by a cover that holds, or has a fitting `value`.
    fn uncovered_keys(&mut self, covers: &[Cover], active: &[&Cover], value: Formula) -> Formula {
        let patterns: Vec<_> = active
            .iter()
            .flat_map(|cover| &cover.patterns)
            .map(|&pattern| (pattern, Formula::TRUE))
            .collect();
        let mut named: Vec<_> =
            covers.iter().flat_map(|cover| cover.names.iter().map(|&name| (name, cover.condition))).collect();
        named.sort_unstable();
        self.exprs.work.spend(named.len() * (1 + patterns.len()));
        let (mut properties, mut parts) = (Vec::new(), List::new());
        for group in named.chunk_by(|a, b| a.0 == b.0) {
            let name = group[0].0;
            properties.push((name, Formula::TRUE));
            let key = &self.formulas.texts[name];
            if !patterns.iter().any(|&(pattern, _)| self.formulas.patterns.matches(pattern, key, self.exprs))
            {
                let fits = self.formulas.property(name, value);
                let fits = self.formulas.of_kind(Kind::Object, fits, Formula::TRUE);
                let options: List = group.iter().map(|entry| entry.1).chain([fits]).collect();
                parts.push(self.formulas.or(&options));
            }
        }
        let shape = Shape {
            properties: self.formulas.properties.intern(&properties),
            patterns: self.formulas.pattern_properties.intern(&patterns),
            additional: value,
            names: Formula::TRUE,
            lists_keys: false,
            speaks_of_other_keys: true,
        };
        let members = self.formulas.members(shape);
        parts.push(self.formulas.of_kind(Kind::Object, members, Formula::TRUE));
        self.formulas.and(&parts)
    }

    fn covers(&mut self, schema: Id) -> Result<Vec<Cover>> {
        let mut search = Search::default();
        self.find_covers(schema, Formula::TRUE, &mut search)?;
        Ok(search.covers)
    }

    fn find_covers(&mut self, schema: Id, condition: Formula, search: &mut Search) -> Result<()> {
        self.exprs.work.spend(16 + search.path.len() / 16);
        self.pay()?;
        // A loop is refused once everything is read.
        if self.json.value(schema) != Value::Object || search.path.contains(&schema) {
            return Ok(());
        }
        let (draft, scope) = (self.draft, self.enter_scope(schema));
        self.draft = self.references.draft(schema);
        let keywords = self.keywords(schema);
        let cover = self.cover(&keywords, condition, search.path.is_empty())?;
        search.covers.push(cover);
        search.path.push(schema);
        for (branch, holds) in self.branches(schema, &keywords)? {
            let condition = self.formulas.and(&[condition, holds]);
            with_stack(|| self.find_covers(branch, condition, search))?;
        }
        search.path.pop();
        (self.draft, self.scope) = (draft, scope);
        Ok(())
    }

    /// The subschemas that apply in place, each with the condition on which it counts.
    fn branches(&mut self, schema: Id, keywords: &Keywords) -> Result<Vec<(Id, Formula)>> {
        let mut branches = Vec::new();
        for &(keyword, id) in &keywords.0 {
            let children = self.json.children(id);
            match keyword {
                Keyword::Ref | Keyword::DynamicRef | Keyword::RecursiveRef => {
                    branches.push((self.target(schema, keyword, id)?, Formula::TRUE));
                }
                Keyword::AllOf => branches.extend(children.map(|branch| (branch, Formula::TRUE))),
                Keyword::AnyOf | Keyword::OneOf => {
                    branches.extend(children.map(|branch| (branch, self.reference_to(branch))));
                }
                Keyword::Dependencies => {
                    branches
                        .extend(children.map(|branch| (branch, self.is_object_with(self.json.key(branch)))));
                }
                Keyword::If => {
                    let holds = self.reference_to(id);
                    branches.push((id, holds));
                    branches.extend(keywords.get(Keyword::Then).map(|branch| (branch, holds)));
                    branches.extend(keywords.get(Keyword::Else).map(|branch| (branch, !holds)));
                }
                _ => {}
            }
        }
        Ok(branches)
    }

    fn cover(&mut self, keywords: &Keywords, condition: Formula, is_outermost: bool) -> Result<Cover> {
        let json = self.json;
        let children = |keyword| keywords.get(keyword).into_iter().flat_map(|id| json.children(id));
        let has = |keyword| keywords.get(keyword).is_some();
        let is_old_tuple = keywords.get(Keyword::Items).is_some_and(|id| json.value(id) == Value::Array);
        let (tuple, others) = match is_old_tuple {
            true => (Keyword::Items, Keyword::AdditionalItems),
            false => (Keyword::PrefixItems, Keyword::Items),
        };
        let contains = keywords.get(Keyword::Contains).filter(|_| self.draft >= Draft::V2020);
        let patterns =
            children(Keyword::PatternProperties).map(|id| self.pattern(id, json.key(id), keywords));
        Ok(Cover {
            condition,
            patterns: patterns.collect::<Result<_>>()?,
            names: children(Keyword::Properties).map(|id| self.formulas.texts.intern(json.key(id))).collect(),
            all_keys: has(Keyword::AdditionalProperties)
                || (!is_outermost && has(Keyword::UnevaluatedProperties)),
            first_items: children(tuple).count() as u32,
            items_matching: contains.map_or(Formula::FALSE, |id| self.reference_to(id)),
            all_items: has(others) || (!is_outermost && has(Keyword::UnevaluatedItems)),
        })
    }
}
