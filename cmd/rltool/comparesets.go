package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/sweep"
	"github.com/rltool/rltool/internal/run"
)

// versus stands between the two sides of compare, where a side has several names.
const versus = "vs"

// namesSets reports whether compare's arguments stand for more than one run on a side.
func namesSets(args []string) bool { return len(args) > 2 || slices.ContainsFunc(args, sweep.IsSet) }

// compareSets is compare for such arguments. A sweep alone gets its own table again.
func compareSets(cmd *cobra.Command, args []string, asJSON bool) error {
	unused := []string{"judge"}
	for _, option := range config.All {
		unused = append(unused, option.Name)
	}
	const why = "is for two runs or evaluations, and sets of runs are compared by their stored scores"
	if err := refuseUnused(cmd, why, unused...); err != nil {
		return err
	}
	if dir, isSweep := run.FindSweep(args[0]); isSweep && len(args) == 1 {
		report, err := sweep.ReadReport(dir)
		if err != nil {
			return err
		}
		return showSweep(cmd, report, asJSON)
	}
	a, b, err := splitSides(args)
	if err != nil {
		return err
	}
	c, err := sweep.Compare(a, b)
	if err != nil {
		return err
	}
	showWarnings(cmd, c.Warnings)
	out := cmd.OutOrStdout()
	if asJSON {
		return printJSON(out, c)
	}
	if b != nil {
		sides := fmt.Sprintf("A is %s, and B is %s.", strings.Join(a, " "), strings.Join(b, " "))
		fmt.Fprintln(out, display.Line(sides))
	}
	printSeedVerdict(out, c, b == nil)
	return nil
}

func splitSides(args []string) (a, b []string, err error) {
	switch at := slices.Index(args, versus); {
	case len(args) == 1:
		return args, nil, nil
	case len(args) == 2:
		return args[:1], args[1:], nil
	case at > 0 && at < len(args)-1:
		return args[:at], args[at+1:], nil
	}
	return nil, nil, usage.Errorf("with more than two names, put %s between the sides, "+
		"as in: rltool compare a1 a2 %[1]s b1 b2", versus)
}
