"""An independent judge of JSON texts, and random walks that write them.

The judge is `jsonschema`, with exact numbers and an ECMA-262 engine in place of floats and `re`.
"""

import functools
import json
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import jsonschema
import regress

import maskwright as mw
from support.texts import allowed

# Every byte, and tokens that span several parts of a document, as real ones do.
_PHRASES = ['{"', '":', '":"', '",', '","', '"}', '"]', '"],', '"},', '["', "[{", "}]", "},{", "],[", ', "']
_PHRASES += ['a"', 'b"', '"a"', '"b"', 'a":', '"a","a"', ',"a":', 'a":1,"a"', "1,", "1,1", "0]", ".0", ".5"]
_PHRASES += ["true", "null", "null,null", "[]", "{}", '""', "\\u0061", "\\n", "é", "😀"]
_TOKENS = [bytes([byte]) for byte in range(256)] + [phrase.encode() for phrase in _PHRASES]
VOCABULARY = mw.Vocabulary([*_TOKENS, None], eos=[len(_TOKENS)])
_LIKELY = [*b'"""]]}},,[{abc012-.', *range(256, len(_TOKENS))]
_CLOSERS = b'"]}'


class _Exact(Fraction):
    """A number that was written with a point or an exponent."""


def _number(text):
    mantissa, _, exponent = text.lower().partition("e")
    return _Exact(Fraction(mantissa) * Fraction(10) ** max(-3000, min(3000, int(exponent or 0))))


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
    return dict(pairs)


@functools.cache
def _compile(pattern):
    try:
        return regress.Regex(pattern, "u")
    except regress.RegressError:
        return regress.Regex(pattern)


_ECMA = SimpleNamespace(search=lambda pattern, text: _compile(pattern).find(text) is not None)


@functools.cache
def _exact_validator(draft):
    def is_integer(checker, value):
        if isinstance(value, _Exact):
            return value.denominator == 1 and draft is not jsonschema.Draft4Validator
        return draft.TYPE_CHECKER.is_type(value, "integer")

    return jsonschema.validators.extend(
        draft, type_checker=draft.TYPE_CHECKER.redefine("integer", is_integer)
    )


def judge(schema):
    """A function that tells whether a JSON text satisfies `schema`."""
    draft = jsonschema.validators.validator_for(schema)
    exact = json.loads(json.dumps(schema), parse_float=_number)
    if isinstance(exact, dict):
        # A reference to the root would switch back to the draft's own validator.
        exact.pop("$schema", None)
    formats = jsonschema.FormatChecker(["date", "date-time", "email", "ipv4", "ipv6", "uuid"])
    validator = _exact_validator(draft)(exact, format_checker=formats)

    def is_valid(text):
        value = json.loads(text, parse_float=_number, object_pairs_hook=_without_repeats)
        with mock.patch("jsonschema._keywords.re", _ECMA), mock.patch("jsonschema._utils.re", _ECMA):
            return validator.is_valid(value)

    return is_valid


def walk(grammar, random, steps=300, max_tokens=None):
    """The text of a random walk, or None if it has not ended after `steps` tokens. It fails at a dead end."""
    matcher = mw.Matcher(grammar, VOCABULARY, max_tokens=max_tokens)
    tokens = []
    for step in range(steps):
        options = set(allowed(matcher, VOCABULARY))
        assert options, f"dead end after {VOCABULARY.decode(tokens)!r}"
        if matcher.can_end and (len(options) == 1 or random.random() < 0.4):
            return VOCABULARY.decode(tokens)
        options -= {*VOCABULARY.eos}
        likely = _CLOSERS if random.random() < 2 * step / steps else _LIKELY if random.random() < 0.8 else ()
        tokens.append(random.choice([token for token in likely if token in options] or sorted(options)))
        assert matcher.accept(tokens[-1]), VOCABULARY.decode(tokens)
    return None
