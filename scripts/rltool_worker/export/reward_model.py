"""Writes a reward model as a sequence classifier, and loads that back to check it."""

from pathlib import Path
from typing import Any

import torch

from ..model import classifier
from ..protocol import Refusal
from .exporter import Exporter, drop_paths

REPLIES = ["I do not know.", "There are 9,342 of them, since 346 * 27 = 9,342."]
TOLERANCE = 0.01  # the most difference in a rating that rounding explains


class RewardModelExporter(Exporter):
    def run(self) -> dict[str, Any]:
        self.check_memory()
        self.send(status="Rating the probe replies")
        self.model = self.load_classifier(self.folder, self.job.adapter)
        expected = self.ratings(self.model)

        self.send(status="Writing the export, and loading it back")
        if self.job.format == "adapter":
            self.save_adapter()
            where = (self.folder, str(self.out))
        else:
            self.model.merge_and_unload().save_pretrained(self.out)
            self.chat.tokenizer.save_pretrained(self.out)
            drop_paths(self.out)
            where = (self.out, "")
        del self.model  # to make room for the one that is loaded back
        gap = float((self.ratings(self.load_classifier(*where)) - expected).abs().max())
        if not gap <= TOLERANCE:  # written so that NaN fails too
            raise Refusal(f"loaded back, the export's ratings differ by {gap:.2g}; try another --format", status=500)
        family = classifier.family_without_classifier(self.config)
        return {"distance": gap, "generic_on": family.__name__ if family else ""}

    def load_classifier(self, folder: Path, adapter: str) -> Any:
        return classifier.load(folder, adapter, self.job.trust_remote_code, dtype=self.hardware.dtype)

    def ratings(self, model: Any) -> torch.Tensor:
        ratings = []
        for probe in self.job.probes:
            for reply in REPLIES:
                messages = [*probe.messages, {"role": "assistant", "content": reply}]
                ids = self.chat.encode(self.chat.text(probe, messages, ended=True))
                ratings.append(classifier.rating_of(model, {"input_ids": torch.tensor([ids])}))
        return torch.tensor(ratings)
