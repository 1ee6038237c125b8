//! Writing a string as JSON, and finding the JSON value with which a text ends.

use std::fmt::Write;

pub fn string(value: &str) -> String {
    let mut spelled = String::with_capacity(value.len() + 2);
    spelled.push('"');
    push_string_rest(value, &mut spelled);
    spelled
}

/// Appends `value` as `json.dumps` writes it with `ensure_ascii=False`, from after the opening quote.
pub fn push_string_rest(value: &str, out: &mut String) {
    for character in value.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{C}' => out.push_str("\\f"),
            ..' ' => _ = write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('"');
}

/// The key or value with which `backwards` begins, in JSON or Python. It comes after punctuation or whitespace.
pub fn last_value(backwards: &mut dyn Iterator<Item = u8>) -> String {
    let mut backwards = backwards.peekable();
    let mut bytes = Vec::new();
    let (mut depth, mut quote) = (0, None);
    while let Some(byte) = backwards.next() {
        match byte {
            // No backslash stands before an opening quote, and one stands before each quote inside.
            _ if quote == Some(byte) => quote = quote.filter(|_| backwards.peek() == Some(&b'\\')),
            _ if quote.is_some() => {}
            b'"' | b'\'' => quote = Some(byte),
            b'[' | b'{' | b',' | b':' | ..=b' ' if depth == 0 => break,
            b']' | b'}' => depth += 1,
            b'[' | b'{' => depth -= 1,
            _ => {}
        }
        bytes.push(byte);
    }
    bytes.reverse();
    String::from_utf8_lossy(&bytes).into_owned()
}
