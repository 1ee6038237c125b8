//! The node of a grammar in Lark's notation.

use maskwright::GrammarSource;
use maskwright::lark::{Indenter, Lexer, Options};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::chosen;

const LEXERS: [(&str, Lexer); 3] = [
    ("dynamic_complete", Lexer::DynamicComplete),
    ("basic", Lexer::Basic),
    ("contextual", Lexer::Contextual),
];

pub fn read(node: &Bound<'_, PyAny>) -> PyResult<GrammarSource> {
    let lexer = chosen("lexer", field!(node, "lexer"), &LEXERS)?;
    let indentation: Option<_> = field!(node, "indentation");
    let indenter = indentation.map(|(newline, indent, dedent, opening, closing, tab_width)| Indenter {
        newline,
        indent,
        dedent,
        opening,
        closing,
        tab_width,
    });
    if indenter.is_some() && lexer == Lexer::DynamicComplete {
        return Err(PyValueError::new_err(r#"an indenter needs lexer="contextual" or lexer="basic""#));
    }
    let options = Options { start: field!(node, "start"), imports: field!(node, "imports"), lexer, indenter };
    Ok(GrammarSource::Lark { text: field!(node, "text"), options })
}
