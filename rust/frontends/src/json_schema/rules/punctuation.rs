//! JSON's punctuation with the whitespace around it. These terminals are the same in every schema.

use maskwright_grammar::{Expr, Exprs, Symbol};

use crate::json_schema::Whitespace;
use crate::json_schema::common::usual;

/// Where whitespace may stand.
#[derive(Clone, Copy)]
pub struct Gaps {
    /// Between any two tokens.
    pub any: Expr,
    /// In its place, after a comma or a colon.
    pub after_separator: Expr,
}

impl Gaps {
    /// `max_length` takes the place of a flexible gap's own bounds.
    pub fn new(whitespace: Whitespace, max_length: Option<u32>, exprs: &mut Exprs) -> Self {
        let flexible = |any| Self { any, after_separator: any };
        match (whitespace, max_length) {
            (Whitespace::Flexible, None) => flexible(flexible_gap(exprs)),
            (Whitespace::Flexible, Some(max_length)) => {
                let blank = exprs.one_of(" \t\r\n");
                flexible(exprs.repeat(blank, 0, max_length))
            }
            (Whitespace::Compact, _) | (_, Some(0)) => flexible(Expr::EMPTY),
            (Whitespace::Spaced, _) => Self { any: Expr::EMPTY, after_separator: exprs.one_of(" ") },
        }
    }

    pub fn compact_or_spaced(exprs: &mut Exprs) -> Self {
        let space = exprs.one_of(" ");
        Self { any: Expr::EMPTY, after_separator: exprs.optional(space) }
    }
}

#[derive(Clone, Copy)]
pub struct Punctuation {
    pub quote: Symbol,
    pub empty_object: Symbol,
    /// From `{` through the opening quote of the first key.
    pub first_key: Symbol,
    /// From the end of a value through the opening quote of the next key.
    pub next_key: Symbol,
    pub colon: Symbol,
    pub close_object: Symbol,
    pub empty_array: Symbol,
    pub first_item: Symbol,
    pub next_item: Symbol,
    pub close_array: Symbol,
}

impl Punctuation {
    pub const NONE: Self = {
        let none = Symbol::Terminal(Expr::EMPTY);
        Self {
            quote: none,
            empty_object: none,
            first_key: none,
            next_key: none,
            colon: none,
            close_object: none,
            empty_array: none,
            first_item: none,
            next_item: none,
            close_array: none,
        }
    };

    pub fn new(whitespace: Whitespace, exprs: &mut Exprs) -> Self {
        match (whitespace, usual(exprs)) {
            (Whitespace::Flexible, Some(usual)) => usual.punctuation,
            _ => Self::of_literals(Gaps::new(whitespace, None, exprs), false, exprs),
        }
    }

    /// Python has two quotes, so there a string or a key brings its own.
    pub fn of_literals(gaps: Gaps, is_python: bool, exprs: &mut Exprs) -> Self {
        let Gaps { any: gap, after_separator } = gaps;
        let [quote, comma, colon, open_object, close_object, open_array, close_array] =
            ["\"", ",", ":", "{", "}", "[", "]"].map(|mark| exprs.one_of(mark));
        let quote = if is_python { Expr::EMPTY } else { quote };
        let mut terminal = |parts: &[Expr]| Symbol::Terminal(exprs.sequence(parts));
        Self {
            quote: terminal(&[quote]),
            empty_object: terminal(&[open_object, gap, close_object]),
            first_key: terminal(&[open_object, gap, quote]),
            next_key: terminal(&[gap, comma, after_separator, quote]),
            colon: terminal(&[gap, colon, after_separator]),
            close_object: terminal(&[gap, close_object]),
            empty_array: terminal(&[open_array, gap, close_array]),
            first_item: terminal(&[open_array, gap]),
            next_item: terminal(&[gap, comma, after_separator]),
            close_array: terminal(&[gap, close_array]),
        }
    }

    pub fn terminals(self) -> impl Iterator<Item = Expr> {
        let of_objects = [self.empty_object, self.first_key, self.next_key, self.colon, self.close_object];
        let of_arrays = [self.empty_array, self.first_item, self.next_item, self.close_array];
        [self.quote].into_iter().chain(of_objects).chain(of_arrays).filter_map(Symbol::terminal)
    }
}

/// `[ \t]{0,16}((\r?\n){1,2}[ \t]{0,256})?`: enough for any indenting writer, and too little to get lost in.
fn flexible_gap(exprs: &mut Exprs) -> Expr {
    let [blank, carriage_return, line_feed] = [" \t", "\r", "\n"].map(|characters| exprs.one_of(characters));
    let carriage_return = exprs.optional(carriage_return);
    let line_end = exprs.concat(carriage_return, line_feed);
    let (line_ends, indent) = (exprs.repeat(line_end, 1, 2), exprs.repeat(blank, 0, 256));
    let new_line = exprs.concat(line_ends, indent);
    let (padding, new_line) = (exprs.repeat(blank, 0, 16), exprs.optional(new_line));
    exprs.concat(padding, new_line)
}
