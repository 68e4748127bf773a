package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestEvalOnAServerLeavesErrorsOutOfTheScore(t *testing.T) {
	inProject(t)
	t.Setenv("RLTOOL_PYTHON", "none-is-needed")
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		switch question := r.Last(); {
		case question == "Q1" || question == "Q2":
			return http.StatusForbidden, "not this one"
		case len(question) == 2:
			return testkit.Say("It is 8.")
		}
		return testkit.Say("It is 7.")
	})
	out := rltool(t, 0, "eval --data sevens.jsonl --agent direct --out scores --json --server "+url)
	has(t, decode(t, out.stdout), map[string]any{"n": 98, "correct": 90, "errors": 2, "accuracy": 90. / 98, "model": "scripted"})
	contains(t, out.stderr, "2 episodes failed", "not this one")
	if stored := testkit.ReadLines[any](t, "scores/episodes.jsonl"); len(stored) != 100 {
		t.Errorf("stored %d episodes", len(stored))
	}
	contains(t, rltool(t, exitFailed, "eval --data sevens.jsonl --limit 10 --server "+url).stderr, "episodes failed", url, "HTTP 403")
}

func TestAskPrintsATraceAsPlainText(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if r.Last() == "Times?" {
			return testkit.Say(`<tool_call>{"name": "calculator", "arguments": {"expression": "48213*977"}}</tool_call>`)
		}
		return testkit.Say("\x1b[2J" + r.Last())
	})
	line := "ask Times? --tools calculator --server " + url
	out := rltool(t, 0, line)
	if contains(t, out.stdout, "call       calculator", "tool       47104101"); strings.Contains(out.stdout, "\x1b") {
		t.Error("a control character reached the terminal")
	}
	has(t, decode(t, rltool(t, 0, line+" --json").stdout), map[string]any{"answer": "\x1b[2J47104101", "turns": 2, "tool_calls": 1})
}
