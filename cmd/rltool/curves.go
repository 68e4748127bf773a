package main

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/view/chart"
)

func curvesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "curves [RUN...]",
		Short: "Draw accuracy and each reward part, step by step",
		Long: `Draw accuracy and each reward part, step by step, for the named runs or the newest.

In the terminal, a title gives the mean of the first and of the last quarter of the steps.`,
		Example: "  rltool curves\n  rltool curves first second --out curves.png",
		Args:    arguments(0, math.MaxInt),
	}
	out := cmd.Flags().String("out", "", "write an image, .png or .svg, or every metric as .csv")
	force := forceFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		format := strings.ToLower(strings.TrimPrefix(filepath.Ext(*out), "."))
		if *out != "" && format != "png" && format != "svg" && format != "csv" {
			return usage.Unknown("file type", *out, ".png", ".svg", ".csv")
		}
		if *out == "" {
			noteUnused(cmd, "is for a file of --out", "force")
		} else if err := checkDrawing(*out, *force, chart.IsOwn); err != nil {
			return err
		}
		runs, err := readCurves(cmd, names)
		if err != nil {
			return err
		}
		var content []byte
		switch format {
		case "":
			_, err := fmt.Fprint(cmd.OutOrStdout(), chart.Terminal(runs, cmp.Or(display.Width(cmd.OutOrStdout()), 80)))
			return err
		case "csv":
			content, err = chart.CSV(runs)
		default:
			content, err = chart.Image(runs, format)
		}
		if err != nil {
			return err
		}
		return writeOutput(cmd, *out, content, "the curves")
	}
	return cmd
}

func readCurves(cmd *cobra.Command, names []string) (runs []chart.Run, err error) {
	refs, err := findRuns(cmd, names)
	for _, ref := range refs {
		steps, err := ref.Dir.Steps()
		if err != nil {
			return nil, err
		}
		if ref.AtStep {
			steps = steps[:min(len(steps), ref.Step)]
		}
		if len(steps) == 0 {
			return nil, usage.Errorf("%s has not finished a step, so there is nothing to draw", ref)
		}
		runs = append(runs, chart.Run{Name: ref.Name(), Steps: steps})
	}
	return runs, err
}
