package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/job/sweep"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

const smallSweep = "sweep --data sevens.jsonl --steps 1 --batch 2 --eval-limit 20 --out s "

// withSweepData has enough problems for validation.
func withSweepData(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 300)
}

func reportOf(t *testing.T, out output) (report sweep.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil {
		t.Fatalf("%v in %q", err, out.stdout)
	}
	return report
}

func TestASweepRanksOnValidationAndShowsOneHeldOutScore(t *testing.T) {
	withSweepData(t)
	const line = smallSweep + "--vary model=guesses --vary model=learns --vary model=rambles --seeds 2 --seed 6"
	out := rltool(t, 0, line)
	contains(t, out.stdout, "allows for 3 comparisons", "Validation chooses model=learns, in s/2-model-learns",
		"on 20 held-out problems: really better", "after   100.0%, with a spread of 0.0 over 2 seeds")
	if strings.Contains(out.stderr, "held-out") {
		t.Errorf("the progress tells of held-out scores:\n%s", out.stderr)
	}
	has(t, decode(t, read("s/1-model-guesses/seed-7/run.json"))["options"].(map[string]any),
		map[string]any{"seed": 7, "model": "guesses", "steps": 1})

	// Were a held-out score to enter the choice, these would change it, or fail to be read.
	for _, path := range testkit.Must(filepath.Glob("s/[13]-*/seed-*/episodes/after.jsonl")) {
		write(t, path, "not JSON\n")
	}
	again := rltool(t, 0, line+" --json")
	contains(t, again.stderr, "nothing is run")
	report := reportOf(t, again)
	var order []string
	for _, row := range report.Settings {
		order = append(order, row.Values["model"])
	}
	// The last is ruined, so its result is the untrained model, which does as the second does.
	second, last := report.Settings[1].AgainstFirst, report.Settings[2].AgainstFirst
	if fmt.Sprint(order) != "[learns guesses rambles]" || last.Difference >= 0 || last.Difference != second.Difference {
		t.Errorf("the report is %s", again.stdout)
	}
	if shown := rltool(t, 0, "compare s").stdout; shown != out.stdout {
		t.Errorf("compare shows another table:\n%s", shown)
	}
}

func TestASweepJudgesTheCheckpointThatARunChose(t *testing.T) {
	withSweepData(t)
	out := rltool(t, 0, smallSweep+"--vary model=guesses --vary model=peaks --seeds 1 --steps 6 --validate-every 2")
	contains(t, out.stdout, "chooses model=peaks", "100.0%", "too few seeds to tell", "--resume s --seeds 3")
	contains(t, read("s/2-model-peaks/seed-0/state.json"), `"chosen"`)
}

func TestASweepReadsTrainsConfigFile(t *testing.T) {
	withSweepData(t)
	write(t, "c.yaml", `model: guesses
gen: 2
system: "null"
agents: {careful: {pattern: cot}}
agent: careful
seeds: 1
sample: 2
vary:
  lr: log:1e-6..1e-3
  lora_rank: 2..64
  kl: [0.1, 0.2]
  reward: ["accuracy=1,length=0.5", [accuracy=1, format=1]]
  guards: [[{kind: toxicity}], [{kind: rule, pattern: zzz}]]`)
	report := reportOf(t, rltool(t, 0, smallSweep+"--config c.yaml --kl 0.3 --json"))
	for _, row := range report.Settings {
		stored := decode(t, read(row.Folder.Path("seed-0", "run.json")))["options"].(map[string]any)
		has(t, stored, map[string]any{
			"lr": row.Values["lr"], "lora_rank": row.Values["lora-rank"], "reward": row.Values["reward"],
			"kl": 0.3, "gen": 2, "system": "null", "agents": "map[careful:map[pattern:cot]]",
		})
		contains(t, row.Values["reward"], "accuracy=1,")
		contains(t, fmt.Sprint(stored["guards"]), "kind:")
	}
	if len(report.Settings) != 2 {
		t.Errorf("%d settings were drawn", len(report.Settings))
	}
	contains(t, rltool(t, 0, "train --config c.yaml --data sevens.jsonl --steps 1").stderr, "seeds, vary has no")
	rltool(t, 0, "train --config "+report.Chosen.Path("train.yaml"))
}

