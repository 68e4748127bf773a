package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

var timings = regexp.MustCompile(`"(\w*seconds|started)": ?[^,}\n]+`)

// filesOf returns a folder's files by name, without timings, the log, hidden files and the results
// that it has outgrown.
func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "worker.log" && !strings.HasPrefix(name, "earlier/") &&
			!strings.HasPrefix(entry.Name(), ".") {
			files[name] = timings.ReplaceAllString(read(filepath.Join(dir, name)), "")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func sameFiles(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		t.Fatalf("the files are %v, want %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
	for name := range want {
		if got[name] != want[name] {
			t.Fatalf("%s differs:\n%.1500s\nwant:\n%.1500s", name, got[name], want[name])
		}
	}
}

// unbroken trains into r, and returns the run's files after removing it.
func unbroken(t *testing.T, line string) map[string]string {
	rltool(t, 0, line)
	defer os.RemoveAll("r")
	return filesOf(t, "r")
}

func TestEveryAlgorithmExtendsAsIfItHadNeverStopped(t *testing.T) {
	for _, flags := range []string{
		"grpo --curriculum --kl 0.1", "dapo", "dr-grpo", "gspo", "cispo", "rloo", "rft", "dpo", "sft",
		"sft,grpo --sft-steps 2 --kl 0.1",
	} {
		withScriptedWorker(t)
		train := "train --model guesses --data sevens.jsonl --out r --warmup 3 --algo " + flags
		want := unbroken(t, train+" --steps 5")
		rltool(t, 0, train+" --steps 2")
		contains(t, rltool(t, 0, "train --resume r").stderr, "is finished")
		rltool(t, 0, "train --resume r --steps 5")
		sameFiles(t, filesOf(t, "r"), want)
	}
}

func TestDamageCostsOnlyWhatWasDamaged(t *testing.T) {
	const last = "r/checkpoints/step-000004/"
	for notice, damage := range map[string]func(){
		"Resuming after step 4": func() {
			write(t, "r/metrics.jsonl", read("r/metrics.jsonl")+`{"step": 5}`+"\n"+`{"step": 6, "rew`)
			_ = os.Mkdir("r/checkpoints/step-000005", 0o755)
			write(t, "r/checkpoints/step-000005/adapter_model.safetensors", "half")
		},
		"step-000004 is damaged, so the run goes back to step 3": func() {
			write(t, last+"adapter_model.safetensors", "rot")
		},
		"goes back to step 3": func() { _ = os.RemoveAll(last) },
		"state.json is damaged, so the run goes back to step 4": func() { write(t, "r/state.json", "") },
	} {
		withScriptedWorker(t)
		want := unbroken(t, guessing+"--out r --steps 6")
		rltool(t, 0, guessing+"--out r --steps 4")
		write(t, "r/state.json", strings.Replace(read("r/state.json"), `"done"`, `"interrupted"`, 1))
		damage()
		contains(t, rltool(t, 0, "train --resume r --steps 6").stderr, notice)
		sameFiles(t, filesOf(t, "r"), want)
	}
}

func TestADeletedScoreIsTakenAgainOfItsOwnPolicy(t *testing.T) {
	withScriptedWorker(t)
	const train = "train --model peaks --data sevens.jsonl --algo sft,grpo --sft-steps 1 --no-validate --out r --steps "
	rltool(t, 0, train+"2")
	_ = os.RemoveAll("r/episodes")
	resumed := rltool(t, 0, "train --resume r --steps 3 --json").stdout
	has(t, decode(t, resumed), map[string]any{"before": 0, "after_sft": 1, "after": 0})
}

func TestAResumedRunKeepsItsPaceAndItsModelsRevision(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--out r --steps 3 --time 10h --decay linear --lr 1")
	// Three steps of two hours each leave time for one more.
	seconds := regexp.MustCompile(`"seconds":[^,}]+`)
	write(t, "r/metrics.jsonl", seconds.ReplaceAllString(read("r/metrics.jsonl"), `"seconds":7200`))
	write(t, "r/state.json", seconds.ReplaceAllString(read("r/state.json"), `"seconds":21600`))
	write(t, "r/run.json", strings.Replace(read("r/run.json"), `"latest"`, `"earlier"`, 1))
	rltool(t, 0, "train --resume r --steps 9")
	has(t, metricsOf(t, "r")[3], map[string]any{"lr": 0.25})
	has(t, decode(t, read("r/run.json")), map[string]any{"model_revision": "earlier"})
}

func TestWhatWouldAlterARunIsRefusedByName(t *testing.T) {
	withScriptedWorker(t)
	const train = guessing + "--out r --steps 3 --algo dapo"
	rltool(t, 0, train)
	want := filesOf(t, "r")
	contains(t, rltool(t, exitUsage, train).stderr, "rltool train --resume r")
	contains(t, rltool(t, 0, train+" --resume r").stderr, "is finished")
	contains(t, rltool(t, exitUsage, "train --resume r --lr 0.1 --gen 8").stderr, "--gen, --lr would alter the run")
	contains(t, rltool(t, exitUsage, "train --resume r --steps 2").stderr, "fewer than the 3")
	contains(t, rltool(t, exitUsage, "train --resume r --out s").stderr, "stays in its folder")

	unlock := testkit.Must(run.Dir("r").Lock())
	contains(t, rltool(t, exitUsage, "train --resume r --steps 4").stderr, "another rltool is writing to r")
	unlock()
	writeSevens(t, 101)
	contains(t, rltool(t, exitUsage, "train --resume r --steps 4").stderr, "sevens.jsonl has changed")
	sameFiles(t, filesOf(t, "r"), want)
}

func TestANewerFormatIsRefused(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--out r --steps 1")
	write(t, "r/run.json", strings.Replace(read("r/run.json"), `"format": 1`, `"format": 2`, 1))
	for _, command := range []string{"train --resume", "train --init", "eval", "curves", "compare", "ui", "rescore"} {
		contains(t, rltool(t, exitUsage, command+" r").stderr, "format 2", "upgrade rltool")
	}
}

// The fixture was stored by the first release, and must never be made again.
// Only its paths were edited, to be relative.
func TestARunOfFormatOneOpensResumesEvaluatesAndPlots(t *testing.T) {
	withStoredRun(t)
	contains(t, rltool(t, 0, "curves run").stdout, "16 steps", "accuracy: ", "loss: ")
	has(t, decode(t, rltool(t, 0, "compare run scores --json").stdout), map[string]any{"n": 4, "difference": 0})
	has(t, decode(t, rltool(t, 0, "rescore run --reward accuracy --json").stdout), map[string]any{"episodes": 16})
	rltool(t, 0, "ui run --out report.html")
	contains(t, read("report.html"), "step-000016", "held-out problems")

	testkit.NeedPython(t)
	earlier := read("run/metrics.jsonl")
	has(t, decode(t, rltool(t, 0, "eval run --precision fp32 --json").stdout), map[string]any{"accuracy": 1})
	resumed := rltool(t, 0, "train --resume run --steps 3 --json").stdout
	has(t, decode(t, resumed), map[string]any{"steps": 17, "before": 0, "after_sft": 1})
	if !strings.HasPrefix(read("run/metrics.jsonl"), earlier) ||
		metricsOf(t, "run")[16]["logprob_gap"].(float64) > 1e-3 {
		t.Errorf("got %v", metricsOf(t, "run"))
	}
}
