//! Which rules record their text. Recognition ignores this.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Rule, Symbol};

struct Capture {
    name: Arc<str>,
    body: Symbol,
}

#[derive(Default)]
pub struct Captures {
    by_rule: FxHashMap<Rule, Capture>,
    /// By name: whether its texts make a list.
    appends: FxHashMap<Arc<str>, bool>,
    /// The names whose texts have control tokens spelled out. The others leave them out.
    pub(crate) spelled: FxHashSet<String>,
    /// By rule: whether it holds a capture or a limit in tokens, which decides where captures end.
    matters: Vec<bool>,
}

impl Captures {
    pub fn is_empty(&self) -> bool {
        self.by_rule.is_empty()
    }

    /// The name that `rule` records its text under, and whether the text joins a list.
    pub fn of(&self, rule: Rule) -> Option<(&str, bool)> {
        self.by_rule.get(&rule).map(|capture| (&*capture.name, self.appends[&capture.name]))
    }

    pub fn is_spelled(&self, name: &str) -> bool {
        self.spelled.contains(name)
    }

    /// Whether captures depend on how `rule` matches its text.
    pub fn looks_into(&self, rule: Rule) -> bool {
        self.matters.get(rule.index()) == Some(&true)
    }

    /// The body of the capture `rule`, unless that must be looked into.
    pub fn opaque_body(&self, rule: Rule) -> Option<Symbol> {
        let body = self.by_rule.get(&rule)?.body;
        (!matches!(body, Symbol::Rule(inner) if self.looks_into(inner))).then_some(body)
    }

    /// `false` if `name` already has the other value of `append`.
    pub(crate) fn add(&mut self, rule: Rule, body: Symbol, name: &str, append: bool) -> bool {
        let name = Arc::<str>::from(name);
        self.by_rule.insert(rule, Capture { name: name.clone(), body });
        *self.appends.entry(name).or_insert(append) == append
    }

    /// Finds the rules to look into, given the alternatives of all.
    pub(crate) fn finish(&mut self, rules: &[Vec<Vec<Symbol>>]) {
        if self.is_empty() {
            return;
        }
        let mut users = vec![Vec::new(); rules.len()];
        let mut found: Vec<_> = self.by_rule.keys().map(|rule| rule.index()).collect();
        for (user, alternatives) in rules.iter().enumerate() {
            for symbol in alternatives.iter().flatten() {
                match symbol {
                    Symbol::Rule(rule) => users[rule.index()].push(user),
                    Symbol::Limited { .. } => found.push(user),
                    _ => {}
                }
            }
        }
        self.matters = vec![false; rules.len()];
        while let Some(rule) = found.pop() {
            if !std::mem::replace(&mut self.matters[rule], true) {
                found.extend(&users[rule]);
            }
        }
    }
}
