//! Free text that ends at its first stop.
//!
//! The body and the stop are separate terminals, since a limit in tokens and a capture cover the body alone.
//! Which stops may follow a body depends on how it ends: after `x\n`, the stop `\n\n` would be late by one
//! character. So bodies are grouped by the stops that may follow them, and mostly there is one group.

use maskwright_grammar::{Builder, Expr, Exprs, Symbol, UNBOUNDED};
use rustc_hash::FxHashMap;

use super::row::Row;
use crate::grammar_source::check_size;
use crate::regex::dfa::{Dfa, Move};
use crate::{Error, regex};

#[derive(Clone, Debug, Default)]
pub struct FreeText {
    /// A pattern that the body matches.
    pub regex: Option<String>,
    /// Phrases that the body does not hold.
    pub without: Vec<String>,
    pub stops: Vec<String>,
    pub stop_regex: Option<String>,
    /// More stops, in which the spelling of a control token stands for that token.
    pub markers: Vec<String>,
    /// Markers that come later, and that the body does not spell.
    pub reserved: Vec<String>,
    /// How many tokens may begin inside the body.
    pub max_tokens: Option<u32>,
    /// How many tokens of a budget the body leaves for its stop and all that follows.
    pub reserve: Option<u32>,
    /// The capture of the body.
    pub name: Option<String>,
    pub append: bool,
    /// The call that made it, for messages.
    pub place: String,
}

impl FreeText {
    pub(super) fn lower(&self, builder: &mut Builder) -> Result<Symbol, Error> {
        let texts = [&self.without, &self.stops, &self.markers, &self.reserved].into_iter().flatten();
        for text in texts.chain(&self.regex).chain(&self.stop_regex) {
            check_size(text, builder.limits)?;
        }
        let mut stops: Vec<&str> = self.stops.iter().map(String::as_str).collect();
        let mut banned: Vec<&str> = self.without.iter().map(String::as_str).collect();
        let mut control_stops = Vec::new();
        let rows: Vec<_> =
            self.markers.iter().chain(&self.reserved).map(|marker| Row::marker(marker, builder)).collect();
        for (marker, row) in self.markers.iter().zip(&rows) {
            match row.control_tokens().next() {
                None => stops.push(marker),
                Some(_) => control_stops.push(row.clone().symbol(builder)),
            }
        }
        banned.extend(self.reserved.iter().map(String::as_str));
        banned.extend(rows.iter().flat_map(Row::control_tokens));

        let pattern = lower_pattern(self.regex.as_deref(), builder)?.unwrap_or(Expr::ANY_TEXT);
        let stop_pattern = lower_pattern(self.stop_regex.as_deref(), builder)?.unwrap_or(Expr::NOTHING);
        let exprs = &mut builder.exprs;
        if exprs.is_nullable(stop_pattern) {
            return Err(self.refusal("stop_regex matches the empty text, so it would stop at once"));
        }
        let mut endings = Vec::new();
        if !stops.is_empty() || stop_pattern != Expr::NOTHING {
            let groups = bodies_and_stops(&stops, stop_pattern, exprs).into_iter();
            endings.extend(groups.map(|(body, stop)| (body, Symbol::Terminal(stop))));
        } else if control_stops.is_empty() {
            endings.push((Expr::ANY_TEXT, Symbol::Terminal(Expr::EMPTY)));
        }
        let unstopped = holding_none(&stops, exprs);
        endings.extend(control_stops.into_iter().map(|stop| (unstopped, stop)));

        let clean = holding_none(&banned, exprs);
        let mut alternatives = Vec::new();
        for (body, stop) in endings {
            let body = builder.exprs.and(&[pattern, clean, body]);
            if body != Expr::NOTHING {
                let mut symbols = vec![self.body_symbol(body, builder)?, stop];
                symbols.retain(|&symbol| symbol != Symbol::Terminal(Expr::EMPTY));
                alternatives.push(symbols);
            }
        }
        if alternatives.is_empty() {
            return Err(self.refusal("it matches nothing, since every text of its regex runs into a stop"));
        }
        Ok(builder.choice(alternatives))
    }

