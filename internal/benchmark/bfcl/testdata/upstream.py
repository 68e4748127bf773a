"""Prints bfcl-eval's verdicts as JSON lines: on the replies from standard input, or else on mutated answers."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

# These import every vendor's SDK, and parsers for other languages. The Python checker uses one setting of them.
models = {name: SimpleNamespace(underscore_to_dot=name == "native") for name in ("native", "prompted")}
sys.modules["bfcl_eval.constants.model_config"] = MagicMock(MODEL_CONFIG_MAPPING=models)
for unused in ("tenacity", "bfcl_eval.model_handler.parser.java_parser", "bfcl_eval.model_handler.parser.js_parser"):
    sys.modules[unused] = MagicMock()

from bfcl_eval.constants.enums import Language  # noqa: E402
from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker  # noqa: E402
from bfcl_eval.model_handler.utils import default_decode_ast_prompting  # noqa: E402
from bfcl_eval.utils import is_empty_output, is_function_calling_format_output  # noqa: E402

rng = random.Random(0)
Calls = list[tuple[str, dict[str, Any]]]


def read(folder: Path) -> dict[str, Any]:
    rows = [json.loads(line) for path in sorted(folder.glob("*.json")) for line in path.read_text().splitlines()]
    return {row["id"]: row for row in rows}


entries, answers = read(Path(sys.argv[1])), read(Path(sys.argv[1], "possible_answer"))


def passes(key: str, native: bool, text: str) -> bool:
    try:
        calls = json.loads(text) if native else default_decode_ast_prompting(text)
    except Exception:
        calls = None
    if key not in answers:
        return bool(is_empty_output(calls))
    if not is_function_calling_format_output(calls):
        return False
    functions, truth = entries[key]["function"], answers[key]["ground_truth"]
    category, model = key.rpartition("_")[0], "native" if native else "prompted"
    try:
        return bool(ast_checker(functions, calls, truth, Language.PYTHON, category, model)["valid"])
    except (AttributeError, TypeError):  # it takes for granted that a list of maps holds only maps
        return False


def pick(value: Any) -> Any:
    if isinstance(value, list):
        return [pick(item) for item in value]
    if not isinstance(value, dict):
        return value
    chosen = {key: rng.choice(some) if isinstance(some, list) and some else some for key, some in value.items()}
    return {key: pick(item) for key, item in chosen.items() if item != ""}


def mutate(value: Any) -> Any:
    if isinstance(value, dict) and value:
        key = rng.choice(list(value))
        without = {other: item for other, item in value.items() if other != key}
        return rng.choice([*[{**value, key: mutate(value[key])}] * 6, without, {**value, "extra": 1}])
    if isinstance(value, list) and value:
        return rng.choice([[mutate(value[0]), *value[1:]], value[::-1], value[1:], tuple(value), [], value[0]])
    if isinstance(value, str):
        return rng.choice(
            [value.upper(), f" {value}.", value + "x", value + "\t", value.replace(" ", "-"), "", [value]]
        )
    if isinstance(value, int | float):
        return rng.choice([float(value), int(value), str(value), bool(value), value + 1, -value, None])
    return 0


def vary(calls: Calls) -> Calls:
    at = rng.randrange(len(calls))
    name, arguments = calls[at]
    changed = [*calls[:at], (name, mutate(arguments) or {}), *calls[at + 1 :]]
    return rng.choice([*[changed] * 6, calls, calls[::-1], calls[1:], calls + calls[:1], [(name.title(), arguments)]])


def as_python(calls: Calls) -> str:
    text = ", ".join(f"{name}({', '.join(f'{k}={v!r}' for k, v in values.items())})" for name, values in calls)
    text = rng.choice([*[text] * 6, text.replace("True", "true"), text.replace("(", "(1, ", 1), text[:-1]])
    return rng.choice(["[{}]", "[{}]", "{}", "```\n[{}]\n```", "Sure: [{}]"]).format(text)


def mutations() -> Iterator[dict[str, Any]]:
    for key, entry in entries.items():
        truth = answers[key]["ground_truth"] if key in answers else [{entry["function"][0]["name"]: {"x": [1]}}]
        for _ in range(10):
            calls = vary([(name, pick(arguments)) for call in truth for name, arguments in call.items()])
            yield {"id": key, "native": True, "text": json.dumps([{n.replace(".", "_"): a} for n, a in calls])}
            yield {"id": key, "native": False, "text": as_python(calls)}


for reply in [json.loads(line) for line in sys.stdin] or mutations():
    print(json.dumps(reply | {"passes": passes(reply["id"], reply["native"], reply["text"])}))
