package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/verdict"
)

type listedRun struct {
	Run     string `json:"run"`
	Status  string `json:"status"`
	Algo    string `json:"algo"`
	Model   string `json:"model"`
	Data    string `json:"data"`
	Steps   int    `json:"steps"`
	Verdict string `json:"verdict"`
	// Result is what "train --json" printed, if the run is done.
	Result *run.Result `json:"result,omitempty"`
}

func runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List the runs under runs/, the latest first, with their verdicts",
		Example: "  rltool runs\n  rltool runs --json",
		Args:    arguments(0, 0),
	}
	asJSON := jsonFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		runs := []listedRun{}
		for _, dir := range run.Recent(run.InfoFile) {
			listed, err := listRun(dir)
			if err != nil {
				listed.Status, listed.Verdict = "unreadable", err.Error()
			}
			runs = append(runs, listed)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"runs": runs})
		}
		if len(runs) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "There are no runs under runs/. Make one with: rltool train")
			return nil
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "run\tstatus\talgo\tdata\tsteps\tverdict")
		for _, r := range runs {
			name := run.Dir(r.Run).Name()
			fmt.Fprintln(table, display.Row(name, r.Status, r.Algo, r.Data, fmt.Sprint(r.Steps), r.Verdict))
		}
		return table.Flush()
	}
	return cmd
}

func listRun(dir run.Dir) (listedRun, error) {
	listed := listedRun{Run: string(dir)}
	info, err := session.OpenRun(string(dir))
	if err != nil {
		return listed, err
	}
	state, err := dir.State()
	if err != nil {
		return listed, err
	}
	listed.Status, listed.Algo, listed.Model, listed.Data, listed.Steps = dir.Status(state), info.Options.Algo, info.Options.Model, info.Data, state.Step
	switch listed.Status {
	case run.Running:
		listed.Verdict = "none yet"
	case run.Done:
		result, err := info.Result()
		if err != nil {
			return listed, err
		}
		listed.Result, listed.Verdict = &result, verdict.Brief(result)
		if trained, _ := info.TrainedOnHeldOut(); len(trained) > 0 { // Result has read it
			listed.Verdict += fmt.Sprintf(", but %d had been trained on", len(trained))
		}
	default:
		listed.Verdict = "none; continue it with train --resume"
	}
	return listed, nil
}
