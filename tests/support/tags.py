"""Builds structural tags, and runs them in XGrammar, which defines the notation."""

import functools

import numpy as np

import maskwright as mw
from support import walks

ANY_TEXT = {"type": "any_text"}


def const(value):
    return {"type": "const_string", "value": value}


def token(name):
    return {"type": "token", "token": name}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def sequence(*elements):
    return {"type": "sequence", "elements": list(elements)}


def whole(format):
    return {"type": "structural_tag", "format": format}


def grammar_of(format, **options):
    return mw.Grammar.structural_tag(whole(format), **options)


def spelled(tokens, vocabulary):
    """The text of `tokens` with control tokens spelled out, short of an EOS that has no part in the tag."""
    names = {id: name.encode() for name, id in vocabulary._special.items() if name != "</s>"}
    return b"".join(vocabulary[token] or names.get(token, b"") for token in tokens).decode()


def walk(matcher, vocabulary, random, likely):
    """The text of a random walk that takes one of the `likely` tokens more often than not."""

    def choose(options):
        preferred = options[np.isin(options, likely)]
        return random.choice(preferred if len(preferred) and random.random() < 0.8 else options)

    return spelled(walks.walk(matcher, vocabulary, choose), vocabulary)


@functools.cache
def _compiler(tokens):
    import xgrammar

    info = xgrammar.TokenizerInfo([*tokens, b""], stop_token_ids=[len(tokens)])
    return xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)


class Peer:
    """A tag in XGrammar, over `tokens` and then EOS."""

    def __init__(self, format, tokens=(b"a",)):
        import xgrammar

        compiled = _compiler(tuple(tokens)).compile_structural_tag(whole(format))
        self.tokens, self.eos = tokens, len(tokens)
        self.matcher = functools.partial(xgrammar.GrammarMatcher, compiled)
        self._mask = xgrammar.allocate_token_bitmask(1, self.eos + 1)

    def matches(self, text):
        matcher = self.matcher()
        return matcher.accept_string(text) and matcher.accept_token(self.eos)

    def allowed(self, matcher):
        matcher.fill_next_token_bitmask(self._mask)
        bits = np.unpackbits(self._mask.numpy().view(np.uint8), bitorder="little")
        return np.flatnonzero(bits[: self.eos + 1]).tolist()

    def walk(self, random, steps=200):
        """The text of a random walk that ends as soon as it may after a few tokens, or else None."""
        matcher, text = self.matcher(), b""
        for step in range(steps):
            options = self.allowed(matcher)
            if options == [self.eos] or (self.eos in options and step > 8):
                return text.decode()
            token = random.choice([option for option in options if option != self.eos])
            assert matcher.accept_token(token)
            text += self.tokens[token]
        return None
