// Package compare sets two stored scores against each other, problem by problem.
package compare

import (
	"context"
	"slices"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/job/winrate"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// A Result is what "rltool compare --json" prints.
type Result struct {
	// NameA and NameB are the two folders.
	NameA, NameB string `json:"-"`

	Data string `json:"data,omitempty"`
	// Metric is what the comparison goes by.
	Metric eval.Metric `json:"metric,omitempty"`
	// AccuracyA and AccuracyB are 0 without golds.
	AccuracyA float64 `json:"accuracy_a"`
	AccuracyB float64 `json:"accuracy_b"`
	eval.Comparison
	eval.Evidence
	Warnings []string `json:"warnings,omitempty"`
	// Sets has a comparison for each of B's sources, if it has several.
	Sets  []Result        `json:"sets,omitempty"`
	Judge *winrate.Result `json:"judge,omitempty"`
}

// Run compares two evaluations or runs, or one run with its own start. If judged, the session's judge is asked too.
func Run(ctx context.Context, s *session.Session, names []string, judged bool) (Result, error) {
	defer s.Close()
	a, b, err := readSides(names)
	if err != nil {
		return Result{}, err
	}
	regraded, err := regrade(ctx, s.OpenGrader(), a, b)
	if err != nil {
		return Result{}, err
	}
	namesMetric := s.Options.Metric != "" || s.Options.Reward != ""
	result, err := byMetric(ctx, s, a, b)
	if judged && (err == nil || !namesMetric) { // the judge needs no metric
		result.Judge, err = byJudge(ctx, s, a, b)
	}
	result.NameA, result.NameB = a.Name, b.Name
	result.Warnings = slices.Concat(result.Warnings, regraded, setupWarnings(a, b))
	return result, err
}

func byMetric(ctx context.Context, s *session.Session, a, b run.Score) (Result, error) {
	if a.OwnReplies != nil || b.OwnReplies != nil {
		return byLikelihood(&s.Options, a, b)
	}
	metric, warnings, err := ChooseMetric(ctx, s, &a, &b)
	if err != nil {
		return Result{}, err
	}
	result := compareOn(metric, a, b, "")
	if result.N == 0 {
		return Result{}, usage.Errorf("%s (%s) and %s (%s) have no graded problem in common; "+
			"score both with the same --data, or without golds use --reward or --judge",
			a.Name, a.Settings.Data, b.Name, b.Settings.Data)
	}
	for _, data := range b.Entries.Sources() {
		if set := compareOn(metric, a, b, data); set.N > 0 && set.N < result.N {
			result.Sets = append(result.Sets, set)
		}
	}
	result.Evidence = sharedEvidence(metric, a, b)
	result.Warnings = append(warnings, dataWarnings(metric, a, b, result.N)...)
	return result, nil
}

// compareOn sets all of a against b's problems of one source, or of all.
func compareOn(metric eval.Metric, a, b run.Score, data string) Result {
	ofA, ofB := a.Entries.Outcomes(""), b.Entries.Outcomes(data)
	accuracy := eval.CompareBy(eval.Accuracy, ofA, ofB)
	return Result{
		Data:       data,
		Metric:     metric,
		AccuracyA:  accuracy.Before,
		AccuracyB:  accuracy.After,
		Comparison: eval.CompareBy(metric, ofA, ofB),
	}
}

func byJudge(ctx context.Context, s *session.Session, a, b run.Score) (*winrate.Result, error) {
	o := &s.Options
	pairs := eval.Pairs(a.Entries.Outcomes(""), b.Entries.Outcomes(""))
	switch {
	case !o.Models.Has(o.JudgeServer, o.JudgeModel):
		return nil, usage.Errorf("--judge needs --judge-server, or a --judge-model from the config file")
	case o.Concurrency < 1:
		return nil, usage.Errorf("--concurrency must be 1 or more")
	case pairs == nil:
		return nil, usage.Errorf("%s and %s have no problem in common; score both with the same --data", a.Name, b.Name)
	}
	if err := s.OpenJudge(ctx, models.Patience{RetryFor: 10 * time.Second, Timeout: o.Timeout}); err != nil {
		return nil, err
	}
	judge := winrate.Judge{
		Model:       s.Judge,
		Rubric:      o.Rubric,
		Concurrency: o.Concurrency,
		Progress:    s.Show.Counter("Judging"),
	}
	result, err := judge.Compare(ctx, pairs)
	return &result, err
}
