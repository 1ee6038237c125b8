//! A grammar's text and the files that it may import, laid end to end so that one place can point into any.

use std::borrow::Cow;

use crate::Error;
use crate::source::{Cursor, Fault, Place};

/// Where the grammars that Lark ships are listed among the imports.
const LIBRARY_FOLDER: &str = "<lark>/";

/// A path from the grammar's folder, and where its text lies.
pub struct File<'a> {
    pub path: &'a str,
    span: Place,
}

pub struct Files<'a> {
    text: Cow<'a, str>,
    /// The grammar itself comes first, and has no path.
    files: Vec<File<'a>>,
}

impl<'a> Files<'a> {
    pub fn new(grammar: &'a str, imports: &'a [(String, String)]) -> Self {
        let mut all = Self { text: grammar.into(), files: vec![File { path: "", span: 0..grammar.len() }] };
        for (path, content) in imports {
            // The line end keeps the end of one file apart from the start of the next.
            let start = all.text.len() + 1;
            all.text.to_mut().extend(["\n", content]);
            all.files.push(File { path, span: start..all.text.len() });
        }
        all
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn grammar(&self) -> &File<'a> {
        &self.files[0]
    }

    pub fn grammar_text(&self) -> &str {
        &self.text[self.grammar().span.clone()]
    }

    pub fn cursor(&self, file: &File) -> Cursor<'_> {
        Cursor::within(&self.text, file.span.clone())
    }

    /// The file that `%import` means by `module`, which is relative to `importer` if it begins with a dot.
    pub fn find(&self, module: &str, importer: &File) -> Option<&File<'a>> {
        let path = format!("{}.lark", module.trim_start_matches('.').replace('.', "/"));
        let shipped = format!("{LIBRARY_FOLDER}{path}");
        let candidates = match module.starts_with('.') {
            true => [format!("{}{path}", importer.path.trim_end_matches(|c| c != '/')), shipped],
            false => [shipped, path],
        };
        candidates.iter().find_map(|path| self.files.iter().find(|file| file.path == path))
    }

    pub fn explain(&self, fault: Fault) -> Error {
        let Fault::At(place, message) = fault else { return fault.in_source("") };
        let File { path, span } = &self.files[self.files.partition_point(|file| file.span.end < place.start)];
        let message = if path.is_empty() { message } else { format!("in the imported {path}: {message}") };
        Fault::At(place.start - span.start..place.end - span.start, message)
            .in_source(&self.text[span.clone()])
    }
}
