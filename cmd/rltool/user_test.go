package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

func writeCustomers(t *testing.T) {
	var rows strings.Builder
	for i := range 60 {
		fmt.Fprintf(&rows, `{"question": "Q%d", "answer": "7", "wish": "Be curt.", "context": "Be curt."}`+"\n", i)
	}
	write(t, "customers.jsonl", rows.String())
}

// withCustomer writes user.yaml, whose user gives its order's number and then leaves.
func withCustomer(t *testing.T, more string) {
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		switch {
		case !strings.Contains(r.Messages[0].Content, "Be curt."), strings.Contains(r.Body, "policy's own"):
			return testkit.Say("I was told the wrong things.")
		case strings.Contains(r.Body, "Order 1182."):
			return testkit.Say("**DONE**")
		}
		return testkit.Say("Order 1182.")
	})
	write(t, "user.yaml", "system: The policy's own.\nmodels: {user: {server: "+url+"}}\n"+more)
}

const trainWithUser = "train --model learns --data customers.jsonl --steps 2 --batch 4 --no-eval --user wish "

func TestTheDefaultUserStaysTheBaseModelAndIsNeverTrained(t *testing.T) {
	withScriptedWorker(t)
	writeCustomers(t)
	rltool(t, 0, trainWithUser+"--max-turns 3 --staleness 0 --out r")
	policySaid, userSaid := map[string]bool{}, map[string]bool{}
	tokens := 0
	records := testkit.ReadLines[run.Record](t, run.Dir("r").StepFiles()[1])
	for _, record := range records {
		if len(record.Turns) != 3 || len(record.UserTurns) != 2 || record.Output == "" ||
			strings.Contains(fmt.Sprint(record.Turns), "Be curt.") {
			t.Fatalf("got %+v", record)
		}
		for _, turn := range record.Turns {
			policySaid[turn.Reply.Content] = true
			tokens += len(turn.SampledIDs)
		}
		for _, turn := range record.UserTurns {
			userSaid[turn.Reply.Content] = true
		}
	}
	if len(policySaid) != 1 || len(userSaid) != 2 { // only a trained model always says 7
		t.Errorf("after an update the policy said %v, and the user %v", policySaid, userSaid)
	}
	has(t, metricsOf(t, "r")[1], map[string]any{"mean_tokens": tokens / len(records)})

	rltool(t, 0, "data build --model guesses --data customers.jsonl --user wish --max-turns 2 --out talks.jsonl")
	rltool(t, 0, trainWithUser+"--data talks.jsonl --algo sft,grpo --sft-steps 1 --out taught")

	if out := rltool(t, 0, "ask Q --run r").stdout; strings.Contains(out, "sim. user") {
		t.Errorf("the person who asks is the user, yet it printed %s", out)
	}
	contains(t, rltool(t, exitUsage, trainWithUser+"--lora-rank 0").stderr, "all weights", "models: {user:")
	contains(t, rltool(t, exitUsage, trainWithUser+"--user wsh").stderr, `no text in a column "wsh"`)
	contains(t, rltool(t, exitUsage, trainWithUser+"--user answer").stderr, "holds the answer")
	contains(t, rltool(t, exitUsage, trainWithUser+"--user question").stderr, "is also the question")
	contains(t, rltool(t, exitUsage, trainWithUser+"--agent vote").stderr, "cannot hold a conversation")
	contains(t, rltool(t, exitUsage, "eval --data customers.jsonl --user wish --server "+calling(t, "f", "{}")).stderr,
		"models: {user:")
}

func TestAskShowsAConversationInAnEnvironmentTurnByTurn(t *testing.T) {
	withWorlds(t)
	withCustomer(t, "")
	const ask = "ask Q --model never-right --config user.yaml --user wish"
	const row = `--row={"wish": "Be curt."}`
	contains(t, rltool(t, 0, ask, row).stdout,
		"user       Q\nassistant  #### 8\nsim. user  Order 1182.\nassistant  #### 8\nsim. user  **DONE**\n")

	write(t, "shop.py", `
class Tools:
    def reset(self, **row): pass
    def get_reward(self): return 2

class Steps(Tools):
    def step(self, reply): return "The till rings.", -0.5, False
`)
	contains(t, rltool(t, 0, ask+" --env py:shop.py:Tools", row).stdout, "**DONE**\nreward     +2\nreturn     2\n")
	contains(t, rltool(t, 0, ask+" --env py:shop.py:Steps", row).stdout,
		"Order 1182.\nenv        The till rings.", "reward     -0.5\nassistant", "reward     +1.5\nreturn     1\n")
	result := decode(t, rltool(t, 0, ask+" --json --env py:shop.py:Steps", row).stdout)
	has(t, result, map[string]any{"turns": 2, "return": 1})
	contains(t, fmt.Sprint(result["steps"], result["user_turns"]), "reward:-0.5", "after:2")
	contains(t, rltool(t, exitUsage, ask).stderr, "--row")
}

func TestATeamsUserIsNeitherTrainedNorTheAnswer(t *testing.T) {
	withScriptedWorker(t)
	writeCustomers(t)
	withCustomer(t, "agent: team\n"+
		"agents: {team: {roles: [clerk, shopper], rounds: 1}, clerk: {}, shopper: {model: user}}")
	rltool(t, 0, trainWithUser+"--config user.yaml --out r")
	for _, record := range testkit.ReadLines[run.Record](t, run.Dir("r").StepFiles()[0]) {
		if len(record.Turns) != 1 || !strings.HasPrefix(record.Output, "####") ||
			record.UserTurns[0].Reply.Content != "Order 1182." {
			t.Fatalf("got %+v", record)
		}
	}
}
