"""Has a model write a Python function that is sure to parse, even if its tokens run out.

python examples/write_python.py [MODEL or GGUF file]
"""

import ast
import keyword
import sys

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# A part of Python. Lark's own python.lark works too, but it takes texts such as `1 = 2` that Python does not.
FUNCTION = r"""
start: DEF NAME "(" [NAME ("," NAME)*] ")" ":" block
block: _NEWLINE _INDENT statement+ _DEDENT
statement: simple _NEWLINE
         | "if" test ":" block ("elif" test ":" block)* ["else" ":" block]
         | "for" names "in" tests ":" block
         | "while" test ":" block
simple: "return" [tests] | "pass" | "break" | "continue"
      | names "=" tests | NAME ("+=" | "-=" | "*=") test | NAME trailer+
names: NAME ("," NAME)*
tests: test ("," test)*

test: negation (("and" | "or") negation)*
negation: "not" negation | sum (("<" | "<=" | ">" | ">=" | "==" | "!=" | "in" | "not" "in") sum)*
sum: signed (("+" | "-" | "*" | "/" | "//" | "%" | "**") signed)*
signed: "-"? atom trailer*
trailer: "(" [tests] ")" | "[" test "]" | "[" test? ":" test? "]" | "." NAME
atom: NAME | NUMBER | STRING | "True" | "False" | "None" | "(" tests ")" | "[" [tests] "]"

DEF.2: /^def\b/
NUMBER: /(0|[1-9][0-9]*)(\.[0-9]+)?(?![\w.])/
STRING: /"[ !#-\[\]-~]*"|'[ -&(-\[\]-~]*'/
_NEWLINE: /(\n *)+/
%declare _INDENT _DEDENT
%ignore " "
"""


def grammar() -> mw.Grammar:
    """The lexer keeps the rules' own keywords apart from names. Python's others must be ruled out."""
    others = "|".join(word for word in keyword.kwlist if f'"{word}"' not in FUNCTION)
    return mw.Grammar.lark(FUNCTION + rf"NAME: /(?!(?:{others})\b)[a-zA-Z_][a-zA-Z0-9_]*/", lexer="basic")


def write(model: mw.Model, task: str, max_tokens: int = 80) -> str:
    messages = [{"role": "user", "content": f"Write a Python function that {task}. Give only the code."}]
    return model.generate(messages, grammar(), max_tokens=max_tokens).text


if __name__ == "__main__":
    code = write(mw.load(sys.argv[1] if sys.argv[1:] else MODEL), "returns the factorial of n")
    ast.parse(code)
    print(code)
