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


def peak_gigabytes(command: list[Any]) -> float:
    """Runs the command, and returns the most resident memory that its process tree held."""
    process, peak = psutil.Popen(command, stdout=sys.stderr), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e9


def summary(metrics: Path, gigabytes: float, warm_up: int) -> dict[str, float]:
    steps = [json.loads(line) for line in metrics.read_text().splitlines()][warm_up:]
    means = {column: mean(step[column] for step in steps) for column in COLUMNS}
    return {**means, "ms_per_token": 1000 * means["seconds"] / means["tokens"], "peak_gb": gigabytes}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--steps", type=int, default=2, help="steps to time")
    parser.add_argument("--warm-up", type=int, default=1, help="steps to take before them")
    parser.add_argument("--precision", default="auto", choices=["auto", "bf16", "fp32"])
    options = parser.parse_args()

    run, stock = options.work / "run", options.work / "stock.jsonl"
    train = ["train", "--data", "gsm8k", "--no-eval", "--steps", str(options.warm_up + options.steps), "--out", run]
    ours = peak_gigabytes([options.work / "rltool", *train, "--precision", options.precision])
    theirs = peak_gigabytes([sys.executable, Path(__file__).with_name("stock.py"), run, stock])
    results = {
        "rltool": summary(run / "metrics.jsonl", ours, options.warm_up),
        "trl": summary(stock, theirs, options.warm_up),
    }

    print(f"{'':16}{'rltool':>10}{'TRL':>10}")
    for name, value in results["rltool"].items():
        print(f"{name:16}{value:10.1f}{results['trl'][name]:10.1f}")
    ratios = {
        "step_ratio": results["trl"]["seconds"] / results["rltool"]["seconds"],
        "speedup": results["trl"]["ms_per_token"] / results["rltool"]["ms_per_token"],
        "memory_ratio": ours / theirs,
    }
    print(json.dumps({**ratios, **results}))


if __name__ == "__main__":
    main()
