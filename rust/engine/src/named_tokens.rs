//! The tokens that a grammar names, looked up in a vocabulary.

use std::ops::RangeInclusive;

use maskwright_grammar::{Form, Symbol, TokenName, TokenSet};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::masks::tokens::{Tokens, allow, is_allowed};
use crate::parser::{Item, Parser, State};
use crate::vocabulary::trie::Trie;
use crate::{Error, Vocabulary};

/// By the index in [`Symbol::Token`].
pub struct NamedTokens {
    sets: Vec<Named>,
    /// All tokens that match text, if some set is negated.
    text_tokens: Vec<u32>,
}

struct Named {
    /// In order.
    ids: Vec<u32>,
    /// The set is every token that matches text, but for `ids`.
    negated: bool,
    /// The EOS ids in the set.
    eos: Vec<u32>,
}

impl Named {
    fn names(&self, token: u32) -> bool {
        self.ids.binary_search(&token).is_ok()
    }
}

impl NamedTokens {
    pub fn new(form: &mut Form, vocabulary: &Vocabulary) -> Result<Self, Error> {
        let sets: Vec<_> =
            form.token_sets.iter().map(|set| look_up(set, vocabulary)).collect::<Result<_, _>>()?;
        let mut text_tokens = Vec::new();
        if sets.iter().any(|set| set.negated) {
            text_tokens.resize(vocabulary.mask_words(), 0);
            let all = vocabulary.trie.subtree(vocabulary.trie.node(Trie::ROOT));
            all.iter().for_each(|entry| allow(&mut text_tokens, entry.token));
        }
        if sets.iter().any(|set| !set.eos.is_empty())
            && let Some(id) = followed_token_sets(form).into_iter().find_map(|index| sets[index].eos.first())
        {
            return Err(Error::Vocabulary(format!(
                "the grammar requires more after token {id}, but that token ends generation in this vocabulary"
            )));
        }
        Ok(Self { sets, text_tokens })
    }

    /// The items of `state` that go on when `token` is read as a token symbol.
    pub fn items_after(&self, parser: &Parser, state: &State, token: u32) -> SmallVec<[Item; 4]> {
        let scans = state.set.map_or(&[][..], |set| parser.token_scans(set));
        scans.iter().filter(|scan| self.contains(scan.0, token)).map(|scan| scan.1).collect()
    }

    pub fn contains(&self, set: u32, token: u32) -> bool {
        let set = &self.sets[set as usize];
        if set.negated { is_allowed(&self.text_tokens, token) && !set.names(token) } else { set.names(token) }
    }

    /// One token of the set: an EOS id if it has any, since that is the shortest way to end.
    pub fn example(&self, set: u32) -> Option<u32> {
        let Named { ids, negated, eos } = &self.sets[set as usize];
        if *negated {
            return (0..32 * self.text_tokens.len() as u32).find(|&token| self.contains(set, token));
        }
        eos.first().or(ids.first()).copied()
    }

    pub fn is_all_eos(&self, set: u32) -> bool {
        let Named { ids, eos, .. } = &self.sets[set as usize];
        ids.len() == eos.len()
    }

    /// The set's token, if it has just one.
    pub fn only(&self, set: u32) -> Option<u32> {
        let Named { ids, negated, .. } = &self.sets[set as usize];
        (!negated && ids.len() == 1).then(|| ids[0])
    }

    pub fn add_to(&self, set: u32, mask: &mut [u32]) {
        let Named { ids, negated, .. } = &self.sets[set as usize];
        if *negated {
            let mut others = self.text_tokens.clone();
            ids.iter().for_each(|&id| others[id as usize >> 5] &= !(1 << (id & 31)));
            Tokens::Dense(others.into()).add_to(mask);
        } else {
            ids.iter().for_each(|&id| allow(mask, id));
        }
    }
}

fn look_up(set: &TokenSet, vocabulary: &Vocabulary) -> Result<Named, Error> {
    let (mut ids, shown): (Vec<u32>, _) = match &set.name {
        TokenName::Ids(ranges) => {
            let last = ranges.iter().map(|range| *range.end()).max().unwrap_or(0);
            (
                if (last as usize) < vocabulary.size() { ids_in(ranges.clone()) } else { Vec::new() },
                last.to_string(),
            )
        }
        TokenName::Spelling(name) => {
            let ids = vocabulary
                .special(name)
                .map_or_else(|| vocabulary.tokens_of(name.as_bytes()).collect(), |id| vec![id]);
            (ids, format!("{name:?}"))
        }
    };
    if ids.is_empty() {
        return Err(Error::Vocabulary(format!(
            "the grammar names the token {shown}, which this vocabulary does not have"
        )));
    }
    ids.sort_unstable();
    let eos = ids.iter().copied().filter(|id| !set.negated && vocabulary.eos().contains(id)).collect();
    Ok(Named { ids, negated: set.negated, eos })
}

fn ids_in(mut ranges: Vec<RangeInclusive<u32>>) -> Vec<u32> {
    ranges.sort_unstable_by_key(|range| *range.start());
    let mut ids = Vec::new();
    for range in ranges {
        let unseen = ids.last().map_or(0, |last| last + 1);
        ids.extend(unseen.max(*range.start())..=*range.end());
    }
    ids
}

/// The token sets after which the grammar, somewhere, requires more.
fn followed_token_sets(form: &mut Form) -> Vec<usize> {
    let mut followed = Vec::new();
    let mut seen = FxHashSet::default();
    let mut unvisited = vec![(form.start, false)];
    while let Some((rule, is_followed)) = unvisited.pop() {
        if form.is_made_on_demand(rule) || !seen.insert((rule, is_followed)) {
            continue;
        }
        for dot in form.alternatives(rule).collect::<Vec<_>>() {
            let mut is_followed = is_followed;
            for symbol in form.symbols(dot).collect::<Vec<_>>().into_iter().rev() {
                match symbol {
                    Symbol::Token(set) if is_followed => followed.push(set as usize),
                    Symbol::Rule(inner) => unvisited.push((inner, is_followed)),
                    _ => {}
                }
                is_followed |= !form.can_be_empty(symbol);
            }
        }
    }
    followed
}
