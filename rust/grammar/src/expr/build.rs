//! Constructors. Each simplifies as it goes, which is what keeps the set of derivatives finite.
//!
//! Those whose cost has no bound give up once the work has run out, so that the loops which call them end soon.

use smallvec::SmallVec;

use super::{Automaton, Edge, Escapes, Expr, Exprs, Node, UNBOUNDED, Word};
use crate::{CharSet, Span, with_stack};

/// What stands before a repeat, its body, and what follows it.
type AroundCount = ([Expr; MAX_BEFORE_A_COUNT], Expr, Expr);
type Members = SmallVec<[Expr; 8]>;

/// What is left of one round of a counted group, such as a word and a blank, seldom has more parts than this.
const MAX_BEFORE_A_COUNT: usize = 3;

impl Exprs {
    /// One character of `set`.
    pub fn class(&mut self, set: &CharSet) -> Expr {
        if set.is_empty() {
            return Expr::NOTHING;
        }
        let edges: SmallVec<[Edge; 8]> =
            set.ranges().iter().map(|&(lo, hi)| Edge { lo, hi, to: Expr::EMPTY }).collect();
        let edges = self.edges.intern(&edges);
        self.intern(Node::Class(edges))
    }

    /// One of `characters`.
    pub fn one_of(&mut self, characters: &str) -> Expr {
        self.class(&CharSet::of(characters))
    }

    pub fn literal(&mut self, text: &str) -> Expr {
        if !self.work.spend(1 + text.len() / 32) {
            return Expr::NOTHING;
        }
        let word = Word { text: self.text.intern(text.as_bytes()), chars: text.chars().count() as u32 };
        let list = self.words.intern(&[word]);
        self.words_after(list, 0, 0)
    }

    /// A literal of two parts, under an id that no equal one has. That spares three look-ups where the caller keeps it.
    pub fn unshared_literal(&mut self, start: &str, end: &str) -> Expr {
        if !self.work.spend(1 + start.len() / 32) {
            return Expr::NOTHING;
        }
        debug_assert!(!end.is_empty());
        let text = self.text.push_all(start.bytes().chain(end.bytes()));
        let list =
            self.words.push(&[Word { text, chars: (start.chars().count() + end.chars().count()) as u32 }]);
        self.add(Node::Words { list, depth: 0, taken: 0 })
    }

    /// Any one of `words`. This costs a sort, however many they are.
    pub fn words<S: AsRef<str>>(&mut self, words: impl IntoIterator<Item = S>) -> Expr {
        if self.work.is_exhausted() {
            return Expr::NOTHING;
        }
        let mut list: SmallVec<[Word; 8]> = words
            .into_iter()
            .map(|word| {
                let word = word.as_ref();
                self.work.spend(1 + word.len() / 32);
                Word { text: self.text.intern(word.as_bytes()), chars: word.chars().count() as u32 }
            })
            .collect();
        list.sort_unstable_by(|a, b| self.text[a.text].cmp(&self.text[b.text]));
        list.dedup();
        let list = self.words.intern(&list);
        self.words_after(list, 0, 0)
    }

    pub(super) fn words_after(&mut self, list: Span, depth: u32, taken: u32) -> Expr {
        match self.words[list] {
            [] => Expr::NOTHING,
            [word] if word.chars == taken => Expr::EMPTY,
            _ => self.intern(Node::Words { list, depth, taken }),
        }
    }

    pub fn concat(&mut self, mut head: Expr, mut tail: Expr) -> Expr {
        if head == Expr::NOTHING || tail == Expr::NOTHING {
            return Expr::NOTHING;
        }
        if head == Expr::EMPTY {
            (head, tail) = (tail, Expr::EMPTY);
        }
        // Beside any text, a part that may be empty adds nothing.
        if (head == Expr::ANY_TEXT && self.is_nullable(tail))
            || (tail == Expr::ANY_TEXT && self.is_nullable(head))
        {
            return Expr::ANY_TEXT;
        }
        // Only the head is flattened: flattening it all would unfold shared parts exponentially.
        while let Node::Concat(first, second) = self.node(head) {
            tail = if tail == Expr::EMPTY { second } else { self.intern(Node::Concat(second, tail)) };
            head = first;
        }
        if tail == Expr::EMPTY { head } else { self.intern(Node::Concat(head, tail)) }
    }

    pub fn sequence(&mut self, parts: &[Expr]) -> Expr {
        parts.iter().rev().fold(Expr::EMPTY, |tail, &head| self.concat(head, tail))
    }

    pub fn or(&mut self, options: &[Expr]) -> Expr {
        if self.work.is_exhausted() {
            return Expr::NOTHING;
        }
        let mut members = Members::new();
        for &option in options {
            match self.node(option) {
                Node::Nothing => {}
                Node::Or(inner) if !self.work.spend(inner.len() / 4) => return Expr::NOTHING,
                Node::Or(inner) => members.extend_from_slice(&self.members[inner]),
                _ => members.push(option),
            }
        }
        if members.contains(&Expr::ANY_TEXT) {
            return Expr::ANY_TEXT;
        }
        self.merge_classes(&mut members);
        self.merge_counts(&mut members);
        self.set_of(members, Expr::NOTHING, Node::Or)
    }

