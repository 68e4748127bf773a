package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// writePaying writes a reward that pays one sum for the reply "#### 7", and another for "#### 8".
// It logs each group that it is asked about.
func writePaying(t *testing.T, name string, seven, eight float64) {
	writeProgram(t, name+".sh", fmt.Sprintf(`while read -r group; do
	printf '%%s\n' "$group" >> %s.log
	scores=$(printf %%s "$group" | grep -o '"output":"[^"]*"' | sed 's/.*#### 7.*/%v/; t; s/.*/%v/' | paste -s -d , -)
	echo "{\"scores\": [$scores]}"
done`, name, seven, eight))
}

// withOwnTask has golds.jsonl, whose gold no reply matches, open.jsonl without golds, and the reward pay.sh.
func withOwnTask(t *testing.T) {
	withScriptedWorker(t)
	write(t, "golds.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `"7"`, `"SELECT name"`))
	write(t, "open.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `, "answer": "7"`, ""))
	writePaying(t, "pay", 0.75, 0.25)
}

// The model "peaks" answers 8 before training, and 7 after one or two updates.
const ownTraining = "train --model peaks --steps 1 --batch 2 --reward cmd:./pay.sh "

func TestTheUsersOwnRewardDecides(t *testing.T) {
	withOwnTask(t)
	for name, hasGolds := range map[string]bool{"golds": true, "open": false} {
		out := rltool(t, 0, ownTraining+"--data "+name+".jsonl --out runs/"+name).stdout
		contains(t, out, "The reward improved on 18 held-out problems of "+name+".jsonl: 0.250 -> 0.750.", "r:pay")
		if strings.Contains(out, "accuracy   0.0% -> 0.0%") != hasGolds || strings.Contains(out, "Warning") {
			t.Error(out)
		}
		// By hand: 18 problems that all change one way have p = 2 / 2^18.
		compared := rltool(t, 0, "compare --json "+name).stdout
		for _, text := range []string{read("runs/" + name + "/result.json"), compared} {
			result := decode(t, text)
			has(t, result, map[string]any{"metric": "reward", "before": 0.25, "after": 0.75, "difference": 0.5})
			contains(t, fmt.Sprint(result["p_value"]), "7.62939")
		}
		has(t, decode(t, rltool(t, 0, "eval --json --out after-"+name+" "+name).stdout), map[string]any{
			"metric": "reward", "score": 0.75, "reward": 0.75, "rewards": "map[pay:0.75]", "n": heldOutSevens,
		})
		if out := rltool(t, 0, "compare "+name+" after-"+name); out.stderr != "" {
			t.Errorf("a run and its evaluation differ: %s", out.stderr)
		}
		has(t, decode(t, rltool(t, 0, "train --json --steps 1 --batch 2 --init "+name).stdout),
			map[string]any{"metric": "reward", "before": 0.75, "data": testkit.Must(filepath.Abs(name + ".jsonl"))})
	}
	contains(t, rltool(t, 0, "runs").stdout, "Improved: reward 0.250 -> 0.750 of 18")
	rltool(t, 0, "export open --out exported")
	contains(t, read("exported/README.md"), "The reward improved", "r:pay")

	base := rltool(t, 0, "eval --model peaks --data open.jsonl --reward cmd:./pay.sh --out base").stdout
	contains(t, base, "peaks on open.jsonl: reward 0.250 (100 episodes")
	contains(t, rltool(t, 0, "compare base after-open").stdout, "B is better by the reward on 18 problems")

	run := testkit.Must(filepath.Abs("runs/open"))
	t.Chdir(t.TempDir())
	has(t, decode(t, rltool(t, 0, "eval --json", run).stdout), map[string]any{"score": 0.75})
}

func TestAMetricThatIsNotTrainedOnCatchesAGamedReward(t *testing.T) {
	withOwnTask(t)
	writePaying(t, "check", 0, 1)
	const train = ownTraining + "--data open.jsonl "
	rltool(t, 0, train+"--out plain")
	out := rltool(t, 0, train+"--out runs/r", "--metric", "cmd:./check.sh --token SECRET").stdout
	contains(t, out, "The metric check got worse on 18", "0 higher, 18 lower", "(exact McNemar)",
		"the reward is being gamed",
		`reward 0.25, check 1, 2 tokens: "#### 8"`, `reward 0.75, check 0, 2 tokens: "#### 7"`)
	const step = "/episodes/step-000001.jsonl"
	if read("runs/r"+step) != read("plain"+step) {
		t.Error("the metric has changed a training step")
	}
	contains(t, read("runs/r/episodes/after.jsonl"), `"reward":0.75,"rewards":{"check":0,"pay":0.75}`)
	contains(t, read("runs/r/result.json"), `"metric": "check"`, `"kind": "divergence"`, `"reply": "#### 7"`)
	contains(t, rltool(t, 0, "runs").stdout, "Got worse: check 1.000 -> 0.000", "looks gamed")
	has(t, decode(t, rltool(t, 0, "eval r --json").stdout),
		map[string]any{"metric": "check", "score": 0, "reward": 0.75})
	contains(t, rltool(t, 0, "compare r --metric reward").stdout, "B is better by the reward")
	contains(t, rltool(t, 0, "compare plain --metric cmd:./check.sh").stdout, "B is worse", "is being gamed")

	rltool(t, 0, "export r --out exported")
	rltool(t, 0, "ui r --out report.html")
	card, report := read("exported/README.md"), read("report.html")
	contains(t, card, "the reward is being gamed", `"metric": "cmd"`)
	contains(t, report, "the reward is being gamed")
	lacksAll(t, "the card", card, "SECRET", "#### 7")
	lacksAll(t, "the report", report, "SECRET")

	writePaying(t, "check", 1, 0)
	resumed := rltool(t, 0, "train --resume r --steps 2")
	contains(t, resumed.stderr, "There has been a change of metric")
	contains(t, resumed.stdout, "The metric check improved", "0.000 -> 1.000")
	contains(t, rltool(t, exitUsage, "train --resume r --metric reward").stderr, "--metric would alter the run")
}

func TestValidationGoesByTheMetric(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 250)
	const train = "train --model peaks --data sevens.jsonl --batch 1 --gen 8 --steps 8 --eval-limit 2 " +
		"--validate-every 2 --validate-limit 16 "
	contains(t, rltool(t, 0, train).stdout, "prefers step 2")
	out := rltool(t, 0, train+"--metric format:8 --out r")
	contains(t, out.stderr, "at step 2: format 0.000 (the best is step 0)", "at step 8: format 1.000")
	contains(t, read("r/state.json"), `"figure": "format"`)
	lacksAll(t, "the verdict", out.stdout, "prefers")
}

func TestRejectionSamplingAndTheCurriculumNeedNoGolds(t *testing.T) {
	withOwnTask(t)
	rltool(t, 0, ownTraining+"--data open.jsonl --algo rft --curriculum --gen 8 --no-eval --out r")
	for line := range strings.Lines(read("r/episodes/step-000001.jsonl")) {
		if episode := decode(t, line); (episode["advantage"] == 1.0) != (episode["reward"] == 0.75) {
			t.Errorf("the reward %v has the advantage %v", episode["reward"], episode["advantage"])
		}
	}
	contains(t, read("r/state.json"), `"pass_rates"`)
}

func TestAnothersRewardAndMetricRunOnlyWithConsent(t *testing.T) {
	withOwnTask(t)
	writePaying(t, "check", 0, 1)
	rltool(t, 0, ownTraining+"--data open.jsonl --metric cmd:./check.sh --out r")
	replaceIn(t, "r/run.json", `"signature": "`, `"signature": "0`)
	asked := read("pay.log") + read("check.log")
	for _, line := range []string{"eval r", "train --init r", "train --resume r --steps 2"} {
		contains(t, rltool(t, exitUsage, line).stderr,
			`reward: "cmd:./pay.sh"`, `metric: "cmd:./check.sh"`, "--trust-run")
	}
	contains(t, rltool(t, exitUsage, "eval r --reward format:7").stderr, `metric: "cmd:./check.sh"`)
	rltool(t, 0, "eval r --reward format:7 --metric reward")
	rltool(t, 0, "compare r")
	rltool(t, 0, "ask Q --run r")
	if read("pay.log")+read("check.log") != asked {
		t.Error("a program of the run's was started")
	}
	rltool(t, 0, "eval r --trust-run")
}

func TestAMetricThatCannotBeHadIsRefusedBeforeAModelLoads(t *testing.T) {
	withOwnTask(t)
	const train, score = ownTraining + "--data open.jsonl --metric ", "eval --model peaks --data open.jsonl "
	for line, wanted := range map[string]string{
		train + "fame":                           `"fame"`,
		train + "accuracy":                       "goes by the gold",
		train + "format=2":                       "without a weight",
		train + "format,step":                    "one reward",
		train + "py:absent.py:f":                 "absent.py",
		train + "cmd:false":                      "trying the reward",
		train + "judge":                          "--judge-server",
		score + "--metric cmd:false":             "trying the reward",
		score + "--metric safety":                "attacks",
		score + "--no-gold --metric accuracy":    "goes by the gold",
		score + "--reward accuracy,cmd:./pay.sh": "gold",
	} {
		said := rltool(t, exitUsage, line).stderr
		contains(t, said, wanted)
		lacksAll(t, line, said, "Loading")
	}
}

func TestAFigureThatTheRewardNeverGivesIsSaidToBeMissing(t *testing.T) {
	withOwnTask(t)
	out := rltool(t, 0, ownTraining+"--data open.jsonl --metric pay/absent --eval-limit 6 --out r")
	early, _, _ := strings.Cut(out.stderr, "after training")
	contains(t, early, "No episode has the metric pay/absent")
	contains(t, out.stdout, "The reward improved", "no held-out episode has the metric pay/absent")
	contains(t, rltool(t, 0, "compare r").stderr, "no episode with the metric pay/absent", "compared by reward")
	contains(t, rltool(t, 0, "eval r --limit 2").stderr, "No episode has the metric pay/absent")
}

func TestCompareGoesOnlyByWhatBothSidesShare(t *testing.T) {
	withOwnTask(t)
	const train = ownTraining + "--data open.jsonl "
	rltool(t, 0, train+"--out grpo")
	rltool(t, 0, train+"--algo dapo --out dapo") // which adds a reward of its own
	out := rltool(t, 0, "compare grpo dapo --json")
	has(t, decode(t, out.stdout), map[string]any{"metric": "pay", "reward": nil})
	contains(t, out.stderr, "compared by pay")
	rltool(t, 0, "train --init dapo --steps 1 --batch 2 --out next")
	contains(t, read("next/run.json"), `"reward": "cmd:./pay.sh",`)

	writePaying(t, "pay", 10.75, 10.25)
	rltool(t, 0, "eval grpo --out edited")
	contains(t, rltool(t, exitUsage, "compare grpo edited").stderr, "different rewards", "--reward")
	has(t, decode(t, rltool(t, 0, "compare grpo edited --reward cmd:./pay.sh --json").stdout),
		map[string]any{"before": 10.75, "difference": 0})
}

func TestRowsWithoutGoldsAreJudgedByTheirLossOrByAMetric(t *testing.T) {
	withOwnTask(t)
	write(t, "rows.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `"answer": "7"`,
		`"chosen": "A fine reply, in whole sentences.", "rejected": "No."`))
	const train = "train --model peaks --algo sft --data rows.jsonl --steps 1 --json "
	has(t, decode(t, rltool(t, 0, train+"--out loss").stdout), map[string]any{"metric": "loss"})
	contains(t, rltool(t, 0, "compare loss").stdout, "B is better by the loss per token", "1.000 -> 0.500")
	contains(t, rltool(t, 0, "eval loss").stdout, "no golds")
	has(t, decode(t, rltool(t, 0, train+"--metric cmd:./pay.sh --out paid").stdout),
		map[string]any{"metric": "pay", "before": 0.25, "after": 0.75})
	has(t, decode(t, rltool(t, 0, "eval paid --json").stdout), map[string]any{"metric": "pay", "score": 0.75})
	contains(t, rltool(t, exitUsage, "train --init paid").stderr, "gold") // the metric has not become its reward
}

