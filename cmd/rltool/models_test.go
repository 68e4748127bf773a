package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
)

func anthropicServer(t *testing.T, answer func(doubles.Asked) doubles.Answer) string {
	server := httptest.NewServer(doubles.Anthropic("anthropic-secret", answer))
	t.Cleanup(server.Close)
	t.Setenv("ANTHROPIC_BASE_URL", server.URL)
	t.Setenv("ANTHROPIC_API_KEY", "anthropic-secret")
	return server.URL
}

func TestAnthropicsModelsUseTools(t *testing.T) {
	inProject(t)
	var overloaded atomic.Bool
	anthropicServer(t, func(asked doubles.Asked) doubles.Answer {
		if !overloaded.Swap(true) {
			return doubles.Answer{Status: 529}
		}
		if results := asked.Messages[len(asked.Messages)-1].ToolResults; results != nil {
			return doubles.Answer{Text: asked.System + strings.Join(results, " ")}
		}
		return doubles.Answer{Calls: []struct{ Name, Input string }{
			{asked.Tools[0], `{"expression": "1+1"}`}, {asked.Tools[0], `{"expression": "3+4"}`},
		}}
	})
	for _, model := range []string{"claude-test", "claude-fixed"} {
		out := rltool(t, 0, "ask Q --json --tools calculator --system Sums: --server anthropic --model "+model).stdout
		answer := decode(t, out)
		has(t, answer, map[string]any{"answer": "Sums:2 7", "tool_calls": 2})
		contains(t, fmt.Sprint(answer["models"]), model+":map[calls:2")
	}
	said := rltool(t, exitFailed, "ask --server anthropic --model claude-test", strings.Repeat("long ", 5000)).stderr
	contains(t, said, "prompt is too long")
	contains(t, rltool(t, exitUsage, "ask Q --server anthropic").stderr, "name one")
	contains(t, rltool(t, exitUsage, "train --server anthropic --model claude-test").stderr, "not be trained")
	t.Setenv("ANTHROPIC_API_KEY", "")
	contains(t, rltool(t, exitUsage, "ask Q --server anthropic --model claude-test").stderr, "$ANTHROPIC_API_KEY")
}

func TestANamedModelFallsBackButNeverInTraining(t *testing.T) {
	withScriptedWorker(t)
	var asked atomic.Int64
	down := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
		return http.StatusForbidden, "out of credit"
	})
	t.Setenv("SPARE_KEY", "anthropic-secret")
	write(t, "models.yaml", fmt.Sprintf(`
models:
  first: {server: %s, fallback: [spare]}
  spare: {server: %s, api: anthropic, model: claude-test, key_env: SPARE_KEY, `+
		`requests_per_minute: 60000, fallback: [first]}
`, down, anthropicServer(t, func(doubles.Asked) doubles.Answer {
		asked.Add(1)
		return doubles.Answer{Text: `7 {"scores": [7]}`}
	})))
	out := rltool(t, 0, "eval --config models.yaml --model first --data sevens.jsonl --limit 5 --out e")
	contains(t, out.stdout, "claude-test in place of first on sevens.jsonl: 100.0%", "answered by claude-test (5 calls")
	contains(t, read("e/episodes.jsonl"), `"model":"claude-test","in_place_of":"first"`)
	contains(t, rltool(t, 0, "compare e e").stderr, "e was answered by claude-test in place of first")
	said := rltool(t, 0, "data build --config models.yaml --model first --data sevens.jsonl --limit 3").stderr
	contains(t, said, "Answered by claude-test (3 calls")

	const judged = guessing + "--steps 1 --config models.yaml --reward accuracy,judge --rubric Brief --judge-model "
	before := asked.Load()
	if contains(t, rltool(t, exitUsage, judged+"first").stderr, "out of credit"); asked.Load() != before {
		t.Error("training fell back to another judge")
	}
	contains(t, rltool(t, 0, judged+"spare --out r").stdout, "The judge was claude-test")
	contains(t, rltool(t, 0, "train --resume r --steps 2").stdout, "The judge was claude-test")
	if strings.Contains(read("r/run.json"), "anthropic-secret") {
		t.Error("the key was stored")
	}
	contains(t, rltool(t, exitUsage, "train --config models.yaml --model first").stderr, "not be trained")
	for content, wanted := range map[string]string{
		"{server: x, fallback: [b]}": `fallback "b"`, "{model: m}": "needs a server",
		"{server: x, key: k}": "field key", "{server: x, api: soap}": "openai, anthropic",
	} {
		write(t, "bad.yaml", "models:\n  a: "+content)
		contains(t, rltool(t, exitUsage, "eval --config bad.yaml").stderr, wanted)
	}
}
