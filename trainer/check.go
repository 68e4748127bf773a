package trainer

import (
	"context"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// Check makes the checks with which [Job.Run] begins, and closes the job in place of running it. It loads no model.
func (j *Job) Check(ctx context.Context) error {
	defer j.close()
	if _, err := j.probe(ctx); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}

// Scoring says what the job's validation and held-out scores go by.
func (j *Job) Scoring(ctx context.Context) run.Scoring {
	switch {
	case !j.goesByLikelihood():
		return j.session.Scoring(ctx)
	case j.lastStage().Name == "dpo":
		return run.Scoring{Metric: eval.Margin}
	}
	return run.Scoring{Metric: eval.Loss}
}
