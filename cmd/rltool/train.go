package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/trainer"
)

func trainCommand() *cobra.Command {
	o := trainer.Defaults()
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Train a LoRA adapter, and say whether the model improved",
		Example: `  rltool train --algo grpo --gen 4
  rltool train --data wordmath --steps 20
  rltool train --model Qwen/Qwen3-0.6B --data problems.jsonl --out runs/mine`,
		Args: arguments(0, 0),
	}
	f := cmd.Flags()
	f.StringVar(&o.Algo, "algo", o.Algo, "the algorithm: grpo")
	f.IntVar(&o.Gen, "gen", o.Gen, "episodes for each problem, which are compared with each other")
	f.IntVar(&o.Batch, "batch", o.Batch, "problems in each step")
	f.IntVar(&o.Steps, "steps", 0, "steps to take (default 32, or 200 on CUDA)")
	f.IntVar(&o.Epochs, "epochs", 0, "passes over the training problems, in place of --steps")
	f.Float64Var(&o.LR, "lr", o.LR, "the learning rate")
	f.IntVar(&o.LoRARank, "lora-rank", o.LoRARank, "the adapter's rank; its alpha is twice that")
	rewardFlags(f, &o)
	f.StringVar(&o.Scale, "scale", o.Scale, "none, or std to divide advantages by their group's deviation")
	dataFlags(f, &o, "train")
	f.StringVar(&o.EvalData, "eval-data", "", "the held-out problems (default: the test split of --data, or a part of it)")
	f.StringVar(&o.EvalSplit, "eval-split", "", "the held-out split; use validation to tune (default test)")
	f.IntVar(&o.EvalLimit, "eval-limit", o.EvalLimit, "held-out problems to score; 0 scores all")
	f.BoolVar(&o.NoEval, "no-eval", false, "hold nothing out, and score nothing before or after")
	agentFlags(f, &o)
	modelFlags(f, &o)
	f.StringVar(&o.Out, "out", "", "the run directory (default: a new one under runs/)")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		job, err := trainer.Prepare(cmd.Context(), o, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		result, err := job.Run(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result)
		}
		printVerdict(cmd.OutOrStdout(), result)
		return nil
	}
	return cmd
}

func printVerdict(out io.Writer, r trainer.Result) {
	fmt.Fprintln(out)
	data := display.Plain(r.Data)
	switch h, m := r.HeldOut, r.Reward; {
	case h != nil:
		fmt.Fprintf(out, "%s on %d held-out problems of %s: %.1f%% -> %.1f%%.\n", finding("The model", h.Difference, h.PValue), h.N, data, 100*h.Before, 100*h.After)
		printChange(out, h, m)
	case m != nil:
		fmt.Fprintf(out, "%s on %d held-out problems of %s: %.3f -> %.3f.\n", finding("The reward", m.After-m.Before, m.PValue), m.N, data, m.Before, m.After)
		fmt.Fprintf(out, "  change     %+.3f (95%% interval %+.3f to %+.3f), p = %.2g (paired t test)\n", m.After-m.Before, m.CI95[0], m.CI95[1], m.PValue)
		fmt.Fprintln(out, "The problems have no golds, so read some episodes to see that the reward is not being gamed.")
	default:
		fmt.Fprintf(out, "Trained for %d steps. Nothing was held out, so whether the model improved is not known.\n", r.Steps)
	}
	if r.Updates == 0 {
		fmt.Fprintln(out, "Nothing was learned: in every group the episodes all had the same reward.")
	}
	for _, notice := range r.Notices {
		fmt.Fprintln(out, "Note:", display.Plain(notice))
	}
	fmt.Fprintf(out, "The run is in %s. Next: rltool curves %[1]s\n", display.Plain(r.Run))
}

func finding(subject string, difference, p float64) string {
	switch {
	case p >= 0.05:
		return "No clear difference"
	case difference > 0:
		return subject + " improved"
	}
	return subject + " got worse"
}

func printChange(out io.Writer, h *trainer.HeldOut, reward *eval.MeanComparison) {
	fmt.Fprintf(out, "  change     %+.1f points (95%% interval %+.1f to %+.1f)\n", 100*h.Difference, 100*h.CI95[0], 100*h.CI95[1])
	fmt.Fprintf(out, "  paired     %d fixed, %d broken, p = %.2g (exact McNemar)\n", h.Fixed, h.Broken, h.PValue)
	fmt.Fprintf(out, "  no answer  %d of the fixed had none before, %d of the broken have none now\n", h.FixedUnanswered, h.BrokenUnanswered)
	fmt.Fprintf(out, "  cut off    %.1f%% -> %.1f%%\n", 100*h.A.CutOff, 100*h.B.CutOff)
	fmt.Fprintf(out, "  tokens     %.0f -> %.0f an episode\n", h.A.MeanTokens, h.B.MeanTokens)
	if h.A.ToolUse+h.B.ToolUse > 0 {
		fmt.Fprintf(out, "  tool use   %.1f%% -> %.1f%%\n", 100*h.A.ToolUse, 100*h.B.ToolUse)
	}
	fmt.Fprintf(out, "  reward     %.3f -> %.3f, p = %.2g (paired t test)\n", reward.Before, reward.After, reward.PValue)
	if h.Difference > 0 {
		fmt.Fprintln(out, "Part of a short run's gain may be format or fewer cut-offs, not better reasoning.")
	}
}
