package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the machine or a server, and forecast a run",
		Long: `Check Python, device, memory, disk and model, or else a --server, and say how to mend each fault.

Given flags of train, it also takes two real steps and forecasts the run: its time, its memory,
and whether it will learn. Nothing is kept. It exits with 1 if it finds a fault.`,
		Example: "  rltool doctor\n  rltool doctor --data wordmath --steps 20\n  rltool doctor --server http://localhost:8000 --data problems.csv",
		Args:    arguments(0, 0),
	}
	f := cmd.Flags()
	o := optionFlags(cmd, "doctor")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := trainingSession(cmd, o)
		if err != nil {
			return err
		}
		c, err := doctor.Examine(cmd.Context(), s, describesRun(f))
		if err = cmp.Or(cmd.Context().Err(), err); err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), c)
		} else {
			printCheckup(cmd.OutOrStdout(), c)
		}
		if !c.OK {
			return errors.New("doctor found a fault")
		}
		return err
	}
	return cmd
}

// describesRun reports whether a flag says more than where to run.
func describesRun(f *pflag.FlagSet) (does bool) {
	f.Visit(func(flag *pflag.Flag) {
		does = does || flag.Name != "json" && !config.Find(flag.Name).Has(config.ForCheckup)
	})
	return does
}

func printCheckup(out io.Writer, c doctor.Checkup) {
	line := func(status, name, text string) {
		fmt.Fprintf(out, "%-8s %-9s %s\n", status, name, strings.ReplaceAll(display.Plain(strings.TrimSpace(text)), "\n", "\n"+strings.Repeat(" ", 19)))
	}
	for _, check := range c.Checks {
		if line(check.Status, check.Name, check.Found); check.Fix != "" {
			line("", "fix", check.Fix)
		}
	}
	f := c.Forecast
	if f == nil {
		if c.OK {
			fmt.Fprintln(out, "\nTo forecast a run, add its flags, as in: rltool doctor --algo grpo --gen 4")
		}
		return
	}
	if fmt.Fprintln(out); f.Steps > 0 {
		line("forecast", "time", fmt.Sprintf("about %s for %d steps, scores included", display.Duration(time.Duration(f.Seconds*float64(time.Second))), f.Steps))
	}
	if f.MemoryGB > 0 {
		line("forecast", "memory", fmt.Sprintf("about %.1f GB", f.MemoryGB))
	}
	if f.Sampled != nil {
		line("forecast", "learning", fmt.Sprintf("%.0f%% of %d groups teach, and %.0f%% of their episodes are cut off\n%s",
			100*f.Useful, f.Groups, 100*f.Sampled.CutOff, classCounts(f.Sampled.Classes)))
	}
	for _, advice := range f.Advice {
		line(doctor.Warning, "run", advice)
	}
	if f.Fault != "" {
		line(doctor.Fault, "run", f.Fault)
	}
}
