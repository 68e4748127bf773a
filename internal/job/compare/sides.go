package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/reward"
)

func readSides(names []string) (a, b run.Score, err error) {
	if len(names) == 2 {
		if a, err = read(names[0], run.After); err != nil {
			return a, b, err
		}
		b, err = read(names[1], run.After)
		return a, b, err
	}
	if a, err = read(names[0], run.Before); err != nil {
		return a, b, err
	}
	if _, err := run.Locate(names[0]); err != nil {
		return a, b, usage.Errorf("%s is one evaluation; name another to compare it with", a.Name)
	}
	b, err = read(names[0], run.After)
	return a, b, err
}

// read opens an evaluation, or else the score that a run stored under scoreName.
func read(name, scoreName string) (run.Score, error) {
	if score, found, err := run.ReadEvaluation(name); found {
		return score, err
	}
	ref, err := run.Locate(name)
	if err != nil {
		return run.Score{}, usage.Errorf("%s is no folder of rltool eval; as a run: %w", name, err)
	}
	if ref.AtStep {
		return readStep(ref, scoreName)
	}
	dir := ref.Dir
	stored, err := session.OpenRun(string(dir))
	if err != nil {
		return run.Score{}, err
	}
	groups, err := run.ReadGroups(dir.Episodes(scoreName))
	if errors.Is(err, fs.ErrNotExist) {
		return run.Score{}, usage.Errorf("%s has no score %s training; make one with: rltool eval %[1]s --out DIR",
			dir, scoreName)
	}
	if err != nil {
		return run.Score{}, err
	}
	settings := run.AgentSettings(stored.Options)
	settings.Data = cmp.Or(stored.Options.EvalData, stored.Options.Data)
	settings.Contents = stored.Setup
	settings.Gen = 1
	settings.Scoring = stored.StoredScoring()
	score := run.Score{Name: string(dir), Settings: settings, Finished: true}
	if groups != nil && groups[0].OwnMetric() != "" {
		score.OwnReplies = groups
		return score, nil
	}
	trainedOn, err := stored.TrainedOnHeldOut()
	for _, outcome := range run.Outcomes(groups) {
		score.Entries = append(score.Entries, run.Entry{TrainedOn: trainedOn.Has(outcome.Problem), Outcome: outcome})
	}
	return score, err
}

// regrade judges both sides by today's rules, in memory, since they may have been stored under different ones.
// It says where that has changed a verdict.
func regrade(ctx context.Context, grader *reward.Grader, sides ...run.Score) (warnings []string, err error) {
	for _, side := range sides {
		// What this very program has graded stays, which spares it the start of Python for formulas.
		if side.Settings.Contents[run.Self] == session.SelfDigest() {
			continue
		}
		changed, err := regradeEntries(ctx, grader, side.Entries)
		if err != nil {
			return nil, fmt.Errorf("grading %s again: %w", side.Name, err)
		}
		if changed > 0 {
			warnings = append(warnings, fmt.Sprintf("both sides are graded by today's rules, "+
				"which change %d of the verdicts stored in %s", changed, side.Name))
		}
	}
	return warnings, nil
}

func regradeEntries(ctx context.Context, grader *reward.Grader, entries run.Entries) (changed int, err error) {
	for i, entry := range entries {
		fresh, err := eval.Grade(ctx, grader, entry.Problem, entry.Episode)
		if err != nil {
			return changed, err
		}
		if fresh.Correct != entry.Correct {
			changed++
		}
		entries[i].Verdict, entries[i].Class = fresh.Verdict, fresh.Class
	}
	return changed, nil
}
