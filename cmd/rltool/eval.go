package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

type evalResult struct {
	Model string `json:"model"`
	Data  string `json:"data"`
	eval.Summary
}

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [RUN]",
		Short: "Score a run, a model or a server's model",
		Long: `Score a run's adapter, a --model or a --server, greedily.

With none of them it scores the newest run, or else the default model. A run is scored with the
agent and on the held-out problems that it was trained with, unless flags say otherwise.`,
		Example: `  rltool eval
  rltool eval --model Qwen/Qwen3-0.6B --data wordmath
  rltool eval --server http://localhost:8000 --model my-model --data problems.jsonl --out scores`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	s := newSubject(f)
	dataFlags(f, &s.Options, "test")
	f.IntVar(&s.EvalLimit, "eval-limit", 0, "problems to score; 0 scores all (default 300 with a local model on a CPU, else all)")
	concurrencyFlag(f, &s.concurrency)
	f.StringVar(&s.Out, "out", "", "a new folder for the score and the episodes")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if s.Limit < 0 || s.EvalLimit < 0 || s.concurrency < 1 {
			return usage.Errorf("--limit and --eval-limit must be 0 or more, and --concurrency 1 or more")
		}
		if err := errors.Join(s.choose(append(args, "")[0]), run.CheckFree(s.Out)); err != nil {
			return err
		}
		outcomes, failure := s.evaluate(cmd.Context(), cmd.ErrOrStderr())
		if outcomes == nil {
			return failure
		}
		result := evalResult{s.name(), s.Data, eval.Summarize(outcomes)}
		if result.Errors > 0 && failure == nil {
			display.New(cmd.ErrOrStderr()).Notice(fmt.Sprintf("%d episodes failed, and are left out of the score. One error: %s", result.Errors, anError(outcomes)))
		}
		if *asJSON {
			failure = errors.Join(failure, printJSON(cmd.OutOrStdout(), result))
		} else if result.N > 0 {
			printScore(cmd.OutOrStdout(), result)
		}
		return errors.Join(failure, s.save(result, outcomes))
	}
	return cmd
}

func (s *subject) evaluate(ctx context.Context, progress io.Writer) (outcomes []eval.Outcome, err error) {
	show := display.New(progress)
	problems, err := s.problems(ctx, show)
	if err != nil {
		return nil, err
	}
	err = s.use(ctx, show, func(ctx context.Context, runner rollout.Runner) (err error) {
		if s.server == "" && s.worker.Device != "cuda" && !s.flags.Changed("eval-limit") && s.Limit == 0 {
			s.EvalLimit = 300
		}
		chosen := dataset.First(dataset.First(problems, s.Limit), s.EvalLimit)
		if len(chosen) < len(problems) && s.Limit == 0 {
			show.Printf("Scoring the first %d of %d problems; --eval-limit 0 scores all", len(chosen), len(problems))
		}
		runner.Progress = show.Counter("Scoring")
		grader := reward.NewGrader(reward.Options{Python: s.Python, Progress: progress})
		defer grader.Close()
		outcomes, err = eval.Run(ctx, runner, grader, chosen, 1, s.Seed)
		return err
	})
	return outcomes, err
}

// problems returns those of --data, or else the ones that the run held out.
func (s *subject) problems(ctx context.Context, show *display.Display) ([]dataset.Problem, error) {
	if s.run != "" && s.Data == "" {
		o := s.trained
		if o.NoEval && o.EvalData == "" && o.Data != "gsm8k" && o.Data != "wordmath" {
			return nil, usage.Errorf("%s held no problems out; name some with --data", s.run)
		}
		inherit(s.flags, "split", &s.Split, o.EvalSplit)
		o.NoEval, o.EvalLimit, o.EvalSplit = false, 0, s.Split
		data, err := o.Load(ctx, false)
		if s.Data = o.Data; o.EvalData != "" {
			s.Data = o.EvalData
		}
		return data.HeldOut, err
	}
	source, problems, err := openProblems(ctx, s.Options, dataset.Test, false, show)
	if err != nil {
		return nil, err
	}
	s.Data = source.Name
	return problems, nil
}

func (s *subject) save(result evalResult, outcomes []eval.Outcome) error {
	if s.Out == "" {
		return nil
	}
	dir, err := run.Create(s.Out)
	if err != nil {
		return err
	}
	if err := run.WriteLines(dir.Path("episodes.jsonl"), outcomes); err != nil {
		return err
	}
	return dir.WriteJSON("eval.json", struct {
		Format int `json:"format"`
		evalResult
		Options map[string]any `json:"options"`
	}{run.Format, result, map[string]any{
		"split": s.Split, "agent": s.Agent, "tools": s.Tools, "system": s.System,
		"max_tokens": s.MaxTokens, "max_turns": s.MaxTurns, "think": s.Think, "seed": s.Seed,
	}})
}

func anError(outcomes []eval.Outcome) string {
	for _, outcome := range outcomes {
		if outcome.Error != "" {
			return outcome.Error
		}
	}
	return ""
}

func printScore(out io.Writer, r evalResult) {
	fmt.Fprintf(out, "%s on %s: %.1f%% correct (%d of %d; 95%% interval %.1f%% to %.1f%%)\n",
		display.Plain(r.Model), display.Plain(r.Data), 100*r.Accuracy, r.Correct, r.N, 100*r.CI95[0], 100*r.CI95[1])
	fmt.Fprintf(out, "  strict    %.1f%% also marked the answer\n", 100*r.StrictAccuracy)
	fmt.Fprintf(out, "  cut off   %.1f%%\n", 100*r.CutOff)
	fmt.Fprintf(out, "  tool use  %.1f%%\n", 100*r.ToolUse)
	fmt.Fprintf(out, "  tokens    %.0f an episode\n", r.MeanTokens)
	fmt.Fprintf(out, "  errors    %d\n", r.Errors)
}
