"""A host of one's own takes one file and only public names. This one verifies drafts, as servers do."""

import re

import numpy as np
import pytest

import maskwright as mw
from maskwright.hosts import Follower, Masker, shared_length

VOCABULARY = mw.Vocabulary([b"a", b"b", b"c", b"ab", b"!", None], eos=[5])
EOS = 5


class Adapter:
    """All that the host needs: it shows each request's tokens and draft, and the logits after them."""

    def __init__(self, grammars, max_tokens):
        self.followers = [
            grammar and Follower(mw.Matcher(grammar, VOCABULARY, max_tokens=max_tokens))
            for grammar in grammars
        ]
        self.masker = Masker(VOCABULARY, on_error="end")

    def __call__(self, outputs, drafts, logits):
        for follower, output in zip(self.followers, outputs, strict=True):
            if follower:
                follower.follow(output)
        self.masker.apply(self.followers, logits, drafts)


def serve(adapter, count, max_tokens, random):
    """A model with random logits and random drafts, whose outputs are sometimes rewound."""
    outputs = [[] for _ in range(count)]
    while any(EOS not in output and len(output) < max_tokens for output in outputs):
        drafts = [random.integers(-1, 6, random.integers(3)).tolist() for _ in outputs]
        logits = random.normal(size=(sum(len(draft) + 1 for draft in drafts), len(VOCABULARY)))
        adapter(outputs, drafts, logits)
        choices = iter(logits.argmax(1).tolist())
        for output, draft in zip(outputs, drafts, strict=True):
            chosen = [next(choices) for _ in range(len(draft) + 1)]
            if EOS not in output:
                output += chosen[: shared_length(chosen, draft) + 1]
            if random.random() < 0.1:
                del output[random.integers(len(output)) :]
    return outputs


@pytest.mark.parametrize("seed", range(20))
def test_every_output_matches_its_grammar_within_the_budget(seed):
    patterns = ["(ab)+c!", None, "[abc]{3,}!"]
    adapter = Adapter([pattern and mw.Grammar.regex(pattern) for pattern in patterns], max_tokens=8)
    outputs = serve(adapter, len(patterns), 8, np.random.default_rng(seed))
    for pattern, output in zip(patterns, outputs, strict=True):
        if pattern:
            assert output.index(EOS) < 8
            assert re.fullmatch(pattern, VOCABULARY.decode(output[: output.index(EOS)]))
