package rollout

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset/problem"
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
	// Earlier counts episodes of the same job that have ended well before, towards the share that may fail.
	Earlier int
	// Progress, if set, is called after each episode, one call at a time.
	Progress func(done, total int)
}

// A FailureError reports that too many episodes failed.
type FailureError struct {
	Failed, Ran int
	// Last is the last failed episode's error.
	Last string
}

func (e *FailureError) Error() string {
	return fmt.Sprintf("%d of %d episodes failed, the last with: %s", e.Failed, e.Ran, e.Last)
}

// Episode runs the agent once.
func (r Runner) Episode(ctx context.Context, p problem.Problem, seed uint64) Episode {
	model := &recorder{policy: r.Policy, sampling: r.Sampling, problem: p, seeds: rand.New(rand.NewPCG(seed, 0))}
	reply, err := r.Agent.Solve(context.WithValue(ctx, recorderKey{}, model), model, p.Prompt(r.System))
	return model.end(reply, cmp.Or(err, context.Cause(ctx)))
}

// A Task is one episode to run: the problem's Sample-th, counted from 0.
type Task struct {
	Problem problem.Problem
	Sample  int
	Seed    uint64
}

// Tasks returns size tasks for each problem, each with a seed of its own drawn from seed.
func Tasks(problems []problem.Problem, size int, seed uint64) []Task {
	tasks, seeds := make([]Task, len(problems)*size), rand.New(rand.NewPCG(seed, 1))
	for i := range tasks {
		tasks[i] = Task{problems[i/size], i % size, seeds.Uint64()}
	}
	return tasks
}

// Each starts the tasks in order, and hands each episode to ended with its task's index, one call at a time.
//
// If over a tenth fail, no more are started, and the error is a [*FailureError]. Those that are
// [Episode.Refused] would be so again, so they end the job only once they are over half.
func (r Runner) Each(ctx context.Context, tasks []Task, ended func(int, Episode) error) error {
	count := tally{total: len(tasks), earlier: r.Earlier, wave: max(1, r.Concurrency), progress: r.Progress}
	running, ongoing := errgroup.WithContext(ctx)
	running.SetLimit(count.wave)
	for i, task := range tasks {
		late := i > 0 && task.Sample == 0 && !r.Until.IsZero() && time.Now().After(r.Until)
		if late || ongoing.Err() != nil || count.verdict() != nil {
			break
		}
		running.Go(func() error {
			episode := r.Episode(ongoing, task.Problem, task.Seed)
			if ongoing.Err() != nil {
				return nil
			}
			count.mu.Lock()
			defer count.mu.Unlock()
			count.add(episode)
			return ended(i, episode)
		})
	}
	return cmp.Or(running.Wait(), context.Cause(ctx), count.verdict())
}

// Groups runs size episodes of each problem. Failed episodes stay in their groups.
// With a [*FailureError] it also returns the episodes that ran.
func (r Runner) Groups(ctx context.Context, problems []problem.Problem, size int, seed uint64) ([]Group, error) {
	episodes, ran := make([]Episode, len(problems)*size), 0
	failure := r.Each(ctx, Tasks(problems, size, seed), func(i int, episode Episode) error {
		episodes[i], ran = episode, ran+1
		return nil
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var groups []Group
	for from := 0; from < ran; from += size {
		to := min(from+size, ran)
		groups = append(groups, Group{Problem: problems[from/size], Episodes: episodes[from:to:to]})
	}
	return groups, failure
}

type tally struct {
	total, earlier, wave int
	progress             func(done, total int)

	mu sync.Mutex
	FailureError
	refused  int // of those that failed
	hopeless bool
}

// add needs the lock to be held.
func (t *tally) add(episode Episode) {
	t.Ran++
	if episode.Stop == StopFailed {
		t.Failed, t.Last = t.Failed+1, episode.Error
	}
	if episode.Refused {
		t.refused++
	}
	outages, all := t.Failed-t.refused, t.total+t.earlier
	// A server that fails a whole first wave is down: waiting for a tenth to fail would only take longer.
	down := t.earlier == 0 && t.Failed == t.Ran && outages >= max(t.wave, 8)
	t.hopeless = t.hopeless || down || outages*10 > all || t.refused*2 > all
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
