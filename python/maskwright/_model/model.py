"""`Model` and `load`."""

import contextlib
import os
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack, overload

from .._chat import tokenizer as tokenizers
from .._chat.messages import Messages
from .._grammars.grammar import Grammar
from .._vocabularies import llama
from . import loading, many, streams
from .call import Call, CallKeywords, PromptSource
from .local import LocalWriter
from .options import OptionKeywords, Options
from .output import Output, Writer
from .progress import Progress
from .prompt import Prompt
from .result import Result, Usage
from .state import State

__all__ = ["Model", "Result", "State", "Usage", "load"]

T = TypeVar("T")

# How many awaited calls run at once on a server, which does its own queueing. The rest wait their turn.
_MAX_AWAITED_REQUESTS = 256


class Model:
    """A language model that writes under grammars, in one call or as a program: `model + text + gen()`.

    Threads and tasks can share it. Their calls then share its forward passes.
    """

    __module__ = "maskwright"
    __slots__ = ("_threads", "_writer")

    _writer: Writer
    _threads: ThreadPoolExecutor

    def __init__(self) -> None:
        raise TypeError("make a model with load, Model.from_transformers, .from_llama_cpp or .from_openai")

    @classmethod
    def from_transformers(cls, model: Any, tokenizer: Any) -> Self:
        """Uses a causal language model of transformers, on whichever device it is."""
        from .backends.transformers import backend_for

        return cls._with(LocalWriter(backend_for(model), tokenizers.read(tokenizer, model)))

    @classmethod
    def from_llama_cpp(cls, llm: Any) -> Self:
        """Uses a `llama_cpp.Llama`, and shares its KV cache. A batch gets a second cache."""
        llama.check_model(llm)
        from .backends.llama import LlamaBackend

        return cls._with(LocalWriter(LlamaBackend(llm), tokenizers.read(llm)))

    @classmethod
    def from_openai(
        cls,
        base_url: str,
        model: str,
        tokenizer: Any,
        *,
        route: Literal["auto", "completions", "chat"] = "auto",
        max_resumes: int = 32,
        send_constraint: bool = True,
        **client_options: Any,
    ) -> Self:
        """Uses an OpenAI-compatible server.

        A text is valid, or the call raises an `EndpointError` that carries the valid text so far.

        Args:
            base_url: Such as `http://localhost:8000/v1`.
            model: The server's name for the model.
            tokenizer: The model's tokenizer, of any kind that `chat.encode` takes.
            route: `"auto"` tries `/completions`, and then for messages `/chat/completions`. Ollama needs
                `"chat"`, since it puts a completion's prompt into the chat template again.
            max_resumes: How often one text may be resumed, after a violation or a dropped connection.
            send_constraint: Whether the first request carries the grammar, for a server that takes one.
            client_options: For `openai.OpenAI`, such as `api_key`, `timeout` or `max_retries`. No key or
                header is taken from the environment.
        """
        from .endpoint import Endpoint
        from .served import ServedWriter

        if not isinstance(max_resumes, int) or max_resumes < 0:
            raise ValueError(f"max_resumes must be a whole number from 0, not {max_resumes!r}")
        endpoint = Endpoint(base_url, model, route, client_options)
        writer = ServedWriter(endpoint, tokenizers.read(tokenizer), max_resumes, send_constraint)
        return cls._with(writer, _MAX_AWAITED_REQUESTS)

    @classmethod
    def _with(cls, writer: Writer, max_awaited: int = many.DEFAULT_BATCH_SIZE) -> Self:
        model = cls.__new__(cls)
        model._writer = writer
        # It starts no thread until a call is awaited.
        model._threads = ThreadPoolExecutor(max_awaited, thread_name_prefix="maskwright")
        return model

    @overload
    def generate(
        self, prompt: PromptSource, grammar: type[T], **options: Unpack[CallKeywords]
    ) -> Result[T]: ...
    @overload
    def generate(
        self, prompt: PromptSource, grammar: object = None, **options: Unpack[CallKeywords]
    ) -> Result[Any]: ...
    def generate(
        self,
        prompt: PromptSource,
        grammar: object = None,
        *,
        max_tokens: int | None = 512,
        temperature: float = 0.0,
        seed: int | None = None,
        chat_template: str | None = None,
        **options: Any,
    ) -> Result[Any]:
        """Has the model write a complete text of `grammar` after `prompt`.

        Args:
            prompt: Text, a list of messages, or a list of ids.
            grammar: What the text must match: a `Grammar`, or a type or a schema dict. With those two the
                prompt also tells the model the schema, unless `describe_schema=False`.
            max_tokens: The most tokens that it may take, EOS included. Near the limit the ending is steered,
                or with `on_budget="raise"` a `BudgetError` is raised.
            temperature: 0 takes the likeliest allowed token.
            seed: Makes sampling repeatable.
            chat_template: A name or Jinja text, in place of the model's own template.
            options: `top_k`, `top_p`, `min_p` and `repetition_penalty`, as in transformers; `tools`,
                `tool_choice`, `tool_format` and `parallel`, with `grammar` for a reply without calls;
                `chat_variables`, a dict for the template; `trace=True`;
                `token_healing=False`; `fast_forward=False`.
        """
        common = {"max_tokens": max_tokens, "temperature": temperature, "seed": seed}
        call = Call(self._writer, grammar, common | {"chat_template": chat_template} | options)
        *_, output = call.outputs(prompt)
        return call.finished(output)

    @overload
    def generate_many(
        self,
        prompts: Iterable[PromptSource],
        grammar: type[T],
        *,
        batch_size: int = ...,
        progress: bool | None = ...,
        **options: Unpack[CallKeywords],
    ) -> list[Result[T]]: ...
    @overload
    def generate_many(
        self,
        prompts: Iterable[PromptSource],
        grammar: object = None,
        *,
        batch_size: int = ...,
        progress: bool | None = ...,
        **options: Unpack[CallKeywords],
    ) -> list[Result[Any]]: ...
    def generate_many(
        self,
        prompts: Iterable[PromptSource],
        grammar: object = None,
        *,
        batch_size: int = many.DEFAULT_BATCH_SIZE,
        progress: bool | None = None,
        **options: Unpack[CallKeywords],
    ) -> list[Result[Any]]:
        """As `generate` for each prompt, in order, but with many prompts in each forward pass.

        If a prompt fails, the others still finish. The first error is then raised, and its `results` holds
        each prompt's result or error.

        Args:
            prompts: Each is a prompt as `generate` takes it.
            grammar: The same for all.
            batch_size: How many texts are written at once. One that ends makes room for the next.
            progress: Whether to show a progress bar. By default, only on a terminal.
            options: Those of `generate`.
        """
        call = Call(self._writer, grammar, options)
        return many.in_order(many.as_completed(call, prompts, batch_size, progress))

    def stream(
        self, prompt: PromptSource, grammar: object = None, **options: Unpack[CallKeywords]
    ) -> Generator[str, None, Result[Any]]:
        """As `generate`, but yields the text as it grows, in whole characters. It returns the result."""
        call = Call(self._writer, grammar, options)
        return streams.texts(call, call.outputs(prompt))

    def stream_values(
        self, prompt: PromptSource, grammar: object, **options: Unpack[CallKeywords]
    ) -> Generator[Any, None, Result[Any]]:
        """As `stream`, but yields the JSON value so far, as plain dicts and lists, whenever it grows.

        A string appears as it is written, and a number once it is whole. The last value is the whole one.
        Values share their finished parts, so copy one before you change it.
        """
        call = Call(self._writer, grammar, options)
        return streams.values(call, call.outputs(prompt))

    @overload
    async def agenerate(
        self, prompt: PromptSource, grammar: type[T], **options: Unpack[CallKeywords]
    ) -> Result[T]: ...
    @overload
    async def agenerate(
        self, prompt: PromptSource, grammar: object = None, **options: Unpack[CallKeywords]
    ) -> Result[Any]: ...
    async def agenerate(
        self, prompt: PromptSource, grammar: object = None, **options: Unpack[CallKeywords]
    ) -> Result[Any]:
        """As `generate`, without blocking the event loop. Cancelling it stops the model after one pass."""
        from .threads import in_thread

        def steps() -> Generator[tuple[Call, Output], None, None]:
            call = Call(self._writer, grammar, options)
            with contextlib.closing(call.outputs(prompt)) as outputs:
                yield from ((call, output) for output in outputs)

        call, output = [step async for step in in_thread(steps(), self._threads)][-1]
        return call.finished(output)

    def astream(
        self, prompt: PromptSource, grammar: object = None, **options: Unpack[CallKeywords]
    ) -> AsyncGenerator[str, None]:
        """As `stream`, for `async for`. Closing or cancelling it stops the model."""
        from .threads import in_thread

        def texts() -> Generator[str, None, None]:
            yield from self.stream(prompt, grammar, **options)

        return in_thread(texts(), self._threads)

    def probabilities(
        self,
        prompt: PromptSource,
        options: Grammar | Iterable[str],
        *,
        chat_template: str | None = None,
        chat_variables: Mapping[str, Any] | None = None,
    ) -> dict[str, float]:
        """How likely each option is to follow `prompt`, scored over all its tokens. The sum is 1."""
        settings = Options(chat_template=chat_template, chat_variables=chat_variables)
        start = Prompt.of(prompt, self._writer.tokenizer, settings)
        return State(Progress(self._writer, start)).probabilities(options)

    def with_options(self, **options: Unpack[OptionKeywords]) -> State:
        """The empty state of a program, with these options."""
        return State(Progress(self._writer, Prompt(self._writer.tokenizer))).with_options(**options)

    def __add__(self, other: Grammar | str | Messages) -> State:
        return self.with_options() + other


def load(name_or_path: str | os.PathLike[str], **host_options: Any) -> Model:
    """Loads a GGUF file with llama-cpp-python, or a folder or a Hub name with transformers.

    `host_options` go to `llama_cpp.Llama` or to `AutoModelForCausalLM.from_pretrained`.
    """
    path = Path(name_or_path).expanduser()
    if loading.is_gguf(path):
        return Model.from_llama_cpp(loading.load_llama(path, host_options))
    return Model.from_transformers(*loading.load_transformers(name_or_path, host_options))
