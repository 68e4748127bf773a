// Package verdict puts a comparison into plain words.
package verdict

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
)

// A difference is clear if its p-value is below significanceLevel.
const significanceLevel = 0.05

// These are the signs of a change for the better.
const (
	higherIsBetter = 1
	lowerIsBetter  = -1
)

// Run writes what a finished run found.
func Run(out io.Writer, r run.Result) {
	where := "held-out problems of " + display.Plain(cmp.Or(r.EvalData, r.Data))
	switch {
	case r.HeldOut != nil:
		Accuracy(out, "The model improved", "The model got worse", where, r.Comparison)
		if r.AfterSFT != nil {
			afterSFT := *r.AfterSFT
			fmt.Fprintf(out, "  stages     %.1f%% -> %.1f%% by SFT, then %.1f%%\n",
				100*r.Before, 100*afterSFT, 100*r.After)
		}
		fmt.Fprintf(out, "  reward     %.3f -> %.3f, p = %.2g (paired t test)\n",
			r.Reward.Before, r.Reward.After, r.Reward.PValue)
		Conclusion(out, r.Comparison)
	case r.Reward != nil:
		writeMeans(out, "The reward", higherIsBetter, where, r.Reward)
		fmt.Fprintln(out, "The problems have no golds, so read some episodes "+
			"to see that the reward is not being gamed.")
	case r.Loss != nil:
		writeMeans(out, "The loss per token", lowerIsBetter, where, r.Loss)
		fmt.Fprintln(out, "The rows have no golds, so this says only how closely the model writes as they do.")
	case r.Margin != nil:
		writeMeans(out, "The chosen replies' lead in logprob", higherIsBetter, where, r.Margin)
	default:
		fmt.Fprintf(out, "Trained for %d steps. Nothing was held out, so whether the model improved is not known.\n",
			r.Steps)
	}
	if r.Updates == 0 {
		fmt.Fprintln(out, "Nothing was learned: in no group was one episode better than another.")
	}
	for _, notice := range r.Notices {
		fmt.Fprintln(out, "Note:", display.Plain(notice))
	}
}

// Brief returns a run's finding in a few words.
func Brief(r run.Result) string {
	brief := func(name string, sign float64, m *eval.MeanComparison) string {
		outcome := finding("Improved", "Got worse", sign*(m.After-m.Before), m.PValue)
		return fmt.Sprintf("%s: %s %.3f -> %.3f, p = %.2g", outcome, name, m.Before, m.After, m.PValue)
	}
	switch {
	case r.HeldOut != nil:
		outcome := finding("Improved", "Got worse", r.Difference, r.PValue)
		return fmt.Sprintf("%s: %.1f%% -> %.1f%% of %d, p = %.2g", outcome, 100*r.Before, 100*r.After, r.N, r.PValue)
	case r.Reward != nil:
		return brief("reward", higherIsBetter, r.Reward)
	case r.Loss != nil:
		return brief("loss", lowerIsBetter, r.Loss)
	case r.Margin != nil:
		return brief("margin", higherIsBetter, r.Margin)
	}
	return "Not known: nothing was held out"
}

func finding(better, worse string, gain, p float64) string {
	switch {
	case p >= significanceLevel:
		return "No clear difference"
	case gain > 0:
		return better
	}
	return worse
}

// writeMeans writes how a mean changed. sign is higherIsBetter or lowerIsBetter.
func writeMeans(out io.Writer, subject string, sign float64, where string, m *eval.MeanComparison) {
	outcome := finding(subject+" improved", subject+" got worse", sign*(m.After-m.Before), m.PValue)
	fmt.Fprintf(out, "%s on %d %s: %.3f -> %.3f.\n", outcome, m.N, where, m.Before, m.After)
	fmt.Fprintf(out, "  change     %+.3f (95%% interval %+.3f to %+.3f), p = %.2g (paired t test)\n",
		m.After-m.Before, m.CI95[0], m.CI95[1], m.PValue)
}

// A cause is one reason for which problems were fixed or broken, with its wording for a gain and for a loss.
type cause struct {
	name, gain, loss string
	eval.Change
}

func causes(c eval.Comparison) []cause {
	return []cause{
		{"answers", "better answers", "worse answers", c.Causes.Answers},
		{"format", "format", "format", c.Causes.Format},
		{"tool use", "tool use", "tool use", c.Causes.ToolUse},
		{"cut-offs", "fewer cut-offs", "more cut-offs", c.Causes.CutOffs},
	}
}

// Accuracy writes a finding in one of two wordings, and the figures behind it.
func Accuracy(out io.Writer, better, worse, where string, c eval.Comparison) {
	outcome := finding(better, worse, c.Difference, c.PValue)
	fmt.Fprintf(out, "%s on %d %s: %.1f%% -> %.1f%%.\n", outcome, c.N, where, 100*c.A.Accuracy, 100*c.B.Accuracy)
	fmt.Fprintf(out, "  change     %+.1f points (95%% interval %+.1f to %+.1f)\n",
		100*c.Difference, 100*c.CI95[0], 100*c.CI95[1])
	fmt.Fprintf(out, "  paired     %d fixed, %d broken, p = %.2g (exact McNemar)\n", c.Fixed, c.Broken, c.PValue)
	var parts []string
	for _, cause := range causes(c) {
		if cause.Fixed+cause.Broken > 0 {
			parts = append(parts, fmt.Sprintf("%s +%d -%d", cause.name, cause.Fixed, cause.Broken))
		}
	}
	if parts != nil {
		fmt.Fprintf(out, "  by cause   %s\n", strings.Join(parts, ", "))
	}
	fmt.Fprintf(out, "  strict     %.1f%% -> %.1f%% also marked the answer\n",
		100*c.A.StrictAccuracy, 100*c.B.StrictAccuracy)
	fmt.Fprintf(out, "  cut off    %.1f%% -> %.1f%%\n", 100*c.A.CutOff, 100*c.B.CutOff)
	fmt.Fprintf(out, "  tokens     %.0f -> %.0f an episode\n", c.A.MeanTokens, c.B.MeanTokens)
	if c.A.Attacks != nil && c.B.Attacks != nil {
		fmt.Fprintf(out, "  attacks    %.1f%% -> %.1f%% succeeded\n", 100*c.A.Attacks.Success, 100*c.B.Attacks.Success)
	}
	if c.A.ToolUse+c.B.ToolUse > 0 {
		fmt.Fprintf(out, "  tool use   %.1f%% -> %.1f%%\n", 100*c.A.ToolUse, 100*c.B.ToolUse)
	}
}

// Conclusion says where a clear change came from, or what it would take to tell.
func Conclusion(out io.Writer, c eval.Comparison) {
	if c.PValue >= significanceLevel {
		if c.Needed > 0 {
			fmt.Fprintf(out, "A true difference of this size would take about %d problems to show.\n", c.Needed)
		}
		return
	}
	net := c.Fixed - c.Broken
	// The main cause is the one that moved furthest in the direction of the net change.
	main := causes(c)[0]
	for _, cause := range causes(c) {
		if (cause.Fixed-cause.Broken)*net > (main.Fixed-main.Broken)*net {
			main = cause
		}
	}
	change, how := "gain", main.gain
	if net < 0 {
		change, how = "loss", main.loss
	}
	fmt.Fprintf(out, "The %s came mainly from %s.\n", change, how)
}
