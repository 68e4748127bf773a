package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/rescore"
	"github.com/rltool/rltool/internal/session"
)

const shownRerankings = 10

func rescoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescore RUN",
		Short: "Replay a run's episodes under other rewards, and show which rankings change",
		Long: "Replay a run's episodes under other rewards, and show which rankings change.\n\n" +
			"No model is loaded, and the run is left as it is.",
		Example: "  rltool rescore runs/mine --reward accuracy=1,py:my.py:tidy=0.5",
		Args:    arguments(1, 1),
	}
	f := cmd.Flags()
	o := optionFlags(cmd, "rescore")
	asJSON := jsonFlag(f)
	configFlag(cmd)
	// A run from elsewhere may name any program as its reward, so only the command line says what runs.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stored, err := session.OpenRun(args[0])
		if err != nil {
			return err
		}
		if err := checkRewardFlags(cmd, o); err != nil {
			return err
		}
		o.MaxTokens = stored.Options.MaxTokens
		result, err := rescore.Run(cmd.Context(), newSession(cmd, o), stored.Ref)
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", display.Plain(warning))
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "From %s\nto   %s\n",
			display.Plain(stored.Options.Reward), display.Plain(o.Reward))
		return printRescoring(cmd.OutOrStdout(), result)
	}
	return cmd
}

func printRescoring(out io.Writer, r rescore.Result) error {
	fmt.Fprintf(out, "the ranking changes in %d of %d groups.\n", r.Changed, r.Groups)
	fmt.Fprintf(out, "  mean reward                          %.3f -> %.3f\n", r.Before.Mean, r.After.Mean)
	fmt.Fprintf(out, "  groups that teach                    %d -> %d\n", r.Before.UsefulGroups, r.After.UsefulGroups)
	beforeTitle := "rewards before"
	if !r.Ungraded {
		fmt.Fprintf(out, "  groups where wrong outranks correct  %d -> %d\n", r.Before.WrongWins, r.After.WrongWins)
		beforeTitle += " (* is correct)"
	}
	if r.VerdictsChanged > 0 {
		fmt.Fprintf(out, "  verdicts that the grader now changes %d\n", r.VerdictsChanged)
	}
	if r.Changed == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nstep\tproblem\t%s\tafter\n", beforeTitle)
	for _, change := range r.Changes[:min(r.Changed, shownRerankings)] {
		before := starred(change.Before, change.Correct)
		after := starred(change.After, change.Correct)
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", change.Step, display.Line(change.Problem), before, after)
	}
	if r.Changed > shownRerankings {
		fmt.Fprintf(table, "and %d more; --json lists all\n", r.Changed-shownRerankings)
	}
	return table.Flush()
}

// starred lists rewards, with a star after each that went to a correct episode.
func starred(rewards []float64, correct []bool) string {
	var text strings.Builder
	for i, reward := range rewards {
		mark := " "
		if correct[i] {
			mark = "*"
		}
		fmt.Fprintf(&text, "%.3f%s ", reward, mark)
	}
	return strings.TrimSpace(text.String())
}
