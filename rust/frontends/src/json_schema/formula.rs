//! Schemas as hash-consed Boolean formulas.
//!
//! A formula speaks either of any JSON value, or of the values of one [`Kind`]. [`Node::Kinds`] leads from
//! the first sort to the second, and atoms such as [`Node::Property`] lead back.

use std::ops::Not;

use indexmap::IndexSet;
use maskwright_grammar::{Numbered, Pool, Span, with_stack};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::decimal::Decimal;
use super::formats::Format;
use super::json::{Id, Json, Value};
use super::patterns::{Pattern, Patterns};
use super::texts::{Text, Texts};

pub type Interner<T> = IndexSet<T, FxBuildHasher>;
pub type List = SmallVec<[Formula; 8]>;

/// A node, with negation in the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Formula(u32);

impl Formula {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub fn constant(holds: bool) -> Self {
        Self::TRUE.signed(holds)
    }

    pub fn is_positive(self) -> bool {
        self.0 & 1 == 0
    }

    /// The formula itself if `positive`, else its negation.
    pub fn signed(self, positive: bool) -> Self {
        Self(self.0 ^ u32::from(!positive))
    }

    pub fn unsigned(self) -> Self {
        Self(self.0 & !1)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// A dense number that a formula shares with its negation.
    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Null, Self::Boolean, Self::Number, Self::String, Self::Array, Self::Object];
}

/// One formula for each [`Kind`].
pub type ByKind = [Formula; 6];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    True,
    /// The operands keep their order, which decides the order of keys.
    And(Span),

    // Of any value.
    Kinds(Span),
    /// An index into [`Formulas::targets`].
    Reference(u32),
    OneOf(Span),
    /// No value lies within more than so many arrays and objects, counting from this one.
    MaxDepth(u32),

    // Of scalars.
    IsTrue,
    /// One of these strings or numbers, sorted by id.
    Listed(Span),
    Pattern(Pattern),
    Format(Format),
    /// The string spells a number that satisfies the formula.
    Numeral(Formula),
    Above {
        bound: Text,
        or_equal: bool,
    },
    MultipleOf(Text),
    Integer,

    /// At least so many characters, items or members.
    Size(u32),

    // Of objects.
    Members(u32),
    /// The key is absent, or its value satisfies the formula.
    Property(Text, Formula),
    /// For each class of undeclared keys in some key table, what their values satisfy.
    Undeclared(Span),

    // Of arrays.
    /// What the first items satisfy, as far as there are any.
    Tuple(Span),
    /// At least `count` items from the index `from` on satisfy `item`.
    Contains {
        item: Formula,
        from: u32,
        count: u32,
    },
    Unique,

    /// The item or member value that is being read satisfies the formula.
    Head(Formula),
}

/// What one schema says of each member of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub properties: Span,
    pub patterns: Span,
    pub additional: Formula,
    pub names: Formula,
    /// Whether the schema has `properties`.
    pub lists_keys: bool,
    /// Whether it has `additionalProperties` or `unevaluatedProperties`.
    pub speaks_of_other_keys: bool,
}

impl Shape {
    /// Takes no member at all.
    pub const CLOSED: Self = Self {
        properties: Span { start: 0, end: 0 },
        patterns: Span { start: 0, end: 0 },
        additional: Formula::FALSE,
        names: Formula::TRUE,
        lists_keys: true,
        speaks_of_other_keys: false,
    };
}

/// Bits that tell which atoms a formula may have, without a look inside it.
pub mod mentions {
    use super::Text;

    pub const SIZE: u64 = 1;
    pub const MEMBERS: u64 = 2;
    pub const UNDECLARED: u64 = 4;
    pub const ITEMS: u64 = 8;
    pub const UNIQUE: u64 = 16;
    pub const HEAD: u64 = 32;
    pub const TRUTH: u64 = 64;
    pub const NAMES: u64 = !127;

    pub fn name(name: Text) -> u64 {
        128 << (name.index() % 57)
    }
}

