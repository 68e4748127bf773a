package trainer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
)

// Under --time, the first score starts no more problems after this share of it.
const scoringShare = 0.2

// scoreHeldOut scores the policy, and stores the episodes under a name. A resumed run reads those that it has.
func (l *loop) scoreHeldOut(ctx context.Context, name string) ([]record, error) {
	if len(l.HeldOut) == 0 {
		return nil, nil
	}
	records, err := run.ReadLines[record](l.dir.Episodes(name))
	if errors.Is(err, fs.ErrNotExist) {
		records, err = l.scoreAsOf(ctx, name)
	}
	if err != nil {
		return nil, fmt.Errorf("scoring held-out problems: %w", err)
	}
	if records == nil {
		l.notice("no held-out row could be scored; they are too long, or have no reply")
		l.HeldOut = nil
		return nil, nil
	}
	if scored := records[len(records)-1].Group + 1; scored < len(l.HeldOut) && l.options.Time > 0 {
		l.notice(fmt.Sprintf("--time left room to score only %d of the %d held-out problems", scored, len(l.HeldOut)))
		l.HeldOut = l.HeldOut[:scored]
	}
	l.earned = slices.ContainsFunc(records, func(r record) bool { return r.Score != nil && r.Reward > 0 })
	return records, nil
}

// scoreAsOf scores the policy that the name stands for, which is an earlier one if a stored score has been deleted.
func (l *loop) scoreAsOf(ctx context.Context, name string) ([]record, error) {
	var earlier run.State
	switch {
	case name == run.AfterSFT && l.state.Stage > 0:
		earlier.Checkpoint = run.SFTDir
	case name != run.Before || l.state.Step == 0:
		earlier = l.state
	case l.init.Folder != "":
		earlier.Checkpoint = run.InitDir
	}
	return l.scoreAnew(ctx, name, earlier)
}

func (l *loop) scoreAnew(ctx context.Context, name string, state run.State) ([]record, error) {
	start, until := time.Now(), time.Time{}
	if l.options.Time > 0 && name == run.Before {
		until = start.Add(time.Duration(scoringShare * float64(l.options.Time)))
	}
	records, err := l.assess(ctx, state, l.HeldOut, "Scoring held-out problems", until)
	if err != nil || records == nil {
		return nil, errors.Join(err, l.store("failed-"+name, records))
	}
	l.clock.scoring = time.Since(start)
	l.showScore(name, records)
	return records, l.store(name, records)
}

// assess has a state's policy solve the problems greedily, or where that shows nothing, weigh their own replies.
func (l *loop) assess(ctx context.Context, state run.State, problems []dataset.Problem, label string, until time.Time) ([]record, error) {
	runner := l.Runner
	if runner.Progress, runner.Until = l.show.Counter(label), until; l.byLikelihood() {
		return l.weigh(ctx, l.folderOf(state), problems, runner.Progress, until)
	}
	if err := l.serve(ctx, state); err != nil {
		return nil, err
	}
	groups, failure := runner.Groups(ctx, problems, 1, l.options.Seed)
	records := recordsOf(0, 0, groups)
	return records, errors.Join(failure, l.scoreAll(ctx, records))
}

// byLikelihood reports whether only the data's own replies can say how good the model is.
func (j *Job) byLikelihood() bool {
	withGold := slices.DeleteFunc(slices.Clone(j.HeldOut), lacksGold)
	return j.lastStage().given && j.Reward.NeedsGold() && 2*len(withGold) <= len(j.HeldOut)
}

func lacksGold(p dataset.Problem) bool { return p.Gold == "" }

// weigh returns the rows' own replies, each with its logprob under an adapter.
func (l *loop) weigh(ctx context.Context, adapter string, problems []dataset.Problem, progress func(done, total int), until time.Time) (records []record, err error) {
	for n, problem := range problems {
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
			logprobs, err := l.worker.Score(ctx, batch.Rows, adapter)
			if err != nil {
				return nil, err
			}
			r.Group, r.Logprob = n, new(floats.Sum(logprobs[0]))
			records = append(records, r)
		}
		progress(n+1, len(problems))
	}
	return records, nil
}

// likelihood returns a weighed row's loss per token, or for a pair the chosen reply's lead in logprob.
func likelihood(group []record) float64 {
	if len(group) == 2 {
		return *group[0].Logprob - *group[1].Logprob
	}
	trained := 0
	for _, turn := range group[0].Turns {
		if turn.Trained {
			trained += turn.Tokens
		}
	}
	return -*group[0].Logprob / float64(trained)
}

func likelihoods(records []record) (values []float64, pairs bool) {
	for _, group := range groupsOf(records) {
		values, pairs = append(values, likelihood(group)), len(group) == 2
	}
	return values, pairs
}
