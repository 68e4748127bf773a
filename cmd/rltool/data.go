package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/trainer"
)

func dataCommand() *cobra.Command {
	return group("data", "Write SFT and RL sets, or show how a file is read", dataBuildCommand(), dataShowCommand())
}

func dataBuildCommand() *cobra.Command {
	var o trainer.Options
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Write problems as an RL or SFT set that TRL loads",
		Example: `  rltool data build --data gsm8k --format rl --out rl.parquet
  rltool data build --data wordmath --split test --format sft --out -`,
		Args: arguments(0, 0),
	}
	f := cmd.Flags()
	format := f.String("format", "rl", "rl, sft, alpaca or verl")
	f.StringVar(&o.Out, "out", "-", "a .parquet or .jsonl file, or - for JSONL on standard output")
	dataFlags(f, &o, "train")
	systemFlag(f, &o)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write := dataset.Set.WriteJSONL
		switch extension := strings.ToLower(filepath.Ext(o.Out)); {
		case extension == ".parquet":
			write = dataset.Set.WriteParquet
		case extension != ".jsonl" && o.Out != "-":
			return usage.Unknown("file type", o.Out, ".parquet", ".jsonl", "- for standard output")
		}
		set := dataset.Set{Format: *format, System: o.System}
		if err := write(set, io.Discard); err != nil { // refuses an unknown format before any download
			return err
		}
		teaches := *format == "sft" || *format == "alpaca"
		source, problems, err := openProblems(cmd.Context(), o, dataset.Train, teaches, display.New(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(problems, func(p dataset.Problem) bool { return p.Gold == "" && p.Solution == "" }) {
			// With a gold required, the error names the line and the field.
			_, err := dataset.Open(cmd.Context(), o.Data, o.Reading(false))
			return err
		}
		if set.Source = source.Name; source.Name == "gsm8k" {
			set.Source = "openai/gsm8k" // the name that verl has a reward for
		}
		if set.Problems = dataset.First(problems, o.Limit); o.Out == "-" {
			return write(set, cmd.OutOrStdout())
		}
		var content bytes.Buffer
		if err := write(set, &content); err != nil {
			return err
		}
		return writeOutput(cmd, o.Out, content.Bytes(), fmt.Sprintf("%d rows", len(set.Problems)))
	}
	return cmd
}

// openProblems reads the split of --data that the options name, and shows the source's notices.
func openProblems(ctx context.Context, o trainer.Options, usualSplit string, goldOptional bool, show *display.Display) (*dataset.Source, []dataset.Problem, error) {
	if o.Limit < 0 {
		return nil, nil, usage.Errorf("--limit %d is out of range; use 0 for all, or more", o.Limit)
	}
	source, err := dataset.Open(ctx, o.Data, o.Reading(goldOptional))
	if err != nil {
		return nil, nil, err
	}
	for _, notice := range source.Notices {
		show.Notice(notice)
	}
	problems, err := source.Problems(o.Split, usualSplit)
	return source, problems, err
}
