package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func writePrefilled(t *testing.T) {
	var rows strings.Builder
	for i := range 20 {
		fmt.Fprintf(&rows, `{"prompt": [{"role": "user", "content": "Q%d"}, `+
			`{"role": "assistant", "content": "So:"}], "answer": "7"}`+"\n", i)
	}
	write(t, "begun.jsonl", rows.String())
}

func TestAChatServerIsAskedToContinueAPrefill(t *testing.T) {
	inProject(t)
	writePrefilled(t)
	for i, reply := range []string{" 7", "So: 7"} { // some servers repeat it
		url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			if r.Last() != "So:" || !strings.Contains(r.Body, `"continue_final_message":true`) {
				return testkit.Say("8")
			}
			return testkit.Say(reply)
		})
		for _, agent := range []string{"direct", "tool", "cot"} {
			out := fmt.Sprint(agent, i)
			line := "eval --data begun.jsonl --json --server " + url
			printed := rltool(t, 0, line, "--agent", agent, "--out", out).stdout
			result := decode(t, printed)
			has(t, result, map[string]any{"accuracy": 1})
			contains(t, read(out+"/episodes.jsonl"), `"output":"So: 7"`)
		}
		said := rltool(t, exitFailed, "eval --data begun.jsonl --agent plan --server "+url).stderr
		contains(t, said, "without a prefill")
	}
}

func TestAPrefillIsInThePromptAndIsNotTrained(t *testing.T) {
	withScriptedWorker(t)
	writePrefilled(t)
	rltool(t, 0, "train --model guesses --data begun.jsonl --steps 1 --out r")
	contains(t, read("r/episodes/step-000001.jsonl"), `"output":"So:#### 7"`)
	for _, row := range lastUpdates(t, "r")[0].Rows {
		reply := slices.Index(row.Trained, true)
		prompt := row.Tokens[:reply]
		if !slices.Equal(prompt[reply-3:], []int{'S', 'o', ':'}) || len(row.Tokens) != reply+2 {
			t.Errorf("got %+v", row)
		}
	}
}

func TestSFTSkipsATurnOfWeightZero(t *testing.T) {
	withScriptedWorker(t)
	write(t, "weighed.jsonl", `{"messages": [{"role": "user", "content": "Q"}, `+
		`{"role": "assistant", "content": "bad", "weight": 0}, `+
		`{"role": "user", "content": "R"}, {"role": "assistant", "content": "good"}]}`)
	rltool(t, 0, "train --model guesses --algo sft --data weighed.jsonl --no-eval --steps 1 --batch 1 --out r")
	row := lastUpdates(t, "r")[0].Rows[0]
	var taught []rune
	for i, id := range row.Tokens {
		if row.Trained[i] {
			taught = append(taught, rune(id))
		}
	}
	if string(taught) != "good\x01" || len(row.Tokens) != len("Qbad\x01Rgood\x01") {
		t.Errorf("it taught %q of %v", string(taught), row.Tokens)
	}
}