func TestASweepIsRefusedBeforeItsFirstRun(t *testing.T) {
	withSweepData(t)
	write(t, "few.jsonl", `{"question": "A", "answer": "7"}`+"\n"+`{"question": "B", "answer": "7"}`)
	write(t, "list.yaml", "vary: [lr]")
	for flags, wanted := range map[string]string{
		"--vary gen=4,1":                        "in the setting gen=1: --gen 1",
		"--vary lr=1e-5,fast":                   `"fast"`,
		"--vary lr=1e-5,0":                      "--lr 0",
		"--vary lr=1e-5,0.00001":                "come to the same",
		"--vary algo=grpo,dapo":                 "its own --vary algo=TEXT",
		"--vary lr":                             "no values",
		"--vary rate=1,2":                       `"rate"`,
		"--vary seed=1,2":                       "--seeds",
		"--vary out=a --vary out=b":             "cannot be varied",
		"--vary lr=1e-5..1e-4":                  "--sample",
		"--vary lr=log:0..1 --sample 2":         "above 0",
		"--vary lr=2..1 --sample 2":             "no range",
		"--vary gen=2,4 --sample 3":             "the 2 different",
		"--vary gen=2,4 --sample 0":             "--sample 0",
		"--vary gen=2,4 --gen 3":                "both set and varied",
		"--vary gen=2,4 --seeds 0":              "--seeds 0",
		"--vary gen=2,4 --no-validate":          "--no-validate",
		"--vary gen=2,4 --data few.jsonl":       "160 training problems",
		"--vary validate-limit=16,20":           "different problems",
		"--vary model=guesses --vary model=./x": "./x",
		"--no-eval":                             "nothing to report",
		"--config list.yaml":                    "line 1",
		"--out .":                               "not empty",
	} {
		contains(t, rltool(t, exitUsage, smallSweep+flags).stderr, wanted)
	}
	contains(t, rltool(t, exitUsage, "sweep --resume absent").stderr, "no sweep")
	if _, err := os.Stat("s"); err == nil {
		t.Error("a refused sweep left a folder behind")
	}
}

func TestASweepGoesOnPastAFailureAndTriesItAgain(t *testing.T) {
	withSweepData(t)
	const line = smallSweep + "--vary model=dies-loading --vary model=learns --seeds 1"
	out := rltool(t, exitFailed, line)
	contains(t, out.stdout, "0/1", "s/1-model-dies-loading/seed-0 failed: the worker ended", "chooses model=learns")
	contains(t, out.stderr, "1 of the 2 runs failed")
	contains(t, read("s/1-model-dies-loading/seed-0.log"), "the scripted fault")
	again := rltool(t, exitFailed, "sweep --resume s --json")
	if report := reportOf(t, again); len(report.Failures) != 1 || strings.Contains(again.stderr, "Run 2 of") {
		t.Errorf("it said %s%s", again.stderr, again.stdout)
	}
}

func TestAResumedSweepKeepsToItsPlan(t *testing.T) {
	withSweepData(t)
	contains(t, rltool(t, 0, smallSweep+"--model guesses --vary gen=2,3 --seeds 1").stderr, "gen=3 ties with gen=2")
	for line, wanted := range map[string]string{
		"sweep --resume s --lr 1":                     "--lr would alter",
		"sweep --resume s --vary kl=0,1":              "--vary",
		"sweep --resume s --seeds 0":                  "fewer than",
		smallSweep + "--model guesses --vary gen=2,4": "other options",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, wanted)
	}
	writeSevens(t, 301)
	contains(t, rltool(t, exitUsage, "sweep --resume s --seeds 2").stderr, "data has changed")
	writeSevens(t, 300)
	contains(t, rltool(t, 0, "sweep --resume s --seeds 2 --memory 3").stderr, "2 of the 4 runs are finished")
	contains(t, read("s/2-gen-3/seed-1/run.json"), `"memory": 3`)
}

