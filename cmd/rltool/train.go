package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/verdict"
	"github.com/rltool/rltool/trainer"
)

func trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Train a LoRA adapter, and say whether the model improved",
		Example: `  rltool train --algo grpo --gen 4
  rltool train --data wordmath --algo sft,grpo --time 20m --ui
  rltool train --init runs/first --algo dapo --kl 0.01
  rltool train --model Qwen/Qwen3-0.6B --data problems.jsonl --out runs/mine
  rltool train --resume runs/mine`,
		Args: arguments(0, 0),
	}
	o := optionFlags(cmd, "train")
	resume := cmd.Flags().String("resume", "", "a run to continue, with no other flag; --steps may extend it")
	withPage := cmd.Flags().Bool("ui", false, "serve the live page of rltool ui for as long as the run lasts")
	asJSON := jsonFlag(cmd.Flags())
	configFlag(cmd)
	groupFlagsInHelp(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var job *trainer.Job
		if *resume != "" {
			job, err = resumeJob(cmd, o, *resume)
		} else {
			job, err = newJob(cmd, o)
		}
		if err != nil {
			return err
		}
		if *withPage {
			defer servePageDuring(cmd, job)()
		}
		result, err := job.Run(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		printTraining(cmd.OutOrStdout(), result)
		return nil
	}
	return cmd
}

func newJob(cmd *cobra.Command, o *config.Options) (*trainer.Job, error) {
	s, err := trainingSession(cmd, o)
	if err != nil {
		return nil, err
	}
	s.UseServedModel(cmd.Context())
	return trainer.NewJob(cmd.Context(), s)
}

// trainingSession completes and checks the flags of a new run.
func trainingSession(cmd *cobra.Command, o *config.Options) (*session.Session, error) {
	if err := refuseZeros(cmd.Flags()); err != nil {
		return nil, err
	}
	s := newSession(cmd, o)
	if o.Init != "" {
		if err := s.InheritInit(); err != nil {
			return nil, err
		}
	}
	return s, checkTrainFlags(cmd, &s.Options)
}

func resumeJob(cmd *cobra.Command, typed *config.Options, name string) (*trainer.Job, error) {
	stored, err := session.OpenRun(name)
	if err != nil {
		return nil, err
	}
	s := newSession(cmd, &stored.Options)
	s.Options.Overlay(*typed, s.Given)
	if err := checkTrainFlags(cmd, &s.Options); err != nil {
		return nil, err
	}
	return trainer.Resume(cmd.Context(), s, stored)
}

func printTraining(out io.Writer, result trainer.Result) {
	fmt.Fprintln(out)
	verdict.Run(out, result)
	if result.Judge != nil {
		fmt.Fprintf(out, "The judge was %s.\n", display.Plain(result.Judge.String()))
	}
	if result.Metric == eval.PairAccuracy {
		fmt.Fprintf(out, "To train a policy on it, give --reward model:%s\n", display.Plain(result.Run))
	}
	fmt.Fprintf(out, "The run is in %s. Next: rltool ui %[1]s\n", display.Plain(result.Run))
}
