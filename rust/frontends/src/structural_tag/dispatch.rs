//! The formats in which free text, or free tokens, go on until a trigger.

use std::mem::discriminant;

use maskwright_grammar::{TokenName, UNBOUNDED};

use super::fields::{Field, Result};
use super::{Ends, Lowering, boundary_token};
use crate::compose::row::Row;
use crate::compose::triggered::{self, Rounds};

fn rounds_of_tags(format: Field) -> Result<Rounds> {
    Ok(Rounds {
        starts_with_branch: format.flag("at_least_one", false)?,
        loops: !format.flag("stop_after_first", false)?,
    })
}

fn rounds_of_rules(format: Field) -> Result<Rounds> {
    Ok(Rounds { starts_with_branch: false, loops: format.flag("loop", true)? })
}

/// The trigger and the content of each of the format's `rules`.
fn rules(format: Field) -> Result<Vec<(Field, Field)>> {
    let pairs = format.required("rules")?.items()?.into_iter().map(|rule| match rule.items()?[..] {
        [trigger, content] => Ok((trigger, content)),
        _ => Err(rule.error("a rule is an array of a trigger and a format")),
    });
    pairs.collect()
}

impl Lowering<'_> {
    /// The older form of a whole tag: triggered tags around JSON.
    pub(super) fn legacy(&mut self, root: Field) -> Result<Row> {
        root.check_keys(&["structures", "triggers", "at_least_one"])?;
        let mut tags = Vec::new();
        for structure in root.required("structures")?.items()? {
            structure.check_keys(&["begin", "schema", "end"])?;
            let (begin, end) = (structure.required("begin")?, structure.required("end")?);
            let row =
                [self.marker(begin.string()?), self.legacy_schema(structure)?, self.marker(end.string()?)];
            tags.push((begin, row.into_iter().collect()));
        }
        self.text_with_tags(root, tags, &Ends::default())
    }

    pub(super) fn triggered_tags(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        let tags = self.tags(format)?;
        self.text_with_tags(format, tags, ends)
    }

    fn text_with_tags(&mut self, format: Field, tags: Vec<(Field, Row)>, ends: &Ends) -> Result<Row> {
        let triggers = format.required("triggers")?.items()?;
        let mut triggers = triggers.into_iter().map(Field::phrase).collect::<Result<Vec<_>>>()?;
        triggers.sort_unstable();
        triggers.dedup();
        let mut branches = Vec::new();
        for (begin, row) in tags {
            self.builder.exprs.work.charge(triggers.len() / 4)?;
            let text = begin.string()?;
            match triggers.iter().filter(|&trigger| text.starts_with(trigger)).collect::<Vec<_>>()[..] {
                [&trigger] => branches.push((trigger, row)),
                [] => return Err(begin.error("it begins with none of the triggers")),
                _ => return Err(begin.error("it begins with more than one of the triggers")),
            }
        }
        // A trigger that has no tag cannot be written at all.
        let excludes = [format.each("excludes", Field::phrase)?, ends.texts.clone(), triggers].concat();
        Ok(triggered::lower(branches, &excludes, rounds_of_tags(format)?, self.builder).into())
    }

    pub(super) fn dispatch(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        let mut branches = Vec::new();
        for (trigger, content) in rules(format)? {
            let trigger = trigger.phrase()?;
            branches
                .push((trigger, [self.marker(trigger), self.format(content, ends)?].into_iter().collect()));
        }
        let excludes = format.each("excludes", Field::phrase)?;
        Ok(triggered::lower(branches, &excludes, rounds_of_rules(format)?, self.builder).into())
    }

    pub(super) fn token_triggered_tags(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        let triggers = format.required("trigger_tokens")?.items()?;
        let triggers = triggers.into_iter().map(Field::token).collect::<Result<Vec<_>>>()?;
        let mut stops: Vec<_> = triggers.iter().chain(&ends.token).cloned().collect();
        let mut branches = Vec::new();
        for (begin, row) in self.tags(format)? {
            self.builder.exprs.work.charge(triggers.len() / 4)?;
            let token = boundary_token(begin)?.ok_or_else(|| begin.expected("a format of the type token"))?;
            // Only a vocabulary can tell whether an id and a spelling are one token.
            if !triggers.iter().any(|other| *other == token || discriminant(other) != discriminant(&token)) {
                return Err(begin.error("it is none of the trigger tokens"));
            }
            stops.push(token);
            branches.push(row);
        }
        self.tokens_with_branches(format, stops, branches, rounds_of_tags(format)?)
    }

    pub(super) fn token_dispatch(&mut self, format: Field, ends: &Ends) -> Result<Row> {
        let (mut stops, mut branches) = (Vec::new(), Vec::new());
        for (trigger, content) in rules(format)? {
            let trigger = trigger.token()?;
            branches.push([trigger.clone().into(), self.format(content, ends)?].into_iter().collect());
            stops.push(trigger);
        }
        self.tokens_with_branches(format, stops, branches, rounds_of_rules(format)?)
    }

    fn tokens_with_branches(
        &mut self,
        format: Field,
        stops: Vec<TokenName>,
        branches: Vec<Row>,
        rounds: Rounds,
    ) -> Result<Row> {
        let token = self.token_but(format, stops)?;
        let free = self.builder.repeat(token, 0, UNBOUNDED);
        let branch = Row::one_of(branches, self.builder).symbol(self.builder);
        Ok(triggered::interleaved(free, &[(free, branch)], rounds, self.builder).into())
    }
}
