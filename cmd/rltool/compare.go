package main

import (
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/compare"
	"github.com/rltool/rltool/internal/job/winrate"
	"github.com/rltool/rltool/internal/view/verdict"
)

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare A [B]",
		Short: "Say whether B is better than A, problem by problem, and why",
		Long: `Say whether B is better than A, problem by problem, and why.

Each is a folder of "rltool eval", or a run, which stands for its score after training.
One run alone is compared with its own score before training.
A side may also be a set of runs that differ in their seed: a sweep, a folder of runs, or A1 A2 vs B1 B2.
They are compared by their metric. --metric and --reward score the stored episodes by another.
With --judge a model also says which reply is better, in both orders, which needs no golds.`,
		Example: "  rltool compare runs/grpo runs/dapo\n" +
			"  rltool compare runs/mine --metric py:check.py:valid\n" +
			"  rltool compare evals/base evals/trained --json\n" +
			"  rltool compare evals/base evals/trained --judge --judge-server http://localhost:8000",
		Args: arguments(1, math.MaxInt),
	}
	judged := cmd.Flags().Bool("judge", false, "also give B's win rate by a judge model")
	o := optionFlags(cmd, "compare")
	asJSON := jsonFlag(cmd.Flags())
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if namesSets(args) {
			return compareSets(cmd, args, *asJSON)
		}
		if err := checkCompareFlags(cmd, o, *judged); err != nil {
			return err
		}
		s := newSession(cmd, o)
		result, err := compare.Run(cmd.Context(), s, args, *judged)
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			s.Show.Printf("Warning: %s.", warning)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		printComparison(cmd.OutOrStdout(), result)
		return nil
	}
	return cmd
}

func printComparison(out io.Writer, c compare.Result) {
	a, b := c.NameA, c.NameB
	if a == b {
		a = "the start of " + a
		b = "its result"
	}
	fmt.Fprintf(out, "A is %s, and B is %s.\n", display.Plain(a), display.Plain(b))
	if c.N > 0 {
		verdict.Compared(out, verdict.Finding{Metric: c.Metric, Comparison: c.Comparison, Evidence: c.Evidence})
	}
	var rows [][]string
	for _, set := range c.Sets {
		change := scale(c.Metric).changeWithin(set.Difference, set.CI95)
		p := fmt.Sprintf("%.2g", set.PValue)
		rows = append(rows, []string{
			set.Data,
			fmt.Sprint(set.N),
			verdict.Value(c.Metric, set.Before),
			verdict.Value(c.Metric, set.After),
			change,
			p,
		})
	}
	if rows != nil {
		fmt.Fprintln(out)
		printTable(out, []string{"data", "n", "A", "B", "change (95% interval)", "p"}, rows)
	}
	if c.Judge != nil {
		printWinRate(out, c.Judge)
	}
}

func printWinRate(out io.Writer, r *winrate.Result) {
	finding := "The judge has no clear preference"
	if r.PValue < 0.05 && r.Wins > r.Losses {
		finding = "The judge prefers B"
	} else if r.PValue < 0.05 {
		finding = "The judge prefers A"
	}
	fmt.Fprintf(out, "%s on %d problems: B's win rate is %s (95%% interval %s).\n",
		finding, r.Wins+r.Ties+r.Losses, percent(r.Rate), interval(r.CI95))
	fmt.Fprintf(out, "  paired     %d wins, %d ties, %d losses, p = %.2g (exact sign test)\n",
		r.Wins, r.Ties, r.Losses, r.PValue)
	fmt.Fprintf(out, "  order      in %d of the ties the judge chose by place, "+
		"whichever reply stood there\n", r.Flipped)
	if r.Unanswered > 0 {
		fmt.Fprintf(out, "  not asked  about %d, where a reply is missing or was cut off\n", r.Unanswered)
	}
	if r.Unjudged > 0 {
		fmt.Fprintf(out, "  left out   %d, for which it named no winner\n", r.Unjudged)
	}
}
