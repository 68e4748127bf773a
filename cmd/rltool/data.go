package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/build"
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
	var b build.Builder
	f.StringVar(&b.FromRun, "from-run", "", "keep the correct training episodes of this run")
	f.BoolVar(&b.Toolformer, "toolformer", false,
		"let --model propose calls within the solutions, and keep those that lower its loss")
	o := optionFlags(cmd, "data build")
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write, err := setWriter(*out)
		if err != nil {
			return err
		}
		b.Session = newSession(cmd, o)
		set, err := b.EmptySet(*format)
		if err != nil {
			return err
		}
		if err := write(set, io.Discard); err != nil { // refuses an unknown format before any download
			return err
		}
		if *out == "-" {
			noteUnused(cmd, "is for a file of --out", "force")
		} else if err := checkOutput(*out, *force, b.Inputs()); err != nil {
			return err
		}
		if err := checkBuildFlags(cmd, &b); err != nil {
			return err
		}
		return b.Build(cmd.Context(), set, func(set dataset.Set) error {
			if *out == "-" {
				return write(set, cmd.OutOrStdout())
			}
			var content bytes.Buffer
			// The file may have appeared in the hours that a teacher takes.
			if err := cmp.Or(checkOutput(*out, *force, b.Inputs()), write(set, &content)); err != nil {
				return err
			}
			return writeOutput(cmd, *out, content.Bytes(), fmt.Sprintf("%d rows", len(set.Problems)))
		})
	}
	return cmd
}

// setWriter chooses the file format by the extension of --out.
func setWriter(out string) (func(dataset.Set, io.Writer) error, error) {
	extension := strings.ToLower(filepath.Ext(out))
	switch {
	case extension == ".parquet":
		return dataset.Set.WriteParquet, nil
	case extension == ".jsonl" || out == "-":
		return dataset.Set.WriteJSONL, nil
	}
	return nil, usage.Unknown("file type", out, ".parquet", ".jsonl", "- for standard output")
}

// checkBuildFlags refuses the flags that have no effect, which depends on where the replies come from.
func checkBuildFlags(cmd *cobra.Command, b *build.Builder) (err error) {
	o := &b.Options
	if b.FromRun != "" {
		const why = "is for --data, and --from-run brings its own problems"
		err = refuseUnused(cmd, why, append(config.Names(config.ForReading), "split")...)
	} else {
		err = checkReadingFlags(cmd, o.Data)
	}
	if err != nil {
		return err
	}
	if b.AsksTeacher() {
		return checkModelFlags(cmd, b.Session)
	}
	unused := append(config.Names(config.ForEpisodes), "key-env", "server-args")
	if (o.Agent != "tool" && o.Agent != "direct") || b.FromRun != "" {
		unused = append(unused, "agent")
	}
	if !b.Toolformer {
		unused = append(unused, config.Names(config.ForLoading)...)
		unused = append(unused, "timeout")
	}
	return refuseUnused(cmd, "is for the episodes of a model, which answers only with --server or --model", unused...)
}
