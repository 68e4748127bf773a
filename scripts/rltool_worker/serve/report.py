"""Logs a run's metrics. Run as: report RUN TARGET...

It reads a line of the run's public options, then {step, figures} lines until a null, and answers each.
"""

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..parent import Parent


class TensorBoard:
    def __init__(self, run: Path, _options: dict[str, Any]) -> None:
        from tensorboard.summary import Writer

        self.writer = Writer(str(run / "tensorboard"))

    def log(self, step: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self.writer.add_scalar(name, value, step)
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


class WeightsAndBiases:
    def __init__(self, run: Path, options: dict[str, Any]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # a traceback holds paths
        import wandb

        info = json.loads((run / "run.json").read_text())
        self.run: Any = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "rltool"),
            name=run.name,
            id=hashlib.sha256(f"{info['started']} {run.name}".encode()).hexdigest()[:16],
            resume="allow",
            dir=run,
            config=options,
            # By default it also uploads the host's name, paths, the command line, the Git remote and the console.
            settings=wandb.Settings(
                host="rltool",
                program="rltool",
                console="off",
                disable_git=True,
                save_code=False,
                x_disable_meta=True,
                x_save_requirements=False,
            ),
        )
        # W&B's own step can never go back, as a validation or a resumed run does.
        self.run.define_metric("*", step_metric="step")

    def log(self, step: int, figures: dict[str, float]) -> None:
        self.run.log({**figures, "step": step})

    def close(self) -> None:
        self.run.finish()


def main(run: Path, names: list[str]) -> None:
    parent = Parent()
    kinds: dict[str, Any] = {"tensorboard": TensorBoard, "wandb": WeightsAndBiases}
    options = json.loads(sys.stdin.readline())
    targets = [kinds[name](run, options) for name in dict.fromkeys(names)]
    parent.send()
    for line in sys.stdin:
        message = json.loads(line)
        if not message:
            break
        figures = {name: value for name, value in message["figures"].items() if name != "step"}
        for target in targets:
            target.log(message["step"], figures)
        parent.send()
    for target in targets:
        target.close()
    parent.send()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
