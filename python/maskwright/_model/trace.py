"""What the mask did at each token."""

import dataclasses
import html
import unicodedata

# From a removed share of at least this: the colour in a terminal, and the background on a page.
_SHADES = ((0.9, "31", "#f8514966"), (0.5, "33", "#d2992266"), (0.0, "32", "#3fb95033"))


@dataclasses.dataclass(frozen=True)
class Step:
    """One token of a trace.

    Attributes:
        token: Its id.
        text: The characters that it completed.
        forced: Whether the grammar chose it, and not the model.
        removed: The share of the model's probability, from 0 to 1, that lay on forbidden tokens.
    """

    token: int
    text: str
    forced: bool
    removed: float


class Trace(tuple[Step, ...]):
    """The steps of a text. It prints in colour, and shows as HTML in a notebook.

    A token is green where the mask removed under 50%, yellow under 90% and red from there. A forced one
    is underlined.
    """

    __slots__ = ()

    def __str__(self) -> str:
        return "".join(
            f"\x1b[{_shade(step)[1]}{';4' if step.forced else ''}m{_shown(step)}\x1b[0m" for step in self
        )

    def _repr_html_(self) -> str:
        spans = (
            f'<span style="background:{_shade(step)[2]}{";text-decoration:underline" if step.forced else ""}"'
            f' title="token {step.token}{", forced" if step.forced else ""}: {step.removed:.1%} removed">'
            f"{html.escape(_shown(step))}</span>"
            for step in self
        )
        return f'<pre style="white-space:pre-wrap">{"".join(spans)}</pre>'


def _shade(step: Step) -> tuple[float, str, str]:
    return next((shade for shade in _SHADES if step.removed >= shade[0]), _SHADES[0])


def _shown(step: Step) -> str:
    """A dot stands for a token without text. Control characters are escaped, as a terminal obeys them."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) == "Cc" and each not in "\n\t" else each
        for each in step.text or "·"
    )
