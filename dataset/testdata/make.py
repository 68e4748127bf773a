"""Writes the files of this folder with the libraries whose formats they have. Run it in this folder."""

import bz2
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
from datasets import ClassLabel, Dataset, DatasetDict, Features, Json, List, Value
from pyarrow import feather


def sums(*numbers: int) -> Dataset:
    return Dataset.from_list([{"question": f"{n} + {n}?", "answer": 2 * n} for n in numbers])


splits = DatasetDict(train=sums(1, 2, 3), test=sums(4), hard=sums(5))
splits.save_to_disk("saved", num_shards={"train": 2, "test": 1, "hard": 1})

mood = ClassLabel(names=["sad", "glad"])
labelled = Dataset.from_dict(
    {
        "question": ["I won.", "I lost."],
        "label": [1, 0],
        "votes": [[1, 0], []],
        "source": [{"mood": 0}, {"mood": -1}],
        "extra": [{"a": [1]}, {"b": "x"}],
    },
    Features(question=Value("string"), label=mood, votes=List(mood), source={"mood": mood}, extra=Json()),
)
labelled.to_parquet("labels.parquet")
with pa.ipc.new_stream("labels.arrow", labelled.data.schema) as stream:
    stream.write_table(labelled.data.table)

types = {
    "messages": pa.array([[{"role": "user", "content": "Price?"}]]),
    "answer": pa.array([Decimal("1234567890.50")]),
    "category": pa.array(["shop"]).dictionary_encode(),
    "day": pa.array([pd.Timestamp("2024-03-01").date()]),
    "long": pa.array(["text"], pa.large_string()),
    "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    "missing": pa.array([float("nan")]),
    "null": pa.array([None]),
    "right": pa.array([True]),
    "share": pa.array([0.1], pa.float32()),
    "view": pa.array(["text"], pa.string_view()),
}
feather.write_feather(pa.table(types), "types.feather")
feather.write_feather(pa.table({"question": ["x" * (17 << 20)], "answer": [1]}), "huge.feather", compression="zstd")

Path("rows.csv.bz2").write_bytes(bz2.compress(b"question,answer\nA?,1\nB?,2\n"))
