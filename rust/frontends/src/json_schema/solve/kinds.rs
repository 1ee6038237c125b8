//! Projects a formula about any value onto each kind of value.

use maskwright_grammar::{Span, with_stack};
use rustc_hash::FxHashSet;

use super::Solver;
use crate::json_schema::formula::{ByKind, Formula, Kind, List, Node, Shape, mentions};
use crate::json_schema::texts::Text;

impl Solver<'_> {
    pub fn kinds(&mut self, value: Formula) -> ByKind {
        let value = self.formulas.resolved(value);
        let parts = match self.formulas.node(value) {
            Node::Kinds(parts) => std::array::from_fn(|kind| self.formulas.lists[parts][kind]),
            Node::And(operands) => self.combine(value, operands, |solver, parts| solver.formulas.and(parts)),
            Node::OneOf(operands) => self.combine(value, operands, Self::exactly_one),
            Node::MaxDepth(levels) => self.within_depth(levels),
            _ => [Formula::TRUE; 6],
        };
        parts.map(|part| part.signed(value.is_positive()))
    }

    /// One level is spelled out at a time, as the text goes down.
    fn within_depth(&mut self, levels: u32) -> ByKind {
        let formulas = &mut *self.formulas;
        let mut parts = [Formula::TRUE; 6];
        (parts[Kind::Array as usize], parts[Kind::Object as usize]) = match levels.checked_sub(1) {
            Some(fewer) => {
                let inner = formulas.atom(Node::MaxDepth(fewer));
                let shape = Shape { additional: inner, lists_keys: false, ..Shape::CLOSED };
                (formulas.every_item(inner, 0), formulas.members(shape))
            }
            None => (Formula::FALSE, Formula::FALSE),
        };
        parts
    }

    /// Whether `atom`, which is about objects, is the one that [`Solver::within_depth`] makes.
    pub(super) fn only_limits_depth(&self, atom: Formula) -> bool {
        self.shape(atom)
            .is_some_and(|shape| matches!(self.formulas.node(shape.additional), Node::MaxDepth(_)))
    }

    fn combine(
        &mut self,
        value: Formula,
        operands: Span,
        join: fn(&mut Self, &[Formula]) -> Formula,
    ) -> ByKind {
        if let Some(&known) = self.cache.kinds.get(&value.unsigned()) {
            return known;
        }
        if !self.spend(4 + 2 * operands.len()) {
            return [Formula::FALSE; 6];
        }
        let mut columns: [List; 6] = Default::default();
        for index in operands.indices() {
            let parts = with_stack(|| self.kinds(self.formulas.lists[index]));
            columns.iter_mut().zip(parts).for_each(|(column, part)| column.push(part));
        }
        let parts = columns.map(|column| join(self, &column));
        self.cache.kinds.insert(value.unsigned(), parts);
        parts
    }

    fn exactly_one(&mut self, options: &[Formula]) -> Formula {
        let options: List = options.iter().copied().filter(|&option| option != Formula::FALSE).collect();
        if options.len() < 2 || self.are_tagged_apart(&options) {
            return self.formulas.or(&options);
        }
        let mut negated: List = options.iter().map(|&option| !option).collect();
        let mut cases = List::new();
        for (index, &option) in options.iter().enumerate() {
            if !self.spend(options.len() / 4) {
                break;
            }
            // The option goes first, since its keys do.
            let displaced = negated[0];
            (negated[index], negated[0]) = (displaced, option);
            cases.push(self.formulas.and(&negated));
            (negated[index], negated[0]) = (!option, displaced);
        }
        self.formulas.or(&cases)
    }

    /// Whether the options list different values, or are objects that require different values for one key.
    /// That spares the many negations of a large tagged union.
    fn are_tagged_apart(&mut self, options: &[Formula]) -> bool {
        let first = self.formulas.conjuncts(options[0]);
        let required = first.iter().filter_map(|&part| match self.formulas.node(part) {
            Node::Property(name, Formula::FALSE) if !part.is_positive() => Some(name),
            _ => None,
        });
        let keys: Vec<_> = required.take(16).collect();
        self.are_apart(options.iter().map(|&option| self.listed_in(option)))
            || keys.into_iter().any(|key| self.are_apart(options.iter().map(|&option| self.tag(option, key))))
    }

    fn are_apart(&self, mut lists: impl Iterator<Item = Option<Span>>) -> bool {
        let mut seen = FxHashSet::default();
        lists.all(|list| {
            list.is_some_and(|list| self.formulas.text_lists[list].iter().all(|&text| seen.insert(text)))
        })
    }

    /// Values among which are all that satisfy `scalar`.
    fn listed_in(&self, scalar: Formula) -> Option<Span> {
        self.formulas.conjuncts(scalar).into_iter().find_map(|part| match self.formulas.node(part) {
            Node::Listed(values) if part.is_positive() => Some(values),
            _ => None,
        })
    }

    /// The strings among which the value of `key` is, if `object` requires that key. Projecting that value
    /// could lead back here, so only a schema without subschemas is looked at.
    fn tag(&self, object: Formula, key: Text) -> Option<Span> {
        let formulas = &*self.formulas;
        let parts = formulas.conjuncts(object);
        parts.iter().find(|&&part| {
            !part.is_positive() && formulas.node(part) == Node::Property(key, Formula::FALSE)
        })?;
        parts.iter().filter(|part| part.is_positive()).find_map(|&part| {
            let Node::Members(shape) = formulas.node(part) else { return None };
            let properties = &formulas.properties[formulas.shapes[shape as usize].properties];
            let value = formulas.resolved(properties.iter().find(|property| property.0 == key)?.1);
            let Node::Kinds(by_kind) = formulas.node(value) else { return None };
            let by_kind = &formulas.lists[by_kind];
            let kinds_taken = by_kind.iter().filter(|&&part| part != Formula::FALSE).count();
            self.listed_in(by_kind[Kind::String as usize]).filter(|_| value.is_positive() && kinds_taken == 1)
        })
    }

    /// Whether it is plain to see that no value satisfies both.
    pub(super) fn are_disjoint(&mut self, a: Formula, b: Formula) -> bool {
        self.kinds(a).into_iter().zip(self.kinds(b)).all(|(a, b)| {
            if a == Formula::FALSE || b == Formula::FALSE || a == !b {
                return true;
            }
            let (Some(a), Some(b)) = (self.listed_in(a), self.listed_in(b)) else { return false };
            let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
            self.formulas.unpaid_work += few.len();
            let lists = &self.formulas.text_lists;
            lists[few].iter().all(|text| lists[many].binary_search(text).is_err())
        })
    }

    /// Which of `null`, `true` and `false` satisfy a formula about their `kind`.
    pub fn keywords(&mut self, kind: Kind, formula: Formula) -> impl Iterator<Item = &'static str> + use<> {
        let candidates: &[&str] = if kind == Kind::Null { &["null"] } else { &["true", "false"] };
        let holds = [true, false].map(|truth| self.holds_for_boolean(formula, truth));
        candidates.iter().zip(holds).filter_map(|(&keyword, holds)| holds.then_some(keyword))
    }

    fn holds_for_boolean(&mut self, formula: Formula, truth: bool) -> bool {
        self.rewrite(formula, mentions::TRUTH, &mut |_, atom| Formula::constant(atom.is_positive() == truth))
            == Formula::TRUE
    }
}
