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
	for _, set := range eachSource(r) {
		if set.TrainedOn > 0 {
			fmt.Fprintf(out, "The model was trained on %d of these problems of %s, so this is no held-out score.\n",
				set.TrainedOn, display.Plain(set.Data))
		}
	}
}

// printScore prints a headline by the metric, lines of figures, and then tables.
func printScore(out io.Writer, r evaluate.Result) {
	if r.Metric == eval.PairAccuracy {
		printPairAccuracy(out, r)
		return
	}
	printHeadline(out, r)
	if !r.Ungraded {
		printAccuracy(out, r)
	}
	printDeviations(out, r.Deviations)
	printRewards(out, r)
	printEpisodes(out, r)
	printLabels(out, r.Labels)
	if !r.Ungraded {
		printBenchmark(out, r)
	}
	printSets(out, r)
	printCaveats(out, r)
	if r.Submission != "" {
		fmt.Fprintf(out, "The submission is %s.\n", display.Plain(r.Submission))
	}
}

// printPairAccuracy prints a reward model's score, on each source if there are several.
func printPairAccuracy(out io.Writer, r evaluate.Result) {
	for _, set := range eachSource(r) {
		fmt.Fprintf(out, "%s on %s: pair accuracy %.3f (%d pairs; 95%% interval %s)\n",
			display.Plain(r.Model), display.Plain(set.Data), *set.Score, set.N, scoreInterval(set))
		printFigure(out, "mean rating", "%.2f chosen, %.2f rejected", set.Rewards["chosen"], set.Rewards["rejected"])
	}
	printCaveats(out, r)
}

func eachSource(r evaluate.Result) []evaluate.Result {
	if r.Sets == nil {
		return []evaluate.Result{r}
	}
	return r.Sets
}

// printFigure prints one line under the headline.
func printFigure(out io.Writer, name, format string, args ...any) {
	fmt.Fprintf(out, "  %-11s %s\n", display.Line(name), fmt.Sprintf(format, args...))
}

// leadsWithReward reports whether the score is by a reward, and not by accuracy.
func leadsWithReward(r evaluate.Result) bool { return r.Score != nil && r.Metric != eval.Accuracy }

func accuracyText(r evaluate.Result) string {
	return fmt.Sprintf("%s correct (%d of %d; 95%% interval %s)", percent(r.Accuracy), r.Correct, r.N, interval(r.CI95))
}

func scoreInterval(r evaluate.Result) string {
	if r.ScoreCI95 == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.3f to %.3f", r.ScoreCI95[0], r.ScoreCI95[1])
}

func printHeadline(out io.Writer, r evaluate.Result) {
	fmt.Fprintf(out, "%s on %s", display.Plain(r.Model), display.Plain(r.Data))
	switch {
	case leadsWithReward(r):
		fmt.Fprintf(out, ": %s %.3f (%d episodes; 95%% interval %s)",
			display.Line(string(r.Metric)), *r.Score, r.N, scoreInterval(r))
	case r.Ungraded:
		fmt.Fprintf(out, ", which has no golds: %d episodes", r.N)
	default:
		fmt.Fprintf(out, ": %s", accuracyText(r))
	}
	fmt.Fprintf(out, ", %d errors\n", r.Errors)
}

func printAccuracy(out io.Writer, r evaluate.Result) {
	if leadsWithReward(r) {
		printFigure(out, "accuracy", "%s, by the gold", accuracyText(r))
		return
	}
	printFigure(out, "strict", "%s correct and marked (%s); %s mark an answer",
		percent(r.StrictAccuracy), interval(r.StrictCI95), percent(r.FormatRate))
	if r.Majority != nil {
		var passes []string
		for _, k := range slices.Sorted(maps.Keys(r.PassAt)) {
			passes = append(passes, fmt.Sprintf("pass@%d %s", k, percent(r.PassAt[k])))
		}
		printFigure(out, "samples", "%s; majority vote %s", strings.Join(passes, ", "), percent(*r.Majority))
	}
	printFigure(out, "classes", "%s", classCounts(r.Classes))
	var levels []string
	for _, level := range r.ByDifficulty {
		levels = append(levels, fmt.Sprintf("%d: %.0f%% of %d", level.Steps, 100*level.Accuracy, level.N))
	}
	if levels != nil && r.Sets == nil {
		fmt.Fprintf(out, "  by steps in the reference solution  %s\n", strings.Join(levels, ", "))
	}
}

func printRewards(out io.Writer, r evaluate.Result) {
	if r.Reward != nil {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(r.Rewards)) {
			parts = append(parts, fmt.Sprintf("%s %.3f", display.Line(name), r.Rewards[name]))
		}
		printFigure(out, "reward", "%.3f; before weighting, %s", *r.Reward, strings.Join(parts, ", "))
	}
	if r.OwnReward != nil {
		printFigure(out, "own reward", "%.3f, over the episodes that reported one", *r.OwnReward)
	}
}

func printEpisodes(out io.Writer, r evaluate.Result) {
	printFigure(out, "an episode", "%.0f tokens, %.1f steps, %.1f tool calls",
		r.MeanTokens, r.MeanSteps, r.MeanToolCalls)
	if r.CutOff > 0 && (r.Ungraded || leadsWithReward(r)) { // or else the classes say so
		printFigure(out, "cut off", "%s", percent(r.CutOff))
	}
	if r.OutOfTurns > 0 {
		printFigure(out, "unfinished", "%d of %d ran out of turns (--max-turns)", r.OutOfTurns, r.N)
	}
	if r.Unjudged > 0 {
		printFigure(out, "unjudged", "%d of %d ended in an error of the environment, and count with what they had "+
			"earned by then", r.Unjudged, r.N)
	}
	if r.Models != nil {
		printFigure(out, "answered by", "%s", display.Plain(r.Models.String()))
	}
}

// printSets prints a row for each data set, when several were scored.
func printSets(out io.Writer, r evaluate.Result) {
	header := []string{"data", "n", "correct", "95% interval", "strict", "cut off", "tokens", "errors"}
	if leadsWithReward(r) {
		header[2], header[4] = string(r.Metric), "correct"
	}
	var rows [][]string
	for _, s := range r.Sets {
		scores := []string{"-", "-", "-"}
		switch {
		case leadsWithReward(s) && s.Ungraded:
			scores = []string{fmt.Sprintf("%.3f", *s.Score), scoreInterval(s), "-"}
		case leadsWithReward(s):
			scores = []string{fmt.Sprintf("%.3f", *s.Score), scoreInterval(s), percent(s.Accuracy)}
		case !s.Ungraded && !leadsWithReward(r):
			scores = []string{percent(s.Accuracy), interval(s.CI95), percent(s.StrictAccuracy)}
		}
		episodes := []string{percent(s.CutOff), fmt.Sprintf("%.0f", s.MeanTokens), fmt.Sprint(s.Errors)}
		rows = append(rows, slices.Concat([]string{s.Data, fmt.Sprint(s.N)}, scores, episodes))
	}
	if rows != nil {
		fmt.Fprintln(out)
		printTable(out, header, rows)
	}
}
