//! The argument styles that a tag can name.

use crate::json_schema::{Spelling, Values};

pub const NAMES: [&str; 10] = [
    "json",
    "qwen_xml",
    "minimax_xml",
    "minimax_m3_xml",
    "deepseek_xml",
    "deepseek_v4_1_xml",
    "glm_xml",
    "cohere_xml",
    "kimi_k3_xml",
    "gemma",
];

const MINIMAX_NAMESPACE: &str = "]<]minimax[>[";

/// What the readers of a style take for markup wherever it stands, beyond the delimiters of its spelling.
pub fn reserved(name: &str) -> Option<&'static str> {
    (name == "minimax_m3_xml").then_some(MINIMAX_NAMESPACE)
}

/// The spelling of one of [`NAMES`]. JSON has none.
pub fn spelling(name: &str) -> Option<Spelling> {
    let tagged = |before_key: &str, after_key: &str, after_value: &str| Spelling {
        before_key: before_key.into(),
        after_key: after_key.into(),
        after_value: after_value.into(),
        quotes: vec![Default::default()],
        ..Spelling::default()
    };
    let deepseek = |tag: &str| Spelling {
        before_value: [false, false, false, true, false, false].map(|raw| format!(" string=\"{raw}\">")),
        ..tagged(&format!("<{tag} name=\""), "\"", &format!("</{tag}>"))
    };
    Some(match name {
        "qwen_xml" => Spelling { padding: "\n".into(), ..tagged("<parameter=", ">", "</parameter>") },
        "minimax_xml" => tagged("<parameter name=\"", "\">", "</parameter>"),
        "minimax_m3_xml" => Spelling {
            values: Values::Same,
            before_item: format!("{MINIMAX_NAMESPACE}<item>"),
            item_key: "item".into(),
            ..tagged(&format!("{MINIMAX_NAMESPACE}<"), ">", &format!("{MINIMAX_NAMESPACE}</{{key}}>"))
        },
        "deepseek_xml" => deepseek("｜DSML｜parameter"),
        "deepseek_v4_1_xml" => deepseek("｜DSML｜ parameter"),
        "glm_xml" => Spelling {
            before_value: ["{gap}<arg_value>"; 6].map(String::from),
            ..tagged("<arg_key>", "</arg_key>", "</arg_value>")
        },
        "cohere_xml" => Spelling {
            before_value: ["json", "json", "json", "raw", "list", "dict"]
                .map(|kind| format!(" type=\"{kind}\">")),
            values: Values::Same,
            before_item: "<cofl:value".into(),
            ..tagged("<cofl:value name=\"", "\"", "</cofl:value>")
        },
        "kimi_k3_xml" => Spelling {
            before_value: ["null", "boolean", "number", "string", "array", "object"]
                .map(|kind| format!(" type=\"{kind}\"<|sep|>")),
            ..tagged("<|open|>argument key=\"", "\"", "<|close|>argument<|sep|>")
        },
        "gemma" => Spelling {
            open: "{".into(),
            close: "}".into(),
            separator: ",".into(),
            after_key: "{gap}:".into(),
            quotes: vec![("<|\"|>".into(), "<|\"|>".into())],
            values: Values::Same,
            open_array: "[".into(),
            close_array: "]".into(),
            ..Spelling::default()
        },
        _ => return None,
    })
}
