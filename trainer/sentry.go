package trainer

import (
	"fmt"

	"github.com/rltool/rltool/internal/backend/worker"
)

const (
	// The mean gap between the sampler's and the learner's logprobs is near 0.015 in bf16. At this one they are different models.
	mostLogprobGap  = 0.5
	mostSkipsInARow = 3
)

// A sentry notices the updates that would otherwise draw a believable curve.
type sentry struct{ skips int }

// admit counts an update, and fails if the run should not go on from it.
func (g *sentry) admit(stats worker.UpdateStats, stale bool) error {
	if g.skips++; !stats.Skipped {
		g.skips = 0
	}
	if g.skips == mostSkipsInARow {
		return fmt.Errorf("%d updates in a row had a gradient that is not finite; use --precision fp32, or start again with a lower --lr", g.skips)
	}
	if gap := stats.LogprobGap; gap != nil && *gap > mostLogprobGap && !stale {
		return fmt.Errorf("the sampler's and the learner's logprobs differ by %.2f a token, so they are not running the same model; try --precision fp32", *gap)
	}
	return nil
}