    fn merge_classes(&mut self, members: &mut Members) {
        let edges_of = |member: Expr| match self.node(member) {
            Node::Class(edges) => Some(&self.edges[edges]),
            _ => None,
        };
        if members.iter().filter_map(|&member| edges_of(member)).nth(1).is_some() {
            let edges = members.iter().filter_map(|&member| edges_of(member)).flatten();
            let set = CharSet::new(edges.map(|edge| (edge.lo, edge.hi)));
            members.retain(|member| edges_of(*member).is_none());
            self.work.spend(set.ranges().len());
            members.push(self.class(&set));
        }
    }

    /// Joins members that differ only in a count near their start, where the counts meet. Otherwise
    /// `(.{1,63}x)+` would have a state for each set of places where an `x` has been, and `(\w+ ?){1,100}` one for
    /// each range of numbers that its words so far could have.
    fn merge_counts(&mut self, members: &mut Members) {
        let mut counts: SmallVec<[_; 8]> =
            members.iter().filter_map(|&member| self.counted(member)).collect();
        let before = counts.len();
        counts.sort_unstable();
        counts.dedup_by(|next, kept| {
            let meet = next.0 == kept.0 && next.1 <= kept.2.saturating_add(1);
            if meet {
                kept.2 = kept.2.max(next.2);
            }
            meet
        });
        if counts.len() < before {
            members.retain(|member| self.counted(*member).is_none());
            for ((heads, body, tail), min, max) in counts {
                let repeat = self.repeat(body, min, max);
                let rest = self.concat(repeat, tail);
                members.push(heads.into_iter().rfold(rest, |rest, head| self.concat(head, rest)));
            }
        }
    }

    /// `member` as what stands before a repeat, that repeat's body and what follows it, and the counts. The repeat
    /// is the first with a count of its own, or else the one that `member` begins with.
    fn counted(&self, member: Expr) -> Option<(AroundCount, u32, u32)> {
        let (mut heads, mut rest, mut first) = ([Expr::EMPTY; MAX_BEFORE_A_COUNT], member, None);
        for index in 0..=MAX_BEFORE_A_COUNT {
            let (head, tail) = if let Node::Concat(head, tail) = self.node(rest) {
                (head, tail)
            } else {
                (rest, Expr::EMPTY)
            };
            match self.node(head) {
                Node::Repeat { body, min, max } if min > 1 || (1 < max && max < UNBOUNDED) => {
                    return Some(((heads, body, tail), min, max));
                }
                Node::Repeat { body, min, max } if index == 0 => {
                    first = Some(((heads, body, tail), min, max))
                }
                _ => {}
            }
            if tail == Expr::EMPTY || index == MAX_BEFORE_A_COUNT {
                break;
            }
            (heads[index], rest) = (head, tail);
        }
        first
    }

    fn set_of(&mut self, mut members: Members, neutral: Expr, node: fn(Span) -> Node) -> Expr {
        self.work.spend(members.len());
        members.sort_unstable();
        members.dedup();
        match members[..] {
            [] => neutral,
            [only] => only,
            _ => {
                let members = self.members.intern(&members);
                self.intern(node(members))
            }
        }
    }

    pub fn optional(&mut self, body: Expr) -> Expr {
        if self.is_nullable(body) { body } else { self.or(&[Expr::EMPTY, body]) }
    }

    /// `body`, from `min` to `max` times. The counts cost nothing, and `max` may be [`UNBOUNDED`].
    pub fn repeat(&mut self, body: Expr, min: u32, max: u32) -> Expr {
        if min > max || (body == Expr::NOTHING && min > 0) {
            return Expr::NOTHING;
        }
        if max == 0 || body == Expr::NOTHING || body == Expr::EMPTY {
            return Expr::EMPTY;
        }
        let min = if self.is_nullable(body) { 0 } else { min };
        match self.node(body) {
            _ if (min, max) == (1, 1) => body,
            // Nested counts that leave no gap are one count, which spares a state for each way to split.
            Node::Repeat { body: inner, min: inner_min @ (0 | 1), max: inner_max } => {
                let product = inner_max.checked_mul(max).filter(|&product| product < UNBOUNDED);
                match product.or((inner_max == UNBOUNDED || max == UNBOUNDED).then_some(UNBOUNDED)) {
                    Some(max) => self.intern(Node::Repeat { body: inner, min: min * inner_min, max }),
                    None => self.intern(Node::Repeat { body, min, max }),
                }
            }
            _ => self.intern(Node::Repeat { body, min, max }),
        }
    }

    /// The texts that all `parts` match.
    pub fn and(&mut self, parts: &[Expr]) -> Expr {
        let all = self.unchecked_and(parts);
        self.checked(all)
    }

