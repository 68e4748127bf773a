"""Compares mathematical answers by Math-Verify. Its time limits use signals, so it has a process to itself."""

import json
import re
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

from ..parent import Parent

# Math-Verify reads a root only as LaTeX.
ROOT_SIGN = re.compile(r"√ ?(?:\(([^()]*)\)|(\d+|[a-z]))")


def read(latex: str) -> Any:
    for delimiter in ("\\(", "\\)", "\\[", "\\]", "\\$", "$"):
        latex = latex.replace(delimiter, "")
    latex = ROOT_SIGN.sub(r"\\sqrt{\1\2}", latex)
    return parse("\\boxed{" + latex.strip().removesuffix(".") + "}", [LatexExtractionConfig(boxed_match_priority=0)])


def main() -> None:
    parent = Parent()
    parent.send(ready=True)
    for line in sys.stdin:
        request = json.loads(line)
        parent.send(equal=bool(verify(read(request["gold"]), read(request["answer"]))))


if __name__ == "__main__":
    main()