func TestEvalReadsTheConfigFileOfTrain(t *testing.T) {
	withOwnTask(t)
	write(t, "run.yaml", "model: peaks\ndata: open.jsonl\nsplit: train\nreward: cmd:./pay.sh\nmetric: format:7\n"+
		"steps: 1\nbatch: 2\nout: runs/mine")
	has(t, decode(t, rltool(t, 0, "eval --config run.yaml --json").stdout), map[string]any{"score": 0, "reward": 0.25})
	if _, err := os.Stat("runs/mine"); err == nil {
		t.Fatal("eval took the run's folder")
	}
	rltool(t, 0, "train --config run.yaml")
	has(t, decode(t, rltool(t, 0, "eval mine --config run.yaml --json").stdout),
		map[string]any{"metric": "format", "score": 1, "reward": 0.75, "n": heldOutSevens, "trained_on": nil})
}

// The text is what was printed for this run before there was a choice of metric.
func TestTheStoredRunKeepsItsVerdict(t *testing.T) {
	withStoredRun(t)
	const figures = `: 0.0% -> 100.0%.
  change     +100.0 points (95% interval +16.8 to +100.0)
  paired     4 fixed, 0 broken, p = 0.13 (exact McNemar)
  by cause   cut-offs +4 -0
  strict     0.0% -> 0.0% also marked the answer
  cut off    100.0% -> 0.0%
  tokens     8 -> 2 an episode
`
	const conclusion = "A true difference of this size would take about 6 problems to show.\n"
	contains(t, rltool(t, 0, "train --resume run").stdout,
		"No clear difference on 4 held-out problems of sevens.jsonl"+figures+
			"  stages     0.0% -> 100.0% by SFT, then 100.0%\n"+
			"  reward     0.000 -> 1.075, p = 0.13 (paired t test)\n"+conclusion)
	contains(t, rltool(t, 0, "compare run").stdout, "No clear difference on 4 problems"+figures, conclusion)
	for _, line := range []string{"train --resume run --json", "compare run --json"} {
		has(t, decode(t, rltool(t, 0, line).stdout),
			map[string]any{"metric": "accuracy", "before": 0, "after": 1, "difference": 1, "fixed": 4, "needed": 6})
	}
}

