package rollout

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/rltool/rltool/dataset/problem"
)

// A Runner runs an agent against a policy.
type Runner struct {
	Agent    Agent
	Policy   Policy
	Sampling Sampling
	// Env, if set, gives each episode a world to act in.
	Env Env
	// ToolTimeout bounds one call of a world's tool. Zero means a minute.
	ToolTimeout time.Duration
	// System is the system prompt, if any.
	System string
	// Concurrency bounds the episodes that a [Pool] has in flight. Zero means one.
	Concurrency int
}

// Episode runs the agent once.
func (r Runner) Episode(ctx context.Context, p problem.Problem, seed uint64) Episode {
	episode, kept := r.episode(ctx, p, seed)
	if kept != nil {
		_ = kept.Close() // the episode is over, and stands whatever comes of this
	}
	return episode
}

// episode also returns the episode's world if rewards are to look into it. The caller then closes that.
func (r Runner) episode(ctx context.Context, p problem.Problem, seed uint64) (episode Episode, kept World) {
	model := &recorder{policy: r.Policy, sampling: r.Sampling, problem: p, seeds: rand.New(rand.NewPCG(seed, 0))}
	model.worldSeed = WorldSeed(p)
	// A tool may run an episode of its own, which is not to act in this one's world.
	ctx = WithWorld(context.WithValue(ctx, recorderKey{}, model), nil)
	if r.Env == nil {
		reply, err := r.Agent.Solve(ctx, model, p.Prompt(r.System))
		return model.end(reply, cmp.Or(err, context.Cause(ctx))), nil
	}

	world, err := r.Env.Reset(ctx, p, WorldSeed(p))
	if err != nil {
		episode = Episode{Stop: StopFailed, Error: "the environment could not start: " + err.Error()}
		episode.World = &Visit{Seed: WorldSeed(p)}
		return episode, nil
	}
	defer func() {
		if kept == nil {
			_ = world.Close() // as above
		}
	}()
	recorded := &recordedWorld{World: world, recorder: model, toolTimeout: r.ToolTimeout}
	recorded.visit.Seed = WorldSeed(p)
	episode = r.visit(WithWorld(ctx, recorded), model, recorded)
	if inspected, is := world.(InspectedWorld); is && episode.Stop != StopFailed && !episode.World.Stuck {
		episode.World.Address = inspected.Address()
	}
	if episode.World.Address != "" {
		kept = world
	}
	return episode, kept
}

// visit runs the agent in a world, and has the world score the state in which it is left.
func (r Runner) visit(ctx context.Context, model *recorder, world *recordedWorld) Episode {
	var reply Reply
	prompt, err := world.prompt(r.System)
	if err == nil {
		model.problem.Question = world.visit.Opening // which a prefill answers
		reply, err = r.Agent.Solve(ctx, model, prompt)
	}
	if err == nil {
		err = world.answerLast(ctx, reply)
	}
	if world.isOver() { // so a call that has ended the episode is not one that is left waiting
		reply.ToolCalls = nil
	}
	if model.end(reply, cmp.Or(context.Cause(ctx), err)).Stop != StopFailed {
		world.score(ctx)
	}
	episode := model.end(reply, cmp.Or(world.failure, context.Cause(ctx), err))
	episode.World = new(world.visit)
	return episode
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
