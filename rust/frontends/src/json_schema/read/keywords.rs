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

impl Keyword {
    /// The keyword, and the first draft that has it.
    pub fn named(name: &str) -> Option<(Self, Draft)> {
        use Draft::{V4, V6, V7, V2019, V2020};
        Some(match name {
            "type" => (Self::Type, V4),
            "enum" => (Self::Enum, V4),
            "const" => (Self::Const, V6),
            "$ref" => (Self::Ref, V4),
            "$dynamicRef" => (Self::DynamicRef, V2020),
            "$recursiveRef" => (Self::RecursiveRef, V2019),
            "allOf" => (Self::AllOf, V4),
            "anyOf" => (Self::AnyOf, V4),
            "oneOf" => (Self::OneOf, V4),
            "not" => (Self::Not, V4),
            "if" => (Self::If, V7),
            "then" => (Self::Then, V7),
            "else" => (Self::Else, V7),
            "minimum" => (Self::Minimum, V4),
            "maximum" => (Self::Maximum, V4),
            "exclusiveMinimum" => (Self::ExclusiveMinimum, V4),
            "exclusiveMaximum" => (Self::ExclusiveMaximum, V4),
            "multipleOf" => (Self::MultipleOf, V4),
            "minLength" => (Self::MinLength, V4),
            "maxLength" => (Self::MaxLength, V4),
            "pattern" => (Self::Pattern, V4),
            "format" => (Self::Format, V4),
            "x-maskwright-numeral" => (Self::Numeral, V4),
            "items" => (Self::Items, V4),
            "prefixItems" => (Self::PrefixItems, V2020),
            "additionalItems" => (Self::AdditionalItems, V4),
            "unevaluatedItems" => (Self::UnevaluatedItems, V2019),
            "minItems" => (Self::MinItems, V4),
            "maxItems" => (Self::MaxItems, V4),
            "uniqueItems" => (Self::UniqueItems, V4),
            "contains" => (Self::Contains, V6),
            "minContains" => (Self::MinContains, V2019),
            "maxContains" => (Self::MaxContains, V2019),
            "properties" => (Self::Properties, V4),
            "patternProperties" => (Self::PatternProperties, V4),
            "additionalProperties" => (Self::AdditionalProperties, V4),
            "unevaluatedProperties" => (Self::UnevaluatedProperties, V2019),
            "propertyNames" => (Self::PropertyNames, V6),
            "required" => (Self::Required, V4),
            "minProperties" => (Self::MinProperties, V4),
            "maxProperties" => (Self::MaxProperties, V4),
            "dependencies" => (Self::Dependencies, V4),
            "dependentRequired" | "dependentSchemas" => (Self::Dependencies, V2019),
            _ => return None,
        })
    }
}

/// The keywords in force in one schema, each with its value, in the order of the text.
#[derive(Default)]
pub struct Keywords(pub SmallVec<[(Keyword, Id); 8]>);

impl Keywords {
    pub fn get(&self, keyword: Keyword) -> Option<Id> {
        self.0.iter().rfind(|entry| entry.0 == keyword).map(|entry| entry.1)
    }
}