    fn body_symbol(&self, terminal: Expr, builder: &mut Builder) -> Result<Symbol, Error> {
        builder.reserves.extend(self.reserve.map(|tokens| (terminal, tokens)));
        // A terminal with a limit is never merged with its neighbours, and a reserve must find it again.
        let body = match self.max_tokens.or(self.reserve.and(Some(UNBOUNDED - 1))) {
            Some(max_tokens) => Symbol::Limited { terminal, max_tokens },
            None => Symbol::Terminal(terminal),
        };
        self.name.as_ref().map_or(Ok(body), |name| super::capture(body, name, self.append, builder))
    }

    fn refusal(&self, cause: &str) -> Error {
        Error::Grammar(format!("{}: {cause}", self.place).into())
    }
}

fn lower_pattern(pattern: Option<&str>, builder: &mut Builder) -> Result<Option<Expr>, Error> {
    Ok(pattern.map(|pattern| regex::lower(pattern, builder)).transpose()?.and_then(Symbol::terminal))
}

pub(crate) fn holding_none(phrases: &[&str], exprs: &mut Exprs) -> Expr {
    let phrases = exprs.words(phrases);
    let holding = exprs.sequence(&[Expr::ANY_TEXT, phrases, Expr::ANY_TEXT]);
    exprs.not(holding)
}

/// Pairs of a body and a stop such that no stop ends sooner in their texts, and none that ends with them
/// begins sooner.
pub(crate) fn bodies_and_stops(words: &[&str], pattern: Expr, exprs: &mut Exprs) -> Vec<(Expr, Expr)> {
    let literal = exprs.words(words);
    let any_stop = exprs.or(&[literal, pattern]);
    let stop_first = exprs.first(any_stop);
    let overlong = exprs.sequence(&[Expr::ANY_TEXT, any_stop, Expr::ANY_CHAR, Expr::ANY_TEXT]);

    // A state is what would finish the stops that the body has begun.
    let mut states = vec![Expr::NOTHING];
    let mut numbers = FxHashMap::from_iter([(Expr::NOTHING, 0)]);
    let mut dfa = Dfa::default();
    while let Some(&begun) = states.get(dfa.len()) {
        let ahead = exprs.or(&[begun, any_stop]);
        let mut moves = Vec::new();
        for (lo, hi, to) in all_edges(ahead, exprs) {
            if !exprs.is_nullable(to) {
                let to = *numbers.entry(to).or_insert_with(|| {
                    states.push(to);
                    states.len() as u32 - 1
                });
                moves.push(Move { lo, hi, to });
            }
        }
        if !exprs.work.spend(8 + 2 * moves.len() + words.len()) {
            return Vec::new();
        }
        let can_interfere = !exprs.first(begun).intersection(&stop_first).is_empty();
        let overtaken = if can_interfere { exprs.concat(begun, Expr::ANY_TEXT) } else { Expr::NOTHING };
        let late = exprs.or(&[overlong, overtaken]);
        let timely_words: Vec<_> = words.iter().filter(|word| !exprs.matches(late, word)).collect();
        let timely = [exprs.words(timely_words), exprs.without(pattern, late)];
        let stop = exprs.or(&timely);
        dfa.push(moves, Vec::from_iter((stop != Expr::NOTHING).then_some(stop)));
    }
    let with_body = |stop| (dfa.table(|exit| exit == stop, &mut exprs.work).to_expr(exprs), stop);
    dfa.exits().into_iter().map(with_body).collect()
}

/// The edges of `expr`, with one to `NOTHING` in each gap.
fn all_edges(expr: Expr, exprs: &mut Exprs) -> Vec<(u32, u32, Expr)> {
    let gaps = exprs.first(expr).complement();
    let mut edges: Vec<_> = exprs.edges(expr).iter().map(|edge| (edge.lo, edge.hi, edge.to)).collect();
    edges.extend(gaps.ranges().iter().map(|&(lo, hi)| (lo, hi, Expr::NOTHING)));
    edges.sort_unstable();
    edges
}
