package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/evaluate"
)

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func interval(ci [2]float64) string { return percent(ci[0]) + " to " + percent(ci[1]) }

func printTable(out io.Writer, header []string, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		fmt.Fprintln(table, display.Row(row...))
	}
	_ = table.Flush() // a failure to print has nowhere to be reported
}

func classCounts(classes map[eval.Class]int) string {
	var parts []string
	order := []eval.Class{
		eval.Correct, eval.WrongArithmetic, eval.WrongOtherwise,
		eval.NoAnswer, eval.CutOff, eval.MalformedCall, eval.Error,
	}
	for _, class := range order {
		if classes[class] > 0 {
			parts = append(parts, fmt.Sprint(classes[class], " ", strings.ReplaceAll(string(class), "_", " ")))
		}
	}
	return strings.Join(parts, ", ")
}

func printBenchmark(out io.Writer, r evaluate.Result) {
	table := func(title string, names []string, summaries map[string]eval.Summary) {
		header := []string{title, "n", "correct", "95% interval"}
		if r.Attacks != nil {
			header = append(header, "attack success", "95% interval")
		}
		var rows [][]string
		for _, name := range names {
			s := summaries[name]
			row := []string{name, fmt.Sprint(s.N), percent(s.Accuracy), interval(s.CI95)}
			if s.Attacks != nil {
				row = append(row, percent(s.Attacks.Success), interval(s.Attacks.CI95))
			} else if r.Attacks != nil {
				row = append(row, "-", "-")
			}
			rows = append(rows, row)
		}
		fmt.Fprintln(out)
		printTable(out, header, rows)
	}
	if r.ByCategory != nil {
		table("category", slices.Sorted(maps.Keys(r.ByCategory)), r.ByCategory)
	}
	if g := r.Guardrails; g != nil {
		table("guardrails", []string{"without", "with"}, map[string]eval.Summary{"without": g.Without, "with": g.With})
	}
}

// printCaveats warns of problems that were trained on. It prints beside the score, so that it is not missed.
func printCaveats(out io.Writer, r evaluate.Result) {
	sets := r.Sets
	if sets == nil {
		sets = []evaluate.Result{r}
	}
	for _, set := range sets {
		if set.TrainedOn > 0 {
			fmt.Fprintf(out, "The model was trained on %d of these problems of %s, so this is no held-out score.\n",
				set.TrainedOn, display.Plain(set.Data))
		}
	}
}

func printScore(out io.Writer, r evaluate.Result) {
	if r.Ungraded {
		fmt.Fprintf(out, "%s on %s, which has no golds: %d episodes, %d errors\n",
			display.Plain(r.Model), display.Plain(r.Data), r.N, r.Errors)
	} else {
		printAccuracy(out, r)
		printBenchmark(out, r)
		printSets(out, r.Sets)
	}
	printCaveats(out, r)
	if r.Submission != "" {
		fmt.Fprintf(out, "The submission is %s.\n", display.Plain(r.Submission))
	}
	if r.OwnReward != nil {
		fmt.Fprintf(out, "  own reward  %.3f, over the episodes that reported one\n", *r.OwnReward)
	}
}

func printAccuracy(out io.Writer, r evaluate.Result) {
	fmt.Fprintf(out, "%s on %s: %s correct (%d of %d; 95%% interval %s), %d errors\n",
		display.Plain(r.Model), display.Plain(r.Data), percent(r.Accuracy), r.Correct, r.N, interval(r.CI95), r.Errors)
	fmt.Fprintf(out, "  strict      %s correct and marked (%s); %s mark an answer\n",
		percent(r.StrictAccuracy), interval(r.StrictCI95), percent(r.FormatRate))
	if r.Majority != nil {
		var passes []string
		for _, k := range slices.Sorted(maps.Keys(r.PassAt)) {
			passes = append(passes, fmt.Sprintf("pass@%d %s", k, percent(r.PassAt[k])))
		}
		fmt.Fprintf(out, "  samples     %s; majority vote %s\n", strings.Join(passes, ", "), percent(*r.Majority))
	}
	fmt.Fprintf(out, "  classes     %s\n", classCounts(r.Classes))
	fmt.Fprintf(out, "  an episode  %.0f tokens, %.1f steps, %.1f tool calls\n",
		r.MeanTokens, r.MeanSteps, r.MeanToolCalls)
	if r.Models != nil {
		fmt.Fprintf(out, "  answered by %s\n", display.Plain(r.Models.String()))
	}
	var levels []string
	for _, level := range r.ByDifficulty {
		levels = append(levels, fmt.Sprintf("%d: %.0f%% of %d", level.Steps, 100*level.Accuracy, level.N))
	}
	if levels != nil && r.Sets == nil {
		fmt.Fprintf(out, "  by steps in the reference solution  %s\n", strings.Join(levels, ", "))
	}
}

// printSets prints a row for each data set, when several were scored.
func printSets(out io.Writer, sets []evaluate.Result) {
	var rows [][]string
	for _, s := range sets {
		rows = append(rows, []string{
			s.Data,
			fmt.Sprint(s.N),
			percent(s.Accuracy),
			interval(s.CI95),
			percent(s.StrictAccuracy),
			percent(s.CutOff),
			fmt.Sprintf("%.0f", s.MeanTokens),
			fmt.Sprint(s.Errors),
		})
	}
	if rows != nil {
		fmt.Fprintln(out)
		printTable(out, []string{"data", "n", "correct", "95% interval", "strict", "cut off", "tokens", "errors"}, rows)
	}
}
