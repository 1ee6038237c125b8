"""Samplers that know nothing but the mask."""

import numpy as np
import pytest

import maskwright as mw


def allowed(matcher, vocabulary):
    mask = mw.new_mask(1, vocabulary)
    matcher.fill_mask(mask)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))


def fewest_tokens(grammar, vocabulary):
    with pytest.raises(mw.BudgetError) as error:
        mw.Matcher(grammar, vocabulary, max_tokens=0)
    return error.value.needed


def walk(matcher, vocabulary, choose, most=10_000):
    """The tokens up to EOS, which is taken only when nothing else is allowed."""
    tokens = []
    while not matcher.finished:
        assert len(tokens) < most, f"no end after {vocabulary.decode(tokens)!r}"
        options = allowed(matcher, vocabulary)
        assert len(options), f"an empty mask after {vocabulary.decode(tokens)!r}"
        others = options[~np.isin(options, vocabulary.eos)]
        tokens.append(int(choose(others if len(others) else options)))
        assert matcher.accept(tokens[-1])
    return tokens


def at_random(seed):
    return np.random.default_rng(seed).choice


def by_length(vocabulary, pick):
    """A sampler that takes the token whose length `pick`, such as `np.argmax`, selects."""
    lengths = np.array([len(vocabulary[token] or b"") for token in range(len(vocabulary))])
    return lambda options: options[pick(lengths[options])]
