//! Joins items that differ only in their frame, so that an ambiguous grammar's sets stay small.
//!
//! In `e = e "+" e | "(" e ")" | "1"`, a sum can have begun at any earlier operand, and an Earley set would hold an
//! item for each. Two items at one dot go on alike until their call returns. So one item can stand for both, in a
//! frame that has the returns of both, which are joined in the same way. Frames are interned, so two ways to the
//! same continuations mostly end in the same frame, and in a set that is already known.

use maskwright_grammar::with_stack;

use super::{Frame, Item, Items, Parser};

impl Parser {
    /// Sorts `items`, and leaves one for each dot and called rule.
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
        items.sort_unstable_by_key(|item| (item.dot, self.frames[item.frame as usize].rule, item.frame));
        items.dedup_by(|item, kept| {
            let rule_of = |item: &Item| self.frames[item.frame as usize].rule;
            let is_alike = item.dot == kept.dot && rule_of(item) == rule_of(kept);
            if is_alike {
                kept.frame = self.union(kept.frame, item.frame);
            }
            is_alike
        });
        items.sort_unstable();
    }

    fn union(&mut self, first: u32, second: u32) -> u32 {
        let pair = (first.min(second), first.max(second));
        if first == second || !self.form.exprs.work.spend(2) {
            return first;
        }
        if let Some(&known) = self.unions.get(&pair) {
            return known;
        }
        let (first, second) = (self.frames[first as usize], self.frames[second as usize]);
        let mut returns = Items::from_slice(&self.items[first.returns]);
        returns.extend_from_slice(&self.items[second.returns]);
        self.form.exprs.work.spend(8 + returns.len());
        with_stack(|| self.merge(&mut returns));
        let returns = self.items.intern(&returns);
        let union =
            self.frame(Frame { rule: first.rule, returns, ends_text: first.ends_text || second.ends_text });
        self.unions.insert(pair, union);
        union
    }
}
