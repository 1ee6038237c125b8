"""Compositions as plain tuples, with a meaning that shares no code with the package, and small helpers."""

import functools
import itertools
import re

import maskwright as mw
from support import walks

BYTES = mw.Vocabulary([bytes([byte]) for byte in range(256)] + [None], eos=256)


def texts(alphabet, longest):
    for length in range(longest + 1):
        yield from map("".join, itertools.product(alphabet, repeat=length))


def vocabulary_of(*words, controls=(), eos=("</s>",)):
    """All single bytes, then `words`, then the control tokens."""
    tokens = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words]
    special = {name: len(tokens) + index for index, name in enumerate(dict.fromkeys([*controls, *eos]))}
    return mw.Vocabulary(tokens + [None] * len(special), eos=[special[name] for name in eos], special=special)


def allowed(matcher, vocabulary):
    return set(walks.allowed(matcher, vocabulary).tolist())


def fed(grammar, tokens, vocabulary=BYTES):
    """A matcher that has accepted `tokens`, or the bytes of a text."""
    matcher = mw.Matcher(grammar, vocabulary)
    for token in tokens.encode() if isinstance(tokens, str) else tokens:
        assert matcher.accept(token)
    return matcher


def body_before_first_stop(text, stop_pattern):
    """`text` without its stop, if the first stop to end does so at the very end. The longest one counts."""
    for end in range(len(text) + 1):
        for start in range(end):
            if re.fullmatch(stop_pattern, text[start:end]):
                return text[:start] if end == len(text) else None
    return None


def random_tree(rng, depth, rules=0):
    leaves = [
        lambda: ("literal", "".join(rng.choices("ab", k=rng.randint(0, 2)))),
        lambda: ("regex", rng.choice(["a*", "[ab]", "b+", "a|ab", "[ab]*", "(ab)?"])),
        lambda: ("until", rng.choice(["b", "aa", "aba"])),
        lambda: ("substring", "abbab"),
    ] + [lambda: ("call", rng.randrange(rules))] * rules

    def inner():
        return random_tree(rng, depth - 1, rules)

    def counts():
        fewest = rng.randint(0, 2)
        return fewest, rng.choice([None, fewest, fewest + 1, fewest + 3])

    branches = [
        lambda: ("sequence", inner(), inner()),
        lambda: ("sequence", inner(), inner()),
        lambda: ("choice", inner(), inner()),
        lambda: ("repeat", inner(), *counts()),
        lambda: ("capture", inner(), rng.choice("xyz")),
    ]
    return rng.choice(branches if depth and rng.random() < 0.85 else leaves)()


def build(tree, rule_trees=()):
    """The grammar of `tree`, in which every capture appends."""

    def convert(tree):
        match tree:
            case ("literal", text):
                return mw.select([text]) if len(text) == 1 else text
            case ("regex", pattern):
                return mw.Grammar.regex(pattern)
            case ("until", marker):
                return mw.text(until=marker)
            case ("substring", source):
                return mw.substring(source)
            case ("call", index):
                return rules[index]()
            case ("sequence", left, right):
                return mw.optional("") + convert(left) + convert(right)
            case ("choice", left, right):
                return mw.select([convert(left), convert(right)])
            case ("repeat", body, fewest, most):
                return mw.repeat(convert(body), fewest, most)
            case ("capture", body, name):
                return mw.capture(convert(body), name, append=True)

    rules = [mw.rule(functools.partial(convert, body)) for body in rule_trees]
    return mw.select([convert(tree)])


def language(tree, rule_trees, longest):
    """Each text of up to `longest` characters over "ab", as the least fixed point of the rules."""
    universe = list(texts("ab", longest))

    def product(lefts, rights):
        return {left + right for left in lefts for right in rights if len(left) + len(right) <= longest}

    def meaning(tree):
        match tree:
            case ("literal", text):
                return {text}
            case ("regex", pattern):
                return {text for text in universe if re.fullmatch(pattern, text)}
            case ("until", marker):
                return {text for text in universe if 0 <= text.find(marker) == len(text) - len(marker)}
            case ("substring", source):
                return {text for text in universe if text in source}
            case ("call", index):
                return rules[index]
            case ("sequence", left, right):
                return product(meaning(left), meaning(right))
            case ("choice", left, right):
                return meaning(left) | meaning(right)
            case ("repeat", body, fewest, most):
                counts = range(fewest + longest if most is None else most)
                once = meaning(body)
                powers = itertools.accumulate(counts, lambda power, _: product(power, once), initial={""})
                return set().union(*list(powers)[fewest:])
            case ("capture", body, _):
                return meaning(body)

    rules = [set() for _ in rule_trees]
    while (grown := [meaning(body) for body in rule_trees]) != rules:
        rules = grown
    return meaning(tree)
