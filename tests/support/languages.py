"""Texts for Lark to judge under the grammar of a real language: walks through the masks, and mutations."""

import numpy as np

import maskwright as mw
from support.walks import walk

# What most often changes how a text is cut into lexemes.
SEPARATORS = ["", " ", "\n", "\t", '"', "'", "#", "\\", "(", ")"]


def mutated(text, rng):
    """`text` with up to three characters replaced, by a separator or by a piece of itself."""
    at, other = rng.randrange(len(text)), rng.randrange(len(text))
    piece = rng.choice([rng.choice(SEPARATORS), text[other : other + rng.randint(1, 3)]])
    return text[:at] + piece + text[at + rng.randint(0, 3) :]


def vocabulary_from(text, rng):
    """All bytes and some pieces of `text`, so that a walk writes keywords and its tokens cross terminals."""
    pieces = {text[at : at + rng.randint(2, 6)].encode() for at in rng.sample(range(len(text)), 150)}
    tokens = [bytes([byte]) for byte in range(256)] + sorted(pieces)
    return mw.Vocabulary([*tokens, None], eos=len(tokens))


class Walker:
    """Writes at random until a budget ends the text. An empty mask or an overrun fails an assertion."""

    def __init__(self, grammar, vocabulary, rng):
        self.grammar, self.vocabulary, self.rng = grammar, vocabulary, rng
        spellings = [vocabulary[token] or b"" for token in range(len(vocabulary))]
        # A token is drawn from one of these kinds. Drawn from all, it would nearly always go on with a name.
        self.kinds = [
            np.array([len(spelling) > 1 for spelling in spellings]),
            np.array([len(spelling) == 1 and spelling.isascii() for spelling in spellings]),
            np.array([spelling.isascii() and not spelling.strip()[-1:].isalnum() for spelling in spellings]),
            np.ones(len(spellings), bool),
        ]

    def choose(self, options):
        [kind] = self.rng.choices(self.kinds, weights=[5, 2, 2, 1])
        preferred = options[kind[options]]
        return self.rng.choice(preferred if len(preferred) else options)

    def finish(self, prefix, most_spare):
        """`prefix` and a walk on from it, with up to `most_spare` tokens more than the least budget."""
        try:
            mw.Matcher(self.grammar, self.vocabulary, prefix=prefix, max_tokens=0)
        except mw.BudgetError as refusal:
            budget = (refusal.needed or 1) + self.rng.randint(0, most_spare)
        matcher = mw.Matcher(self.grammar, self.vocabulary, prefix=prefix, max_tokens=budget)
        written = walk(matcher, self.vocabulary, self.choose)
        assert len(written) <= budget
        return prefix + self.vocabulary.decode(written)
