//! The layout of an object: which keys it names, in what order, and what their values must satisfy.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use maskwright_grammar::with_stack;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Solver;
use super::classes::Class;
use crate::json_schema::KeyOrder;
use crate::json_schema::formula::{Formula, Interner, Kind, List, Node, Shape, View, mentions};
use crate::json_schema::texts::Text;

/// Several choices in one object are multiplied out only up to this many layouts.
const MAX_LAYOUTS: usize = 16;

#[derive(Clone, Copy)]
pub struct Named {
    pub name: Text,
    pub value: Formula,
    pub is_required: bool,
}

/// An object formula, split into what holds in any case and a `rest`. For most objects the rest is `TRUE`.
pub struct KeyTable {
    /// Every key that the formula names. The first `ordered` must come in this order, before all others.
    pub named: Vec<Named>,
    pub ordered: u32,
    /// Of the first `declared` keys, those that are required keep their order.
    pub declared: u32,
    pub index: FxHashMap<Text, u32>,
    /// The other keys.
    pub classes: Vec<Class>,
    pub required: u32,
    pub required_bits: u64,
    /// Over `Property`, `Undeclared` and `Size`. It never asks whether a required key is there.
    pub rest: Formula,
}

impl KeyTable {
    pub fn get(&self, name: Text) -> Option<&Named> {
        self.index.get(&name).map(|&index| &self.named[index as usize])
    }

    /// Gives the key's place, which is last if it is new.
    fn add(&mut self, name: Text) -> usize {
        match self.index.entry(name) {
            Entry::Occupied(known) => *known.get() as usize,
            Entry::Vacant(new) => {
                self.named.push(Named { name, value: Formula::TRUE, is_required: false });
                *new.insert(self.named.len() as u32 - 1) as usize
            }
        }
    }
}

