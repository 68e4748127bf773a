package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// A tripwire cancels a command once its progress has a text.
type tripwire struct {
	strings.Builder
	text   string
	cancel func()
}

func (w *tripwire) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(w.text)) {
		w.cancel()
	}
	return w.Builder.Write(p)
}

// pressCtrlC does so when a command says a text, and returns all that it said.
func pressCtrlC(t *testing.T, at, line string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := &tripwire{text: at, cancel: cancel}
	code := execute(ctx, strings.Fields(line), strings.NewReader(""), io.Discard, progress)
	if code != exitInterrupted {
		t.Fatalf("rltool %s exited with %d:\n%s", line, code, progress)
	}
	return progress.String()
}

func TestNoDataFileIsOverwritten(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, scoredGuessing+"--steps 1 --out r")
	for _, name := range []string{"mine.jsonl", "mine.csv", "mine.html", "mine.png", "mine.svg"} {
		write(t, name, "id,run,step,PNG,<svg")
	}
	_ = os.Symlink("sevens.jsonl", "link.jsonl")
	want := filesOf(t, ".")
	const build = "data build --data sevens.jsonl --out "
	for line, wanted := range map[string]string{
		build + "mine.jsonl":             "--force",
		"curves r --out mine.csv":        "--force",
		"curves r --out mine.png":        "--force",
		"curves r --out mine.svg":        "--force",
		"ui r --out mine.html":           "--force",
		build + "./sevens.jsonl --force": "never overwritten",
		build + "link.jsonl --force":     "never overwritten",
		"data build --from-run r --force --out r/episodes/step-000001.jsonl": "never overwritten",
		"index . --out mine.csv": "mine.csv",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, wanted)
	}
	sameFiles(t, filesOf(t, "."), want)

	rltool(t, 0, build+"mine.jsonl --force")
	contains(t, read("mine.jsonl"), "ground_truth")
	for _, line := range []string{
		"curves r --out c.csv", "curves r --out c.png", "curves r --out c.svg", "ui r --out r.html",
	} {
		rltool(t, 0, line)
		rltool(t, 0, line)
	}
}

func TestResumingCannotDestroyAResult(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, scoredGuessing+"--algo sft,grpo --sft-steps 2 --steps 2 --out r")
	want := filesOf(t, "r")
	contains(t, pressCtrlC(t, "Resuming", "train --resume r --steps 9"), "r is as it was")
	sameFiles(t, filesOf(t, "r"), want)

	_ = os.CopyFS("pruned", os.DirFS("r"))
	_ = os.RemoveAll("pruned/checkpoints")
	pruned := filesOf(t, "pruned")
	contains(t, rltool(t, 0, "train --resume pruned").stderr, "is finished")
	contains(t, rltool(t, exitUsage, "train --resume pruned --steps 9").stderr, "--init pruned")
	sameFiles(t, filesOf(t, "pruned"), pruned)
	rltool(t, 0, "train --init pruned --steps 1")

	rltool(t, 0, "train --resume r --steps 9")
	for _, name := range []string{"result.json", "episodes/after.jsonl", "adapter/adapter_config.json"} {
		if kept := filesOf(t, "r/earlier/step-000004"); kept[name] != want[name] {
			t.Errorf("the earlier %s was not kept", name)
		}
	}
}

func TestAnUnfinishedRunWithoutCheckpointsKeepsItsAdapter(t *testing.T) {
	withScriptedWorker(t)
	pressCtrlC(t, "4/9", scoredGuessing+"--algo sft,grpo --sft-steps 2 --steps 7 --out r")
	_ = os.RemoveAll("r/checkpoints")
	want := filesOf(t, "r")
	contains(t, rltool(t, exitUsage, "train --resume r").stderr, "--init r")
	sameFiles(t, filesOf(t, "r"), want)
}

func TestABuildKeepsATeachersReplies(t *testing.T) {
	// A few failures at the end leave a set, and many leave none.
	for lastAnswered, firstExit := range map[int]int{19: exitFailed, 37: 0} {
		inProject(t)
		var down atomic.Bool
		var answered atomic.Int32
		down.Store(true)
		url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			if down.Load() && numberOf(r) > lastAnswered {
				return http.StatusForbidden, "out of credit"
			}
			answered.Add(1)
			return testkit.Say("#### 7")
		})
		line := "data build --data sevens.jsonl --limit 40 --concurrency 1 --out set.jsonl --force --server " + url
		contains(t, rltool(t, firstExit, line).stderr, "The same command")
		down.Store(false)
		rltool(t, 0, line)
		if rows := strings.Count(read("set.jsonl"), "\n"); rows != 40 || answered.Load() != 40 {
			t.Errorf("%d rows came of %d replies", rows, answered.Load())
		}
	}
}

func TestCtrlCRemovesOnlyWhatTheCommandMade(t *testing.T) {
	withScriptedWorker(t)
	_ = os.Mkdir("mine", 0o755)
	for _, out := range []string{"--out mine", "--out mine/a/b", "--out new", ""} {
		pressCtrlC(t, "Loading", scoredGuessing+out)
	}
	left := testkit.Must(filepath.Glob("*"))
	if !slices.Equal(left, []string{"mine", "sevens.jsonl"}) || len(testkit.Must(os.ReadDir("mine"))) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAProjectThatIsMovedOrCopiedStillWorks(t *testing.T) {
	for _, how := range []string{"moved", "copied", "moved, of format 1"} {
		withScriptedWorker(t)
		top := testkit.Must(os.Getwd())
		_ = os.MkdirAll("old/weights", 0o755)
		t.Chdir("old")
		writeSevens(t, 100)
		write(t, "weights/config.json", "{}")
		writeProgram(t, "pay.sh", `while read -r line; do
  echo "{\"scores\": [$(printf %s "$line" | grep -o '"token_ids"' | sed 's/.*/0/' | paste -sd, -)]}"
done`)
		train := "train --model ./weights --data sevens.jsonl --steps 1 --algo rft --gen 1 --out runs/r"
		if how != "moved, of format 1" {
			train += " --reward accuracy,cmd:" + filepath.Join(top, "old", "pay.sh")
		}
		rltool(t, 0, train+" --eval-limit 1 --no-validate")
		if how == "moved, of format 1" {
			places := regexp.MustCompile(`(?m)^  "(folder|project)".*\n`)
			write(t, "runs/r/run.json", places.ReplaceAllString(read("runs/r/run.json"), ""))
		}
		t.Chdir(top)
		if how == "copied" {
			_ = os.CopyFS("new", os.DirFS("old"))
			write(t, "old/sevens.jsonl", "spoilt")
		} else {
			_ = os.Rename("old", "new")
		}
		t.Chdir(filepath.Join(top, "new"))
		rltool(t, 0, "eval r")
		rltool(t, 0, "export r")
		rltool(t, 0, "train --init r --steps 1")
		if said := rltool(t, 0, "train --resume r --steps 2").stderr; strings.Contains(said, "change of") {
			t.Errorf("a project that was %s has changed:\n%s", how, said)
		}
	}
}
