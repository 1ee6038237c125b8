//! A Lark grammar as it is written.

use crate::regex::NodeId;
use crate::source::Place;

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl Name<'_> {
    pub fn place(&self) -> Place {
        self.at..self.at + self.text.len()
    }

    pub fn is_terminal(&self) -> bool {
        self.text.contains(|c: char| c.is_ascii_uppercase())
    }
}

/// An index into a [`Syntax`].
pub type ItemId = usize;

/// The items of all definitions, in one flat list that drops without recursion.
pub type Syntax<'a> = Vec<Item<'a>>;

pub enum Item<'a> {
    /// A string, a range or a regular expression.
    Pattern(NodeId, Place),
    /// A rule, a terminal or a parameter; with arguments, a template.
    Call(Name<'a>, Vec<ItemId>),
    Sequence(Vec<ItemId>),
    Choice(Vec<ItemId>),
    Repeat {
        body: ItemId,
        min: u32,
        max: u32,
        place: Place,
    },
}

pub struct Definition<'a> {
    pub name: Name<'a>,
    pub parameters: Vec<Name<'a>>,
    pub body: ItemId,
}

pub enum Statement<'a> {
    Define(Definition<'a>),
    Override(Definition<'a>),
    Extend(Definition<'a>),
    Import { module: &'a str, name: Name<'a>, alias: Name<'a> },
    Ignore(ItemId, Place),
}
