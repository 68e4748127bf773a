package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/job/evaluate"
	"github.com/rltool/rltool/internal/run"
)

// A sourceList is a --data that may be repeated, or hold several names with commas between them.
type sourceList []string

func (l *sourceList) String() string { return strings.Join(*l, ", ") }
func (*sourceList) Type() string     { return "strings" }

func (l *sourceList) Set(value string) error {
	names := []string{value}
	if _, err := os.Stat(value); err != nil {
		names = strings.Split(value, ",")
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if !slices.Contains(*l, name) {
			*l = append(*l, name)
		}
	}
	return nil
}

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [RUN]",
		Short: "Score a run, a model or a server's model",
		Long: `Score a run's adapter, a --model or a --server.

With none of them it scores the newest run, or else the default model. A run is scored on its held-out
problems, with its own agent, reward and metric, unless flags say otherwise.
Each episode is stored as it ends. To continue an evaluation that stopped, repeat its command.`,
		Example: `  rltool eval
  rltool eval --model Qwen/Qwen3-0.6B --data wordmath --gen 8
  rltool eval runs/mine --data gsm8k --data svamp.csv --data mgsm_de.tsv
  rltool eval runs/mine --metric py:check.py:valid
  rltool eval --server http://localhost:8000 --model my-model --data problems.jsonl --out scores`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	o := optionFlags(cmd, "eval")
	var e evaluate.Evaluation
	f.Lookup("data").Value = (*sourceList)(&e.Sources)
	f.Float64Var(&e.Temperature, "temperature", 0, "0 is greedy (default 0, or 1 with --gen)")
	f.BoolVar(&e.NoGold, "no-gold", false,
		"take problems that have no answer and no reward, and store the replies for compare")
	asJSON := jsonFlag(f)
	configFlag(cmd, evalKeys(cmd))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !f.Changed("temperature") && o.Gen > 1 {
			e.Temperature = 1
		}
		if o.Limit < 0 || o.EvalLimit < 0 || !(e.Temperature >= 0 && e.Temperature <= 2) || o.Gen < 1 || o.Gen > 1024 {
			return usage.Errorf("--limit and --eval-limit must be 0 or more, --temperature 0 to 2, and --gen 1 to 1024")
		}
		e.Session = newSession(cmd, o)
		if err := errors.Join(e.Choose(optionalArgument(args)), run.CheckEvalOut(o.Out)); err != nil {
			return err
		}
		if namesRunsOwnData(cmd, &e) {
			e.Sources = nil
		}
		data := e.Sources
		if data == nil && e.Run != nil {
			data = []string{e.Run.Options.Data, e.Run.Options.EvalData}
		}
		err := cmp.Or(checkModelFlags(cmd, e.Session), checkRewardFlags(cmd, &e.Options), checkEvalFlags(cmd, &e),
			checkReadingFlags(cmd, data...))
		if err != nil {
			return err
		}
		result, failure := e.Evaluate(cmd.Context())
		if result == nil {
			return failure
		}
		if *asJSON {
			return errors.Join(failure, printJSON(cmd.OutOrStdout(), result))
		}
		if result.N > 0 {
			printScore(cmd.OutOrStdout(), *result)
			fmt.Fprintf(cmd.OutOrStdout(), "The episodes are in %s.\n", display.Plain(result.Out))
		}
		return failure
	}
	return cmd
}
