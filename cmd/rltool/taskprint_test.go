package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

// printedTask prints the figures of outcomes, each written as "gold>reply".
func printedTask(t *testing.T, pairs ...string) string {
	outcomes := make([]eval.Outcome, len(pairs))
	problems := make([]dataset.Problem, len(pairs))
	for i, pair := range pairs {
		problems[i].Gold, outcomes[i].Output, _ = strings.Cut(pair, ">")
		outcomes[i].Problem = problems[i]
	}
	mix := testkit.Must(reward.Parse("label", reward.Options{}))
	if err := mix.Prepare(problems); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	printDeviations(&out, eval.NewDeviations(outcomes))
	printLabels(&out, eval.NewLabels(outcomes, mix.Classes()))
	t.Log("\n", out.String())
	return out.String()
}

func TestAFewClassesAreShownAsAMatrix(t *testing.T) {
	contains(t, printedTask(t, "ham>ham", "ham>spam", "spam>spam", "spam>spam or ham"), `
Macro F1 is 0.583 over 2 classes. A row is the gold, and a numbered column the class that was named.
class     #1   #2   (none)   n   precision   recall   F1
#1 ham    1    1    0        2   100.0%      50.0%    0.667
#2 spam   0    1    1        2   50.0%       50.0%    0.500
`)
	contains(t, printedTask(t, "10>12", "20>20", "20>"), "median 1, mean 1, median 10% of the gold; 1 of 3 replies")
}

func TestManyClassesStayReadableAndStayText(t *testing.T) {
	pairs := []string{"red\x1b[2J\n\talert" + strings.Repeat("!", 200) + ">topic 7"}
	for i := range 77 {
		pairs = append(pairs, fmt.Sprintf("topic %d>topic %[1]d", i))
	}
	out := printedTask(t, pairs...)
	contains(t, out, "over 78 classes", "topic 7: 1")
	if strings.Contains(out, "\x1b") || strings.Count(out, "\n") != 14 || len(out) > 14*100 {
		t.Error(out)
	}
}
