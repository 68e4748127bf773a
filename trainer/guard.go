package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/worker"
	"github.com/rltool/rltool/rollout"
)

const (
	// The mean gap between the sampler's and the learner's logprobs is near 0.015 in bf16. At this one they are different models.
	mostLogprobGap  = 0.5
	mostSkipsInARow = 3
	// The learner's logprob of the probe's token must move by this much before the server's is expected to.
	clearMove = 0.01
)

// A guard notices the failures that would otherwise draw a believable curve.
type guard struct {
	// served is the server's logprob of the probe's token, and learned the learner's when that was first seen, if known.
	served  float64
	learned *float64
	probed  bool
	skips   int
}

// checkServed fails if the learner has moved while the server answers a fixed prompt exactly as it did before.
func (l *loop) checkServed(ctx context.Context) error {
	hello := rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: "Hello"}}}
	turn, err := l.policy.Sample(ctx, rollout.Call{Request: hello, Sampling: rollout.Sampling{MaxTokens: 1}})
	if err != nil || len(turn.Logprobs) == 0 {
		return err
	}
	g := &l.guard
	if g.probed && turn.Logprobs[0] != g.served {
		g.served, g.learned = turn.Logprobs[0], nil
		return nil
	}
	var batch grpo.Batch
	turn.Parent = -1
	batch.Add(rollout.Episode{Turns: []rollout.Turn{turn}}, 1)
	logprobs, err := l.worker.Score(ctx, batch.Rows)
	if err != nil {
		return err
	}
	g.served, g.learned, g.probed = turn.Logprobs[0], cmp.Or(g.learned, &logprobs[0][0]), true
	if math.Abs(logprobs[0][0]-*g.learned) > clearMove {
		return errors.New("the server ignores the new adapter: the learner has changed, and the server's logprobs have not")
	}
	return nil
}

// admit counts an update, and fails if the run should not go on from it.
func (g *guard) admit(stats worker.UpdateStats, stale bool) error {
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
