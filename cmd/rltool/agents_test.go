package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout/agent"
)

func example(name string) string { return inExamples("agents/" + name) }

func TestEveryPatternWorksInAskEvalAndTrain(t *testing.T) {
	withScriptedWorker(t)
	for _, name := range agent.Patterns() {
		const train = "train --model guesses --data sevens.jsonl --steps 1 --batch 4 --shots 1 --eval-limit 2 --agent "
		rltool(t, 0, train+name+" --out "+name)
		contains(t, read(name+"/episodes/step-000001.jsonl"), `"content":"7"`, `"trained":true`)
		has(t, decode(t, rltool(t, 0, "eval --json "+name).stdout), map[string]any{"n": heldOutSevens, "errors": 0})
		contains(t, rltool(t, 0, "ask Q --run "+name).stdout, "assistant  7\n", "#### ")
	}
}

func TestShotsAreNeverScoredOrTrainedOn(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 6)
	result := decode(t, rltool(t, 0, "eval --model guesses --data sevens.jsonl --shots 2 --json").stdout)
	has(t, result, map[string]any{"n": 4})
	rltool(t, 0, guessing+"--shots 2 --steps 2 --out r")
	steps := read("r/episodes/step-000001.jsonl")
	if strings.Contains(steps, `"question":"Q0"`) || !strings.Contains(steps, `"content":"Q0"`) {
		t.Errorf("trained on %.500s", steps)
	}
	contains(t, rltool(t, exitUsage, guessing+"--shots 6").stderr, "more training problems")
}

// calling is a server whose model makes one call, and then says its result.
func calling(t *testing.T, name, arguments string) string {
	return testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if r.Messages[len(r.Messages)-1].Role == "tool" {
			return testkit.Say(r.Last())
		}
		return testkit.Say(toolCall(name, arguments))
	})
}

func TestCommandsAreToolsWithCheckedArgumentsAndLimits(t *testing.T) {
	inProject(t)
	write(t, "tools.yaml", `
commands:
  echo: {run: cat, description: Echoes., parameters: {type: object, properties: {text: {type: string}}, `+
		`required: [text], patternProperties: {}, propertyNames: {pattern: '^(?!x)'}}}
  nap: {run: sleep 600, description: Sleeps.}
  flood: {run: "yes", description: Floods.}
  wipe: {run: touch wiped, description: Wipes., high_risk: true}
`)
	const ask = "ask Q --config tools.yaml --tools echo,nap,flood,wipe --tool-timeout 2s --server "
	for call, wanted := range map[[2]string]string{
		{"echo", `{"text": "$(touch pwned)"}`}: `tool       {"text": "$(touch pwned)"}`,
		{"echo", `{"text": 5}`}:                "do not fit the schema",
		{"nap", "{}"}:                          "no result within 2s",
		{"flood", "{}"}:                        "over 1 MB",
		{"wipe", "{}"}:                         "high_risk, on the tool: escalate",
	} {
		contains(t, rltool(t, 0, ask+calling(t, call[0], call[1])).stdout, wanted)
	}
	wipes := calling(t, "wipe", "{}")
	rltool(t, 0, "eval --data sevens.jsonl --limit 1 --config tools.yaml --tools wipe --server "+wipes)
	if made := testkit.Must(filepath.Glob("*ed")); made != nil {
		t.Errorf("made %v", made)
	}
	var stderr strings.Builder
	execute(t.Context(), strings.Fields(ask+wipes), strings.NewReader("y\n"), &stderr, &stderr)
	contains(t, stderr.String()+read("wiped"), "Allow it? [y/N]")
}

func TestAnMCPServersToolsAreCalledAndItsLossIsNoWrongAnswer(t *testing.T) {
	inProject(t)
	type number struct {
		N int `json:"n"`
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "doubler"}, nil)
	stateless := &mcp.StreamableHTTPOptions{Stateless: true}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, stateless)
	down := make(chan struct{})
	mcp.AddTool(tools, &mcp.Tool{Name: "double", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(
		_ context.Context, _ *mcp.CallToolRequest, in number,
	) (*mcp.CallToolResult, number, error) {
		if in.N == 0 {
			return nil, in, fmt.Errorf("not zero")
		}
		return nil, number{2 * in.N}, nil
	})
	served := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-down:
			panic(http.ErrAbortHandler)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	defer served.Close()
	ask := "ask Q --tools calculator,mcp:" + served.URL + " --server "
	for arguments, wanted := range map[string]string{
		`{"n": 21}`: `{"n":42}`, `{"n": 0}`: "Error: not zero", `{"m": 1}`: "do not fit the schema",
	} {
		contains(t, rltool(t, 0, ask+calling(t, "double", arguments)).stdout, wanted)
	}
	contains(t, rltool(t, exitFailed, ask+testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
		close(down)
		return testkit.Say(`<tool_call>{"name": "double", "arguments": {"n": 1}}</tool_call>`)
	})).stderr, "unavailable", served.URL)
	const broken = "mcp:sh -c 'echo no module named mcp >&2'"
	contains(t, rltool(t, exitFailed, "ask Q --server "+served.URL, "--tools", broken).stderr, "no module named mcp")
}

