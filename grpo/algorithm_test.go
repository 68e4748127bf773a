package grpo_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout"
)

// numbered returns a group whose episodes each sample one token: first, and then the numbers after it.
func numbered(first int, advantages ...float64) grpo.Group {
	group := grpo.Group{ProblemID: fmt.Sprint("p", first), Advantages: advantages}
	for i := range advantages {
		turn := rollout.Turn{Parent: -1, SampledIDs: []int{first + i}, Trained: true}
		group.Episodes = append(group.Episodes, rollout.Episode{Turns: []rollout.Turn{turn}})
	}
	return group
}

func TestBatchesShareTheGroupsThatTeach(t *testing.T) {
	groups := []grpo.Group{numbered(10, -1, 0, 1), numbered(20, 0, 0), numbered(30, 1, -1)}
	// Each batch is written as its rows' tokens, over the episodes that divide its loss.
	for name, c := range map[string]struct {
		algorithm grpo.Algorithm
		want      string
	}{
		"one update":       {grpo.Algorithm{Updates: 1}, "[10 12 30 31]/7"},
		"tied groups last": {grpo.Algorithm{Updates: 2}, "[10 12]/5 [30 31]/2"},
		"no empty batch":   {grpo.Algorithm{Updates: 3}, "[10 12]/3 [30 31]/2"},
		"filters":          {grpo.Algorithm{Updates: 1, Filters: true}, "[10 12 30 31]/4"},
		"KL keeps all": {
			grpo.Algorithm{Updates: 1, Filters: true, Loss: grpo.Loss{Beta: 0.1}},
			"[10 11 12 30 31 20 21]/7",
		},
		"chosen first": {
			grpo.Algorithm{Updates: 1, Filters: true, Loss: grpo.Loss{Type: "dpo", Beta: 0.1}},
			"[12 10 30 31]/4",
		},
	} {
		batches, err := c.algorithm.Batches(groups)
		var written []string
		for _, batch := range batches {
			var tokens []int
			for _, row := range batch.Rows {
				tokens = append(tokens, row.Tokens...)
			}
			written = append(written, fmt.Sprintf("%v/%d", tokens, batch.Episodes))
		}
		if got := strings.Join(written, " "); got != c.want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestDPORefusesAnEpisodeOfTwoConversations(t *testing.T) {
	group := numbered(10, 1, -1)
	group.Episodes[0].Turns = append(group.Episodes[0].Turns, group.Episodes[1].Turns...)
	dpo := grpo.Algorithm{Updates: 1, Filters: true, Loss: grpo.Loss{Type: "dpo"}}
	if _, err := dpo.Batches([]grpo.Group{group}); err == nil || !strings.Contains(err.Error(), "p10") {
		t.Errorf("got %v, want an error that names the problem", err)
	}
}

func TestPassesGoByTheReward(t *testing.T) {
	for want, groups := range map[string][][]float64{
		"[1 0 1]": {{1, 0, 1}, {1.19, 0, 1}, {0.75, 0.25, 0.6}, {11, 10, 11}, {-1, -9, -2}},
		"[1 1 1]": {{1, 1, 1}, {1.2, 1, 1.07}},
		"[0 0 0]": {{0, 0, 0}, {0.25, 0.25, 0.25}, {0.3, 0.1 + 0.2, 0.3}, {-1, -1, -1}},
		"[1]":     {{1}},
		"[]":      {nil},
	} {
		for _, rewards := range groups {
			if got := fmt.Sprint(grpo.Passes(rewards)); got != want {
				t.Errorf("%v gives %s, want %s", rewards, got, want)
			}
		}
	}
}

func TestASequenceLevelLossGetsAnEpisodesRowsTogether(t *testing.T) {
	group := numbered(10, 1, -1)
	second := rollout.Turn{Parent: -1, SampledIDs: []int{99}, Trained: true}
	group.Episodes[0].Turns = append(group.Episodes[0].Turns, second)
	for level, want := range map[string]string{"sequence": "[false true false]", "token": "[false false false]"} {
		batches, err := grpo.Algorithm{Updates: 1, Loss: grpo.Loss{Level: level}}.Batches([]grpo.Group{group})
		var joined []bool
		for _, row := range batches[0].Rows {
			joined = append(joined, row.Joined)
		}
		if err != nil || fmt.Sprint(joined) != want {
			t.Errorf("at the %s level the rows are joined as %v, want %s (%v)", level, joined, want, err)
		}
	}
}
