package trainer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/backend/worker"
)

func TestEachSignOfTroubleIsToldOnceWithItsRemedy(t *testing.T) {
	for name, c := range map[string]struct {
		later func(*metrics)
		want  string
	}{
		"healthy":   {func(m *metrics) { *m.Reward, *m.Accuracy = 0.8, 0.7 }, ""},
		"solved":    {func(m *metrics) { *m.Reward, *m.Accuracy, *m.Entropy = 1, 0.95, 0.01 }, ""},
		"gamed":     {func(m *metrics) { *m.Reward, *m.Accuracy = 0.9, 0.1 }, "Give accuracy more weight"},
		"cut off":   {func(m *metrics) { m.CutOff = 0.4 }, "Raise --max-tokens, to 200"},
		"no tools":  {func(m *metrics) { m.ToolUse = 0 }, "next to no tool calls"},
		"collapse":  {func(m *metrics) { *m.Entropy = 0.02 }, "collapsed from 0.50 to 0.02"},
		"explosion": {func(m *metrics) { *m.Entropy = 4 }, "exploded from 0.50"},
		"tied":      {func(m *metrics) { m.UsefulGroups = 0 }, "Raise --gen"},
		"too easy":  {func(m *metrics) { m.UsefulGroups, *m.Accuracy = 0, 1 }, "Use harder problems"},
	} {
		var out strings.Builder
		l := (&Job{options: Options{Algo: "grpo", MaxTokens: 100, Tools: "calculator"}, progress: &out}).newLoop()
		for step := range 30 {
			m := metrics{Reward: new(0.5), Accuracy: new(0.4), Groups: 8, UsefulGroups: 4, ToolUse: 0.9, UpdateStats: &worker.UpdateStats{Entropy: new(0.5)}}
			if step >= 10 {
				c.later(&m)
			}
			l.remember(m)
			if err := l.watch(); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(&out); !strings.Contains(got, c.want) || strings.Count(got, "Warning") != min(1, len(c.want)) {
			t.Errorf("%s: got %q, want one warning with %q", name, got, c.want)
		}
	}
}
