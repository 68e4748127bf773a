package rollout

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
)

// A Runner runs an agent against a policy.
type Runner struct {
	Agent    Agent
	Policy   Policy
	Sampling Sampling
	// System is the system prompt, if any.
	System string
	// Concurrency bounds the episodes in flight. Zero means one.
	Concurrency int
	// Until, if set, is the time after which no further group is started.
	Until time.Time
	// Progress, if set, is called after each episode, one call at a time.
	Progress func(done, total int)
}

// A FailureError reports that more than a tenth of the episodes failed.
type FailureError struct {
	Failed, Ran int
	// Last is the last failed episode's error.
	Last string
}

func (e *FailureError) Error() string {
	return fmt.Sprintf("%d of %d episodes failed, the last with: %s", e.Failed, e.Ran, e.Last)
}

// Episode runs the agent once.
func (r Runner) Episode(ctx context.Context, problem dataset.Problem, seed uint64) Episode {
	model := &recorder{policy: r.Policy, sampling: r.Sampling, seeds: rand.New(rand.NewPCG(seed, 0))}
	return model.end(r.Agent.Solve(ctx, model, problem.Prompt(r.System)))
}

// Groups runs size episodes of each problem, each with a seed of its own drawn from seed.
//
// Failed episodes stay in their groups. If over a tenth fail, no more are started, and the
// episodes that ran are returned with a [*FailureError].
func (r Runner) Groups(ctx context.Context, problems []dataset.Problem, size int, seed uint64) ([]Group, error) {
	count := tally{total: len(problems) * size, wave: max(1, r.Concurrency), progress: r.Progress}
	episodes, seeds := make([]Episode, count.total), rand.New(rand.NewPCG(seed, 1))
	var running errgroup.Group
	running.SetLimit(count.wave)
	started := 0
	for ; started < count.total && ctx.Err() == nil && count.verdict() == nil; started++ {
		if started > 0 && started%size == 0 && !r.Until.IsZero() && time.Now().After(r.Until) {
			break
		}
		i, seed := started, seeds.Uint64()
		running.Go(func() error {
			episodes[i] = r.Episode(ctx, problems[i/size], seed)
			if ctx.Err() == nil {
				count.add(episodes[i])
			}
			return nil
		})
	}
	_ = running.Wait() // failures are in the episodes
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var groups []Group
	for from := 0; from < started; from += size {
		to := min(from+size, started)
		groups = append(groups, Group{Problem: problems[from/size], Episodes: episodes[from:to:to]})
	}
	return groups, count.verdict()
}

type tally struct {
	total, wave int
	progress    func(done, total int)

	mu sync.Mutex
	FailureError
	hopeless bool
}

func (t *tally) add(episode Episode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Ran++; episode.Stop == StopFailed {
		t.Failed, t.Last = t.Failed+1, episode.Error
	}
	// A server that fails a whole first wave is down: waiting for a tenth to fail would only take longer.
	t.hopeless = t.hopeless || t.Failed*10 > t.total || t.Failed == t.Ran && t.Ran >= max(t.wave, 8)
	if t.progress != nil {
		t.progress(t.Ran, t.total)
	}
}

func (t *tally) verdict() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.hopeless {
		return nil
	}
	return new(t.FailureError)
}
