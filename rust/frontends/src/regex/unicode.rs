//! Unicode classes and case folding, as each dialect defines them.

use std::sync::{LazyLock, OnceLock};

use maskwright_grammar::{CharSet, Work};
use regex_syntax::ast::ClassAsciiKind;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

static VERSION: OnceLock<String> = OnceLock::new();

/// The characters that the running Python knows.
static ASSIGNED: LazyLock<CharSet> = LazyLock::new(|| {
    VERSION.get().and_then(|version| property(&format!("Age={version}"))).unwrap_or_else(CharSet::any)
});

static CASED: LazyLock<CharSet> = LazyLock::new(|| property("Cased").unwrap_or_default());

pub static PYTHON_DIGIT: LazyLock<CharSet> = LazyLock::new(|| known("Nd"));
pub static PYTHON_WORD: LazyLock<CharSet> =
    LazyLock::new(|| known("L").union(&known("N")).union(&CharSet::of("_")));
pub static RUST_WORD: LazyLock<CharSet> = LazyLock::new(|| rust_class(r"\w").unwrap_or_default());

const WIDE_SPACES: &str = "\u{A0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200A}\
     \u{2028}\u{2029}\u{202F}\u{205F}\u{3000}";

/// Makes `\w` and `\d` in Python's dialect leave out characters newer than `version`, such as "14.0".
///
/// It counts only before the first pattern is read.
pub fn set_unicode_version(version: &str) {
    VERSION.get_or_init(|| version.to_owned());
}

pub fn ascii_word() -> CharSet {
    CharSet::new([('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')].map(|(lo, hi)| (lo as u32, hi as u32)))
}

pub fn ascii_space() -> CharSet {
    CharSet::of(" \t\n\x0B\x0C\r")
}

pub fn python_space() -> CharSet {
    ascii_space().union(&CharSet::of("\x1C\x1D\x1E\x1F\u{85}")).union(&CharSet::of(WIDE_SPACES))
}

pub fn ecma_space() -> CharSet {
    ascii_space().union(&CharSet::of("\u{FEFF}")).union(&CharSet::of(WIDE_SPACES))
}

/// The characters of `\p{name}`.
pub fn property(name: &str) -> Option<CharSet> {
    rust_class(&format!(r"\p{{{name}}}"))
}

/// The characters of `[:name:]` in a class, which are ASCII.
pub fn posix_class(name: &str) -> Option<CharSet> {
    ClassAsciiKind::from_name(name).and_then(|_| rust_class(&format!("[[:{name}:]]")))
}

fn rust_class(pattern: &str) -> Option<CharSet> {
    match regex_syntax::parse(pattern).ok()?.kind() {
        HirKind::Class(Class::Unicode(class)) => Some(from_class(class)),
        HirKind::Literal(only) => Some(CharSet::of(str::from_utf8(&only.0).ok()?)),
        _ => None,
    }
}

fn known(category: &str) -> CharSet {
    property(category).unwrap_or_default().intersection(&ASSIGNED)
}

pub fn from_class(class: &ClassUnicode) -> CharSet {
    CharSet::new(class.iter().map(|range| (range.start() as u32, range.end() as u32)))
}

/// `set` with its other cases, as `re.ASCII | re.IGNORECASE` has them.
pub fn fold_ascii(set: &CharSet) -> CharSet {
    let letters = ('A'..='Z').chain('a'..='z').filter(|&letter| set.contains(letter));
    set.union(&CharSet::new(letters.map(|letter| (letter as u32 ^ 0x20, letter as u32 ^ 0x20))))
}

/// `set` with its other cases, by Unicode's simple folding.
pub fn fold_simple(set: &CharSet, work: &mut Work) -> CharSet {
    // Folding looks at each character in turn.
    let size = |set: &CharSet| set.ranges().iter().map(|(lo, hi)| (hi - lo + 1) as usize).sum::<usize>();
    let cased = if size(set) > 1000 { &set.intersection(&CASED) } else { set };
    work.spend(size(cased) + set.ranges().len());
    let range = |&(lo, hi)| Some(ClassUnicodeRange::new(char::from_u32(lo)?, char::from_u32(hi)?));
    let mut class = ClassUnicode::new(cased.ranges().iter().filter_map(range));
    class.case_fold_simple();
    from_class(&class).union(set)
}

/// The same, where Python also takes the Turkish dotted and dotless i for `i`.
pub fn fold_python(set: &CharSet, work: &mut Work) -> CharSet {
    const LETTER_I: &str = "Iiİı";
    let folded = fold_simple(set, work);
    if LETTER_I.chars().any(|i| set.contains(i)) { folded.union(&CharSet::of(LETTER_I)) } else { folded }
}
