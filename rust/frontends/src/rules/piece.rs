//! Stretches of regular text, and which neighbours are better off in one terminal.
//!
//! Two costs pull against each other. Tokens that cross from one terminal into the next are followed by the
//! parser, so a seam must not lie where most words cross it. But each state of a terminal needs a mask of its
//! own, so a loop that is joined to different neighbours is paid for many times.

use std::rc::Rc;

use maskwright_grammar::{CharSet, Expr, Exprs, UNBOUNDED};

/// Literals are joined up to this many bytes, and other cheap pieces up to this many parts.
const MAX_JOINED: usize = 64;
/// A longer literal is cheaper alone than as states of an expression.
const MAX_SHORT_LITERAL: u32 = 2;

#[derive(Clone)]
pub struct Piece {
    pub expr: Expr,
    /// All its texts, if it is a list of literals.
    pub words: Option<Rc<[Box<str>]>>,
    /// How many options it has, if it is a choice.
    pub options: usize,
    shape: Shape,
}

/// A class is wide if it holds most letters of an alphabet, and so most tokens of a vocabulary.
#[derive(Clone, Copy, Default)]
struct Shape {
    starts_wide: bool,
    ends_wide: bool,
    /// It can end in a wide class that is not in a loop.
    ends_bare: bool,
    has_wide_loop: bool,
    /// Its wide classes hold the space too, so that a single token seldom leaves it.
    is_prose: bool,
    is_blank: bool,
    parts: usize,
}

impl Piece {
    pub fn words(words: Rc<[Box<str>]>, exprs: &mut Exprs) -> Self {
        let is_blank = words.iter().all(|word| word.trim_ascii().is_empty());
        let is_letter = |word: &str| word.len() == 1 && word.starts_with(char::is_alphabetic);
        let is_wide = words.iter().filter(|word| is_letter(word)).count() >= 20;
        let shape = Shape {
            starts_wide: is_wide,
            ends_wide: is_wide,
            ends_bare: is_wide,
            is_blank,
            parts: 1,
            ..Shape::default()
        };
        Self { expr: exprs.words(words.iter()), words: Some(words), options: 1, shape }
    }

    /// An expression that came whole, judged by its two ends.
    pub fn text(expr: Expr, exprs: &mut Exprs) -> Self {
        let first = exprs.first(expr);
        let is_loop = exprs.length_bounds(expr).1 > 1;
        let last = if is_loop { exprs.trailing_loop_characters(expr) } else { first.clone() };
        let shape = Shape {
            starts_wide: is_wide(&first),
            ends_wide: is_wide(&last),
            ends_bare: is_wide(&last) && !is_loop,
            has_wide_loop: is_loop,
            is_prose: is_wide(&last) && last.contains(' '),
            is_blank: first.is_subset(&CharSet::of(" \t\r\n")),
            parts: 1,
        };
        Self { expr, words: None, options: 1, shape }
    }

    pub fn gap(expr: Expr) -> Self {
        Self { expr, words: None, options: 1, shape: Shape { is_blank: true, parts: 1, ..Shape::default() } }
    }

    pub fn then(&self, next: &Self, exprs: &mut Exprs) -> Self {
        if let Some((head, tail)) = self.literal().zip(next.literal()) {
            return Self::words(Rc::new([[head, tail].concat().into()]), exprs);
        }
        let (a, b) = (self.shape, next.shape);
        let (may_skip_a, may_skip_b) = (exprs.is_nullable(self.expr), exprs.is_nullable(next.expr));
        let shape = Shape {
            starts_wide: a.starts_wide || (may_skip_a && b.starts_wide),
            ends_wide: b.ends_wide || (may_skip_b && a.ends_wide),
            ends_bare: b.ends_bare || (may_skip_b && a.ends_bare && !b.starts_wide),
            ..a.with(b)
        };
        Self { expr: exprs.concat(self.expr, next.expr), words: None, options: 1, shape }
    }

