//! The bodies of rules as Lark's trees, and the helper rules and plain alternatives that it makes of them.
//!
//! `a+` becomes a helper rule, which all repeats of an equal tree share. `a+` and `(a)+` are different trees, so
//! they get two rules, and a grammar can have a conflict with the one that it does not have with the other.

use indexmap::IndexSet;
use maskwright_grammar::{LimitExceeded, UNBOUNDED, Work, with_stack};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bnf::{Rule, Symbol};
use crate::source::Place;

/// Counts below this are written out, and others are split into helper rules.
const MAX_WRITTEN_OUT: u32 = 50;
/// The most symbols in such a helper rule.
const MAX_FACTOR: u32 = 5;

pub type ShapeId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    /// `None` stands for a child that `[...]` leaves out. It matches the empty text.
    Leaf(Option<Symbol>),
    Sequence(Vec<ShapeId>),
    Choice(Vec<ShapeId>),
}

/// The repeat that a helper rule stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Helper {
    Loop(ShapeId),
    Counted { times: u32, more: u32, target: ShapeId, atom: ShapeId, is_upper_bound: bool },
}

/// Sequences of leaves, without repetition.
pub type Alternatives = IndexSet<Vec<Option<Symbol>>, FxBuildHasher>;

#[derive(Default)]
pub struct Shapes {
    shapes: IndexSet<Shape, FxBuildHasher>,
    helpers: FxHashMap<Helper, ShapeId>,
    /// Each helper rule with its body.
    pub helper_bodies: Vec<(u32, ShapeId)>,
}

/// Where new helper rules go, and the repeat that they are for.
pub struct Site<'a> {
    pub rules: &'a mut Vec<Rule>,
    pub owner: u32,
    pub place: &'a Place,
}

impl Shapes {
    pub fn add(&mut self, shape: Shape) -> ShapeId {
        self.shapes.insert_full(shape).0
    }

    fn copies(&mut self, groups: &[(ShapeId, u32)]) -> ShapeId {
        let parts = groups.iter().flat_map(|&(shape, count)| std::iter::repeat_n(shape, count as usize));
        self.add(Shape::Sequence(parts.collect()))
    }

    /// `body`, or else `placeholders` children that are left out.
    pub fn optional(&mut self, body: ShapeId, placeholders: u32) -> ShapeId {
        let placeholder = self.add(Shape::Leaf(None));
        let nothing = self.copies(&[(placeholder, placeholders)]);
        self.add(Shape::Choice(vec![body, nothing]))
    }

    /// The shape, and how many copies of `body` it holds at most outside helper rules.
    pub fn repeat(&mut self, body: ShapeId, min: u32, max: u32, site: &mut Site) -> (ShapeId, u32) {
        match (min, max) {
            (0, 1) => (self.optional(body, 0), 1),
            (0, UNBOUNDED) => {
                let some = self.repeat(body, 1, UNBOUNDED, site).0;
                (self.optional(some, 0), 0)
            }
            (1, UNBOUNDED) => {
                let options = |shapes: &mut Self, rule| {
                    vec![shapes.copies(&[(body, 1)]), shapes.copies(&[(rule, 1), (body, 1)])]
                };
                (self.helper(Helper::Loop(body), site, options), 0)
            }
            (_, ..MAX_WRITTEN_OUT) => {
                let options = (min..=max).map(|count| self.copies(&[(body, count)])).collect();
                (self.add(Shape::Choice(options)), max)
            }
            _ => (self.counted(body, min, max, site), 0),
        }
    }

    fn counted(&mut self, atom: ShapeId, min: u32, max: u32, site: &mut Site) -> ShapeId {
        let exactly = |shapes: &mut Self, target, (times, more), site: &mut Site| {
            let helper = Helper::Counted { times, more, target, atom, is_upper_bound: false };
            shapes.helper(helper, site, |shapes, _| vec![shapes.copies(&[(target, times), (atom, more)])])
        };
        let least = factors(min).into_iter().fold(atom, |target, factor| exactly(self, target, factor, site));
        if min == max {
            return least;
        }
        // `target` is so many atoms, and `fewer` any smaller number of them.
        let (mut target, mut fewer) = (atom, self.copies(&[]));
        for (times, more) in factors(max - min + 1) {
            let helper = Helper::Counted { times, more, target, atom, is_upper_bound: true };
            fewer = self.helper(helper, site, |shapes, _| {
                let short = (0..times).map(|count| [(target, count), (fewer, 1)]);
                let long = (0..more).map(|count| [(target, times), (atom, count)]);
                short.chain(long).map(|groups| shapes.copies(&groups)).collect()
            });
            target = exactly(self, target, (times, more), site);
        }
        let both = self.copies(&[(least, 1), (fewer, 1)]);
        self.add(Shape::Choice(vec![both]))
    }

    fn helper(
        &mut self,
        helper: Helper,
        site: &mut Site,
        options: impl FnOnce(&mut Self, ShapeId) -> Vec<ShapeId>,
    ) -> ShapeId {
        if let Some(&known) = self.helpers.get(&helper) {
            return known;
        }
        let rule = site.rules.len() as u32;
        let shown = format!("a repeat in {}", site.rules[site.owner as usize].shown);
        site.rules.push(Rule { shown, place: site.place.clone(), priority: 0 });
        let leaf = self.add(Shape::Leaf(Some(Symbol::Rule(rule))));
        let options = options(self, leaf);
        let body = self.add(Shape::Choice(options));
        self.helper_bodies.push((rule, body));
        self.helpers.insert(helper, leaf);
        leaf
    }

    /// Multiplies out the choices in `shape`.
    pub fn alternatives(&self, shape: ShapeId, work: &mut Work) -> Result<Alternatives, LimitExceeded> {
        with_stack(|| match &self.shapes[shape] {
            &Shape::Leaf(leaf) => Ok(Alternatives::from_iter([vec![leaf]])),
            Shape::Choice(options) => options.iter().try_fold(Alternatives::default(), |mut all, &option| {
                let more = self.alternatives(option, work)?;
                work.charge(more.len())?;
                all.extend(more);
                Ok(all)
            }),
            Shape::Sequence(parts) => {
                parts.iter().try_fold(Alternatives::from_iter([vec![]]), |heads, &part| {
                    let (tails, mut all) = (self.alternatives(part, work)?, Alternatives::default());
                    for (head, tail) in
                        heads.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail)))
                    {
                        work.charge(4 + (head.len() + tail.len()) / 4)?;
                        all.insert([&head[..], tail].concat());
                    }
                    Ok(all)
                })
            }
        })
    }
}

/// Steps `(times, more)` that lead from 1 to `count`, each multiplying and then adding.
fn factors(count: u32) -> Vec<(u32, u32)> {
    let times = (2..=MAX_FACTOR).rev().find(|times| times + count % times <= MAX_FACTOR);
    match times.filter(|_| count > MAX_FACTOR) {
        Some(times) => [factors(count / times), vec![(times, count % times)]].concat(),
        None => vec![(count, 0)],
    }
}
