//! What calling a rule predicts. It does not depend on the caller, so it is worked out once.

use maskwright_grammar::{Dot, Form, Pool, Rule, Slot, Span, Symbol};

#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    leaves: Span,
    calls: Span,
    pub is_doubted: bool,
}

#[derive(Default)]
pub struct Predictions {
    by_rule: Vec<Option<Prediction>>,
    leaves: Pool<(Symbol, Dot)>,
    calls: Pool<(Rule, Dot)>,
    /// By rule: the last rule whose prediction reached it.
    reached_from: Vec<Option<Rule>>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    unvisited: Vec<Dot>,
    leaves: Vec<(Symbol, Dot)>,
    calls: Vec<(Rule, Dot)>,
}

impl Predictions {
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
        let Scratch { unvisited, leaves, calls } = &mut self.scratch;
        let mut is_doubted = false;
        *slot_for(&mut self.reached_from, root) = Some(root);
        unvisited.extend(form.alternatives(root));
        while let Some(dot) = unvisited.pop() {
            let Slot::Symbol(symbol) = form.slot(dot) else { continue };
            match symbol {
                Symbol::Terminal(_) | Symbol::Limited { .. } | Symbol::Token(_) => {
                    leaves.push((symbol, dot.next()))
                }
                Symbol::Rule(rule) | Symbol::Recall(rule) => {
                    calls.push((rule, dot.next()));
                    if slot_for(&mut self.reached_from, rule).replace(root) != Some(root)
                        && form.exprs.work.spend(1)
                    {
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
            Prediction { leaves: self.leaves.push(leaves), calls: self.calls.push(calls), is_doubted };
        leaves.clear();
        calls.clear();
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
