package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestNotesBecomeCheckedCallsThatReadBack(t *testing.T) {
	withScriptedWorker(t)
	write(t, "notes.jsonl", `{"question": "A", "answer": "Half is 9/2 = <<9/2=4.5>>4.5.\n`+
		`With <<2=2>>2 more, <<4.5+2=6.5>>6.5.\n#### 6.5"}
{"question": "B", "answer": "<<2*3=7>>7\n#### 7"}
{"question": "C", "answer": "It is plain.\n#### 1"}`)
	out := rltool(t, 0, "data build --data notes.jsonl --format sft --tools calculator")
	contains(t, out.stderr, "Left out 1 rows", "row-2", "1 of 2 rows call")
	contains(t, out.stdout, `{"role":"assistant","content":"Half is 9/2 =",`+
		`"tool_calls":[{"id":"call_0","type":"function",`+
		`"function":{"name":"calculator","arguments":{"expression":"9/2"}}}]},`+
		`{"role":"tool","content":"4.5","tool_call_id":"call_0"},`+
		`{"role":"assistant","content":"4.5.\nWith 2 more,"`,
		`"content":"6.5.\n#### 6.5"}],"tools":"[{`)
	for _, name := range []string{"calls.jsonl", "calls.parquet"} {
		rltool(t, 0, "data build --data notes.jsonl --tools calculator --out "+name)
		if again := rltool(t, 0, "data build --format sft --data "+name).stdout; again != out.stdout {
			t.Errorf("%s reads back as\n%s", name, again)
		}
		said := rltool(t, 0, "train --algo sft --model guesses --steps 1 --no-eval --data "+name).stderr
		contains(t, said, "tool agent")
	}
}

func TestCorrectEpisodesBecomeAnSFTSet(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, "train --model guesses --data sevens.jsonl --steps 2 --system Hi --out r")
	rltool(t, 0, "data build --from-run r --out own.jsonl")
	solved := map[string]bool{}
	for _, episode := range append(episodesOf(t, "r", 1), episodesOf(t, "r", 2)...) {
		if episode.Correct {
			solved[episode.Problem.ID] = true
		}
	}
	own := read("own.jsonl")
	if strings.Count(own, "\n") != len(solved) || strings.Count(own, `"#### 7"}],"ground_truth":"7"`) != len(solved) {
		t.Errorf("%d problems were solved, and the set is:\n%s", len(solved), own)
	}
	contains(t, read("own.jsonl"), `{"role":"system","content":"Hi"}`)

	teacher := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if !strings.Contains(r.Body, `"temperature":1`) {
			return http.StatusBadRequest, "not sampled"
		}
		return testkit.Say(map[bool]string{true: "So there are 7 left.", false: "8"}[r.Last() == "Q1"])
	})
	out := rltool(t, 0, "data build --data sevens.jsonl --limit 3 --gen 2 --server "+teacher)
	contains(t, out.stderr, "Kept 1 of 6")
	has(t, decode(t, out.stdout), map[string]any{"id": "row-2", "ground_truth": "7"})
	said := rltool(t, 1, "data build --data sevens.jsonl --limit 1 --gen 2 --server "+teacher).stderr
	contains(t, said, "none of the 2 episodes")
}
