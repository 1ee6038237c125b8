//! Finds the part of a schema that makes it match nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Reader;
use super::keywords::{Keyword, Keywords};
use crate::Error;
use crate::json_schema::json::{Id, Value};
use crate::json_schema::solve::{Solver, SolverCache};

impl Reader<'_> {
    /// Descends from `schema`, which matches nothing, as long as a part that it needs matches nothing too.
    pub(super) fn blame(&mut self, mut schema: Id, cache: &mut SolverCache) -> Error {
        let formula_of: FxHashMap<_, _> = self.formula_of.iter().copied().collect();
        let mut visited = FxHashSet::default();
        loop {
            if !visited.insert(schema) {
                return self.error(
                    schema,
                    "the schema matches nothing: through $ref, it requires itself without end",
                );
            }
            self.move_to(schema, 0);
            let keywords = self.keywords(schema);
            let needed = self.needed_parts(schema, &keywords);
            let mut solver = Solver::new(self.formulas, cache, self.exprs);
            let is_empty = |part: &Id| formula_of.get(part).is_some_and(|&part| !solver.is_satisfiable(part));
            match needed.into_iter().find(is_empty) {
                Some(part) => schema = part,
                None => return self.error(schema, &self.explain(&keywords)),
            }
        }
    }

    fn needed_parts(&self, schema: Id, keywords: &Keywords) -> Vec<Id> {
        let json = self.json;
        let children = |keyword| keywords.get(keyword).into_iter().flat_map(|id| json.children(id));
        let mut parts: Vec<_> = children(Keyword::AllOf).collect();
        parts.extend(keywords.get(Keyword::Ref).and_then(|id| self.target(schema, Keyword::Ref, id).ok()));
        if let Some(properties) = keywords.get(Keyword::Properties) {
            parts.extend(
                children(Keyword::Required).filter_map(|name| json.get(properties, json.string(name)?)),
            );
        }
        if keywords.get(Keyword::MinItems).is_some_and(|id| json.value(id) != Value::Number("0")) {
            parts.extend(children(Keyword::PrefixItems).next().or(keywords.get(Keyword::Items)));
        }
        parts
    }

    fn explain(&self, keywords: &Keywords) -> String {
        let names: Vec<_> = keywords.0.iter().map(|&(_, id)| self.json.key(id)).collect();
        match names[..] {
            [] => "the schema matches nothing: it is false".into(),
            [only] => format!("the schema matches nothing: no value satisfies its {only}"),
            [ref others @ .., last] => {
                format!(
                    "the schema matches nothing: no value satisfies its {} and {last} together",
                    others.join(", ")
                )
            }
        }
    }
}
