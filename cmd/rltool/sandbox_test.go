package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// withProgrammingProblems is withScriptedWorker, with mbpp.jsonl: 20 tasks to test on, 1 to validate and 8 to train.
func withProgrammingProblems(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the sandbox needs a container runtime")
	}
	withScriptedWorker(t)
	write(t, "mbpp.jsonl", programmingProblems())
}

func programmingProblems() string {
	var rows strings.Builder
	for id := 491; id <= 608; id++ {
		if id <= 511 || id > 600 {
			fmt.Fprintf(&rows, `{"text": "Add %d.", "code": "def add(x): return x + %[1]d", "task_id": %[1]d, `+
				`"test_list": ["assert add(0) == %[1]d", "assert add(1000) == 1%[1]d"]}`+"\n", id)
		}
	}
	return rows.String()
}

func TestEvalScoresProgrammingProblemsByTheirTests(t *testing.T) {
	withProgrammingProblems(t)
	// It solves the tasks with an odd number. For the others it returns what the prompt's test expects.
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if strings.Contains(r.Body, "1000") {
			t.Errorf("the model was shown a hidden test: %s", r.Body)
		}
		number := regexp.MustCompile(`\d+`).FindString(r.Last())
		if number[len(number)-1]%2 == 1 {
			number += " + x"
		}
		return testkit.Say("```python\ndef add(x): return " + number + "\n```")
	})
	for i, flags := range []string{"", "--reward tests"} {
		out := rltool(t, 0, fmt.Sprintf("eval --data mbpp.jsonl --json --server %s --out e%d %s", url, i, flags))
		has(t, decode(t, out.stdout), map[string]any{"n": 20, "score": 0.5, "rewards": map[string]any{"tests": 0.5}})
	}
	// The stored episodes hold their tests.
	has(t, decode(t, rltool(t, 0, "compare e0 e1 --reward tests=2 --json").stdout), map[string]any{"after": 1})
	contains(t, rltool(t, exitUsage, "eval --data mbpp.jsonl --reward accuracy --server "+url).stderr, "--reward tests")
	contains(t, rltool(t, exitUsage, "eval --data sevens.jsonl --reward tests --server "+url).stderr, "has no tests")
	contains(t, rltool(t, 0, "data show mbpp.jsonl").stdout,
		"8 train, 1 validation, 20 test", "tests      assert add(0) == 601")
}

func TestTrainingOnProgrammingProblemsSpeaksOfTests(t *testing.T) {
	withProgrammingProblems(t)
	said := rltool(t, exitFailed, "train --model guesses --data mbpp.jsonl --steps 1 --out rl").stderr
	contains(t, said, "failed their tests", "--algo sft,grpo", "assert add(1000)")

	out := rltool(t, 0, "train --model guesses --data mbpp.jsonl --algo sft --steps 1 --out sft")
	contains(t, out.stdout, "20 held-out problems", "0.0% -> 0.0% passed")
	contains(t, read("sft/run.json"), `"reward": "tests=1"`)
	contains(t, read(run.Dir("sft").StepFiles()[0]), "```python\\ndef add(x): return x + 60")
	rltool(t, 0, "train --resume sft --steps 2")
	has(t, decode(t, rltool(t, 0, "eval sft --json").stdout), map[string]any{"n": 20, "score": 0})
}

func TestThePythonToolRunsCodeInTheSandbox(t *testing.T) {
	withProgrammingProblems(t)
	for code, want := range map[string]string{
		"print(1)\n2 + 2":  "1\n4",
		"x = 1":            "(no output)",
		"print(1)\nabsent": "Error: NameError: name 'absent' is not defined (line 2)\nIt had printed:\n1",
		fmt.Sprintf("open(%q)", testkit.WriteFile(t, "golds.jsonl", "7")): "Error: PermissionError",
	} {
		arguments := map[string]string{"code": code}
		call := testkit.Must(json.Marshal(map[string]any{"name": "python", "arguments": arguments}))
		url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			if r.Last() == "Q" {
				return testkit.Say("<tool_call>" + string(call) + "</tool_call>")
			}
			if !strings.HasPrefix(r.Last(), want) {
				t.Errorf("%q gave %q, want %q", code, r.Last(), want)
			}
			return testkit.Say("Done")
		})
		contains(t, rltool(t, 0, "ask Q --tools python --server "+url).stdout, "Done")
	}
}

func TestWithoutASandboxARunThatNeedsOneIsRefused(t *testing.T) {
	withProgrammingProblems(t)
	contains(t, rltool(t, 0, "doctor").stdout, "ok       sandbox   Landlock")
	t.Setenv("PATH", t.TempDir()) // which leaves it no Python, and no container runtime
	contains(t, rltool(t, 0, "doctor").stdout, "warning  sandbox")
	for _, line := range []string{
		"train --model dies-loading --data mbpp.jsonl", "eval --model dies-loading --data mbpp.jsonl",
		"train --model dies-loading --data sevens.jsonl --tools python",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, "runs only in a sandbox", "install Docker or Podman")
	}
}
