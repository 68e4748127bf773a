package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/testkit"
)

// sevensWorld pays each of two replies that says 7. It draws from the global generator, and ignores its seed.
const sevensWorld = `
import os, random, subprocess, time

class Sevens:
    def reset(self, **row):
        self.said = []
        return f"Say it twice. {random.random()}"

    def step(self, reply):
        self.said.append(reply)
        return "Again.", 0.5 * reply.endswith("7"), len(self.said) == 2

class Unseeded(Sevens):
    def reset(self):
        super().reset()
        return os.urandom(8).hex()

class Stalls(Sevens):
    def step(self, reply):
        if os.path.exists("stall") and os.path.exists("r/metrics.jsonl") and os.path.getsize("r/metrics.jsonl"):
            subprocess.Popen(["sleep", "600"])
            os.rename("stall", "stalled")
            time.sleep(600)
        return super().step(reply)

class Unpaid:
    def reset(self): return "Go."

class Broken:
    def reset(self): raise RuntimeError("no database")

class Raises(Sevens):
    def step(self, reply): raise ValueError(reply)

class Settles(Sevens):
    def get_reward(self):
        self.settled = 3
        return 0

def settled(environments, **_):
    return [e.settled for e in environments]

def sevens(completions, **_):
    return [float(c[-1]["content"].endswith("7")) for c in completions]

def said(environments, **_):
    return [len(e.said) for e in environments]
`

func withWorlds(t *testing.T) {
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.NeedPython(t))
	t.Setenv("VIRTUAL_ENV", "")
	t.Setenv("CONDA_PREFIX", "")
	withScriptedWorker(t)
	write(t, "world.py", sevensWorld)
}

func openingsIn(t *testing.T, path string) (openings []string) {
	for _, record := range testkit.ReadLines[run.Record](t, path) {
		openings = append(openings, record.World.Opening)
	}
	return openings
}

const trainInWorld = "train --model learns --steps 2 --batch 2 --eval-limit 20 --no-validate --env py:world.py:"

func TestAnEnvironmentNeedsNoDataAndItsRunKeepsIt(t *testing.T) {
	withWorlds(t)
	result := decode(t, rltool(t, 0, trainInWorld+"Sevens --out runs/r --json").stdout)
	has(t, result, map[string]any{"metric": "reward", "after": 1, "data": "seeds"})
	dir := run.Dir("runs/r")
	heldOut := fmt.Sprint(openingsIn(t, dir.Episodes(run.Before)))
	trained := openingsIn(t, dir.StepFiles()[0])
	if heldOut != fmt.Sprint(openingsIn(t, dir.Episodes(run.After))) || strings.Contains(heldOut, trained[0]) ||
		trained[0] != trained[3] || trained[0] == trained[4] {
		t.Errorf("it held out %s, and trained on %s", heldOut, trained)
	}

	project := testkit.Must(os.Getwd())
	moved := filepath.Join(t.TempDir(), "moved")
	_ = os.CopyFS(moved, os.DirFS(project))
	_ = os.Remove("world.py")
	t.Chdir(filepath.Dir(moved))
	scored := rltool(t, 0, "eval moved/runs/r --eval-limit 20 --out e --json --metric py:moved/world.py:said")
	has(t, decode(t, scored.stdout), map[string]any{"score": 2, "reward": 1})
	compared := rltool(t, 0, "compare moved/runs/r e --json --metric reward")
	has(t, decode(t, compared.stdout), map[string]any{"n": 20})
	if strings.Contains(compared.stdout+compared.stderr, "differ,") {
		t.Error(compared)
	}
	contains(t, rltool(t, 0, "ask Hello --run moved/runs/r --json").stdout, "HelloSay it twice", "Again.")
	contains(t, rltool(t, 0, "rescore moved/runs/r --reward env=2").stdout, "changes in 0 of 4")
	contains(t, rltool(t, 1, "rescore moved/runs/r --reward py:moved/world.py:said").stderr, "no instance")
	contains(t, rltool(t, 2, "compare moved/runs/r --metric py:moved/world.py:said").stderr, "no instance")
	rltool(t, 0, "ui moved/runs/r --out report.html")
	if strings.Contains(read("report.html"), "world.py") {
		t.Error("the report names the environment's file")
	}

	write(t, "moved/world.py", sevensWorld+"# changed")
	rltool(t, 0, "eval moved/runs/r --eval-limit 20 --out changed")
	contains(t, fmt.Sprint(rltool(t, 0, "compare e changed --reward env")), "environment differs")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	contains(t, rltool(t, 2, "eval moved/runs/r").stderr, "world.py:Sevens", "--trust-run")
}

