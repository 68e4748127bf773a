package main

import (
	"fmt"
	"io"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/trainer"
)

func printVerdict(out io.Writer, r trainer.Result) {
	fmt.Fprintln(out)
	data := display.Plain(r.Data)
	switch h, m := r.HeldOut, r.Reward; {
	case h != nil:
		fmt.Fprintf(out, "%s on %d held-out problems of %s: %.1f%% -> %.1f%%.\n", finding("The model", h.Difference, h.PValue), h.N, data, 100*h.Before, 100*h.After)
		printChange(out, h, m)
	case m != nil:
		printMeans(out, "The reward", 1, data, m)
		fmt.Fprintln(out, "The problems have no golds, so read some episodes to see that the reward is not being gamed.")
	case r.Loss != nil:
		printMeans(out, "The loss per token", -1, data, r.Loss)
		fmt.Fprintln(out, "The rows have no golds, so this says only that the model writes more or less as they do.")
	case r.Margin != nil:
		printMeans(out, "The chosen replies' lead in logprob", 1, data, r.Margin)
	default:
		fmt.Fprintf(out, "Trained for %d steps. Nothing was held out, so whether the model improved is not known.\n", r.Steps)
	}
	if r.Updates == 0 {
		fmt.Fprintln(out, "Nothing was learned: in no group was one episode better than another.")
	}
	for _, notice := range r.Notices {
		fmt.Fprintln(out, "Note:", display.Plain(notice))
	}
	fmt.Fprintf(out, "The run is in %s. Next: rltool curves %[1]s\n", display.Plain(r.Run))
}

// printMeans takes the sign of a change for the better.
func printMeans(out io.Writer, subject string, better float64, data string, m *eval.MeanComparison) {
	fmt.Fprintf(out, "%s on %d held-out problems of %s: %.3f -> %.3f.\n", finding(subject, better*(m.After-m.Before), m.PValue), m.N, data, m.Before, m.After)
	fmt.Fprintf(out, "  change     %+.3f (95%% interval %+.3f to %+.3f), p = %.2g (paired t test)\n", m.After-m.Before, m.CI95[0], m.CI95[1], m.PValue)
}

func finding(subject string, difference, p float64) string {
	switch {
	case p >= 0.05:
		return "No clear difference"
	case difference > 0:
		return subject + " improved"
	}
	return subject + " got worse"
}

func printChange(out io.Writer, h *trainer.HeldOut, reward *eval.MeanComparison) {
	fmt.Fprintf(out, "  change     %+.1f points (95%% interval %+.1f to %+.1f)\n", 100*h.Difference, 100*h.CI95[0], 100*h.CI95[1])
	fmt.Fprintf(out, "  paired     %d fixed, %d broken, p = %.2g (exact McNemar)\n", h.Fixed, h.Broken, h.PValue)
	if h.AfterSFT != nil {
		fmt.Fprintf(out, "  stages     %.1f%% -> %.1f%% by SFT, then %.1f%%\n", 100*h.Before, 100**h.AfterSFT, 100*h.After)
	}
	fmt.Fprintf(out, "  no answer  %d of the fixed had none before, %d of the broken have none now\n", h.FixedUnanswered, h.BrokenUnanswered)
	fmt.Fprintf(out, "  cut off    %.1f%% -> %.1f%%\n", 100*h.A.CutOff, 100*h.B.CutOff)
	fmt.Fprintf(out, "  tokens     %.0f -> %.0f an episode\n", h.A.MeanTokens, h.B.MeanTokens)
	if h.A.ToolUse+h.B.ToolUse > 0 {
		fmt.Fprintf(out, "  tool use   %.1f%% -> %.1f%%\n", 100*h.A.ToolUse, 100*h.B.ToolUse)
	}
	fmt.Fprintf(out, "  reward     %.3f -> %.3f, p = %.2g (paired t test)\n", reward.Before, reward.After, reward.PValue)
	if h.Difference > 0 {
		fmt.Fprintln(out, "Part of a short run's gain may be format or fewer cut-offs, not better reasoning.")
	}
}
