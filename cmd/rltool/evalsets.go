package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// readSets returns the problems of each --data, or else those that the run held out, and settles the sources' names.
func (e *evaluation) readSets(ctx context.Context) (sets [][]dataset.Problem, err error) {
	if e.past, err = e.history(); err != nil {
		return nil, err
	}
	if e.run != "" && e.sources == nil {
		heldOut, err := e.readHeldOut(ctx)
		return [][]dataset.Problem{heldOut}, err
	}
	if e.sources == nil {
		e.sources = sourceList{""}
	}
	for i, name := range e.sources {
		if _, benchmark := benchmarkOf(name); benchmark != "" && len(e.sources) > 1 {
			return nil, usage.Errorf("%s brings its own agent, so score it alone", name)
		}
		e.Data = name
		if e.run != "" {
			disinheritForBenchmark(e.flags, &e.Options, e.trained.Options)
		}
		source, problems, err := openProblems(ctx, e.Options, dataset.Test, e.goldOptional(), e.show)
		if err != nil {
			return nil, err
		}
		if err := e.findExamples(ctx); err != nil { // the first source's
			return nil, err
		}
		e.notices, e.setting.Private = append(e.notices, source.Notices...), append(e.setting.Private, e.DataPaths()...)
		e.sources[i], sets = source.Name, append(sets, demo.Unseen(e.setting.Examples, problems))
	}
	e.Data = e.sources.String()
	return sets, nil
}

func (e *evaluation) goldOptional() bool { return e.noGold || program.Is(e.Agent) }

// readHeldOut returns the problems that the run holds out of its data as that is now, or all of the split that the user names.
func (e *evaluation) readHeldOut(ctx context.Context) ([]dataset.Problem, error) {
	o := e.trained.Options
	if o.NoEval && o.EvalData == "" && o.Data != "gsm8k" && o.Data != "wordmath" && o.Data != "safety" {
		return nil, usage.Errorf("%s held no problems out; name some with --data", e.run)
	}
	inheritReading(e.flags, &e.Options, o)
	o.Map, o.Prompt, o.Encoding, o.Decimal = e.Map, e.Prompt, e.Encoding, e.Decimal
	o.NoEval, o.EvalLimit = false, 0
	load := o.Load
	if e.flags.Changed("split") {
		o.EvalSplit, load = e.Split, o.LoadEvalSplit
	}
	data, err := load(ctx, e.goldOptional(), e.past)
	if err != nil {
		return nil, err
	}
	e.Data = cmp.Or(o.EvalData, o.Data)
	if len(data.HeldOut) == 0 {
		return nil, usage.Errorf("%s has been trained on all that it could hold out of %s; name other problems with --data", e.run, e.Data)
	}
	e.sources, e.notices = sourceList{e.Data}, data.Notices
	if data.Source.SHA256 != e.trained.DataSHA256 {
		e.notices = append(e.notices, o.Data+" has changed since the run began; no problem that it was trained on is held out")
	}
	for _, notice := range e.notices {
		e.show.Notice(notice)
	}
	return data.HeldOut, nil
}

// tasks returns the episodes to run, and the source of each.
func (e *evaluation) tasks(sets [][]dataset.Problem) (tasks []rollout.Task, sources []string) {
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
