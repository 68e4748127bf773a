package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// writeGolds writes task.jsonl, whose rows take these values as their answers in turn.
func writeGolds(t *testing.T, golds ...string) {
	var rows strings.Builder
	for i := range 60 {
		fmt.Fprintf(&rows, `{"question": "Q%d", "answer": %s}`+"\n", i, golds[i%len(golds)])
	}
	write(t, "task.jsonl", rows.String())
}

// The scripted model answers "#### 7" or "#### 8".
const trainOnTask = "train --model guesses --data task.jsonl --steps 1 --no-eval --reward "

func TestTheGoldsAreTriedByTheRewardInUse(t *testing.T) {
	withScriptedWorker(t)
	quietly := func(reward string) {
		t.Helper()
		if said := rltool(t, 0, trainOnTask+reward).stderr; strings.Contains(said, "Warning") {
			t.Errorf("%s: %s", reward, said)
		}
	}
	writeGolds(t, `"We walked 7 long miles to get home."`, `"Nobody came before 8 on that day."`)
	contains(t, rltool(t, exitUsage, trainOnTask+"accuracy").stderr, "are sentences", "train with f1")
	quietly("f1")
	contains(t, rltool(t, exitUsage, trainOnTask+"json").stderr, "cannot score 60 of the 60", "--map json=COLUMN")

	writeGolds(t, "7", "8", "0.2")
	quietly("label --out labelled")
	quietly("tolerance:0.9")
	has(t, decode(t, rltool(t, 0, "rescore labelled --reward label --json").stdout), map[string]any{"changed": 0})
	contains(t, rltool(t, 0, trainOnTask+"tolerance:10").stderr, "to every problem earns 1.00 of 1 from tolerance")

	writeGolds(t, `{"n": 7, "ok": true}`, `{"n": 8, "ok": false}`)
	quietly("json,format:7=0.1")
	write(t, "any.json", `{"type": "object"}`)
	said := rltool(t, 0, trainOnTask+"json,schema:any.json,format:7=3").stderr
	contains(t, said, "schema pays for the empty {}")

	write(t, "task.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `, "answer": "7"`, ""))
	contains(t, rltool(t, exitUsage, trainOnTask+"label").stderr, "no column holds the answer")
}

func TestEvalGivesTheConfusionMatrixAndTheSizeOfErrors(t *testing.T) {
	withScriptedWorker(t)
	writeGolds(t, "7", "8", "10")
	const line = "eval --model never-right --data task.jsonl --reward label"
	// By hand: every reply is 8, so only that class has an F1, of 2 * 20 / (60 + 20). The errors are 1, 0 and 2.
	contains(t, rltool(t, 0, line).stdout, "Macro F1 is 0.167 over 3 classes", "off by      median 1, mean 1,")
	result := decode(t, rltool(t, 0, line+" --json").stdout)
	has(t, result["labels"].(map[string]any), map[string]any{"macro_f1": 0.5 / 3})
	has(t, result["deviations"].(map[string]any), map[string]any{"n": 60, "mean_absolute_error": 1})

	rltool(t, 0, "train --model guesses --data task.jsonl --steps 1 --reward format:7 --metric label --out r")
	contains(t, rltool(t, 0, "compare r --reward label").stdout, "the reward")
}

const steppingReward = `
def mine(completions, trainer_state, log_metric, **kwargs):
    log_metric("progress", trainer_state.global_step / trainer_state.max_steps)
    return [{"seven": "7" in c, "step": trainer_state.global_step} for c in completions]
`

func TestAFunctionsStepPartsAndMetricsReachTheCurves(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	write(t, "my.py", steppingReward)
	rltool(t, 0, "train --model guesses --data sevens.jsonl --steps 4 --out r --reward py:my.py:mine")
	steps := testkit.Must(run.Dir("r").Steps())
	for i, step := range steps {
		if step["logged/progress"] != float64(i)/4 || step["rewards/mine/step"] != float64(i) || len(steps) != 4 {
			t.Errorf("step %d of %d has %v", i+1, len(steps), step)
		}
	}
	// A reward that grows with the step must not pass for a gain.
	for _, record := range testkit.Must(run.ReadLines[run.Record](run.Dir("r").Episodes(run.After))) {
		if step, has := record.Parts["mine/step"]; !has || step != 0 {
			t.Fatalf("a held-out episode has %v", record.Parts)
		}
	}
	contains(t, rltool(t, 0, "curves r").stdout, "mine/seven reward", "progress (logged): 0.00 -> 0.75")
	again := decode(t, rltool(t, 0, "rescore r --json --reward py:my.py:mine").stdout)
	has(t, again["after"].(map[string]any), again["before"].(map[string]any))
}

func TestTheExamplesDataIsWhatTheirGeneratorsWrite(t *testing.T) {
	python := testkit.NeedPython(t)
	for _, data := range []string{
		"extraction/people.jsonl", "classification/messages.csv",
		"own-reward/questions.csv", "gamed-reward/questions.csv",
	} {
		committed := inExamples(data)
		script := testkit.WriteFile(t, "make_data.py", read(filepath.Join(filepath.Dir(committed), "make_data.py")))
		said, err := exec.Command(python, script).CombinedOutput()
		if err != nil || read(filepath.Join(filepath.Dir(script), filepath.Base(data))) != read(committed) {
			t.Errorf("%s differs from its generator's rows: %v %s", data, err, said)
		}
	}
}

func TestAGoldOfSeveralLinesReachesTheRewardsThatCanUseIt(t *testing.T) {
	withScriptedWorker(t)
	const query = `"SELECT count(*)\nFROM people AS somebody_with_an_alias\nWHERE somebody_with_an_alias.age > 7"`
	writeGolds(t, query, `"SELECT 8"`)
	writePaying(t, "pay", 1, 0)
	const train = "train --model guesses --data task.jsonl --steps 1 --reward "
	contains(t, rltool(t, exitUsage, train+"accuracy,cmd:./pay.sh").stderr, "line 1", "no final answer", "For f1")

	rltool(t, 0, train+"cmd:./pay.sh --out own")
	contains(t, read("pay.log"), `"gold":"SELECT count(*)\nFROM people`)
	lacksAll(t, "the program's input", read("pay.log"), `"gold":""`)
	rltool(t, 0, "compare own --metric f1")

	rltool(t, 0, train+"f1")
	rltool(t, 0, train+"format:7 --out other")
	rltool(t, 0, "eval other --metric f1")
	// By hand: the reply 8 shares no word with the long gold, and has an F1 of 2 / 3 with the short one.
	scored := decode(t, rltool(t, 0, "eval --model never-right --data task.jsonl --reward f1 --json").stdout)
	contains(t, fmt.Sprint(scored["score"]), "0.33333")
}

func TestASchemaCountsByTheTextThatWasRead(t *testing.T) {
	withScriptedWorker(t)
	write(t, "order.json", `{"type": "object", "required": ["n"]}`)
	const train = "train --model guesses --data sevens.jsonl --steps 1 --eval-limit 4 --metric schema:order.json "
	rltool(t, 0, train+"--reward format:7 --out before")
	// The schema is edited as the worker starts, when the run has read it already.
	const edit = `echo '{"type": "array", "minItems": 1}' > order.json`
	writeProgram(t, "python", edit+"; exec "+os.Getenv("RLTOOL_PYTHON")+` "$@"`)
	t.Setenv("RLTOOL_PYTHON", testkit.Must(filepath.Abs("python")))
	rltool(t, 0, train+"--reward format:7 --out during")
	if out := rltool(t, 0, "compare before during"); out.stderr != "" {
		t.Errorf("two runs that had read one schema differ: %s", out.stderr)
	}
	contains(t, rltool(t, 0, "train --resume during --steps 2").stderr, "There has been a change of metric")
	contains(t, rltool(t, 0, "compare before during").stderr, "not judged alike")
}

func TestWarningsAreTrueOfARewardThatIsNotTheGraders(t *testing.T) {
	withOwnTask(t)
	const check = "doctor --model guesses --data golds.jsonl --reward "
	// The made-up replies have no such form, and the model's have.
	said := rltool(t, 0, check+"format:^####").stdout
	contains(t, said, "pays nothing for the gold itself")
	lacksAll(t, "the advice", said, "cheated")
	said = rltool(t, 0, check+"cmd:./pay.sh").stdout
	contains(t, said, "can win without being right", "mend the reward")
	lacksAll(t, "the advice", said, "accuracy")

	rltool(t, 0, ownTraining+"--data open.jsonl --no-eval --out r")
	lacksAll(t, "rescore without golds", rltool(t, 0, "rescore r --reward format:8").stdout, "correct")
}

const runsQuery = `
import re, sqlite3

def rows(query):
    try:
        return sqlite3.connect(":memory:").execute(query).fetchall()
    except sqlite3.Error:
        return None

def same_rows(completions, ground_truth, **kwargs):
    found = [re.search("\x60{3}sql(.*?)\x60{3}", c, re.S) for c in completions]
    return [float(bool(f) and rows(f[1]) == rows(gold)) for f, gold in zip(found, ground_truth)]
`

func TestARewardThatRunsAFencedQueryGetsNoWarning(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	writeGolds(t, `"SELECT 7"`, `"SELECT 4 + 4"`)
	write(t, "sql.py", runsQuery)
	lacksAll(t, "the log", rltool(t, 0, trainOnTask+"py:sql.py:same_rows,format:7=0.1").stderr, "Warning")
}

func TestEvalKnowsTheClassesThatItsRunDid(t *testing.T) {
	withScriptedWorker(t)
	writeGolds(t, "7", "8")
	write(t, "held.jsonl", `{"question": "New", "answer": 7}`)
	rltool(t, 0, "train --model never-right --algo sft --data task.jsonl --eval-data held.jsonl --steps 1 "+
		"--metric label --out r")
	contains(t, rltool(t, 0, "eval r").stdout, "over 2 classes") // the reply 8 names a class, though a wrong one
}
