//! What calling a rule predicts. It does not depend on the caller, so it is worked out once.

use maskwright_grammar::{Dot, Form, Pool, Rule, Slot, Span, Symbol};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    leaves: Span,
    calls: Span,
    pub is_doubted: bool,
}

pub struct Predictions {
    by_rule: Vec<Option<Prediction>>,
    leaves: Pool<(Symbol, Dot)>,
    calls: Pool<(Rule, Dot)>,
    /// By rule: the number of the last search that reached it.
    reached_in: Vec<Option<u32>>,
    searches: u32,
}

impl Predictions {
    /// With room for what a typical request needs, so that its steps are not spent on growing tables.
    pub fn new() -> Self {
        Self {
            by_rule: Vec::with_capacity(48),
            leaves: Pool::with_capacity(64, 0),
            calls: Pool::with_capacity(8, 0),
            reached_in: Vec::with_capacity(48),
            searches: 0,
        }
    }

    #[inline]
    pub fn of(&mut self, form: &mut Form, rule: Rule) -> Prediction {
        match self.by_rule.get(rule.index()) {
            Some(&Some(prediction)) => prediction,
            _ => self.predict(form, rule),
        }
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

    fn predict(&mut self, form: &mut Form, root: Rule) -> Prediction {
        let mut leaves = SmallVec::<[(Symbol, Dot); 16]>::new();
        let mut calls = SmallVec::<[(Rule, Dot); 8]>::new();
        let mut is_doubted = false;
        self.searches += 1;
        *slot_for(&mut self.reached_in, root) = Some(self.searches);
        let mut unvisited: SmallVec<[Dot; 16]> = form.alternatives(root).collect();
        while let Some(dot) = unvisited.pop() {
            let Slot::Symbol(symbol) = form.slot(dot) else { continue };
            match symbol {
                Symbol::Terminal(_) | Symbol::Limited { .. } | Symbol::Token(_) => {
                    leaves.push((symbol, dot.next()))
                }
                Symbol::Rule(rule) | Symbol::Recall(rule) => {
                    calls.push((rule, dot.next()));
                    if slot_for(&mut self.reached_in, rule).replace(self.searches) != Some(self.searches) {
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
        *slot_for(&mut self.by_rule, root) = Some(prediction);
        prediction
    }

    pub fn bytes(&self) -> usize {
        self.by_rule.len() * 32 + self.leaves.bytes() + self.calls.bytes()
    }
}

fn slot_for<T: Copy>(table: &mut Vec<Option<T>>, rule: Rule) -> &mut Option<T> {
    if table.len() <= rule.index() {
        table.resize(rule.index() + 1, None);
    }
    &mut table[rule.index()]
}
