//! Names the cause when what was given is not a JSON Schema.

use jiter::{JiterError, JiterErrorType};
use maskwright_grammar::GrammarError;

use super::Result;
use super::keywords::{Keyword, is_annotation};
use crate::Error;
use crate::json_schema::json::{Id, Json, Value};

/// Where requests to model APIs keep a schema: a path of keys, and what the whole is.
const WRAPPERS: [(&[&str], &str); 12] = [
    (&["response_format", "json_schema", "schema"], "a request with a response_format"),
    (&["text", "format", "schema"], "a request with a text format"),
    (&["json_schema", "schema"], "an OpenAI response_format"),
    (&["format", "schema"], "a text format"),
    (&["function", "parameters"], "an OpenAI tool"),
    (&["schema"], "a response_format or a like wrapper"),
    (&["json_schema"], "a response_format or a like wrapper"),
    (&["response_format"], "a request with a response_format"),
    (&["parameters"], "a tool definition"),
    (&["input_schema"], "a tool definition"),
    (&["inputSchema"], "a tool definition"),
    (&["function"], "an OpenAI tool"),
];
const WRAPPER_TYPES: [&str; 4] = ["json_schema", "json_object", "function", "custom"];

pub fn syntax_error(uri: &str, text: &str, error: &JiterError) -> Error {
    let at = (0..=error.index.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let (before, after) = text.split_at(at);
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let column = before[line_start..].chars().count();
    let shown_before: String = before[line_start..].chars().skip(column.saturating_sub(60)).collect();
    let shown_after: String = after.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(40).collect();
    let subject = if uri.is_empty() { "the schema" } else { uri };
    let line = before.matches('\n').count() + 1;
    let message = format!(
        "{subject} is not valid JSON at line {line}, column {}: {}\n  {}\n  {:>width$}",
        column + 1,
        cause(before, after, error),
        (shown_before + &shown_after).replace(char::is_control, " "),
        "^",
        width = column.min(60) + 1,
    );
    GrammarError::at_position(message, line, column + 1).into()
}

fn cause(before: &str, after: &str, error: &JiterError) -> String {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| after.starts_with(prefix));
    let cause = match &error.error_type {
        _ if before.trim().is_empty() && after.trim().is_empty() => "it is empty",
        _ if starts(&["//", "/*", "#"]) => "JSON has no comments",
        _ if starts(&["}", "]"]) && before.trim_end().ends_with(',') => "JSON allows no trailing comma",
        _ if starts(&["“", "”", "„", "‘", "’"]) => {
            "JSON takes straight double quotes (\"), not curly quotes"
        }
        _ if starts(&["'"]) => "JSON takes double quotes, not single quotes",
        _ if starts(&["True", "False", "None"]) => "JSON writes true, false and null, unlike Python",
        _ if starts(&["NaN", "Infinity", "-Infinity"]) => "JSON has no NaN or Infinity",
        _ if starts(&["```"]) => "remove the Markdown fence",
        _ if starts(&["\u{A0}"]) => "a no-break space is not JSON whitespace",
        JiterErrorType::JsonError(problem) => return problem.to_string(),
        JiterErrorType::WrongType { .. } => "expected a value",
    };
    cause.into()
}

/// Unknown keys mean nothing in a schema, so a wrapper around one would match every value.
pub fn check_root(json: &Json, root: Id, warnings: &mut Vec<String>) -> Result<()> {
    let refuse = |message: &str| Err(GrammarError::at_pointer(format!("#: {message}"), String::new()).into());
    let has_tools = json.get(root, "tools").is_some_and(|id| json.value(id) == Value::Array);
    let type_name = json.get_string(root, "type").filter(|name| WRAPPER_TYPES.contains(name));
    let is_keyword = |id: Id| match Keyword::named(json.key(id)) {
        Some((Keyword::Format, _)) => json.string(id).is_some(),
        keyword => keyword.is_some(),
    };
    match json.value(root) {
        Value::Array => return refuse("this is a list, not a schema; for a list of tools, use tool_calls"),
        Value::String(_) => {
            return refuse("this is a JSON string, not a schema; was the schema encoded twice?");
        }
        _ if type_name.is_none() && json.children(root).any(is_keyword) => return Ok(()),
        _ if has_tools => {
            return refuse("this is a request with tools, not a schema; pass them to tool_calls");
        }
        _ => {}
    }
    for (path, whole) in WRAPPERS {
        if let Some(inner) = path.iter().try_fold(root, |id, key| json.get(id, key))
            && matches!(json.value(inner), Value::Object | Value::Boolean(_))
        {
            return refuse(&format!("this is {whole}, not a schema; pass the part at #/{}", path.join("/")));
        }
    }
    if let Some(name) = type_name {
        let advice = "for any JSON object, pass {\"type\": \"object\"}";
        return refuse(&format!(
            "type \"{name}\" belongs to a response_format or a tool, not a schema; {advice}"
        ));
    }
    let mut keys = json.children(root).map(|id| json.key(id));
    if let Some(key) = keys.find(|key| !key.starts_with('$') && !is_annotation(key)) {
        warnings.push(format!(
            "#: the schema takes every JSON value, as neither \"{key:.80}\" nor any other key of it is a \
             keyword that constrains; an object's keys go under \"properties\""
        ));
    }
    Ok(())
}
