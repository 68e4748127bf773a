package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/scores"
)

type evalResult struct {
	Model string `json:"model"`
	Data  string `json:"data"`
	// Out is the evaluation's folder.
	Out string `json:"out,omitempty"`
	eval.Report
	// Sets has a result for each source, if there are several. The figures above are then of them all.
	Sets []evalResult `json:"sets,omitempty"`
	// Guardrails and Submission, a file's path, are for the benchmarks that have them.
	Guardrails *guardrails `json:"guardrails,omitempty"`
	Submission string      `json:"submission,omitempty"`
	// TrainedOn counts the problems that the model was trained on. They are scored only where the user names them.
	TrainedOn int `json:"trained_on,omitempty"`
	// Notices are what the user should know about the data.
	Notices []string `json:"notices,omitempty"`
	// Ungraded says that no problem has a gold, so the accuracies mean nothing.
	Ungraded bool `json:"ungraded,omitempty"`
}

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
		if name = strings.TrimSpace(name); !slices.Contains(*l, name) {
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

With none of them it scores the newest run, or else the default model. A run is scored with the
agent and on the held-out problems that it was trained with, unless flags say otherwise.
Each episode is stored as it ends. To continue an evaluation that stopped, repeat its command.`,
		Example: `  rltool eval
  rltool eval --model Qwen/Qwen3-0.6B --data wordmath --gen 8
  rltool eval runs/mine --data gsm8k --data svamp.csv --data mgsm_de.tsv
  rltool eval --server http://localhost:8000 --model my-model --data problems.jsonl --out scores`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	e := &evaluation{subject: newSubject(cmd)}
	dataFlags(f, &e.Options, "test")
	data := f.Lookup("data")
	data.Value, data.Usage = &e.sources, data.Usage+"; repeat it for a table"
	f.IntVar(&e.EvalLimit, "eval-limit", 0, "problems to score in each source; 0 scores all (default 300 with a local model on a CPU, else and for a benchmark all)")
	f.IntVar(&e.Gen, "gen", 1, "episodes for each problem, for pass@k and a majority vote")
	f.Float64Var(&e.temperature, "temperature", 0, "0 is greedy (default 0, or 1 with --gen)")
	f.BoolVar(&e.noGold, "no-gold", false, "take problems that have no answer, and store the replies for compare --judge")
	f.StringVar(&e.Out, "out", "", "a new folder for the score and the episodes (default: one under evals/)")
	asJSON := jsonFlag(f)
	configFlag(cmd, heldOutKeys)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !f.Changed("temperature") && e.Gen > 1 {
			e.temperature = 1
		}
		if e.Limit < 0 || e.EvalLimit < 0 || !(e.temperature >= 0 && e.temperature <= 2) || e.Gen < 1 || e.Gen > 1024 {
			return usage.Errorf("--limit and --eval-limit must be 0 or more, --temperature 0 to 2, and --gen 1 to 1024")
		}
		if err := errors.Join(e.choose(append(args, "")[0]), scores.CheckUsable(e.Out)); err != nil {
			return err
		}
		if err := cmp.Or(e.checkModelFlags(cmd), e.checkReadingFlags(cmd)); err != nil {
			return err
		}
		e.show = display.New(cmd.ErrOrStderr())
		result, failure := e.evaluate(cmd.Context())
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

// heldOutKeys lets eval score what train would hold out. Beside eval-data, the keys about the data are training's.
func heldOutKeys(keys configKeys) {
	if _, has := keys["eval-data"]; has {
		keys.rename("eval-data", "data")
		delete(keys, "split")
		delete(keys, "limit")
	}
	keys.rename("eval-split", "split")
}

func (e *evaluation) checkReadingFlags(cmd *cobra.Command) error {
	if e.sources == nil && e.trained != nil {
		return checkReadingFlags(cmd, e.trained.Options.Data, e.trained.Options.EvalData)
	}
	return checkReadingFlags(cmd, e.sources...)
}
