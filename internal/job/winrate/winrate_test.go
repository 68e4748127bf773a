package winrate

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
)

type judge func(first, second string) string

func (j judge) Sample(_ context.Context, call rollout.Call) (turn rollout.Turn, err error) {
	var replies map[string]string
	err = json.Unmarshal([]byte(call.Messages[1].Content), &replies)
	turn.Reply.Content = j(replies["reply_1"], replies["reply_2"])
	return turn, err
}

func TestOnlyAPreferenceInBothOrdersCounts(t *testing.T) {
	var pairs [][2]eval.Outcome
	for _, replies := range strings.Fields("a:bb a:bb a:bb aa:b a:a :b") {
		var pair [2]eval.Outcome
		pair[0].Output, pair[1].Output, _ = strings.Cut(replies, ":")
		pairs = append(pairs, pair)
	}
	compare := func(j judge) (Result, error) {
		return Judge{Model: j, Concurrency: 2, Progress: func(int, int) {}}.Compare(t.Context(), pairs)
	}
	longer, _ := compare(func(first, second string) string {
		return map[bool]string{true: "Winner: 2? No. **Winner:** Reply 1", false: "winner: 2"}[len(first) > len(second)]
	})
	if longer.Unanswered != 1 || longer.Wins != 4 || longer.Ties != 1 || longer.Losses != 1 || longer.Rate != 0.75 ||
		longer.CI95[0] > 0.5 || longer.PValue < 0.374 || longer.PValue > 0.376 {
		t.Errorf("%+v", longer)
	}
	biased, _ := compare(func(string, string) string { return "Winner: 1" })
	if biased.Flipped != 4 || biased.Ties != 5 || biased.Wins != 1 {
		t.Errorf("%+v", biased)
	}
	_, err := compare(func(string, string) string { return "Both are nice." })
	if err == nil || !strings.Contains(err.Error(), "named no winner") {
		t.Errorf("got %v", err)
	}
}