func TestAnothersSweepIsData(t *testing.T) {
	withSweepData(t)
	rltool(t, 0, smallSweep+"--model guesses --seeds 1")
	own := read("s/sweep.json")
	writeProgram(t, "agent.sh", "touch ran\necho 7")
	const extend = "sweep --resume s --seeds 2"
	for _, c := range []struct{ from, to, wanted string }{
		{`"model"`, `"agent": "cmd:./agent.sh", "model"`, `agent: "cmd:./agent.sh"`},
		{`"model"`, `"trust-run": "true", "model"`, "no option of a setting"},
		{`"model"`, `"config": "x.yaml", "model"`, "no option of a setting"},
		{`"folder": "`, `"folder": "../`, "as a setting's folder"},
		{`"format": 1`, `"format": 2`, "upgrade"},
	} {
		write(t, "s/sweep.json", strings.Replace(own, c.from, c.to, 1))
		contains(t, rltool(t, exitUsage, extend).stderr, c.wanted)
	}
	write(t, "s/sweep.json", own)
	if err := os.Symlink(t.TempDir(), "s/1-as-given/seed-1"); err != nil {
		t.Fatal(err)
	}
	contains(t, rltool(t, exitUsage, extend).stderr, "links to somewhere outside")
	_ = os.Remove("s/1-as-given/seed-1")
	write(t, "s/1-as-given/train.yaml", "agent: cmd:./agent.sh")
	rltool(t, 0, extend)
	if _, err := os.Stat("ran"); err == nil {
		t.Error("a program that the folder names was run")
	}
	replaceIn(t, "s/sweep.json", `"model"`, `"agent": "cmd:./agent.sh", "model"`)
	contains(t, rltool(t, 0, "sweep --resume s --seeds 3 --trust-run").stderr, "more than their seed: --agent")
	read("ran")
}

func TestCompareTakesSetsOfRuns(t *testing.T) {
	withSweepData(t)
	rltool(t, 0, smallSweep+"--vary model=guesses --vary model=learns --seeds 2")
	for seed := range 2 {
		rltool(t, 0, fmt.Sprintf("train --model guesses --data sevens.jsonl --steps 1 --seed %d --out g/%[1]d", seed))
	}
	out := rltool(t, 0, "compare g s --json")
	has(t, decode(t, out.stdout), map[string]any{"metric": "accuracy", "n": 20, "finding": "real"})
	contains(t, out.stdout, "s/2-model-learns/seed-1")
	contains(t, out.stderr, "only 20 of the")
	for line, wanted := range map[string]string{
		"compare g/0 g/1 vs s": "B against A, by accuracy on 20 held-out problems: really better",
		"compare s g":          "really worse",
		"compare g/0 s":        "too few seeds to tell",
		"compare g":            "against its start",
		"compare s/1-model-guesses s/2-model-learns": "choose by that sweep's table",
		"compare g/0 s/1-model-guesses/seed-0 vs s":  "have the same seed",
	} {
		out := rltool(t, 0, line)
		contains(t, out.stderr+out.stdout, wanted)
	}
	rltool(t, 0, "eval g/0 --out e")
	for line, wanted := range map[string]string{
		"compare g g/0":        "twice",
		"compare g/0 g/1 s":    "put vs between",
		"compare g s --judge":  "--judge",
		"compare e g":          "is an evaluation",
		"compare g/0@0 vs g/1": "is one step of a run",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, wanted)
	}
}

func TestASweepGoesByTheMetricThatAllItsRewardsShare(t *testing.T) {
	withSweepData(t)
	t.Setenv(run.BaselinesVariable, t.TempDir())
	const line = smallSweep + "--model learns --seeds 1 --vary reward=format:7=1 --vary reward=format:7=2"
	contains(t, rltool(t, exitUsage, line).stderr, "their reward is not the same measure")
	// The check is not trained on. It pays the wrong answer, which this model stops giving.
	out := rltool(t, 0, line+" --metric format:8 --json")
	contains(t, out.stderr, "may be gamed")
	report := reportOf(t, out)
	if report.Metric != "format2" || report.HeldOut.A.Mean == 0 || report.Settings[1].Validation.Mean != 0 {
		t.Errorf("the report is %s", out.stdout)
	}
	contains(t, read("s/2-reward-format-7-2/seed-0.log"), reused)
	contains(t, read("s/2-reward-format-7-2/seed-0/episodes/before.jsonl"), `"format2":1`)
}

func TestASweepsMetricMayHaveTheNameOfOneSettingsReward(t *testing.T) {
	withSweepData(t)
	const line = smallSweep + "--model learns --seeds 1 --vary reward=tolerance:0.5 --vary reward=accuracy --json "
	if report := reportOf(t, rltool(t, 0, line+"--metric tolerance:0.1")); report.HeldOut.B.Mean != 1 {
		t.Errorf("the report is %+v", report)
	}
}
