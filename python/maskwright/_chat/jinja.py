"""Chat templates in Jinja. They come with downloaded models, so they run in a sandbox."""

import datetime
import functools
import json
from typing import Any, NoReturn

from .._errors import PromptError
from .._extras import importing

with importing("a chat template in Jinja", extra="chat"):
    import jinja2
    import jinja2.ext
    import jinja2.parser
    import jinja2.sandbox


def render(source: str, variables: dict[str, Any]) -> str:
    try:
        return _compile(source).render(variables)
    except jinja2.TemplateSyntaxError as error:
        raise PromptError(f"the chat template has an error in line {error.lineno}: {error}") from None
    except Exception as error:  # A template is a program, and can fail as any other.
        raise PromptError(f"the chat template failed: {error}") from error


class _GenerationTag(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing here."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


@functools.lru_cache(maxsize=32)
def _compile(source: str) -> jinja2.Template:
    """With the settings and helpers that transformers has, since templates are written for those."""
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda pattern: datetime.datetime.now().strftime(pattern)
    return environment.from_string(source)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Unlike Jinja's own, it leaves HTML's characters alone."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
