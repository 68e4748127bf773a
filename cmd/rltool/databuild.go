package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/tool"
	"github.com/rltool/rltool/trainer"
)

// A builder finds the problems of a set, and the replies that it teaches.
type builder struct {
	*subject
	fromRun    string
	toolformer bool
	show       *display.Display
}

func (b *builder) distils() bool {
	return !b.toolformer && (b.Server != "" || b.flags.Changed("model"))
}

func (b *builder) emptySet(format string) (dataset.Set, error) {
	if b.Agent == "tool" || b.toolformer {
		b.Tools = cmp.Or(b.Tools, "calculator")
	}
	makesReplies := b.fromRun != "" || b.distils() || b.Tools != ""
	switch {
	case makesReplies && format != "" && format != "sft":
		return dataset.Set{}, usage.Errorf("--format %s holds no agent's replies; use --format sft", format)
	case b.fromRun != "" && (b.Data != "" || b.Tools != "" || b.distils()):
		return dataset.Set{}, usage.Errorf("--from-run brings its own problems, tools and replies; leave out --data, --tools, --toolformer, --server and --model")
	case b.fromRun == "" && !b.distils() && b.Tools != "" && !strings.Contains(b.Tools, "calculator"):
		return dataset.Set{}, usage.Errorf("without a model that answers, only calls of calculator can be made; add it to --tools, or give --server or --model")
	case b.toolformer && b.Models.Has(b.Server, b.Model):
		return dataset.Set{}, usage.Errorf("--toolformer measures a loss, which a server does not give; use --model")
	case b.Gen < 1 || b.Gen > 1 && !b.distils():
		return dataset.Set{}, usage.Errorf("--gen must be 1 or more, and needs --server or --model")
	case makesReplies:
		format = "sft"
	}
	return dataset.Set{Format: cmp.Or(format, "rl")}, catalog.Standard().Tools(b.Commands).Check(b.Tools)
}

// checkFlags goes by where the replies come from.
func (b *builder) checkFlags(cmd *cobra.Command) error {
	if b.fromRun != "" {
		if err := refuseUnused(cmd, "is for --data, and --from-run brings its own problems", append(readingFlagNames, "split")...); err != nil {
			return err
		}
	} else if err := checkReadingFlags(cmd, b.Data); err != nil {
		return err
	}
	if b.distils() {
		return b.checkModelFlags(cmd)
	}
	unused := slices.Concat(episodeFlagNames, []string{"key-env", "server-args"})
	if b.Agent != "tool" && b.Agent != "direct" || b.fromRun != "" {
		unused = append(unused, "agent")
	}
	if !b.toolformer {
		unused = slices.Concat(unused, loadingFlagNames, []string{"timeout"})
	}
	return refuseUnused(cmd, "is for the episodes of a model, which answers only with --server or --model", unused...)
}

// inputs returns the files and folders that the build reads.
func (b *builder) inputs() []string {
	paths := b.DataPaths()
	if dir, err := run.Find(b.fromRun); b.fromRun != "" && err == nil {
		paths = append(paths, string(dir))
	}
	return paths
}

// build fills the set, and hands it to save.
func (b *builder) build(ctx context.Context, set dataset.Set, save func(dataset.Set) error) (err error) {
	finish := func(problems []dataset.Problem) error {
		if err := b.findTools(ctx); err != nil {
			return err
		}
		set.Problems, set.System, set.Tools, set.KeepGolds = problems, b.System, demo.Offers(b.tools), b.fromRun != "" || b.distils()
		return save(set)
	}
	if b.fromRun != "" {
		set.Problems, err = b.episodesOfRun()
	} else if err = b.read(ctx, &set); err != nil {
		return err
	} else if b.distils() {
		return b.askTeacher(ctx, set.Problems, finish)
	} else if b.toolformer {
		set.Problems, err = b.proposeCalls(ctx, set.Problems)
	} else if b.Tools != "" {
		set.Problems, err = b.callsFromNotes(ctx, set.Problems)
	}
	if err != nil {
		return err
	}
	return finish(set.Problems)
}

