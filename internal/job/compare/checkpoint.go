package compare

import (
	"cmp"
	"context"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/digest"
)

// readStep is read for RUN@STEP. What is before it is the run's start, as for the whole run.
// What is after it is a score of that step's weights: the run's own, or else one that eval has stored.
func readStep(ref run.Ref, scoreName string) (run.Score, error) {
	if scoreName == run.Before {
		return read(string(ref.Dir), run.Before)
	}
	own, err := ref.ScoreName()
	if err != nil {
		return run.Score{}, err
	}
	folder := ref.Dir
	if own == "" || !ref.Dir.HasEpisodes(own) {
		if folder, err = evaluationOf(ref); err != nil {
			return run.Score{}, err
		}
	}
	score, err := read(string(folder), own)
	score.Name = ref.String()
	if folder != ref.Dir {
		score.Name += " (" + string(folder) + ")"
	}
	return score, err
}

// evaluationOf finds a greedy evaluation of a step on the run's held-out data.
// It goes by the weights, since a name may have come to stand for others.
func evaluationOf(ref run.Ref) (run.Dir, error) {
	stored, err := session.OpenRun(string(ref.Dir))
	if err != nil {
		return "", err
	}
	adapter, _, err := ref.Adapter()
	if err != nil {
		return "", err
	}
	o := stored.Options
	weights := digest.New(context.Background()).Model(adapter).String()
	folder, found := run.NewestEvaluation(func(s run.EvalSettings) bool {
		sameModel := s.Base == o.Model && s.Contents["adapter"] == weights
		return sameModel && s.Data == cmp.Or(o.EvalData, o.Data) && s.Temperature == 0
	})
	if !found {
		return "", usage.Errorf("%s has no greedy held-out score, in the run or under evals/; "+
			"make one with: rltool eval %[1]s", ref)
	}
	return folder, nil
}