#[derive(Clone, Copy)]
struct Facts {
    mentions: u64,
    holds_when_empty: bool,
    /// The conjunction that last had this node as an operand, and with which sign.
    last_use: (u32, Formula),
}

/// A formula with its negation moved inward by one level.
pub enum View {
    All(List),
    Any(List),
    Atom(Node),
}

pub struct Formulas {
    nodes: Numbered<Node>,
    facts: Vec<Facts>,
    conjunctions_made: u32,
    pub lists: Pool<Formula>,
    pub texts: Texts,
    pub text_lists: Pool<Text>,
    pub properties: Pool<(Text, Formula)>,
    pub pattern_properties: Pool<(Pattern, Formula)>,
    pub patterns: Patterns,
    pub shapes: Interner<Shape>,
    /// What each [`Node::Reference`] stands for.
    pub targets: Vec<Formula>,
    /// Work that has not been put on the meter yet.
    pub unpaid_work: usize,
}

maskwright_grammar::prefetch_fields!(Formulas: nodes, lists, texts);

impl Formulas {
    pub fn new() -> Self {
        let mut formulas = Self {
            nodes: Numbered::with_capacity(112),
            facts: Vec::with_capacity(112),
            conjunctions_made: 0,
            lists: Pool::default(),
            texts: Texts::default(),
            text_lists: Pool::default(),
            properties: Pool::default(),
            pattern_properties: Pool::default(),
            patterns: Patterns::default(),
            shapes: Interner::default(),
            targets: Vec::new(),
            unpaid_work: 0,
        };
        formulas.atom(Node::True);
        formulas
    }

    pub fn node_count(&self) -> usize {
        self.nodes.count()
    }

    pub fn bytes(&self) -> usize {
        let pools = self.lists.bytes() + self.text_lists.bytes() + self.properties.bytes();
        self.nodes.count() * 80 + self.shapes.len() * 48 + self.texts.bytes() + pools
    }

    /// The node of `formula`, whatever its sign.
    pub fn node(&self, formula: Formula) -> Node {
        self.nodes[formula.index() as u32]
    }

    pub fn view(&self, formula: Formula) -> View {
        match self.node(formula) {
            Node::And(operands) if formula.is_positive() => {
                View::All(List::from_slice(&self.lists[operands]))
            }
            Node::And(operands) => View::Any(self.lists[operands].iter().map(|&operand| !operand).collect()),
            atom => View::Atom(atom),
        }
    }

    /// The formulas whose conjunction `formula` is.
    pub fn conjuncts(&self, formula: Formula) -> List {
        match self.node(formula) {
            Node::And(operands) if formula.is_positive() => List::from_slice(&self.lists[operands]),
            _ if formula == Formula::TRUE => List::new(),
            _ => List::from_slice(&[formula]),
        }
    }

    pub fn mentions(&self, formula: Formula, bits: u64) -> bool {
        self.facts[formula.index()].mentions & bits != 0
    }

    /// Whether the empty array or object satisfies `formula`.
    pub fn holds_when_empty(&self, formula: Formula) -> bool {
        self.facts[formula.index()].holds_when_empty == formula.is_positive()
    }

    /// `formula`, or what it refers to.
    pub fn resolved(&self, mut formula: Formula) -> Formula {
        while let Node::Reference(index) = self.node(formula) {
            formula = self.targets[index as usize].signed(formula.is_positive());
        }
        formula
    }

    pub fn atom(&mut self, node: Node) -> Formula {
        self.unpaid_work += 1;
        let index = self.nodes.number(node);
        if index as usize == self.facts.len() {
            let (mentions, holds_when_empty) = self.summarize(node);
            self.facts.push(Facts { mentions, holds_when_empty, last_use: (0, Formula::TRUE) });
        }
        Formula(index << 1)
    }

