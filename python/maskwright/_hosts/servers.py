"""How a server's tokenizer becomes a vocabulary, and a request's constraint a grammar."""

import json
import re
from collections.abc import Iterable
from typing import Any, Literal

from .._grammars.combinators import select
from .._grammars.grammar import Grammar
from .._vocabularies import transformers_backends
from .._vocabularies.vocabulary import Vocabulary
from .settings import Settings

Kind = Literal["json", "regex", "choice", "grammar", "structural_tag"]

_EBNF_RULE = re.compile(r"^[ \t]*[\w.-]+(\[[^\]\n]*\])?\s*::=", re.MULTILINE)


def read_vocabulary(tokenizer: Any, width: int, eos: int | Iterable[int] | None) -> Vocabulary:
    """One id for each of `width` logits. It ends at `eos` and at the tokenizer's own EOS, as servers do."""
    table = transformers_backends.read_tokenizer(tokenizer)
    table.resize(width)
    ends = {*table.eos, *([eos] if isinstance(eos, int) else eos or ())}
    return Vocabulary._from_table(table, sorted(token for token in ends if token < width) or None)


def compile_grammar(kind: Kind, source: str, settings: Settings) -> Grammar:
    match kind:
        case "json":
            return Grammar.json_schema(source, **settings.schema_options())
        case "structural_tag":
            return Grammar.structural_tag(source, **settings.schema_options())
        case "regex":
            return Grammar.regex(source)
        case "choice":
            return select(json.loads(source))
        case "grammar":
            # Both servers have one field for either notation.
            return Grammar.ebnf(source) if _EBNF_RULE.search(source) else Grammar.lark(source)
