package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/job/winrate"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/internal/view/verdict"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/trainer"
)

type comparison struct {
	Data      string  `json:"data,omitempty"`
	AccuracyA float64 `json:"accuracy_a"`
	AccuracyB float64 `json:"accuracy_b"`
	eval.Comparison
	Warnings []string `json:"warnings,omitempty"`
	// Sets has a comparison for each of B's sources, if it has several.
	Sets  []comparison    `json:"sets,omitempty"`
	Judge *winrate.Result `json:"judge,omitempty"`
}

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare A [B]",
		Short: "Say whether B is better than A, problem by problem, and why",
		Long: `Say whether B is better than A, problem by problem, and why.

Each is a folder of "rltool eval", or a run, which stands for its score after training.
One run alone is compared with its own score before training.
With --judge a model also says which reply is better, in both orders, which needs no golds.`,
		Example: "  rltool compare runs/grpo runs/dapo\n  rltool compare evals/base evals/trained --json\n  rltool compare evals/base evals/trained --judge --judge-server http://localhost:8000",
		Args:    arguments(1, 2),
	}
	f, o := cmd.Flags(), trainer.Defaults()
	judged := f.Bool("judge", false, "also give B's win rate by a judge model")
	judgeFlags(f, &o)
	f.IntVar(&o.Concurrency, "concurrency", 8, "pairs before the judge at once")
	pythonFlag(f, &o.Python)
	asJSON := jsonFlag(f)
	configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*judged {
			if err := refuseUnused(cmd, "is for the judge, which is asked only with --judge", append(judgeFlagNames, "concurrency")...); err != nil {
				return err
			}
		}
		a, err := scores.Read(args[0], []string{run.Before, run.After}[len(args)-1])
		if err != nil {
			return err
		}
		if _, notRun := run.Find(args[0]); len(args) == 1 && notRun != nil {
			return usage.Errorf("%s is one evaluation; name another to compare it with", a.Name)
		}
		b, err := scores.Read(args[len(args)-1], run.After)
		if err != nil {
			return err
		}
		regraded, err := regrade(cmd, o.Python, a, b)
		if err != nil {
			return err
		}
		c, err := compareStored(a, b)
		if *judged {
			c.Judge, err = judgeStored(cmd.Context(), o, a, b, display.New(cmd.ErrOrStderr()))
		}
		if err != nil {
			return err
		}
		c.Warnings = slices.Concat(c.Warnings, regraded, setupWarnings(a, b))
		for _, warning := range c.Warnings {
			display.New(cmd.ErrOrStderr()).Printf("Warning: %s.", warning)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), c)
		}
		printComparison(cmd.OutOrStdout(), a.Name, b.Name, c)
		return nil
	}
	return cmd
}

// regrade judges both sides by today's rules, since they may have been stored under different ones. It says where that has changed a verdict.
func regrade(cmd *cobra.Command, python string, sides ...scores.Stored) (warnings []string, err error) {
	grader := reward.NewGrader(reward.Options{Benchmarks: catalog.Standard().Graders(), Python: python, Progress: cmd.ErrOrStderr()})
	defer grader.Close()
	for _, side := range sides {
		changed, err := side.Regrade(cmd.Context(), grader)
		if err != nil {
			return nil, fmt.Errorf("grading %s again: %w", side.Name, err)
		}
		if changed > 0 {
			warnings = append(warnings, fmt.Sprintf("both sides are graded by today's rules, which change %d of the verdicts stored in %s", changed, side.Name))
		}
	}
	return warnings, nil
}

