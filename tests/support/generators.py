"""Random grammars and vocabularies for the oracle's tests.

Both draw on one small alphabet, so that terminals overlap and tokens run from one into the next.
"""

from support.syntax import Call, Chars, Choice, Repeat, Sequence, Terminal, Text, Token

ALPHABET = 'aaaaabbbbc0 "\né€😀'
NARROW_CLASSES = [Chars(("ab",)), Chars(("bc", "00")), Chars(("aa", "éé", "€€")), Chars(("  ", "\n\n"))]
WIDE_CLASSES = [
    Chars(("az",)),
    Chars(("az", "AZ", "09", "  ")),
    Chars(("bz", "à😀")),
    Chars((), negated=True),
    Chars(('""',), negated=True),
    Chars(("\n\n",), negated=True),
    Chars(("aa", "éé"), negated=True),
]
SHORT_COUNTS = [(0, None), (0, None), (1, None), (0, 1), (0, 0), (2, 2), (1, 3), (2, None)]
# Around 16 characters, where the engine stops telling tokens apart by length, and past the longest token.
LONG_COUNTS = [(0, 5), (4, 9), (0, 15), (1, 16), (17, 17), (3, 18), (18, None), (0, 24), (26, 33)]

# Every generated vocabulary begins with these ids.
EOS, CONTROL, LETTER_PAIR = (0, 1), 2, 3


def text(random, longest):
    return "".join(random.choice(ALPHABET) for _ in range(random.randint(1, longest)))


def character(random):
    return random.choice(NARROW_CLASSES + WIDE_CLASSES)


def piece(random):
    """A text or a character, which is never empty."""
    return character(random) if random.randint(0, 2) == 2 else Text(text(random, 3))


def tree(random, depth, leaf):
    """Combine the results of `leaf(random)`."""

    def parts(least):
        return tuple(tree(random, depth - 1, leaf) for _ in range(random.randint(least, 3)))

    match random.randint(0, 9 if depth else 3):
        case 0 | 1 | 2:
            return leaf(random)
        case 3:
            return Repeat(character(random), *random.choice(SHORT_COUNTS + LONG_COUNTS))
        case 4 | 5 | 6:
            return Sequence(parts(random.choice([2, 2, 2, 0])))
        case 7 | 8:
            return Choice(parts(2))
        case _:
            return Repeat(tree(random, depth - 1, leaf), *random.choice(SHORT_COUNTS))


def regular(random):
    return tree(random, 3, piece)


def context_free(random, *, token_forms=False):
    """Rules that call one another from anywhere, so left recursion, cycles and ambiguity are all common."""
    count = random.randint(1, 4)

    def leaf(random):
        match random.randint(0, 7 if token_forms else 6):
            case 0 | 1 | 2:
                return piece(random)
            case 3 | 4 | 5:
                return Call(random.randrange(count))
            case 6:
                return Terminal(Sequence((piece(random), tree(random, 1, piece))))
            case _:
                return Token(random.choice([CONTROL, LETTER_PAIR]), negated=random.randint(0, 3) == 3)

    def alternative():
        return Sequence(tuple(tree(random, 1, leaf) for _ in range(random.randint(0, 3))))

    rules = [Choice(tuple(alternative() for _ in range(random.randint(1, 3)))) for _ in range(count)]
    if token_forms and random.randint(0, 4) == 4:
        # Nothing calls the new first rule, so nothing can follow the EOS that it names.
        named_ending = Choice((Sequence((Call(1), Token(EOS[1]))), piece(random)))
        return [named_ending, *(_shift_calls(body) for body in rules)]
    return rules


def _shift_calls(node):
    match node:
        case Sequence(parts) | Choice(parts):
            return type(node)(tuple(map(_shift_calls, parts)))
        case Repeat(part, least, most):
            return Repeat(_shift_calls(part), least, most)
        case Call(rule):
            return Call(rule + 1)
    return node


def tokens(random, *, count, every_byte):
    """A vocabulary with holes, duplicates, long tokens, parts of characters and invalid UTF-8."""

    def token():
        spelling = text(random, 4).encode()
        match random.randint(0, 11):
            case 0:
                return random.choice([None, b"ab", b"\xff", b"a\xc0\x80", b"\xed\xa0\x80"])
            case 1:
                return spelling[random.randrange(len(spelling)) :]
            case 2:
                return spelling[: random.randint(1, len(spelling))]
            case 3:
                return (random.choice("abé") * random.randint(13, 22) + text(random, 2)).encode()
            case _:
                return spelling

    if every_byte:
        singles = range(256)
    else:
        singles = [byte for byte in sorted(set(ALPHABET.encode())) if random.randint(0, 2)]
    # An EOS id matches no text, even if it has bytes.
    fixed = [None, b"a", None, b"ab"]
    return fixed + [token() for _ in range(count)] + [bytes([byte]) for byte in singles]
