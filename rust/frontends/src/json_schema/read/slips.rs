//! Warns of slips that the specification lets pass. It ignores a key that it does not know, so a misspelt
//! keyword quietly allows everything.

use rustc_hash::FxHashSet;

use super::Reader;
use super::keywords::{KEYWORD_NAMES, Keyword, is_annotation};
use crate::json_schema::formula::{Formula, Kind};
use crate::json_schema::json::{Id, Json, Value};
use crate::json_schema::solve::{Solver, SolverCache};

/// Other libraries' names for keywords, in the form that [`simplified`] gives.
const SYNONYMS: [(&str, &str); 17] = [
    ("min", "minimum"),
    ("max", "maximum"),
    ("minvalue", "minimum"),
    ("maxvalue", "maximum"),
    ("ge", "minimum"),
    ("le", "maximum"),
    ("gt", "exclusiveMinimum"),
    ("lt", "exclusiveMaximum"),
    ("minlen", "minLength"),
    ("maxlen", "maxLength"),
    ("regex", "pattern"),
    ("regexp", "pattern"),
    ("choices", "enum"),
    ("unique", "uniqueItems"),
    ("property", "properties"),
    ("props", "properties"),
    ("fields", "properties"),
];
const TYPE_NAMES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

impl Reader<'_> {
    /// Goes through the schemas that were read.
    pub(super) fn warn_of_slips(&mut self, root: Id, cache: &mut SolverCache) {
        let mut schemas = self.formula_of.clone();
        schemas.sort_unstable();
        schemas.dedup_by_key(|entry| entry.0);
        for &(schema, formula) in &schemas {
            self.warn_of_unknown_keys(schema, schema == root);
            self.warn_of_nullable(schema, formula, cache);
        }
        self.warn_of_unused_definitions(root);
        self.warn_of_impossible_keys(&schemas, cache);
    }

    fn warn_of_unknown_keys(&mut self, schema: Id, is_root: bool) {
        let json = self.json;
        let is_unknown = |&id: &Id| Keyword::named(json.key(id)).is_none() && !is_annotation(json.key(id));
        // A root without keywords has been warned of as a whole.
        let mut may_list_fields = json.get(schema, "properties").is_none()
            && json.get_string(schema, "type").is_none_or(|name| name == "object")
            && !(is_root && json.children(schema).all(|id| Keyword::named(json.key(id)).is_none()));
        for id in json.children(schema).filter(is_unknown) {
            let key = json.key(id);
            if !self.exprs.work.spend(8 * KEYWORD_NAMES.len()) {
                return;
            }
            if let Some(keyword) = intended_keyword(json, schema, id) {
                self.warn(id, format!("\"{key:.80}\" is no keyword, so it has no effect; write {keyword}"));
            } else if may_list_fields && describes_a_field(json, id) {
                may_list_fields = false;
                let advice = "an object's keys go under \"properties\"";
                self.warn(id, format!("\"{key:.80}\" is no keyword, so it has no effect; {advice}"));
            }
        }
    }

    fn warn_of_nullable(&mut self, schema: Id, formula: Formula, cache: &mut SolverCache) {
        if let Some(id) = self.json.get(schema, "nullable")
            && self.json.value(id) == Value::Boolean(true)
            && Solver::new(self.formulas, cache, self.exprs).kinds(formula)[Kind::Null as usize]
                == Formula::FALSE
        {
            let message = "OpenAPI's nullable has no effect in JSON Schema, so null is not allowed here; \
                           write {\"anyOf\": [the schema, {\"type\": \"null\"}]}";
            self.warn(id, message.into());
        }
    }

    fn warn_of_unused_definitions(&mut self, root: Id) {
        let json = self.json;
        let definitions = ["$defs", "definitions"].into_iter().find_map(|name| json.get(root, name));
        let constrains = |id: Id| match Keyword::named(json.key(id)) {
            Some((Keyword::Type, _)) => json.string(id) != Some("object"),
            keyword => keyword.is_some(),
        };
        if let Some(first) = definitions.and_then(|definitions| json.children(definitions).next())
            && !json.children(root).any(constrains)
        {
            let pointer = json.pointer(first).1;
            let advice = format!("name one at the root, as in \"$ref\": \"#{pointer:.200}\"");
            self.warn(
                root,
                format!("the schema uses none of its definitions, so they have no effect; {advice}"),
            );
        }
    }

    /// A key may be impossible in itself, or only beside the other parts of an `allOf`. But a schema may well
    /// rule out keys of a definition that it refers to, so only those declared inside it count.
    fn warn_of_impossible_keys(&mut self, schemas: &[(Id, Formula)], cache: &mut SolverCache) {
        let json = self.json;
        // In the order of the text, so that the lists inside a schema are the first that follow it.
        let mut lists = self.property_lists.clone();
        lists.sort_unstable_by_key(|&(list, id)| (list.start, list.end, id));
        let mut warned_of = FxHashSet::default();
        for &(schema, formula) in schemas {
            let impossible = Solver::new(self.formulas, cache, self.exprs).impossible_keys(formula);
            // Once the work has run out, every key looks impossible.
            if self.exprs.work.is_exhausted() {
                return;
            }
            for (list, name) in impossible {
                let name = &self.formulas.texts[name];
                let first = lists
                    .partition_point(|&(it, id)| (it.start, it.end, id) < (list.start, list.end, schema));
                if let Some(&(_, place)) = lists.get(first).filter(|entry| entry.0 == list)
                    && std::iter::successors(Some(place), |&id| json.parent(id))
                        .find(|&id| id == schema || matches!(json.key(id), "$defs" | "definitions"))
                        == Some(schema)
                    && let Some(id) = json.get(place, name)
                    && !forbids_plainly(json, id)
                    && warned_of.insert(id)
                {
                    let advice = "mend the keywords that conflict, or write false to forbid the key";
                    self.warn(
                        id,
                        format!("no value satisfies \"{name:.80}\", so it is never written; {advice}"),
                    );
                }
            }
        }
    }
}

