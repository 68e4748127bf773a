package trainer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
)

// Under --time, the first score starts no more problems after this share of it.
const scoringShare = 0.2

// scoreHeldOut scores the policy, and stores the episodes under a name.
func (l *loop) scoreHeldOut(ctx context.Context, name string) ([]record, error) {
	if len(l.HeldOut) == 0 {
		return nil, nil
	}
	start, until, score := time.Now(), time.Time{}, l.solveHeldOut
	if l.options.Time > 0 && name == "before" {
		until = start.Add(time.Duration(scoringShare * float64(l.options.Time)))
	}
	if l.byLikelihood() {
		score = l.weighHeldOut
	}
	records, err := score(ctx, until)
	if err := errors.Join(err, l.store(name, records)); err != nil {
		return nil, fmt.Errorf("scoring held-out problems: %w", err)
	}
	if records == nil {
		l.notice("no held-out row could be scored; they are too long, or have no reply")
		l.HeldOut = nil
		return nil, nil
	}
	if scored := records[len(records)-1].Group + 1; scored < len(l.HeldOut) && !until.IsZero() && time.Now().After(until) {
		l.notice(fmt.Sprintf("--time left room to score only %d of the %d held-out problems", scored, len(l.HeldOut)))
		l.HeldOut = l.HeldOut[:scored]
	}
	l.clock.scoring = time.Since(start)
	l.showScore(name, records)
	return records, nil
}

// byLikelihood reports whether only the data's own replies can say how good the model is.
func (j *Job) byLikelihood() bool {
	withGold := slices.DeleteFunc(slices.Clone(j.HeldOut), lacksGold)
	return j.lastStage().given && j.Reward.NeedsGold() && 2*len(withGold) <= len(j.HeldOut)
}

func lacksGold(p dataset.Problem) bool { return p.Gold == "" }

func (l *loop) solveHeldOut(ctx context.Context, until time.Time) ([]record, error) {
	runner := l.Runner
	runner.Progress, runner.Until = l.show.Counter("Scoring held-out problems"), until
	groups, failure := runner.Groups(ctx, l.HeldOut, 1, l.options.Seed)
	records := recordsOf(0, 0, groups)
	return records, errors.Join(failure, l.scoreAll(ctx, records))
}

// weighHeldOut returns the held-out rows' own replies, each with its logprob under the policy.
func (l *loop) weighHeldOut(ctx context.Context, until time.Time) (records []record, err error) {
	progress := l.show.Counter("Scoring held-out rows")
	for n, problem := range l.HeldOut {
		if records != nil && !until.IsZero() && time.Now().After(until) {
			break
		}
		group, _, err := l.demonstrate(ctx, problem, l.lastStage().name == "dpo")
		if err != nil {
			return nil, err
		}
		for _, r := range group {
			var batch grpo.Batch
			batch.Add(r.Episode, 1)
			logprobs, err := l.worker.Score(ctx, batch.Rows)
			if err != nil {
				return nil, err
			}
			r.Group, r.Logprob = n, new(floats.Sum(logprobs[0]))
			records = append(records, r)
		}
		progress(n+1, len(l.HeldOut))
	}
	return records, nil
}

// likelihoods returns a figure for each weighed row: its loss per token, or for a pair the chosen reply's lead in logprob.
func likelihoods(records []record) (values []float64, pairs bool) {
	for _, group := range groupsOf(records) {
		if pairs = len(group) == 2; pairs {
			values = append(values, *group[0].Logprob-*group[1].Logprob)
		} else {
			values = append(values, -*group[0].Logprob/float64(group[0].Tokens()))
		}
	}
	return values, pairs
}
