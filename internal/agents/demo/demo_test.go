package demo

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout/server"
	"github.com/rltool/rltool/rollout/tool"
)

var calculator = testkit.Must(tool.New("calculator"))

func TestANoteMustBeTrueToItsDecimals(t *testing.T) {
	for note, want := range map[string]bool{
		"10/3=3.33": true, "2/3=.67": true, "1/4=1/4": true, "2,000*2=4,000": true, ".1+.2=0.30000000000000004": true,
		"10/3=3": false, "10/3=3.5": false, "2*3=7": false, "x+1=4": false, "2*3=": false,
	} {
		if _, got := WithCalls(t.Context(), dataset.Problem{Solution: "<<" + note + ">>"}, calculator); got != want {
			t.Errorf("<<%s>> is %v", note, got)
		}
	}
}

func TestNearlyEveryWorkedSolutionConverts(t *testing.T) {
	for _, name := range []string{"wordmath", "gsm8k"} {
		t.Run(name, func(t *testing.T) {
			if name == "gsm8k" {
				name = testkit.Data(t, "gsm8k/train.jsonl")
			}
			source := testkit.Must(dataset.Open(t.Context(), name, dataset.Options{}))
			problems, withCalls := testkit.Must(source.Problems("", dataset.Train)), 0
			for _, problem := range problems {
				if p, checked := WithCalls(t.Context(), problem, calculator); checked && p.Work != nil {
					withCalls++
				}
			}
			if t.Logf("%d of %d", withCalls, len(problems)); withCalls*100 < 97*len(problems) {
				t.Error("too few have calls")
			}
		})
	}
}

// byteModel has a token for each byte, and proposes 6*7 for the first blank and 1+1 for the others.
func byteModel(t *testing.T) server.TokenPolicy {
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Prompt   []rune
			Messages []struct{ Role, Content string }
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		var turns []map[string][]rune
		for i, m := range request.Messages {
			if m.Role == "assistant" {
				turns = append(turns, map[string][]rune{
					"prompt": []rune("<" + request.Messages[i-1].Content + ">"), "reply": []rune(m.Content + "\x01"),
				})
			}
		}
		reply := map[string]any{"turns": turns}
		if r.URL.Path == "/tokenize" {
			reply["tokens"] = []rune(request.Messages[len(request.Messages)-1].Content)
		}
		blanked := strings.Contains(string(request.Prompt), "are ___")
		expression := map[bool]string{true: "6*7 = 41", false: "1+1"}[blanked]
		reply["choices"] = []map[string]any{{"token_ids": []int{1}, "text": expression}}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	t.Cleanup(fake.Close)
	client := testkit.Must(server.New(server.Config{URL: fake.URL}))
	return server.TokenPolicy{Server: client, Renderer: client}
}

func TestToolformerKeepsOnlyACallWhoseResultHelps(t *testing.T) {
	var scored []string
	// The next tokens are likely only where a tool's result has shown them.
	score := func(_ context.Context, rows []grpo.Row) (logprobs [][]float64, _ error) {
		for _, row := range rows {
			var text []rune
			for _, id := range row.Tokens {
				text = append(text, rune(id))
			}
			next := string(text[slices.Index(row.Trained, true):])
			scored = append(scored, next)
			helped := strings.Contains(string(text), "<"+next[:2]+">")
			logprobs = append(logprobs,
				slices.Repeat([]float64{map[bool]float64{true: -0.1, false: -2}[helped]}, len(next)))
		}
		return logprobs, nil
	}
	toolformer := Toolformer{Policy: byteModel(t), Calculator: calculator, Score: score}
	problem := dataset.Problem{Question: "6 rows of 7, and 8 more?", Solution: "In 6 rows are 42 eggs, so 50."}
	p, tally, err := toolformer.Annotate(t.Context(), problem)
	if err != nil || tally != (Tally{Places: 2, Ran: 2, Kept: 1}) {
		t.Fatal(tally, err)
	}
	if want := []string{"42 eg", "50.\x01"}; !slices.Equal(slices.Compact(scored), want) {
		t.Errorf("scored %q, want %q", scored, want)
	}
	if len(p.Work) != 3 || p.Work[0].Content != "In 6 rows are" || p.Work[1].Content != "42" ||
		p.Work[2].Content != "42 eggs, so 50." {
		t.Errorf("got %+v", p.Work)
	}
}
