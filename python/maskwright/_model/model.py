"""`Model` and `load`."""

import os
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from .._chat import tokenizer as tokenizers
from .._chat.conversation import Messages
from .._grammars.grammar import Grammar, as_grammar
from .._vocabularies import llama
from .backends import LlamaBackend, TransformersBackend
from .draft import Draft, Task, Writer, finish
from .local import LocalWriter
from .options import Options
from .parts import refuse_tools
from .progress import Progress
from .prompt import Prompt
from .result import Answer, Result
from .state import State

PromptSource = str | Messages | Iterable[int]

# llama-cpp-python's own default, 512, has no room for a prompt and an answer of the default length.
_GGUF_CONTEXT = 4096
# The options of `from_pretrained` that say where the files are, and so hold for the tokenizer too.
_HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token", "trust_remote_code")


class Model:
    """A language model that writes under grammars, in one call or as a program: `model + text + gen()`."""

    __module__ = "maskwright"
    __slots__ = ("_writer",)

    _writer: Writer

    def __init__(self) -> None:
        raise TypeError("make a model with load, Model.from_transformers, .from_llama_cpp or .from_openai")

    @classmethod
    def from_transformers(cls, model: Any, tokenizer: Any) -> Self:
        """Uses a causal language model of transformers, on whichever device it is."""
        backend = TransformersBackend(model)
        return cls._with(LocalWriter(backend, tokenizers.read(tokenizer, model)))

    @classmethod
    def from_llama_cpp(cls, llm: Any) -> Self:
        """Uses a `llama_cpp.Llama`, and shares its KV cache."""
        llama.check_model(llm)
        return cls._with(LocalWriter(LlamaBackend(llm), tokenizers.read(llm)))

    @classmethod
    def from_openai(
        cls,
        base_url: str,
        model: str,
        tokenizer: Any,
        *,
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
            max_resumes: How often one text may be resumed, after a violation or a dropped connection.
            send_constraint: Whether the first request carries the grammar, for a server that takes one.
            client_options: For `openai.OpenAI`, such as `api_key`, `timeout` or `max_retries`.
        """
        from .endpoint import Endpoint
        from .served import ServedWriter

        if not isinstance(max_resumes, int) or max_resumes < 0:
            raise ValueError(f"max_resumes must be a whole number from 0, not {max_resumes!r}")
        endpoint = Endpoint(base_url, model, client_options)
        return cls._with(ServedWriter(endpoint, tokenizers.read(tokenizer), max_resumes, send_constraint))

    @classmethod
    def _with(cls, writer: Writer) -> Self:
        model = cls.__new__(cls)
        model._writer = writer
        return model

    def generate(
        self,
        prompt: PromptSource,
        grammar: Grammar | str,
        *,
        max_tokens: int = 512,
        temperature: float = 0.0,
        seed: int | None = None,
        chat_template: str | None = None,
        **options: Any,
    ) -> Result:
        """Has the model write a complete text of `grammar` after `prompt`.

        Args:
            prompt: Text, a list of messages, or a list of ids.
            grammar: What the text must match.
            max_tokens: The most tokens that it may take, EOS included. Near the limit the ending is steered.
            temperature: 0 takes the likeliest allowed token.
            seed: Makes sampling repeatable.
            chat_template: A name or Jinja text, in place of the model's own template.
            options: `top_p`; `chat_variables`, a dict for the template; `trace=True`;
                `token_healing=False`; `fast_forward=False`.
        """
        common = Options(max_tokens, temperature, seed=seed, chat_template=chat_template)
        settings = common.changed(options)
        answer, start, task = self._prepare(prompt, grammar, settings)
        return answer.result(finish(self._writer, start, task, settings), has_trace=settings.trace)

    def stream(
        self, prompt: PromptSource, grammar: Grammar | str, **options: Any
    ) -> Generator[str, None, Result]:
        """As `generate`, but yields the text as it grows, in whole characters. It returns the result."""
        settings = Options().changed(options)
        answer, start, task = self._prepare(prompt, grammar, settings)
        return _stream(self._writer.write(start, task, settings), answer, has_trace=settings.trace)

    def probabilities(
        self, prompt: PromptSource, options: Grammar | Iterable[str], *, chat_template: str | None = None
    ) -> dict[str, float]:
        """How likely each option is to follow `prompt`, scored over all its tokens. The sum is 1."""
        start = Prompt.of(prompt, self._writer.tokenizer, Options(chat_template=chat_template))
        return State(Progress(self._writer, start)).probabilities(options)

    def with_options(self, **options: Any) -> State:
        """The empty state of a program, with these options."""
        return State(Progress(self._writer, Prompt(self._writer.tokenizer))).with_options(**options)

    def __add__(self, other: Grammar | str | Messages) -> State:
        return self.with_options() + other

    def _prepare(
        self, prompt: PromptSource, grammar: Grammar | str, options: Options
    ) -> tuple[Answer, Prompt, Task]:
        if isinstance(grammar, type | dict):
            raise TypeError(
                "the grammar must be a Grammar; for a schema or a type, use Grammar.json_schema(...)"
            )
        answer = Answer(as_grammar(grammar))
        refuse_tools(answer.grammar)
        start = Prompt.of(prompt, self._writer.tokenizer, options)
        return answer, start, Task(answer.grammar, options.budget)


def _stream(drafts: Iterator[Draft], answer: Answer, *, has_trace: bool) -> Generator[str, None, Result]:
    sent = 0
    for draft in drafts:
        if text := draft.text[sent:]:
            sent += len(text)
            yield text
    draft.warn_if_steered()
    return answer.result(draft, has_trace=has_trace)


def load(name_or_path: str | os.PathLike[str], **host_options: Any) -> Model:
    """Loads a GGUF file with llama-cpp-python, or a folder or a Hub name with transformers.

    `host_options` go to `llama_cpp.Llama` or to `AutoModelForCausalLM.from_pretrained`.
    """
    path = Path(name_or_path).expanduser()
    if path.suffix.lower() == ".gguf" or path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ValueError(f"{path} is not a GGUF file; for a transformers model, give its folder")
        from ..llama_cpp import Llama  # type: ignore[attr-defined]

        defaults: dict[str, Any] = {"n_ctx": _GGUF_CONTEXT, "verbose": False}
        return Model.from_llama_cpp(Llama(str(path), **defaults | host_options))

    name = os.fspath(name_or_path)
    if not path.is_dir() and (not isinstance(name_or_path, str) or name.startswith(("/", ".", "~"))):
        raise FileNotFoundError(f"there is no model at {path}")
    from ..transformers import transformers  # type: ignore[attr-defined]

    source = str(path) if path.is_dir() else name
    shared = {key: host_options[key] for key in _HUB_OPTIONS if key in host_options}
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **shared)
    # The weights' own type is often bfloat16, which most CPUs have to emulate.
    defaults = {} if host_options.keys() & {"device_map", "torch_dtype"} else {"dtype": "float32"}
    model = transformers.AutoModelForCausalLM.from_pretrained(source, **defaults | host_options)
    return Model.from_transformers(model, tokenizer)
