"""Grammars and texts of absurd size, depth or ambiguity. `benches/limits.py` times the same cases."""

import dataclasses
import functools
import json
from collections.abc import Callable

import maskwright as mw

DEEP, LONG = 200_000, 100_000


@dataclasses.dataclass(frozen=True)
class Case:
    """A grammar, a sentence to take token by token, and the limit that stops this, if one does."""

    make: Callable[[], mw.Grammar]
    sentence: str = ""
    limit: str | None = None
    max_tokens: int | None = None
    # Only the beginning of a sentence, which would be too long to take whole.
    is_cut: bool = False

    def steps(self, vocabulary, encode):
        """Compiles, then takes a mask and a token for each of the sentence's. Yields after each."""
        grammar = self.make()
        yield
        matcher = mw.Matcher(grammar, vocabulary, max_tokens=self.max_tokens)
        mask = mw.new_mask(1, vocabulary)
        for token in [*encode(self.sentence), *([] if self.is_cut else vocabulary.eos[:1])]:
            matcher.fill_mask(mask)
            assert mask[0, token >> 5] >> (token & 31) & 1
            assert matcher.accept(token)
            yield


def regex(pattern):
    return functools.partial(mw.Grammar.regex, pattern)


def gbnf(text):
    return functools.partial(mw.Grammar.gbnf, text)


def lark(text):
    return functools.partial(mw.Grammar.lark, text)


def schema(document):
    return functools.partial(mw.Grammar.json_schema, document)


def chain(constructor, first, link, last, length=LONG):
    links = (link.format(n, n + 1) for n in range(length))
    return constructor("\n".join([first, *links, last.format(length)]))


def chain_of_references():
    links = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(LONG)}
    return mw.Grammar.json_schema({"$ref": "#/$defs/d0", "$defs": {**links, f"d{LONG}": {"const": 1}}})


def nested_dicts():
    return mw.Grammar.json_schema(functools.reduce(lambda inner, _: {"items": inner}, range(DEEP), {}))


