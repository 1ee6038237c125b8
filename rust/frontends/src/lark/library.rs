//! The terminals that `%import` knows, each as a pattern for the texts that it matches in Lark.

pub const MODULES: [&str; 2] = ["common", "unicode"];

pub fn pattern(module: &str, name: &str) -> Option<String> {
    if let Some(unsigned @ ("INT" | "FLOAT" | "NUMBER")) = name.strip_prefix("SIGNED_") {
        return Some(format!("[+-]?(?:{})", pattern(module, unsigned)?));
    }
    let pattern = match (module, name) {
        ("common", "DIGIT") => "[0-9]",
        ("common", "HEXDIGIT") => "[0-9A-Fa-f]",
        ("common", "INT") => "[0-9]+",
        ("common", "DECIMAL") => r"[0-9]+\.[0-9]*|\.[0-9]+",
        ("common", "_EXP") => "[Ee][+-]?[0-9]+",
        ("common", "FLOAT") => r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[Ee][+-]?[0-9]+)?|[0-9]+[Ee][+-]?[0-9]+",
        ("common", "NUMBER") => r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[Ee][+-]?[0-9]+)?",
        ("common", "ESCAPED_STRING") => r#""(?:[^"\\\n]|\\.)*""#,
        ("common", "_STRING_INNER") => ".*?",
        ("common", "_STRING_ESC_INNER") => r".*?(?<!\\)(?:\\\\)*?",
        ("common", "LCASE_LETTER") => "[a-z]",
        ("common", "UCASE_LETTER") => "[A-Z]",
        ("common", "LETTER") => "[A-Za-z]",
        ("common", "WORD") => "[A-Za-z]+",
        ("common", "CNAME") => "[A-Z_a-z][0-9A-Z_a-z]*",
        ("common", "WS_INLINE") => r"[\t ]+",
        ("common", "WS") => r"[\t\n\f\r ]+",
        ("common", "CR") => r"\r",
        ("common", "LF") => r"\n",
        ("common", "NEWLINE") => r"(?:\r?\n)+",
        ("common", "SH_COMMENT") => "#.*",
        ("common", "CPP_COMMENT") => "//.*",
        ("common", "SQL_COMMENT") => "--.*",
        ("common", "C_COMMENT") => r"/\*(?:[^*]|\*+[^*/])*\*+/",
        ("unicode", "WS_INLINE") => r"[\t \xA0]+",
        ("unicode", "WS") => r"[\t\n\f\r \xA0]+",
        _ => return None,
    };
    Some(pattern.into())
}
