package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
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
	has(t, decode(t, out.stdout),
		map[string]any{"n": 98, "correct": 90, "errors": 2, "accuracy": 90. / 98, "model": "scripted"})
	contains(t, out.stderr, "2 episodes failed", "not this one")
	if stored := testkit.ReadLines[any](t, "scores/episodes.jsonl"); len(stored) != 100 {
		t.Errorf("stored %d episodes", len(stored))
	}
	said := rltool(t, exitFailed, "eval --data sevens.jsonl --limit 10 --server "+url).stderr
	contains(t, said, "episodes failed", url, "HTTP 403")
}

func TestAskPrintsATraceAsPlainText(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if r.Last() == "Times?" {
			const call = `<tool_call>{"name": "calculator", "arguments": {"expression": "48213*977"}}</tool_call>`
			return testkit.Say(call)
		}
		return testkit.Say("\x1b[2J" + r.Last())
	})
	line := "ask Times? --tools calculator --server " + url
	out := rltool(t, 0, line)
	if contains(t, out.stdout, "call       calculator", "tool       47104101"); strings.Contains(out.stdout, "\x1b") {
		t.Error("a control character reached the terminal")
	}
	result := decode(t, rltool(t, 0, line+" --json").stdout)
	has(t, result, map[string]any{"answer": "\x1b[2J47104101", "turns": 2, "tool_calls": 1})
}

// numberOf returns the number of a problem of sevens.jsonl.
func numberOf(r testkit.ChatRequest) (n int) {
	for _, message := range r.Messages {
		_, _ = fmt.Sscanf(message.Content, "Q%d", &n)
	}
	return n
}

func TestSeveralSetsGiveOneTableAndAScoreByDifficulty(t *testing.T) {
	inProject(t)
	write(t, "worked.jsonl", `{"question": "Q1", "answer": "3+4=7\n#### 7"}`+"\n"+
		`{"question": "Q2", "answer": "1+1=2\n2+2=4\n#### 4"}`)
	line := "eval --server " + testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		return testkit.Say([]string{"3 + 4 = 7, so it is 7", `\boxed{7}`}[numberOf(r)%2])
	})
	said := rltool(t, 0, line+" --data worked.jsonl").stdout
	contains(t, said, "1: 100% of 1, 2: 0% of 1", "1 correct, 1 wrong otherwise")
	line += " --data sevens.jsonl --data worked.jsonl"
	said = rltool(t, 0, line).stdout
	contains(t, said, "sevens.jsonl   100   100.0%    96.3% to 100.0%   50.0%", "worked.jsonl   2     50.0%")
	result := decode(t, rltool(t, 0, line+" --json").stdout)
	has(t, result, map[string]any{"n": 102, "format_rate": 0.5, "mean_tokens": 5, "mean_steps": 0.5})
}

func TestGenGivesPassAtKAndAVote(t *testing.T) {
	inProject(t)
	var calls atomic.Int32
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		contains(t, r.Body, `"temperature":1`)
		return testkit.Say(string("77897888"[(calls.Add(1)-1)%8]))
	})
	// Two of four are right and win the vote, then one of four that loses it. pass@2 is the mean of 5/6 and 1/2.
	out := rltool(t, 0, "eval --data sevens.jsonl --limit 2 --gen 4 --concurrency 1 --server "+url)
	contains(t, out.stdout, "pass@1 37.5%, pass@2 66.7%, pass@4 100.0%; majority vote 50.0%")
}

func TestAnEvaluationThatStoppedGoesOnWhereItWas(t *testing.T) {
	inProject(t)
	var down atomic.Bool
	var answered atomic.Int32
	down.Store(true)
	const eval = "eval --data sevens.jsonl --concurrency 1 --out e --json --server "
	line := eval + testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if down.Load() && numberOf(r) >= 60 {
			return http.StatusForbidden, "out of credit"
		}
		answered.Add(1)
		return testkit.Say("7")
	})
	contains(t, rltool(t, exitFailed, line).stderr, "The same command continues")
	write(t, "e/episodes.jsonl", read("e/episodes.jsonl")+`{"task": 99, "torn`)
	contains(t, rltool(t, exitUsage, line+" --max-tokens 9").stderr, "another max-tokens")
	down.Store(false)
	out := rltool(t, 0, line)
	contains(t, out.stderr, "has 60 of 100")
	if has(t, decode(t, out.stdout), map[string]any{"n": 100, "errors": 0}); answered.Load() != 100 {
		t.Errorf("%d problems were answered", answered.Load())
	}
	contains(t, rltool(t, exitUsage, line).stderr, "nothing is overwritten")
}

