"""Lark's LALR parser as a judge, and random grammars for it."""

import lark
import lark.indenter

LEXERS = ["basic", "contextual"]


class Endless(Exception):
    """Lark would reduce for ever, so it never accepts the text."""


class Judge:
    def __init__(self, source, lexer, postlex=None, start="start"):
        if postlex is None and "%declare _INDENT _DEDENT" in source:
            postlex = lark.indenter.PythonIndenter()
            postlex.NL_type = "_NEWLINE" if "_NEWLINE" in source else "_NL"
        self.parser = lark.Lark(
            source, parser="lalr", lexer=lexer, postlex=postlex, start=start, tree_class=self._count_node
        )

    def _count_node(self, name, children):
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise Endless
        return lark.Tree(name, children)

    def accepts(self, text):
        self.nodes_left = 300 + 50 * len(text)
        try:
            self.parser.parse(text)
        # The indenter fails with the last two on a newline without a line break, and on a stray bracket.
        except (lark.LarkError, Endless, IndexError, AssertionError):
            return False
        return True


def random_regex(random, depth=2):
    if depth == 0 or random.random() < 0.25:
        return random.choice(["a", "a", "b", "b", "c", "[ab]", "[bc]", "[a-c]", " ", ".", "[^a]", "A"])
    first, second = random_regex(random, depth - 1), random_regex(random, depth - 1)
    quantifier = random.choice(["+", "+", "*", "?", "+?", "*?", "??", "{1,2}", "{2}", "{0,2}?"])
    look = random.choice([f"(?={second})", f"(?!{second})", r"\b", "(?<!a)", "(?<=[bc])", "$", "(?<!ab)"])
    return random.choice(
        [
            first + second,
            first + second,
            f"(?:{first}|{second})",
            f"(?:{first}){quantifier}",
            random.choice([f"(?:{first})+", f"(?:{first})+", f"[ab]++{second}"]),
            f"{first}(?:{second}){quantifier}",
            f"(?:{first}|){quantifier}{second}",
            random.choice([first + look, look + first]),
        ]
    )


def random_pattern(random):
    if random.random() < 0.55:
        return (
            '"'
            + "".join(random.choices("aabbc", k=random.choice([1, 1, 2])))
            + '"'
            + "i" * (random.random() < 0.1)
        )
    if random.random() < 0.1:
        return '"a".."b"'
    return f"/{random_regex(random, random.choice([1, 1, 2]))}/" + "i" * (random.random() < 0.1)


def random_choice(random, leaf, depth, shortest):
    def part():
        inner = leaf()
        if depth > 0 and random.random() < 0.25:
            inner = random.choice(["({})", "({})", "[{}]"]).format(random_choice(random, leaf, depth - 1, 1))
        return inner + random.choice(["", "", "", "", "", "", "?", "*", "+", "+", "~2", "~1..2"])

    lengths = [
        random.randint(shortest, 2) + (random.random() < 0.2) for _ in range(random.choice([1, 1, 2, 2, 3]))
    ]
    return " | ".join(" ".join(part() for _ in range(length)) for length in lengths)


def random_grammar(random):
    """Small, and dense in overlaps, priorities and conflicts."""

    def priority():
        return random.choice(["", "", "", "", ".2", ".-1"])

    terminals = ["A", "B", "_C"][: random.randint(0, 3)]
    rules = ["start", "x", "_y"][: random.randint(1, 3)]
    lines = []
    for index, name in enumerate(terminals):
        earlier = terminals[:index]

        def piece(earlier=earlier):
            return random.choice(earlier) if earlier and random.random() < 0.3 else random_pattern(random)

        body = piece() if random.random() < 0.7 else random_choice(random, piece, 0, 1)
        lines.append(f"{name}{priority()}: {body}")

    def leaf():
        kind = random.random()
        if kind < 0.25:
            return random.choice(rules)
        return random.choice(terminals) if terminals and kind < 0.6 else random_pattern(random)

    for name in rules:
        lines.append(f"{name}{priority()}: {random_choice(random, leaf, 1, int(random.random() < 0.8))}")
    if random.random() < 0.6:
        lines.append("%ignore " + random.choice(['" "', '" "', "/ +/", "/c[ab]*c/", "/c.*/", *terminals[:1]]))
    random.shuffle(lines)
    return "\n".join(lines) + "\n"
