//! A terminal less some words, such as the keys or the unique items that have been written.
//!
//! In general that is an intersection, each of whose states must be searched for a way to finish. But a word is
//! *harmless* if the base can go on from it in more ways than there could be words. Ruling it out then leaves every
//! prefix alive, so the masks of the base still serve. Under `[a-z]{1,12}`, `cat` is harmless. `catastrophes` is
//! not: it makes a dead end of any text that gets as far as its last letter.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Expr, Exprs, Node, UNBOUNDED};

/// More texts than any list of words can have.
const PLENTY: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Exclusions {
    /// By a base and a list of words: the harmless ones, and the others.
    sorted: FxHashMap<(Expr, Expr), (Expr, Expr)>,
    plentiful: FxHashMap<Expr, bool>,
}

impl Exclusions {
    pub fn len(&self) -> usize {
        self.sorted.len() + self.plentiful.len()
    }
}

impl Exprs {
    /// The texts of `base` that `excluded` does not match.
    pub fn without(&mut self, base: Expr, excluded: Expr) -> Expr {
        if self.lengths(excluded).max < UNBOUNDED && self.is_endless(base) {
            return self.except(base, excluded);
        }
        let lists = self.options(excluded);
        let (harmless, others): (SmallVec<[Expr; 8]>, SmallVec<[Expr; 8]>) =
            lists.into_iter().map(|list| self.by_harm(base, list)).unzip();
        let (harmless, others) = (self.or(&harmless), self.or(&others));
        let allowed = self.not(others);
        let base = self.and(&[base, allowed]);
        self.except(base, harmless)
    }

    /// The expressions whose union is `expr`.
    pub(super) fn options(&self, expr: Expr) -> SmallVec<[Expr; 8]> {
        match self.node(expr) {
            Node::Or(members) => SmallVec::from_slice(&self.members[members]),
            _ => SmallVec::from_slice(&[expr]),
        }
    }

    /// For a JSON string with a few values ruled out: the string in which at most the empty one is. That serves for a
    /// mask if no token has one of the others' last bytes before a quote, which `precedes_quote` tells.
    pub fn without_distant_exclusions(
        &mut self,
        expr: Expr,
        precedes_quote: impl Fn(u8) -> bool,
    ) -> Option<Expr> {
        let Node::Quoted(value, escapes) = self.node(expr) else { return None };
        let Node::Except { base, words } = self.node(value) else { return None };
        // Any character may be an escape, and these are what it then ends in.
        if words == Expr::EMPTY || b"0123456789abcdefABCDEFnrt".iter().any(|&byte| precedes_quote(byte)) {
            return None;
        }
        let is_distant = |word: &[u8]| word.last().is_none_or(|&last| !precedes_quote(last));
        let are_distant = |&list: &Expr| {
            list == Expr::EMPTY || self.as_words(list).is_some_and(|words| words.iter().all(is_distant))
        };
        self.options(words).iter().all(are_distant).then(|| {
            let value = self.except(base, if self.is_nullable(words) { Expr::EMPTY } else { Expr::NOTHING });
            self.quoted(value, escapes)
        })
    }

    /// `base` less finitely many `words`, which must leave every prefix of it alive.
    pub(super) fn except(&mut self, base: Expr, words: Expr) -> Expr {
        match self.node(base) {
            Node::Nothing => base,
            _ if words == Expr::NOTHING => base,
            Node::Except { base, words: earlier } => {
                let words = self.or(&[earlier, words]);
                self.intern(Node::Except { base, words })
            }
            _ => self.intern(Node::Except { base, words }),
        }
    }

    /// The words of `list` that are harmless, and the others. Those that `base` lacks anyway are dropped.
    fn by_harm(&mut self, base: Expr, list: Expr) -> (Expr, Expr) {
        if let Some(&known) = self.exclusions.sorted.get(&(base, list)) {
            return known;
        }
        let Some(words) = self.as_words(list) else { return (Expr::NOTHING, list) };
        let words: Vec<String> = words.iter().map(|word| String::from_utf8_lossy(word).into()).collect();
        let (mut harmless, mut others) = (Vec::new(), Vec::new());
        for word in &words {
            let rest = self.after(base, word);
            if self.is_nullable(rest) {
                if self.is_plentiful(rest) { &mut harmless } else { &mut others }.push(word);
            }
        }
        let sorted =
            [harmless, others].map(|part| if part.len() == words.len() { list } else { self.words(part) });
        *self.exclusions.sorted.entry((base, list)).or_insert(sorted.into())
    }

    /// Whether `start` is sure to have plenty of texts. It counts those that always take the widest way on.
    fn is_plentiful(&mut self, start: Expr) -> bool {
        if let Some(&known) = self.exclusions.plentiful.get(&start) {
            return known;
        }
        let (mut state, mut count) = (start, 1);
        while count < PLENTY {
            let mut widths = FxHashMap::<Expr, u64>::default();
            for edge in self.edges(state) {
                *widths.entry(edge.to).or_default() += u64::from(edge.hi - edge.lo + 1);
            }
            let Some((width @ 2.., next)) = widths.into_iter().map(|(to, width)| (width, to)).max() else {
                break;
            };
            (state, count) = (next, count * width);
        }
        *self.exclusions.plentiful.entry(start).or_insert(count >= PLENTY)
    }

    /// If `expr` rules out finitely many texts: the rest of it, and the most characters that such a text has.
    pub(super) fn without_finite_exclusions(&mut self, expr: Expr) -> Option<(Expr, u32)> {
        let members = match self.node(expr) {
            Node::Except { base, words } => return Some((base, self.lengths(words).max)),
            Node::And(members) => &self.members[members],
            _ => return None,
        };
        let longest_excluded = |&member: &Expr| match self.node(member) {
            Node::Not(body) => Some(self.lengths(body).max).filter(|&max| max < UNBOUNDED),
            _ => None,
        };
        let longest = members.iter().filter_map(longest_excluded).max()?;
        let kept: SmallVec<[Expr; 4]> =
            members.iter().copied().filter(|member| longest_excluded(member).is_none()).collect();
        Some((self.and(&kept), longest))
    }
}
