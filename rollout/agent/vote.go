package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/rltool/rltool/rollout"
)

// A vote takes the most common answer of several tries: self-consistency (Wang et al., 2022).
type vote struct {
	worker  rollout.Agent
	samples int
	answer  func(string) string
}

func newVote(b builder, s Spec) (rollout.Agent, error) {
	worker, err := b.agent(s.Agent)
	if b.Answer == nil {
		b.Answer = strings.TrimSpace
	}
	return vote{worker, cmp.Or(s.Samples, 5), b.Answer}, err
}

func (a vote) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	replies, err := inParallel(a.samples, func(int) (rollout.Reply, error) {
		return a.worker.Solve(ctx, varied(model), prompt)
	})
	votes := map[string]int{}
	winner := replies[0]
	winnerVotes := 0
	for _, reply := range replies {
		answer := a.answer(reply.Content)
		if answer == "" || !finished(reply) {
			continue
		}
		votes[answer]++
		if votes[answer] > winnerVotes {
			winner = reply
			winnerVotes = votes[answer]
		}
	}
	return winner, err
}

func (a vote) Shape(conversation rollout.Request) rollout.Request {
	return Shape(a.worker, conversation)
}

// inParallel makes count calls at once, so that a server can batch them.
func inParallel(count int, call func(i int) (rollout.Reply, error)) ([]rollout.Reply, error) {
	replies := make([]rollout.Reply, count)
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { replies[i], errs[i] = call(i) })
	}
	running.Wait()
	return replies, errors.Join(errs...)
}
