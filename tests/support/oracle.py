"""The oracle: a naive Earley recognizer over bytes, with no caches and nothing of the engine's.

A token is allowed if the recognizer survives it, and tokens can then still spell the rest of a sentence.
The second half is decided exactly, by intersecting the grammar with the automaton of token sequences.
"""

from collections import defaultdict

from support.syntax import Call, Chars, Choice, Repeat, Sequence, Terminal, Text, Token

# The code points of each length in UTF-8, without the surrogates.
UTF8_BANDS = [(0, 0x7F), (0x80, 0x7FF), (0x800, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x10FFFF)]
# The automaton's state between tokens. Its other states are the bytes read of an unfinished token.
BOUNDARY = b""
# The oracle's state after EOS.
FINISHED = "finished"


def code_point_ranges(chars):
    ranges = sorted((ord(first), ord(last)) for first, last in chars.ranges)
    if not chars.negated:
        return ranges
    gaps, start = [], 0
    for first, last in [*ranges, (0x110000, 0x110000)]:
        if start < first:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return gaps


def encodings_between(low, high):
    """Yield lists of byte ranges that together match the UTF-8 sequences from `low` to `high`."""
    if not low:
        yield []
        return
    least, most = b"\x80" * (len(low) - 1), b"\xbf" * (len(low) - 1)
    if low[0] == high[0]:
        pieces = [(low[0], low[0], low[1:], high[1:])]
    elif (low[1:], high[1:]) == (least, most):
        pieces = [(low[0], high[0], least, most)]
    else:
        pieces = [
            (low[0], low[0], low[1:], most),
            (low[0] + 1, high[0] - 1, least, most),
            (high[0], high[0], least, high[1:]),
        ]
    for first, last, rest_low, rest_high in pieces:
        if first <= last:
            for rest in encodings_between(rest_low, rest_high):
                yield [range(first, last + 1), *rest]


class Productions:
    """A grammar as plain productions. A symbol is a rule's index, a `range` of bytes, or a `Token`."""

    def __init__(self, rules):
        self.rules = [[] for _ in rules]
        for index, body in enumerate(rules):
            self.rules[index].append(self._lower(body))
        self.top = self._add([[0]])
        self.nullable = self._deriving(lambda symbol: False)
        productive = self._deriving(lambda symbol: True)
        # Without the productions that derive nothing, every item of a column can be completed.
        self.rules = [
            [tuple(body) for body in bodies if all(s in productive for s in body if type(s) is int)]
            for bodies in self.rules
        ]

    def _add(self, bodies):
        self.rules.append(bodies)
        return len(self.rules) - 1

    def _lower(self, node):
        match node:
            case Text(text):
                return [range(byte, byte + 1) for byte in text.encode()]
            case Chars():
                bodies = []
                for first, last in code_point_ranges(node):
                    for low, high in ((max(first, low), min(last, high)) for low, high in UTF8_BANDS):
                        if low <= high:
                            bodies += encodings_between(chr(low).encode(), chr(high).encode())
                return [self._add(bodies)]
            case Sequence(parts):
                return [symbol for part in parts for symbol in self._lower(part)]
            case Choice(parts):
                return [self._add([self._lower(part) for part in parts])]
            case Repeat(part, least, None):
                once = self._lower(part)
                return [self._add([once * least, [len(self.rules), *once]])]
            case Repeat(part, least, most):
                once = self._lower(part)
                exactly = [self._add([once * least])]
                for _ in range(least, most):
                    exactly.append(self._add([[exactly[-1], *once]]))
                return [self._add([[rule] for rule in exactly])]
            case Terminal(part):
                return self._lower(part)
            case Call(rule):
                return [rule]
            case Token():
                return [node]

    def _deriving(self, is_wanted):
        """Return the rules that derive some string of wanted terminals."""
        found = set()
        while new := {
            rule
            for rule, bodies in enumerate(self.rules)
            if rule not in found
            and any(all(s in found if type(s) is int else is_wanted(s) for s in body) for body in bodies)
        }:
            found |= new
        return found


