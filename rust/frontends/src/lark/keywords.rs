//! The warning that, without a lexer, a keyword can run into a name.
//!
//! It shows a short sentence in which that happens. Each term gets its shortest text of each [`Kind`], and a
//! term is looked at again whenever one of its parts gets a shorter one.

use std::collections::VecDeque;
use std::rc::Rc;

use maskwright_grammar::{Expr, Exprs, UNBOUNDED};

use super::expand::Use;
use crate::regex::{Preference, Program, Tree};
use crate::rules::{Term, TermId, Terms};

/// A longer sentence would hide its point.
const MAX_LENGTH: usize = 200;
/// How many terminals are tried as the grammar's names.
const MAX_CANDIDATES: usize = 16;

/// The left and the right are a keyword and a name, in either order.
#[derive(Clone, Copy)]
enum Kind {
    Any,
    Empty,
    EndsInLeft,
    StartsWithRight,
    /// The left one, and the right one just after it.
    Joined,
}

/// By kind.
type Samples = [Option<Rc<str>>; 5];

/// The kinds of two texts, and the kind of the one followed by the other.
const PAIRS: [(Kind, Kind, Kind); 9] = {
    use Kind::{Any, Empty, EndsInLeft, Joined, StartsWithRight};
    [
        (Any, Any, Any),
        (Empty, Empty, Empty),
        (Any, EndsInLeft, EndsInLeft),
        (EndsInLeft, Empty, EndsInLeft),
        (StartsWithRight, Any, StartsWithRight),
        (Empty, StartsWithRight, StartsWithRight),
        (Joined, Any, Joined),
        (Any, Joined, Joined),
        (EndsInLeft, StartsWithRight, Joined),
    ]
};

/// The warning, if some sentence of `start` has a keyword and a name that a lexer would read as one name.
pub fn check(terms: &Terms, start: TermId, uses: &[Use], tree: &Tree, exprs: &mut Exprs) -> Option<String> {
    let mut program = Program::new(tree);
    let mut terminals = Vec::new();
    for used in uses {
        // The shortest text of a lazy pattern is that of the greedy one. Look-around may rule it out.
        if let Some(expr) = program.plain(used.pattern, Preference::None, exprs) {
            terminals.extend(sample(expr, exprs).map(|text| (used.term, expr, text)));
        }
    }
    let (names, words): (Vec<_>, Vec<_>) =
        terminals.iter().partition(|&&(_, expr, _)| exprs.length_bounds(expr).1 == UNBOUNDED);
    let is_word = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_alphabetic() || c == '_');
    let words: Vec<_> = words.into_iter().filter(|(_, _, text)| is_word(text)).collect();
    // What takes a space is prose, in which a keyword has no edge to lose.
    let names: Vec<_> = names
        .into_iter()
        .filter(|(_, expr, text)| !exprs.matches(*expr, &format!("{text} {text}")))
        .collect();

    let mut seeds = vec![Samples::default(); terms.ids().len()];
    for (term, _, text) in &terminals {
        seeds[term.index()][Kind::Any as usize] = Some(text.clone());
    }
    for (name, expr, text) in names.into_iter().take(MAX_CANDIDATES) {
        for (keyword_side, name_side) in
            [(Kind::EndsInLeft, Kind::StartsWithRight), (Kind::StartsWithRight, Kind::EndsInLeft)]
        {
            let keywords = words.iter().filter(|(_, _, word)| match keyword_side {
                Kind::EndsInLeft => exprs.matches(*expr, &format!("{word}{text}")),
                _ => exprs.matches(*expr, &format!("{text}{word}")),
            });
            let keywords: Vec<_> = keywords.collect();
            if keywords.is_empty() {
                continue;
            }
            let mut samples = seeds.clone();
            samples[name.index()][name_side as usize] = Some(text.clone());
            for (keyword, _, word) in keywords {
                samples[keyword.index()][keyword_side as usize] = Some(word.clone());
            }
            spread(terms, &mut samples, exprs);
            if let Some(sentence) = &samples[start.index()][Kind::Joined as usize] {
                return Some(format!(
                    "ignored text is never required, so a keyword can run into a name, as in {sentence:?}; pass \
                     lexer=\"contextual\" or lexer=\"basic\" for the language of Lark's LALR parser"
                ));
            }
        }
    }
    None
}

/// A short text of `expr`, with a letter or a digit where one will do.
fn sample(expr: Expr, exprs: &mut Exprs) -> Option<Rc<str>> {
    if exprs.length_bounds(expr).0 as usize > MAX_LENGTH {
        return None;
    }
    match ["x", "X", "1"].into_iter().find(|text| exprs.matches(expr, text)) {
        Some(text) => Some(text.into()),
        None => Some(String::from_utf8(exprs.shortest_text(expr)?).ok()?.into()),
    }
}

fn spread(terms: &Terms, samples: &mut [Samples], exprs: &mut Exprs) {
    let mut holders = vec![Vec::new(); samples.len()];
    for id in terms.ids() {
        terms[id].parts().iter().for_each(|part| holders[part.index()].push(id));
    }
    let mut is_waiting = vec![true; samples.len()];
    let mut queue: VecDeque<_> = terms.ids().collect();
    while let Some(id) = queue.pop_front() {
        is_waiting[id.index()] = false;
        if !exprs.work.spend(1 + terms[id].parts().len()) {
            return;
        }
        let found = samples_of(&terms[id], samples);
        if keep_shorter(&mut samples[id.index()], &found) {
            let idle = holders[id.index()]
                .iter()
                .filter(|holder| !std::mem::replace(&mut is_waiting[holder.index()], true));
            queue.extend(idle);
        }
    }
}

fn samples_of(term: &Term, samples: &[Samples]) -> Samples {
    let of = |id: &TermId| &samples[id.index()];
    let empty = || [Some("".into()), Some("".into()), None, None, None];
    let mut found = Samples::default();
    match *term {
        Term::Sequence(ref parts) => found = parts.iter().fold(empty(), |head, part| join(&head, of(part))),
        // Two rounds show all that more can.
        Term::Repeat { ref body, min, max } => {
            let mut rounds = empty();
            for count in 0..=max.min(min.max(2)).min(MAX_LENGTH as u32) {
                if count >= min {
                    keep_shorter(&mut found, &rounds);
                }
                rounds = join(&rounds, of(body));
            }
        }
        _ => term.parts().iter().for_each(|part| _ = keep_shorter(&mut found, of(part))),
    }
    found
}

fn join(head: &Samples, tail: &Samples) -> Samples {
    let mut joined = Samples::default();
    for (first, second, both) in PAIRS {
        if let (Some(first), Some(second)) = (&head[first as usize], &tail[second as usize])
            && first.len() + second.len()
                < joined[both as usize].as_ref().map_or(MAX_LENGTH, |known| known.len())
        {
            joined[both as usize] = Some([&**first, second].concat().into());
        }
    }
    joined
}

/// Whether any of `found` was shorter than the one `known`.
fn keep_shorter(known: &mut Samples, found: &Samples) -> bool {
    let mut has_changed = false;
    for (known, found) in known.iter_mut().zip(found) {
        if found.as_ref().is_some_and(|found| known.as_ref().is_none_or(|known| found.len() < known.len())) {
            known.clone_from(found);
            has_changed = true;
        }
    }
    has_changed
}
