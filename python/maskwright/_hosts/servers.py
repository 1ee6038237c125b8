"""What the SGLang back end and the vLLM processor share."""

from collections.abc import Iterable
from typing import Any

from .._vocabularies import transformers_backends
from .._vocabularies.vocabulary import Vocabulary


def read_vocabulary(tokenizer: Any, width: int, eos: int | Iterable[int] | None) -> Vocabulary:
    """One id for each of `width` logits. It ends at `eos` and at the tokenizer's own EOS, as servers do."""
    table = transformers_backends.read_tokenizer(tokenizer)
    table.resize(width)
    ends = {*table.eos, *([eos] if isinstance(eos, int) else eos or ())}
    return Vocabulary._from_table(table, sorted(token for token in ends if token < width) or None)
