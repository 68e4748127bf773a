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
	"github.com/rltool/rltool/trainer"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the machine or a server, and forecast a run",
		Long: `Check Python, device, memory, disk, model and sandbox, or else a --server, and say how to mend faults.

Given flags of train, it also takes two real steps and forecasts the run: its time, its memory,
and whether it will learn. Nothing is kept. It exits with 1 if it finds a fault.`,
		Example: "  rltool doctor\n" +
			"  rltool doctor --data wordmath --steps 20\n" +
			"  rltool doctor --server http://localhost:8000 --data problems.csv",
		Args: arguments(0, 0),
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
func describesRun(f *pflag.FlagSet) bool {
	describes := false
	f.Visit(func(flag *pflag.Flag) {
		if !describes && flag.Name != "json" {
			describes = !config.Find(flag.Name).Has(config.ForCheckup)
		}
	})
	return describes
}

func printCheckup(out io.Writer, c doctor.Checkup) {
	for _, check := range c.Checks {
		printFinding(out, check.Status, check.Name, check.Found)
		if check.Fix != "" {
			printFinding(out, "", "fix", check.Fix)
		}
	}
	if c.Forecast != nil {
		printForecast(out, c.Forecast)
	} else if c.OK {
		fmt.Fprintln(out, "\nTo forecast a run, add its flags, as in: rltool doctor --algo grpo --gen 4")
	}
}

func printForecast(out io.Writer, f *trainer.Forecast) {
	fmt.Fprintln(out)
	if f.Steps > 0 {
		duration := display.Duration(time.Duration(f.Seconds * float64(time.Second)))
		printFinding(out, "forecast", "time", fmt.Sprintf("about %s for %d steps, scores included", duration, f.Steps))
	}
	if f.MemoryGB > 0 {
		printFinding(out, "forecast", "memory", fmt.Sprintf("about %.1f GB", f.MemoryGB))
	}
	if f.Sampled != nil {
		earned := classCounts(f.Sampled.Classes)
		if f.Reward != nil {
			earned = fmt.Sprintf("their mean reward is %.3f", *f.Reward)
		}
		learning := fmt.Sprintf("%.0f%% of %d groups teach, and %.0f%% of their episodes are cut off\n%s",
			100*f.Useful, f.Groups, 100*f.Sampled.CutOff, earned)
		printFinding(out, "forecast", "learning", learning)
	}
	for _, advice := range f.Advice {
		printFinding(out, doctor.Warning, "run", advice)
	}
	if f.Fault != "" {
		printFinding(out, doctor.Fault, "run", f.Fault)
	}
}

// printFinding prints a row of three columns. Further lines of the text stay in its column.
func printFinding(out io.Writer, status, name, text string) {
	const textColumn = 19
	text = display.Plain(strings.TrimSpace(text))
	text = strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", textColumn))
	fmt.Fprintf(out, "%-8s %-9s %s\n", status, name, text)
}
