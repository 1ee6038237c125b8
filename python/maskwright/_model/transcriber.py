"""Turns the text that a server sends into the tokens of an output."""

import codecs

import numpy as np

from .._chat.tokenizer import Tokenizer
from .output import Output, Task

# How many tokens are split anew together with the text that follows them.
_RESPLIT_TOKENS = 4


class Transcriber:
    """Between its calls the output ends with a whole character, as the prompt of a request must."""

    def __init__(self, output: Output, tokenizer: Tokenizer, task: Task) -> None:
        self._output = output
        self._tokenizer = tokenizer
        self._task = task

    def extend(self, text: str) -> str:
        """Adds the longest valid beginning of `text`, and returns the rest.

        The spelling of a control token stands for that token wherever the grammar allows the token.
        """
        controls, eos = self._tokenizer.controls, self._output.vocabulary.eos
        pieces = controls.split(text)
        for index, piece in enumerate(pieces):
            token = controls.ids[piece] if index % 2 else None
            if token in eos or (token is not None and self._output.write([token])):
                continue
            if rest := self._extend_text(piece):
                return rest + "".join(pieces[index + 1 :])
        return ""

    def is_over_budget(self, rejected: str) -> bool:
        """Whether the grammar itself would have taken the first character."""
        tokens = self._exact_tokens(rejected[0])
        is_allowed = bool(tokens) and self._output.unlimited.validate(tokens) == len(tokens)
        return is_allowed and not self._task.is_done(self._output)

    def write_forced(self) -> None:
        output, decoder = self._output, codecs.getincrementaldecoder("utf-8")(errors="ignore")
        character = []
        for token in output.matcher.forced_tokens():
            character.append(token)
            decoder.decode(output.vocabulary[token] or b"")
            if not decoder.getstate()[0]:
                if self._task.is_done(output):
                    return
                output.write(character)
                character = []

    def write_any_character(self) -> None:
        """Where each allowed token is part of a character, a server cannot be biased to write one."""
        output, decoder = self._output, codecs.getincrementaldecoder("utf-8")(errors="ignore")
        while True:
            allowed = output.allowed(within_budget=True)
            allowed[output.vocabulary.eos] = False
            token = int(np.argmax(allowed))
            decoder.decode(output.vocabulary[token] or b"")
            if not output.write([token]) or not decoder.getstate()[0]:
                return

    def _extend_text(self, text: str) -> str:
        if not text or self._try(text):
            return ""
        for index, character in enumerate(text):
            if self._task.is_done(self._output):
                break
            if not self._try(character):
                return text[index:]
        return ""

    def _try(self, text: str) -> bool:
        """Chunks need not be tokens, so the last tokens are split anew with `text` to keep the count true."""
        output = self._output
        for count in range(min(_RESPLIT_TOKENS, len(output.tokens)), -1, -1):
            last = output.tokens[len(output.tokens) - count :]
            pieces = [output.vocabulary[token] or b"" for token in last]
            before = output.vocabulary.decode(last)
            is_text = all(pieces) and before.encode() == b"".join(pieces)
            if is_text and (tokens := self._exact_tokens(before + text)) and output.write(tokens, count):
                return True
        return False

    def _exact_tokens(self, text: str) -> list[int]:
        """Empty if the tokenizer would change the text."""
        try:
            tokens = self._tokenizer.encode_text(text.encode().decode())
        except UnicodeError:
            return []
        return tokens if self._output.vocabulary.decode(tokens) == text else []