func TestAFunctionGetsTheInstancesInTrainingAndInHeldOutScores(t *testing.T) {
	withWorlds(t)
	rltool(t, 0, trainInWorld+"Sevens --out r --reward env,py:world.py:said=0.1")
	for _, path := range append(run.Dir("r").StepFiles(), run.Dir("r").Episodes(run.After)) {
		for _, record := range testkit.ReadLines[run.Record](t, path) {
			if record.Parts["said"] != 2 || record.Parts["env"] != record.Return() {
				t.Errorf("%s has %v", path, record.Parts)
			}
		}
	}
}

func TestAFunctionMayReadWhatGetRewardHasLeft(t *testing.T) {
	withWorlds(t)
	scored := rltool(t, 0, "eval --model guesses --eval-limit 2 --json --env py:world.py:Settles "+
		"--metric py:world.py:settled")
	has(t, decode(t, scored.stdout), map[string]any{"score": 3})
}

func TestAClassThatPaysNothingIsDistilledByItsRunsReward(t *testing.T) {
	withWorlds(t)
	rltool(t, 0, trainInWorld+"Unpaid --model guesses --reward py:world.py:sevens --no-eval --out r")
	rltool(t, 0, "data build --from-run r --out demos.jsonl")
	if demos := read("demos.jsonl"); !strings.Contains(demos, "#### 7") || strings.Contains(demos, "#### 8") {
		t.Error(demos)
	}
}

func TestEvalCountsTheEpisodesThatDidNotEndWell(t *testing.T) {
	withWorlds(t)
	const eval = "eval --model guesses --eval-limit 2 --max-turns 1 "
	contains(t, rltool(t, 0, eval+"--env py:world.py:Raises").stdout,
		"2 of 2 ran out of turns", "2 of 2 ended in an error")
	if out := rltool(t, 0, eval+"--env py:world.py:Sevens --max-turns 2").stdout; strings.Contains(out, "2 of 2") {
		t.Error(out)
	}
}

// twoTurns is an agent program. With an argument it pays each reply that says 7.
const twoTurns = `
import json, os, sys, urllib.request

def post(path, body):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))

messages = []
for _ in range(2):
    messages.append({"role": "user", "content": "Go."})
    reply = post("/chat/completions", {"model": "policy", "messages": messages})["choices"][0]["message"]["content"]
    messages.append({"role": "assistant", "content": reply})
    if sys.argv[1:]:
        post("/reward", {"reward": 0.5 * reply.endswith("7")})
print(reply)
`

func TestOneEpisodeThatAProgramCouldNotJudgeIsWorthAWarning(t *testing.T) {
	withWorlds(t)
	write(t, "agent.py", twoTurns)
	scored := rltool(t, 0, "eval --model guesses --data sevens.jsonl --eval-limit 1 --max-turns 1",
		"--agent", "cmd:"+os.Getenv("SCRIPTED_REAL_PYTHON")+" agent.py")
	contains(t, scored.stderr, "no reward from the program", "raise --max-turns")
}

func TestAnEnvironmentThatWouldMisleadIsRefusedOrNoticed(t *testing.T) {
	withWorlds(t)
	write(t, "lacking.py", "import absent_package")
	for line, wanted := range map[string]string{
		trainInWorld + "Broken":                  "no database",
		trainInWorld + "Unpaid":                  "neither get_reward",
		trainInWorld + "Absent":                  "choose from: Sevens",
		trainInWorld + "Sevens --agent vote":     "cannot act",
		trainInWorld + "Sevens --agent cmd:cat":  "cannot act",
		trainInWorld + "Sevens --algo sft,grpo":  "demonstrations",
		trainInWorld + "Sevens --reward f1":      "no gold",
		"train --env py:lacking.py:World":        "activate",
		"train --env shop":                       "py:FILE:CLASS",
		"train --data sevens.jsonl --reward env": "--env",
		"eval --data sevens.jsonl --metric env":  "--env",
		"data build --env py:world.py:Sevens":    "--model",
	} {
		contains(t, rltool(t, 2, line).stderr, wanted)
	}
	contains(t, rltool(t, 0, trainInWorld+"Unseeded").stderr, "different observations")
	contains(t, rltool(t, 0, trainInWorld+"Sevens --max-turns 1").stderr, "run out of turns")
	contains(t, rltool(t, 0, "doctor --model learns --eval-limit 4 --env py:world.py:Sevens").stdout, "reward")
}

