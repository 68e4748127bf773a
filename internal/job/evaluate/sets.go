package evaluate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/session"
)

// readSets returns the problems of each source, or else those that the run held out, and settles the sources' names.
func (e *Evaluation) readSets(ctx context.Context) (sets [][]dataset.Problem, err error) {
	if e.past, err = e.History(); err != nil {
		return nil, err
	}
	// The problems of a run that had no environment are not those of one that is named now.
	if e.Run != nil && e.Sources == nil && (e.Options.Env == "" || e.Run.Options.Env != "") {
		heldOut, err := e.readHeldOut(ctx)
		return [][]dataset.Problem{heldOut}, err
	}
	if e.Sources == nil {
		e.Sources = []string{""}
	}
	for i, name := range e.Sources {
		if catalog.Standard().Benchmark(name).Name != "" && len(e.Sources) > 1 {
			return nil, usage.Errorf("%s brings its own agent, so score it alone", name)
		}
		e.Options.Data = name
		source, problems, err := e.OpenSplit(ctx, dataset.Test, e.goldRule())
		if err != nil {
			return nil, err
		}
		if err := e.FindExamples(ctx); err != nil { // the first source's
			return nil, err
		}
		e.Sources[i] = source.Name
		e.notices = append(e.notices, source.Notices...)
		e.Setting.Private = append(e.Setting.Private, session.DataPaths(&e.Options)...)
		sets = append(sets, demo.Unseen(e.Setting.Examples, problems))
	}
	e.Options.Data = strings.Join(e.Sources, ", ")
	return sets, nil
}

// readHeldOut returns the problems that the run holds out of its data as that is now,
// or all of the split that the user names.
func (e *Evaluation) readHeldOut(ctx context.Context) ([]dataset.Problem, error) {
	o := e.Run.Options
	hasTestSplit := o.Data == "gsm8k" || o.Data == "wordmath" || o.Data == "safety" || o.Data == dataset.Seeds
	if o.NoEval && o.EvalData == "" && !hasTestSplit {
		return nil, usage.Errorf("%s held no problems out; name some with --data", e.Run.Dir)
	}
	e.Options.Inherit(o, config.ForReading, e.Given)
	o.Inherit(e.Options, config.ForReading, session.NothingGiven)
	if o.Data == dataset.Seeds && e.Options.Env == "" {
		return nil, usage.Errorf("the problems of %s are its environment's own; name others with --data", e.Run.Dir)
	}
	o.NoEval, o.EvalLimit = false, 0
	o.Reward, o.Metric = e.Options.Reward, e.Options.Metric // which say what a gold may be
	load := session.LoadData
	if e.Given("split") {
		o.EvalSplit = e.Options.Split
		load = session.LoadEvalSplit
	}
	data, err := load(ctx, &o, e.goldRule(), e.past)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(o.EvalData, o.Data)
	if len(data.HeldOut) == 0 {
		return nil, usage.Errorf("%s has been trained on all that it could hold out of %s; "+
			"name other problems with --data", e.Run.Dir, name)
	}
	e.Options.Data = name
	e.Sources = []string{name}
	e.notices = data.Notices
	e.unscored = slices.Concat(data.Train, data.Validation)
	if data.Source.SHA256 != e.Run.DataSHA256 {
		e.notices = append(e.notices,
			o.Data+" has changed since the run began; no problem that it was trained on is held out")
	}
	for _, notice := range e.notices {
		e.Show.Notice(notice)
	}
	return data.HeldOut, nil
}
