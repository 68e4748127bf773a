"""What the example agents share: a calculator tool and the `lines:` protocol."""

import ast
import asyncio
import json
import operator
import os
import sys
from collections.abc import Awaitable, Callable
from fractions import Fraction

OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def calculator(expression: str) -> str:
    """Evaluate an arithmetic expression exactly."""
    if not isinstance(expression, str):  # Not every framework checks argument types.
        return "Error: the expression must be a string"
    if len(expression) > 500:
        return "Error: the expression is too long"
    source = expression.strip()
    try:
        return str(_evaluate(ast.parse(source, mode="eval").body, source))
    except ZeroDivisionError:
        return "Error: division by zero"
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return "Error: use only numbers, + - * / and parentheses"


def _evaluate(node: ast.expr, source: str) -> Fraction:
    match node:
        case ast.Constant():
            # The digits as written keep 0.1 exact. Exponents are refused: 1e999999999 would take minutes.
            digits = ast.get_source_segment(source, node) or ""
            if digits.replace(".", "").isdigit():
                return Fraction(digits)
        case ast.UnaryOp(ast.UAdd(), operand):
            return _evaluate(operand, source)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, source)
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](_evaluate(left, source), _evaluate(right, source))
    raise ValueError("not arithmetic")


def serve(solve: Callable[[str, str, str], Awaitable[str]]) -> None:
    """Answer each line of stdin with `solve(question, base_url, api_key)`, concurrently, until stdin closes."""
    # Replies get a private copy of stdout; whatever a library prints goes to stderr.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    async def episode(request: dict[str, str]) -> None:
        try:
            result = {"reply": await solve(request["question"], request["base_url"], request["api_key"])}
        except Exception as error:  # One failed episode must not end the others.
            result = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps({"id": request["id"], **result}), file=replies, flush=True)

    async def main() -> None:
        async with asyncio.TaskGroup() as episodes:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline):
                if line.strip():
                    episodes.create_task(episode(json.loads(line)))

    asyncio.run(main())
