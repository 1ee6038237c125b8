//! Grammars as small syntax trees: the form that the oracle reads, and that is printed for the engine.

/// The ASCII letters that a terminal's condition can forbid after it.
pub const CONDITIONS: [&str; 3] = [" ", "ab", "abcdefghijklmnopqrstuvwxyz"];

/// A grammar is a list of rule bodies, and starts at the first.
#[derive(Clone, Debug)]
pub enum Node {
    Text(String),
    Chars {
        ranges: &'static [(char, char)],
        negated: bool,
    },
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat(Box<Node>, u32, Option<u32>),
    /// A regular part that Lark gets as one terminal, and the index of a condition on the byte after it.
    Terminal(Box<Node>, Option<usize>),
    Call(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notation {
    Regex,
    Gbnf,
    Lark,
}

/// Spells a character in a way that means the same in every notation, in a class or outside.
fn escape(character: char) -> String {
    match character {
        _ if character.is_alphanumeric() || !character.is_ascii() => character.to_string(),
        _ => format!("\\x{:02x}", character as u32),
    }
}

fn quantifier(least: u32, most: Option<u32>) -> String {
    match (least, most) {
        (0, None) => "*".into(),
        (1, None) => "+".into(),
        (0, Some(1)) => "?".into(),
        (_, None) => format!("{{{least},}}"),
        (_, Some(most)) => format!("{{{least},{most}}}"),
    }
}

impl Node {
    pub fn print(&self, notation: Notation) -> String {
        use Notation::{Gbnf, Lark, Regex};
        let join = |parts: &[Node], separator| {
            parts.iter().map(|part| part.print(notation)).collect::<Vec<_>>().join(separator)
        };
        match (self, notation) {
            (Self::Chars { .. } | Self::Terminal(..), Lark) => format!("/{}/", self.print(Regex)),
            (Self::Text(text), Regex) => text.chars().map(escape).collect(),
            (Self::Text(_), _) => format!("\"{}\"", self.print(Regex)),
            (Self::Chars { ranges: [], .. }, Regex) => "(?s:.)".into(),
            (Self::Chars { ranges: [], .. }, _) => ".".into(),
            (Self::Chars { ranges, negated }, _) => {
                let ranges =
                    ranges.iter().map(|&(first, last)| format!("{}-{}", escape(first), escape(last)));
                format!("[{}{}]", if *negated { "^" } else { "" }, ranges.collect::<String>())
            }
            (Self::Sequence(parts), Regex) => join(parts, ""),
            (Self::Sequence(parts), Gbnf) if parts.is_empty() => "\"\"".into(),
            (Self::Sequence(parts), _) => join(parts, " "),
            (Self::Choice(parts), _) => format!("({})", join(parts, "|")),
            (Self::Repeat(part, least, Some(most)), Lark) => {
                format!("({})~{least}..{most}", part.print(Lark))
            }
            (Self::Repeat(part, least @ 2.., None), Lark) => {
                format!("({0})~{least} ({0})*", part.print(Lark))
            }
            (Self::Repeat(part, least, most), _) => {
                format!("({}){}", part.print(notation), quantifier(*least, *most))
            }
            (Self::Terminal(part, None), _) => part.print(notation),
            (Self::Terminal(part, Some(condition)), _) => {
                format!("{}(?![{}])", part.print(notation), CONDITIONS[*condition])
            }
            (Self::Call(0), Gbnf) => "root".into(),
            (Self::Call(0), _) => "start".into(),
            (Self::Call(rule), _) => format!("r{rule}"),
        }
    }

    /// This node with `gap` after each of Lark's terminals, and its calls moved up by one rule.
    fn padded(&self, gap: &Node) -> Node {
        let pad_all = |parts: &[Node]| parts.iter().map(|part| part.padded(gap)).collect();
        match self {
            Self::Text(_) | Self::Chars { .. } | Self::Terminal(..) => {
                Self::Sequence(vec![self.clone(), gap.clone()])
            }
            Self::Sequence(parts) => Self::Sequence(pad_all(parts)),
            Self::Choice(parts) => Self::Choice(pad_all(parts)),
            Self::Repeat(part, least, most) => Self::Repeat(Box::new(part.padded(gap)), *least, *most),
            Self::Call(rule) => Self::Call(rule + 1),
        }
    }
}

pub fn print(rules: &[Node], notation: Notation) -> String {
    let defines = match notation {
        Notation::Regex => return rules[0].print(notation),
        Notation::Gbnf => " ::=",
        Notation::Lark => ":",
    };
    let line = |(rule, body): (usize, &Node)| {
        format!("{}{defines} {}\n", Node::Call(rule).print(notation), body.print(notation))
    };
    rules.iter().enumerate().map(line).collect()
}

/// Spells out Lark's `%ignore` of a run of one condition's letters. It takes its longest match.
pub fn ignoring(rules: &[Node], condition: usize) -> Vec<Node> {
    let letter =
        Node::Choice(CONDITIONS[condition].chars().map(|letter| Node::Text(letter.into())).collect());
    let run = Node::Terminal(Box::new(Node::Repeat(Box::new(letter), 1, None)), Some(condition));
    let gap = Node::Repeat(Box::new(run), 0, None);
    let start = Node::Sequence(vec![gap.clone(), Node::Call(1)]);
    std::iter::once(start).chain(rules.iter().map(|body| body.padded(&gap))).collect()
}
