package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestOrdinaryContainersAreRead(t *testing.T) {
	for name, ids := range map[string][2]string{
		"plain.jsonl.gz": {"row-1", "row-2"},
		"saved-to-disk":  {"row-1", "row-2"},
		"saved-to-disk/data-00000-of-00001.arrow": {"row-1", "row-2"},
		"nan.jsonl":        {"row-1", "row-2"},
		"keyed-by-id.json": {"p1", "p2"},
	} {
		out := rltool(t, 0, "data build --format rl --out - --data", filepath.Join("testdata", "containers", name))
		rows := strings.Split(strings.TrimSpace(out.stdout), "\n")
		if len(rows) != 2 {
			t.Fatalf("%s gave %s", name, out.stdout)
		}
		has(t, decode(t, rows[0]), map[string]any{"id": ids[0], "question": "What is 13 + 8?", "ground_truth": "21"})
		has(t, decode(t, rows[1]), map[string]any{"id": ids[1], "question": "What is 40 - 6?", "ground_truth": "34"})
	}
}

func TestASetWithOnlyUnusualSplitsIsTrainedOn(t *testing.T) {
	withScriptedWorker(t)
	files := map[string]string{}
	for name, count := range map[string]int{"easy": 8, "hard": 3} {
		for i := range count {
			files[name+".jsonl"] += fmt.Sprintf(`{"question": "%s %d?", "answer": 7}`+"\n", name, i)
		}
	}
	dir := testkit.WriteFolder(t, files)
	contains(t, rltool(t, exitUsage, "train --steps 1 --data", dir).stderr, "no train split", "easy, hard")
	said := rltool(t, exitUsage, "train --steps 1 --split easy --data", dir).stderr
	contains(t, said, "no test split", "--eval-split")
	contains(t, rltool(t, 0, "train --steps 1 --split easy --eval-split hard --data", dir).stdout, "3 held-out")
}