func compareStored(a, b scores.Stored) (comparison, error) {
	graded := func(s scores.Stored, data string) []eval.Outcome {
		return slices.DeleteFunc(scores.Outcomes(s.Entries, data), func(o eval.Outcome) bool { return o.Problem.Gold == "" || o.Class == "" })
	}
	allOfA := graded(a, "")
	of := func(data string) comparison {
		c := eval.Compare(allOfA, graded(b, data))
		return comparison{Data: data, AccuracyA: c.A.Accuracy, AccuracyB: c.B.Accuracy, Comparison: c}
	}
	c := of("")
	if c.N == 0 {
		return c, usage.Errorf("%s (%s) and %s (%s) have no graded problem in common; score both with the same --data, or without golds use --judge", a.Name, a.Settings.Data, b.Name, b.Settings.Data)
	}
	for _, data := range scores.Sources(b.Entries) {
		if set := of(data); set.N > 0 && set.N < c.N {
			c.Sets = append(c.Sets, set)
		}
	}
	for _, side := range []scores.Stored{a, b} {
		if problems := eval.NewReport(graded(side, "")).Problems; problems > c.N {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the data differ: only %d of the %d problems of %s are in both", c.N, problems, side.Name))
		}
		if !side.Finished {
			c.Warnings = append(c.Warnings, side.Name+" is unfinished, and short episodes end first")
		}
		if side.Settings.Gen > 1 {
			c.Warnings = append(c.Warnings, side.Name+" has several episodes of each problem, and only the first is compared")
		}
	}
	if slices.ContainsFunc(eval.Pairs(allOfA, graded(b, "")), func(p [2]eval.Outcome) bool { return p[0].Problem.Gold != p[1].Problem.Gold }) {
		c.Warnings = append(c.Warnings, "the data differ: some questions have different golds")
	}
	return c, nil
}

// setupWarnings names what differs between two scores, beside the model.
func setupWarnings(a, b scores.Stored) (warnings []string) {
	const doubt = ", so a change may not be the model's"
	for _, name := range run.Differences(a.Settings, b.Settings) {
		switch name {
		case "agent", "tools", "system", "max-tokens", "max-turns", "think", "temperature":
			warnings = append(warnings, "--"+name+" differs"+doubt)
		case "setup-sha256":
			warnings = append(warnings, "the setup differs in --shots, --context-budget, or the config's agents, commands or guards"+doubt)
		}
	}
	if warnings == nil && b.Settings.Contents != nil {
		for _, name := range a.Settings.Contents.Differences(b.Settings.Contents) {
			if name == "agent" || name == "tools" {
				warnings = append(warnings, "the content of the "+name+" differs, in a program, a file or an example"+doubt)
			}
		}
	}
	for _, side := range []scores.Stored{a, b} {
		if answerer := scores.Answerer(side.Settings.Model, side.Entries); answerer != side.Settings.Model {
			warnings = append(warnings, side.Name+" was answered by "+answerer)
		}
		if trained := scores.TrainedOn(side.Entries, ""); trained > 0 {
			warnings = append(warnings, fmt.Sprintf("the model of %s was trained on %d of its problems, which flatters it", side.Name, trained))
		}
	}
	return warnings
}

func printComparison(out io.Writer, a, b string, c comparison) {
	if a == b {
		a, b = "the start of "+a, "its result"
	}
	fmt.Fprintf(out, "A is %s, and B is %s.\n", display.Plain(a), display.Plain(b))
	if c.Judge != nil {
		defer printWinRate(out, c.Judge)
	}
	if c.N == 0 {
		return
	}
	verdict.Accuracy(out, "B is better", "B is worse", "problems", c.Comparison)
	verdict.Conclusion(out, c.Comparison)
	var rows [][]string
	for _, set := range c.Sets {
		rows = append(rows, []string{set.Data, fmt.Sprint(set.N), percent(set.AccuracyA), percent(set.AccuracyB),
			fmt.Sprintf("%+.1f (%+.1f to %+.1f)", 100*set.Difference, 100*set.CI95[0], 100*set.CI95[1]), fmt.Sprintf("%.2g", set.PValue)})
	}
	if rows != nil {
		fmt.Fprintln(out)
		printTable(out, []string{"data", "n", "A", "B", "change (95% interval)", "p"}, rows)
	}
}
