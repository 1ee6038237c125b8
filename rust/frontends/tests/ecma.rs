//! ECMA-262 patterns, where they differ from Python's.

use maskwright_frontends::regex::ecma;
use maskwright_grammar::{Builder, Limits};

/// A pattern, a text in which it is found, and one in which it is not.
const CASES: &[(&str, &str, &str)] = &[
    ("b+", "abc", "ac"),
    ("^a|b$", "xb", "bxa"),
    ("(^x$)|(^y$)", "y", "xy"),
    ("^a$", "a", "a\n"),
    (r"^\d\w$", "1a", "١é"),
    (r"\bé", "aé", " é"),
    (r"^\s$", "\u{FEFF}", "\u{85}"),
    ("^.$", "😀", "\u{2028}"),
    (r"^\p{Lu}\P{L}\p{Script=Greek}$", "É1α", "é1α"),
    (r"^\uD83D\uDE00\u{1F600}\u00e9$", "😀😀é", "😀é"),
    (r"^\cJ\0$", "\n\0", "cJ0"),
    (r"^(?<year>\d{4})$", "2024", "202"),
    ("^[^]$|[]", "\n", ""),
    (r"^[\w-.]+\_$", "a-._", "a,_"),
    ("^a{,2}{$", "a{,2}{", "aa{"),
    (r"^(?=.*\d)(?!a).{2,}$", "b1", "a1"),
    ("^((?!no).)*$", "on", "ano"),
    ("(?<=^|,+)x", "a,,x", "ax"),
    (r"^(\d+(\.|$))+$", "1.22", "1..2"),
];

#[test]
fn patterns_are_searched_for() {
    let exprs = &mut Builder::new(Limits::default(), None).exprs;
    for &(pattern, found, absent) in CASES {
        let expr = ecma(pattern, exprs).unwrap();
        assert!(exprs.matches(expr, found), "{pattern} misses {found:?}");
        assert!(!exprs.matches(expr, absent), "{pattern} finds {absent:?}");
    }
}

#[test]
fn a_refusal_names_the_cause_and_the_place() {
    let exprs = &mut Builder::new(Limits::default(), None).exprs;
    let message = ecma(r"(?<a>é)\k<a>", exprs).unwrap_err().to_string();
    assert!(message.contains("back-reference") && message.contains("character 8"), "{message}");
}
