package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/trainer"
)

func dataCommand() *cobra.Command {
	return group("data", "Write SFT and RL sets, or show how a file is read", dataBuildCommand(), dataShowCommand())
}

func dataBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Write problems as an RL or SFT set that TRL loads",
		Long: `Write problems as an RL or SFT set that TRL loads.

An SFT set's replies are the data's own solutions. With --tools their <<2*3=6>> notes become tool calls,
and with --toolformer the model proposes the calls. With --from-run, --server or --model the replies
are a model's correct episodes instead. Those are stored under evals/ as they end, so to continue
a build that stopped, repeat its command.`,
		Example: `  rltool data build --data gsm8k --format rl --out rl.parquet
  rltool data build --data gsm8k --format sft --tools calculator --out calls.jsonl
  rltool data build --from-run runs/mine --out correct.jsonl
  rltool data build --data gsm8k --server http://localhost:8000 --gen 4 --out teacher.jsonl`,
		Args: arguments(0, 0),
	}
	f := cmd.Flags()
	format := f.String("format", "", "rl, sft, alpaca or verl (default rl, or sft where replies are made)")
	out := f.String("out", "-", "a .parquet or .jsonl file, or - for JSONL on standard output")
	force := forceFlag(f)
	b := &builder{}
	f.StringVar(&b.fromRun, "from-run", "", "keep the correct training episodes of this run")
	f.BoolVar(&b.toolformer, "toolformer", false, "let --model propose calls within the solutions, and keep those that lower its loss")
	b.subject = newSubject(cmd)
	f.IntVar(&b.Gen, "gen", 1, "episodes for each problem, from --server or --model; more than one are sampled at temperature 1")
	dataFlags(f, &b.Options, "train")
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write := dataset.Set.WriteJSONL
		switch extension := strings.ToLower(filepath.Ext(*out)); {
		case extension == ".parquet":
			write = dataset.Set.WriteParquet
		case extension != ".jsonl" && *out != "-":
			return usage.Unknown("file type", *out, ".parquet", ".jsonl", "- for standard output")
		}
		b.show = display.New(cmd.ErrOrStderr())
		set, err := b.emptySet(*format)
		if err != nil {
			return err
		}
		if err := write(set, io.Discard); err != nil { // refuses an unknown format before any download
			return err
		}
		checkOut := func() error {
			if *out == "-" {
				return nil
			}
			return checkOutput(*out, *force, b.inputs())
		}
		if err := checkOut(); err != nil {
			return err
		}
		if *out == "-" {
			noteUnused(cmd, "is for a file of --out", "force")
		}
		if err := b.checkFlags(cmd); err != nil {
			return err
		}
		return b.build(cmd.Context(), set, func(set dataset.Set) error {
			if *out == "-" {
				return write(set, cmd.OutOrStdout())
			}
			var content bytes.Buffer
			// The file may have appeared in the hours that a teacher takes.
			if err := cmp.Or(checkOut(), write(set, &content)); err != nil {
				return err
			}
			return writeOutput(cmd, *out, content.Bytes(), fmt.Sprintf("%d rows", len(set.Problems)))
		})
	}
	return cmd
}

// openProblems reads the split of --data that the options name, and shows the source's notices.
func openProblems(ctx context.Context, o trainer.Options, usualSplit string, goldOptional bool, show *display.Display) (*dataset.Source, []dataset.Problem, error) {
	if o.Limit < 0 {
		return nil, nil, usage.Errorf("--limit %d is out of range; use 0 for all, or more", o.Limit)
	}
	source, err := catalog.Standard().OpenData(ctx, o.Data, o.Reading(goldOptional))
	if err != nil {
		return nil, nil, err
	}
	for _, notice := range source.Notices {
		show.Notice(notice)
	}
	problems, err := source.Problems(o.Split, usualSplit)
	return source, problems, err
}
