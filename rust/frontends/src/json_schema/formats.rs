//! The standard formats, as patterns written from the grammars in their RFCs.
//!
//! Some formats are not regular, or have corners that common validators reject. For those, what may be
//! written is narrower than the format, and a wider pattern tells what surely is not of the format.

use std::sync::OnceLock;

use maskwright_grammar::{Expr, Exprs, Limits, Work};

use crate::regex::SearchPattern;

struct Definition {
    name: &'static str,
    narrow: fn() -> String,
    /// `None` where `narrow` is exact.
    wide: Option<&'static str>,
}

const fn exact(name: &'static str, pattern: fn() -> String) -> Definition {
    Definition { name, narrow: pattern, wide: None }
}

const fn between(name: &'static str, narrow: fn() -> String, wide: &'static str) -> Definition {
    Definition { name, narrow, wide: Some(wide) }
}

const DEFINITIONS: [Definition; 19] = [
    between("date", date, r"\d{4}-\d\d-\d\d"),
    between("time", time, r"\d\d:\d\d:\d\d[^]+"),
    between("date-time", || format!("{}[Tt]{}", date(), time()), r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d[^]+"),
    between("duration", duration, "[+-]?[Pp][^]+"),
    between("email", || email(""), "[^]*@[^]*"),
    between("idn-email", || email(NON_ASCII), "[^]*@[^]*"),
    between("hostname", hostname, "[A-Za-z0-9.-]+"),
    between("idn-hostname", hostname, r"[A-Za-z0-9.\u{80}-\u{10FFFF}-]+"),
    exact("ipv4", ipv4),
    exact("ipv6", ipv6),
    exact("uri", || Uri::ASCII.absolute()),
    exact("uri-reference", || Uri::ASCII.reference()),
    exact("iri", || Uri::INTERNATIONAL.absolute()),
    exact("iri-reference", || Uri::INTERNATIONAL.reference()),
    between("uri-template", uri_template, "[^]*"),
    exact("uuid", || format!("{HEX}{{8}}(?:-{HEX}{{4}}){{3}}-{HEX}{{12}}")),
    exact("json-pointer", || POINTER.into()),
    between("relative-json-pointer", || format!(r"(?:0|[1-9]\d*)(?:#|{POINTER})"), r"\d[^]*"),
    between("regex", regex, "[^]*"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format(u8);

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        DEFINITIONS.iter().position(|definition| definition.name == name).map(|index| Self(index as u8))
    }

    /// Strings that surely are of this format.
    pub fn within(self, exprs: &mut Exprs) -> Expr {
        static PARSED: [OnceLock<SearchPattern>; DEFINITIONS.len()] =
            [const { OnceLock::new() }; DEFINITIONS.len()];
        let definition = &DEFINITIONS[usize::from(self.0)];
        let expr = PARSED[usize::from(self.0)].get_or_init(|| parse(&(definition.narrow)())).lower(exprs);
        if definition.name.ends_with("hostname") { exprs.with_length(expr, 0, 253) } else { expr }
    }

    /// Strings that surely are not.
    pub fn outside(self, exprs: &mut Exprs) -> Expr {
        let wide = match DEFINITIONS[usize::from(self.0)].wide {
            Some(pattern) => parse(pattern).lower(exprs),
            None => self.within(exprs),
        };
        exprs.not(wide)
    }
}

fn parse(pattern: &str) -> SearchPattern {
    let work = &mut Work::unlimited();
    SearchPattern::parse(&format!("^(?:{pattern})$"), Limits::default(), work)
        .expect("a format's pattern is valid")
        .without_repeats()
}

const HEX: &str = "[0-9A-Fa-f]";
const POINTER: &str = "(?:/(?:[^/~]|~[01])*)*";
const NON_ASCII: &str = r"\u{80}-\u{10FFFF}";

/// RFC 3339, from the year 1.
fn date() -> String {
    let year = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])";
    let fourth = "(?:0[48]|[2468][048]|[13579][26])";
    let day = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31";
    format!(r"(?:{year}-(?:{day})|(?:\d\d{fourth}|{fourth}00)-02-29)")
}

/// RFC 3339, without leap seconds.
fn time() -> String {
    let minute = r"(?:[01]\d|2[0-3]):[0-5]\d";
    format!(r"{minute}:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-]{minute})")
}

/// RFC 3339, appendix A.
fn duration() -> String {
    let units = |[a, b, c]: [char; 3]| format!(r"\d+(?:{a}(?:\d+{b}(?:\d+{c})?)?|{b}(?:\d+{c})?|{c})");
    let (date, time) = (units(['Y', 'M', 'D']), units(['H', 'M', 'S']));
    format!(r"P(?:{date}(?:T{time})?|T{time}|\d+W)")
}

