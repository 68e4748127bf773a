package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/view/verdict"
	"github.com/rltool/rltool/trainer"
)

func trainCommand() *cobra.Command {
	o := trainer.Defaults()
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Train a LoRA adapter, and say whether the model improved",
		Example: `  rltool train --algo grpo --gen 4
  rltool train --data wordmath --algo sft,grpo --time 20m
  rltool train --init runs/first --algo dapo --kl 0.01
  rltool train --model Qwen/Qwen3-0.6B --data problems.jsonl --out runs/mine
  rltool train --resume runs/mine`,
		Args: arguments(0, 0),
	}
	f := cmd.Flags()
	trainFlags(f, &o)
	resume := f.String("resume", "", "a run to continue, with no other flag; --steps may extend it")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var job *trainer.Job
		if *resume != "" {
			job, err = trainer.Resume(cmd.Context(), *resume, func(stored *trainer.Options) error {
				if err := overlay(f, &o, stored); err != nil {
					return err
				}
				return checkTrainFlags(cmd, o)
			}, cmd.ErrOrStderr())
		} else if err = completeOptions(cmd, &o); err == nil {
			takeServedModel(cmd.Context(), f, &o)
			job, err = trainer.Prepare(cmd.Context(), o, cmd.ErrOrStderr())
		}
		if err != nil {
			return err
		}
		noteUnusedInJob(cmd, o, job)
		result, err := job.Run(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		fmt.Fprintln(cmd.OutOrStdout())
		verdict.Run(cmd.OutOrStdout(), result)
		if result.Judge != nil {
			fmt.Fprintf(cmd.OutOrStdout(), "The judge was %s.\n", display.Plain(result.Judge.String()))
		}
		fmt.Fprintf(cmd.OutOrStdout(), "The run is in %s. Next: rltool ui %[1]s\n", display.Plain(result.Run))
		return nil
	}
	return cmd
}

func trainFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.Algo, "algo", o.Algo, "grpo, dapo, dr-grpo, gspo, cispo, rloo, rft, dpo or sft; or two stages, as in sft,grpo")
	f.StringVar(&o.Init, "init", "", "a run or a PEFT folder to continue from, with its model, agent and data")
	f.IntVar(&o.Gen, "gen", o.Gen, "episodes for each problem, which are compared with each other")
	f.IntVar(&o.Batch, "batch", 0, "problems in each step (default 8, or 4 for sft)")
	f.IntVar(&o.Steps, "steps", 0, "steps to take (default 32, 40 for sft, 200 on CUDA, or as many as --time allows)")
	f.IntVar(&o.Epochs, "epochs", 0, "passes over the training problems, in place of --steps")
	f.DurationVar(&o.Time, "time", 0, "the most that the run may take, scores included, such as 90m")
	f.Float64Var(&o.LR, "lr", 0, "the learning rate (default 3e-5, or 2e-4 for sft; at --lora-rank 0, 1e-6 and 2e-5)")
	f.IntVar(&o.Warmup, "warmup", 0, "steps over which the rate rises to --lr")
	f.StringVar(&o.Decay, "decay", o.Decay, "none, linear or cosine: how the rate falls to 0 by the end")
	f.IntVar(&o.Updates, "updates", 0, "optimizer steps in each step, each on a share of its groups (default 1, or 2 for dapo, gspo and cispo)")
	f.Float64Var(&o.KL, "kl", 0, "the weight of the KL distance from the starting policy; for dpo its beta (default 0, or 0.1)")
	f.BoolVar(&o.Curriculum, "curriculum", false, "fill up to half of each step with problems that the model sometimes solves")
	f.IntVar(&o.MaxLength, "max-length", o.MaxLength, "the longest SFT row or pair, in tokens; longer ones are dropped")
	f.IntVar(&o.SFTSteps, "sft-steps", 0, "--steps of the first of two stages (default 40)")
	f.IntVar(&o.SFTBatch, "sft-batch", 0, "--batch of the first of two stages (default 4)")
	f.Float64Var(&o.SFTLR, "sft-lr", 0, "--lr of the first of two stages (default 2e-4)")
	f.IntVar(&o.LoRARank, "lora-rank", o.LoRARank, "the adapter's rank; 0 trains all weights")
	f.Float64Var(&o.LoRAAlpha, "lora-alpha", 0, "the adapter's alpha (default twice its rank)")
	rewardFlags(f, o)
	f.StringVar(&o.Scale, "scale", "", "none, or std to divide advantages by their group's deviation (default none, or std for dapo, gspo and cispo)")
	dataFlags(f, o, "train")
	f.StringVar(&o.EvalData, "eval-data", "", "the held-out problems (default: the test split of --data, or a part of it)")
	f.StringVar(&o.EvalSplit, "eval-split", "", "the held-out split; use validation to tune (default test)")
	f.IntVar(&o.EvalLimit, "eval-limit", o.EvalLimit, "held-out problems to score; 0 scores all")
	f.BoolVar(&o.NoEval, "no-eval", false, "hold nothing out, and score nothing before or after")
	f.IntVar(&o.ValidateEvery, "validate-every", 0, "steps between validations, which pick the best checkpoint (default 10, or 50 for sft)")
	f.IntVar(&o.ValidateLimit, "validate-limit", o.ValidateLimit, "problems to validate on, from the training side")
	f.BoolVar(&o.NoValidate, "no-validate", false, "keep the last checkpoint, and never stop early")
	agentFlags(f, o)
	modelFlags(f, o)
	serverFlags(f, o)
	f.IntVar(&o.Staleness, "staleness", 0, "the versions by which sampling may run ahead of the learner")
	rankFlags(f, &o.NProc, &o.FSDP)
	f.StringVar(&o.Learner, "learner", "", "the URL of an rltool worker to learn on; its secret is in $RLTOOL_WORKER_TOKEN")
	f.StringVar(&o.Out, "out", "", "the run directory (default: a new one under runs/)")
	f.StringVar(&o.Report, "report", "", "also log the metrics to tensorboard, wandb or both")
}

// takeServedModel makes the model of a --server the one to train, unless another is named. The run reports a server's faults.
func takeServedModel(ctx context.Context, f *pflag.FlagSet, o *trainer.Options) {
	if o.Server != "" && !f.Changed("model") && o.Init == "" {
		if served, err := fleet.Examine(ctx, o.Server, o.KeyEnv); err == nil {
			o.Model = cmp.Or(served, o.Model)
		}
	}
}

func completeOptions(cmd *cobra.Command, o *trainer.Options) error {
	f := cmd.Flags()
	if err := refuseZeros(f, "batch", "lr", "updates", "sft-steps", "sft-batch", "sft-lr", "validate-every", "concurrency", "nproc", "lora-alpha"); err != nil {
		return err
	}
	if o.Init != "" {
		if err := inheritInit(f, o); err != nil {
			return err
		}
	}
	return checkTrainFlags(cmd, *o)
}
