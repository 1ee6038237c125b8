//! Items apart from their callers, for whatever holds on every stack.

use maskwright_grammar::{Rule, Span, Symbol};

use super::{Frame, Item, Items, Parser, SetId};

/// A call in progress, with all that it returns to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

impl Item {
    pub fn frame(self) -> FrameId {
        FrameId(self.frame)
    }
}

impl Parser {
    pub fn kernel(&self, set: SetId) -> &[Item] {
        &self.items[self.set(set).kernel]
    }

    /// The items that go on when `frame`'s call ends, and whether the text may end there.
    pub fn returns(&self, frame: FrameId) -> (&[Item], bool) {
        let Frame { returns, ends_text, .. } = self.frames[frame.0 as usize];
        (&self.items[returns], ends_text)
    }

    /// The rule whose call `item` belongs to.
    pub fn called_rule(&self, item: Item) -> Rule {
        self.frames[item.frame as usize].rule
    }

    /// For each frame of `items`, its items as they would be if the call were the whole text.
    pub fn detach(&mut self, mut items: Items) -> Vec<(Items, FrameId)> {
        items.sort_unstable_by_key(|item| (item.frame, item.dot));
        let detach = |alike: &[Item]| {
            let frame = self.detached_frame(self.called_rule(alike[0]));
            (alike.iter().map(|&item| Item { frame, ..item }).collect(), alike[0].frame())
        };
        items.chunk_by(|a, b| a.frame == b.frame).map(detach).collect()
    }

    /// The symbols that a detached call of `rule` can begin with, each with the item that goes on after it.
    pub fn detached_leaves(&mut self, rule: Rule) -> Vec<(Symbol, Item)> {
        let (frame, prediction) = (self.detached_frame(rule), self.predictions.of(&mut self.form, rule));
        self.predictions
            .leaves(prediction)
            .iter()
            .map(|&(symbol, dot)| (symbol, Item { dot, frame }))
            .collect()
    }

    fn detached_frame(&mut self, rule: Rule) -> u32 {
        self.frame(Frame { rule, returns: Span::default(), ends_text: true })
    }
}
