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
	leastMove  = 0.01
	clearMove  = 0.1
	otherModel = 1.0
)

var errIgnored = errors.New("the server ignores the new adapter: the learner has changed, and the server's logprobs have not")

// An anchor is a replica's answer to the probe when that last clearly moved, and the learner's logprobs of it at the time.
type anchor struct {
	turn    rollout.Turn
	learned []float64
}

func (s *seat) probe(ctx context.Context) (rollout.Turn, error) {
	hello := rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: "Hello"}}}
	turn, err := s.policy.Sample(ctx, rollout.Call{Request: hello, Sampling: rollout.Sampling{MaxTokens: 4}})
	turn.Parent = -1
	return turn, err
}

func (s *seat) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := s.probe(ctx)
	return err == nil
}

// prove fails if the adapter moves the learner and not the server. It compares changes, in which their kernels' differences cancel.
func (f *Fleet) prove(ctx context.Context, s *seat, folder string) error {
	if !f.config.Proves {
		return nil
	}
	turn, err := s.probe(ctx)
	if err != nil || turn.Logprobs == nil {
		return err
	}
	if a := s.anchor; a != nil && slices.Equal(a.turn.SampledIDs, turn.SampledIDs) && distance(a.turn.Logprobs, turn.Logprobs) < clearMove {
		learned, err := f.learned(ctx, turn, folder)
		if err == nil && ignored(distance(a.turn.Logprobs, turn.Logprobs), distance(a.learned, learned)) {
			return errIgnored
		}
		return err
	}
	learned, err := f.learned(ctx, turn, folder)
	if err != nil {
		return err
	}
	if gap := distance(learned, turn.Logprobs); s.anchor == nil && !s.builtIn() && gap > otherModel {
		return usage.Errorf("its logprobs are %.1f a token from those of --model, so it serves another model", gap)
	}
	s.anchor = &anchor{turn, learned}
	return nil
}

// ignored allows for noise on both sides, unless the server shows none.
func ignored(serverMoved, learnerMoved float64) bool {
	return serverMoved == 0 && learnerMoved > leastMove || learnerMoved > clearMove+5*serverMoved
}

func (f *Fleet) learned(ctx context.Context, turn rollout.Turn, folder string) ([]float64, error) {
	var batch grpo.Batch
	batch.Add(rollout.Episode{Turns: []rollout.Turn{turn}}, 1)
	logprobs, err := f.worker.Score(ctx, batch.Rows, folder)
	if err != nil {
		return nil, err
	}
	return logprobs[0], nil
}

func distance(a, b []float64) float64 { return floats.Distance(a, b, 1) / math.Max(1, float64(len(a))) }
