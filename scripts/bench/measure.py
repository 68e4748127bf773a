"""Runs a trainer, and watches its steps and its memory from outside."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean
from threading import Thread
from typing import Any

import psutil

COLUMNS = ["sample_seconds", "update_seconds", "tokens", "trained_tokens"]
MOST_SECONDS_ON_A_CARD = 480
POLL_SECONDS = 0.02
WEIGHING_SECONDS = 0.5


def card_gigabytes(column: str) -> float:
    """Asks the driver about the first card's "used" or "free" memory, so that every process and context counts."""
    query = ["nvidia-smi", f"--query-gpu=memory.{column}", "--format=csv,noheader,nounits"]
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    mebibytes = subprocess.check_output([*query, "--id", card], text=True)
    return float(mebibytes) * 2**20 / 1e9


def resident_gigabytes(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return float(sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]) / 1e9)
    return 0


def measure(command: list[Any], metrics: Path, timed: range, on_card: bool) -> dict[str, float]:
    """Returns the means of the timed steps, which count from 0, and the peak of memory.

    A step lasts from the line before it in the metrics to its own, so nothing that a trainer does goes uncounted.
    """
    others = card_gigabytes("used") if on_card else 0
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=sys.stderr)
    peak = 0.0

    def weigh() -> None:
        nonlocal peak
        while process.poll() is None:
            peak = max(peak, card_gigabytes("used") - others if on_card else resident_gigabytes(process))
            time.sleep(WEIGHING_SECONDS)

    scales = Thread(target=weigh)
    scales.start()
    ends: list[float] = []
    while scales.is_alive():
        time.sleep(POLL_SECONDS)
        lines = metrics.read_bytes().count(b"\n") if metrics.exists() else 0
        ends += [time.perf_counter()] * (lines - len(ends))
        hangs = on_card and time.perf_counter() - start > MOST_SECONDS_ON_A_CARD
        # It may have more steps to go, so that the timed ones are in a steady state.
        if (hangs or len(ends) >= timed.stop) and process.poll() is None:
            process.terminate()
            scales.join()
    if len(ends) < timed.stop:
        raise subprocess.CalledProcessError(process.returncode, command)

    steps = [json.loads(line) for line in metrics.read_text().splitlines()]
    means = {column: mean(steps[i][column] for i in timed) for column in COLUMNS}
    seconds = mean(ends[i] - ends[i - 1] for i in timed)
    each = [1000 * (ends[i] - ends[i - 1]) / steps[i]["tokens"] for i in timed]
    return {
        "seconds": seconds,
        **means,
        "ms_per_token": 1000 * seconds / means["tokens"],
        "least_ms_per_token": min(each),
        "most_ms_per_token": max(each),
        "peak_gb": peak,
        "seconds_to_first_step": ends[0] - start,
    }
