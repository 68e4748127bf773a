package verdict

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
)

// A Finding is two scores that have been compared by a metric.
type Finding struct {
	Metric eval.Metric
	eval.Comparison
	eval.Evidence
	// Between is the score between the two stages of a run, if it has two.
	Between *float64
}

// Compared writes whether B is better than A, and the figures behind that.
func Compared(out io.Writer, f Finding) {
	words := wording{"B is better", "B is worse", unclear}
	if name := nameOf(f.Metric); f.Metric != eval.Accuracy {
		words = wording{"B is better by " + name, "B is worse by " + name, unclear + " in " + name}
	}
	f.write(out, words, "problems")
}

func (f Finding) write(out io.Writer, words wording, where string) {
	outcome := words.choose(gain(f.Metric, f.Difference), f.PValue)
	fmt.Fprintf(out, "%s on %d %s: %s.\n", outcome, f.N, where, f.span())
	if f.Metric == eval.Accuracy {
		f.writeAccuracy(out)
	} else {
		figure(out, "change", "%+.3f (95%% interval %+.3f to %+.3f)", f.Difference, f.CI95[0], f.CI95[1])
		figure(out, "paired", "%d higher, %d lower, %s", f.Fixed, f.Broken, tested(f.PValue, f.Test))
	}
	if f.Metric != eval.Accuracy && f.Accuracy != nil {
		figure(out, "accuracy", "%.1f%% -> %.1f%% match the gold, %s",
			100*f.Accuracy.Before, 100*f.Accuracy.After, tested(f.Accuracy.PValue, f.Accuracy.Test))
	}
	if f.A.N > 0 { // the data's own replies have no such figures
		f.writeEpisodes(out)
	}
	if f.Between != nil {
		figure(out, "stages", "%s -> %s by SFT, then %s",
			Value(f.Metric, f.Before), Value(f.Metric, *f.Between), Value(f.Metric, f.After))
	}
	f.writeRewards(out)
	f.writeConclusion(out)
	for _, sign := range f.Gaming {
		f.writeSign(out, sign)
	}
}

func (f Finding) span() string { return Value(f.Metric, f.Before) + " -> " + Value(f.Metric, f.After) }

func (f Finding) writeAccuracy(out io.Writer) {
	figure(out, "change", "%+.1f points (95%% interval %+.1f to %+.1f)", 100*f.Difference, 100*f.CI95[0], 100*f.CI95[1])
	figure(out, "paired", "%d fixed, %d broken, %s", f.Fixed, f.Broken, tested(f.PValue, f.Test))
	var parts []string
	for _, cause := range causes(f.Comparison) {
		if cause.Fixed+cause.Broken > 0 {
			parts = append(parts, fmt.Sprintf("%s +%d -%d", cause.name, cause.Fixed, cause.Broken))
		}
	}
	if parts != nil {
		figure(out, "by cause", "%s", strings.Join(parts, ", "))
	}
	figure(out, "strict", "%.1f%% -> %.1f%% also marked the answer", 100*f.A.StrictAccuracy, 100*f.B.StrictAccuracy)
}

func (f Finding) writeEpisodes(out io.Writer) {
	figure(out, "cut off", "%.1f%% -> %.1f%%", 100*f.A.CutOff, 100*f.B.CutOff)
	figure(out, "tokens", "%.0f -> %.0f an episode", f.A.MeanTokens, f.B.MeanTokens)
	if f.A.Attacks != nil && f.B.Attacks != nil {
		figure(out, "attacks", "%.1f%% -> %.1f%% succeeded", 100*f.A.Attacks.Success, 100*f.B.Attacks.Success)
	}
	if f.A.ToolUse+f.B.ToolUse > 0 {
		figure(out, "tool use", "%.1f%% -> %.1f%%", 100*f.A.ToolUse, 100*f.B.ToolUse)
	}
}

// writeRewards writes the total and each part, but none that a line above has already given.
func (f Finding) writeRewards(out io.Writer) {
	if r := f.Reward; r != nil && f.Metric != eval.Reward {
		figure(out, "reward", "%.3f -> %.3f, %s", r.Before, r.After, tested(r.PValue, r.Test))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Rewards)) {
		part := f.Rewards[name]
		if part == nil || name == f.Metric.Part() || name == "accuracy" && f.Accuracy != nil && *part == *f.Accuracy {
			continue
		}
		if name == "tests" {
			figure(out, "tests", "%.1f%% -> %.1f%% passed, p = %.2g", 100*part.Before, 100*part.After, part.PValue)
			continue
		}
		figure(out, "r:"+display.Line(name), "%.3f -> %.3f, p = %.2g", part.Before, part.After, part.PValue)
	}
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

// writeConclusion says where a clear change in accuracy came from, or what it would take to tell.
func (f Finding) writeConclusion(out io.Writer) {
	isClear := f.PValue < eval.SignificanceLevel
	if !isClear && f.Needed > 0 {
		fmt.Fprintf(out, "A true difference of this size would take about %d problems to show.\n", f.Needed)
	}
	if !isClear || f.Metric != eval.Accuracy {
		return
	}
	net := f.Fixed - f.Broken
	// The main cause is the one that moved furthest in the direction of the net change.
	main := causes(f.Comparison)[0]
	for _, cause := range causes(f.Comparison) {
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
