package main

import (
	"strings"
	"testing"
)

func TestGradeTakesAQuestionAndAcceptedAnswers(t *testing.T) {
	inProject(t)
	write(t, "a.jsonl", `{"output": "She spends $84 over 28 days.", "gold": 28}
{"output": "She spends $84 over 28 days.", "gold": 28, "question": "At $3 a day, how many days does $84 last?"}
{"output": "Answer: Mumbai", "gold": ["Bombay", "Mumbai"], "question": null}
{"output": "Answer: Delhi", "gold": ["Bombay", 7]}`)
	lines := strings.Split(rltool(t, 0, "grade a.jsonl --json").stdout, "\n")
	for i, want := range []bool{false, true, true, false} {
		has(t, decode(t, lines[i]), map[string]any{"correct": want})
	}

	for row, field := range map[string]string{
		`{"output": "1", "gold": []}`:                     "gold",
		`{"output": "1", "gold": ["1", {}]}`:              "gold",
		`{"output": "1", "gold": "1", "question": ["?"]}`: "question",
	} {
		write(t, "b.jsonl", row)
		contains(t, rltool(t, exitUsage, "grade b.jsonl").stderr, `line 1: the field "`+field+`"`)
	}
}