impl Solver<'_> {
    /// Formulas whose union is `object`. Branches that declare keys are kept apart, each with its own order.
    pub(super) fn layouts(&mut self, object: Formula) -> List {
        let mut layouts = List::new();
        self.add_layouts(object, usize::MAX, &mut layouts);
        layouts
    }

    fn add_layouts(&mut self, object: Formula, mut room: usize, layouts: &mut List) {
        if object == Formula::FALSE || !self.spend(1 + layouts.len() / 64) {
            return;
        }
        let mut parts = self.formulas.conjuncts(object);
        let is_alone = parts.iter().filter(|&&part| !self.only_limits_depth(part)).count() == 1;
        // Beside other parts, a choice is split only if its options disagree on the keys.
        let needed = if is_alone { 1 } else { 2 };
        let mut choices = Vec::new();
        for (index, &part) in parts.iter().enumerate() {
            if !part.is_positive()
                && let View::Any(options) = self.formulas.view(part)
                && options.iter().filter(|&&option| self.declares_keys(option)).count() >= needed
            {
                choices.push((index, options));
            }
        }
        let product = choices.iter().fold(1usize, |product, choice| product.saturating_mul(choice.1.len()));
        let Some((index, options)) =
            choices.first().filter(|_| product <= room.min(MAX_LAYOUTS) || (choices.len() == 1 && room > 0))
        else {
            layouts.extend((!layouts.contains(&object)).then_some(object));
            return;
        };
        // Choices that come to light in the options must not multiply without end.
        if !is_alone {
            room = room.min(MAX_LAYOUTS * MAX_LAYOUTS) / options.len();
        }
        for &option in options {
            parts[*index] = option;
            let layout = self.formulas.and(&parts);
            with_stack(|| self.add_layouts(layout, room, layouts));
        }
    }

    fn declares_keys(&mut self, object: Formula) -> bool {
        let atoms = self.atoms(object, mentions::MEMBERS);
        atoms
            .into_iter()
            .any(|atom| atom.is_positive() && self.shape(atom).is_some_and(|shape| shape.lists_keys))
    }

    pub(super) fn shape(&self, atom: Formula) -> Option<Shape> {
        match self.formulas.node(atom) {
            Node::Members(index) => Some(self.formulas.shapes[index as usize]),
            _ => None,
        }
    }

    pub fn key_table(&self, index: u32) -> Arc<KeyTable> {
        Arc::clone(&self.cache.key_tables[index as usize])
    }

    pub(super) fn key_table_of(&mut self, object: Formula) -> u32 {
        if let Some(&known) = self.cache.key_table_of.get(&object) {
            return known;
        }
        let key_table = self.make_key_table(object);
        self.spend(16 + 2 * key_table.named.len());
        self.cache.key_table_bytes += 200 + 32 * key_table.named.len();
        self.cache.key_tables.push(Arc::new(key_table));
        *self.cache.key_table_of.entry(object).or_insert(self.cache.key_tables.len() as u32 - 1)
    }

    fn make_key_table(&mut self, object: Formula) -> KeyTable {
        let parts = self.formulas.conjuncts(object);
        let shapes: SmallVec<[Shape; 2]> =
            parts.iter().filter(|part| part.is_positive()).filter_map(|&part| self.shape(part)).collect();
        let mut key_table = self.declare(&shapes);
        let mut rest = List::new();
        for &part in &parts {
            match self.formulas.node(part) {
                Node::Members(_) if part.is_positive() => {}
                Node::Property(name, Formula::FALSE) if !part.is_positive() => {
                    let index = key_table.add(name);
                    key_table.named[index].is_required = true;
                    key_table.required += 1;
                    key_table.required_bits |= mentions::name(name);
                }
                _ => rest.push(part),
            }
        }
        self.constrain(&mut key_table, &shapes, 0);
        let rest = self.formulas.and(&rest);
        key_table.rest = self.simplify(&key_table, &shapes, rest);
        let valued = key_table.named.len();
        let conditional = self.add_other_keys(&mut key_table, &shapes);
        self.constrain(&mut key_table, &shapes, valued);
        key_table.rest = self.spell_out(&key_table, &conditional);
        key_table
    }

    fn declare(&self, shapes: &[Shape]) -> KeyTable {
        let size = shapes.iter().map(|shape| shape.properties.len()).sum();
        let mut key_table = KeyTable {
            named: Vec::with_capacity(size),
            ordered: 0,
            declared: 0,
            index: FxHashMap::with_capacity_and_hasher(size, Default::default()),
            classes: Vec::new(),
            required: 0,
            required_bits: 0,
            rest: Formula::TRUE,
        };
        for shape in shapes.iter().filter(|shape| shape.lists_keys) {
            self.formulas.properties[shape.properties].iter().for_each(|&(name, _)| _ = key_table.add(name));
        }
        let count = key_table.named.len() as u32;
        (key_table.ordered, key_table.declared) = match self.cache.key_order {
            KeyOrder::Declared => (count, count),
            KeyOrder::Relaxed => (0, count),
            KeyOrder::Any => (0, 0),
        };
        key_table
    }

    /// Applies `shapes` to the values of the named keys from the index `from` on.
    fn constrain(&mut self, key_table: &mut KeyTable, shapes: &[Shape], from: usize) {
        if from == key_table.named.len() {
            return;
        }
        for shape in shapes {
            for (index, value) in self.values_under(shape, key_table, from) {
                key_table.named[index].value = self.formulas.and(&[key_table.named[index].value, value]);
            }
        }
    }

    /// What `shape` asks of the values of the named keys from the index `from` on. A key may come twice.
    fn values_under(&mut self, shape: &Shape, key_table: &KeyTable, from: usize) -> Vec<(usize, Formula)> {
        let formulas = &*self.formulas;
        let place =
            |name| key_table.index.get(&name).map(|&index| index as usize).filter(|&index| index >= from);
        let listed = formulas.properties[shape.properties].iter();
        let mut values = Vec::with_capacity(listed.len());
        values.extend(listed.filter_map(|&(name, value)| Some((place(name)?, formulas.resolved(value)))));
        let asks_no_more =
            shape.patterns.is_empty() && shape.additional == Formula::TRUE && shape.names == Formula::TRUE;
        if !self.spend(1 + shape.properties.len()) || asks_no_more {
            return values;
        }
        let mut is_listed = SmallVec::<[bool; 64]>::from_elem(false, key_table.named.len());
        values.iter().for_each(|&(index, _)| is_listed[index] = true);
        for (index, named) in key_table.named.iter().enumerate().skip(from) {
            let value = self.value_by_spelling(shape, named.name, is_listed[index]);
            values.extend((value != Formula::TRUE).then_some((index, value)));
        }
        values
    }

    /// What `shape` asks of a key's value, apart from its entry in `properties`.
    fn value_by_spelling(&mut self, shape: &Shape, name: Text, is_listed: bool) -> Formula {
        if !self.spend(1 + shape.patterns.len()) {
            return Formula::FALSE;
        }
        if shape.names != Formula::TRUE {
            let names = self.kinds(shape.names)[Kind::String as usize];
            let names = self.language(Kind::String, names);
            if !self.language_has(names, name) {
                return Formula::FALSE;
            }
        }
        let mut matching = List::new();
        for &(pattern, value) in &self.formulas.pattern_properties[shape.patterns] {
            if self.formulas.patterns.matches(pattern, &self.formulas.texts[name], self.exprs) {
                matching.push(value);
            }
        }
        if matching.is_empty() && !is_listed { shape.additional } else { self.formulas.and(&matching) }
    }

    /// Drops from `rest` what the `certain` shapes and keys decide: above all, other branches of a `oneOf`.
    fn simplify(&mut self, key_table: &KeyTable, certain: &[Shape], rest: Formula) -> Formula {
        self.rewrite(rest, mentions::MEMBERS | key_table.required_bits, &mut |solver, atom| {
            let holds = match solver.formulas.node(atom) {
                Node::Property(name, Formula::FALSE)
                    if key_table.get(name).is_some_and(|key| key.is_required) =>
                {
                    false
                }
                Node::Members(shape) if certain.contains(&solver.formulas.shapes[shape as usize]) => true,
                Node::Members(shape)
                    if solver.contradicts(key_table, solver.formulas.shapes[shape as usize]) =>
                {
                    false
                }
                _ => return atom,
            };
            Formula::constant(holds == atom.is_positive())
        })
    }

    fn contradicts(&mut self, key_table: &KeyTable, shape: Shape) -> bool {
        key_table.required > 0
            && self.values_under(&shape, key_table, 0).into_iter().any(|(index, value)| {
                key_table.named[index].is_required && self.are_disjoint(key_table.named[index].value, value)
            })
    }

    /// Adds the keys that only the rest names, and the classes. Gives the shapes in the rest.
    fn add_other_keys(&mut self, key_table: &mut KeyTable, shapes: &[Shape]) -> Interner<Shape> {
        let atoms = self.atoms(key_table.rest, mentions::MEMBERS | mentions::NAMES);
        let conditional: Interner<Shape> = atoms.iter().filter_map(|&atom| self.shape(atom)).collect();
        let wanted_shapes =
            atoms.iter().filter(|atom| atom.is_positive()).filter_map(|&atom| self.shape(atom));
        let speaking: SmallVec<[Shape; 2]> = shapes.iter().copied().chain(wanted_shapes).collect();
        let is_closed = !self.cache.allows_extra_keys
            && speaking.iter().any(|shape| shape.lists_keys)
            && !speaking.iter().any(|shape| shape.speaks_of_other_keys);
        for shape in shapes.iter().filter(|shape| !shape.lists_keys) {
            self.formulas.properties[shape.properties].iter().for_each(|&(name, _)| _ = key_table.add(name));
        }
        let takes_new_keys = |shape: &Shape| shape.additional != Formula::FALSE || !shape.patterns.is_empty();
        if !shapes.iter().all(takes_new_keys) {
            return conditional;
        }
        // Keys that some part declares or asks for come first, since only they survive closing.
        let mut wanted = 0;
        for is_wanted in [true, false] {
            wanted = key_table.named.len();
            for &atom in &atoms {
                match self.shape(atom) {
                    Some(shape) if atom.is_positive() == is_wanted => {
                        self.formulas.properties[shape.properties]
                            .iter()
                            .for_each(|&(name, _)| _ = key_table.add(name));
                    }
                    _ => match self.formulas.node(atom) {
                        Node::Property(name, _) if atom.is_positive() != is_wanted => _ = key_table.add(name),
                        _ => {}
                    },
                }
            }
        }
        let closing = is_closed.then(|| self.closing_shape(&speaking));
        let certain: SmallVec<[Shape; 2]> = shapes.iter().copied().chain(closing).collect();
        for name in self.make_classes(key_table, &certain, &conditional) {
            key_table.add(name);
        }
        self.constrain(key_table, closing.as_slice(), wanted);
        conditional
    }

    /// A shape that takes only the keys that match a pattern of `shapes`.
    fn closing_shape(&mut self, shapes: &[Shape]) -> Shape {
        let patterns = shapes.iter().flat_map(|shape| &self.formulas.pattern_properties[shape.patterns]);
        let patterns: Vec<_> = patterns.map(|&(pattern, _)| (pattern, Formula::TRUE)).collect();
        Shape { patterns: self.formulas.pattern_properties.intern(&patterns), ..Shape::CLOSED }
    }

    /// The rest, with each shape replaced by what it says of each named key and each class.
    fn spell_out(&mut self, key_table: &KeyTable, conditional: &Interner<Shape>) -> Formula {
        self.rewrite(key_table.rest, mentions::MEMBERS | mentions::NAMES, &mut |solver, atom| {
            let spelled_out = match (solver.formulas.node(atom), solver.shape(atom)) {
                (Node::Property(name, value), _) => {
                    key_table.get(name).map_or(Formula::TRUE, |named| solver.property_of(named, value))
                }
                (_, Some(shape)) => {
                    let values = solver.values_under(&shape, key_table, 0).into_iter();
                    let mut parts: List = values
                        .map(|(index, value)| solver.property_of(&key_table.named[index], value))
                        .collect();
                    let column = conditional.get_index_of(&shape).unwrap_or(0);
                    let by_class: List =
                        key_table.classes.iter().map(|class| class.conditional[column]).collect();
                    if by_class.iter().any(|&value| value != Formula::TRUE) {
                        let by_class = solver.formulas.lists.intern(&by_class);
                        parts.push(solver.formulas.atom(Node::Undeclared(by_class)));
                    }
                    solver.formulas.and(&parts)
                }
                _ => return atom,
            };
            spelled_out.signed(atom.is_positive())
        })
    }

    fn property_of(&mut self, named: &Named, value: Formula) -> Formula {
        match value {
            _ if named.value == Formula::FALSE || named.value == value => Formula::TRUE,
            Formula::FALSE if named.is_required => Formula::FALSE,
            _ => self.formulas.property(named.name, value),
        }
    }
}
