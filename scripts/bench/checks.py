"""Short runs that each prove one part of rltool on a card. A check returns what it found, or raises."""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Mean distances between the sampler's and the learner's logprobs. bf16 alone makes about 0.015.
MOST_GAP = 0.05
MOST_QUANTISED_GAP = 0.15
# Each run plans for this much, so that several can share a large card.
RUN_GIGABYTES = 10
# This holds the default model's learner or its vLLM, but not both.
TIGHT_GIGABYTES = 5
SECONDS_A_COMMAND = 480

Findings = dict[str, Any]


class Failure(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def require_engine(run: Path, wanted: str) -> None:
    """A run that names no server goes on without vLLM if that fails, and must not pass for one that had it."""
    engine = json.loads((run / "run.json").read_text()).get("engine", "builtin")
    require(engine == wanted, f"{run} sampled on {engine}, and not on {wanted}")


@dataclass(frozen=True)
class Run:
    """One check's run. All that its commands print goes to a log beside its folder."""

    rltool: Path
    folder: Path
    flags: list[str]  # the user's, for every train

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".log")

    def execute(self, *command: Any) -> None:
        with self.log.open("a") as log:
            ended = subprocess.run(command, stdout=log, stderr=log, timeout=SECONDS_A_COMMAND)
        require(ended.returncode == 0, "\n".join(self.log.read_text().splitlines()[-6:]))

    def train(self, flags: str, gigabytes: float = RUN_GIGABYTES, engine: str = "vllm") -> None:
        usual = f"--data wordmath --steps 3 --batch 8 --eval-limit 32 --no-validate --memory {gigabytes}"
        self.execute(self.rltool, "train", "--out", self.folder, *usual.split(), *self.flags, *flags.split())
        require_engine(self.folder, engine)

    def steps(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]

    def logprob_gap(self, most: float) -> float:
        """The widest in any step that learned from episodes of its own policy."""
        gaps = [step["logprob_gap"] for step in self.steps() if "logprob_gap" in step and not step.get("staleness")]
        require(gaps, "no step compared the sampler's logprobs with the learner's")
        require(max(gaps) < most, f"the sampler's logprobs are {max(gaps):.3f} from the learner's")
        return float(max(gaps))


def kernels(run: Run) -> Findings:
    """The attention of a GPU equals the CPU's, and a micro-batch never waits for the card."""
    tests = Path(__file__).parents[1] / "tests" / "test_cuda.py"
    run.execute(sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", tests)
    summary = run.log.read_text().splitlines()[-1]
    require("skipped" not in summary, summary)
    return {"pytest": summary}


def default_resume_export(run: Run) -> Findings:
    """A bare train samples on vLLM, whose second start compiles nothing."""
    run.train("")
    engine_log = run.folder / "worker.log"
    first_start = len(engine_log.read_text())
    run.execute(run.rltool, "train", "--resume", run.folder, "--steps", "5")
    require([step["step"] for step in run.steps()] == [1, 2, 3, 4, 5], "the resumed run did not take steps 4 and 5")
    second_start = engine_log.read_text()[first_start:]
    require(re.search("Directly load", second_start), "the second start of vLLM did not use its compiled graphs")
    run.execute(run.rltool, "export", run.folder, "--format", "merged", "--out", run.folder.with_suffix(".merged"))
    return {"logprob_gap": run.logprob_gap(MOST_GAP)}


def builtin(run: Run) -> Findings:
    run.train("--server builtin", engine="builtin")
    return {"logprob_gap": run.logprob_gap(MOST_GAP)}


def sft_then_kl(run: Run) -> Findings:
    """SFT moves the adapter far, so the gap would show any part of it that vLLM left out."""
    run.train("--staleness 0 --algo sft,grpo --sft-steps 6 --sft-batch 4 --kl 0.01 --lr 1e-4")
    steps = run.steps()
    require(steps[5]["loss"] < steps[0]["loss"], "the loss of SFT did not fall")
    kl = max(step.get("kl", 0) for step in steps)
    require(kl > 0, "no step had a KL term")
    return {"logprob_gap": run.logprob_gap(MOST_GAP), "kl": kl}


def quant(run: Run) -> Findings:
    run.train("--staleness 0 --quant 4bit")
    return {"logprob_gap": run.logprob_gap(MOST_QUANTISED_GAP)}


def turns(run: Run) -> Findings:
    """With little memory, vLLM sleeps during each update."""
    run.train("--lr 1e-4", TIGHT_GIGABYTES)
    require("by turns" in run.log.read_text(), "vLLM and the learner did not take turns")
    return {"logprob_gap": run.logprob_gap(MOST_GAP)}


def wordmath(run: Run) -> Findings:
    """The manual's first command learns. Its time includes the start and both scores."""
    run.execute(run.rltool, "train", "--data", "wordmath", "--steps", "40", "--out", run.folder, *run.flags)
    result = json.loads((run.folder / "result.json").read_text())
    require(result["after"] >= 0.85, f"it went from {result['before']:.0%} to only {result['after']:.0%}")
    return {"before": result["before"], "after": result["after"]}


Check = Callable[[Run], Findings]
SIDE_BY_SIDE: list[Check] = [default_resume_export, quant, sft_then_kl, builtin, kernels]
# vLLM fails to sleep if another process takes memory at that moment, and wordmath is timed.
ALONE: list[Check] = [turns, wordmath]
