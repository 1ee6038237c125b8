"""Texts to try grammars on: all short ones, and random walks through a matcher."""

import itertools

import maskwright as mw
from support import walks

BYTES = mw.Vocabulary([bytes([byte]) for byte in range(256)] + [None], eos=[256])


def all_texts(alphabet, longest):
    return ["".join(text) for n in range(longest + 1) for text in itertools.product(alphabet, repeat=n)]


def unless_refused(constructor, source):
    """The grammar, or None, which accepts no text. So the judge must find that it has none."""
    try:
        return constructor(source)
    except mw.GrammarError:
        return None


def accepted(grammar, texts):
    return [text for text in texts if grammar and grammar.matches(text)]


def allowed(matcher, vocabulary):
    return walks.allowed(matcher, vocabulary).tolist()


def random_walk(grammar, vocabulary, random, steps):
    """The text of a walk that ends within `steps` tokens, or else None. It fails at a dead end."""
    matcher = mw.Matcher(grammar, vocabulary)
    tokens = []
    for _ in range(steps):
        options = allowed(matcher, vocabulary)
        assert options, f"dead end after {vocabulary.decode(tokens)!r}"
        if matcher.can_end and (len(options) == 1 or random.random() < 0.3):
            return vocabulary.decode(tokens)
        tokens.append(random.choice([token for token in options if token not in vocabulary.eos]))
        assert matcher.accept(tokens[-1])
    return None
