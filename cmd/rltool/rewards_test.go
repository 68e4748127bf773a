package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

const trainOnWorked = "train --model guesses --data worked.jsonl --steps 1 --no-eval "

// withRewards moves to a project with the functions of testdata/rewards, and a run r on data in GSM8K's layout.
// It returns the run's accuracy, and the real Python.
func withRewards(t *testing.T) (accuracy float64, python string) {
	python = testkit.NeedPython(t)
	t.Setenv("SCRIPTED_REAL_PYTHON", python)
	t.Setenv("VIRTUAL_ENV", "")
	t.Setenv("CONDA_PREFIX", "")
	functions := os.DirFS(filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "rewards"))
	withScriptedWorker(t)
	if err := os.CopyFS(".", functions); err != nil {
		t.Fatal(err)
	}
	write(t, "worked.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `"7"`, `"3 + 4 = <<3+4=7>>7\n#### 7"`))
	rltool(t, 0, trainOnWorked+"--out r")
	accuracy, _ = meanReward(t, "accuracy")
	if accuracy == 0 || accuracy == 1 {
		t.Fatalf("an accuracy of %v cannot tell a reward from a constant", accuracy)
	}
	return accuracy, python
}

func meanReward(t *testing.T, reward string) (mean float64, stderr string) {
	t.Helper()
	out := rltool(t, 0, "rescore r --json --reward "+reward)
	return decode(t, out.stdout)["after"].(map[string]any)["mean"].(float64), out.stderr
}

func paysQuietly(t *testing.T, reward string, want float64) {
	t.Helper()
	if got, said := meanReward(t, reward); got != want || said != "" {
		t.Errorf("%s pays %v, want %v; it said %q", reward, got, want, said)
	}
}

func writeUnder(t *testing.T, path, content string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	write(t, path, content)
}

func TestAFunctionOfAnyShapeGetsTheFormThatItReads(t *testing.T) {
	accuracy, _ := withRewards(t)
	for _, name := range strings.Fields(`partial_text partial_messages instance instance.of_messages closure
		quiet_text quiet_messages one_reply names_a_key in_a_pool`) {
		paysQuietly(t, "py:forms.py:"+name, accuracy)
	}
	// Messages would hide its fault, and pay 0 for ever.
	contains(t, rltool(t, exitUsage, trainOnWorked+"--reward py:forms.py:divides").stderr, "ZeroDivisionError")
}

func TestAFunctionFindsThePrefillInThePrompt(t *testing.T) {
	withRewards(t)
	const episodes = "r/episodes/step-000001.jsonl"
	write(t, episodes, strings.ReplaceAll(read(episodes), `"gold":`, `"prefill":"#### ","gold":`))
	write(t, "begun.py", `
def text(prompts, completions):
    return [p.endswith("#### ") and c.isdigit() for p, c in zip(prompts, completions)]
def messages(prompts, completions):
    return text([p[-1]["content"] for p in prompts], [c[0]["content"] for c in completions])`)
	paysQuietly(t, "py:begun.py:text,py:begun.py:messages", 2)
}

func TestAFunctionIsNamedByItsModule(t *testing.T) {
	accuracy, _ := withRewards(t)
	paysQuietly(t, "py:forms:instance", accuracy)
	paysQuietly(t, "py:trl.rewards:think_format_reward", 0)
	writeUnder(t, "yaml/__init__.py", "from forms import instance") // which rltool's environment also has
	paysQuietly(t, "py:yaml:instance", accuracy)
	said := rltool(t, exitUsage, "rescore r --reward py:absent.pay:f").stderr
	contains(t, said, "No module named 'absent'", "activate")
	contains(t, rltool(t, exitUsage, "rescore r --reward py:a/b:f").stderr, "a file or a module")
}

func TestAnEditToAModuleIsNoticedOnResuming(t *testing.T) {
	withRewards(t)
	library := t.TempDir()
	t.Setenv("PYTHONPATH", library)
	writeUnder(t, library+"/mine/rewards/pay.py",
		"from ..amounts import BASE\ndef pay(completions): return [BASE + ('7' in c) for c in completions]")
	write(t, library+"/mine/amounts.py", "BASE = 1")
	rltool(t, 0, scoredGuessing+"--reward py:mine.rewards.pay:pay --steps 1 --out m")
	if said := rltool(t, 0, "train --resume m --steps 2").stderr; strings.Contains(said, "a change of") {
		t.Errorf("nothing had changed, and it said:\n%s", said)
	}
	write(t, library+"/mine/amounts.py", "BASE = 10")
	contains(t, rltool(t, 0, "train --resume m --steps 3").stderr, "a change of reward")
}