// findTools lists the tools that the rows offer, unless an agent has had them already.
func (b *builder) findTools(ctx context.Context) error {
	if b.tools != nil {
		return nil
	}
	box, err := catalog.Standard().Tools(b.Commands).Open(ctx, b.Tools, kit.Setting{Python: b.Python, Secrets: b.Secrets(), Private: b.DataPaths(), Notice: b.show.Notice})
	if err != nil {
		return err
	}
	defer box.Close()
	b.tools = box.Tools
	return nil
}

func (b *builder) read(ctx context.Context, set *dataset.Set) error {
	teaches := (set.Format == "sft" || set.Format == "alpaca") && !b.distils()
	source, problems, err := openProblems(ctx, b.Options, dataset.Train, teaches, b.show)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(problems, func(p dataset.Problem) bool { return p.Gold == "" && p.Solution == "" && p.Work == nil }) {
		_, err := catalog.Standard().OpenData(ctx, b.Data, b.Reading(false)) // with a gold required, the error names the line and the field
		return err
	}
	if teaches {
		if problems, err = b.withReplies(problems); err != nil {
			return err
		}
	}
	if b.Data, set.Source = source.Name, source.Name; source.Name == "gsm8k" {
		set.Source = "openai/gsm8k" // the name that verl has a reward for
	}
	set.Problems = dataset.First(problems, b.Limit)
	return nil
}

// withReplies leaves out the problems that have the start of a reply and not its rest.
func (b *builder) withReplies(all []dataset.Problem) ([]dataset.Problem, error) {
	const reason = "a prefill, which is the start of a reply, and no completion that goes on from it"
	kept := slices.DeleteFunc(slices.Clone(all), func(p dataset.Problem) bool { return p.Demonstration() == nil })
	if len(kept) == 0 {
		return nil, usage.Errorf("there is nothing to teach: each row has %s; "+
			"add a completion column, or use --format rl", reason)
	}
	if len(kept) < len(all) {
		b.show.Notice(fmt.Sprintf("Left out %d rows that have %s.", len(all)-len(kept), reason))
	}
	if slices.ContainsFunc(kept, func(p dataset.Problem) bool { return p.Prefill != "" }) {
		b.show.Notice(`A reply begins with its row's "prefill". rltool does not train on that part, and other trainers may.`)
	}
	return kept, nil
}

// episodesOfRun reads only the steps' episodes, so no held-out problem gets into a training set.
func (b *builder) episodesOfRun() ([]dataset.Problem, error) {
	stored, err := trainer.OpenRun(b.fromRun)
	if err != nil {
		return nil, err
	}
	// Of the run's agent only the tools are started, to list them.
	inheritAgent(b.flags, &b.Options, stored.Options)
	used := trainer.Options{Tools: b.Tools, Commands: b.Commands, PassEnv: b.PassEnv, TrustRun: b.TrustRun}
	if err := stored.CheckTrust(used, b.flags.Changed); err != nil {
		return nil, err
	}
	var correct []eval.Outcome
	episodes := 0
	for _, path := range stored.Dir.StepFiles() {
		outcomes, err := run.ReadLines[eval.Outcome](path)
		if err != nil {
			return nil, err
		}
		episodes += len(outcomes)
		correct = append(correct, slices.DeleteFunc(outcomes, func(o eval.Outcome) bool { return !o.Correct })...)
	}
	problems, err := b.distil(correct, episodes)
	return dataset.First(problems, b.Limit), err
}

