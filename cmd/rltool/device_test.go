//go:build linux

package main

import (
	"path/filepath"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestACardThatCannotBeUsedStopsTheRunUntilTheCPUIsChosen(t *testing.T) {
	// Named, so that no environment is built for the scripted card.
	t.Setenv("RLTOOL_PYTHON", testkit.NeedPython(t))
	tiny := filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "format-1", "tiny")
	inProject(t)
	withNvidiaSmi(t, "NVIDIA L4, 470.256.02")
	t.Setenv("CUDA_VISIBLE_DEVICES", "99") // so that PyTorch cannot use a real card either

	const train = "train --data sevens.jsonl --algo sft --steps 1 --no-eval --precision fp32 --out r --model"
	const card = "NVIDIA card (NVIDIA L4, 470.256.02)"
	contains(t, rltool(t, exitUsage, train, tiny).stderr, card, "cannot use it: ", "--device cpu")
	said := rltool(t, exitFailed, "doctor --model", tiny).stdout
	contains(t, said, "fault    device", card, "rltool train --device cpu")

	rltool(t, 0, train, tiny, "--device", "cpu")
	has(t, decode(t, read("r/run.json")), map[string]any{"device": "cpu"})
}
