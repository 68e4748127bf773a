package compare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/reward"
)

// ChooseMetric returns what two scores are compared by, and a warning if that is not the metric of both.
// Where the session's --reward or --metric names a reward, it first scores their episodes by that, in memory.
func ChooseMetric(ctx context.Context, s *session.Session, a, b *run.Score) (eval.Metric, []string, error) {
	o := &s.Options
	named := eval.Metric(o.Metric)
	isSpelledOut := config.Spellings(o.Metric) != nil && o.MetricIsAReward()
	switch {
	case o.Reward != "", isSpelledOut && !shares(*a, *b, named):
		metric, err := scoreAgain(ctx, s, a, b)
		return metric, nil, err
	case named == "":
		return storedMetric(*a, *b)
	case named == eval.Accuracy, shares(*a, *b, named):
		return named, nil, nil
	}
	return "", nil, usage.Errorf("%s and %s were not scored by the same %s; %s", a.Name, b.Name, named, scoreBoth)
}

const scoreBoth = "score both by one with --reward or --metric, as train spells them, or give --metric accuracy"

func ownMetric(side run.Score) eval.Metric {
	return cmp.Or(side.Settings.Scoring.Metric, eval.Accuracy)
}

// storedMetric returns the metric of either side if the other has it too, or else the reward that they share.
func storedMetric(a, b run.Score) (metric eval.Metric, warnings []string, err error) {
	ofA, ofB := ownMetric(a), ownMetric(b)
	if ofA == ofB && (ofA == eval.Accuracy || shares(a, b, ofA)) {
		return ofA, nil, nil
	}
	candidates := []eval.Metric{ofB, ofA, eval.Reward}
	var common []eval.Metric
	for name := range b.Settings.Scoring.Parts {
		if part := eval.PartMetric(name); shares(a, b, part) {
			common = append(common, part)
		}
	}
	if len(common) == 1 {
		candidates = append(candidates, common[0])
	}
	i := slices.IndexFunc(candidates, func(m eval.Metric) bool { return shares(a, b, m) })
	if i < 0 {
		return "", nil, usage.Errorf("%s and %s were scored by different rewards, so their scores say nothing "+
			"about each other; %s", a.Name, b.Name, scoreBoth)
	}
	cause := "the two were not judged alike"
	if ofA == ofB && a.Settings.Scoring.Shares(b.Settings.Scoring, ofA) {
		cause = "a side has no episode with the metric " + string(ofA)
	}
	warning := fmt.Sprintf("%s, so they are compared by %s, which both have; --metric chooses another",
		cause, candidates[i])
	return candidates[i], []string{warning}, nil
}

// shares reports whether both sides have values of a metric, and by the same measure.
func shares(a, b run.Score, metric eval.Metric) bool {
	if metric.Mean(a.Entries.Outcomes("")) == nil || metric.Mean(b.Entries.Outcomes("")) == nil {
		return false
	}
	return metric == eval.Accuracy || a.Settings.Scoring.Shares(b.Settings.Scoring, metric)
}

// sharedEvidence leaves out each reward that means one thing in a and another in b.
func sharedEvidence(metric eval.Metric, a, b run.Score) eval.Evidence {
	e := eval.Examine(metric, a.Entries.Outcomes(""), b.Entries.Outcomes(""))
	maps.DeleteFunc(e.Rewards, func(name string, _ *eval.MeanComparison) bool {
		return !shares(a, b, eval.PartMetric(name))
	})
	if !shares(a, b, eval.Reward) {
		e.Reward = nil
		e.Gaming = slices.DeleteFunc(e.Gaming, func(sign eval.Sign) bool { return sign.Kind != eval.Collapse })
	}
	return e
}

// scoreAgain scores both sides by the session's rewards. A stored run never says what runs here.
// A metric alone is added to the stored rewards, so that it can show what those have missed.
func scoreAgain(ctx context.Context, s *session.Session, a, b *run.Score) (eval.Metric, error) {
	o := &s.Options
	onlyMetric := o.Reward == ""
	o.Reward = cmp.Or(o.Reward, o.Metric)
	o.MaxTokens = b.Settings.MaxTokens
	if err := s.OpenRewards(ctx); err != nil {
		return "", err
	}
	y := s.Yardstick()
	var problems []dataset.Problem
	for _, entry := range slices.Concat(a.Entries, b.Entries) {
		if entry.Problem.Gold == "" && y.Reward.NeedsGold() {
			return "", usage.Errorf("problem %s has no gold, which that reward goes by", entry.Problem.ID)
		}
		problems = append(problems, entry.Problem)
	}
	if err := y.Reward.Prepare(problems); err != nil {
		return "", err
	}
	if err := s.TryPrograms(ctx, y.Reward, problems); err != nil {
		return "", err
	}
	scoring := s.Scoring(ctx)
	for _, side := range []*run.Score{a, b} {
		if err := scoreEntries(ctx, s, side, onlyMetric); err != nil {
			return "", fmt.Errorf("scoring %s again: %w", side.Name, err)
		}
		if onlyMetric {
			side.Settings.Scoring = side.Settings.Scoring.WithChecks(scoring)
		} else {
			side.Settings.Scoring = scoring
		}
	}
	return y.Metric, nil
}

func scoreEntries(ctx context.Context, s *session.Session, side *run.Score, keepsTotal bool) error {
	rewards := s.Yardstick().Reward
	progress := s.Show.Counter("Scoring " + side.Name)
	for i := range side.Entries {
		entry := &side.Entries[i]
		if entry.Class == eval.Error || entry.Sample > 0 { // only a problem's first episode is compared
			entry.Score = nil
			continue
		}
		scores, err := rewards.Score(ctx, entry.Problem, []reward.Attempt{entry.Attempt})
		if err != nil {
			return err
		}
		if keepsTotal && entry.Score != nil && entry.Parts != nil {
			maps.Copy(entry.Parts, scores[0].Parts)
		} else {
			entry.Score = &scores[0]
		}
		progress(i+1, len(side.Entries))
	}
	return nil
}
