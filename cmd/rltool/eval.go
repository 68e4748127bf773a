package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/demo"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/program"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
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
	// Ungraded says that no problem has a gold, so the accuracies mean nothing.
	Ungraded bool `json:"ungraded,omitempty"`
}

type evaluation struct {
	*subject
	sources     sourceList
	temperature float64
	noGold      bool
	show        *display.Display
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
	e := &evaluation{subject: newSubject(f)}
	dataFlags(f, &e.Options, "test")
	data := f.Lookup("data")
	data.Value, data.Usage = &e.sources, data.Usage+"; repeat it for a table"
	f.IntVar(&e.EvalLimit, "eval-limit", 0, "problems to score in each source; 0 scores all (default 300 with a local model on a CPU, else and for a benchmark all)")
	f.IntVar(&e.Gen, "gen", 1, "episodes for each problem, for pass@k and a majority vote")
	f.Float64Var(&e.temperature, "temperature", 0, "0 is greedy (default 0, or 1 with --gen)")
	f.BoolVar(&e.noGold, "no-gold", false, "take problems that have no answer, and store the replies for compare --judge")
	f.StringVar(&e.Out, "out", "", "a new folder for the score and the episodes (default: one under evals/)")
	asJSON := jsonFlag(f)
	configFlag(cmd)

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

// evaluate returns a result also where too many episodes failed.
func (e *evaluation) evaluate(ctx context.Context) (result *evalResult, err error) {
	sets, err := e.readSets(ctx)
	if err != nil {
		return nil, err
	}
	err = e.use(ctx, e.show, func(ctx context.Context, runner rollout.Runner) (err error) {
		result, err = e.score(ctx, runner, sets, "Scoring", func(folder *scores.Folder, result *evalResult) error {
			return e.finishBenchmark(ctx, runner, sets, folder, result)
		})
		return err
	})
	return result, err
}

// score runs the episodes that the folder lacks. The evaluation stays unfinished until finish has ended well too.
func (e *evaluation) score(ctx context.Context, runner rollout.Runner, sets [][]dataset.Problem, label string, finish func(*scores.Folder, *evalResult) error) (result *evalResult, err error) {
	tasks, sources := e.tasks(sets)
	folder, err := scores.Open(e.Out, e.settings(tasks))
	if err != nil {
		return nil, err
	}
	var pending []rollout.Task
	var places []int
	for i, task := range tasks {
		if _, done := folder.Entries[i]; !done {
			pending, places = append(pending, task), append(places, i)
		}
	}
	if len(folder.Entries) > 0 {
		e.show.Printf("Continuing %s, which has %d of %d episodes", folder.Dir, len(folder.Entries), len(tasks))
	}
	runner.Progress, runner.Sampling.Temperature, runner.Earlier = e.show.Counter(label), e.temperature, len(folder.Entries)
	grader := reward.NewGrader(reward.Options{Python: e.Python, Progress: e.show.Out()})
	defer grader.Close()
	failure := eval.Run(ctx, runner, grader, pending, func(i int, o eval.Outcome) error {
		return folder.Add(scores.Entry{Task: places[i], Data: sources[places[i]], Outcome: o})
	})
	if failure == nil || errors.As(failure, new(*rollout.FailureError)) {
		result = e.result(folder, failure == nil)
	}
	if failure == nil {
		failure = finish(folder, result)
	}
	if failure != nil {
		e.show.Printf("The episodes so far are in %s. The same command continues from there.", folder.Dir)
		return result, errors.Join(failure, folder.Close(nil))
	}
	return result, folder.Close(result)
}

// readSets returns the problems of each --data, or else those that the run held out, and settles the sources' names.
func (e *evaluation) readSets(ctx context.Context) (sets [][]dataset.Problem, err error) {
	if e.run != "" && e.sources == nil {
		o := e.trained
		if o.NoEval && o.EvalData == "" && o.Data != "gsm8k" && o.Data != "wordmath" && o.Data != "safety" {
			return nil, usage.Errorf("%s held no problems out; name some with --data", e.run)
		}
		inherit(e.flags, "split", &e.Split, o.EvalSplit)
		o.NoEval, o.EvalLimit, o.EvalSplit = false, 0, e.Split
		data, err := o.Load(ctx, e.noGold || program.Is(e.Agent))
		e.Data = cmp.Or(o.EvalData, o.Data)
		e.sources = sourceList{e.Data}
		return [][]dataset.Problem{data.HeldOut}, err
	}
	if e.sources == nil {
		e.sources = sourceList{""}
	}
	for i, name := range e.sources {
		if _, benchmark := extension.BenchmarkOf(name); benchmark != "" && len(e.sources) > 1 {
			return nil, usage.Errorf("%s brings its own agent, so score it alone", name)
		}
		e.Data = name
		if e.run != "" {
			disinheritForBenchmark(e.flags, &e.Options, e.trained)
		}
		source, problems, err := openProblems(ctx, e.Options, dataset.Test, e.noGold || program.Is(e.Agent), e.show)
		if err != nil {
			return nil, err
		}
		if err := e.findExamples(ctx); err != nil { // the first source's
			return nil, err
		}
		e.sources[i], sets = source.Name, append(sets, demo.Unseen(e.setting.Examples, problems))
	}
	e.Data = e.sources.String()
	return sets, nil
}

// tasks returns the episodes to run, and the source of each.
func (e *evaluation) tasks(sets [][]dataset.Problem) (tasks []rollout.Task, sources []string) {
	if _, benchmark := extension.BenchmarkOf(e.Data); benchmark == "" && !e.overChat() && e.worker.Device != "cuda" && !e.flags.Changed("eval-limit") && e.Limit == 0 {
		e.EvalLimit = 300
	}
	for i, problems := range sets {
		chosen := dataset.First(dataset.First(problems, e.Limit), e.EvalLimit)
		if len(chosen) < len(problems) && e.Limit == 0 {
			e.show.Printf("Scoring the first %d of %d problems of %s; --eval-limit 0 scores all", len(chosen), len(problems), e.sources[i])
		}
		tasks = append(tasks, rollout.Tasks(chosen, e.Gen, e.Seed)...)
		sources = append(sources, slices.Repeat(e.sources[i:i+1], len(chosen)*e.Gen)...)
	}
	return tasks, sources
}

func (e *evaluation) settings(tasks []rollout.Task) scores.Settings {
	digest := sha256.New()
	for _, task := range tasks {
		fmt.Fprintf(digest, "%v %q\n", task.Problem.Prompt(""), task.Problem.Gold)
		digest.Write(task.Problem.Scene)
	}
	return scores.Settings{
		Model: e.name(), PolicyVersion: e.version, Base: e.Model, Server: e.Server, Precision: e.Precision, Quant: e.Quant,
		Data: e.Data, Problems: fmt.Sprintf("%x", digest.Sum(nil)),
		Agent: e.Agent, Tools: e.Tools, System: e.System, MaxTokens: e.MaxTokens, MaxTurns: e.MaxTurns, Think: e.Think,
		Setup:       setupDigest(e.Options),
		Temperature: e.temperature, Gen: e.Gen, Seed: e.Seed,
	}
}

// setupDigest is empty unless the agent has more to it than its name.
func setupDigest(o trainer.Options) string {
	if o.Agents == nil && o.Commands == nil && o.Guards == nil && o.Shots == 0 && o.ContextBudget == 0 {
		return ""
	}
	text, _ := json.Marshal([]any{o.Agents, o.Commands, o.Guards, o.Shots, o.ContextBudget}) // they have been checked
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func (e *evaluation) result(folder *scores.Folder, warn bool) *evalResult {
	entries := folder.Sorted()
	result := &evalResult{Model: e.name(), Data: e.Data, Out: string(folder.Dir), Report: eval.NewReport(scores.Outcomes(entries, ""))}
	result.Ungraded = !slices.ContainsFunc(entries, func(entry scores.Entry) bool { return entry.Problem.Gold != "" })
	for _, data := range e.sources {
		if len(e.sources) > 1 {
			result.Sets = append(result.Sets, evalResult{Model: e.name(), Data: data, Report: eval.NewReport(scores.Outcomes(entries, data))})
		}
	}
	if i := slices.IndexFunc(entries, func(entry scores.Entry) bool { return entry.Error != "" }); i >= 0 && warn {
		e.show.Notice(fmt.Sprintf("%d episodes failed, and are left out of the score. One error: %s", result.Errors, entries[i].Error))
	}
	if slices.ContainsFunc(entries, trimmed) {
		e.show.Notice("In some episodes the server's count of prompt tokens stopped growing, so it may be dropping the start of the conversation. Raise its context length.")
	}
	return result
}

func trimmed(entry scores.Entry) bool {
	return slices.ContainsFunc(entry.Turns, func(turn rollout.Turn) bool {
		return turn.Parent >= 0 && turn.PromptTokens > 0 && turn.PromptTokens <= entry.Turns[turn.Parent].PromptTokens
	})
}
