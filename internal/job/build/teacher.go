package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/evaluate"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

// episodesOfRun reads only the steps' episodes, so no held-out problem gets into a training set.
func (b *Builder) episodesOfRun() ([]dataset.Problem, error) {
	stored, err := session.OpenRun(b.FromRun)
	if err != nil {
		return nil, err
	}
	o := &b.Options
	o.InheritAgent(stored.Options, b.Given)
	// Of the run's agent only the tools are started, to list them.
	used := config.Options{Tools: o.Tools, Commands: o.Commands, PassEnv: o.PassEnv, TrustRun: o.TrustRun}
	if err := stored.CheckTrust(used, b.Given); err != nil {
		return nil, err
	}
	if o.Env != "" {
		b.worldTools = stored.AgentTools
	}
	var correct []eval.Outcome
	episodes := 0
	for _, path := range stored.StepFiles() {
		outcomes, err := run.ReadLines[eval.Outcome](path)
		if err != nil {
			return nil, err
		}
		episodes += len(outcomes)
		isWrong := func(o eval.Outcome) bool { return !o.Correct && o.World == nil } // a world's are chosen later
		correct = append(correct, slices.DeleteFunc(outcomes, isWrong)...)
	}
	problems, err := b.keepCorrect(correct, episodes)
	return dataset.First(problems, o.Limit), err
}

// askTeacher is an evaluation, so that it keeps each reply, and stays unfinished until the set has been saved.
func (b *Builder) askTeacher(
	ctx context.Context, problems []dataset.Problem, finish func([]dataset.Problem) error,
) error {
	if err := b.FindExamples(ctx); err != nil {
		return err
	}
	b.Options.EvalLimit = 0
	e := &evaluate.Evaluation{Session: b.Session, Sources: []string{b.Options.Data}, RetriesErrors: true}
	if b.Options.Gen > 1 {
		e.Temperature = 1
	}
	save := func(folder *run.Evaluation, result *evaluate.Result) error {
		if result.Models != nil {
			b.Show.Printf("Answered by %s", result.Models)
		}
		b.Show.Printf("All replies, the wrong ones too, are in %s", folder.Dir)
		outcomes := folder.Sorted().Outcomes("")
		kept, err := b.keepCorrect(outcomes, len(outcomes))
		if err != nil {
			return err
		}
		return finish(kept)
	}
	sets := [][]dataset.Problem{demo.Unseen(b.Setting.Examples, problems)}
	b.SamplesMuch = true
	return b.Use(ctx, func(ctx context.Context, runner rollout.Runner) error {
		_, err := e.Score(ctx, runner, sets, "Sampling", save)
		return err
	})
}

func (b *Builder) keepCorrect(outcomes []eval.Outcome, episodes int) ([]dataset.Problem, error) {
	problems := demo.Distil(outcomes)
	good, kept := "is correct", "the correct ones"
	if b.Options.Env != "" {
		good, kept = "has earned a reward and ended well", "the best paid of each problem"
	}
	if problems == nil {
		return nil, fmt.Errorf("none of the %d episodes %s, so there is nothing to write; "+
			"use a stronger model, or more episodes", episodes, good)
	}
	b.Show.Printf("Kept %d of %d episodes: %s, without repeats or failed calls", len(problems), episodes, kept)
	return problems, nil
}