func TestGuardsAreRecordedAndTrainedOn(t *testing.T) {
	withScriptedWorker(t)
	write(t, "guards.yaml", "guards: [{kind: rule, on: [output], pattern: '8'}]")
	rltool(t, 0, guessing+"--steps 1 --out r --config guards.yaml --reward guard=1")
	rewards := map[string]bool{}
	for _, r := range testkit.ReadLines[map[string]any](t, "r/episodes/step-000001.jsonl") {
		rewards[fmt.Sprintf("%d denials: %.2f", strings.Count(fmt.Sprint(r["guards"]), "deny"), r["reward"])] = true
	}
	if !rewards["0 denials: 1.00"] || !rewards["1 denials: 0.50"] || metricsOf(t, "r")[0]["trained_tokens"] == 0.0 {
		t.Errorf("paid %v", rewards)
	}
	write(t, "typo.yaml", "guards: [{kind: rule, tools: [abacus]}]")
	contains(t, rltool(t, exitUsage, guessing+"--tools calculator --config typo.yaml").stderr, `"abacus"`)
	write(t, "private.yaml", "guards: [{kind: personal_data}]\nreward: guard=1")
	leaky := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say("Ask a@b.org") })
	out := rltool(t, 0, "ask Q --config private.yaml --server "+leaky).stdout
	if contains(t, out, "answer     Ask [EMAIL]"); strings.Contains(out, "a@b.org") {
		t.Error(out)
	}
	contains(t, rltool(t, exitUsage, guessing+"--reward guard=1").stderr, "needs guards")
}

func TestAProgramsOwnRewardTrainsWithoutGolds(t *testing.T) {
	python := testkit.NeedPython(t)
	withScriptedWorker(t)
	game := "cmd:" + python + " " + example("guessing_game.py")
	rltool(t, 0, "train --model guesses --steps 1 --batch 16 --gen 2 --no-eval --out r --data "+example("games.jsonl"),
		"--agent", game)
	step := metricsOf(t, "r")[0]
	if step["reward"].(float64) <= 0 ||
		fmt.Sprint(step["rewards"]) != fmt.Sprint(map[string]any{"agent": step["reward"]}) {
		t.Errorf("got %v", step)
	}
	contains(t, rltool(t, 0, "eval r --data "+example("games.jsonl")).stdout,
		"games.jsonl: reward 0.", "(20 episodes;", "own reward  0.")
}

// With -slow each framework's example runs too, in an environment that uv builds for it.
func TestTheExampleProgramsUseTheirTools(t *testing.T) {
	python := testkit.NeedPython(t)
	inProject(t)
	ways := [][]string{{"--agent", "cmd:" + python + " " + example("with_openai.py")}}
	if *slow {
		for _, name := range []string{"langgraph", "autogen", "agentscope", "camel"} {
			ways = append(ways, []string{"--agent", "lines:uv run " + example("with_"+name+".py")})
		}
		ways = append(ways, []string{"--tools", "mcp:uv run " + example("mcp_calculator.py")})
	}
	url := calling(t, "calculator", `{"expression":"3+4"}`)
	for i, way := range ways {
		line := fmt.Sprint("eval --data sevens.jsonl --limit 3 --json --server ", url, " --out e", i)
		has(t, decode(t, rltool(t, 0, line, way...).stdout), map[string]any{"correct": 3, "tool_use": 1})
		var first struct{ Turns []struct{ Parent int } }
		_ = json.NewDecoder(testkit.Must(os.Open(fmt.Sprint("e", i, "/episodes.jsonl")))).Decode(&first)
		if fmt.Sprint(first.Turns) != "[{-1} {0}]" {
			t.Errorf("%s: the second turn does not continue the first: %v", way, first)
		}
	}
}

func TestAllWeightsAreTrainedAtRankZero(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	result := decode(t, rltool(t, 0, "train --algo sft,grpo --sft-steps 25 --sft-lr 0.003 --steps 1 --kl 0.1 "+
		"--lora-rank 0 --model ./tiny --data sevens.jsonl --max-tokens 8 --precision fp32 --out r --json").stdout)
	if result["before"].(float64) > 0.5 || result["after"] != 1.0 ||
		metricsOf(t, "r")[25]["logprob_gap"].(float64) > 1e-3 {
		t.Errorf("got %v", result)
	}
	rltool(t, 0, "train --resume r --steps 2")
	contains(t, rltool(t, exitUsage, "export r").stderr, "--format merged")
	contains(t, runPython(t, "-c", `
from safetensors.torch import load_file
before, after = load_file("tiny/model.safetensors"), load_file("r/adapter/model.safetensors")
print("unmoved:", [name for name in before if before[name].equal(after[name])])`), "unmoved: []")
	if *slow {
		scored := decode(t, rltool(t, 0, "eval --model r/adapter --data sevens.jsonl --json").stdout)
		has(t, scored, map[string]any{"accuracy": 1})
		rltool(t, 0, "export r --format gguf --out gguf")
		rltool(t, 0, "train --init r --algo dpo --steps 2 --nproc 2 --out next")
	}
}
