package rollout

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/rltool/rltool/dataset/problem"
)

// A Runner runs an agent against a policy.
type Runner struct {
	Agent    Agent
	Policy   Policy
	Sampling Sampling
	// Env, if set, gives each episode a world to act in.
	Env Env
	// System is the system prompt, if any.
	System string
	// Concurrency bounds the episodes that a [Pool] has in flight. Zero means one.
	Concurrency int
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
	seeds := rand.New(rand.NewPCG(seed, 1))
	tasks := make([]Task, len(problems)*size)
	for i := range tasks {
		tasks[i] = Task{Problem: problems[i/size], Sample: i % size, Seed: seeds.Uint64()}
	}
	return tasks
}