def product_of_choices(size):
    choices = [{"oneOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(size)]
    sentence = json.dumps({f"a{n}": 0 for n in range(size)})
    return schema({"type": "object", "allOf": choices}), sentence


def pigeonholes(holes):
    """No object fits, which takes any solver exponential time to see."""
    keys = [[f"{pigeon}-{hole}" for hole in range(holes)] for pigeon in range(holes + 1)]
    lines = [*keys, *zip(*keys, strict=True)]
    return schema(
        {"type": "object", "allOf": [{"oneOf": [{"required": [k]} for k in line]} for line in lines]}
    )


def enum(value):
    return lambda: mw.Grammar.json_schema({"enum": [value(n) for n in range(DEEP)]})


def joined():
    return sum((mw.select(["a", f"b{n}"]) for n in range(50_000)), mw.Grammar.regex("[0-9]"))


def many_terminals(body, count=15_000):
    """All can come first. Each has a letter of its own in place of `X`, so they share no work."""
    choices = " | ".join(f'w{n} root "{n}"' for n in range(count))
    rules = (f"w{n} ::= {body.replace('X', chr(0x4E00 + n))}" for n in range(count))
    return gbnf("\n".join([f'root ::= "!" | {choices}', *rules]))


def tools(parameters, count):
    return lambda: mw.tool_calls(
        [{"name": f"t{n}", "parameters": parameters} for n in range(count)], format="hermes"
    )


def each_of(keyword, branch, count=20_000, shared=True):
    """Each branch may refer to `shared`, which is then paid for once in the text and many times in work."""
    return lambda: mw.Grammar.json_schema(
        {"$defs": {"a": shared}, keyword: [branch(n) for n in range(count)]}
    )


def enum_of_exponents():
    """Written out, these numbers would take more than 4 GiB."""
    return mw.Grammar.json_schema('{"enum": [' + ",".join(f"{n + 1}e1900" for n in range(1_200_000)) + "]}")


def token_sets(spelling, count=70_000):
    choices = " | ".join(f"{spelling.format(n, n + 50_000)} root" for n in range(count))
    return gbnf(f'root ::= "!" | {choices}')


def required_in_any_order(count):
    keys = [f"k{n}" for n in range(count)]
    document = {"type": "object", "properties": dict.fromkeys(keys, True), "required": keys}
    return functools.partial(mw.Grammar.json_schema, document, key_order="any")


SHARED = {"$ref": "#/$defs/a"}
PARENTHESES = "(" * DEEP + ")" * DEEP
OPTIONS = '("a"' * 1000 + ")?" * 1000
AMBIGUOUS = 'root ::= root root | "(" root ")" | root "+" root | "1"'
CUBIC = 'root ::= root root | "a" root "b" | "a" root | "a"'

CASES = {
    "nesting: regex": Case(regex(PARENTHESES), limit="nesting"),
    "nesting: GBNF": Case(gbnf("root ::= " + PARENTHESES), limit="nesting"),
    "nesting: Lark": Case(lark("start: " + PARENTHESES), limit="nesting"),
    "nesting: schema text": Case(schema('{"items":' * DEEP + "{}" + "}" * DEEP), limit="nesting"),
    "nesting: schema dict": Case(nested_dicts, limit="nesting"),
    "nesting: schema pattern": Case(schema({"pattern": PARENTHESES}), limit="nesting"),
    "most nesting: regex": Case(regex(OPTIONS), '"a"' * 9),
    "most nesting: GBNF": Case(gbnf("root ::= " + OPTIONS), "a" * 9),
    "most nesting: Lark": Case(lark("start: " + OPTIONS), "a" * 9),
    "most nesting: schema": Case(schema('{"not":' * 998 + '{"type":"array"}' + "}" * 998), "[]"),
    "size": Case(lambda: mw.Grammar.regex("a" * (33 << 20)), limit="source_size"),
    "chain: GBNF sequences": Case(
        chain(gbnf, "root ::= r0", 'r{} ::= "a" r{}', 'r{} ::= "b"'), "a" * LONG + "b"
    ),
    "chain: GBNF choices": Case(chain(gbnf, "root ::= r0", 'r{0} ::= "x{0}" | r{1}', 'r{} ::= "b"'), "x777"),
    "chain: Lark rules": Case(
        chain(lark, "start: r0", 'r{}: "a" r{}', 'r{}: "b"\n%ignore " "'), "a " * LONG + "b"
    ),
    "chain: Lark terminals": Case(chain(lark, "start: T0", 'T{}: "a" T{}', 'T{}: "b"'), "a" * LONG + "b"),
    "chain: $ref": Case(chain_of_references, "1"),
    "counts: regex": Case(regex("((a{1,900}b){1,900}c){1,900}"), "aabc"),
    "counts: overlapping": Case(regex("((a{1,900}){1,900}){1,900}"), "a" * 2000),
    "counts: GBNF": Case(gbnf('root ::= ((("(" root? ")"){1,9999} ","){1,9999} ";"){1,9999}'), "(),;"),
    "counts: Lark": Case(lark(r'start: ((/a\b/ | " ")~3..4000000000 ";")~1..99999'), "a a;"),
    "counts: with look-around": Case(regex(r"(((\ba ){99}){99}){999}"), limit="compile_work"),
    "window": Case(regex("[ab]*a[ab]{200}"), "abbab" * 200 + "a" + "b" * 200),
    "window: with look-behind": Case(regex("[ab]*a[ab]{200}(?<=ab)"), limit="compile_work"),
    "classes": Case(regex(r"\w" * LONG), limit="compile_work"),
    "case folding": Case(regex("(?i)" + "[\0-\U0010ffff]" * LONG), limit="compile_work"),
    "Lark templates": Case(
        lark('start: grow{"a"}\ngrow{x}: x | grow{pair{x}}\npair{x}: x x'), limit="compile_work"
    ),
    "Lark doubling": Case(
        chain(lark, "start: T0", "T{0}: T{1} T{1}", r"T{}: /\bb ?/", 80), limit="compile_work"
    ),
    "$ref loop": Case(schema({"type": "array", "items": {"$ref": "#"}}), "[[], [[]]]"),
    "oneOf: product of 40": Case(*product_of_choices(40)),
    "oneOf: pigeonholes": Case(pigeonholes(12), limit="compile_work"),
    "enum: strings": Case(enum("value {}".format), '"value 199999"'),
    "enum: numbers": Case(enum(lambda n: 7 * n), "699993"),
    "enum: objects": Case(enum(lambda n: {"id": n}), limit="compile_work"),
    "parts joined with +": Case(joined, "1" + "a" * 50_000),
    "enum: exponents": Case(enum_of_exponents, limit="step_work"),
    "branches: bounds": Case(
        each_of("anyOf", lambda n: {"type": "number", "minimum": 10**1900 + n}, 2000), limit="compile_work"
    ),
    "branches: patterns": Case(
        each_of("anyOf", lambda n: {"pattern": r"\p{L}" * 300 + str(n)}, 1000), limit="compile_work"
    ),
    "branches: not": Case(
        each_of("allOf", lambda n: {"not": {"pattern": f"a{n}"}, "type": "string"}), '"ab"'
    ),
    "branches: patternProperties": Case(
        each_of(
            "anyOf", lambda n: {"patternProperties": {f"^a{n}": {"const": 1}}, "additionalProperties": False}
        ),
        limit="step_work",
    ),
    "branches: a long text": Case(
        each_of("anyOf", lambda n: {**SHARED, "pattern": f"y{n}|x$"}, shared={"const": "x" * 5_000_000}),
        limit="compile_work",
    ),
    "branches: a long key": Case(
        each_of(
            "anyOf",
            lambda n: {**SHARED, "properties": {f"a{n}": True}},
            shared={"properties": {"k" * 3_000_000: True}},
        ),
        '{"a1": 1}',
        limit="step_work",
    ),
    "branches: a long pattern": Case(
        each_of(
            "anyOf",
            lambda n: {**SHARED, "maxLength": n + 9},
            shared={"type": "string", "pattern": f"^({'|'.join(f'w{n}x+' for n in range(LONG))})$"},
        ),
        '"w1x"',
        limit="step_work",
    ),
    "tools: many": Case(tools({}, 200_000), limit="compile_work"),
    "tools: costly": Case(
        tools({"properties": {"a": {"pattern": r"\p{L}" * 300}}}, 1000), limit="compile_work"
    ),
    "budget: required keys": Case(required_in_any_order(20_000), '{"k', max_tokens=10**6, is_cut=True),
    "budget: optional parts": Case(
        gbnf("root ::= " + "p? " * LONG + '\np ::= "(" p ")" | "!"'), limit="step_work", max_tokens=10**6
    ),
    "ambiguity: regular": Case(gbnf('root ::= root root | "1+"'), "1+" * 5000),
    "ambiguity": Case(gbnf(AMBIGUOUS), "1+" * 5000 + "1"),
    "ambiguity: cubic, matches": Case(
        lambda: mw.Grammar.gbnf(CUBIC).matches("a" * 10_000), limit="step_work"
    ),
    "deep output: GBNF": Case(gbnf('root ::= "(" root ")" | "x"'), "(" * LONG + "x" + ")" * LONG),
    "deep output: JSON": Case(schema(True), '[{"a":' * (LONG // 2) + "1" + "}]" * (LONG // 2)),
}

# These are costly only with a vocabulary of a real size.
VOCABULARY_CASES = {
    "token ranges": Case(token_sets("<[{}-{}]>"), "a!"),
    "token ranges: negated": Case(token_sets("!<[{}-{}]>"), "a!"),
    "many terminals: wide": Case(many_terminals('([^e] | "e" [^n-r])* "X"'), limit="step_work"),
    "many terminals: open-ended": Case(many_terminals('([^eX] | "e" [^n-r])+'), limit="step_work"),
    "many terminals: strings": Case(many_terminals('[^"X]* ["]'), limit="step_work"),
    "many terminals: words": Case(many_terminals('[a-zX]{1,9} ";"'), limit="step_work"),
}
