"""What a program's state holds, and the steps by which it grows."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from .options import Options
from .output import Output, Task, Writer, finish
from .prompt import Prompt
from .trace import Step


@dataclasses.dataclass(frozen=True)
class Progress:
    writer: Writer
    prompt: Prompt
    options: Options = dataclasses.field(default_factory=Options)
    captures: dict[str, Any] = dataclasses.field(default_factory=dict)
    steps: tuple[Step, ...] = ()

    def write(self, task: Task) -> tuple["Progress", Output]:
        """Has the model write, and leaves it to the caller how much of that joins the text."""
        output = finish(self.writer, self.prompt, task, self.options)
        output.warn_if_steered()
        return dataclasses.replace(self, steps=(*self.steps, *output.steps)), output

    def with_prompt(self, prompt: Prompt) -> "Progress":
        return dataclasses.replace(self, prompt=prompt)

    def with_text(self, text: str) -> "Progress":
        return self.with_prompt(self.prompt.add_text(text))

    def with_output(self, output: Output) -> "Progress":
        prompt = self.prompt.add_tokens(output.tokens, len(output.overlap))
        return self.with_prompt(prompt).with_captures(output.matcher.captures)

    def with_captures(self, captures: Mapping[str, Any]) -> "Progress":
        """A list joins the list of its name, and a text replaces what the name held."""
        merged = dict(self.captures)
        for name, value in captures.items():
            earlier = merged.get(name)
            merged[name] = earlier + value if isinstance(earlier, list) and isinstance(value, list) else value
        return dataclasses.replace(self, captures=merged)
