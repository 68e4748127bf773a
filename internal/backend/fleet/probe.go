package fleet

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// These are mean distances between logprobs. In bf16, another batch or kernel alone makes about 0.015.
const (
	// smallestChange is the least change in the learner that a server without any noise must show.
	smallestChange = 0.01
	// clearChange is more than noise explains.
	clearChange = 0.1
	// otherModelGap is so far from the learner that the server must hold another model.
	otherModelGap = 1.0
)

var errAdapterIgnored = errors.New(
	"the server ignores the new adapter: the learner has changed, and the server's logprobs have not")

// A baseline is what later probes of a replica are compared with. It is replaced whenever the reply clearly changes.
type baseline struct {
	// turn is the replica's reply to the probe.
	turn rollout.Turn
	// learnerLogprobs are the learner's, for the same tokens under the same version.
	learnerLogprobs []float64
}

// probe samples a few tokens greedily, always for the same prompt.
func (f *Fleet) probe(ctx context.Context, d *deployment) (rollout.Turn, error) {
	return f.reply(ctx, d, "Hello", rollout.Sampling{MaxTokens: 4})
}

func (f *Fleet) reply(
	ctx context.Context, d *deployment, prompt string, sampling rollout.Sampling,
) (rollout.Turn, error) {
	request := rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: prompt}}}
	turn, err := f.sampleOn(ctx, d.policy, rollout.Call{Request: request, Sampling: sampling})
	turn.Parent = -1 // it continues no earlier turn
	return turn, err
}

// healthy reports whether the replica still answers the probe.
func (f *Fleet) healthy(ctx context.Context, d *deployment) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := f.probe(ctx, d)
	return err == nil
}

// verify checks that a server really samples from the adapter in folder. It fails if the adapter changes the
// learner's logprobs and not the server's. Comparing changes cancels out the differences between their kernels.
func (f *Fleet) verify(ctx context.Context, d *deployment, folder string) error {
	if !f.config.Proves {
		return nil
	}
	turn, err := f.probe(ctx, d)
	if err != nil || turn.Logprobs == nil {
		return err
	}
	learnerLogprobs, err := f.scoreWithLearner(ctx, turn, folder)
	if err != nil {
		return err
	}
	before := d.baseline
	if before != nil && slices.Equal(before.turn.SampledIDs, turn.SampledIDs) {
		serverChange := meanDistance(before.turn.Logprobs, turn.Logprobs)
		if serverChange < clearChange {
			if adapterIgnored(serverChange, meanDistance(before.learnerLogprobs, learnerLogprobs)) {
				return errAdapterIgnored
			}
			return nil // the baseline stays, so that small changes add up
		}
	}
	gap := meanDistance(learnerLogprobs, turn.Logprobs)
	if before == nil && !d.builtIn() && gap > otherModelGap {
		return usage.Errorf("its logprobs are %.1f a token from those of --model, so it serves another model", gap)
	}
	d.baseline = &baseline{turn: turn, learnerLogprobs: learnerLogprobs}
	return nil
}

// adapterIgnored reports whether the learner has changed by much more than the server.
// It allows for noise on both sides, unless the server shows none.
func adapterIgnored(serverChange, learnerChange float64) bool {
	if serverChange == 0 {
		return learnerChange > smallestChange
	}
	return learnerChange > clearChange+5*serverChange
}

// scoreWithLearner returns the learner's logprobs of a turn's tokens, under the adapter in folder.
func (f *Fleet) scoreWithLearner(ctx context.Context, turn rollout.Turn, folder string) ([]float64, error) {
	logprobs, err := f.worker.Score(ctx, rowsOf(turn), folder)
	if err != nil {
		return nil, err
	}
	return logprobs[0], nil
}

func rowsOf(turn rollout.Turn) []grpo.Row {
	var batch grpo.Batch
	batch.Add(rollout.Episode{Turns: []rollout.Turn{turn}}, 1)
	return batch.Rows
}

// meanDistance returns the mean of |a[i] - b[i]|, or 0 if there are no values.
func meanDistance(a, b []float64) float64 {
	return floats.Distance(a, b, 1) / math.Max(1, float64(len(a)))
}
