"""Runs rltool and then TRL on the same problems, model, LoRA and precision, and compares their steps."""

import argparse
import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import measure

WORKLOADS = {"single-turn": "gsm8k", "multi-turn": "wordmath"}
# More than rltool may sample ahead, since its last steps have less to do.
SPARE_STEPS = 5
Figures = dict[str, float]


@dataclass(frozen=True)
class Bench:
    rltool: Path
    work: Path
    on_card: bool = False

    def time_rltool(self, name: str, flags: list[str], timed: range) -> Figures:
        run = self.work / name
        steps = timed.stop + SPARE_STEPS
        command = [self.rltool, "train", "--no-eval", "--no-validate", "--steps", str(steps), "--out", run, *flags]
        return measure(command, run / "metrics.jsonl", timed, self.on_card)

    def time_trl(self, name: str, python: Path | str, settings: list[str], timed: range) -> Figures:
        """Takes the first steps of the rltool run of that name."""
        metrics = self.work / f"{name}.jsonl"
        metrics.unlink(missing_ok=True)
        script = Path(__file__).with_name("stock.py")
        command = [python, script, self.work / name, metrics, f"max_steps={timed.stop}", *settings]
        return measure(command, metrics, timed, self.on_card)

    @staticmethod
    def compare(name: str, ours: Figures, theirs: Figures) -> dict[str, Any]:
        print(f"{name:24}{'rltool':>10}{'TRL':>10}")
        for figure, value in ours.items():
            print(f"{figure:24}{value:10.3f}{theirs[figure]:10.3f}", flush=True)
        return {
            "speedup": theirs["ms_per_token"] / ours["ms_per_token"],
            "memory_ratio": ours["peak_gb"] / theirs["peak_gb"],
            "rltool": ours,
            "trl": theirs,
        }


def worst_of(results: list[dict[str, Any]]) -> dict[str, float | None]:
    return {
        "speedup": min((result["speedup"] for result in results), default=None),
        "memory_ratio": max((result["memory_ratio"] for result in results), default=None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="the single-turn workload, and by default one step of TRL")
    parser.add_argument("--workload", choices=WORKLOADS, help="default: both")
    parser.add_argument("--steps", type=int, help="TRL's steps to time (default 3); rltool's are at least 4")
    parser.add_argument("--train", type=shlex.split, default=[], metavar="FLAGS", help="more flags for rltool train")
    parser.add_argument("--also", action="append", default=[], metavar="FLAGS", help="also time rltool with these")
    parser.add_argument("--precision", default="auto", choices=["auto", "bf16", "fp32"])
    parser.add_argument("--trl", action="append", default=[], metavar="SETTING=JSON", help="change TRL's GRPOConfig")
    options = parser.parse_args()
    steps = options.steps or (1 if options.quick else 3)
    # One step warms the kernels up. If rltool samples ahead, it takes another to reach its steady state.
    our_steps = range(2, 2 + max(4, steps))
    their_steps = range(1, 1 + steps)
    if options.workload:
        workloads = [options.workload]
    elif options.quick:
        workloads = ["single-turn"]
    else:
        workloads = list(WORKLOADS)

    bench = Bench(options.work / "rltool", options.work)
    results = {}
    for name in workloads:
        flags = ["--data", WORKLOADS[name], "--device", "cpu", "--precision", options.precision]
        flags += options.train
        ours = bench.time_rltool(name, flags, our_steps)
        theirs = bench.time_trl(name, sys.executable, options.trl, their_steps)
        for i, more in enumerate(options.also):
            other = bench.time_rltool(f"{name}-{i}", [*flags, *shlex.split(more)], our_steps)
            bench.compare(more, other, theirs)
        precision = json.loads((options.work / name / "run.json").read_text())["precision"]
        results[name] = {**bench.compare(name, ours, theirs), "precision": precision}
    print(json.dumps({**worst_of(list(results.values())), "workloads": results}))


if __name__ == "__main__":
    main()
