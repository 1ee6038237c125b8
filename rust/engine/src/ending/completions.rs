//! The tokens that end inside a terminal, in classes by what they leave of it to be written.
//!
//! Inside a JSON string, nearly all tokens leave a closing quote. A few leave nothing, or half an escape and
//! the quote, or the rest of a character and the quote. So near the end of a budget some ten verdicts settle
//! the whole vocabulary. No grammar comes into the classes, and they are cached on the vocabulary.

use std::sync::Arc;

use maskwright_grammar::{Expr, Exprs, Stepper};
use rustc_hash::FxHashMap;

use super::{Cheapest, EndingContext};
use crate::Vocabulary;
use crate::bytes::Bytes;
use crate::masks::sweep::{Swept, sweep, visits_before_a_sweep};
use crate::masks::tokens::{Tokens, allow};
use crate::vocabulary::cache::{Cached, key};
use crate::vocabulary::trie::Trie;

struct Class {
    tokens: Tokens,
    /// A token that is unlikely to be an ending's own value: how many of its last bytes lie inside the terminal, and
    /// its id.
    example: (u16, u32),
}

impl Class {
    /// The example is the highest token, which is a rare one. `None` if `mask` is empty.
    fn of_whole_tokens(vocabulary: &Vocabulary, mask: Vec<u32>) -> Option<Self> {
        let index = mask.iter().rposition(|&word| word != 0)?;
        let highest = (index as u32) << 5 | mask[index].ilog2();
        Some(Self {
            tokens: Tokens::from_mask(mask),
            example: (vocabulary.text(highest).len() as u16, highest),
        })
    }
}

struct Classes(Vec<Class>);

impl Cached for Classes {
    fn bytes(&self) -> usize {
        self.0.iter().map(|class| size_of::<Class>() + class.tokens.bytes()).sum()
    }
}

/// The classes of one grammar's terminal below one trie node.
pub struct Completions {
    classes: Arc<Classes>,
    /// By class: what is left of the terminal after its example.
    rests: Vec<Expr>,
    /// Tokens that do not belong in their class. They would complete a string with a value that is ruled out.
    pub exceptions: Vec<u32>,
}

impl Completions {
    pub fn new(
        cheapest: &mut Cheapest,
        context: &mut EndingContext,
        trie: &Trie,
        node: u32,
        terminal: Expr,
    ) -> Self {
        let (vocabulary, exprs) = (context.vocabulary, context.parser.exprs());
        let (base, excluded) = exprs.base_and_exclusions(terminal).unwrap_or((terminal, Expr::NOTHING));
        let shared = exprs.clamp_count(base, vocabulary.max_token_len);
        // A list of words is seldom met again, and is as quick to walk as to look up.
        let key = exprs
            .as_words(base)
            .is_none()
            .then(|| key(("completions", trie.id, node, exprs.fingerprint(shared))));
        let classes = key.and_then(|key| vocabulary.cache.get(key)).unwrap_or_else(|| {
            let classes = classify(cheapest, context, trie, node, shared);
            match key {
                Some(key) => vocabulary.cache.insert(key, classes),
                None => Arc::new(classes),
            }
        });
        let after = |exprs: &mut Exprs, state, (length, token): (u16, u32)| {
            let text = vocabulary.text(token);
            read(exprs, state, &text[text.len() - usize::from(length)..])
        };
        let rests =
            classes.0.iter().map(|class| after(context.parser.exprs(), base, class.example)).collect();

        let mut exceptions = Vec::new();
        let mut completion = Vec::new();
        for (length, token, excluded) in
            inside(context.parser.exprs(), trie, node, excluded, usize::MAX).into_iter().flatten()
        {
            let usual = after(context.parser.exprs(), base, (length, token));
            completion.clear();
            completion.extend(cheapest.terminal_text(context, usual).unwrap_or_default());
            let exprs = context.parser.exprs();
            let completed = read(exprs, excluded, &completion);
            if exprs.is_nullable(completed) {
                exceptions.push(token);
            }
        }
        Self { classes, rests, exceptions }
    }

    /// The classes at the trie's root of `terminal`, which takes the tokens `inside` and is this one's terminal
    /// with a maximum. A maximum takes tokens away, but does not change what the others leave.
    pub fn with_maximum(&self, context: &mut EndingContext, terminal: Expr, inside: &[u32]) -> Self {
        let vocabulary = context.vocabulary;
        let within = |class: &Class| Class::of_whole_tokens(vocabulary, class.tokens.within(inside));
        let classes: Vec<_> = self.classes.0.iter().filter_map(within).collect();
        let rest_after =
            |class: &Class| read(context.parser.exprs(), terminal, vocabulary.text(class.example.1));
        let rests = classes.iter().map(rest_after).collect();
        Self { classes: Arc::new(Classes(classes)), rests, exceptions: Vec::new() }
    }