class Column:
    """An Earley set. An item is (rule, the symbols still to come, the column where the rule began)."""

    def __init__(self, grammar, kernel):
        self.kernel = kernel
        self.callers = defaultdict(list)
        self.scanning = defaultdict(list)
        self.is_sentence = False
        seen, pending = set(), list(kernel)
        while pending:
            item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            rule, rest, origin = item
            if not rest and origin is None:
                self.is_sentence = True
            elif not rest:
                pending += origin.callers.get(rule, ())
            elif type(symbol := rest[0]) is int:
                if symbol not in self.callers:
                    pending += [(symbol, body, self) for body in grammar.rules[symbol]]
                self.callers[symbol].append((rule, rest[1:], origin))
                if symbol in grammar.nullable:
                    pending.append((rule, rest[1:], origin))
            else:
                self.scanning[symbol].append((rule, rest[1:], origin))

    def scan(self, kind, matches):
        """Return the items that move over a terminal of type `kind` for which `matches` holds."""
        moved = []
        for symbol, items in self.scanning.items():
            if type(symbol) is kind and matches(symbol):
                moved += items
        return moved


class Speller:
    """The grammar intersected with the automaton that reads sequences of `tokens`."""

    def __init__(self, grammar, tokens):
        single_bytes = {token[0] for token in tokens if len(token) == 1}
        self.edges = {BOUNDARY: set()}
        for token in tokens:
            # A token that single bytes can spell adds no text.
            if len(token) == 1 or not single_bytes.issuperset(token):
                for index, byte in enumerate(token):
                    target = token[: index + 1] if index + 1 < len(token) else BOUNDARY
                    self.edges.setdefault(token[:index], set()).add((byte, target))
        # For a rule and a state, the states in which the automaton can be after a text of that rule.
        self.exits = defaultdict(set)
        changed = True
        while changed:
            changed = False
            for rule, bodies in enumerate(grammar.rules):
                for state in self.edges:
                    exits = set().union(*(self._run(body, state) for body in bodies))
                    changed |= exits != self.exits[rule, state]
                    self.exits[rule, state] = exits

    def _run(self, symbols, state):
        states = {state}
        for symbol in symbols:
            if type(symbol) is int:
                states = {target for state in states for target in self.exits[symbol, state]}
            elif type(symbol) is range:
                states = {target for state in states for byte, target in self.edges[state] if byte in symbol}
            else:
                states &= {BOUNDARY}
        return states

    def can_finish(self, kernel):
        """Whether whole tokens can take one of these items to the end of a sentence."""
        seen, pending = set(), [(item, BOUNDARY) for item in kernel]
        while pending:
            (rule, rest, origin), start = pending.pop()
            for state in self._run(rest, start):
                if origin is None and state == BOUNDARY:
                    return True
                if origin is not None and (rule, origin, state) not in seen:
                    seen.add((rule, origin, state))
                    pending += [(caller, state) for caller in origin.callers[rule]]
        return False


class Oracle:
    """Judges tokens. `tokens[id]` is bytes, or `None`. A state is a `Column`, or `FINISHED`."""

    def __init__(self, rules, tokens, eos):
        self.grammar = Productions(rules)
        self.tokens = [None if token in eos else text for token, text in enumerate(tokens)]
        self.eos = eos
        self.speller = Speller(self.grammar, [text for text in self.tokens if text])
        top = self.grammar.top
        self.start = Column(self.grammar, [(top, body, None) for body in self.grammar.rules[top]])

    def is_empty(self):
        return not self.start.kernel

    def is_spellable(self):
        return self.speller.can_finish(self.start.kernel)

    def can_end(self, state):
        return any(self.after(state, token) for token in self.eos)

    def after(self, state, token):
        """Return the state after `token`, or `None` if it is not allowed."""
        if state is FINISHED:
            return None
        kernel = self._named(state, token)
        if token in self.eos:
            return FINISHED if state.is_sentence or Column(self.grammar, kernel).is_sentence else None
        if self.tokens[token]:
            kernel += self._read(state, self.tokens[token])
        return Column(self.grammar, kernel) if self.speller.can_finish(kernel) else None

    def allowed(self, state):
        return {token for token in range(len(self.tokens)) if self.after(state, token)}

    def _named(self, column, token):
        def matches(symbol):
            return bool(self.tokens[token]) and token != symbol.id if symbol.negated else token == symbol.id

        return column.scan(Token, matches)

    def _read(self, column, text):
        kernel = column.scan(range, lambda byte_range: text[0] in byte_range)
        return self._read(Column(self.grammar, kernel), text[1:]) if kernel and text[1:] else kernel