    fn summarize(&self, node: Node) -> (u64, bool) {
        match node {
            Node::And(operands) => self.lists[operands].iter().fold((0, true), |(bits, holds), &operand| {
                (bits | self.facts[operand.index()].mentions, holds && self.holds_when_empty(operand))
            }),
            Node::Size(_) => (mentions::SIZE, false),
            Node::Members(_) => (mentions::MEMBERS, true),
            Node::Property(name, _) => (mentions::name(name), true),
            Node::Undeclared(_) => (mentions::UNDECLARED, true),
            Node::Tuple(_) => (mentions::ITEMS, true),
            Node::Contains { .. } => (mentions::ITEMS, false),
            Node::Unique => (mentions::UNIQUE, true),
            Node::Head(_) => (mentions::HEAD, true),
            Node::IsTrue => (mentions::TRUTH, true),
            _ => (0, true),
        }
    }

    pub fn and(&mut self, operands: &[Formula]) -> Formula {
        match *operands {
            [] => return Formula::TRUE,
            [only] | [only, Formula::TRUE] | [Formula::TRUE, only] => return only,
            _ => self.conjunctions_made += 1,
        }
        let mut kept = List::new();
        for operand in operands.iter().filter(|&&operand| operand != Formula::TRUE) {
            let parts = match self.node(*operand) {
                Node::And(inner) if operand.is_positive() => &self.lists[inner],
                _ => std::slice::from_ref(operand),
            };
            self.unpaid_work += parts.len() / 4;
            for &part in parts {
                let last_use = &mut self.facts[part.index()].last_use;
                if part == Formula::FALSE || *last_use == (self.conjunctions_made, !part) {
                    return Formula::FALSE;
                }
                if last_use.0 != self.conjunctions_made {
                    *last_use = (self.conjunctions_made, part);
                    kept.push(part);
                }
            }
        }
        self.unpaid_work += kept.len() / 4;
        match kept[..] {
            [] => Formula::TRUE,
            [only] => only,
            _ => {
                let operands = self.lists.intern(&kept);
                self.atom(Node::And(operands))
            }
        }
    }

    pub fn or(&mut self, operands: &[Formula]) -> Formula {
        let negated: List = operands.iter().map(|&operand| !operand).collect();
        !self.and(&negated)
    }

    pub fn by_kind(&mut self, parts: ByKind) -> Formula {
        if parts == [Formula::TRUE; 6] || parts == [Formula::FALSE; 6] {
            return parts[0];
        }
        let parts = self.lists.intern(&parts);
        self.atom(Node::Kinds(parts))
    }

    /// Values of `kind` satisfy `formula`, and all others satisfy `otherwise`.
    pub fn of_kind(&mut self, kind: Kind, formula: Formula, otherwise: Formula) -> Formula {
        self.by_kind(Kind::ALL.map(|each| if each == kind { formula } else { otherwise }))
    }

    pub fn listed(&mut self, values: &mut Vec<Text>) -> Formula {
        if values.is_empty() {
            return Formula::FALSE;
        }
        self.unpaid_work += values.len();
        values.sort_unstable();
        values.dedup();
        let values = self.text_lists.intern(values);
        self.atom(Node::Listed(values))
    }

    pub fn size(&mut self, at_least: u32) -> Formula {
        if at_least == 0 { Formula::TRUE } else { self.atom(Node::Size(at_least)) }
    }

    pub fn members(&mut self, shape: Shape) -> Formula {
        let index = self.shapes.insert_full(shape).0;
        self.atom(Node::Members(index as u32))
    }

    pub fn property(&mut self, name: Text, value: Formula) -> Formula {
        if value == Formula::TRUE { value } else { self.atom(Node::Property(name, value)) }
    }

    pub fn has(&mut self, name: Text) -> Formula {
        !self.property(name, Formula::FALSE)
    }

    pub fn tuple(&mut self, items: &[Formula]) -> Formula {
        let items = self.lists.intern(items);
        self.tuple_in(items)
    }

    pub fn tuple_in(&mut self, items: Span) -> Formula {
        if items.is_empty() { Formula::TRUE } else { self.atom(Node::Tuple(items)) }
    }

    pub fn contains(&mut self, item: Formula, from: u32, count: u32) -> Formula {
        match item {
            _ if count == 0 => Formula::TRUE,
            Formula::FALSE => Formula::FALSE,
            Formula::TRUE => self.size(from.saturating_add(count)),
            _ => self.atom(Node::Contains { item, from, count }),
        }
    }

