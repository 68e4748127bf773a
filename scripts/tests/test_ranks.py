import os
import random
import subprocess
import sys
from pathlib import Path

from test_learner import batch_of, in_pairs

from rltool_worker.learn.packing import packed_length, split_among_ranks


def test_two_ranks_take_the_step_of_one_also_when_one_has_no_rows(tiny_base):
    here = Path(__file__).parent
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    job = ["--nproc-per-node=2", here / "ranks_job.py", tiny_base().folder]
    env = {**os.environ, "PYTHONPATH": str(here.parent)}
    done = subprocess.run([*torchrun, *job], env=env, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, done.stdout.count("same")) == (0, 16), done.stderr[-4000:]


def test_rows_are_split_by_their_tokens():
    rng = random.Random(0)
    lengths = [int(rng.lognormvariate(4, 0.7)) + 1 for _ in range(200)]
    rows = batch_of([([i, 1], [2] * n, [1] * n, 1.0) for i, n in enumerate(lengths)]).rows
    shares = split_among_ranks(rows, 8)
    assert sorted(id(row) for share in shares for row in share) == sorted(map(id, rows))
    assert all(abs(packed_length(share, []) - packed_length(rows, []) / 8) <= max(lengths) for share in shares)
    assert [len(share) % 2 for share in split_among_ranks(in_pairs(rows[:6]), 4)] == [0] * 4
