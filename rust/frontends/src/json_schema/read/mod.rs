//! Reads the reachable part of a schema into a formula, in one pass that finds every refusal.

mod assertions;
mod blame;
mod keywords;
mod loops;
mod mistakes;
mod references;
mod slips;
mod unevaluated;
mod uri;

use maskwright_grammar::{Builder, Exprs, GrammarError, LimitExceeded, Limits, Span, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::keywords::{Draft, Keyword, Keywords};
use self::references::{Document, References};
use super::Options;
use super::formula::{Formula, Formulas, Interner, Kind, List, Node};
use super::json::{Id, Json, ParseError, Value};
use super::patterns::Pattern;
use super::solve::{Solver, SolverCache};
use crate::Error;
use crate::grammar_source::check_size;
use crate::regex::Dialect;

type Result<T> = std::result::Result<T, Error>;

/// Pydantic's parser refuses values that are nested more deeply.
const PARSABLE_DEPTH: u32 = 200;

/// The formula of the schema in `text`. Some value satisfies it.
pub fn read(
    text: &str,
    options: &Options,
    formulas: &mut Formulas,
    cache: &mut SolverCache,
    builder: &mut Builder,
) -> Result<Formula> {
    let mut json = Json::default();
    let others = options.documents.iter().map(|(uri, text)| (uri.as_str(), text.as_str()));
    let mut documents = Vec::new();
    let mut is_dynamic = false;
    for (uri, text) in [("", text)].into_iter().chain(others) {
        documents.push(Document { uri, root: parse(&mut json, uri, text, builder.limits)? });
        is_dynamic |= text.contains("$dynamicAnchor") || text.contains("$recursiveAnchor");
    }
    let root = documents[0].root;
    mistakes::check_root(&json, root, &mut builder.warnings)?;
    let mut reader = Reader {
        json: &json,
        references: References::new(&json, &documents),
        formulas,
        exprs: &mut builder.exprs,
        warnings: &mut builder.warnings,
        warned_of: FxHashSet::default(),
        limits: builder.limits,
        draft: Draft::Unstated,
        is_dynamic,
        scopes: Interner::from_iter([Vec::new()]),
        scope: 0,
        targets: Interner::default(),
        patterns: FxHashMap::default(),
        formula_of: Vec::new(),
        property_lists: Vec::new(),
    };
    let mut formula = reader.read_all(root)?;
    if builder.seeks_warnings {
        reader.warn_of_slips(root, cache);
    }
    if options.bounded {
        let depth = reader.formulas.atom(Node::MaxDepth(PARSABLE_DEPTH));
        formula = reader.formulas.and(&[formula, depth]);
    }
    if builder.seeks_warnings || Solver::new(reader.formulas, cache, reader.exprs).is_satisfiable(formula) {
        return Ok(formula);
    }
    Err(reader.blame(root, cache))
}

/// Adds a document to `json`. Messages call it by its `uri`, unless that is empty.
pub fn parse(json: &mut Json, uri: &str, text: &str, limits: Limits) -> Result<Id> {
    check_size(text, limits)?;
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    json.parse(text, limits.nesting).map_err(|error| match error {
        ParseError::TooDeep => LimitExceeded { name: "nesting", value: limits.nesting as u64 }.into(),
        ParseError::Syntax(error) => mistakes::syntax_error(uri, text, &error),
    })
}

struct Reader<'a> {
    json: &'a Json,
    references: References<'a>,
    formulas: &'a mut Formulas,
    exprs: &'a mut Exprs,
    warnings: &'a mut Vec<String>,
    warned_of: FxHashSet<String>,
    limits: Limits,
    draft: Draft,
    /// Whether some document has a dynamic anchor.
    is_dynamic: bool,
    /// A scope binds each dynamic anchor to the outermost schema that has it.
    scopes: Interner<Vec<(&'a str, Id)>>,
    scope: usize,
    /// The schema and the scope of each [`Node::Reference`].
    targets: Interner<(Id, usize)>,
    patterns: FxHashMap<(&'a str, Dialect), Pattern>,
    /// Each schema that was read, to tell which part matches nothing.
    formula_of: Vec<(Id, Formula)>,
    /// Where each list of `properties` stands, for warnings.
    property_lists: Vec<(Span, Id)>,
}

impl<'a> Reader<'a> {
    fn read_all(&mut self, root: Id) -> Result<Formula> {
        let formula = self.reference_to(root);
        while let Some(&(schema, scope)) = self.targets.get_index(self.formulas.targets.len()) {
            self.move_to(schema, scope);
            if self.draft == Draft::V3 {
                let place = self.references.place(schema);
                let message = format!("$schema at {place}: drafts before 4 are not supported");
                return Err(
                    GrammarError::at_pointer(message, self.json.pointer(schema).1 + "/$schema").into()
                );
            }
            let target = self.schema(schema)?;
            self.formulas.targets.push(target);
        }
        self.refuse_loops()?;
        Ok(self.formulas.resolved(formula))
    }

    fn move_to(&mut self, schema: Id, scope: usize) {
        self.draft = self.references.draft(schema);
        self.scope = scope;
    }

    /// An error about the keyword, or the part of one, at `id`.
    fn error(&self, id: Id, problem: &str) -> Error {
        let message = format!("{}: {problem}", self.references.place(id));
        GrammarError::at_pointer(message, self.json.pointer(id).1).into()
    }

    fn expected(&self, id: Id, what: &str) -> Error {
        let found = match self.json.value(id) {
            Value::Null => "null".into(),
            Value::Boolean(truth) => truth.to_string(),
            Value::Number(text) => format!("{text:.40}"),
            Value::String(text) => format!("\"{text:.40}\""),
            Value::Array => "an array".into(),
            Value::Object => "an object".into(),
        };
        self.error(id, &format!("expected {what}, found {found}"))
    }

    /// Each message is given once, at its first place.
    fn warn(&mut self, id: Id, message: String) {
        if !self.warned_of.contains(&message) {
            self.warnings.push(format!("{}: {message}", self.references.place(id)));
            self.warned_of.insert(message);
        }
    }

    fn pay(&mut self) -> Result<()> {
        Ok(self.exprs.work.charge(4 + std::mem::take(&mut self.formulas.unpaid_work))?)
    }

    fn items_of(&self, array: Id) -> Result<impl Iterator<Item = Id> + use<'a>> {
        let is_array = self.json.value(array) == Value::Array;
        is_array.then(|| self.json.children(array)).ok_or_else(|| self.expected(array, "an array"))
    }

    fn members_of(&self, object: Id) -> Result<impl Iterator<Item = Id> + use<'a>> {
        let is_object = self.json.value(object) == Value::Object;
        is_object.then(|| self.json.children(object)).ok_or_else(|| self.expected(object, "an object"))
    }

    fn string(&self, id: Id) -> Result<&'a str> {
        self.json.string(id).ok_or_else(|| self.expected(id, "a string"))
    }

    fn schemas(&mut self, array: Id) -> Result<List> {
        self.items_of(array)?.map(|item| self.schema(item)).collect()
    }

    fn schema_or_true(&mut self, id: Option<Id>) -> Result<Formula> {
        id.map_or(Ok(Formula::TRUE), |id| self.schema(id))
    }

    fn schema(&mut self, id: Id) -> Result<Formula> {
        self.pay()?;
        let formula = match self.json.value(id) {
            Value::Boolean(holds) => Formula::constant(holds),
            Value::Object => {
                let outer = self.enter_scope(id);
                let formula = with_stack(|| self.schema_object(id))?;
                self.scope = outer;
                formula
            }
            _ => return Err(self.expected(id, "a schema (an object, true or false)")),
        };
        self.formula_of.push((id, formula));
        Ok(formula)
    }

    fn keywords(&mut self, schema: Id) -> Keywords {
        let mut keywords = Keywords::default();
        for id in self.json.children(schema) {
            let name = self.json.key(id);
            match Keyword::named(name) {
                Some((keyword, since)) if since <= self.draft => keywords.0.push((keyword, id)),
                Some(_) => {
                    self.warn(
                        id,
                        format!("{name} has no effect in the draft that $schema names; name a later one"),
                    );
                }
                None => {}
            }
        }
        if self.draft <= Draft::V7
            && keywords.0.len() > 1
            && let Some(id) = keywords.get(Keyword::Ref)
        {
            let message = "before draft 2019-09, keywords beside $ref have no effect; join them with allOf";
            self.warn(id, message.into());
            keywords.0.retain(|entry| entry.0 == Keyword::Ref);
        }
        keywords
    }

    fn schema_object(&mut self, schema: Id) -> Result<Formula> {
        let keywords = self.keywords(schema);
        // Keys come in the order in which the text declares them, and conditional ones last.
        let own = self.assertions(&keywords)?;
        let own_place = keywords.get(Keyword::Properties).unwrap_or(schema);
        let mut parts = SmallVec::<[(bool, Id, Formula); 4]>::from_slice(&[(false, own_place, own)]);
        for &(keyword, id) in &keywords.0 {
            let part = match keyword {
                Keyword::Ref | Keyword::DynamicRef | Keyword::RecursiveRef => {
                    let target = self.target(schema, keyword, id)?;
                    self.reference_to(target)
                }
                Keyword::AllOf | Keyword::AnyOf | Keyword::OneOf => self.combination(keyword, id)?,
                Keyword::Not => !self.schema(id)?,
                Keyword::If => self.conditional(id, &keywords)?,
                Keyword::Dependencies => self.dependencies(id)?,
                Keyword::UnevaluatedProperties => self.unevaluated_properties(schema, id)?,
                Keyword::UnevaluatedItems => self.unevaluated_items(schema, id)?,
                Keyword::Refused => return Err(self.error(schema, self.string(id)?)),
                Keyword::Unenforced => {
                    let constraint = self.string(id)?;
                    self.warn(schema, format!("{constraint:.200} is not enforced, so validation may fail"));
                    continue;
                }
                _ => continue,
            };
            parts.push((matches!(keyword, Keyword::If | Keyword::Dependencies), id, part));
        }
        parts.sort_unstable();
        Ok(self.formulas.and(&parts.iter().map(|part| part.2).collect::<List>()))
    }

    fn combination(&mut self, keyword: Keyword, array: Id) -> Result<Formula> {
        let operands = self.schemas(array)?;
        Ok(match keyword {
            Keyword::AllOf => self.formulas.and(&operands),
            Keyword::OneOf if operands.len() > 1 => {
                let operands = self.formulas.lists.intern(&operands);
                self.formulas.atom(Node::OneOf(operands))
            }
            _ => self.formulas.or(&operands),
        })
    }

    fn conditional(&mut self, condition: Id, keywords: &Keywords) -> Result<Formula> {
        let condition = self.schema(condition)?;
        let then = self.schema_or_true(keywords.get(Keyword::Then))?;
        let otherwise = self.schema_or_true(keywords.get(Keyword::Else))?;
        let cases = [self.formulas.or(&[!condition, then]), self.formulas.or(&[condition, otherwise])];
        Ok(self.formulas.and(&cases))
    }

    fn dependencies(&mut self, map: Id) -> Result<Formula> {
        let mut parts = List::new();
        for id in self.members_of(map)? {
            let consequence = if self.json.value(id) == Value::Array {
                let required = self.required(id)?;
                self.formulas.of_kind(Kind::Object, required, Formula::TRUE)
            } else {
                self.schema(id)?
            };
            let trigger = self.is_object_with(self.json.key(id));
            parts.push(self.formulas.or(&[!trigger, consequence]));
        }
        Ok(self.formulas.and(&parts))
    }

    fn is_object_with(&mut self, key: &str) -> Formula {
        let name = self.formulas.texts.intern(key);
        let has = self.formulas.has(name);
        self.formulas.of_kind(Kind::Object, has, Formula::FALSE)
    }

    /// A formula for `schema` that does not read it yet.
    fn reference_to(&mut self, schema: Id) -> Formula {
        let index = self.targets.insert_full((schema, self.scope)).0;
        self.formulas.atom(Node::Reference(index as u32))
    }

    /// Binds the dynamic anchors of `schema`'s resource, and gives the scope to return to.
    fn enter_scope(&mut self, schema: Id) -> usize {
        if !self.is_dynamic {
            return self.scope;
        }
        let mut bound = self.scopes[self.scope].clone();
        bound.extend_from_slice(self.references.dynamic_anchors(schema));
        bound.sort_by_key(|anchor| anchor.0);
        bound.dedup_by_key(|anchor| anchor.0);
        self.exprs.work.spend(bound.len());
        std::mem::replace(&mut self.scope, self.scopes.insert_full(bound).0)
    }

    /// The schema that the reference keyword at `id` names.
    fn target(&self, schema: Id, keyword: Keyword, id: Id) -> Result<Id> {
        let reference = self.string(id)?;
        let (address, anchor) = uri::split_fragment(reference);
        let Some(target) = self.references.resolve(reference, schema, self.draft) else {
            let hint = if address.is_empty() {
                ""
            } else {
                "; nothing is downloaded, so pass other schemas in `documents`"
            };
            return Err(self.error(id, &format!("cannot resolve \"{reference:.200}\"{hint}")));
        };
        if keyword == Keyword::Ref || !self.references.dynamic_anchors(target).contains(&(anchor, target)) {
            return Ok(target);
        }
        Ok(self.scopes[self.scope].iter().find(|bound| bound.0 == anchor).map_or(target, |bound| bound.1))
    }
}
