"""What only a card can show. scripts/test-gpu runs these."""

from dataclasses import replace

import pytest
import tiny
import torch
from test_learner import LOSS, SETTINGS, batch_of, episodes
from test_sampler import drain, random_ids, submit

from rltool_worker.learn.learner import Learner
from rltool_worker.learn.learners import Learners
from rltool_worker.learn.tally import Tally
from rltool_worker.model.attention import AllAtOnce, OneByOne, Rule, kernel_works
from rltool_worker.model.base import Base
from rltool_worker.model.hardware import DTYPES, Hardware
from rltool_worker.protocol import Row
from rltool_worker.sample.sampler import Sampler

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA card")
TOLERANCE = {"fp32": 1e-4, "bf16": 0.03, "fp16": 0.01}


def distance(found, expected):
    return ((found.cpu().double() - expected.cpu().double()).norm() / expected.double().norm()).item()


def on_card(base, precision):
    return Base.open(base.name, base.folder, Hardware("cuda", precision, memory_gb=4), base.quant)


@pytest.mark.parametrize("window", [None, 50])
@pytest.mark.parametrize(("precision", "dtype"), DTYPES.items())
@pytest.mark.parametrize(
    ("queries", "keys"), [([200, 1, 37, 130], [200, 90, 300, 131]), ([1, 1, 1], [1, 70, 700]), ([5], [5])]
)
def test_one_call_equals_a_call_for_each_segment(precision, dtype, queries, keys, window):
    assert kernel_works(torch.device("cuda"), dtype, bool(window))
    torch.manual_seed(0)
    shapes = [(sum(queries), 8, 64), (sum(keys), 2, 64), (sum(keys), 2, 64)]
    exact = [torch.randn(shape).to(dtype).double().requires_grad_() for shape in shapes]
    states = [tensor.detach().to("cuda", dtype).requires_grad_() for tensor in exact]
    expected = OneByOne(queries, keys, torch.device("cpu"), torch.float64, Rule(0.2, window)).attend(*exact)
    found = AllAtOnce(queries, keys, torch.device("cuda"), dtype, Rule(0.2, window)).attend(*states)
    assert distance(found, expected) < TOLERANCE[precision]
    upstream = torch.randn_like(expected)
    expected.backward(upstream)
    found.backward(upstream.to(found))
    for ours, theirs in zip(states, exact, strict=True):
        assert distance(ours.grad, theirs.grad) < TOLERANCE[precision]


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("checkpointed", [False, True])
def test_the_gradient_is_the_cpus(tiny_base, tmp_path, precision, checkpointed):
    reference = Learner(tiny_base(), tiny.tokenizer(), SETTINGS)
    reference.update(batch_of(episodes()))
    reference.save(tmp_path)
    learner = Learner(on_card(tiny_base(), precision), tiny.tokenizer(), SETTINGS)
    learner.load(tmp_path)
    if checkpointed:
        learner.tokens_that_fit = 10
    gradients = []
    for each in (learner, reference):
        each.update(batch_of(episodes()))
        gradients.append(torch.cat([weight.grad.flatten() for weight in each.weights.values()]))
    assert distance(*gradients) < 3 * TOLERANCE[precision]


@pytest.mark.parametrize("precision", TOLERANCE)
def test_the_sampler_gives_the_logprobs_of_the_cpus_learner(tiny_base, precision):
    sampler, shared = Sampler(on_card(tiny_base(), precision), set()), random_ids(0, 150)
    prompts = [shared, shared, shared[:64] + [1, 2], [5], random_ids(1, 600)]
    sequences = [submit(sampler, prompt, max_tokens=8 + 20 * i) for i, prompt in enumerate(prompts)]
    drain(sampler)
    learner = Learner(tiny_base(), tiny.tokenizer(), SETTINGS)
    for prompt, sequence in zip(prompts, sequences, strict=True):
        length = len(sequence.tokens)
        trained = [i >= len(prompt) for i in range(length)]
        row = Row(tokens=sequence.tokens, trained=trained, advantages=[0] * length, logprobs=[None] * length)
        assert distance(torch.tensor(sequence.logprobs), torch.tensor(learner.score([row])[0])) < TOLERANCE[precision]


@pytest.mark.parametrize("loss_type", ["dapo", "grpo", "cispo", "sft", "dpo"])
def test_a_micro_batch_never_waits_for_the_card(tiny_base, loss_type):
    loss = LOSS.model_copy(update={"loss_type": loss_type, "beta": 0 if loss_type == "sft" else 0.1})
    learner = Learner(on_card(tiny_base(), "bf16"), tiny.tokenizer(), SETTINGS.model_copy(update={"loss": loss}))
    batch, tally = batch_of(episodes()[:6]), Tally()
    learner.score(batch.rows)  # the first pass tries the kernel, and waits for that
    torch.cuda.set_sync_debug_mode("error")
    try:
        learner.backward(batch.rows, batch, tally)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert tally.read().loss != 0


@pytest.mark.parametrize("quant", ["none", "4bit"])
def test_taking_turns_leaves_the_card_and_changes_no_update(tiny_base, quant):
    resident, by_turns = (on_card(tiny_base(quant=quant), "bf16") for _ in range(2))
    by_turns = replace(by_turns, plan=replace(by_turns.plan, takes_turns=True))
    norms = []
    for base in (resident, by_turns):
        learners = Learners(base, tiny.tokenizer())
        learners.start(SETTINGS)
        for _ in range(2):
            norms.append(learners.update(batch_of(episodes())).grad_norm)
            if base.plan.takes_turns:
                base.leave_card()
    assert norms[2:] == pytest.approx(norms[:2], rel=0.05)
    assert {weight.device.type for weight in by_turns.shared_model.parameters()} == {"cpu"}
