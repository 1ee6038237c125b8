//! Text that was written before the first token.

use maskwright_grammar::{Limits, Work};

use crate::allowance::Allowance;
use crate::captures::Input;
use crate::named_tokens::NamedTokens;
use crate::parser::{Parser, State};
use crate::{Error, Vocabulary};

/// The state after `prefix`, and how it was read. Where the grammar waits for a marker's control token, the
/// token's spelling stands for it, since text has no other way to write one.
pub fn read(
    prefix: &[u8],
    parser: &mut Parser,
    vocabulary: &Vocabulary,
    named_tokens: &NamedTokens,
    limits: Limits,
) -> Result<(State, Input), Error> {
    let markers = if prefix.is_empty() { &[] } else { &parser.form.markers[..] };
    let mut controls = vocabulary.control_tokens_in(markers);
    controls.sort_unstable_by_key(|name| usize::MAX - name.len());

    let mut input = Input::default();
    let mut allowance = Allowance::for_bytes(limits);
    parser.exprs().work = Work::for_a_step(limits.step_work);
    let mut state = parser.start();
    let mut index = 0;
    loop {
        allowance.pay_step(&mut parser.exprs().work)?;
        let Some(&byte) = prefix.get(index).filter(|_| !state.is_dead()) else { break };
        let spelt = controls.iter().filter(|name| prefix[index..].starts_with(name.as_bytes()));
        let awaited = spelt
            .filter_map(|name| Some((name.len(), vocabulary.special(name)?)))
            .map(|(length, token)| (length, token, named_tokens.items_after(parser, &state, token)))
            .find(|(_, token, items)| !items.is_empty() && !vocabulary.eos().contains(token));
        if let Some((length, token, items)) = awaited {
            state = State::default();
            input.push_token(token, vocabulary);
            parser.add_items(&mut state, &items, input.bytes());
            index += length;
        } else {
            state = parser.read(&state, &[byte], input.bytes());
            input.push_text(&[byte]);
            index += 1;
        }
    }
    if state.is_dead() {
        return Err(departure(prefix, index - 1));
    }
    Ok((state, input))
}

fn departure(prefix: &[u8], byte_index: usize) -> Error {
    let read = prefix[..byte_index].utf8_chunks().map(|chunk| chunk.valid().chars().count()).sum::<usize>();
    let found = String::from_utf8_lossy(prefix).chars().nth(read).unwrap_or_default();
    Error::Grammar(format!("the prefix leaves the grammar at index {read}, with {found:?}").into())
}