var (
	shopRequest = regexp.MustCompile(`This is (\w+)\. .*(?:my|the) (\w+)`)
	newQuantity = regexp.MustCompile(`\d`)
)

// shopkeeper serves a model that does as the shop's customers ask.
func shopkeeper(t *testing.T) string {
	return testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		asked := r.Messages[1].Content
		request := shopRequest.FindStringSubmatch(asked)
		name, arguments := "list_orders", fmt.Sprintf(`{"customer": %q}`, request[1])
		if order := regexp.MustCompile(request[2] + ` has order_id (\d+)`).FindStringSubmatch(r.Last()); order != nil {
			name, arguments = "cancel_order", `{"order_id": `+order[1]+`}`
			if quantity := newQuantity.FindString(asked); quantity != "" {
				name, arguments = "set_quantity", `{"order_id": `+order[1]+`, "quantity": `+quantity+`}`
			}
		} else if len(r.Messages) > 2 {
			return testkit.Say("Done.")
		}
		return http.StatusOK, fmt.Sprintf(`{"choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": `+
			`[{"id": "1", "type": "function", "function": {"name": %q, "arguments": %q}}]}}]}`, name, arguments)
	})
}

func TestTheShopIsJudgedByItsDatabaseAndItsBestEpisodesTeachSFT(t *testing.T) {
	withWorlds(t)
	_ = os.CopyFS(".", os.DirFS(inExamples("shop")))
	teacher := " --config run.yaml --gen 1 --model scripted --server " + shopkeeper(t)
	has(t, decode(t, rltool(t, 0, "eval --eval-limit 12 --json"+teacher).stdout), map[string]any{"score": 1, "n": 12})
	guarded := rltool(t, 0, "eval --eval-limit 4 --json --context-budget 900"+teacher,
		"--guards", "[{kind: rule, tools: [cancel_order, set_quantity]}]")
	has(t, decode(t, guarded.stdout), map[string]any{"score": 0})
	contains(t, rltool(t, 2, "eval"+teacher, "--guards", "[{kind: rule, tools: [refund]}]").stderr, "cancel_order")

	rltool(t, 0, "data build --limit 12 --out demos.jsonl"+teacher)
	record := filepath.Join(t.TempDir(), "record")
	t.Setenv("SCRIPTED_RECORD", record)
	rltool(t, 0, "train --config run.yaml --model guesses --algo sft --steps 1 --eval-limit 2 --out r "+
		"--data demos.jsonl --eval-data seeds")
	taught := testkit.ReadLines[run.Record](t, run.Dir("r").StepFiles()[0])[0]
	if question := taught.Turns[0].Input[1].Content; strings.Count(question, "This is") != 1 || len(taught.Turns) != 3 {
		t.Errorf("it was taught %+v", taught)
	}
	contains(t, read(record), `"description":"Cancel an order."`, `"return":{"type":"string"}`)
}

func TestDemonstrationsComeBeforeRLInTheSameWorlds(t *testing.T) {
	withWorlds(t)
	var rows strings.Builder
	for seed := range 30 {
		say := dataset.Message{Role: "assistant", Content: "#### 7"}
		replies := []dataset.Message{say, {Role: "user", Content: "Again."}, say}
		_ = json.NewEncoder(&rows).Encode(map[string]any{"seed": seed, "completion": replies})
	}
	write(t, "demos.jsonl", rows.String())
	rltool(t, 0, trainInWorld+"Sevens --model guesses --algo sft,grpo --sft-steps 1 --data demos.jsonl --out r")
	steps := run.Dir("r").StepFiles()
	taught, sampled := testkit.ReadLines[run.Record](t, steps[0])[0], testkit.ReadLines[run.Record](t, steps[1])[0]
	if len(taught.Turns) != 2 || !strings.HasPrefix(taught.Turns[0].Input[0].Content, "Say it twice.") ||
		sampled.World == nil {
		t.Errorf("it was taught %+v, and sampled %+v", taught, sampled)
	}
}

