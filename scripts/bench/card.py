"""Proves rltool on an NVIDIA card, and times it against TRL. The last line is JSON, with every result."""

import argparse
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from checks import ALONE, RUN_GIGABYTES, SIDE_BY_SIDE, Check, Findings, Run, require_engine
from compare import Bench, Figures, worst_of
from measure import card_gigabytes

WORKLOADS = {
    "8x4": "--data gsm8k --batch 8 --gen 4",
    "32x8": "--data gsm8k --batch 32 --gen 8",
    "calculator-8x4": "--data wordmath --batch 8 --gen 4",
    "calculator-32x8": "--data wordmath --batch 32 --gen 8",
}
COLOCATED = ["use_vllm=true", 'vllm_mode="colocate"']
# Each comparison's workload, and whether TRL has vLLM.
COMPARISONS = {**{name: (name, True) for name in WORKLOADS}, "8x4-without-vllm": ("8x4", False)}
# rltool samples ahead, so its first steps find their episodes ready, and are not timed.
# TRL's first step warms its kernels up.
OUR_STEPS = range(6, 18)
STEPS_WITH_VLLM = range(1, 5)
STEPS_WITHOUT = range(1, 2)


def attempt(name: str, work: Callable[[], Findings]) -> Findings:
    """Any failure becomes a result, so that the rest still runs."""
    start = time.perf_counter()
    try:
        result = {"ok": True, **work()}
    except Exception as error:
        result = {"ok": False, "error": str(error)}
    result["seconds"] = round(time.perf_counter() - start)
    print(f"{'ok  ' if result['ok'] else 'FAIL'} {name} ({result['seconds']} s) {result.get('error', '')}", flush=True)
    return result


def run_checks(options: argparse.Namespace, on_card: bool) -> dict[str, Findings]:
    # Most of a check's time is the start of its programs, so they run side by side where there is room.
    at_once = int(card_gigabytes("free") / (RUN_GIGABYTES + 2)) if on_card else 1
    at_once = max(1, min(at_once, (os.cpu_count() or 1) // 2))

    def run(check: Check) -> tuple[str, Findings]:
        name = check.__name__
        return name, attempt(name, partial(check, Run(options.rltool, options.work / name, options.train)))

    def chosen(checks: list[Check]) -> list[Check]:
        return [check for check in checks if check.__name__ in options.only]

    with ThreadPoolExecutor(at_once) as pool:
        results = dict(pool.map(run, chosen(SIDE_BY_SIDE)))
    return results | dict(map(run, chosen(ALONE)))


def run_benchmark(options: argparse.Namespace, on_card: bool) -> dict[str, Findings]:
    bench = Bench(options.rltool, options.work, on_card)

    @cache
    def ours(workload: str) -> Figures:
        figures = bench.time_rltool(workload, [*WORKLOADS[workload].split(), *options.train], OUR_STEPS)
        require_engine(options.work / workload, "vllm")
        return figures

    def compare(name: str) -> Findings:
        workload, with_vllm = COMPARISONS[name]
        figures = ours(workload)
        if with_vllm:
            theirs = bench.time_trl(workload, options.vllm_python, COLOCATED, STEPS_WITH_VLLM)
        else:
            theirs = bench.time_trl(workload, sys.executable, [], STEPS_WITHOUT)
        return bench.compare(name, figures, theirs)

    return {name: attempt(name, partial(compare, name)) for name in COMPARISONS if name in options.only}


def main() -> None:
    names = [*(check.__name__ for check in SIDE_BY_SIDE + ALONE), *COMPARISONS]
    parser = argparse.ArgumentParser(prog="scripts/test-gpu", description=__doc__)
    for hidden in ["work", "rltool", "vllm_python"]:
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--train", type=shlex.split, default=[], metavar="FLAGS", help="more flags for rltool train")
    options = parser.parse_args()
    on_card = shutil.which("nvidia-smi") is not None

    start = time.perf_counter()
    checks = run_checks(options, on_card)
    comparisons = run_benchmark(options, on_card)
    ok = all(result["ok"] for result in [*checks.values(), *comparisons.values()])
    if ok:
        shutil.rmtree(options.work)
    else:
        print(f"The runs and their logs are in {options.work}")
    colocated = [result for name, result in comparisons.items() if result["ok"] and name in WORKLOADS]
    summary: dict[str, Any] = {"ok": ok, "seconds": round(time.perf_counter() - start), **worst_of(colocated)}
    print(json.dumps({**summary, "checks": checks, "workloads": comparisons}))
    sys.exit(0 if ok else 1)


if __name__ == "__main__":
    main()
