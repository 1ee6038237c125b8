"""Notes to the encoder inside a rendered prompt. They are lone surrogates, which no valid text holds."""

# Stands inside a control token's spelling that a message holds, and keeps it text.
GUARD = "\udbff"
# No token spans this place, and the text after it is encoded exactly as it stands.
CUT = "\udbfe"
# The space that SentencePiece puts before a text, which is encoded but not shown.
SPACE = "\udbfd"


def without_marks(rendered: str, guard: str = "") -> str:
    return rendered.replace(CUT, "").replace(SPACE, "").replace(GUARD, guard)


class Marked(str):
    """Text that has its marks already, so that its other spellings stand for control tokens."""

    __slots__ = ()
