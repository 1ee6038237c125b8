//! Finds what a `$ref` means. A plain pointer needs no index, so most schemas never build one.

use std::cell::OnceCell;

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use super::keywords::Draft;
use super::uri;
use crate::json_schema::json::{Id, Json, Value};

/// Keywords whose value maps names, which may look like keywords, to schemas.
const SCHEMA_MAPS: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas"];
/// Keywords whose value is data, where an `$id` means nothing.
const DATA: [&str; 5] = ["enum", "const", "default", "examples", "example"];

/// A parsed text, and the URI under which the caller passed it. The first is the schema itself.
pub struct Document<'a> {
    pub uri: &'a str,
    pub root: Id,
}

#[derive(Default)]
struct Index<'a> {
    resources: FxHashMap<String, Id>,
    uris: FxHashMap<Id, String>,
    anchors: FxHashMap<(Id, &'a str), Id>,
    /// By resource. `$recursiveAnchor` is the anchor without a name.
    dynamic_anchors: FxHashMap<Id, Vec<(&'a str, Id)>>,
}

pub struct References<'a> {
    json: &'a Json,
    documents: &'a [Document<'a>],
    index: OnceCell<Index<'a>>,
}

impl<'a> References<'a> {
    pub fn new(json: &'a Json, documents: &'a [Document<'a>]) -> Self {
        Self { json, documents, index: OnceCell::new() }
    }

    /// The JSON pointer of `id`, as messages show it.
    pub fn place(&self, id: Id) -> String {
        let (root, pointer) = self.json.pointer(id);
        let uri = self.documents.iter().find(|document| document.root == root).map_or("", |found| found.uri);
        format!("{uri}#{pointer}")
    }

    fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> + use<'a> {
        let json = self.json;
        std::iter::successors(Some(id), |&id| json.parent(id))
    }

    /// The draft of `id`'s document, or else of the schema itself.
    pub fn draft(&self, id: Id) -> Draft {
        let roots = self.ancestors(id).last().into_iter().chain([self.documents[0].root]);
        roots
            .filter_map(|root| self.json.get_string(root, "$schema"))
            .next()
            .map_or(Draft::Unstated, Draft::named_by)
    }

    fn identifier(&self, schema: Id, draft: Draft) -> Option<&'a str> {
        let get = |key| self.json.get_string(schema, key);
        let identifier = match draft {
            Draft::V4 => get("id"),
            Draft::Unstated => get("$id").or_else(|| get("id")),
            _ => get("$id"),
        }?;
        let is_hidden = draft <= Draft::V7 && self.json.parent(schema).is_some() && get("$ref").is_some();
        (!is_hidden).then_some(identifier)
    }

    fn is_resource(&self, schema: Id, draft: Draft) -> bool {
        self.json.parent(schema).is_none()
            || self.identifier(schema, draft).is_some_and(|id| !uri::split_fragment(id).0.is_empty())
    }

    /// The schema that `reference` names, where it is written in `schema`.
    pub fn resolve(&self, reference: &str, schema: Id, draft: Draft) -> Option<Id> {
        let (address, fragment) = uri::split_fragment(reference);
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        // Generated schemas often give every part an id, and still mean pointers from the root. So where
        // the innermost resource yields nothing, the outer ones are tried.
        self.ancestors(schema).filter(|&outer| self.is_resource(outer, draft)).find_map(|base| {
            let resource = if address.is_empty() { base } else { self.resource_at(address, base)? };
            match fragment.strip_prefix('/') {
                Some(pointer) => pointer.split('/').try_fold(resource, |id, step| self.child(id, step)),
                None if fragment.is_empty() => Some(resource),
                None => self.index().anchors.get(&(resource, &*fragment)).copied(),
            }
        })
    }

    fn resource_at(&self, address: &str, base: Id) -> Option<Id> {
        let index = self.index();
        let absolute = uri::join(index.uris.get(&base)?, address);
        index.resources.get(&absolute).or(index.resources.get(address)).copied()
    }

    fn child(&self, container: Id, step: &str) -> Option<Id> {
        match self.json.value(container) {
            Value::Array => self.json.children(container).nth(step.parse().ok()?),
            _ if step.contains('~') => self.json.get(container, &step.replace("~1", "/").replace("~0", "~")),
            _ => self.json.get(container, step),
        }
    }

    /// The dynamic anchors of the resource that holds `schema`.
    pub fn dynamic_anchors(&self, schema: Id) -> &[(&'a str, Id)] {
        let index = self.index();
        let resource = self.ancestors(schema).find(|outer| index.uris.contains_key(outer));
        resource.and_then(|resource| index.dynamic_anchors.get(&resource)).map_or(&[], Vec::as_slice)
    }

    fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            self.documents.iter().for_each(|document| self.add_document(document, &mut index));
            index
        })
    }

    fn add_document(&self, document: &Document, index: &mut Index<'a>) {
        let json = self.json;
        let draft = self.draft(document.root);
        let address = uri::join("", uri::split_fragment(document.uri).0);
        index.resources.entry(address.clone()).or_insert(document.root);
        index.uris.insert(document.root, address);
        let mut unvisited = vec![(document.root, document.root)];
        while let Some((schema, outer)) = unvisited.pop() {
            let resource = self.add_schema(schema, outer, draft, index);
            for child in json.children(schema) {
                match json.key(child) {
                    _ if !matches!(json.value(child), Value::Object | Value::Array) => {}
                    key if DATA.contains(&key) => {}
                    key if SCHEMA_MAPS.contains(&key) => {
                        unvisited.extend(json.children(child).map(|id| (id, resource)))
                    }
                    _ => unvisited.push((child, resource)),
                }
            }
        }
    }

    /// Records the names that `schema` goes by, and gives the resource that it belongs to.
    fn add_schema(&self, schema: Id, mut resource: Id, draft: Draft, index: &mut Index<'a>) -> Id {
        let (address, fragment) = uri::split_fragment(self.identifier(schema, draft).unwrap_or(""));
        if !address.is_empty() {
            let absolute = uri::join(&index.uris[&resource], address);
            if !fragment.is_empty() && index.resources.get(&absolute) == Some(&resource) {
                index.anchors.insert((resource, fragment), schema);
            }
            index.resources.entry(absolute.clone()).or_insert(schema);
            index.uris.insert(schema, absolute);
            resource = schema;
        }
        let dynamic = self.json.get_string(schema, "$dynamicAnchor");
        for name in [Some(fragment), self.json.get_string(schema, "$anchor"), dynamic].into_iter().flatten() {
            if !name.is_empty() {
                index.anchors.insert((resource, name), schema);
            }
        }
        let recursive = self.json.get(schema, "$recursiveAnchor").map(|id| self.json.value(id));
        if let Some(name) = dynamic.or((recursive == Some(Value::Boolean(true))).then_some("")) {
            index.dynamic_anchors.entry(resource).or_default().push((name, schema));
        }
        resource
    }
}