/// `false` and `{"not": {}}`.
fn forbids_plainly(json: &Json, schema: Id) -> bool {
    let takes_all = |id: Id| json.children(id).next().is_none();
    json.value(schema) == Value::Boolean(false) || json.get(schema, "not").is_some_and(takes_all)
}

fn describes_a_field(json: &Json, value: Id) -> bool {
    let type_name = json.string(value).or(json.get_string(value, "type"));
    let has_schema_keyword =
        ["$ref", "enum", "anyOf", "oneOf"].iter().any(|key| json.get(value, key).is_some());
    has_schema_keyword || type_name.is_some_and(|name| TYPE_NAMES.contains(&name))
}

/// Without case and punctuation.
fn simplified(name: &str) -> String {
    name.chars().filter(|c| !"_- $:".contains(*c)).map(|c| c.to_ascii_lowercase()).collect()
}

/// The keyword that the unknown key at `id` seems to stand for, unless `schema` has that too.
fn intended_keyword(json: &Json, schema: Id, id: Id) -> Option<&'static str> {
    let written = simplified(json.key(id));
    let names = || KEYWORD_NAMES.iter().copied();
    // One slip in four letters, or two in twelve. A shorter keyword is too near to other words.
    let is_near = |name: &&str| {
        let (name, slips) = (simplified(name), if name.len() < 12 { 1 } else { 2 });
        name.len() >= 4
            && name.len().abs_diff(written.len()) <= slips
            && name.as_bytes().first() == written.as_bytes().first()
            && strsim::osa_distance(&name, &written) <= slips
    };
    let keyword = names()
        .find(|name| simplified(name) == written)
        .or_else(|| SYNONYMS.iter().find(|synonym| synonym.0 == written).map(|synonym| synonym.1))
        .or_else(|| names().find(is_near))?;
    let keyword = match (keyword, json.get_string(schema, "type")) {
        ("minimum", Some("string")) => "minLength",
        ("maximum", Some("string")) => "maxLength",
        ("minimum" | "minLength", Some("array")) => "minItems",
        ("maximum" | "maxLength", Some("array")) => "maxItems",
        // On a field of a record, `unique` is a database's word.
        ("uniqueItems", Some(name)) if name != "array" => return None,
        _ => keyword,
    };
    (json.get(schema, keyword).is_none() && could_be_value_of(keyword, json, id)).then_some(keyword)
}

/// A key that only resembles `keyword`, such as `"unique": "id"`, seldom has a value of the right kind too.
fn could_be_value_of(keyword: &str, json: &Json, id: Id) -> bool {
    use Keyword::*;
    let value = json.value(id);
    let is_schema = matches!(value, Value::Object | Value::Boolean(_));
    Keyword::named(keyword).is_some_and(|(keyword, _)| match keyword {
        Const => true,
        Type => {
            json.string(json.children(id).next().unwrap_or(id)).is_some_and(|name| TYPE_NAMES.contains(&name))
        }
        Ref | DynamicRef | RecursiveRef => json.string(id).is_some_and(|text| text.contains('#')),
        Pattern | Format => json.string(id).is_some(),
        Enum | AllOf | AnyOf | OneOf | PrefixItems | Required => value == Value::Array,
        Minimum | Maximum | ExclusiveMinimum | ExclusiveMaximum | MultipleOf | MinLength | MaxLength
        | MinItems | MaxItems | MinContains | MaxContains | MinProperties | MaxProperties => {
            matches!(value, Value::Number(_))
        }
        UniqueItems => value == Value::Boolean(true),
        AdditionalProperties | UnevaluatedProperties | AdditionalItems | UnevaluatedItems => is_schema,
        Properties | PatternProperties | Dependencies | PropertyNames | Items | Contains | Not | If
        | Then | Else => value == Value::Object,
        Numeral | Dialect | Unenforced | Refused => false,
    })
}
