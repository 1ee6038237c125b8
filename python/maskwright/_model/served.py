"""Decoding through a server, whose logits cannot be masked: its text is checked, and resumed."""

import concurrent.futures
import contextlib
import itertools
import sys
import threading
from collections.abc import Generator, Iterable

import numpy as np

from .._chat.tokenizer import Tokenizer
from .._errors import EndpointError, Error
from .constraints import Fields, constraint_fields, named_controls, thought_markers
from .endpoint import Chunk, Dropped, Endpoint, Failed, NoRoute, Refused, chat_fields
from .options import DEFAULT_MAX_TOKENS, Options
from .output import Outcome, Output, Task, can_only_end
from .prompt import Prompt
from .transcriber import Transcriber

# Requests in a row that may bring no valid text.
_MAX_STALLS = 4
# The limits of OpenAI's API, which other servers have copied.
_MAX_BIASES = 300
_BIAS = 100
_MAX_STOPS = 4
# Options that OpenAI's API lacks, with the fields in which vLLM, SGLang and llama.cpp take them.
_FURTHER_SAMPLING = {
    "top_k": ["top_k"],
    "min_p": ["min_p"],
    "repetition_penalty": ["repetition_penalty", "repeat_penalty"],
}


class ServedWriter:
    def __init__(
        self, endpoint: Endpoint, tokenizer: Tokenizer, max_resumes: int, send_constraint: bool
    ) -> None:
        self.tokenizer = tokenizer
        self.endpoint = endpoint
        self.max_resumes = max_resumes
        self.send_constraint = send_constraint

    def write(self, prompt: Prompt, task: Task, options: Options) -> Generator[Output, None, None]:
        if options.trace:
            raise Error("a trace needs the model's logits, which a server does not give")
        return _Exchange(self, prompt, task, options).run()

    def write_many(
        self, texts: Iterable[tuple[int, Prompt, Task]], options: Options, batch_size: int
    ) -> Generator[Outcome, None, None]:
        """The server does the batching, so this only keeps that many requests open."""
        is_unwanted = threading.Event()

        def write(number: int, prompt: Prompt, task: Task) -> Outcome:
            try:
                with contextlib.closing(self.write(prompt, task, options)) as outputs:
                    *_, output = itertools.takewhile(lambda _: not is_unwanted.is_set(), outputs)
                return Outcome(number, output)
            except Exception as error:
                return Outcome(number, error)

        waiting, threads = iter(texts), concurrent.futures.ThreadPoolExecutor(batch_size)
        running: set[concurrent.futures.Future[Outcome]] = set()
        try:
            while True:
                running |= {
                    threads.submit(write, *each)
                    for each in itertools.islice(waiting, batch_size - len(running))
                }
                if not running:
                    return
                done, running = concurrent.futures.wait(
                    running, return_when=concurrent.futures.FIRST_COMPLETED
                )
                yield from (future.result() for future in done)
        finally:
            is_unwanted.set()
            threads.shutdown(wait=False)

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
        self._output = Output(task.grammar, writer.tokenizer.vocabulary, task.max_tokens)
        self._output.prompt_tokens = len(prompt.tokens())
        self._transcriber = Transcriber(self._output, self._tokenizer, task)
        self._controls = named_controls(task.grammar, self._tokenizer.controls)
        # The forms of the grammar that the server has not refused yet.
        self._constraints = constraint_fields(task.grammar) if writer.send_constraint else []
        self._is_chat = writer.endpoint.route == "chat"
        self._thought_markers = thought_markers(task.grammar)
        self._is_in_thought = self._thinks_apart = False
        self._requests = 0
        self._fault = ""
        self._needs_bias = False

    def run(self) -> Generator[Output, None, None]:
        output = self._output
        stalls = resumes = 0
        while not self._is_over():
            if resumes > self._writer.max_resumes or stalls == _MAX_STALLS:
                cause = f"no valid text came in {self._requests} requests; in the last, {self._fault}"
                raise EndpointError(cause, output.text)
            before, is_biased = (output.size, len(output.tokens)), self._needs_bias
            if is_biased and not self._favoured():
                self._needs_bias = False
                self._transcriber.write_any_character()
            elif (yield from self._request()):
                break
            stalls = stalls + 1 if (output.size, len(output.tokens)) == before else 0
            # The one token that mends a fault belongs to the same resumption as the text after it.
            resumes += not is_biased or self._needs_bias
            self._transcriber.write_forced()
        yield output

    def _is_over(self) -> bool:
        output = self._output
        if self._task.is_done(output):
            return True
        if not can_only_end(output.matcher, output.vocabulary):
            return False
        if not can_only_end(output.unlimited, output.vocabulary) and not output.steerings:
            self._steer("")
        return True

    def _steer(self, wanted: str) -> None:
        """The requests that follow are biased, and do not show which tokens were the model's own."""
        self._output.steer(wanted.encode(errors="replace"), sys.maxsize, self._options)

    def _request(self) -> Generator[Output, None, bool]:
        """Takes the valid part of one response. `True` means that the text is complete."""
        output, is_biased = self._output, self._needs_bias
        constraint = self._constraints[0] if self._constraints and not output.tokens and not is_biased else {}
        response = self._writer.endpoint.complete(self._fields() | constraint)
        self._requests += 1
        self._needs_bias = False
        try:
            with contextlib.closing(response):
                while True:
                    rejected = self._transcriber.extend(self._text_of(next(response)))
                    if rejected and self._transcriber.is_over_budget(rejected):
                        self._steer(rejected)
                    yield output
                    if self._task.is_done(output):
                        return True
                    if rejected:
                        self._fault, self._needs_bias = f"the grammar forbade {rejected[:40]!r}", True
                        return self._task.may_leave(output) or self._is_whole_answer()
        except StopIteration as end:
            if not end.value:
                self._fault = "the server reached its limit of tokens"
                return False
            self._fault, self._needs_bias = "the server ended the text too early", True
            return output.matcher.can_end or self._task.may_end(output)
        except (Dropped, Failed) as error:
            self._needs_bias = is_biased
            is_refusal = error.is_reported if isinstance(error, Dropped) else isinstance(error, Refused)
            if constraint and is_refusal and not output.tokens:
                del self._constraints[0]
            elif isinstance(error, NoRoute) and self._may_turn_to_chat():
                self._is_chat = True
            elif isinstance(error, Dropped):
                self._fault = str(error)
                return False
            else:
                raise EndpointError(str(error), output.text) from error.__cause__
        return (yield from self._request())

    def _may_turn_to_chat(self) -> bool:
        """For this text only. A 404 may pass, and the chat route resumes less exactly."""
        return self._writer.endpoint.route == "auto" and not self._is_chat and bool(self._prompt.messages)

    def _text_of(self, chunk: Chunk) -> str:
        """A thought that the server sends apart gets its markers back, if the grammar has a place for it."""
        self._thinks_apart |= chunk.is_thought
        if self._thought_markers is None or (
            chunk.is_thought and self._output.tokens and not self._is_in_thought
        ):
            return "" if chunk.is_thought else chunk.text
        opening, closing = self._thought_markers
        marker = "" if chunk.is_thought == self._is_in_thought else opening if chunk.is_thought else closing
        self._is_in_thought = chunk.is_thought
        return marker + chunk.text

    def _is_whole_answer(self) -> bool:
        """The model has written a sentence of the grammar, and only then left it."""
        return self._output.matcher.can_end and self._output.size > 0

    def _fields(self) -> Fields:
        output, options = self._output, self._options
        prompt = self._prompt.add_tokens(output.tokens)
        fields: Fields = chat_fields(prompt, options) if self._is_chat else {"prompt": prompt.for_server()}
        fields |= {"temperature": options.temperature, "top_p": options.top_p}
        for option, names in _FURTHER_SAMPLING.items():
            if (value := getattr(options, option)) and value != getattr(Options, option):
                fields |= dict.fromkeys(names, value)
        if options.seed is not None:
            fields["seed"] = options.seed + self._requests
        # A server may not know that a turn marker which was added to the tokenizer ends the text.
        names_of_eos = map(self._tokenizer.controls.names.get, output.vocabulary.eos)
        if stops := [name for name in names_of_eos if name]:
            fields["stop"] = stops[-_MAX_STOPS:]
        if self._controls:
            # Servers leave control tokens out of the text, which would turn a call of a tool into prose.
            fields |= {"skip_special_tokens": False, "spaces_between_special_tokens": False}
            fields["preserved_tokens"] = self._controls
        if self._needs_bias:
            return fields | {"max_tokens": 1, "logit_bias": dict.fromkeys(map(str, self._favoured()), _BIAS)}
        if self._thinks_apart and self._thought_markers is None:
            # A thought that is no part of the text would use up the limit. The budget still ends the stream.
            return fields
        left = DEFAULT_MAX_TOKENS if output.max_tokens is None else output.max_tokens - len(output.tokens)
        return fields | {"max_tokens": max(left, 1)}

    def _favoured(self) -> list[int]:
        """A mask for one token, as far as a request can hold one: the same prompt would fail the same way.

        Low ids are the frequent ones. A stream carries only whole characters.
        """
        vocabulary, names = self._output.vocabulary, self._tokenizer.controls.names
        allowed = np.flatnonzero(self._output.allowed(within_budget=True)).tolist()
        whole = [
            token
            for token in allowed
            if vocabulary.decode([token]).encode() == vocabulary[token] or names.get(token) in self._controls
        ]
        # Otherwise a model that dislikes what must come next would write spaces for as long as it may.
        visible = [token for token in whole if not vocabulary.decode([token]).isspace()]
        return (visible or whole)[:_MAX_BIASES]