/// RFC 5321's mailbox, with `more` characters for RFC 6531.
fn email(more: &str) -> String {
    let atom = format!("[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{more}-]+");
    let quoted = format!(r#""(?:[ !#-\[\]-~{more}]|\\[ -~])+""#);
    let label = format!("[A-Za-z0-9{more}]+(?:-+[A-Za-z0-9{more}]+)*");
    format!(r"(?:{atom}(?:\.{atom})*|{quoted})@(?:{label}(?:\.{label})*|\[(?:{}|IPv6:{})\])", ipv4(), ipv6())
}

/// RFC 1123. Two hyphens in third and fourth place announce Punycode, which no pattern can check.
fn hostname() -> String {
    let (end, inner) = ("[A-Za-z0-9]", "[A-Za-z0-9-]");
    let label = format!("{end}(?:{inner}{{0,2}}{end}|{inner}(?:{end}{inner}|-{end}){inner}{{0,58}}{end})?");
    format!(r"{label}(?:\.{label})*")
}

fn ipv4() -> String {
    let byte = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
    format!(r"{byte}(?:\.{byte}){{3}}")
}

/// RFC 3986.
fn ipv6() -> String {
    let group = format!("{HEX}{{1,4}}");
    let up_to = |count: usize| match count {
        0 => String::new(),
        _ => format!("(?:{group}(?::{group}){{0,{}}})?", count - 1),
    };
    let gaps: Vec<_> =
        (0..6).map(|before| format!("{}::(?:{group}:){{{}}}", up_to(before), 5 - before)).collect();
    let last_two = format!("(?:{group}:{group}|{})", ipv4());
    format!("(?:(?:(?:{group}:){{6}}|{}){last_two}|{}::{group}|{}::)", gaps.join("|"), up_to(6), up_to(7))
}

/// RFC 3986, and RFC 3987 with its further characters.
struct Uri {
    anywhere: &'static str,
    in_query: &'static str,
}

impl Uri {
    const ASCII: Self = Self { anywhere: "", in_query: "" };
    const INTERNATIONAL: Self = Self {
        anywhere: concat!(
            r"\u{A0}-\u{D7FF}\u{F900}-\u{FDCF}\u{FDF0}-\u{FFEF}\u{10000}-\u{1FFFD}\u{20000}-\u{2FFFD}",
            r"\u{30000}-\u{3FFFD}\u{40000}-\u{4FFFD}\u{50000}-\u{5FFFD}\u{60000}-\u{6FFFD}\u{70000}-\u{7FFFD}",
            r"\u{80000}-\u{8FFFD}\u{90000}-\u{9FFFD}\u{A0000}-\u{AFFFD}\u{B0000}-\u{BFFFD}\u{C0000}-\u{CFFFD}",
            r"\u{D0000}-\u{DFFFD}\u{E1000}-\u{EFFFD}",
        ),
        in_query: r"\u{E000}-\u{F8FF}\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}",
    };

    fn character(&self, more: &str) -> String {
        format!("(?:[A-Za-z0-9._~!$&'()*+,;={}{more}-]|%{HEX}{HEX})", self.anywhere)
    }

    fn absolute(&self) -> String {
        format!("[A-Za-z][A-Za-z0-9+.-]*:{}", self.after_scheme(":@"))
    }

    fn reference(&self) -> String {
        format!("{}|{}", self.absolute(), self.after_scheme("@"))
    }

    /// `first_segment` is what else a path without a leading slash may begin with.
    fn after_scheme(&self, first_segment: &str) -> String {
        let character = |more| self.character(more);
        let literal = format!(r"\[(?:{}|[Vv]{HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:-]+)\]", ipv6());
        let authority = format!(r"(?:{}*@)?(?:{literal}|{}*)(?::\d*)?", character(":"), character(""));
        let segments = format!("(?:/{}*)?", character(":@/"));
        let rooted = format!("/(?:{}{}*)?", character(":@"), character(":@/"));
        let path = format!("(?:(?://{authority}|{}+){segments}|{rooted})?", character(first_segment));
        let query = self.character(&format!(":@/?{}", self.in_query));
        format!(r"{path}(?:\?{query}*)?(?:#{}*)?", character(":@/?"))
    }
}

/// RFC 6570.
fn uri_template() -> String {
    let Uri { anywhere, in_query } = Uri::INTERNATIONAL;
    let name = format!("(?:[A-Za-z0-9_]|%{HEX}{HEX})+");
    let variable = format!(r"{name}(?:\.{name})*(?:\*|:[1-9]\d{{0,3}})?");
    let literal = format!(r"[!#$&-;=?-\[\]_a-z~{anywhere}{in_query}]|%{HEX}{HEX}");
    format!(r"(?:{literal}|\{{[+#./;?&]?{variable}(?:,{variable})*\}})*")
}

/// The part of ECMA-262 that other dialects read too, with groups three deep.
fn regex() -> String {
    let escape = r"\\[dDsSwWfnrtv^$\\.*+?()\[\]{}|/]";
    let range = "a-[a-z]|A-[A-Z]|[01]-[1-9]";
    let class = format!(r"\[\^?-?(?:[^\\\[\]^-]|{escape}|\\-|{range})+-?\]");
    let count = r"(?:[*+?]|\{(?:\d{1,3},?|[01],[1-9]\d{0,2}|[2-9],(?:9|[1-9]\d\d?))\})\??";
    let terms = |group: &str| {
        format!(r"(?:[|^$]|\\[bB]|(?:[^\\^$*+?()\[\]{{}}|]|{escape}|{class}{group})(?:{count})?)*")
    };
    (0..3).fold(terms(""), |inner, _| terms(&format!(r"|\((?:\?[:=!])?{inner}\)")))
}
