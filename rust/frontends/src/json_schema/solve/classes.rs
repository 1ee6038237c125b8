//! Sorts the keys that an object does not name into classes, within which no schema tells them apart.

use maskwright_grammar::Expr;
use smallvec::SmallVec;

use super::Solver;
use super::key_table::KeyTable;
use crate::json_schema::formula::{Formula, Interner, Kind, List, Shape};
use crate::json_schema::texts::Text;

/// A class with no more keys than this, beyond those that the object may need, is turned into named keys.
/// So no class runs out while the object still needs a member.
const FEW_KEYS: usize = 64;

#[derive(Clone)]
pub struct Class {
    /// Named keys that match do not belong to the class.
    pub keys: Expr,
    pub value: Formula,
    /// What each shape in the key table's rest asks of the value.
    pub conditional: List,
}

impl Solver<'_> {
    /// Fills in the classes of `key_table`, and gives the keys of those that are too small to be one.
    pub(super) fn make_classes(
        &mut self,
        key_table: &mut KeyTable,
        certain: &[Shape],
        conditional: &Interner<Shape>,
    ) -> Vec<Text> {
        let mut classes =
            vec![Class { keys: Expr::ANY_TEXT, value: Formula::TRUE, conditional: List::new() }];
        for (index, shape) in certain.iter().chain(conditional).enumerate() {
            let mut refined = Vec::new();
            for class in &classes {
                for (keys, asked) in self.divide(class.keys, shape) {
                    if !self.spend(2 + index / 16) {
                        return Vec::new();
                    }
                    let mut part = Class { keys, ..class.clone() };
                    if index < certain.len() {
                        part.value = self.formulas.and(&[class.value, asked]);
                    } else {
                        part.conditional.push(asked);
                    }
                    refined.extend((part.value != Formula::FALSE).then_some(part));
                }
            }
            classes = refined;
        }
        let limit = FEW_KEYS
            + key_table.named.len()
            + conditional.len()
            + self.largest_minimum(key_table.rest) as usize;
        let mut names = Vec::new();
        for class in classes {
            match if class.keys == Expr::ANY_TEXT { None } else { self.few_texts(class.keys, limit) } {
                Some(keys) => names.extend(keys.iter().map(|key| self.formulas.texts.intern(key))),
                None => key_table.classes.push(class),
            }
        }
        names
    }

    /// Divides `keys` by what `shape` asks of their values.
    fn divide(&mut self, keys: Expr, shape: &Shape) -> SmallVec<[(Expr, Formula); 2]> {
        let mut parts = SmallVec::<[(Expr, Formula); 2]>::new();
        let mut unmatched = keys;
        if shape.names != Formula::TRUE {
            let names = self.kinds(shape.names)[Kind::String as usize];
            let [allowed, forbidden] = [names, !names].map(|names| self.expr(Kind::String, names));
            unmatched = self.exprs.and(&[keys, allowed]);
            let forbidden = self.exprs.and(&[keys, forbidden]);
            parts.extend((forbidden != Expr::NOTHING).then_some((forbidden, Formula::FALSE)));
        }
        for (pattern, value) in self.patterns_by_value(shape) {
            if !self.spend(8 * (1 + parts.len())) {
                break;
            }
            let others = self.exprs.not(pattern);
            for index in 0..parts.len() {
                let (earlier, asked) = parts[index];
                let both =
                    if asked == Formula::FALSE { Expr::NOTHING } else { self.exprs.and(&[earlier, pattern]) };
                if both != Expr::NOTHING {
                    parts[index].0 = self.exprs.and(&[earlier, others]);
                    parts.push((both, self.formulas.and(&[asked, value])));
                }
            }
            parts.push((self.exprs.and(&[unmatched, pattern]), value));
            parts.retain(|part| part.0 != Expr::NOTHING);
            unmatched = self.exprs.and(&[unmatched, others]);
        }
        parts.extend((unmatched != Expr::NOTHING).then_some((unmatched, shape.additional)));
        parts
    }

    /// Patterns with one and the same schema are joined, as their overlaps make no difference.
    fn patterns_by_value(&mut self, shape: &Shape) -> Vec<(Expr, Formula)> {
        let formulas = &mut *self.formulas;
        let mut entries = formulas.pattern_properties[shape.patterns].to_vec();
        entries.iter_mut().for_each(|entry| entry.1 = formulas.resolved(entry.1));
        entries.sort_by_key(|entry| entry.1);
        let groups = entries.chunk_by(|a, b| a.1 == b.1).map(|group| {
            let patterns: Vec<_> =
                group.iter().map(|entry| formulas.patterns.expr(entry.0, self.exprs)).collect();
            (self.exprs.or(&patterns), group[0].1)
        });
        groups.collect()
    }
}