    pub(super) fn unchecked_and(&mut self, parts: &[Expr]) -> Expr {
        if self.work.is_exhausted() {
            return Expr::NOTHING;
        }
        let mut members = Members::new();
        for &part in parts {
            match self.node(part) {
                Node::Nothing => return Expr::NOTHING,
                Node::And(inner) if !self.work.spend(inner.len() / 4) => return Expr::NOTHING,
                Node::And(inner) => members.extend_from_slice(&self.members[inner]),
                _ if part == Expr::ANY_TEXT => {}
                _ => members.push(part),
            }
        }
        if members.contains(&Expr::EMPTY) {
            let all_nullable = members.iter().all(|&member| self.is_nullable(member));
            return if all_nullable { Expr::EMPTY } else { Expr::NOTHING };
        }
        members.sort_unstable();
        let is_member = |expr| members.binary_search(&expr).is_ok();
        if members.iter().any(|&member| matches!(self.node(member), Node::Not(body) if is_member(body))) {
            self.work.spend(members.len());
            return Expr::NOTHING;
        }
        self.set_of(members, Expr::ANY_TEXT, Node::And)
    }

    /// The texts that `body` does not match.
    pub fn not(&mut self, body: Expr) -> Expr {
        let others = self.unchecked_not(body);
        self.checked(others)
    }

    pub(super) fn unchecked_not(&mut self, body: Expr) -> Expr {
        match self.node(body) {
            Node::Nothing => Expr::ANY_TEXT,
            Node::Not(inner) => inner,
            _ if body == Expr::ANY_TEXT => Expr::NOTHING,
            _ => self.intern(Node::Not(body)),
        }
    }

    /// The texts of `body` whose last character is in `last`. Where it can, this needs no intersection.
    pub fn ending_in(&mut self, body: Expr, last: &CharSet) -> Expr {
        if !self.work.spend(1) {
            return Expr::NOTHING;
        }
        with_stack(|| match self.node(body) {
            Node::Class(_) => {
                let set = self.first(body).intersection(last);
                self.work.spend(last.ranges().len());
                self.class(&set)
            }
            Node::Words { list, depth: 0, .. } => {
                let words =
                    self.words[list].iter().map(|word| String::from_utf8_lossy(&self.text[word.text]));
                let kept = words.filter(|word| word.ends_with(|character| last.contains(character)));
                self.words(kept.map(String::from).collect::<Vec<_>>())
            }
            Node::Or(members) => {
                let members: Members =
                    members.indices().map(|index| self.ending_in(self.members[index], last)).collect();
                self.or(&members)
            }
            Node::Concat(head, tail) => {
                let in_head = if self.is_nullable(tail) { self.ending_in(head, last) } else { Expr::NOTHING };
                let tail = self.ending_in(tail, last);
                let in_tail = self.concat(head, tail);
                self.or(&[in_head, in_tail])
            }
            Node::Repeat { body: round, min, max } => {
                let final_round = self.ending_in(round, last);
                if final_round == round {
                    return self.repeat(round, min.max(1), max);
                }
                let earlier = self.repeat(round, min.saturating_sub(1), max - u32::from(max < UNBOUNDED));
                self.concat(earlier, final_round)
            }
            _ => {
                let last = self.class(last);
                let ending = self.concat(Expr::ANY_TEXT, last);
                self.and(&[body, ending])
            }
        })
    }

    /// The texts of `body` that have from `min` to `max` characters.
    pub fn with_length(&mut self, body: Expr, min: u32, max: u32) -> Expr {
        let bounded = self.unchecked_length(body, min, max);
        self.checked(bounded)
    }

    pub(super) fn unchecked_length(&mut self, body: Expr, min: u32, max: u32) -> Expr {
        let own = self.lengths(body);
        if min.max(own.min) > max.min(own.max) {
            return Expr::NOTHING;
        }
        let min = if min <= own.min { 0 } else { min };
        let max = if max >= own.max { UNBOUNDED } else { max };
        match self.node(body) {
            _ if (min, max) == (0, UNBOUNDED) => body,
            _ if max == 0 => Expr::EMPTY,
            Node::Repeat { body, .. } if matches!(self.node(body), Node::Class(_)) => {
                self.repeat(body, min.max(own.min), max.min(own.max))
            }
            Node::Length { body, min: inner_min, max: inner_max } => {
                self.unchecked_length(body, min.max(inner_min), max.min(inner_max))
            }
            _ => self.intern(Node::Length { body, min, max }),
        }
    }

    /// The rest of a JSON string after its opening quote, whose value matches `value`.
    /// An escaped surrogate must be half of a pair.
    pub fn quoted(&mut self, value: Expr, escapes: Escapes) -> Expr {
        if value == Expr::NOTHING { value } else { self.intern(Node::Quoted(value, escapes)) }
    }

    /// The texts that `automaton` accepts from `start`.
    pub fn automaton(&mut self, automaton: Box<dyn Automaton>, start: u64) -> Expr {
        self.automata.push(automaton);
        self.intern(Node::Automaton { index: self.automata.len() as u32 - 1, state: start })
    }
}
