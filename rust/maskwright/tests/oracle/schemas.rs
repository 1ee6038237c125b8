//! Random JSON Schemas, each with its compact texts written out as a syntax tree.

use maskwright::GrammarSource;
use maskwright::json_schema::{Options, Whitespace};
use proptest::prelude::*;

use crate::compare::Case;
use crate::syntax::Node;

const HEX: &[(char, char)] = &[('0', '9'), ('a', 'f'), ('A', 'F')];

pub fn json_schema() -> impl Strategy<Value = Case> {
    let integer = (r#"{"type": "integer"}"#.to_owned(), integer());
    let scalar = prop_oneof![Just(integer), proptest::option::of(1..4u32).prop_map(string)];
    let nested = scalar.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![inner.clone().prop_map(array), (inner.clone(), inner).prop_map(object)]
    });
    nested.prop_map(|(text, tree)| {
        let options = Options { whitespace: Whitespace::Compact, ..Options::default() };
        Case::of(GrammarSource::JsonSchema { text, options }, vec![tree])
    })
}

fn text(text: &str) -> Node {
    Node::Text(text.into())
}

fn one_of(ranges: &'static [(char, char)]) -> Node {
    Node::Chars { ranges, negated: false }
}

fn repeat(parts: Vec<Node>, least: u32, most: Option<u32>) -> Node {
    Node::Repeat(Box::new(Node::Sequence(parts)), least, most)
}

fn integer() -> Node {
    let positive = vec![one_of(&[('1', '9')]), repeat(vec![one_of(&[('0', '9')])], 0, None)];
    Node::Sequence(vec![
        repeat(vec![text("-")], 0, Some(1)),
        Node::Choice(vec![text("0"), Node::Sequence(positive)]),
    ])
}

fn string(max_length: Option<u32>) -> (String, Node) {
    let unit = |first, second| {
        Node::Sequence(vec![text("\\u"), one_of(first), one_of(second), one_of(HEX), one_of(HEX)])
    };
    let d = &[('d', 'd'), ('D', 'D')];
    let short =
        &[('"', '"'), ('\\', '\\'), ('/', '/'), ('b', 'b'), ('f', 'f'), ('n', 'n'), ('r', 'r'), ('t', 't')];
    let character = Node::Choice(vec![
        Node::Chars { ranges: &[('\0', '\x1f'), ('"', '"'), ('\\', '\\')], negated: true },
        Node::Sequence(vec![text("\\"), one_of(short)]),
        unit(&[('0', '9'), ('a', 'c'), ('e', 'f'), ('A', 'C'), ('E', 'F')], HEX),
        unit(d, &[('0', '7')]),
        Node::Sequence(vec![
            unit(d, &[('8', '9'), ('a', 'b'), ('A', 'B')]),
            unit(d, &[('c', 'f'), ('C', 'F')]),
        ]),
    ]);
    let bound = max_length.map_or(String::new(), |length| format!(r#", "maxLength": {length}"#));
    let tree = Node::Sequence(vec![text("\""), repeat(vec![character], 0, max_length), text("\"")]);
    (format!(r#"{{"type": "string"{bound}}}"#), tree)
}

fn array((schema, item): (String, Node)) -> (String, Node) {
    let items = vec![item.clone(), repeat(vec![text(","), item], 0, None)];
    let tree = Node::Sequence(vec![text("["), repeat(items, 0, Some(1)), text("]")]);
    (format!(r#"{{"type": "array", "items": {schema}}}"#), tree)
}

/// The key `a` is required, and `b` may follow it.
fn object(((schema_a, a), (schema_b, b)): ((String, Node), (String, Node))) -> (String, Node) {
    let schema = format!(
        r#"{{"type": "object", "properties": {{"a": {schema_a}, "b": {schema_b}}},
            "required": ["a"], "additionalProperties": false}}"#
    );
    (
        schema,
        Node::Sequence(vec![text("{\"a\":"), a, repeat(vec![text(",\"b\":"), b], 0, Some(1)), text("}")]),
    )
}
