//! Writes terms into the builder from the leaves up, joining regular pieces into terminals on the way.

use std::rc::Rc;

use maskwright_grammar::{Builder, Expr, Rule, Symbol, UNBOUNDED, with_stack};

use super::piece::Piece;
use super::{Term, TermId, Terms};

/// A longer sequence becomes a rule, instead of being copied to each use.
const MAX_INLINED: usize = 6;
/// A longer list of words is not copied into the list that it is part of.
const MAX_COPIED_WORDS: usize = 32;
/// A choice that holds a wider one is left to the parser, since each level would copy the options below it.
const MAX_COPIED_OPTIONS: usize = 32;

/// A symbol, and its text as one expression if it is regular, whether or not the symbol is that terminal.
#[derive(Clone)]
struct Part {
    symbol: Symbol,
    piece: Option<Piece>,
}

impl Part {
    fn terminal(&self) -> Option<&Piece> {
        self.piece.as_ref().filter(|_| matches!(self.symbol, Symbol::Terminal(_)))
    }
}

impl From<Piece> for Part {
    fn from(piece: Piece) -> Self {
        Self { symbol: Symbol::Terminal(piece.expr), piece: Some(piece) }
    }
}

impl From<Symbol> for Part {
    fn from(symbol: Symbol) -> Self {
        Self { symbol, piece: None }
    }
}

/// A sequence.
type Parts = Rc<[Part]>;

#[derive(Clone)]
enum Progress {
    Unseen,
    /// Being folded, with the rule that stands for it if it has been met inside itself.
    Open(Option<Rule>),
    Done(Parts),
}

struct Folder<'a> {
    terms: &'a Terms,
    builder: &'a mut Builder,
    progress: Vec<Progress>,
}

pub fn fold(terms: &Terms, starts: &[TermId], builder: &mut Builder) -> Vec<Symbol> {
    let mut folder = Folder { terms, builder, progress: vec![Progress::Unseen; terms.ids().len()] };
    let fold_one = |&start: &TermId| {
        let parts = folder.term(start);
        folder.builder.sequence(symbols(&parts))
    };
    starts.iter().map(fold_one).collect()
}

fn symbols(parts: &[Part]) -> Vec<Symbol> {
    parts.iter().map(|part| part.symbol).collect()
}

fn single(part: impl Into<Part>) -> Parts {
    Rc::new([part.into()])
}

