"""Runs rltool and then TRL on the same problems, model, LoRA and precision, and compares their steps."""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any

import psutil

COLUMNS = ["seconds", "sample_seconds", "update_seconds", "tokens", "trained_tokens"]
WORKLOADS = {"single-turn": "gsm8k", "multi-turn": "wordmath"}


def peak_gigabytes(command: list[Any]) -> float:
    """Runs the command, and returns the most resident memory that its process tree held."""
    process = psutil.Popen(command, stdout=sys.stderr)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e9


def summary(metrics: Path, gigabytes: float) -> dict[str, float]:
    steps = [json.loads(line) for line in metrics.read_text().splitlines()][1:]  # the first warms up
    means = {column: mean(step[column] for step in steps) for column in COLUMNS}
    return {**means, "ms_per_token": 1000 * means["seconds"] / means["tokens"], "peak_gb": gigabytes}


def compare(workload: str, options: argparse.Namespace) -> dict[str, Any]:
    run = options.work / workload
    stock = options.work / f"{workload}.jsonl"
    train = ["train", "--data", WORKLOADS[workload], "--no-eval", "--steps", str(1 + options.steps), "--out", run]
    our_peak = peak_gigabytes([options.work / "rltool", *train, "--precision", options.precision])
    their_peak = peak_gigabytes([sys.executable, Path(__file__).with_name("stock.py"), run, stock, *options.trl])
    ours = summary(run / "metrics.jsonl", our_peak)
    theirs = summary(stock, their_peak)

    print(f"{workload:16}{'rltool':>10}{'TRL':>10}")
    for name, value in ours.items():
        print(f"{name:16}{value:10.1f}{theirs[name]:10.1f}", flush=True)
    return {
        "speedup": theirs["ms_per_token"] / ours["ms_per_token"],
        "memory_ratio": our_peak / their_peak,
        "precision": json.loads((run / "run.json").read_text())["precision"],
        "rltool": ours,
        "trl": theirs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="by default time one step, of the single-turn workload")
    parser.add_argument("--workload", choices=WORKLOADS, help="default: both")
    parser.add_argument("--steps", type=int, help="steps to time, after one that warms up (default 3)")
    parser.add_argument("--precision", default="auto", choices=["auto", "bf16", "fp32"])
    parser.add_argument("--trl", action="append", default=[], metavar="SETTING=JSON", help="change TRL's GRPOConfig")
    options = parser.parse_args()
    options.steps = options.steps or (1 if options.quick else 3)
    if options.workload:
        workloads = [options.workload]
    elif options.quick:
        workloads = ["single-turn"]
    else:
        workloads = list(WORKLOADS)

    results = {workload: compare(workload, options) for workload in workloads}
    worst = {
        "speedup": min(result["speedup"] for result in results.values()),
        "memory_ratio": max(result["memory_ratio"] for result in results.values()),
    }
    print(json.dumps({**worst, "workloads": results}))


if __name__ == "__main__":
    main()