func TestAFunctionImportsFromTheActiveEnvironment(t *testing.T) {
	accuracy, python := withRewards(t)
	env := t.TempDir()
	testkit.Must(exec.Command(python, "-m", "venv", "--without-pip", env).Output())
	packages := testkit.Must(filepath.Glob(env + "/lib/*/site-packages"))[0]
	editable := t.TempDir()
	write(t, editable+"/edited.py", "WORD = '7'")
	write(t, packages+"/edited.pth", editable)
	write(t, packages+"/installed.py", "WORD = '7'")
	// This stands for a package that is compiled for the environment's own version of Python.
	compiled := fmt.Sprintf("import sys\nif sys.prefix != %q: raise ImportError\nWORD = '7'", env)
	write(t, packages+"/compiled.py", compiled)
	write(t, packages+"/yaml.py", "WORD = '7'")
	write(t, packages+"/math_verify.py", "raise RuntimeError('too old')")
	write(t, packages+"/plugin.py", "raise RuntimeError('for another version')")

	const pay = "\ndef pay(completions): return [WORD in c for c in completions]"
	write(t, "mine.py", "from installed import WORD"+pay)
	said := rltool(t, exitUsage, "rescore r --reward py:mine.py:pay").stderr
	contains(t, said, "No module named 'installed'", "activate")
	t.Setenv("CONDA_PREFIX", env)
	paysQuietly(t, "py:mine.py:pay", accuracy)
	t.Setenv("CONDA_PREFIX", t.TempDir())
	t.Setenv("VIRTUAL_ENV", env)
	said = rltool(t, exitUsage, "rescore r --reward py:mine.py:pay --python "+python).stderr
	contains(t, said, "which --python names")

	for name, source := range map[string]string{
		"editable": "from edited import WORD" + pay,
		"both":     "import math_verify\nfrom installed import WORD" + pay,
		"own":      "import packaging\nfrom compiled import WORD" + pay,
		"version":  "from yaml import WORD" + pay,
		"tripped":  "try: import plugin\nexcept ImportError: WORD = '7'" + pay,
		"late":     "def pay(completions):\n from compiled import WORD\n return [WORD in c for c in completions]",
	} {
		write(t, name+".py", source)
		paysQuietly(t, "py:"+name+".py:pay", accuracy)
	}
	write(t, "lacking.py", "import compiled, nowhere"+pay)
	said = rltool(t, exitUsage, "rescore r --reward py:lacking.py:pay").stderr
	contains(t, said, "'nowhere'", env+"/bin/python -m pip")
}

func TestAFunctionThatWouldNotPayTheGoldIsCaught(t *testing.T) {
	accuracy, _ := withRewards(t)
	for name, want := range map[string]float64{"states_gold": accuracy, "converts_gold": accuracy, "tagged_gold": 0} {
		got, said := meanReward(t, "py:golds.py:"+name)
		contains(t, said, name+" knows a right answer only when `answer` is the bare gold", "ground_truth")
		if got != want {
			t.Errorf("%s pays %v, want %v", name, got, want)
		}
	}
	paysQuietly(t, "py:golds.py:splits", accuracy)
	for _, name := range []string{"tagged", "has_steps", "thinks", "penalty"} {
		paysQuietly(t, "py:golds.py:"+name, 0)
	}

	const several = "--reward accuracy,py:golds.py:splits,py:golds.py:states_gold,py:golds.py:odd_form"
	early, _, _ := strings.Cut(rltool(t, 0, trainOnWorked+several+" --out several").stderr, "Loading")
	advice := rltool(t, 0, "doctor --model guesses --data worked.jsonl "+several).stdout
	for _, said := range []string{early, advice} {
		contains(t, said, "states_gold knows", "odd_form pays nothing")
	}
	contains(t, read("several/episodes/step-000001.jsonl"), `"splits":1,"states_gold":1`)

	// The scripted model writes no tags, so only accuracy can teach.
	said := rltool(t, 0, trainOnWorked+"--reward accuracy=0.1,py:golds.py:tagged").stderr
	if strings.Contains(said, "Warning: the reward") {
		t.Errorf("a sound reward got a warning:\n%s", said)
	}
}

func TestGoldsThatNoReplyCouldPassAreNoticed(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t)) // for the gold that looks like a formula
	withScriptedWorker(t)
	const sentence = `"answer": "The sky looks blue because air scatters short waves."`
	for i, c := range []struct {
		fields string
		rows   int
		code   int
		want   string
	}{
		{sentence, 100, exitUsage, "100 of 100 training golds that were checked are sentences"},
		{sentence, 30, 0, `30 of 100 training golds that were checked are sentences`},
		{`"answer": "<think>"`, 2, 0, `2 of 100 training golds that were checked fail the grader`},
		{`"answer": "7", "solution": "So it is \\boxed{9}."`, 100, exitUsage, `reads "9", and the gold is "7"`},
		{`"answer": "7", "solution": "print(a + b)"`, 100, 0, "100 of 100 training solutions"},
		{`"answer": "The Silence of the Lambs"`, 30, 0, ""},
	} {
		var rows strings.Builder
		for row := range 100 {
			fields := `"answer": "7"`
			if row >= 100-c.rows {
				fields = c.fields
			}
			fmt.Fprintf(&rows, `{"question": "Q%d", %s}`+"\n", row, fields)
		}
		name := fmt.Sprint(i, ".jsonl")
		write(t, name, rows.String())
		said := rltool(t, c.code, "train --model guesses --steps 1 --no-eval --data "+name).stderr
		early, _, loaded := strings.Cut(said, "Loading")
		contains(t, early, c.want)
		if loaded != (c.code == 0) || strings.Contains(said, "--map answer=") != (c.want != "") {
			t.Errorf("%s gave:\n%s", c.fields, said)
		}
	}
	rltool(t, 0, "train --model guesses --steps 1 --no-eval --data 0.jsonl --reward format:7")
}
