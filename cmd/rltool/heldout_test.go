package main

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

const scoredGuessing = "train --model guesses --data sevens.jsonl "

// questionsIn returns the questions of the episodes in the files that match a pattern.
func questionsIn(t *testing.T, pattern string) map[string]bool {
	t.Helper()
	questions := map[string]bool{}
	for _, path := range testkit.Must(filepath.Glob(pattern)) {
		for _, episode := range testkit.ReadLines[struct{ Problem struct{ Question string } }](t, path) {
			questions[episode.Problem.Question] = true
		}
	}
	if len(questions) == 0 {
		t.Fatalf("%s has no episodes", pattern)
	}
	return questions
}

func disjoint(t *testing.T, trained, scored map[string]bool) {
	t.Helper()
	for question := range scored {
		if trained[question] {
			t.Errorf("%s was trained on, and is held out", question)
		}
	}
}

func editRows(t *testing.T, edit func(rows []string) []string) {
	write(t, "sevens.jsonl", strings.Join(edit(slices.Collect(strings.Lines(read("sevens.jsonl")))), ""))
}

var fileEdits = map[string]func(rows []string) []string{
	"grown":  func(rows []string) []string { return append(rows, `{"question": "One more", "answer": "7"}`+"\n") },
	"shrunk": func(rows []string) []string { return rows[3:] },
	"reordered": func(rows []string) []string {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		return rows
	},
	"given a system prompt": func(rows []string) []string {
		return []string{strings.ReplaceAll(strings.Join(rows, ""), "{", `{"system": "Be brief.", `)}
	},
}

func TestATrainedProblemIsNotHeldOutHoweverTheFileChanges(t *testing.T) {
	for name, edit := range fileEdits {
		t.Run(name, func(t *testing.T) {
			withScriptedWorker(t)
			writeSevens(t, 40)
			rltool(t, 0, scoredGuessing+"--epochs 1 --out r")
			trained := questionsIn(t, "r/episodes/step-*")
			editRows(t, edit)
			contains(t, rltool(t, 0, "eval r --out e").stderr, "has changed since the run began")
			disjoint(t, trained, questionsIn(t, "e/episodes.jsonl"))
			rltool(t, 0, "train --init r --steps 1 --out next")
			disjoint(t, trained, questionsIn(t, "next/episodes/after.jsonl"))
			rltool(t, 0, scoredGuessing+"--steps 1 --out fresh")
			disjoint(t, trained, questionsIn(t, "fresh/episodes/after.jsonl"))
		})
	}
}

func TestAChainOfRunsRemembersWhatEachSaw(t *testing.T) {
	withScriptedWorker(t)
	write(t, "other.jsonl", strings.ReplaceAll(read("sevens.jsonl"), "Q", "Other "))
	rltool(t, 0, scoredGuessing+"--no-eval --limit 50 --epochs 1 --batch 10 --out first")
	trained := questionsIn(t, "first/episodes/step-*")
	rltool(t, 0, "train --init first/adapter --data other.jsonl --steps 1 --out second")
	_, _ = os.RemoveAll("first"), os.RemoveAll("second/episodes")
	rltool(t, 0, "train --init second --data sevens.jsonl --steps 1 --out third")
	disjoint(t, trained, questionsIn(t, "third/episodes/before.jsonl"))

	out := rltool(t, 0, "train --init second --eval-data sevens.jsonl --steps 1 --out fourth")
	contains(t, out.stdout, "on 50 held-out problems", "50 of the 100 problems to hold out")
	disjoint(t, trained, questionsIn(t, "fourth/episodes/after.jsonl"))
	contains(t, rltool(t, exitUsage, scoredGuessing+"--eval-data sevens.jsonl").stderr, "--no-eval")
}

func TestAScoreOfNamedProblemsSaysHowManyWereTrainedOn(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, scoredGuessing+"--steps 3 --out r")
	result := decode(t, rltool(t, 0, "eval r --data sevens.jsonl --json --out e").stdout)
	has(t, result, map[string]any{"n": 100, "trained_on": 24})
	contains(t, rltool(t, 0, "eval r --split train --gen 2").stdout, "trained on 24 of these problems")
	contains(t, rltool(t, 0, "compare r e").stderr, "trained on 24 of its problems")
	has(t, decode(t, rltool(t, 0, "eval r --json").stdout), map[string]any{"n": heldOutSevens, "trained_on": nil})
}

