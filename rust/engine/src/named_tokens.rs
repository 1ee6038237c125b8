//! The tokens that a grammar names, looked up in a vocabulary.

use std::ops::Range;

use maskwright_grammar::{Form, Symbol, TokenName, TokenSet, Work};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::masks::tokens::{allow, is_allowed};
use crate::parser::{Item, Parser, State};
use crate::vocabulary::trie::Trie;
use crate::{Error, Vocabulary};

const WORDS_FOR_A_UNIT_OF_WORK: usize = 64;

/// By the index in [`Symbol::Token`].
pub struct NamedTokens {
    sets: Vec<Named>,
    /// All tokens that match text, if some set is negated.
    text_tokens: Vec<u32>,
}

struct Named {
    /// In order, and apart. A few bytes of grammar can name most of the vocabulary, so ids are never listed.
    ranges: Vec<Range<u32>>,
    /// The grammar negates the set. `ranges` are then the ids that it does not name, and only text counts.
    is_text_only: bool,
    /// The EOS ids in the set, in order.
    eos: Vec<u32>,
}

impl Named {
    fn spans(&self, token: u32) -> bool {
        let index = self.ranges.partition_point(|range| range.end <= token);
        self.ranges.get(index).is_some_and(|range| range.contains(&token))
    }

    fn count(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }
}

impl NamedTokens {
    pub fn new(form: &mut Form, vocabulary: &Vocabulary) -> Result<Self, Error> {
        let sets: Vec<_> =
            form.token_sets.iter().map(|set| look_up(set, vocabulary)).collect::<Result<_, _>>()?;
        let mut text_tokens = Vec::new();
        if sets.iter().any(|set| set.is_text_only) {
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
        set.spans(token) && (!set.is_text_only || is_allowed(&self.text_tokens, token))
    }

    /// One token of the set: an EOS id if it has any, since that is the shortest way to end.
    pub fn example(&self, set: u32) -> Option<u32> {
        let Named { ranges, eos, .. } = &self.sets[set as usize];
        eos.iter().copied().chain(ranges.iter().cloned().flatten()).find(|&token| self.contains(set, token))
    }

    pub fn is_all_eos(&self, set: u32) -> bool {
        let set = &self.sets[set as usize];
        set.ranges.len() <= set.eos.len() && set.count() == set.eos.len()
    }

    /// The set's token, if it has just one.
    pub fn only(&self, set: u32) -> Option<u32> {
        match &self.sets[set as usize] {
            Named { ranges, is_text_only: false, .. } if ranges.len() == 1 && ranges[0].len() == 1 => {
                Some(ranges[0].start)
            }
            _ => None,
        }
    }

    pub fn add_to(&self, set: u32, mask: &mut [u32], work: &mut Work) {
        let Named { ranges, is_text_only, .. } = &self.sets[set as usize];
        for range in ranges {
            let (first, last) = (range.start as usize >> 5, (range.end as usize - 1) >> 5);
            work.spend(1 + (last - first) / WORDS_FOR_A_UNIT_OF_WORK);
            for (index, word) in (first..).zip(&mut mask[first..=last]) {
                let from_start = if index == first { !0 << (range.start & 31) } else { !0 };
                let up_to_end = if index == last { !0 >> (31 - ((range.end - 1) & 31)) } else { !0 };
                *word |= from_start & up_to_end & if *is_text_only { self.text_tokens[index] } else { !0 };
            }
        }
    }
}

fn ids_of(name: &TokenName, vocabulary: &Vocabulary) -> Result<Vec<Range<u32>>, Error> {
    let (named, shown): (Vec<_>, _) = match name {
        TokenName::Ids(ranges) => {
            let last = ranges.iter().map(|range| *range.end()).max().unwrap_or(0);
            let known = ranges.iter().filter(|_| (last as usize) < vocabulary.size());
            (known.map(|range| *range.start()..range.end() + 1).collect(), last.to_string())
        }
        TokenName::Spelling(name) => {
            let ids = vocabulary
                .special(name)
                .map_or_else(|| vocabulary.tokens_of(name.as_bytes()).collect(), |id| vec![id]);
            (ids.into_iter().map(|id| id..id + 1).collect(), format!("{name:?}"))
        }
        TokenName::AnyOf(names) => {
            let each = names.iter().map(|name| ids_of(name, vocabulary));
            return Ok(each.collect::<Result<Vec<_>, _>>()?.concat());
        }
    };
    if named.iter().all(Range::is_empty) {
        return Err(Error::Vocabulary(format!(
            "the grammar names the token {shown}, which this vocabulary does not have"
        )));
    }
    Ok(named)
}

fn look_up(set: &TokenSet, vocabulary: &Vocabulary) -> Result<Named, Error> {
    let is_wildcard = set.negated && set.name == TokenName::Ids(Vec::new());
    let ranges = if is_wildcard { Vec::new() } else { merged(ids_of(&set.name, vocabulary)?) };
    if set.negated {
        let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.end));
        let ends = ranges.iter().map(|range| range.start).chain([vocabulary.size() as u32]);
        let ranges = merged(starts.zip(ends).map(|(start, end)| start..end).collect());
        return Ok(Named { ranges, is_text_only: true, eos: Vec::new() });
    }
    let mut named = Named { ranges, is_text_only: false, eos: Vec::new() };
    named.eos = vocabulary.eos().iter().copied().filter(|&id| named.spans(id)).collect();
    named.eos.sort_unstable();
    Ok(named)
}

fn merged(mut ranges: Vec<Range<u32>>) -> Vec<Range<u32>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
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