// askTeacher is an evaluation, so that it keeps each reply, and stays unfinished until the set has been saved.
func (b *builder) askTeacher(ctx context.Context, problems []dataset.Problem, finish func([]dataset.Problem) error) error {
	if err := b.findExamples(ctx); err != nil {
		return err
	}
	e := &evaluation{subject: b.subject, sources: sourceList{b.Data}, show: b.show, retriesErrors: true}
	e.EvalLimit = 0
	if b.Gen > 1 {
		e.temperature = 1
	}
	sets := [][]dataset.Problem{demo.Unseen(b.setting.Examples, problems)}
	return b.use(ctx, b.show, func(ctx context.Context, runner rollout.Runner) error {
		_, err := e.score(ctx, runner, sets, "Sampling", func(folder *scores.Folder, result *evalResult) error {
			if result.Models != nil {
				b.show.Printf("Answered by %s", result.Models)
			}
			b.show.Printf("All replies, the wrong ones too, are in %s", folder.Dir)
			outcomes := scores.Outcomes(folder.Sorted(), "")
			kept, err := b.distil(outcomes, len(outcomes))
			if err != nil {
				return err
			}
			return finish(kept)
		})
		return err
	})
}

func (b *builder) distil(outcomes []eval.Outcome, episodes int) ([]dataset.Problem, error) {
	problems := demo.Distil(outcomes)
	if problems == nil {
		return nil, fmt.Errorf("none of the %d episodes is correct, so there is nothing to write; use a stronger model, or more episodes", episodes)
	}
	b.show.Printf("Kept %d of %d episodes: the correct ones, without repeats or failed calls", len(problems), episodes)
	return problems, nil
}

func (b *builder) callsFromNotes(ctx context.Context, problems []dataset.Problem) (kept []dataset.Problem, err error) {
	calculator, err := tool.New("calculator")
	if err != nil {
		return nil, err
	}
	var wrong []string
	withCalls := 0
	for _, problem := range problems {
		p, checked := demo.WithCalls(ctx, problem, calculator)
		if !checked {
			wrong = append(wrong, p.ID)
		} else if kept = append(kept, p); p.Work != nil {
			withCalls++
		}
	}
	if wrong != nil {
		b.show.Notice(fmt.Sprintf("Left out %d rows with a <<calculation>> that the calculator does not bear out; the first is %s.", len(wrong), wrong[0]))
	}
	if withCalls == 0 {
		return nil, usage.Errorf("no solution has a note such as <<2*3=6>> that the calculator bears out; use --toolformer to let a model propose calls")
	}
	b.show.Printf("%d of %d rows call the calculator", withCalls, len(kept))
	return kept, nil
}

// Each text has several places, so this many texts fill the server's batch.
const textsAtOnce = 16

func (b *builder) proposeCalls(ctx context.Context, problems []dataset.Problem) ([]dataset.Problem, error) {
	calculator, err := tool.New("calculator")
	if err != nil {
		return nil, err
	}
	tallies := make([]demo.Tally, len(problems))
	err = b.use(ctx, b.show, func(ctx context.Context, _ rollout.Runner) error {
		if _, err := b.worker.StartScorer(ctx, ""); err != nil {
			return err
		}
		score := func(ctx context.Context, rows []grpo.Row) ([][]float64, error) { return b.worker.Score(ctx, rows, "") }
		toolformer := demo.Toolformer{Policy: b.fleet.BuiltIn(), Calculator: calculator, System: b.System, Score: score}
		progress := b.show.Counter("Trying calls")
		annotating, ctx := errgroup.WithContext(ctx)
		annotating.SetLimit(textsAtOnce)
		for i := 0; i < len(problems) && ctx.Err() == nil; i++ {
			annotating.Go(func() (err error) {
				problems[i], tallies[i], err = toolformer.Annotate(ctx, problems[i])
				return err
			})
			progress(max(0, i+1-textsAtOnce), len(problems))
		}
		return annotating.Wait()
	})
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	var total demo.Tally
	for _, t := range tallies {
		total = demo.Tally{Places: total.Places + t.Places, Ran: total.Ran + t.Ran, Kept: total.Kept + t.Kept}
	}
	b.show.Printf("At %d places the model made %d calls that ran, and %d lowered its loss and were kept", total.Places, total.Ran, total.Kept)
	return problems, nil
}
