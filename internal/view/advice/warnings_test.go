package advice

import (
	"strings"
	"testing"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

func TestEachSignOfTroubleHasOneTopicAndItsRemedy(t *testing.T) {
	for name, c := range map[string]struct {
		later func(*run.Metrics)
		want  string
	}{
		"healthy":   {func(m *run.Metrics) { *m.Reward, *m.Accuracy = 0.8, 0.7 }, ""},
		"solved":    {func(m *run.Metrics) { *m.Reward, *m.Accuracy, *m.Entropy = 1, 0.95, 0.01 }, ""},
		"gamed":     {func(m *run.Metrics) { *m.Reward, *m.Accuracy = 0.9, 0.1 }, "Give accuracy more weight"},
		"cut off":   {func(m *run.Metrics) { m.CutOff = 0.4 }, "Raise --max-tokens, to 200"},
		"no tools":  {func(m *run.Metrics) { m.ToolUse = 0 }, "next to no tool calls"},
		"collapse":  {func(m *run.Metrics) { *m.Entropy = 0.02 }, "collapsed from 0.50 to 0.02"},
		"explosion": {func(m *run.Metrics) { *m.Entropy = 4 }, "exploded from 0.50"},
		"tied":      {func(m *run.Metrics) { m.UsefulGroups = 0 }, "Raise --gen"},
		"too easy":  {func(m *run.Metrics) { m.UsefulGroups, *m.Accuracy = 0, 1 }, "Use harder problems"},
	} {
		options := &config.Options{Algo: "grpo", MaxTokens: 100, Tools: "calculator", Reward: config.DefaultReward}
		var history History
		topics, first := map[string]bool{}, ""
		for step := range 30 {
			m := run.Metrics{Reward: new(0.5), Accuracy: new(0.4), Groups: 8, UsefulGroups: 4, ToolUse: 0.9}
			m.UpdateStats = &grpo.UpdateStats{Entropy: new(0.5)}
			if step >= 10 {
				c.later(&m)
			}
			history = history.With(m)
			for _, warning := range Warnings(options, history) {
				if !topics[warning.Topic] {
					first += warning.Text
				}
				topics[warning.Topic] = true
			}
		}
		if !strings.Contains(first, c.want) || len(topics) != min(1, len(c.want)) {
			t.Errorf("%s: got %q, want one warning with %q", name, first, c.want)
		}
	}
}

func TestAdviceIsTrueOfTheRewardInUse(t *testing.T) {
	var history History
	for step := range 2 * TrendSteps {
		share := float64(step) / 10
		history = history.With(run.Metrics{Reward: new(share), Accuracy: new(1 - share), Groups: 8, UsefulGroups: 4})
	}
	own := &config.Options{Algo: "grpo", Reward: "py:sql.py:runs"}
	if got := Warnings(own, history); got != nil {
		t.Errorf("accuracy neither pays nor judges, and there is %v", got)
	}
	own.Metric = "accuracy"
	if got := Warnings(own, history); len(got) != 1 || !strings.Contains(got[0].Text, "Add accuracy to --reward") {
		t.Errorf("got %v", got)
	}

	var unpaid run.Record
	unpaid.Problem.Gold, unpaid.Class, unpaid.Score = "SELECT 1", eval.WrongOtherwise, &reward.Score{}
	if finding, _ := Diagnose(own, []run.Record{unpaid}); !strings.Contains(finding, "the reward paid nothing") {
		t.Error(finding)
	}
}
