"""Constrained decoding in transformers' `generate`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._extras import importing

with importing("maskwright.transformers", extra="transformers"):
    import torch
    import transformers
    from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ._errors import VocabularyError
from ._grammars.grammar import Grammar
from ._hosts import continuous_batching
from ._hosts.masker import Masker
from ._hosts.rows import Rows
from ._native import Matcher, copy_masked
from ._vocabularies.vocabulary import Vocabulary

__all__ = ["LogitsProcessor"]

continuous_batching.install()


class LogitsProcessor(transformers.LogitsProcessor, continuous_batching.Joiner):
    """Keeps what `generate` and `generate_batch` write within a grammar: pass `logits_processor=[...]`.

    One processor serves any number of calls, one at a time.

    Args:
        grammar: A grammar, or a list with one for each prompt of the batch.
        tokenizer: A transformers tokenizer, or a `Vocabulary`.
        model: Supplies the width of the logits and the ids at which `generate` stops.
        max_tokens: Steers each row to a complete text within this many tokens, EOS included.
    """

    # Not as it is: `join` gives a manager another object.
    supports_continuous_batching = False

    def __init__(
        self,
        grammar: Grammar | Sequence[Grammar],
        tokenizer: Any,
        model: Any = None,
        *,
        max_tokens: int | None = None,
    ) -> None:
        grammars: list[Any] = list(grammar) if isinstance(grammar, list | tuple) else [grammar]
        if not grammars:
            raise ValueError("the list of grammars is empty; give one for each prompt")
        if isinstance(tokenizer, Vocabulary):
            self._vocabulary = tokenizer
        else:
            self._vocabulary = Vocabulary.from_transformers(tokenizer, model)
        self._rows = Rows(grammars, self._vocabulary, max_tokens)
        self._masker = Masker(self._vocabulary)
        self._width: int | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary in use, whose `decode` gives exactly the constrained text."""
        return self._vocabulary

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        # A copy is masked, since the caller keeps `scores`: as `output_logits`, and between prompt lookups.
        rows = None
        if self._width and _is_plain(input_ids) and _is_plain(scores):
            rows, masked = self._rows.step(to_dlpack(input_ids)), torch.empty_like(scores)
            if rows and copy_masked(rows, self._width, to_dlpack(scores), to_dlpack(masked)):
                return masked
        self._check_shapes(input_ids, scores)
        rows = rows or self._rows.follow(input_ids.cpu().numpy())
        masked = scores.clone()
        self._masker.apply(rows, masked)
        return masked

    def complete(self, output: Any) -> list[bool]:
        """For each row that the last `generate` call returned, whether its text matches the grammar.

        A row is not if a length limit or a stopping criterion cut it short, or if it only fills up
        `num_return_sequences`.
        """
        return [is_complete for _, is_complete in self._replay(output)]

    def steered(self, output: Any) -> list[bool]:
        """For each row that the last `generate` call returned, whether `max_tokens` narrowed its choices."""
        return [matcher.steered for matcher, _ in self._replay(output)]

    def reset(self) -> None:
        """Forgets the last call. A prompt that extends its tokens would otherwise continue its text."""
        self._rows.reset()
        self._width = None

    def join(self, manager: Any) -> None:
        """Constrains every request of a `ContinuousBatchingManager` that has not started yet."""
        start = self._rows.start_of(0, 1)
        continuous_batching.join(manager, lambda _: start, self._vocabulary)

    def _join(self, manager: Any, prompts: Any) -> None:
        self.reset()
        if isinstance(prompts, torch.Tensor):
            # Such a call returns its prompts too, which `complete` must know.
            prompts = prompts.reshape(-1, prompts.shape[-1]).cpu().numpy()
            self._rows.follow(prompts)
        starts = {f"req_{index}": self._rows.start_of(index, len(prompts)) for index in range(len(prompts))}
        # The further sequences of a prompt are named as in "req_0__child#1".
        continuous_batching.join(manager, lambda name: starts[name.partition("__")[0]], self._vocabulary)

    def _replay(self, output: Any) -> Iterator[tuple[Matcher, bool]]:
        if isinstance(output, Mapping):
            if "sequences" not in output:
                texts = [each.generated_tokens for each in output.values()]
                return self._rows.replay(texts, have_prompts=False)
            output = output["sequences"]
        if isinstance(output, torch.Tensor):
            return self._rows.replay(output.flatten(end_dim=-2).tolist())
        return self._rows.replay([torch.as_tensor(row).tolist() for row in output])

    def _check_shapes(self, input_ids: torch.Tensor, scores: torch.Tensor) -> None:
        if input_ids.ndim != 2 or scores.ndim != 2 or len(input_ids) != len(scores):
            raise ValueError(
                "input_ids and scores must be 2-D with one row for each sequence, not of shapes "
                f"{tuple(input_ids.shape)} and {tuple(scores.shape)}"
            )
        if self._width not in (None, scores.shape[1]):
            raise VocabularyError(
                f"the logits had {self._width} columns and now have {scores.shape[1]}. An assistant model "
                "must share the main model's tokenizer; to move on to another model, call reset()"
            )
        self._width = scores.shape[1]


def _is_plain(tensor: torch.Tensor) -> bool:
    """Whether its memory may be read directly."""
    return type(tensor) is torch.Tensor and tensor.is_cpu and not tensor.requires_grad
