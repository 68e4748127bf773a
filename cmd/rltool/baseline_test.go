package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

const (
	briefRun = "train --model ./weights --data sevens.jsonl --steps 1 --batch 1 --eval-limit 6 "
	reused   = "reused from an earlier run"
)

// withBaselines returns a folder that keeps them for this test alone.
func withBaselines(t *testing.T) string {
	withScriptedWorker(t)
	writeUnder(t, "weights/config.json", "{}")
	write(t, "weights/model.safetensors", "first")
	folder := t.TempDir()
	t.Setenv(run.BaselinesVariable, folder)
	return filepath.Join(folder, "baselines")
}

func reuses(t *testing.T, flags string) bool {
	t.Helper()
	return strings.Contains(rltool(t, 0, briefRun+flags).stderr, reused)
}

func TestAReusedScoreIsWhatANewOneWouldBe(t *testing.T) {
	withBaselines(t)
	rltool(t, 0, briefRun)
	const other = "--seed 3 --lr 0.1 --reward accuracy=5,format=2 --out "
	record := filepath.Join(t.TempDir(), "record")
	t.Setenv(testkit.RecordVariable, record)
	if !reuses(t, other+"again") {
		t.Fatal("the score was not reused")
	}
	askedAgain := strings.Count(read(record), "/v1/completions")
	t.Setenv(run.BaselinesVariable, "off")
	if reuses(t, other+"anew") || read("again/episodes/before.jsonl") != read("anew/episodes/before.jsonl") {
		t.Error("the reused episodes or their rewards differ from new ones")
	}
	if askedAnew := strings.Count(read(record), "/v1/completions") - askedAgain; askedAnew != askedAgain+6 {
		t.Errorf("the model was asked %d times, and without the baseline %d", askedAgain, askedAnew)
	}
}

func TestNoScoreIsReusedUnderAnotherIdentity(t *testing.T) {
	withBaselines(t)
	rltool(t, 0, briefRun+"--batch 4 --out first")
	rltool(t, 0, briefRun+"--batch 4 --steps 2 --out second")
	write(t, "guards.yaml", "guards: [{kind: toxicity}]")
	writeProgram(t, "agent.sh", "echo 7")
	for _, flags := range []string{
		"--model guesses", "--model learns", "--quant 4bit", "--system Brief", "--max-tokens 9", "--agent cot",
		"--tools calculator", "--shots 1", "--think", "--config guards.yaml", "--eval-limit 5", "--prompt {question}?",
		"--init first", "--init second", "--agent cmd:./agent.sh", "--agent cmd:./agent.sh --seed 1",
	} {
		if reuses(t, flags) {
			t.Errorf("a score was reused under %s", flags)
		}
	}
	if !reuses(t, "--init second") {
		t.Error("the score of --init was not reused")
	}
	write(t, "weights/model.safetensors", "other")
	if reuses(t, "") {
		t.Error("a score was reused for other weights")
	}
	t.Setenv("SCRIPTED_CARD", "full")
	if reuses(t, "--server builtin") {
		t.Error("a score was reused on another device")
	}
}

func TestASweepTakesTheUntrainedScoreOnceEvenOfAProgram(t *testing.T) {
	withBaselines(t)
	writeProgram(t, "agent.sh", "echo 7")
	rltool(t, 0, smallSweep+"--model guesses --agent cmd:./agent.sh --seeds 2 --eval-limit 2 --steps 1")
	first, second := read("s/1-as-given/seed-0.log"), read("s/1-as-given/seed-1.log")
	if strings.Contains(first, reused) || !strings.Contains(second, reused) {
		t.Errorf("the runs said:\n%s\n%s", first, second)
	}
}

func TestADamagedBaselineIsTakenAgain(t *testing.T) {
	folder := withBaselines(t)
	rltool(t, 0, briefRun)
	entry := testkit.Must(filepath.Glob(filepath.Join(folder, "*")))[0]
	whole := read(entry)
	for _, damaged := range []string{"", whole[:len(whole)/2], strings.ReplaceAll(whole, "#### 8", "#### 7")} {
		write(t, entry, damaged)
		if reuses(t, "") || !reuses(t, "") {
			t.Errorf("an entry of %d bytes was used, or not mended", len(damaged))
		}
	}
	if mode := testkit.Must(os.Stat(folder)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder's mode is %v", mode)
	}
}
