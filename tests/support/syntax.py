"""Grammars as small syntax trees: the form that the oracle reads, and that is printed for the engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Chars:
    """One character. `ranges` holds strings of two, the first and the last character of a range."""

    ranges: tuple
    negated: bool = False


@dataclass(frozen=True)
class Sequence:
    parts: tuple


@dataclass(frozen=True)
class Choice:
    parts: tuple


@dataclass(frozen=True)
class Repeat:
    part: object
    least: int
    most: int | None


@dataclass(frozen=True)
class Terminal:
    """A regular part that Lark gets as one terminal, so that nothing is ignored inside it."""

    part: object


@dataclass(frozen=True)
class Call:
    """A rule, by its index. A grammar is a list of rule bodies, and starts at the first."""

    rule: int


@dataclass(frozen=True)
class Token:
    id: int
    negated: bool = False


def _escape(text):
    """Spell `text` in a way that means the same in every notation, in a class or outside."""

    def escape(char):
        if char.isalnum():
            return char
        return f"\\x{ord(char):02x}" if char.isascii() else f"\\U{ord(char):08x}"

    return "".join(map(escape, text))


def _class(chars):
    ranges = "".join(f"{_escape(first)}-{_escape(last)}" for first, last in chars.ranges)
    return f"[{'^' * chars.negated}{ranges}]"


def _quantifier(least, most):
    short = {(0, None): "*", (1, None): "+", (0, 1): "?", (least, least): f"{{{least}}}"}
    return short.get((least, most), f"{{{least},{most or ''}}}")


def to_regex(node):
    match node:
        case Text(text):
            return _escape(text)
        case Chars(()):
            return "(?s:.)"
        case Chars(("\n\n",), True):
            return "."
        case Chars():
            return _class(node)
        case Sequence(parts):
            return "".join(map(to_regex, parts))
        case Choice(parts):
            return f"(?:{'|'.join(map(to_regex, parts))})"
        case Repeat(part, least, most):
            return f"(?:{to_regex(part)}){_quantifier(least, most)}"
        case Terminal(part):
            return to_regex(part)


def _gbnf(node):
    match node:
        case Text(text):
            return f'"{_escape(text)}"'
        case Chars(ranges):
            return _class(node) if ranges else "."
        case Sequence(parts):
            return " ".join(map(_gbnf, parts)) or '""'
        case Choice(parts):
            return f"({' | '.join(map(_gbnf, parts))})"
        case Repeat(part, least, most):
            return f"({_gbnf(part)}){_quantifier(least, most)}"
        case Terminal(part):
            return _gbnf(part)
        case Call(rule):
            return f"r{rule}" if rule else "root"
        case Token(token, negated):
            return f"{'!' * negated}<[{token}]>"


def to_gbnf(rules):
    return "".join(f"{_gbnf(Call(index))} ::= {_gbnf(body)}\n" for index, body in enumerate(rules))


def _lark(node):
    match node:
        case Text(text):
            return f'"{_escape(text)}"'
        case Chars() | Terminal():
            # Lark undoes escapes before it reads a pattern. No generated character is special to `re`.
            return f"/{to_regex(node)}/"
        case Sequence(parts):
            return " ".join(map(_lark, parts))
        case Choice(parts):
            return f"({' | '.join(map(_lark, parts))})"
        case Repeat(part, least, None):
            return f"({_lark(part)})~{least} ({_lark(part)})*" if least else f"({_lark(part)})*"
        case Repeat(part, least, most):
            return f"({_lark(part)})~{least}..{most}"
        case Call(rule):
            return f"r{rule}" if rule else "start"


def to_lark(rules, ignored=None):
    source = "".join(f"{_lark(Call(index))}: {_lark(body)}\n" for index, body in enumerate(rules))
    return source + (f"%ignore {_lark(Text(ignored))}\n" if ignored else "")


def ignoring(rules, ignored):
    """Return rules that spell out Lark's `%ignore` of one character."""
    gap = Repeat(Text(ignored), 0, None)

    def pad(node):
        match node:
            case Text() | Chars() | Terminal():
                return Sequence((node, gap))
            case Sequence(parts) | Choice(parts):
                return type(node)(tuple(map(pad, parts)))
            case Repeat(part, least, most):
                return Repeat(pad(part), least, most)
            case Call(rule):
                return Call(rule + 1)

    return [Sequence((gap, Call(1))), *map(pad, rules)]
