//! A Lark grammar as it is written.

use super::llguidance::Extension;
use crate::regex::NodeId;
use crate::source::Place;

#[derive(Clone, Copy, Default)]
pub struct Name<'a> {
    pub text: &'a str,
    pub at: usize,
    /// The [`Module`] that it stands in, or 0 in the grammar itself.
    pub scope: usize,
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
    /// A string, a range or a regular expression, with its spelling.
    Pattern(NodeId, Place, &'a str),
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
    /// In round brackets.
    Group(ItemId),
    /// In square brackets.
    Maybe(ItemId),
    /// An alternative that `->` names.
    Alias(ItemId, Name<'a>),
    /// Only in a grammar for llguidance.
    Extension(Extension<'a>, Place),
}

impl Item<'_> {
    pub fn parts(&self) -> &[ItemId] {
        match self {
            Self::Pattern(..) => &[],
            Self::Call(_, parts) | Self::Sequence(parts) | Self::Choice(parts) => parts,
            Self::Repeat { body, .. } | Self::Group(body) | Self::Maybe(body) | Self::Alias(body, _) => {
                std::slice::from_ref(body)
            }
            Self::Extension(extension, _) => extension.parts(),
        }
    }
}

/// The names in `items`, in the order of the text.
pub fn names_in<'a>(syntax: &Syntax<'a>, items: &[ItemId]) -> Vec<Name<'a>> {
    let mut names = Vec::new();
    let mut unvisited: Vec<_> = items.iter().rev().collect();
    while let Some(&item) = unvisited.pop() {
        if let Item::Call(name, _) = syntax[item] {
            names.push(name);
        }
        unvisited.extend(syntax[item].parts().iter().rev());
    }
    names
}

pub struct Definition<'a> {
    pub name: Name<'a>,
    pub parameters: Vec<Name<'a>>,
    pub body: ItemId,
    pub priority: i32,
    /// Whether it has the prefix `!`.
    pub keeps_tokens: bool,
}

/// A file, as one other file imports it.
pub struct Module<'a> {
    /// With dots between its parts.
    pub path: &'a str,
    pub scope: usize,
    /// Each imported name, and the name that it gets.
    pub aliases: Vec<(Name<'a>, Name<'a>)>,
    pub statements: Vec<Statement<'a>>,
}

pub enum Statement<'a> {
    Define(Definition<'a>),
    Override(Definition<'a>),
    Extend(Definition<'a>),
    /// A built-in terminal.
    Import {
        module: &'a str,
        name: Name<'a>,
        alias: Name<'a>,
    },
    Module(Module<'a>),
    /// The place is that of the directive.
    Declare(Name<'a>, Place),
    Ignore(ItemId, Place),
}
