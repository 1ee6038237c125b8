//! Parsed JSON in one flat list, so that neither parsing nor dropping allocates by the value or recurses.

use std::cell::RefCell;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use jiter::{Jiter, JiterError, Peek};
use maskwright_grammar::Span;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Containers with more children than this are searched through an index.
const SCAN_LIMIT: usize = 16;

/// A value in some [`Json`]. Ids follow the order of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Number(&'a str),
    String(&'a str),
    Array,
    Object,
}

pub enum ParseError {
    Syntax(JiterError),
    TooDeep,
}

impl From<JiterError> for ParseError {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

struct Node {
    first_byte: Peek,
    key: Span,
    text: Span,
    parent: Option<Id>,
    /// Just past the last descendant.
    end: u32,
}

/// Any number of JSON documents.
#[derive(Default)]
pub struct Json {
    nodes: Vec<Node>,
    decoded: String,
    key_indexes: RefCell<FxHashMap<Id, HashTable<Id>>>,
}

impl Json {
    /// Adds a document, and gives its root.
    pub fn parse(&mut self, text: &str, max_depth: usize) -> Result<Id, ParseError> {
        self.decoded.reserve(text.len());
        self.nodes.reserve(text.len() / 24);
        let root = Id(self.nodes.len() as u32);
        let mut parser = Jiter::new(text.as_bytes());
        let mut open = Vec::with_capacity(16);
        let mut key = Span::default();
        loop {
            let first_byte = parser.peek()?;
            let id = Id(self.nodes.len() as u32);
            let (text, first_key) = self.read_start(&mut parser, first_byte)?;
            self.nodes.push(Node { first_byte, key, text, parent: open.last().copied(), end: id.0 + 1 });
            let mut next_key = first_key;
            if next_key.is_some() {
                open.push(id);
                if open.len() > max_depth {
                    return Err(ParseError::TooDeep);
                }
            }
            key = loop {
                match (next_key, open.last()) {
                    (Some(key), _) => break key,
                    (None, None) => return Ok(parser.finish().map(|()| root)?),
                    (None, Some(&container)) => next_key = self.read_separator(&mut parser, container)?,
                }
                if next_key.is_none() {
                    let end = self.nodes.len() as u32;
                    open.pop().into_iter().for_each(|container| self.nodes[container.0 as usize].end = end);
                }
            };
        }
    }

    /// Reads a scalar, or a container up to its first child. Gives the scalar's text and the child's key.
    fn read_start(
        &mut self,
        parser: &mut Jiter,
        first_byte: Peek,
    ) -> Result<(Span, Option<Span>), JiterError> {
        let none = Span::default();
        Ok(match first_byte {
            Peek::String => (self.store(parser.known_str()?), None),
            Peek::Object => (none, parser.known_object()?.map(|key| self.store(key))),
            Peek::Array => (none, parser.known_array()?.map(|_| none)),
            Peek::Null | Peek::True | Peek::False => parser.known_skip(first_byte).map(|()| (none, None))?,
            _ => (self.store(&String::from_utf8_lossy(parser.known_number_bytes(first_byte)?)), None),
        })
    }

    /// Gives the next child's key, or `None` at the container's end.
    fn read_separator(&mut self, parser: &mut Jiter, container: Id) -> Result<Option<Span>, JiterError> {
        if self.node(container).first_byte == Peek::Object {
            return Ok(parser.next_key()?.map(|key| self.store(key)));
        }
        Ok(parser.array_step()?.map(|_| Span::default()))
    }

    fn store(&mut self, text: &str) -> Span {
        self.decoded.push_str(text);
        Span::new(self.decoded.len() - text.len(), self.decoded.len())
    }

    fn node(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn value(&self, id: Id) -> Value<'_> {
        let node = self.node(id);
        match node.first_byte {
            Peek::Null => Value::Null,
            Peek::True => Value::Boolean(true),
            Peek::False => Value::Boolean(false),
            Peek::Array => Value::Array,
            Peek::Object => Value::Object,
            Peek::String => Value::String(&self.decoded[node.text.indices()]),
            _ => Value::Number(&self.decoded[node.text.indices()]),
        }
    }

    pub fn string(&self, id: Id) -> Option<&str> {
        match self.value(id) {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The key under which `id` stands in its object.
    pub fn key(&self, id: Id) -> &str {
        &self.decoded[self.node(id).key.indices()]
    }

    pub fn parent(&self, id: Id) -> Option<Id> {
        self.node(id).parent
    }

    /// The items of an array, or the values of an object.
    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> + use<'_> {
        let end = self.node(id).end;
        let within = move |index: u32| (index < end).then_some(Id(index));
        std::iter::successors(within(id.0 + 1), move |&child| within(self.node(child).end))
    }

    /// The member `key` of an object; of several, the last.
    pub fn get(&self, object: Id, key: &str) -> Option<Id> {
        if self.node(object).first_byte != Peek::Object {
            return None;
        }
        let has_key = |child: &Id| self.key(*child) == key;
        if self.children(object).nth(SCAN_LIMIT).is_none() {
            return self.children(object).filter(has_key).last();
        }
        let mut indexes = self.key_indexes.borrow_mut();
        let index = indexes.entry(object).or_insert_with(|| self.index_keys(object));
        index.find(FxBuildHasher.hash_one(key), has_key).copied()
    }

    fn index_keys(&self, object: Id) -> HashTable<Id> {
        let hash = |child: &Id| FxBuildHasher.hash_one(self.key(*child));
        let mut index = HashTable::with_capacity(self.children(object).count());
        for child in self.children(object) {
            index.entry(hash(&child), |&other| self.key(other) == self.key(child), hash).insert(child);
        }
        index
    }

    pub fn get_string(&self, object: Id, key: &str) -> Option<&str> {
        self.string(self.get(object, key)?)
    }

    /// The root of `id`'s document, and the JSON pointer from there.
    pub fn pointer(&self, mut id: Id) -> (Id, String) {
        let mut steps = Vec::new();
        while let Some(parent) = self.parent(id) {
            steps.push(match self.value(parent) {
                Value::Array => format!("/{}", self.children(parent).take_while(|&item| item != id).count()),
                _ => format!("/{}", self.key(id).replace('~', "~0").replace('/', "~1")),
            });
            id = parent;
        }
        (id, steps.into_iter().rev().collect())
    }
}
