package main

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func writeProgram(t *testing.T, name, script string) {
	if err := os.WriteFile(name, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

// The agent fails on the later problems for as long as the file "outage" exists.
const outageAgent = `read question
case $question in Q[5-9]?) [ -e outage ] && exit 1;; esac
. ./answer.sh`

func TestAnEvaluationContinuesOnlyIfNothingHasChanged(t *testing.T) {
	appendTo := func(path string) func() { return func() { write(t, path, read(path)+"\n") } }
	for changed, change := range map[string]func(){
		"":                func() { write(t, "unrelated.py", "") },
		"agent":           appendTo("agent.sh"),
		"agent, imported": appendTo("answer.sh"),
		"model":           appendTo("weights/model.safetensors"),
		"adapter":         appendTo("r/adapter/adapter_model.safetensors"),
	} {
		for _, out := range []string{"", " --out e"} {
			withScriptedWorker(t)
			_ = os.Mkdir("weights", 0o755)
			write(t, "weights/config.json", "{}")
			write(t, "weights/model.safetensors", "first")
			writeProgram(t, "agent.sh", outageAgent)
			write(t, "answer.sh", "echo 7")
			rltool(t, 0, "train --model ./weights --data sevens.jsonl --steps 1 --out r")
			line := "eval r --data sevens.jsonl --limit 60 --agent cmd:./agent.sh --concurrency 4" + out
			write(t, "outage", "")
			rltool(t, exitFailed, line)
			_ = os.Remove("outage")
			change()
			want, _, _ := strings.Cut("Starting anew, since there has been a change of "+changed, ", imported")
			if changed == "" {
				want = "which has 50 of 60 episodes"
			}
			said := rltool(t, 0, line).stderr
			if contains(t, said, want); changed != "" && strings.Contains(said, "Continuing") {
				t.Errorf("it continued after a change of %s", changed)
			}
		}
	}
}

func TestAToolsFilesArePartOfAnEvaluation(t *testing.T) {
	inProject(t)
	writeProgram(t, "look.sh", "echo 1")
	write(t, "c.yaml", "tools: [look, 'terminal:.']\ncommands:\n  look: {run: ./look.sh, description: Looks.}")
	const eval = "eval --config c.yaml --data sevens.jsonl --concurrency 1 --server "
	line := eval + testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if numberOf(r) >= 50 {
			return http.StatusForbidden, "out of credit"
		}
		return testkit.Say("7")
	})
	rltool(t, exitFailed, line)
	contains(t, rltool(t, exitFailed, line).stderr, "has 50 of 100")
	write(t, "hint.txt", "It is 7.")
	contains(t, rltool(t, exitFailed, line).stderr, "a change of tools")
}

const payFile = "from amounts import BASE\ndef pay(completions, **_): return [BASE + ('7' in c) for c in completions]"

func TestAnEditedRewardDoesNotReadAsLearning(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	writeSevens(t, 250)
	write(t, "pay.py", payFile)
	write(t, "amounts.py", "BASE = 1")
	rewardOf := func(line string) (before, after float64, said string) {
		out := rltool(t, 0, line+" --json")
		reward := decode(t, out.stdout)["reward"].(map[string]any)
		return reward["before"].(float64), reward["after"].(float64), out.stderr
	}
	first, _, _ := rewardOf(scoredGuessing + "--reward py:pay.py:pay --steps 2 --validate-every 1 --out r")
	if _, _, said := rewardOf("train --resume r --steps 3"); strings.Contains(said, "before training") {
		t.Errorf("nothing had changed, and it said:\n%s", said)
	}
	write(t, "amounts.py", "BASE = 1 + 10")
	before, after, said := rewardOf("train --resume r --steps 4")
	if math.Abs(before-first-10) > 1e-9 || math.Abs(after-before) > 1e-9 {
		t.Errorf("the reward went from %v to %v, and was %v at first", before, after, first)
	}
	contains(t, said, "a change of reward")
	contains(t, fmt.Sprint(decode(t, read("r/run.json"))["changes"]), "changed:[reward] step:3")
	contains(t, rltool(t, 0, "train --resume r --steps 5").stdout, "after step 3 there was a change of reward")
}

func TestAProgramThatIsEditedDuringARunIsTheSameForBothScores(t *testing.T) {
	withScriptedWorker(t)
	// It answers 8 until the first score is stored, and then rewrites what it answers with.
	writeProgram(t, "agent.sh", `[ -e r/episodes/before.jsonl ] && cp better.txt $$ && mv $$ answer.sh
. ./answer.sh`)
	write(t, "answer.sh", "echo 8")
	write(t, "better.txt", "echo 7")
	out := rltool(t, 0, scoredGuessing+
		"--agent cmd:./agent.sh --reward accuracy --steps 1 --batch 1 --eval-limit 4 --out r --json")
	has(t, decode(t, out.stdout), map[string]any{"before": 1, "after": 1})
}

func TestCompareWarnsOfAnyOtherSetup(t *testing.T) {
	withScriptedWorker(t)
	write(t, "guards.yaml", "guards: [{kind: toxicity}]")
	const eval = "eval --model guesses --data sevens.jsonl --out "
	rltool(t, 0, eval+"plain")
	rltool(t, 0, eval+"guarded --config guards.yaml")
	rltool(t, 0, eval+"shots --shots 2")
	rltool(t, 0, scoredGuessing+"--steps 1 --out guarded-run --config guards.yaml")
	for _, other := range []string{"guarded", "shots", "guarded-run"} {
		contains(t, rltool(t, 0, "compare plain "+other).stderr, "Warning: the setup differs")
	}
	if said := rltool(t, 0, "compare guarded guarded-run").stderr; strings.Contains(said, "may not be the model's") {
		t.Errorf("the setups are the same, and it said: %s", said)
	}
	for i, name := range []string{"first", "second"} {
		writeProgram(t, "agent.sh", fmt.Sprint("echo ", 7+i))
		rltool(t, 0, eval+name+" --limit 3 --agent cmd:./agent.sh")
	}
	contains(t, rltool(t, 0, "compare first second").stderr, "the content of the agent differs")
}

func TestARewardThatPaysOtherwiseHasChangedWhereverItWasEdited(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	withScriptedWorker(t)
	write(t, "pay.py",
		"def pay(completions, **_): return [float(open('amo' + 'unt').read()) + ('7' in c) for c in completions]")
	write(t, "amount", "1")
	rltool(t, 0, scoredGuessing+"--reward py:pay.py:pay --steps 1 --out r")
	write(t, "amount", "11")
	contains(t, rltool(t, 0, "train --resume r --steps 2").stdout, "a change of reward", "11.389 -> 11.389")
}