    /// Each class, with its example and what that leaves of the terminal.
    pub fn classes(&self) -> impl Iterator<Item = (&Tokens, u32, Expr)> {
        self.classes.0.iter().zip(&self.rests).map(|(class, &rest)| (&class.tokens, class.example.1, rest))
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        self.classes.bytes() + (self.rests.len() + self.exceptions.len()) * 4
    }
}

/// What tokens have in common within a class.
#[derive(PartialEq, Eq, Hash)]
enum Left {
    Text(Vec<u8>),
    /// No text of this state has been priced, so it is like no other.
    State(Expr),
}

/// Numbers the classes as they turn up.
#[derive(Default)]
struct Numbers {
    by_state: FxHashMap<Expr, usize>,
    by_left: FxHashMap<Left, usize>,
}

impl Numbers {
    fn of(&mut self, cheapest: &mut Cheapest, context: &mut EndingContext, state: Expr) -> usize {
        *self.by_state.entry(state).or_insert_with(|| {
            let (text, next) = (cheapest.terminal_text(context, state), self.by_left.len());
            *self
                .by_left
                .entry(text.map_or(Left::State(state), |text| Left::Text(text.into())))
                .or_insert(next)
        })
    }
}

fn classify(
    cheapest: &mut Cheapest,
    context: &mut EndingContext,
    trie: &Trie,
    node: u32,
    terminal: Expr,
) -> Classes {
    let vocabulary = context.vocabulary;
    let is_whole = trie.id == vocabulary.trie.id && node == Trie::ROOT;
    let mut numbers = Numbers::default();
    let visits = if is_whole { visits_before_a_sweep(trie.node(node).size()) } else { usize::MAX };
    let mut found = inside(context.parser.exprs(), trie, node, terminal, visits);
    if found.is_none() {
        let swept = sweep(vocabulary, context.parser.exprs(), node, terminal, Bytes::NONE);
        if swept.left.is_empty() {
            return classify_swept(cheapest, context, &swept);
        }
        found = inside(context.parser.exprs(), trie, node, terminal, usize::MAX);
    }
    let mut members = Vec::<((u16, u32), Vec<u32>)>::new();
    for (length, token, state) in found.into_iter().flatten() {
        let class = numbers.of(cheapest, context, state);
        members.extend((class == members.len()).then(|| ((length, token), Vec::new())));
        let (example, tokens) = &mut members[class];
        let may_be_longer = !is_whole || length > example.0;
        if may_be_longer && vocabulary.text(token).len() > vocabulary.text(example.1).len() {
            *example = (length, token);
        }
        tokens.push(token);
    }
    let words = vocabulary.mask_words();
    let class =
        |(example, mut tokens): (_, Vec<u32>)| Class { tokens: Tokens::new(&mut tokens, words), example };
    Classes(members.into_iter().map(class).collect())
}

fn classify_swept(cheapest: &mut Cheapest, context: &mut EndingContext, swept: &Swept) -> Classes {
    let (vocabulary, mut numbers) = (context.vocabulary, Numbers::default());
    let mut masks = Vec::<Vec<u32>>::new();
    let mut by_stage = vec![None; swept.stages.len()];
    for (token, stage) in swept.tokens() {
        let state = swept.stages[usize::from(stage)].0;
        if state != Expr::NOTHING {
            let class = *by_stage[usize::from(stage)].get_or_insert_with(|| {
                let class = numbers.of(cheapest, context, state);
                masks.resize_with(masks.len().max(class + 1), || vec![0; vocabulary.mask_words()]);
                class
            });
            allow(&mut masks[class], token);
        }
    }
    context.parser.exprs().work.spend(masks.len() * vocabulary.mask_words() / 8);
    Classes(masks.into_iter().filter_map(|mask| Class::of_whole_tokens(vocabulary, mask)).collect())
}

/// Each token below `top` that stays inside `terminal`: its length from there, its id, and what it leaves. `None` if
/// that takes more than so many `visits`.
fn inside(
    exprs: &mut Exprs,
    trie: &Trie,
    top: u32,
    terminal: Expr,
    mut visits: usize,
) -> Option<Vec<(u16, u32, Expr)>> {
    let top = trie.node(top);
    let mut found = Vec::new();
    let mut unvisited = Vec::from_iter((terminal != Expr::NOTHING).then_some((top, terminal)));
    while let Some((node, state)) = unvisited.pop() {
        exprs.work.spend(node.work_of_a_visit());
        visits = visits.checked_sub(1)?;
        let mut stepper = Stepper::new(exprs, state);
        for (byte, index) in trie.children(node) {
            let rest = stepper.step(exprs, byte);
            if rest != Expr::NOTHING {
                let child = trie.node(index);
                trie.own(child).for_each(|token| found.push((child.depth - top.depth, token, rest)));
                unvisited.extend((!child.children().is_empty()).then_some((child, rest)));
            }
        }
    }
    Some(found)
}

fn read(exprs: &mut Exprs, state: Expr, bytes: &[u8]) -> Expr {
    bytes.iter().fold(state, |state, &byte| exprs.step(state, byte))
}
