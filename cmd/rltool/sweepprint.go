package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/sweep"
	"github.com/rltool/rltool/internal/view/verdict"
)

// A scale writes a metric's figures: accuracy in percent, and any other as it is.
type scale string

func (s scale) number(format string, value float64) string {
	if s == "accuracy" {
		return fmt.Sprintf(format+".1f", 100*value)
	}
	return fmt.Sprintf(format+".3f", value)
}

func (s scale) score(value float64) string {
	return verdict.Value(eval.Metric(s), value)
}

func (s scale) spread(sd *float64) string {
	if sd == nil {
		return "-"
	}
	return s.number("%", *sd)
}

func (s scale) change(c eval.SeedComparison) string {
	if c.CI95 != nil {
		return s.changeWithin(c.Difference, *c.CI95)
	}
	return s.number("%+", c.Difference)
}

func (s scale) changeWithin(difference float64, ci [2]float64) string {
	return fmt.Sprintf("%s (%s to %s)", s.number("%+", difference), s.number("%+", ci[0]), s.number("%+", ci[1]))
}

func pValue(c eval.SeedComparison) string {
	if c.PValue == nil {
		return "-"
	}
	return fmt.Sprintf("%.2g", *c.PValue)
}

func finding(c eval.SeedComparison) string {
	switch {
	case c.Finding == eval.TooFewSeeds:
		return "too few seeds to tell"
	case c.Finding == eval.Unclear:
		return "no clear difference"
	case c.Difference > 0:
		return "really better"
	}
	return "really worse"
}

func showWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		display.New(cmd.ErrOrStderr()).Printf("Warning: %s.", warning)
	}
}

func showSweep(cmd *cobra.Command, r sweep.Report, asJSON bool) error {
	showWarnings(cmd, r.Warnings)
	out := cmd.OutOrStdout()
	if asJSON {
		return printJSON(out, r)
	}
	if r.N > 0 {
		printSettings(out, r)
	}
	for _, failure := range r.Failures {
		fmt.Fprintln(out, display.Line(fmt.Sprintf("%s failed: %s; see %s", failure.Run, failure.Error, failure.Log)))
	}
	if r.Unfinished > 0 {
		fmt.Fprintf(out, "Nothing is chosen until all runs have ended, and %d have not. "+
			"Continue with: rltool sweep --resume %s\n", r.Unfinished, display.Line(string(r.Sweep)))
	}
	if r.HeldOut == nil {
		return nil
	}
	if len(r.Settings) > 1 {
		fmt.Fprintf(out, "\nValidation chooses %s, in %s.\n",
			display.Line(r.Settings[0].Name), display.Line(string(r.Chosen)))
	}
	printSeedVerdict(out, *r.HeldOut, true)
	if needsSeeds(r) {
		fmt.Fprintf(out, "Add seeds with: rltool sweep --resume %s --seeds %d\n",
			display.Line(string(r.Sweep)), r.Seeds+2)
	}
	return nil
}

func needsSeeds(r sweep.Report) bool {
	for _, row := range r.Settings {
		if row.AgainstFirst != nil && row.AgainstFirst.Finding == eval.TooFewSeeds {
			return true
		}
	}
	return r.HeldOut.Finding == eval.TooFewSeeds
}

const longestSettingName = 72

func printSettings(out io.Writer, r sweep.Report) {
	s := scale(r.Metric)
	var rows [][]string
	for _, setting := range r.Settings {
		name := setting.Name
		if len(name) > longestSettingName {
			name = setting.Folder.Name()
		}
		row := []string{name, fmt.Sprint(setting.Finished, "/", r.Seeds)}
		if v := setting.Validation; v != nil {
			row = append(row, s.score(v.Mean), s.spread(v.SD))
		} else {
			row = append(row, "-", "-")
		}
		if c := setting.AgainstFirst; c != nil {
			row = append(row, s.change(*c), pValue(*c), finding(*c))
		} else {
			row = append(row, "-", "-", "-")
		}
		rows = append(rows, row)
	}
	fmt.Fprintf(out, "\nThe settings by %s, on %d validation problems:\n\n", display.Line(r.Metric), r.N)
	header := []string{"setting", "seeds", "mean", "spread", "against the first (95% interval)", "p", "finding"}
	printTable(out, header, rows)
	fmt.Fprint(out, "\nThe spread is the standard deviation over seeds. The test counts both seeds and problems")
	if r.Comparisons > 1 {
		fmt.Fprintf(out, ", and allows for %d comparisons", r.Comparisons)
	}
	fmt.Fprintln(out, ".")
}

// printSeedVerdict gives the verdict on two sets of runs, or on one against its own start.
func printSeedVerdict(out io.Writer, c sweep.Comparison, againstStart bool) {
	s := scale(c.Metric)
	names := [2]string{"A", "B"}
	subject := "B against A"
	if againstStart {
		names = [2]string{"before", "after"}
		subject = "The trained model against its start"
	}
	fmt.Fprintf(out, "%s, by %s on %d held-out problems: %s.\n",
		subject, display.Line(c.Metric), c.N, finding(c.SeedComparison))
	for i, scores := range []sweep.Scores{c.A, c.B} {
		fmt.Fprintf(out, "  %-7s %s", names[i], s.score(scores.Mean))
		if scores.SD == nil {
			fmt.Fprint(out, ", of one run")
		} else if !againstStart || i == 1 {
			fmt.Fprintf(out, ", with a spread of %s over %d seeds", s.spread(scores.SD), len(scores.Runs))
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "  change  %s", s.change(c.SeedComparison))
	if c.PValue != nil {
		fmt.Fprintf(out, ", p = %s (t test over seeds and problems, with its 95%% interval)", pValue(c.SeedComparison))
	}
	fmt.Fprintln(out)
}
