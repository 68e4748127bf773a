package trainer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A policy is the model on the servers, with the agent that runs it and the rewards that score its episodes.
// Training, validation and the held-out scores share it.
type policy struct {
	fleet     *fleet.Fleet
	runner    rollout.Runner
	grader    *reward.Grader
	reward    reward.Mix
	yardstick session.Yardstick
	algorithm grpo.Algorithm
	// distribution is that of the training episodes. All others are greedy.
	distribution grpo.Distribution
	journal      *journal
	show         *display.Display

	// pool has the training groups in flight, and is nil unless a stage is sampling.
	pool *rollout.Pool[run.Group]
	// trainerState is what the rewards are told of the step. The pool's groups are scored while it changes.
	trainerState atomic.Value
	// hasEarnedReward is true if the latest held-out score has an episode that was paid.
	hasEarnedReward bool
}

// serve puts a state's result on the servers.
func (p *policy) serve(ctx context.Context, state run.State) error {
	if state.Result() != p.journal.state.Checkpoint {
		p.stopPool() // or its groups would go on under that other adapter
	}
	return p.fleet.Serve(ctx, p.journal.adapterOf(state), state.PolicyVersion)
}

// score gives one problem's episodes their verdicts, rewards and advantages.
func (p *policy) score(ctx context.Context, sampled rollout.Group) (run.Group, error) {
	group, err := run.ScoreGroup(ctx, p.grader, p.reward, sampled)
	setAdvantages(p.algorithm, p.reward, group)
	return group, err
}

// scoreInStep is score for a training group. Other groups hear of no step, so that all their scores are alike.
func (p *policy) scoreInStep(ctx context.Context, sampled rollout.Group) (run.Group, error) {
	p.yardstick.Watch(sampled)
	state, _ := p.trainerState.Load().(reward.TrainerState)
	return p.score(reward.WithTrainerState(ctx, state), sampled)
}

func (p *policy) startPool(ctx context.Context, overtakes bool) {
	runner := p.runner
	runner.Sampling.Temperature = p.distribution.Temperature
	runner.Sampling.TopP = p.distribution.TopP
	p.pool = rollout.NewPool(ctx, runner, p.scoreInStep)
	p.pool.AnyOrder = overtakes
}

// stopPool gives up the groups in flight. The state keeps their problems.
func (p *policy) stopPool() {
	if p.pool != nil {
		p.pool.Clear()
		p.pool = nil
	}
}

func (p *policy) dropBefore(version int) (dropped int) {
	if p.pool == nil {
		return 0
	}
	return p.pool.DropBefore(version)
}

func (p *policy) takeIdleTime() time.Duration {
	if p.pool == nil {
		return 0
	}
	return p.pool.TakeIdleTime()
}