    /// Every item from the index `from` on satisfies `item`.
    pub fn every_item(&mut self, item: Formula, from: u32) -> Formula {
        !self.contains(!item, from, 1)
    }

    pub fn head(&mut self, value: Formula) -> Formula {
        match self.resolved(value) {
            constant @ (Formula::TRUE | Formula::FALSE) => constant,
            value => self.atom(Node::Head(value.unsigned())).signed(value.is_positive()),
        }
    }

    pub fn number(&mut self, value: &Decimal) -> Text {
        self.texts.intern(&value.to_string())
    }

    /// By kind, what it takes to equal one of `values`.
    pub fn equal_to_any(&mut self, json: &Json, values: impl Iterator<Item = Id>) -> ByKind {
        let mut options: [List; 6] = Default::default();
        let (mut numbers, mut strings) = (Vec::new(), Vec::new());
        for id in values {
            match json.value(id) {
                Value::Null => options[Kind::Null as usize].push(Formula::TRUE),
                Value::Boolean(truth) => {
                    options[Kind::Boolean as usize].push(self.atom(Node::IsTrue).signed(truth))
                }
                Value::Number(text) => numbers.push(self.number(&Decimal::parse(text))),
                Value::String(text) => strings.push(self.texts.intern(text)),
                Value::Array => options[Kind::Array as usize].push(self.equal_to_array(json, id)),
                Value::Object => options[Kind::Object as usize].push(self.equal_to_object(json, id)),
            }
        }
        options[Kind::Number as usize].push(self.listed(&mut numbers));
        options[Kind::String as usize].push(self.listed(&mut strings));
        options.map(|options| self.or(&options))
    }

    pub fn equal_to(&mut self, json: &Json, value: Id) -> Formula {
        let parts = with_stack(|| self.equal_to_any(json, std::iter::once(value)));
        self.by_kind(parts)
    }

    /// Like [`Formulas::equal_to`], but the very same formula for equal values, whatever the order of their keys.
    pub fn identical_to(&mut self, json: &Json, value: Id) -> Formula {
        let mut identical_to = |id| with_stack(|| self.identical_to(json, id));
        let (kind, part) = match json.value(value) {
            Value::Array => {
                let items: List = json.children(value).map(identical_to).collect();
                (Kind::Array, self.array_of(&items))
            }
            Value::Object => {
                let values: List = json.children(value).map(&mut identical_to).collect();
                let keys = json.children(value).map(|id| self.texts.intern(json.key(id)));
                let mut members: Vec<_> = keys.zip(values).collect();
                members.sort_unstable_by_key(|member| member.0);
                (Kind::Object, self.object_of(&members))
            }
            _ => return self.equal_to(json, value),
        };
        self.of_kind(kind, part, Formula::FALSE)
    }

    fn equal_to_array(&mut self, json: &Json, array: Id) -> Formula {
        let items: List = json.children(array).map(|item| self.equal_to(json, item)).collect();
        self.array_of(&items)
    }

    /// The arrays that have just these items.
    pub fn array_of(&mut self, items: &[Formula]) -> Formula {
        let parts = [self.tuple(items), self.size(items.len() as u32), !self.size(items.len() as u32 + 1)];
        self.and(&parts)
    }

    fn equal_to_object(&mut self, json: &Json, object: Id) -> Formula {
        let members: Vec<_> = json
            .children(object)
            .map(|id| (self.texts.intern(json.key(id)), self.equal_to(json, id)))
            .collect();
        self.object_of(&members)
    }

    /// The objects that have just these members.
    pub fn object_of(&mut self, members: &[(Text, Formula)]) -> Formula {
        let shape = Shape { properties: self.properties.intern(members), ..Shape::CLOSED };
        let mut parts: List = members.iter().map(|&(name, _)| self.has(name)).collect();
        parts.push(self.members(shape));
        self.and(&parts)
    }
}
