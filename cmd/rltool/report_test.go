package main

import (
	"encoding/csv"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/testkit"
)

func TestCurvesAreExportedAsATable(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, "train --model learns --data sevens.jsonl --algo sft,grpo --sft-steps 1 --steps 1 --out =1+1")
	rltool(t, 0, "curves =1+1 --out a.csv")
	rows := testkit.Must(csv.NewReader(strings.NewReader(read("a.csv"))).ReadAll())
	column := slices.Index(rows[0], "rewards/accuracy")
	got := []string{rows[1][0], rows[2][1], rows[1][column], rows[2][column]}
	if !slices.Equal(got, []string{"'=1+1", "2", "", "1"}) {
		t.Errorf("got %q", rows)
	}
}

func TestTensorBoardAndWandbGetTheMetrics(t *testing.T) {
	testkit.NeedPython(t)
	withScriptedWorker(t)
	for name, value := range map[string]string{
		"MODE": "offline", "ERROR_REPORTING": "false", "CACHE_DIR": t.TempDir(), "CONFIG_DIR": t.TempDir(),
	} {
		t.Setenv("WANDB_"+name, value)
	}
	rltool(t, 0, guessing+"--steps 2 --out r --report tensorboard,wandb")
	rltool(t, 0, "train --resume r --steps 3")
	out, err := exec.CommandContext(t.Context(), testkit.Must(python.ForReports(t.Context(), func(string) {})), "-c", `
import glob, json
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
want = [(m["step"], m["rewards"]["accuracy"]) for m in map(json.loads, open("r/metrics.jsonl"))]
events = EventAccumulator("r/tensorboard")
events.Reload()
print("tensorboard", [(e.step, make_ndarray(e.tensor_proto).item()) `+
		`for e in events.Tensors("rewards/accuracy")] == want)
stored = b"".join(open(path, "rb").read() for path in glob.glob("r/wandb/offline-run-*/*.wandb"))
print("wandb", [b"rewards/accuracy\x82\x01%c%s" % (len(str(value)), str(value).encode()) in stored `+
		`for _, value in want])
`).CombinedOutput()
	if contains(t, string(out), "tensorboard True", "wandb [True, True, True]"); err != nil {
		t.Error(err)
	}
}