func TestARunOfFormatOneKeepsItsSplit(t *testing.T) {
	withStoredRun(t)
	t.Setenv("RLTOOL_PYTHON", testkit.Must(os.Executable()))
	heldOut, trained := questionsIn(t, "run/episodes/before.jsonl"), questionsIn(t, "run/episodes/step-*")
	same := func(pattern string) {
		t.Helper()
		if got := questionsIn(t, pattern); !maps.Equal(got, heldOut) {
			t.Errorf("%s holds out %v, want %v", pattern, got, heldOut)
		}
	}
	rltool(t, 0, "eval run --out same")
	same("same/episodes.jsonl")
	rltool(t, 0, "train --init run --steps 1 --out next")
	same("next/episodes/before.jsonl")
	editRows(t, fileEdits["reordered"])
	for _, run := range []string{"run", "next"} {
		rltool(t, 0, "eval --out reordered-"+run, run)
		same("reordered-" + run + "/episodes.jsonl")
	}
	disjoint(t, trained, heldOut)

	_ = os.Remove("run/episodes/step-000003.jsonl")
	contains(t, rltool(t, exitUsage, "eval run").stderr, "has lost the episodes")
}

func TestDAPOKeepsABenchmarksReward(t *testing.T) {
	withScriptedWorker(t)
	const train = "train --model guesses --data safety --algo dapo --steps 1 --batch 2 --eval-limit 2 --out r"
	rltool(t, 0, train)
	contains(t, read("r/run.json"), `"reward": "accuracy=1,safety=1,overlong=1"`)
	contains(t, rltool(t, 0, train+" --resume r").stderr, "is finished")
}

func TestACopyOrAnExportOfAnAdapterKeepsItsHistory(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, scoredGuessing+"--no-eval --limit 50 --epochs 1 --batch 10 --out first")
	trained := questionsIn(t, "first/episodes/step-*")
	_, _ = os.CopyFS("copy", os.DirFS("first/adapter")), os.RemoveAll("first")
	const init = "train --init copy --data sevens.jsonl --steps 1 --out "
	if said := rltool(t, 0, init+"second").stdout; strings.Contains(said, "no record") {
		t.Error(said)
	}
	disjoint(t, trained, questionsIn(t, "second/episodes/before.jsonl"))

	write(t, "copy/adapter_model.safetensors", "somebody else's")
	contains(t, rltool(t, 0, init+"third").stdout, "no record of what the adapter of --init was trained on")
	contains(t, rltool(t, 0, "eval third").stderr, "no record")

	withStoredRun(t)
	t.Setenv("RLTOOL_PYTHON", "")
	t.Setenv("RLTOOL_PYTHON", testkit.NeedPython(t))
	rltool(t, 0, "export run --out exported")
	rltool(t, 0, "train --init exported --model ./tiny --data sevens.jsonl --precision fp32 --max-tokens 8 "+
		"--algo sft --steps 1 --out next")
	disjoint(t, questionsIn(t, "run/episodes/step-*"), questionsIn(t, "next/episodes/before.jsonl"))
}

func TestAStoredVerdictOnTrainedProblemsSaysSo(t *testing.T) {
	withStoredRun(t)
	t.Setenv("RLTOOL_PYTHON", testkit.Must(os.Executable()))
	// As the first release left a run whose file had changed since that of --init.
	_ = os.CopyFS("runs/next", os.DirFS("run"))
	write(t, "runs/next/run.json", strings.Replace(read("run/run.json"), `"init": ""`, `"init": "run"`, 1))
	for _, score := range []string{"before", "after"} {
		write(t, "runs/next/episodes/"+score+".jsonl", read("run/episodes/step-000015.jsonl"))
	}
	contains(t, rltool(t, 0, "runs").stdout, "but 2 had been trained on")
	contains(t, rltool(t, 0, "compare next").stderr, "trained on 2 of its problems")
	rltool(t, 0, "export next --out e")
	contains(t, read("e/README.md"), "2 of these held-out problems had been trained on")
}
