"""Finds, in a template's renderings, what the model itself writes: not the header, nor the next turn."""

import re
from collections.abc import Sequence

from ..._errors import GrammarError
from ..syntax import TAG
from .atoms import atoms, between, common_prefix
from .probes import CONTENT, KEY, NAME, THOUGHT, UNKNOWN_EOS, VALUE, Call, Template

ONE_CALL: list[Call] = [(NAME, {KEY: VALUE})]

# The closing marker of a thought, in a template that knows of thoughts but renders none.
_THOUGHT_END = re.compile(r"</[^<>\s]*think[^<>\s]*>|\[/THINK\]")


class NoCallsError(GrammarError):
    """The template writes no calls at all, as opposed to calls that are not understood."""


class Turn:
    """An assistant's turn under one template.

    Attributes:
        opener: The marker that opens a thought. It is empty where only the prompt ever writes one.
        closer: The marker that closes a thought, or the empty text if the model has none.
        in_thought: Whether the prompt leaves a thought open.
        ender: What ends the turn after calls, such as `<|im_end|>`; or the empty text.
    """

    def __init__(self, template: Template, thought_markers: tuple[str, str] | None = None) -> None:
        self.template = template
        # Templates disagree on how a message with calls has no content.
        self.no_contents = [each for each in (None, "") if self._writes_call(each)]
        if not self.no_contents:
            cause = f", since {template.error}" if template.error else ""
            raise NoCallsError(f"the chat template writes no tool calls{cause}")
        prompt, answer = template.prompt(), template.reply(content=CONTENT)
        if prompt is None or answer is None or CONTENT not in answer:
            raise GrammarError("it writes calls, but no prompt or no plain answer")
        call = template.reply(ONE_CALL, self.no_contents[0]) or ""
        thinking = [
            (template.reply(content=CONTENT, thought=THOUGHT) or "", answer, CONTENT),
            (template.reply(ONE_CALL, self.no_contents[0], THOUGHT) or "", call, NAME),
        ]
        thinking = [each for each in thinking if THOUGHT in each[0].partition(each[2])[0]]
        self._header = _header(prompt, [call, answer, *(each[0] for each in thinking)])
        self.opener, self.closer = (
            self._rendered_markers(thinking) if thinking else thought_markers or self._named_markers()
        )
        self.in_thought = self._is_open(prompt)
        self.ender, self.answer_ender = self._enders(answer)

    def _writes_call(self, content: str | None) -> bool:
        reply = self.template.reply(ONE_CALL, content) or ""
        # A template that prints the content unseen writes "None" for none.
        return NAME in reply and VALUE in reply and "None" not in atoms(reply.partition(VALUE)[0])

    def _rendered_markers(self, thinking: list[tuple[str, str, str]]) -> tuple[str, str]:
        """Each entry is a rendering with a thought, one without, and the word that follows in both."""
        start = len(self._header)
        opener = thinking[0][0][start:].partition(THOUGHT)[0].strip("\n")
        afters = [between(rendering, THOUGHT, word).strip() for rendering, _, word in thinking]
        plains = [plain[start:].partition(word)[0].strip() for _, plain, word in thinking]
        added = (
            after.removesuffix(plain)
            for after, plain in zip(afters, plains, strict=True)
            if after.endswith(plain)
        )
        # If the thought adds no closer, that is because the other rendering has an empty thought.
        shared = common_prefix(*afters) if len(afters) > 1 else "".join(atoms(afters[0])[:1])
        closer = next(filter(None, added), shared).strip()
        if not opener and self._header.rstrip().endswith(closer.replace("/", "", 1)):
            opener = closer.replace("/", "", 1)
        return opener, closer

    def _named_markers(self) -> tuple[str, str]:
        found = _THOUGHT_END.search(self.template.source)
        return (found[0].replace("/", "", 1), found[0]) if found else ("", "")

    def _is_open(self, prompt: str) -> bool:
        if not self.opener:
            return self.closer not in prompt[len(self._header) :]
        return prompt.rstrip().endswith(self.opener.strip())

    def _enders(self, answer: str) -> tuple[str, str]:
        """What ends the turn after calls, and after an answer."""
        calls = self.template.reply(ONE_CALL * 2, self.no_contents[0]) or self.template.reply(
            ONE_CALL, self.no_contents[0]
        )
        earlier, _, tail = (calls or "")[len(self._header) :].rpartition(VALUE)
        answer_tail = answer.partition(CONTENT)[2].strip()
        # Some templates end a turn only when another follows.
        continued = (self.template.reply(content=CONTENT, is_last=False) or "").partition(CONTENT)[2]
        for candidates in (TAG.findall(answer_tail + continued), [answer_tail]):
            if shared := [each for each in candidates if each in tail and each not in earlier]:
                first = min(shared, key=tail.index)
                return first, first
        # Calls and answers may each have an ending of their own, as harmony's have.
        last, answer_last = ("".join(TAG.findall(each)[-1:]) for each in (tail, answer_tail))
        is_own = answer_last and tail.rstrip().endswith(last) and (last not in earlier or last == answer_last)
        return last if is_own else "", answer_last

    def calls(self, calls: Sequence[Call], content: str | None = None) -> str | None:
        """A reply with these calls and no thought, or `None` if the template will not write it."""
        return self.body(self.template.reply(calls, content or self.no_contents[0]))

    def body(self, rendering: str | None) -> str | None:
        """`rendering` without its header, and without the empty thought that many templates write."""
        if rendering is None:
            return None
        text = rendering.removeprefix(self._header).lstrip("\n")
        for marker in filter(None, (self.opener, self.closer)):
            text = text.removeprefix(marker).lstrip("\n")
        return text


def _header(prompt: str, replies: list[str]) -> str:
    """What stands between the question and the model's own text."""
    header = common_prefix(prompt, *replies)
    # The prompt may put further instructions before the marker that begins the turn.
    last = "".join(atoms(prompt.rstrip())[-1:])
    if TAG.fullmatch(last) and all(reply.startswith(header + last) for reply in replies):
        return header + last
    return header


def endings(tail: str, ender: str) -> list[str]:
    """The ways to write `tail`, which `ender` closes. A server leaves that out, since it stops generation."""
    kept = tail.partition(ender)[0] if ender else tail
    return list(dict.fromkeys([kept + ender.replace(UNKNOWN_EOS, ""), kept, kept.rstrip()]))
