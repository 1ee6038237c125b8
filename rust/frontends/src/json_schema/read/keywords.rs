//! The keywords that constrain a value, and the drafts that have them.

use smallvec::SmallVec;

use crate::json_schema::json::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Draft {
    V3,
    V4,
    V6,
    V7,
    V2019,
    V2020,
    /// No `$schema`, or a custom one: 2020-12, along with the older spellings.
    Unstated,
}

impl Draft {
    pub fn named_by(uri: &str) -> Self {
        let Some((_, path)) = uri.split_once("json-schema.org/") else { return Self::Unstated };
        match path.trim_start_matches("draft/").split('/').next() {
            Some("draft-00" | "draft-01" | "draft-02" | "draft-03") => Self::V3,
            Some("draft-04" | "draft-05") => Self::V4,
            Some("draft-06") => Self::V6,
            Some("draft-07") => Self::V7,
            Some("2019-09") => Self::V2019,
            Some("2020-12") => Self::V2020,
            _ => Self::Unstated,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Type,
    Enum,
    Const,
    Ref,
    DynamicRef,
    RecursiveRef,
    AllOf,
    AnyOf,
    OneOf,
    Not,
    If,
    Then,
    Else,
    Minimum,
    Maximum,
    ExclusiveMinimum,
    ExclusiveMaximum,
    MultipleOf,
    MinLength,
    MaxLength,
    Pattern,
    Format,
    /// Not standard: how a Python `Decimal`, or a key that is a number, is stated.
    Numeral,
    /// Not standard: the dialect of the patterns beside it, where a Python type has them.
    Dialect,
    /// Not standard: a constraint of a Python type that is not enforced, for a warning.
    Unenforced,
    /// Not standard: why a Python type cannot be enforced, for an error.
    Refused,
    Items,
    PrefixItems,
    AdditionalItems,
    UnevaluatedItems,
    MinItems,
    MaxItems,
    UniqueItems,
    Contains,
    MinContains,
    MaxContains,
    Properties,
    PatternProperties,
    AdditionalProperties,
    UnevaluatedProperties,
    PropertyNames,
    Required,
    MinProperties,
    MaxProperties,
    /// `dependencies`, `dependentRequired` or `dependentSchemas`.
    Dependencies,
}

/// States the keywords once, for a list of their names and for a `match`, which is quicker than a search.
macro_rules! keywords {
    ($($name:literal => $keyword:ident since $draft:ident,)*) => {
        pub const KEYWORD_NAMES: &[&str] = &[$($name),*];

        impl Keyword {
            /// The keyword, and the first draft that has it.
            pub fn named(name: &str) -> Option<(Self, Draft)> {
                match name {
                    $($name => Some((Self::$keyword, Draft::$draft)),)*
                    _ => None,
                }
            }
        }
    };
}

keywords! {
    "type" => Type since V4,
    "enum" => Enum since V4,
    "const" => Const since V6,
    "$ref" => Ref since V4,
    "$dynamicRef" => DynamicRef since V2020,
    "$recursiveRef" => RecursiveRef since V2019,
    "allOf" => AllOf since V4,
    "anyOf" => AnyOf since V4,
    "oneOf" => OneOf since V4,
    "not" => Not since V4,
    "if" => If since V7,
    "then" => Then since V7,
    "else" => Else since V7,
    "minimum" => Minimum since V4,
    "maximum" => Maximum since V4,
    "exclusiveMinimum" => ExclusiveMinimum since V4,
    "exclusiveMaximum" => ExclusiveMaximum since V4,
    "multipleOf" => MultipleOf since V4,
    "minLength" => MinLength since V4,
    "maxLength" => MaxLength since V4,
    "pattern" => Pattern since V4,
    "format" => Format since V4,
    "x-maskwright-numeral" => Numeral since V4,
    "x-maskwright-dialect" => Dialect since V4,
    "x-maskwright-unenforced" => Unenforced since V4,
    "x-maskwright-refused" => Refused since V4,
    "items" => Items since V4,
    "prefixItems" => PrefixItems since V2020,
    "additionalItems" => AdditionalItems since V4,
    "unevaluatedItems" => UnevaluatedItems since V2019,
    "minItems" => MinItems since V4,
    "maxItems" => MaxItems since V4,
    "uniqueItems" => UniqueItems since V4,
    "contains" => Contains since V6,
    "minContains" => MinContains since V2019,
    "maxContains" => MaxContains since V2019,
    "properties" => Properties since V4,
    "patternProperties" => PatternProperties since V4,
    "additionalProperties" => AdditionalProperties since V4,
    "unevaluatedProperties" => UnevaluatedProperties since V2019,
    "propertyNames" => PropertyNames since V6,
    "required" => Required since V4,
    "minProperties" => MinProperties since V4,
    "maxProperties" => MaxProperties since V4,
    "dependencies" => Dependencies since V4,
    "dependentRequired" => Dependencies since V2019,
    "dependentSchemas" => Dependencies since V2019,
}

/// Whether `name` is a key that is known to constrain nothing, and that any schema may well have.
pub fn is_annotation(name: &str) -> bool {
    const STANDARD: [&str; 19] = [
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "$comment",
        "$schema",
        "$vocabulary",
        "$id",
        "id",
        "$anchor",
        "$dynamicAnchor",
        "$defs",
        "definitions",
        "contentEncoding",
        "contentMediaType",
        "contentSchema",
    ];
    const OPENAPI: [&str; 4] = ["example", "discriminator", "externalDocs", "xml"];
    // An underscore is how authors switch a keyword off.
    name.starts_with("x-") || name.starts_with('_') || STANDARD.contains(&name) || OPENAPI.contains(&name)
}

/// The keywords in force in one schema, each with its value, in the order of the text.
#[derive(Default)]
pub struct Keywords(pub SmallVec<[(Keyword, Id); 8]>);

impl Keywords {
    pub fn get(&self, keyword: Keyword) -> Option<Id> {
        self.0.iter().rfind(|entry| entry.0 == keyword).map(|entry| entry.1)
    }
}
