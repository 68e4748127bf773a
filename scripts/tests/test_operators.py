"""On a GPU each operator costs Python's time, and each value that is read makes it wait. Neither may grow with rows.

The meta device stands in for the card. It takes the same path, refuses to mix with the CPU, and has no values to read.
"""

from collections import Counter
from copy import deepcopy

import pytest
import tiny
import torch
from test_learner import LOSS, SETTINGS, batch_of
from test_sampler import adapter, random_ids, submit
from torch.utils._python_dispatch import TorchDispatchMode

from rltool_worker.learn.learner import Learner
from rltool_worker.learn.tally import Tally
from rltool_worker.model import attention
from rltool_worker.model.base import Base
from rltool_worker.sample import decoders
from rltool_worker.sample.sampler import Sampler

KERNELS = {"bf16": "_flash_attention_forward", "fp32": "_efficient_attention_forward"}
LAYERS = 2


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        self.counts[operator.overloadpacket.__name__] += 1
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("precision", KERNELS)
@pytest.mark.parametrize("family", ["llama", "qwen3", "granitemoehybrid", "mistral"])
def test_a_decoding_pass(tiny_base, tmp_path, monkeypatch, family, precision):
    base = tiny_base(family, precision)
    adapter(base, tmp_path, 0)
    monkeypatch.setattr(Base, "load", lambda _: deepcopy(base.shared_model).to("meta"))
    monkeypatch.setitem(decoders.PROMPT_TOKENS_PER_STEP, "meta", 4096)

    @torch.inference_mode()
    def operators(rows):
        sampler = Sampler(base, set())
        sampler.load_adapter("v1", tmp_path)
        for i in range(rows):  # single tokens, as in decoding, among prompts
            submit(sampler, [i, *random_ids(i, i % 2 * 100)], "v1")
        sampler.admit()
        sampler.projections.use(sampler.lora)
        with Counting() as counting:
            ready, logits = sampler.decoder.step()
        assert (len(ready), logits.shape, logits.device.type) == (rows, (rows, base.config.vocab_size), "meta")
        return counting.counts

    few = operators(2)
    assert few == operators(40)
    assert few[KERNELS[precision]] == LAYERS


@pytest.mark.parametrize(
    ("loss_type", "beta", "precision"),
    [("dapo", 0, "fp32"), ("dapo", 0.1, "bf16"), ("cispo", 0, "bf16"), ("sft", 0, "bf16"), ("dpo", 0.1, "bf16")],
)
def test_a_micro_batch(tiny_base, loss_type, beta, precision):
    loss = LOSS.model_copy(update={"loss_type": loss_type, "beta": beta})
    base = Base.open("llama", tiny_base().folder, tiny_base(precision=precision).hardware)  # its weights are not shared
    learner = Learner(base, tiny.tokenizer(), SETTINGS.model_copy(update={"loss": loss}))
    learner.model.to("meta")
    learner.weights = {name: weight for name, weight in learner.model.named_parameters() if weight.requires_grad}
    if learner.reference:
        learner.reference = {name: weight.to("meta") for name, weight in learner.reference.items()}

    def operators(rows):
        """The tokens are the same in all, since the LM head takes them in chunks."""
        length = 480 // rows
        batch = batch_of([(random_ids(i // 2, 9), [i] * length, [1] * length, i % 2 - 0.5) for i in range(rows)])
        learner.model.zero_grad()
        with Counting() as counting:
            learner.backward(batch.rows, batch, Tally())
        return counting.counts

    few = operators(4)
    assert few == operators(40)
    assert few[KERNELS[precision]] == LAYERS * (2 if beta else 1)


def attend_from_top_left(self, query, key, value):
    """What a kernel would give that lined each first query up with the first key."""
    right = attention.OneByOne([70, 1, 5], [70, 90, 140], query.device, query.dtype, self.rule)
    right.masks = [torch.full_like(mask, -torch.inf).triu_(1) for mask in right.masks]
    return right.attend(query, key, value)


def attend_rightly(self, query, key, value):
    return attention.OneByOne([70, 1, 5], [70, 90, 140], query.device, torch.float32, self.rule).attend(
        query.float(), key.float(), value.float()
    )


@pytest.mark.parametrize(
    ("kernel", "works"), [(attend_rightly, True), (attend_from_top_left, False), (attention.AllAtOnce.attend, False)]
)
@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
def test_a_kernel_that_is_wrong_or_missing_is_not_used(monkeypatch, capsys, kernel, works, mode):
    """The real one is missing on a CPU."""
    monkeypatch.setattr(attention.AllAtOnce, "attend", kernel)
    monkeypatch.setattr(attention, "runs_ahead", lambda _: True)
    attention.kernel_works.cache_clear()
    with mode():
        chosen = attention.Segments([1], [3], torch.device("cpu"), torch.bfloat16).kernel_for(attention.Rule(0.2))
    assert isinstance(chosen, attention.AllAtOnce) == works
    assert ("one sequence at a time" in capsys.readouterr().err) != works


def test_a_kernel_whose_window_is_one_key_too_wide_is_not_used(monkeypatch):
    def attend(self, query, key, value):
        self.rule = attention.Rule(self.rule.scale, self.rule.window and self.rule.window + 1)
        return attend_rightly(self, query, key, value)

    monkeypatch.setattr(attention.AllAtOnce, "attend", attend)
    attention.kernel_works.cache_clear()
    assert attention.kernel_works(torch.device("cpu"), torch.bfloat16, windowed=False)
    assert not attention.kernel_works(torch.device("cpu"), torch.bfloat16, windowed=True)
