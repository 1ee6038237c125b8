"""Decoding through a server, whose logits cannot be masked: its text is checked, and resumed."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from .._chat.tokenizer import Tokenizer
from .._errors import EndpointError, Error
from .draft import Draft, Task
from .endpoint import Dropped, Endpoint, Refused, constraint_fields
from .options import DEFAULT_MAX_TOKENS, Options
from .prompt import Prompt

# Requests in a row that may bring no valid text.
_MAX_STALLS = 4
# How many tokens are split anew together with the text that follows them.
_RESPLIT_TOKENS = 4
# The limits of OpenAI's API, which other servers have copied.
_MAX_BIASES = 300
_BIAS = 100
_MAX_STOPS = 4


class ServedWriter:
    def __init__(
        self, endpoint: Endpoint, tokenizer: Tokenizer, max_resumes: int, send_constraint: bool
    ) -> None:
        self.tokenizer = tokenizer
        self.endpoint = endpoint
        self.max_resumes = max_resumes
        self.send_constraint = send_constraint

    def write(self, prompt: Prompt, task: Task, options: Options) -> Iterator[Draft]:
        if options.trace:
            raise Error("a trace needs the model's logits, which a server does not give")
        return _Exchange(self, prompt, task, options).run()

    def probabilities(self, prompt: Prompt, choices: list[str]) -> list[float]:
        raise Error("the probabilities of options need the model's logits, which a server does not give")


class _Exchange:
    """The requests for one text."""

    def __init__(self, writer: ServedWriter, prompt: Prompt, task: Task, options: Options) -> None:
        self._writer = writer
        self._tokenizer = writer.tokenizer
        self._prompt = prompt
        self._task = task
        self._options = options
        self._draft = Draft(task.grammar, writer.tokenizer.vocabulary, task.max_tokens)
        self._requests = 0
        self._fault = ""
        self._needs_bias = False

    def run(self) -> Iterator[Draft]:
        draft = self._draft
        stalls = resumes = 0
        while not self._is_over():
            if resumes > self._writer.max_resumes or stalls == _MAX_STALLS:
                cause = f"no valid text came in {self._requests} requests; in the last, {self._fault}"
                raise EndpointError(cause, draft.text)
            before, is_biased = draft.data, self._needs_bias
            if (yield from self._request()):
                break
            stalls = stalls + 1 if draft.data == before else 0
            # The one token that mends a fault belongs to the same resumption as the text after it.
            resumes += not is_biased or self._needs_bias
            self._write_forced()
        yield draft

    def _is_over(self) -> bool:
        draft = self._draft
        if self._task.is_done(draft):
            return True
        if draft.can_go_on(draft.allowed(within_budget=True)):
            return False
        draft.is_steered |= draft.can_go_on(draft.allowed(within_budget=False))
        return True

    def _request(self) -> Generator[Draft, None, bool]:
        """Takes the valid part of one response. `True` means that the text is complete."""
        draft, is_biased = self._draft, self._needs_bias
        sends_constraint = self._writer.send_constraint and not draft.tokens and not is_biased
        constraints = constraint_fields(self._task.grammar) if sends_constraint else []
        prompt = self._prompt.add_tokens(draft.tokens)
        response = self._writer.endpoint.complete(prompt, self._fields(), constraints)
        self._requests += 1
        self._needs_bias = False
        try:
            with contextlib.closing(response):
                while True:
                    rejected = self._extend(next(response))
                    yield draft
                    if self._task.is_done(draft):
                        return True
                    if rejected:
                        self._fault, self._needs_bias = f"the grammar forbade {rejected[:40]!r}", True
                        return self._task.may_leave(draft) or self._is_whole_answer()
        except StopIteration as end:
            if end.value == "length":
                self._fault = "the server reached its limit of tokens"
                return False
            self._fault, self._needs_bias = "the server ended the text too early", True
            return draft.matcher.can_end or self._task.may_end(draft)
        except Dropped as error:
            self._fault, self._needs_bias = str(error), is_biased
            return False
        except Refused as error:
            raise EndpointError(str(error), draft.text) from error.__cause__

    def _is_whole_answer(self) -> bool:
        """The model has written a sentence of the grammar, and only then left it."""
        return self._draft.matcher.can_end and bool(self._draft.data)

    def _fields(self) -> dict[str, Any]:
        draft, options = self._draft, self._options
        left = DEFAULT_MAX_TOKENS if draft.max_tokens is None else draft.max_tokens - len(draft.tokens)
        names = self._tokenizer.controls.names
        fields: dict[str, Any] = {
            "max_tokens": max(left, 1),
            "temperature": options.temperature,
            "top_p": options.top_p,
        }
        # A server may not know that a turn marker which was added to the tokenizer ends the text.
        if stops := [names[token] for token in draft.vocabulary.eos if token in names]:
            fields["stop"] = stops[-_MAX_STOPS:]
        if options.seed is not None:
            fields["seed"] = options.seed + self._requests
        if self._needs_bias:
            fields |= {"max_tokens": 1, "logit_bias": dict.fromkeys(map(str, self._favoured()), _BIAS)}
        return fields

    def _favoured(self) -> list[int]:
        """A mask for one token, as far as a request can hold one: the same prompt would fail the same way.

        Low ids are the frequent ones. A stream carries only whole characters.
        """
        vocabulary = self._draft.vocabulary
        allowed = np.flatnonzero(self._draft.allowed(within_budget=True)).tolist()
        whole = [token for token in allowed if vocabulary.decode([token]).encode() == vocabulary[token]]
        # Otherwise a model that dislikes what must come next would write spaces for as long as it may.
        visible = [token for token in whole if not vocabulary.decode([token]).isspace()]
        return (visible or whole)[:_MAX_BIASES]

    def _write_forced(self) -> None:
        draft = self._draft
        for token in draft.matcher.forced_tokens():
            if not self._task.is_done(draft):
                draft.accept(token)
        while draft.tokens and draft.text.encode() != draft.data:
            draft.rollback(1)

    def _extend(self, text: str) -> str:
        """Adds the longest valid beginning of `text`, and returns the rest."""
        if not text or self._try(text):
            return ""
        for index, character in enumerate(text):
            if self._task.is_done(self._draft):
                break
            if not self._try(character):
                tokens = self._exact_tokens(character)
                if tokens and self._draft.unlimited.validate(tokens) == len(tokens):
                    self._draft.is_steered = True
                return text[index:]
        return ""

    def _try(self, text: str) -> bool:
        """Chunks need not be tokens, so the last tokens are split anew with `text` to keep the count true."""
        draft = self._draft
        for count in range(min(_RESPLIT_TOKENS, len(draft.tokens)), -1, -1):
            last = draft.tokens[len(draft.tokens) - count :]
            pieces = [draft.vocabulary[token] or b"" for token in last]
            before = draft.vocabulary.decode(last)
            if not all(pieces) or before.encode() != b"".join(pieces):
                continue
            tokens = self._exact_tokens(before + text)
            draft.rollback(count)
            fits = bool(tokens) and draft.matcher.validate(tokens) == len(tokens)
            for token in tokens if fits else last:
                draft.accept(token)
            if fits:
                return True
        return False

    def _exact_tokens(self, text: str) -> list[int]:
        """Empty if the tokenizer would change the text."""
        try:
            tokens = self._tokenizer.encode_text(text.encode().decode())
        except UnicodeError:
            return []
        return tokens if self._draft.vocabulary.decode(tokens) == text else []
