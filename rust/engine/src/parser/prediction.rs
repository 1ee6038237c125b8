//! What calling a rule predicts. It does not depend on the caller, so it is worked out once.

use maskwright_grammar::{Column, Dot, Form, Pool, Rule, Slot, Span, Symbol};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    leaves: Span,
    calls: Span,
    pub is_doubted: bool,
}

pub struct Predictions {
    by_rule: Column<Prediction>,
    leaves: Pool<(Symbol, Dot)>,
    calls: Pool<(Rule, Dot)>,
    /// By rule: the number of the last search that reached it.
    reached_in: Column<u32>,
    searches: u32,
}

maskwright_grammar::prefetch_fields!(Predictions: by_rule, leaves, reached_in);

impl Predictions {
    /// With room for what a typical request needs, so that its steps are not spent on growing tables.
    pub fn new() -> Self {
        Self {
            by_rule: Column::default(),
            leaves: Pool::with_capacity(64, 0),
            calls: Pool::with_capacity(8, 0),
            reached_in: Column::default(),
            searches: 0,
        }
    }

    #[inline]
    pub fn of(&mut self, form: &mut Form, rule: Rule) -> Prediction {
        self.by_rule.get(rule.index()).unwrap_or_else(|| self.predict(form, rule))
    }

    /// The terminals and tokens that the call can begin with, each with the position after it.
    pub fn leaves(&self, prediction: Prediction) -> &[(Symbol, Dot)] {
        &self.leaves[prediction.leaves]
    }

    /// Where the call goes on when `finished`, which began where the call did, ends.
    pub fn waiting_for(&self, prediction: Prediction, finished: Rule) -> impl Iterator<Item = Dot> {
        let calls = &self.calls[prediction.calls];
        let from = calls.partition_point(|call| call.0 < finished);
        calls[from..].iter().take_while(move |call| call.0 == finished).map(|call| call.1)
    }

    #[inline(never)]
    fn predict(&mut self, form: &mut Form, root: Rule) -> Prediction {
        let mut leaves = SmallVec::<[(Symbol, Dot); 16]>::new();
        let mut calls = SmallVec::<[(Rule, Dot); 8]>::new();
        let mut is_doubted = false;
        self.searches += 1;
        self.reached_in.set(root.index(), self.searches);
        let mut unvisited: SmallVec<[Dot; 16]> = form.alternatives(root).collect();
        while let Some(dot) = unvisited.pop() {
            let Slot::Symbol(symbol) = form.slot(dot) else { continue };
            match symbol {
                Symbol::Terminal(_) | Symbol::Limited { .. } | Symbol::Token(_) => {
                    leaves.push((symbol, dot.next()))
                }
                Symbol::Rule(rule) | Symbol::Recall(rule) => {
                    calls.push((rule, dot.next()));
                    if self.reached_in.get(rule.index()) != Some(self.searches) {
                        self.reached_in.set(rule.index(), self.searches);
                        form.exprs.work.spend(1);
                        unvisited.extend(form.alternatives(rule));
                    }
                }
                Symbol::Doubt => is_doubted = true,
            }
            if form.can_be_empty(symbol) {
                unvisited.push(dot.next());
            }
        }
        form.exprs.work.spend(leaves.len() + calls.len());
        calls.sort_unstable();
        let prediction =
            Prediction { leaves: self.leaves.push(&leaves), calls: self.calls.push(&calls), is_doubted };
        self.by_rule.set(root.index(), prediction)
    }

    pub fn bytes(&self) -> usize {
        self.by_rule.bytes() + self.reached_in.bytes() + self.leaves.bytes() + self.calls.bytes()
    }
}
