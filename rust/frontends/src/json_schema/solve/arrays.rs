//! The items that an open array can take.

use std::ops::Range;

use maskwright_grammar::Span;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::moves::{Move, MoveSearch, Moves};
use super::{History, Question, Solver};
use crate::json_schema::formula::{Formula, List, Node, View, mentions};

/// More options than this, as in an `enum` of arrays, are followed side by side and not as one formula.
const MAX_JOINT_OPTIONS: usize = 256;

/// Values that no schema in an array's formula tells apart, and how many of them are left.
#[derive(Clone, Copy)]
struct Stock {
    value: Formula,
    left: u32,
}

impl Solver<'_> {
    /// Formulas without [`Node::Unique`] whose union is `array`, each with whether its items must differ.
    /// An array that is valid only because it repeats an item is left out.
    pub fn array_starts(&mut self, array: Formula) -> SmallVec<[(Formula, bool); 2]> {
        let if_unique =
            self.rewrite(array, mentions::UNIQUE, &mut |_, atom| Formula::constant(atom.is_positive()));
        let either_way = self.rewrite(array, mentions::UNIQUE, &mut |_, _| Formula::FALSE);
        let mut starts = match self.formulas.view(either_way) {
            View::Any(options) if options.len() > MAX_JOINT_OPTIONS => {
                options.into_iter().map(|option| (option, false)).collect()
            }
            _ if either_way == Formula::FALSE => SmallVec::new(),
            _ => SmallVec::from_slice(&[(either_way, false)]),
        };
        starts.extend((if_unique != either_way).then_some((if_unique, true)));
        starts
    }

    /// Whether some array satisfies `array`.
    pub fn can_fill(&mut self, array: Formula, unique: bool) -> bool {
        self.can_extend(array)
            && (!unique
                || self.formulas.holds_when_empty(array)
                || !self.unique_moves(array, History::default()).is_empty())
    }

    fn can_extend(&mut self, array: Formula) -> bool {
        self.formulas.holds_when_empty(array)
            || self.ask(Question::Array(array), |solver| {
                let parts = solver.formulas.conjuncts(array);
                if let Some((item, sizes)) = solver.as_plain_list(&parts) {
                    return !sizes.is_empty() && solver.is_satisfiable(item);
                }
                // A search would go all the way to a large maximum before it gave up.
                let is_maximum = |part: Formula| {
                    !part.is_positive() && matches!(solver.formulas.node(part), Node::Size(_))
                };
                let unbounded: List = parts.iter().copied().filter(|&part| !is_maximum(part)).collect();
                let unbounded = solver.formulas.and(&unbounded);
                (unbounded == array || solver.can_extend(unbounded))
                    && solver.steps(array, Formula::TRUE).iter().any(|step| solver.can_extend(step.rest))
            })
    }

    /// If `parts` only bound the size and constrain all items alike: that constraint, and the sizes.
    pub(super) fn as_plain_list(&mut self, parts: &[Formula]) -> Option<(Formula, Range<u32>)> {
        let (mut min, mut limit, mut items) = (0, u32::MAX, List::new());
        for &part in parts {
            match (self.formulas.node(part), part.is_positive()) {
                (Node::Size(size), true) => min = min.max(size),
                (Node::Size(size), false) => limit = limit.min(size),
                (Node::Contains { item, from: 0, count: 1 }, false) => items.push(!item),
                _ => return None,
            }
        }
        Some((self.formulas.and(&items), min..limit))
    }

    /// The moves by one item that satisfies `value`, whether or not the array can be completed then.
    fn steps(&mut self, array: Formula, value: Formula) -> Moves {
        let asking = self.rewrite(array, mentions::ITEMS | mentions::SIZE, &mut |solver, atom| {
            let formulas = &mut *solver.formulas;
            let derivative = match formulas.node(atom) {
                Node::Size(size) => formulas.size(size - 1),
                Node::Tuple(items) => {
                    let later = Span { start: items.start + 1, ..items };
                    let parts = [formulas.head(formulas.lists[items][0]), formulas.tuple_in(later)];
                    formulas.and(&parts)
                }
                Node::Contains { item, from: 0, count } => {
                    let (head, fewer) = (formulas.head(item), formulas.contains(item, 0, count - 1));
                    let other =
                        if count == 1 { atom.unsigned() } else { formulas.and(&[!head, atom.unsigned()]) };
                    let counted = formulas.and(&[head, fewer]);
                    formulas.or(&[counted, other])
                }
                Node::Contains { item, from, count } => formulas.contains(item, from - 1, count),
                _ => atom.unsigned(),
            };
            derivative.signed(atom.is_positive())
        });
        self.all_moves(MoveSearch::new(value, asking))
    }

    /// The moves by one item after which the array can be completed.
    pub fn item_moves(&mut self, array: Formula) -> Moves {
        let mut moves = self.steps(array, Formula::TRUE);
        moves.retain(|step| self.can_extend(step.rest));
        moves
    }

    /// One of those moves by an item that some `contains` still waits for, if more than `few` are waiting.
    pub fn move_by_a_wanted_item(&mut self, array: Formula, few: usize) -> Option<Move> {
        let wanted =
            self.formulas.conjuncts(array).into_iter().filter_map(|part| match self.formulas.node(part) {
                Node::Contains { item, from: 0, .. } if part.is_positive() => Some(item),
                _ => None,
            });
        let wanted: List = wanted.collect();
        if wanted.len() <= few {
            return None;
        }
        self.steps(array, wanted[0]).into_iter().find(|step| self.can_extend(step.rest))
    }

    /// The same as [`Solver::item_moves`], where no item may equal another or one of `history`.
    pub fn unique_moves(&mut self, array: Formula, history: History) -> Moves {
        let mut moves = self.item_moves(array);
        if !moves.iter().all(|step| self.formulas.holds_when_empty(step.rest))
            && let Some(scarce) = self.scarce_moves(array, history)
        {
            moves = scarce;
        }
        moves.iter_mut().for_each(|step| step.value = self.unused(step.value, history));
        moves.retain(|step| self.is_satisfiable(step.value));
        moves
    }

    /// The moves that leave enough values for the items still needed. `None` if no values can run out.
    fn scarce_moves(&mut self, array: Formula, history: History) -> Option<Moves> {
        let (values, enough) = self.partition(array);
        let mut stocks = Vec::new();
        for &value in &values {
            stocks.push(Stock { value, left: self.count_unused(value, history, enough) });
        }
        if stocks.iter().all(|stock| stock.left == enough) {
            return None;
        }
        let mut moves = Moves::new();
        for (index, rest, left) in self.draws(array, &stocks, stocks.iter().map(|stock| stock.left).collect())
        {
            if self.can_draw_to_the_end(rest, &stocks, left) {
                moves.push(Move { value: stocks[index].value, rest });
            }
        }
        Some(moves)
    }

    /// The values that `array` can take, split by all its schemas, and more items than it can need.
    pub(super) fn partition(&mut self, array: Formula) -> (List, u32) {
        let (mut schemas, mut enough) = (List::new(), self.largest_minimum(array).saturating_add(1));
        for atom in self.atoms(array, mentions::ITEMS) {
            let needed = match self.formulas.node(atom) {
                Node::Tuple(items) => {
                    schemas.extend_from_slice(&self.formulas.lists[items]);
                    items.len() as u32
                }
                Node::Contains { item, from, count } => {
                    schemas.push(!item);
                    if atom.is_positive() { from.saturating_add(count) } else { from }
                }
                _ => 0,
            };
            enough = enough.saturating_add(needed);
        }
        let parts = self.formulas.conjuncts(array);
        let of_every_item: List =
            parts.iter().filter_map(|&part| Some(self.as_plain_list(&[part])?.0)).collect();
        let mut values = List::from_slice(&[self.formulas.and(&of_every_item)]);
        for schema in schemas {
            values = self.split_by(&values, schema);
        }
        (values, enough)
    }

    /// Each of `values` in two parts, which satisfy `schema` and do not, less the parts that have no value.
    pub(super) fn split_by(&mut self, values: &[Formula], schema: Formula) -> List {
        let halves = values.iter().flat_map(|&value| [[value, schema], [value, !schema]]);
        let mut parts: List = halves.map(|half| self.formulas.and(&half)).collect();
        parts.retain(|part| self.spend(4) && self.is_satisfiable(*part));
        parts
    }

    /// For each stock that can give the next item: its index, the rest, and what is left then.
    fn draws(&mut self, array: Formula, stocks: &[Stock], left: Vec<u32>) -> Vec<(usize, Formula, Vec<u32>)> {
        let mut draws = Vec::new();
        for index in (0..stocks.len()).filter(|&index| left[index] > 0) {
            for rest in self.rests_after(array, stocks[index].value) {
                let mut left = left.clone();
                left[index] -= 1;
                draws.push((index, rest, left));
            }
        }
        draws
    }

    /// What an item that satisfies `value` can leave of `array`, such that it can be completed.
    fn rests_after(&mut self, array: Formula, value: Formula) -> List {
        if let Some(&known) = self.cache.rests.get(&(array, value)) {
            return List::from_slice(&self.formulas.lists[known]);
        }
        let rests: List = self
            .steps(array, value)
            .iter()
            .map(|step| step.rest)
            .filter(|&rest| self.can_extend(rest))
            .collect();
        // While a question is open, a "no" may yet be taken back.
        if self.cache.open_questions == 0 {
            self.cache.rests.insert((array, value), self.formulas.lists.intern(&rests));
        }
        rests
    }

    fn can_draw_to_the_end(&mut self, array: Formula, stocks: &[Stock], left: Vec<u32>) -> bool {
        let mut visited = FxHashSet::default();
        let mut unvisited = vec![(array, left)];
        while let Some((array, left)) = unvisited.pop() {
            if self.formulas.holds_when_empty(array) {
                return true;
            }
            if self.spend(4 + stocks.len()) && visited.insert((array, left.clone())) {
                let draws = self.draws(array, stocks, left).into_iter();
                unvisited.extend(draws.filter(|draw| draw.1 != array).map(|(_, rest, left)| (rest, left)));
            }
        }
        false
    }
}