impl Folder<'_> {
    fn term(&mut self, id: TermId) -> Parts {
        match &mut self.progress[id.index()] {
            Progress::Done(parts) => return parts.clone(),
            Progress::Open(rule) => {
                return single(Symbol::Rule(*rule.get_or_insert_with(|| self.builder.declare())));
            }
            _ if self.builder.exprs.work.is_exhausted() => return Parts::default(),
            unseen => *unseen = Progress::Open(None),
        }
        let mut alternatives = with_stack(|| self.alternatives(id));
        let parts = match self.progress[id.index()] {
            _ if self.builder.exprs.work.is_exhausted() => Parts::default(),
            Progress::Open(Some(rule)) => {
                alternatives.iter().for_each(|parts| self.builder.add_alternative(rule, symbols(parts)));
                single(Symbol::Rule(rule))
            }
            _ if alternatives.len() == 1 && alternatives[0].len() <= MAX_INLINED => alternatives.remove(0),
            _ => single(self.rule(&alternatives)),
        };
        self.progress[id.index()] = Progress::Done(parts.clone());
        parts
    }

    fn alternatives(&mut self, id: TermId) -> Vec<Parts> {
        let exprs = &mut self.builder.exprs;
        vec![match self.terms[id] {
            Term::Literal(ref text) => single(Piece::words(Rc::new([text.as_str().into()]), exprs)),
            Term::Text(expr) => single(Piece::text(expr, exprs)),
            Term::Gap(expr) => single(Piece::gap(expr)),
            Term::Symbol(symbol) => single(symbol),
            // The options go straight into the rule, which spares the parser a level.
            Term::Rule(body) => match &self.terms[body] {
                Term::Choice(options) => return self.choice(options),
                _ => self.term(body),
            },
            Term::Sequence(ref members) => {
                let parts: Vec<_> = members.iter().flat_map(|&member| self.term(member).to_vec()).collect();
                self.join(parts)
            }
            Term::Choice(ref options) => return self.choice(options),
            Term::Repeat { body, min: 0, max: 1 } => return self.choice(&[body, Terms::EMPTY]),
            Term::Repeat { body, min, max } => self.repeat(body, min, max),
        }]
    }

    fn rule(&mut self, alternatives: &[Parts]) -> Part {
        let pieces: Option<Vec<_>> = alternatives.iter().map(|parts| self.whole(parts)).collect();
        let pieces = pieces.filter(|pieces| pieces.iter().all(|piece| piece.options <= MAX_COPIED_OPTIONS));
        let piece = pieces.map(|pieces| Piece::any_of(&Vec::from_iter(&pieces), &mut self.builder.exprs));
        Part { symbol: self.builder.choice(alternatives.iter().map(|parts| symbols(parts)).collect()), piece }
    }

    /// `parts` as one piece, if they are all regular.
    fn whole(&mut self, parts: &[Part]) -> Option<Piece> {
        let exprs = &mut self.builder.exprs;
        let pieces: Vec<_> = parts.iter().map(|part| part.piece.as_ref()).collect::<Option<_>>()?;
        Some(match pieces.split_last() {
            Some((&last, earlier)) => {
                earlier.iter().rfold(last.clone(), |tail, head| head.then(&tail, exprs))
            }
            None => Piece::words(Rc::new(["".into()]), exprs),
        })
    }

    fn join(&mut self, parts: Vec<Part>) -> Parts {
        let exprs = &mut self.builder.exprs;
        exprs.work.spend(parts.len());
        let mut joined: Vec<Part> = Vec::new();
        for mut next in parts.into_iter().filter(|part| part.symbol != Symbol::Terminal(Expr::EMPTY)) {
            while let Some(last) = joined.last()
                && let (Some(head), Some(tail)) = (&last.piece, &next.piece)
                && (head.runs_into(tail)
                    || (last.terminal().is_some() && next.terminal().is_some() && head.may_join(tail, exprs)))
            {
                next = head.then(tail, exprs).into();
                joined.pop();
            }
            joined.push(next);
        }
        joined.into()
    }

    /// The alternatives for `options`: one list of all literals, one terminal for what is light, and the rest.
    fn choice(&mut self, options: &[TermId]) -> Vec<Parts> {
        let options: Vec<_> = options.iter().map(|&option| self.term(option)).collect();
        let exprs = &mut self.builder.exprs;
        // Each list with the gap before it, if there is one.
        let mut lists: Vec<(Option<Part>, Vec<Box<str>>)> = Vec::new();
        let mut others = Vec::new();
        let mut is_optional = false;
        for option in options {
            let (gap, last) = match &option[..] {
                [] => {
                    is_optional = true;
                    continue;
                }
                [gap, last] if gap.terminal().is_some_and(Piece::is_blank) => (Some(gap), last.terminal()),
                [only] => (None, only.terminal()),
                _ => (None, None),
            };
            let Some(words) =
                last.and_then(|last| last.words.as_ref()).filter(|words| words.len() <= MAX_COPIED_WORDS)
            else {
                others.push(option);
                continue;
            };
            exprs.work.spend(lists.len() + words.len());
            match lists
                .iter_mut()
                .find(|list| list.0.as_ref().map(|gap| gap.symbol) == gap.map(|gap| gap.symbol))
            {
                Some(list) => list.1.extend_from_slice(words),
                None => lists.push((gap.cloned(), words.to_vec())),
            }
        }
        for (gap, words) in lists {
            others.push(gap.into_iter().chain([Piece::words(words.into(), exprs).into()]).collect());
        }
        self.merge_light(others, is_optional)
    }

    fn merge_light(&mut self, options: Vec<Parts>, is_optional: bool) -> Vec<Parts> {
        let exprs = &mut self.builder.exprs;
        let is_spacing = options
            .iter()
            .flat_map(|parts| parts.iter())
            .all(|part| part.terminal().is_some_and(Piece::is_blank));
        let is_alone = options.len() == 1;
        let (light, mut heavy): (Vec<_>, Vec<_>) = options.into_iter().partition(|parts| match &parts[..] {
            [only] => only.terminal().is_some_and(|piece| is_alone || piece.is_light(exprs)) || is_spacing,
            _ => is_spacing,
        });
        let pieces: Vec<_> = light.iter().filter_map(|parts| self.whole(parts)).collect();
        let exprs = &mut self.builder.exprs;
        let merged = match &pieces[..] {
            [] => None,
            [only] => Some(only.clone()),
            _ => Some(Piece::any_of(&Vec::from_iter(&pieces), exprs)),
        };
        match merged {
            Some(piece) if is_optional => heavy.push(single(piece.optional(exprs))),
            Some(piece) => heavy.push(single(piece)),
            None if is_optional => heavy.push(Parts::default()),
            None => {}
        }
        heavy
    }

    fn repeat(&mut self, body: TermId, min: u32, max: u32) -> Parts {
        let parts = self.term(body);
        let Some(round) = self.whole(&parts) else {
            return match self.split_off_text(body) {
                Some((text, others)) if min <= 1 && max == UNBOUNDED => self.text_around(&text, others, min),
                _ => single(self.repeat_by_rules(&parts, min, max)),
            };
        };
        let piece = round.repeat(min, max, &mut self.builder.exprs);
        let is_one_terminal = matches!(&parts[..], [only] if only.terminal().is_some());
        if round.needs_own_loop() || round.is_blank() || (is_one_terminal && round.may_repeat(min, max)) {
            return single(piece);
        }
        single(Part { symbol: self.repeat_by_rules(&parts, min, max), piece: Some(piece) })
    }

    fn repeat_by_rules(&mut self, round: &[Part], min: u32, max: u32) -> Symbol {
        if let [Part { symbol: rule @ Symbol::Rule(_), .. }] = round {
            return self.builder.repeat(*rule, min, max);
        }
        let rule = self.builder.declare();
        if min == 0 && max == UNBOUNDED {
            self.builder.add_alternative(rule, Vec::new());
            self.builder.add_alternative(rule, [symbols(round), vec![Symbol::Rule(rule)]].concat());
            return Symbol::Rule(rule);
        }
        self.builder.add_alternative(rule, symbols(round));
        self.builder.repeat(Symbol::Rule(rule), min, max)
    }

    /// For a choice between running text and other things: the text, and the other things.
    fn split_off_text(&mut self, mut choice: TermId) -> Option<(Piece, Vec<Parts>)> {
        if let Term::Rule(body) = self.terms[choice] {
            choice = body;
        }
        let Term::Choice(options) = &self.terms[choice] else { return None };
        let (mut texts, mut others) = (Vec::new(), Vec::new());
        for &option in options {
            let parts = self.term(option);
            match self.whole(&parts).filter(Piece::needs_own_loop) {
                Some(text) => texts.push(text),
                None => others.push(parts),
            }
        }
        (!texts.is_empty()).then(|| (Piece::any_of(&Vec::from_iter(&texts), &mut self.builder.exprs), others))
    }

    /// `(text | other)*` as `text* (other text*)*`, which has no seam inside the text. `min` is 0 or 1.
    fn text_around(&mut self, text: &Piece, others: Vec<Parts>, min: u32) -> Parts {
        let [any_text, some_text] =
            [0, 1].map(|min| Part::from(text.repeat(min, UNBOUNDED, &mut self.builder.exprs)));
        let other = self.rule(&others);
        let more = self.repeat_by_rules(&[other.clone(), any_text.clone()], 0, UNBOUNDED);
        let first = match min {
            0 => any_text,
            _ => {
                self.builder.choice(vec![vec![some_text.symbol], vec![other.symbol, any_text.symbol]]).into()
            }
        };
        Rc::new([first, more.into()])
    }
}
