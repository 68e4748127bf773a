package evaluate

import (
	"context"
	"errors"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// RatesPairs reports whether the model is a reward model, which is scored by its pair accuracy.
func (e *Evaluation) RatesPairs() bool { return e.Run != nil && e.Run.Options.TrainsRewardModel() }

// ratePairs scores a reward model through the same process that pays a policy by it.
func (e *Evaluation) ratePairs(ctx context.Context) (*Result, error) {
	defer e.Close()
	e.NoGold = true
	sets, err := e.readSets(ctx)
	if err != nil {
		return nil, err
	}
	tasks, sources := e.tasks(sets)
	isNoPair := func(task rollout.Task) bool { return task.Problem.Rejected == "" }
	if i := slices.IndexFunc(tasks, isNoPair); i >= 0 {
		return nil, usage.Errorf("a reward model is scored on pairs, and %s has none; "+
			"give --data rows with the columns prompt, chosen and rejected", sources[i])
	}
	rater, err := e.OpenRater(e.Run.String())
	if err != nil {
		return nil, err
	}
	defer rater.Close()
	folder, err := e.openFolder(ctx, e.pairSettings(ctx, tasks), len(tasks))
	if err != nil {
		return nil, err
	}
	progress := e.Show.Counter("Rating pairs")
	for place, task := range tasks {
		if _, done := folder.Entries[place]; done {
			continue
		}
		entry := run.Entry{Task: place, Data: sources[place], TrainedOn: e.past.Trained.Has(task.Problem)}
		if entry.Outcome, err = ratePair(ctx, rater, task.Problem); err == nil {
			err = folder.Add(entry)
		}
		if err != nil {
			return nil, errors.Join(err, folder.Close(nil))
		}
		progress(place+1, len(tasks))
	}
	result := e.result(folder)
	return result, folder.Close(result)
}

// ratePair returns an outcome whose reply is the chosen one, and whose rewards have both ratings.
func ratePair(ctx context.Context, rater reward.Rater, p dataset.Problem) (outcome eval.Outcome, err error) {
	rejected := []rollout.Message{{Role: rollout.RoleAssistant, Content: p.Rejected}}
	ratings, err := rater.Rate(ctx, p, [][]rollout.Message{p.Demonstration(), rejected})
	if err != nil {
		return outcome, err
	}
	inOrder := eval.InOrder(ratings[0], ratings[1])
	parts := map[string]float64{string(eval.PairAccuracy): inOrder, "chosen": ratings[0], "rejected": ratings[1]}
	outcome.Problem = p
	outcome.Problem.Gold = "" // nothing has been answered, so there is nothing to grade
	outcome.Episode = rollout.Episode{Output: p.Solution, Stop: rollout.StopAnswer}
	outcome.Score = &reward.Score{Reward: inOrder, Parts: parts}
	return outcome, nil
}

func (e *Evaluation) pairSettings(ctx context.Context, tasks []rollout.Task) run.EvalSettings {
	o := &e.Options
	s := run.EvalSettings{Model: e.Name(), Base: o.Model, Precision: o.Precision, Data: o.Data, Gen: 1}
	part := run.ScoringPart{Weight: 1, SHA256: digest.New(ctx, eval.PairAccuracy).String()}
	s.Scoring.Metric = eval.PairAccuracy
	s.Scoring.Parts = map[string]run.ScoringPart{eval.PairAccuracy.Part(): part}
	s.Problems = digest.New(ctx, tasks).String()
	s.Contents = run.Setup{"adapter": session.RaterDigest(ctx, e.Run.String()), run.Self: session.SelfDigest()}
	return s
}
