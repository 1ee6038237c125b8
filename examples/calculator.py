"""Gives a model a calculator. It writes the call, Python writes the result, and the model goes on.

python examples/calculator.py [MODEL or GGUF file]
"""

import ast
import operator
import sys
from fractions import Fraction

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}

PROMPT = """\
Question: What is 12 times 4?
Answer: calculator(12 * 4) = 48. So it is 48.

Question: What is 90 minus 27?
Answer: calculator(90 - 27) = 63. So it is 63.

Question: {question}
Answer: """


@mw.rule
def expression() -> mw.Grammar:
    """Left-recursive and ambiguous, as one would first write it."""
    return mw.select(
        [
            mw.Grammar.regex(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"),
            expression() + mw.Grammar.regex(" ?[-+*/] ?") + expression(),
            "(" + expression() + ")",
        ]
    )


def value_of(node: ast.expr) -> Fraction:
    match node:
        case ast.BinOp(left, sign, right):
            return OPERATORS[type(sign)](value_of(left), value_of(right))
        case ast.UnaryOp(ast.USub(), operand):
            return -value_of(operand)
    return Fraction(ast.unparse(node))


def calculate(state: mw.State) -> mw.State:
    try:
        value = value_of(ast.parse(state["expression"], mode="eval").body)
    except ZeroDivisionError:
        return state + " = undefined"
    return state + f" = {value if value.denominator == 1 else float(value)}"


calculator = mw.Tool("calculator(" + mw.capture(expression(), "expression") + ")", calculate)


def answer(model: mw.Model, question: str) -> mw.State:
    reply = mw.gen("answer", max_tokens=30, tools=[calculator], stop="\n\n")
    return model + mw.template(PROMPT, question=question) + reply


if __name__ == "__main__":
    print(answer(mw.load(sys.argv[1] if sys.argv[1:] else MODEL), "What is 37 times 21?")["answer"])