func TestAKeyIsSentAndNeverStoredOrShown(t *testing.T) {
	inProject(t)
	const key = "sk-very-secret"
	t.Setenv("SERVER_KEY", key)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "wrong key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	out := rltool(t, exitFailed, "eval --data sevens.jsonl --model m --out e --key-env SERVER_KEY --server "+server.URL)
	all := fmt.Sprint(out, filesOf(t, "e"))
	if strings.Contains(all, key) || !strings.Contains(read("e/episodes.jsonl"), "Bearer [the key]") {
		t.Errorf("got %s", all)
	}
	out = rltool(t, exitUsage, "eval --data sevens.jsonl --server http://me:"+key+"@127.0.0.1:1")
	if strings.Contains(out.stderr, key) {
		t.Error(out.stderr)
	}
}

func TestTenThousandEpisodesSurviveAServerThatFailsAFifthOfItsCalls(t *testing.T) {
	inProject(t)
	var rows strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&rows, `{"question": "Q%d", "answer": "%[1]d"}`+"\n", i)
	}
	write(t, "many.jsonl", rows.String())
	var tries [10_000]atomic.Uint64
	var calls, faults atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request testkit.ChatRequest
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			return
		}
		n := numberOf(request)
		_, body := testkit.Say(fmt.Sprint("#### ", n))
		fault := rand.New(rand.NewPCG(uint64(n), tries[n].Add(1))).IntN(40)
		if calls.Add(1); fault < 8 {
			faults.Add(1)
		}
		switch fault {
		case 0:
			w.Header().Set("Retry-After", "0.05")
			w.WriteHeader(http.StatusTooManyRequests)
		case 1, 2:
			w.WriteHeader([]int{http.StatusInternalServerError, http.StatusBadGateway}[fault-1])
			body = "<html>Bad gateway</html>"
		case 3:
			panic(http.ErrAbortHandler)
		case 4:
			body = body[:len(body)/2]
		case 5:
			body = `{"choices": []}`
		case 6:
			body = `{"choices": [{"finish_reason": "abort", "message": {"content": "#### -1"}}]}`
		case 7:
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	const eval = "eval --data many.jsonl --model m --concurrency 256 --timeout 1s --out e --json --server "
	out := rltool(t, 0, eval+server.URL)
	has(t, decode(t, out.stdout), map[string]any{"n": 10_000, "correct": 10_000, "errors": 0})
	stored := testkit.ReadLines[struct{ Answer string }](t, "e/episodes.jsonl")
	for i, episode := range stored {
		if episode.Answer != fmt.Sprint(i) {
			t.Fatalf("episode %d has the answer %s", i, episode.Answer)
		}
	}
	if len(stored) != 10_000 || faults.Load()*100 < calls.Load()*18 {
		t.Errorf("stored %d episodes; %d of %d calls failed", len(stored), faults.Load(), calls.Load())
	}
}

func TestAServerThatTrimsThePromptIsNoticed(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		const call = `<tool_call>{"name": "calculator", "arguments": {"expression": "3+4"}}</tool_call>`
		status, body := testkit.Say([]string{call, "7"}[len(r.Messages)/3])
		return status, strings.Replace(body, `"usage": {`, `"usage": {"prompt_tokens": 2048, `, 1)
	})
	contains(t, rltool(t, 0, "eval --data sevens.jsonl --tools calculator --server "+url).stderr, "stopped growing")
}

func TestAContinuedEvaluationKeepsToItsServerAndCountsFailuresOfTheWhole(t *testing.T) {
	inProject(t)
	var mended atomic.Bool
	answer := func(r testkit.ChatRequest) (int, string) {
		if strings.HasPrefix(r.Last(), "Q9") && len(r.Last()) == 3 ||
			strings.HasPrefix(r.Last(), "Q8") && !mended.Load() {
			return 400, "no"
		}
		return testkit.Say("7")
	}
	const eval = "eval --data sevens.jsonl --concurrency 1 --json --out scores --server "
	url := testkit.ChatServer(t, answer)
	rltool(t, exitFailed, eval+url)
	mended.Store(true)
	contains(t, rltool(t, exitUsage, eval+testkit.ChatServer(t, answer)).stderr, "another server")
	has(t, decode(t, rltool(t, 0, eval+url).stdout), map[string]any{"n": 90, "errors": 10})
}

func TestJSONHoldsNoTerminalControl(t *testing.T) {
	var out strings.Builder
	if _ = printJSON(&out, "é\u009b\x7f\u202e"); out.String() != `"é\u009b\u007f\u202e"`+"\n" {
		t.Errorf("got %q", &out)
	}
}