func TestARunWithoutAnEnvironmentDoesNotBringItsDataIntoOne(t *testing.T) {
	withWorlds(t)
	// DAPO changes the default reward, and the prompt is the one that a run on GSM8K is given.
	rltool(t, 0, "train --model learns --data sevens.jsonl --algo dapo --steps 1 --out plain",
		"--system", config.StepByStep)
	scored := rltool(t, 0, "eval plain --eval-limit 2 --json --env py:world.py:Sevens")
	has(t, decode(t, scored.stdout), map[string]any{"data": "seeds", "score": 1})
	has(t, decode(t, rltool(t, 0, trainInWorld+"Sevens --init plain --out r --json").stdout),
		map[string]any{"data": "seeds", "before": 1})
	if strings.Contains(read("r/run.json"), "step by step") {
		t.Error("the environment has GSM8K's prompt")
	}
	back := rltool(t, 0, "eval r --data sevens.jsonl --limit 2 --json --env=")
	has(t, decode(t, back.stdout), map[string]any{"metric": "accuracy", "mean_tool_calls": 0})
	rltool(t, 0, "data build --from-run r --out demos.jsonl")
	contains(t, read("demos.jsonl"), `"seed":`, "Say it twice.", "Again.")
}

func TestOnlyTheRunsOfASweepShareTheUntrainedEpisodesOfAnEnvironment(t *testing.T) {
	withWorlds(t)
	t.Setenv(run.BaselinesVariable, t.TempDir())
	reuses := func() bool {
		return strings.Contains(rltool(t, 0, trainInWorld+"Sevens --steps 1 --eval-limit 2").stderr, "are reused")
	}
	first, second := reuses(), reuses()
	t.Setenv(session.SweepVariable, "one")
	if third, fourth := reuses(), reuses(); first || second || third || !fourth {
		t.Errorf("the runs reused them: %v", []bool{first, second, third, fourth})
	}
}

func TestUnderADiscountEachTurnIsTrainedOnWhatFollowsIt(t *testing.T) {
	withWorlds(t)
	write(t, "agent.py", twoTurns)
	const train = "train --model guesses --discount 0.5 --steps 1 --gen 2 --no-eval "
	rltool(t, 0, train+"--batch 16 --env py:world.py:Sevens --reward env=2 --out world")
	checkCreditByTurn(t, "world")
	rltool(t, 0, train+"--batch 4 --data sevens.jsonl --reward agent=2 --out program",
		"--agent", "cmd:"+os.Getenv("SCRIPTED_REAL_PYTHON")+" agent.py pays")
	checkCreditByTurn(t, "program")
	contains(t, rltool(t, 2, "train --env py:world.py:Sevens --algo dpo --discount 0.9").stderr, "whole episodes")
}

// checkCreditByTurn is for one step on pairs of episodes of two turns, at a weight of 2 and a discount of 0.5.
func checkCreditByTurn(t *testing.T, dir string) {
	t.Helper()
	records := testkit.ReadLines[run.Record](t, run.Dir(dir).StepFiles()[0])
	sent := map[float64]bool{}
	for _, row := range lastUpdates(t, dir)[0].Rows {
		for _, advantage := range row.Advantages {
			sent[advantage] = true
		}
	}
	teaching := 0
	for pair := range slices.Chunk(records, 2) {
		// By hand: in a group of two an advantage is half of the lead, and the weight of 2 doubles it again.
		lead := func(turn int) float64 { return pair[0].Turns[turn].Reward - pair[1].Turns[turn].Reward }
		want := []float64{lead(0) + 0.5*lead(1), lead(1)}
		if !slices.Equal(pair[0].TurnAdvantages, want) || !sent[want[0]] || !sent[want[1]] {
			t.Errorf("the turns have the advantages %v, want %v among %v", pair[0].TurnAdvantages, want, sent)
		}
		if want[0] != want[1] {
			teaching++
		}
	}
	if teaching == 0 {
		t.Error("no episode's turns differ")
	}
}
