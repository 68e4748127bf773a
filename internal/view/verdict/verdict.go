// Package verdict puts a comparison into plain words: a finding, then indented lines of figures, then sentences.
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

// Run writes what a finished run found.
func Run(out io.Writer, r run.Result) {
	where := "held-out problems of " + display.Plain(cmp.Or(r.EvalData, r.Data))
	switch means := r.Means(); {
	case r.HeldOut != nil:
		findingOf(r).write(out, wordingOfRun(r.Metric), where)
	case means != nil:
		change := means.After - means.Before
		outcome := wordingOfRun(r.Metric).choose(gain(r.Metric, change), means.PValue)
		fmt.Fprintf(out, "%s on %d %s: %.3f -> %.3f.\n", outcome, means.N, where, means.Before, means.After)
		figure(out, "change", "%+.3f (95%% interval %+.3f to %+.3f), %s",
			change, means.CI95[0], means.CI95[1], tested(means.PValue, means.Test))
	default:
		fmt.Fprintf(out, "Trained for %d steps. Nothing was held out, so whether the model improved is not known.\n",
			r.Steps)
	}
	switch {
	case r.Metric == eval.Loss:
		fmt.Fprintln(out, "The rows have no golds, so this says only how closely the model writes as they do.")
	case r.Metric == eval.PairAccuracy:
		fmt.Fprintln(out, "A tie counts as half right, so a new reward model starts at 50%.")
	case r.Metric == "teacher":
		fmt.Fprintln(out, "This says only how closely the model writes as its teacher does, where 0 is alike.")
	case r.Metric == eval.Reward && r.Reward.Rose() && !r.Accuracy.Rose() && r.Gaming == nil:
		fmt.Fprintln(out, "Only the reward vouches for this. To see that it is not being gamed, "+
			"read some episodes, or name a check with --metric.")
	}
	if r.Updates == 0 {
		fmt.Fprintln(out, "Nothing was learned: in no group was one episode better than another.")
	}
	for _, notice := range r.Notices {
		fmt.Fprintln(out, "Note:", display.Plain(notice))
	}
}

// Brief returns a run's finding in a few words.
func Brief(r run.Result) (text string) {
	words := wording{"Improved", "Got worse", unclear}
	name := display.Line(string(r.Metric)) + " "
	switch means := r.Means(); {
	case r.HeldOut != nil:
		if r.Metric == eval.Accuracy {
			name = ""
		}
		outcome := words.choose(r.Difference, r.PValue)
		text = fmt.Sprintf("%s: %s%s of %d, p = %.2g", outcome, name, findingOf(r).span(), r.N, r.PValue)
	case means != nil:
		outcome := words.choose(gain(r.Metric, means.After-means.Before), means.PValue)
		text = fmt.Sprintf("%s: %s%.3f -> %.3f, p = %.2g", outcome, name, means.Before, means.After, means.PValue)
	default:
		return "Not known: nothing was held out"
	}
	if r.LooksGamed() {
		text += "; the reward looks gamed"
	} else if r.Gaming != nil {
		text += "; the replies have collapsed"
	}
	return text
}

func findingOf(r run.Result) Finding {
	return Finding{Metric: r.Metric, Comparison: r.Comparison, Evidence: r.Evidence, Between: r.AfterSFT}
}

const unclear = "No clear difference"

// A wording has the three ways in which a finding may begin.
type wording struct{ better, worse, unclear string }

func wordingOfRun(metric eval.Metric) wording {
	if metric == eval.Accuracy {
		return wording{"The model improved", "The model got worse", unclear}
	}
	name := nameOf(metric)
	subject := "T" + strings.TrimPrefix(name, "t")
	return wording{subject + " improved", subject + " got worse", unclear + " in " + name}
}

func (w wording) choose(gain, p float64) string {
	switch {
	case p >= eval.SignificanceLevel:
		return w.unclear
	case gain > 0:
		return w.better
	}
	return w.worse
}

// gain is above 0 for a change that is for the better.
func gain(metric eval.Metric, change float64) float64 {
	if metric == eval.Loss {
		return -change
	}
	return change
}

func nameOf(metric eval.Metric) string {
	switch metric {
	case eval.Accuracy:
		return "accuracy"
	case eval.Reward:
		return "the reward"
	case eval.Loss:
		return "the loss per token"
	case eval.PairAccuracy:
		return "the pair accuracy"
	case eval.Margin:
		return "the chosen replies' lead in logprob"
	}
	return "the metric " + display.Line(metric.Part())
}

// Value writes a mean of a metric: a share as a percentage, and any other as a number.
func Value(metric eval.Metric, mean float64) string {
	if metric.IsShare() {
		return fmt.Sprintf("%.1f%%", 100*mean)
	}
	return fmt.Sprintf("%.3f", mean)
}

var testNames = map[eval.Test]string{eval.McNemar: "exact McNemar", eval.SignTest: "exact sign test"}

func tested(p float64, test eval.Test) string {
	return fmt.Sprintf("p = %.2g (%s)", p, cmp.Or(testNames[test], "paired t test"))
}

// figure writes a line of figures. The page finds its name by the two spaces that follow it.
func figure(out io.Writer, name, format string, args ...any) {
	fmt.Fprintf(out, "  %-9s  %s\n", name, fmt.Sprintf(format, args...))
}
