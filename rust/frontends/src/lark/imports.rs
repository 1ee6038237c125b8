//! `%import`: from the built-in terminals, and from other files.
//!
//! As in Lark, a file is read anew by each file that imports from it, and its names get a prefix unless they
//! are imported. After `%import .shapes.circle`, the `radius` of shapes.lark is `shapes__radius`.

use super::files::File;
use super::library::MODULES;
use super::parse::{Parser, is_in_name};
use super::syntax::{Module, Name, Statement};
use crate::source::{Fault, check_nesting};

/// The names that one file takes from another, each with the name that it gets.
pub struct Request<'a> {
    module: &'a str,
    file: &'a File<'a>,
    aliases: Vec<(Name<'a>, Name<'a>)>,
    at: usize,
}

impl<'a> Parser<'a, '_> {
    /// What follows `%import`. Files are only noted in `requests`, since all their names must be known first.
    pub fn import(&mut self, requests: &mut Vec<Request<'a>>) -> Result<Vec<Statement<'a>>, Fault> {
        self.peek();
        let at = self.cursor.at;
        let path = self.cursor.take_while(|c| is_in_name(c) || c == '.');
        let (module, aliases) = if self.eat("(") {
            (path, self.list(|parser| parser.name().map(|name| (name, name)), ")")?)
        } else {
            let path = if !path.contains('.') && self.eat(".") { self.cursor.since(at) } else { path };
            let Some((module, _)) = path.rsplit_once('.').filter(|(module, _)| !module.is_empty()) else {
                return Fault::at(at..at + path.len(), "expected a file and a name, as in `common.INT`");
            };
            self.cursor.at = at + module.len() + 1;
            let name = self.name()?;
            (module.trim_end(), vec![(name, if self.eat("->") { self.name()? } else { name })])
        };

        let importer = self.open_files[self.open_files.len() - 1];
        let bare = module.trim_start_matches('.');
        let Some(file) = self.files.find(module, importer).filter(|_| !MODULES.contains(&module)) else {
            if MODULES.contains(&bare) {
                let import = |(name, alias)| Statement::Import { module: bare, name, alias };
                return Ok(aliases.into_iter().map(import).collect());
            }
            let advice = match module {
                "python" | "lark" => {
                    "that grammar comes from the `lark` package, which must be installed".into()
                }
                _ => format!(
                    "it needs Grammar.from_file, and {}.lark beside the grammar",
                    bare.replace('.', "/")
                ),
            };
            return Fault::at(
                at..at + path.len(),
                format!("`%import {path}` is not supported here: {advice}"),
            );
        };
        match requests.iter_mut().find(|request| request.file.path == file.path) {
            Some(request) => request.aliases.extend(aliases),
            None => requests.push(Request { module: bare, file, aliases, at }),
        }
        Ok(Vec::new())
    }

    pub fn module(
        &mut self,
        Request { module, file, aliases, at }: Request<'a>,
    ) -> Result<Statement<'a>, Fault> {
        if self.open_files.iter().any(|open| open.path == file.path) {
            return Fault::at(at..at + module.len(), format!("the imports of {} lead back to it", file.path));
        }
        check_nesting(self.open_files.len(), self.builder.limits)?;
        self.scopes += 1;
        let (scope, outer) = (self.scopes, self.scope);
        self.scope = scope;
        let statements = self.file(file)?;
        self.scope = outer;
        Ok(Statement::Module(Module { path: module, scope, aliases, statements }))
    }
}
