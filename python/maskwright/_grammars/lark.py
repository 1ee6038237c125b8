"""The node of a grammar in Lark's notation."""

from .nodes import Node


class Lark(Node, kind="lark"):
    text: str
    start: str = "start"
    # The path and the text of each file that it imports.
    imports: tuple[tuple[str, str], ...] = ()
