package trainer

import (
	"context"

	"github.com/rltool/rltool/internal/base/usage"
)

// Check makes the checks with which [Job.Run] begins, and closes the job in place of running it. It loads no model.
func (j *Job) Check(ctx context.Context) error {
	defer j.close()
	if _, err := j.probe(ctx); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}

// Yardstick says what validation goes by. The scores of two jobs can be compared only if theirs is the same.
func (j *Job) Yardstick() string {
	switch {
	case j.goesByLikelihood() && j.lastStage().Name == "dpo":
		return "the margin of the data's pairs"
	case j.goesByLikelihood():
		return "the logprob of the data's replies"
	case countGolds(j.Validation) < len(j.Validation):
		return "the reward " + j.options.Reward
	}
	return "accuracy"
}
