//! Joins items that differ only in their frame, so that an ambiguous grammar's sets stay small.
//!
//! In `e = e "+" e | "(" e ")" | "1"`, a sum can have begun at any earlier operand, and an Earley set would hold an
//! item for each. Two items at one dot go on alike until their call returns. So one item can stand for both, in a
//! frame that has the returns of both, which are joined in the same way. Frames are interned, so two ways to the
//! same continuations mostly end in the same frame, and in a set that is already known.

use std::cmp::{Ordering, Reverse};

use maskwright_grammar::{Dot, Rule, with_stack};
use smallvec::SmallVec;

use super::{Frame, Item, Items, Parser};

impl Parser {
    /// Leaves one of `items` for each [key](Self::key), in the order of those.
    #[inline]
    pub(super) fn merge(&mut self, items: &mut Items) {
        items.sort_unstable();
        items.dedup();
        if items.windows(2).any(|pair| pair[0].dot == pair[1].dot) {
            self.merge_frames(items);
        }
    }

    #[inline(never)]
    fn merge_frames(&mut self, items: &mut Items) {
        self.form.exprs.work.spend(items.len());
        // A later frame often has the returns of the earlier ones already, and then no new frame is needed.
        items.sort_unstable_by_key(|&item| (self.key(item), Reverse(item.frame)));
        items.dedup_by(|item, kept| {
            let is_alike = self.key(*item) == self.key(*kept);
            if is_alike {
                kept.frame = self.union(kept.frame, item.frame);
            }
            is_alike
        });
    }

    /// Items with the same key can be joined.
    #[inline]
    fn key(&self, item: Item) -> (Dot, Rule) {
        (item.dot, self.called_rule(item))
    }

    #[inline]
    fn union(&mut self, first: u32, second: u32) -> u32 {
        let pair = (first.min(second), first.max(second));
        if first == second {
            return first;
        }
        self.form.exprs.work.spend(2);
        if let Some(&known) = self.unions.get(&pair) {
            return known;
        }
        let union = with_stack(|| self.new_union(pair));
        self.unions.insert(pair, union);
        union
    }

    #[inline(never)]
    fn new_union(&mut self, pair: (u32, u32)) -> u32 {
        let (first, second) = (self.frames[pair.0 as usize], self.frames[pair.1 as usize]);
        self.form.exprs.work.spend(8 + first.returns.len() + second.returns.len());
        let (mut left, mut right) = (first.returns, second.returns);
        let mut returns = SmallVec::<[Item; 64]>::new();
        while let (Some(&one), Some(&other)) = (self.items[left].first(), self.items[right].first()) {
            let order = if one == other { Ordering::Equal } else { self.key(one).cmp(&self.key(other)) };
            returns.push(match order {
                Ordering::Less => one,
                Ordering::Greater => other,
                Ordering::Equal => Item { frame: self.union(one.frame, other.frame), ..one },
            });
            left.start += u32::from(order.is_le());
            right.start += u32::from(order.is_ge());
        }
        returns.extend_from_slice(&self.items[left]);
        returns.extend_from_slice(&self.items[right]);
        let ends_text = first.ends_text || second.ends_text;
        if ends_text == second.ends_text && returns[..] == self.items[second.returns] {
            return pair.1;
        }
        let returns = self.items.intern(&returns);
        self.frame(Frame { rule: first.rule, returns, ends_text })
    }
}
