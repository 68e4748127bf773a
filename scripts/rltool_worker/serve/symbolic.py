"""Compares mathematical answers by Math-Verify. Its time limits use signals, so it has a process to itself."""

import json
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

from ..parent import Parent


def read(latex: str) -> Any:
    for delimiter in ("\\(", "\\)", "\\[", "\\]", "\\$", "$"):
        latex = latex.replace(delimiter, "")
    return parse("\\boxed{" + latex.strip().removesuffix(".") + "}", [LatexExtractionConfig(boxed_match_priority=0)])


def main() -> None:
    parent = Parent()
    parent.send(ready=True)
    for line in sys.stdin:
        request = json.loads(line)
        parent.send(equal=bool(verify(read(request["gold"]), read(request["answer"]))))


if __name__ == "__main__":
    main()