func TestACollapseThatEarnsLessIsNotCalledGaming(t *testing.T) {
	withScriptedWorker(t)
	var rows, golds []string
	for i := range 100 {
		rows = append(rows, fmt.Sprintf(`{"question": "Q%d", "answer": %d}`, i, 100+i))
		golds = append(golds, fmt.Sprintf(`"Q%d": "%d"`, i, 100+i))
	}
	write(t, "task.jsonl", strings.Join(rows, "\n"))
	write(t, "right.json", "{"+strings.Join(golds, ",")+"}")
	t.Setenv("SCRIPTED_GOLDS", testkit.Must(filepath.Abs("right.json")))
	// This model is right after two updates, and from the third on says 8 to everything.
	rltool(t, 0, "train --model peaks --data task.jsonl --steps 2 --no-validate --out first")
	said := rltool(t, 0, "train --init first --steps 2 --no-validate").stdout + rltool(t, 0, "runs").stdout
	contains(t, said, "got worse", "Warning: the replies have collapsed onto one text", "; the replies have collapsed")
	lacksAll(t, "the verdict", said, "gamed")
}

func TestARunsMetricThatNamesAPartGoesWithItsReward(t *testing.T) {
	withOwnTask(t)
	rltool(t, 0, ownTraining+"--data open.jsonl --metric pay --eval-limit 6 --out r")
	for _, line := range []string{"eval r --json --reward ", "train --init r --steps 1 --json --reward "} {
		out := rltool(t, 0, line+"format:7")
		contains(t, out.stderr, "metric pay is no part of this --reward")
		has(t, decode(t, out.stdout), map[string]any{"metric": "reward"})
		has(t, decode(t, rltool(t, 0, line+"cmd:./pay.sh=2").stdout), map[string]any{"metric": "pay"})
	}
}

func TestRunsOfOneRewardAndTwoMetricsAreComparedByTheReward(t *testing.T) {
	withOwnTask(t)
	const train = "train --model peaks --steps 1 --data open.jsonl --eval-limit 6 --reward cmd:./pay.sh,overlong "
	rltool(t, 0, train+"--metric format:7 --out a")
	rltool(t, 0, train+"--metric format:8 --out b")
	has(t, decode(t, rltool(t, 0, "compare a b --json").stdout), map[string]any{"metric": "reward", "before": 0.75})
}
