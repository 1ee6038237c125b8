//! The characters of a pattern: escapes and classes.

use maskwright_grammar::CharSet;

use super::parse::{Atom, Parser};
use super::tree::{Node, NodeId};
use super::unicode;
use crate::source::Fault;

impl Parser<'_> {
    /// What follows a backslash outside a class.
    pub(super) fn escape(&mut self, start: usize) -> Result<Atom, Fault> {
        let is_octal = |digits: &str| digits.bytes().all(|digit| (b'0'..b'8').contains(&digit));
        let anchor = match self.cursor.peek() {
            Some('A') => self.tree.add(Node::Start),
            Some('Z' | 'z') => self.tree.add(Node::End),
            Some(letter @ ('b' | 'B')) => self.word_boundary(letter == 'B'),
            Some('1'..='9') if !self.cursor.rest().get(..3).is_some_and(is_octal) => {
                self.cursor.take_while(|c| c.is_ascii_digit());
                return self.refuse_back_reference(start);
            }
            Some('k') if self.cursor.eat("k<") => return self.refuse_back_reference(start),
            _ => return self.character_escape(start),
        };
        self.cursor.take();
        Ok(Atom::Anchor(anchor))
    }

    fn word_boundary(&mut self, negated: bool) -> NodeId {
        let word = Node::Class(self.category('w'));
        let word = self.tree.add(word);
        let sides = [false, true].map(|none_before| {
            let sides =
                vec![self.look(word, true, none_before), self.look(word, false, none_before == negated)];
            self.tree.add(Node::Sequence(sides))
        });
        let boundary = self.tree.add(Node::Choice(sides.into()));
        if !(negated && self.is_python()) {
            return boundary;
        }
        // Python's `\B` does not match in an empty text.
        let any = self.tree.add(Node::Class(CharSet::any()));
        let neighbours = [true, false].map(|behind| self.look(any, behind, false));
        let has_neighbour = self.tree.add(Node::Choice(neighbours.into()));
        self.tree.add(Node::Sequence(vec![boundary, has_neighbour]))
    }

    fn category(&mut self, letter: char) -> CharSet {
        let is_unicode = self.is_python() && !self.flags.ascii;
        let set = match letter.to_ascii_lowercase() {
            'd' if is_unicode => unicode::PYTHON_DIGIT.clone(),
            'd' => CharSet::range('0', '9'),
            'w' if is_unicode => unicode::PYTHON_WORD.clone(),
            'w' => unicode::ascii_word(),
            _ if is_unicode => unicode::python_space(),
            _ if self.is_python() => unicode::ascii_space(),
            _ => unicode::ecma_space(),
        };
        self.work.spend(set.ranges().len());
        if letter.is_ascii_uppercase() { set.complement() } else { set }
    }

    /// An escape for one character or a set of them.
    fn character_escape(&mut self, start: usize) -> Result<Atom, Fault> {
        if self.cursor.peek().is_some_and(|c| c.is_digit(8)) {
            return self.octal(start).map(Atom::Char);
        }
        let Some(letter) = self.cursor.take() else {
            return self.cursor.fault(start, "the pattern ends in a backslash");
        };
        Ok(Atom::Char(match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Ok(Atom::Set(self.category(letter))),
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            _ if !letter.is_ascii_alphanumeric() => letter.into(),
            'a' => 7,
            'p' | 'P' => return self.property(start, letter == 'P'),
            'N' => self.named_character(start)?,
            'U' => self.cursor.code_point(start, letter)?,
            'x' | 'u' if self.is_python() => self.cursor.code_point(start, letter)?,
            _ if self.is_python() => return self.cursor.fault(start, format!("unknown escape `\\{letter}`")),
            _ => self.ecma_escape(start, letter)?,
        }))
    }

    fn octal(&mut self, start: usize) -> Result<u32, Fault> {
        let mut value = 0;
        for _ in 0..3 {
            let Some(digit) = self.cursor.peek().and_then(|c| c.to_digit(8)) else { break };
            if value >= 0o40 && !self.is_python() {
                break;
            }
            self.cursor.take();
            value = value * 8 + digit;
        }
        if value > 0o377 { self.cursor.fault(start, "an octal escape ends at `\\377`") } else { Ok(value) }
    }

    fn named_character(&mut self, start: usize) -> Result<u32, Fault> {
        // No name is longer, and the search of the table assumes as much.
        let name = self.braced().filter(|name| name.len() < 89 && name.starts_with(char::is_alphabetic));
        match name.and_then(unicode_names2::character) {
            Some(character) => Ok(character.into()),
            None => self.cursor.fault(start, "expected the name of a character, as in `\\N{EM DASH}`"),
        }
    }

    /// Annex B reads an unknown escape as its letter. But whoever writes `\h` or `\R` means what another dialect
    /// does by it, so only the letters that mean nothing anywhere are read so.
    fn ecma_escape(&mut self, start: usize, letter: char) -> Result<u32, Fault> {
        let code = match letter {
            'c' => match self.cursor.take_if(|c| c.is_ascii_alphabetic()) {
                Some(control) => Some(control as u32 % 32),
                None => return self.cursor.fault(start, "`\\c` needs a letter"),
            },
            'u' | 'x' if self.cursor.peek() == Some('{') => {
                let code = self.braced().and_then(|digits| u32::from_str_radix(digits, 16).ok());
                code.filter(|&code| code <= char::MAX.into())
            }
            'u' => self.cursor.hexadecimal(4).map(|unit| self.with_low_surrogate(unit)),
            'x' => self.cursor.hexadecimal(2),
            'e' => Some(0x1B),
            'J' | 'T' | 'j' | 'q' | '8' | '9' => Some(letter.into()),
            _ => {
                let advice = format!("write out what it stands for, or `{letter}` alone for the letter");
                return self
                    .cursor
                    .fault(start, format!("`\\{letter}` is another dialect's escape; {advice}"));
            }
        };
        code.map_or_else(|| self.cursor.fault(start, "expected a code point in hexadecimal"), Ok)
    }

    fn with_low_surrogate(&mut self, unit: u32) -> u32 {
        let mut ahead = self.cursor;
        if (0xD800..0xDC00).contains(&unit)
            && ahead.eat("\\u")
            && let Some(low @ 0xDC00..0xE000) = ahead.hexadecimal(4)
        {
            self.cursor = ahead;
            return 0x1_0000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
        }
        unit
    }

    /// What follows `\p` or `\P`: one letter, `{name}` or `{^name}`.
    fn property(&mut self, start: usize, negated: bool) -> Result<Atom, Fault> {
        self.work.charge(1000)?;
        let letter = self.cursor.take_if(|c| c.is_ascii_alphabetic()).map(String::from);
        let name = letter.as_deref().or_else(|| self.braced()).unwrap_or_default();
        let (name, negated) = name.strip_prefix('^').map_or((name, negated), |name| (name, !negated));
        let Some(set) = unicode::property(name) else {
            return self.cursor.fault(start, "expected a Unicode property, as in `\\p{Lu}` or `\\p{Greek}`");
        };
        // Where case is ignored, ECMA-262 negates first and the `regex` package last.
        Ok(Atom::Set(match negated {
            true if self.is_python() => self.fold(set).complement(),
            true => self.fold(set.complement()),
            false => self.fold(set),
        }))
    }

    /// `[:alpha:]` or the like, after its `[`. ECMA-262 would end the class at its `]`, which nobody means.
    fn posix_class(&mut self) -> Option<CharSet> {
        let mut ahead = self.cursor;
        let negated = ahead.eat(":").then(|| ahead.eat("^"))?;
        let name = ahead.take_while(|c| c.is_ascii_lowercase());
        let set = ahead.eat(":]").then(|| unicode::posix_class(name))??;
        self.cursor = ahead;
        Some(if negated { self.fold(set).complement() } else { self.fold(set) })
    }

    /// The characters of a class, after its `[`.
    pub(super) fn class(&mut self, start: usize) -> Result<CharSet, Fault> {
        let negated = self.cursor.eat("^");
        let first = self.cursor.at;
        let mut ranges = Vec::new();
        // These are not folded: `\W` must not gain a letter through a mark that folds to one.
        let mut categories = CharSet::default();
        while (self.is_python() && self.cursor.at == first) || !self.cursor.eat("]") {
            self.work.charge(1 + categories.ranges().len() / 8)?;
            let item = self.cursor.at;
            let lo = self.class_member(start)?;
            let is_range = !self.cursor.rest().starts_with("-]") && self.cursor.eat("-");
            let hi = if is_range { Some(self.class_member(start)?) } else { None };
            match (lo, hi) {
                (Atom::Char(lo), Some(Atom::Char(hi))) if lo <= hi => ranges.push((lo, hi)),
                (Atom::Char(_), Some(Atom::Char(_))) => {
                    return self.cursor.fault(item, "this range runs backwards");
                }
                (_, Some(_)) if self.is_python() => {
                    return self
                        .cursor
                        .fault(item, "a range needs a character at each end; write `\\-` for a dash");
                }
                (lo, hi) => {
                    for member in
                        [Some(lo), is_range.then_some(Atom::Char('-'.into())), hi].into_iter().flatten()
                    {
                        match member {
                            Atom::Char(code) => ranges.push((code, code)),
                            Atom::Set(set) if !set.is_subset(&categories) => {
                                categories = categories.union(&set)
                            }
                            _ => {}
                        }
                    }
                }
            }
        }
        if negated && categories.is_empty() && self.is_python() {
            self.warnings.check_negated_class(&ranges, start..self.cursor.at);
        }
        let set = self.fold(CharSet::new(ranges));
        let set = if categories.is_empty() { set } else { set.union(&categories) };
        Ok(if negated { set.complement() } else { set })
    }

    fn class_member(&mut self, class_start: usize) -> Result<Atom, Fault> {
        let start = self.cursor.at;
        match self.cursor.take() {
            None => Fault::at(class_start..class_start + 1, "this `[` is never closed"),
            Some('\\') => self.character_escape(start),
            Some('[') if !self.is_python() => {
                Ok(self.posix_class().map_or(Atom::Char('['.into()), Atom::Set))
            }
            Some('&') if !self.is_python() && self.cursor.eat("&[") => self
                .cursor
                .fault(start, "`&&` is another dialect's; use a look-ahead, as in `(?![aeiou])[a-z]`"),
            Some(character) => Ok(Atom::Char(character.into())),
        }
    }
}

impl<'a> Parser<'a> {
    fn braced(&mut self) -> Option<&'a str> {
        let inside = self.cursor.eat("{").then(|| self.cursor.take_while(|c| c != '}'))?;
        self.cursor.eat("}").then_some(inside)
    }
}
