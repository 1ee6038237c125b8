//! Markers: text such as `</think>`, which some vocabularies write with a control token.

use maskwright_grammar::{Builder, Symbol, TokenName, TokenSet};

enum Piece<'a> {
    Text(&'a str),
    Control(&'a str),
}

/// `marker`, cut at the control tokens that it spells.
fn pieces<'a>(marker: &'a str, builder: &mut Builder) -> Vec<Piece<'a>> {
    builder.note_marker(marker);
    let mut pieces = Vec::new();
    let mut rest = marker;
    loop {
        let found = builder.control_tokens.iter().filter_map(|name| Some((rest.find(name)?, name.len())));
        let Some((start, length)) = found.min_by_key(|&(start, length)| (start, usize::MAX - length)) else {
            pieces.push(Piece::Text(rest));
            return pieces;
        };
        pieces.extend([Piece::Text(&rest[..start]), Piece::Control(&rest[start..start + length])]);
        rest = &rest[start + length..];
    }
}

/// The spellings of the control tokens in `marker`.
pub fn control_tokens<'a>(marker: &'a str, builder: &mut Builder) -> Vec<&'a str> {
    let pieces = pieces(marker, builder).into_iter();
    pieces.filter_map(|piece| if let Piece::Control(name) = piece { Some(name) } else { None }).collect()
}

pub fn lower(marker: &str, builder: &mut Builder) -> Symbol {
    let symbols = pieces(marker, builder)
        .into_iter()
        .filter_map(|piece| match piece {
            Piece::Text("") => None,
            Piece::Text(text) => Some(Symbol::Terminal(builder.exprs.literal(text))),
            Piece::Control(name) => {
                Some(builder.token(TokenSet { name: TokenName::Spelling(name.into()), negated: false }))
            }
        })
        .collect();
    builder.sequence(symbols)
}
