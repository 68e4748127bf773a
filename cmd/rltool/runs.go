package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/runs"
	"github.com/rltool/rltool/internal/run"
)

func runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List the runs under runs/, the latest first, with their verdicts",
		Example: "  rltool runs\n  rltool runs --json",
		Args:    arguments(0, 0),
	}
	asJSON := jsonFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listed := runs.List()
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"runs": listed})
		}
		if len(listed) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "There are no runs under runs/. Make one with: rltool train")
			return nil
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "run\tstatus\talgo\tdata\tsteps\tverdict")
		for _, r := range listed {
			name := run.Dir(r.Run).Name()
			fmt.Fprintln(table, display.Row(name, r.Status, r.Algo, r.Data, fmt.Sprint(r.Steps), r.Verdict))
		}
		return table.Flush()
	}
	return cmd
}