    pub fn any_of(options: &[&Self], exprs: &mut Exprs) -> Self {
        let expr = exprs.or(&options.iter().map(|option| option.expr).collect::<Vec<_>>());
        if exprs.length_bounds(expr) == (1, 1) {
            // Narrow classes may add up to a wide one.
            let class = exprs.first(expr);
            return Self::text(exprs.class(&class), exprs);
        }
        let shape = options.iter().map(|option| option.shape).reduce(Shape::with).unwrap_or_default();
        Self { expr, words: None, options: options.iter().map(|option| option.options).sum(), shape }
    }

    pub fn optional(&self, exprs: &mut Exprs) -> Self {
        match &self.words {
            Some(words) if words.len() <= MAX_JOINED => {
                Self::words(words.iter().cloned().chain(["".into()]).collect(), exprs)
            }
            _ => Self { expr: exprs.optional(self.expr), words: None, ..*self },
        }
    }

    pub fn repeat(&self, min: u32, max: u32, exprs: &mut Exprs) -> Self {
        let mut shape = self.shape;
        shape.has_wide_loop |= max > 1 && (shape.starts_wide || shape.ends_wide);
        shape.ends_bare &= max < 8 || !shape.starts_wide;
        Self { expr: exprs.repeat(self.expr, min, max), words: None, options: 1, shape }
    }

    /// Whether most tokens would cross a seam between the two.
    pub fn runs_into(&self, next: &Self) -> bool {
        self.shape.ends_wide && next.shape.starts_wide
    }

    /// Whether a loop over it belongs in one terminal, whatever its size.
    pub fn needs_own_loop(&self) -> bool {
        self.runs_into(self) || self.shape.ends_bare
    }

    /// Whether a loop over it is cheap in one terminal. A count would multiply the states of a wide loop.
    pub fn may_repeat(&self, min: u32, max: u32) -> bool {
        !self.shape.has_wide_loop || (min <= 1 && max == UNBOUNDED)
    }

    /// Whether it is cheap to put `next` into the same terminal.
    pub fn may_join(&self, next: &Self, exprs: &Exprs) -> bool {
        if let Some((head, tail)) = self.literal().zip(next.literal()) {
            return head.len() + tail.len() <= MAX_JOINED;
        }
        let is_closed_by_next = self.shape.ends_wide && (self.shape.is_prose || self.shape.ends_bare);
        (self.is_light(exprs) || is_closed_by_next)
            && next.is_light(exprs)
            && self.shape.parts.saturating_add(next.shape.parts) <= MAX_JOINED
    }

    /// Whether its states are few and cheap, and it is not spacing, which many places share.
    pub fn is_light(&self, exprs: &Exprs) -> bool {
        let (min, max) = exprs.length_bounds(self.expr);
        let is_spacing = self.shape.is_blank && min < max;
        let is_long_literal = self.words.is_some() && max > MAX_SHORT_LITERAL;
        !is_spacing && !is_long_literal && !self.shape.has_wide_loop && self.shape.parts < MAX_JOINED
    }

    pub fn is_blank(&self) -> bool {
        self.shape.is_blank
    }

    fn literal(&self) -> Option<&str> {
        match self.words.as_deref() {
            Some([only]) if only.len() <= MAX_JOINED => Some(only),
            _ => None,
        }
    }
}

impl Shape {
    fn with(self, other: Self) -> Self {
        Self {
            starts_wide: self.starts_wide || other.starts_wide,
            ends_wide: self.ends_wide || other.ends_wide,
            ends_bare: self.ends_bare || other.ends_bare,
            has_wide_loop: self.has_wide_loop || other.has_wide_loop,
            is_prose: self.is_prose || other.is_prose,
            is_blank: self.is_blank && other.is_blank,
            parts: self.parts.saturating_add(other.parts),
        }
    }
}

fn is_wide(class: &CharSet) -> bool {
    let count = |lo: char, hi: char| -> u32 {
        let overlap =
            |range: &(u32, u32)| (range.1.min(hi.into()) + 1).saturating_sub(range.0.max(lo.into()));
        class.ranges().iter().map(overlap).sum()
    };
    count('a', 'z').max(count('A', 'Z')).max(count('\u{80}', char::MAX)) >= 20
}
