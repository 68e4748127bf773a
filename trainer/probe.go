package trainer

import (
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/probe"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// probe tries the golds and the reward before a model loads.
func (j *Job) probe(ctx context.Context) (warnings []string, err error) {
	if err := j.yardstick().Reward.Prepare(slices.Concat(j.Train, j.Validation, j.HeldOut)); err != nil {
		return nil, err
	}
	if err := j.probeEnv(ctx); err != nil {
		return nil, err
	}
	ofGolds, err := j.probeGolds(ctx)
	if err != nil {
		return nil, err
	}
	ofMatches, err := probe.Matches(ctx, j.Reward, j.Train)
	if err != nil {
		return nil, err
	}
	ofFunctions, forms, err := probe.Functions(ctx, j.Reward, j.Train)
	if err != nil {
		return nil, err
	}
	if j.Runner.Env != nil { // no made-up reply acts, so none shows what would pay
		return slices.Concat(ofGolds, ofMatches), nil
	}
	cheats, err := probe.Cheats(ctx, j.session.Grader, j.stepReward(), j.Train, forms)
	if err != nil || !j.trainsOnReward() {
		return nil, err
	}
	return slices.Concat(ofGolds, ofMatches, ofFunctions, cheats), nil
}

// probeEnv goes by the runner's environment, which a program may have set.
func (j *Job) probeEnv(ctx context.Context) error {
	if j.Runner.Env == nil {
		return session.CheckEnvReward(j.options)
	}
	if j.Runner.Agent == rollout.Agent(j.session.Agent) {
		if err := j.options.Agents.CheckActs(j.options.Agent); err != nil {
			return err
		}
	}
	return j.session.TryEnv(ctx, j.Runner.Env, j.Train[0], j.yardstick().Reward)
}

// probeGolds refuses a new run in which nearly no right answer would pass the grader.
func (j *Job) probeGolds(ctx context.Context) ([]string, error) {
	if !j.trainsOnReward() || !slices.ContainsFunc(j.Reward, reward.Part.IsGraded) {
		return nil, nil
	}
	warnings, hopeless, err := probe.Golds(ctx, j.session.Grader, j.Train, "training")
	if err != nil {
		return nil, err
	}
	if hopeless && j.resumed == nil {
		return nil, usage.Errorf("nearly no right answer would be paid: %s", strings.Join(warnings, "\n"))
	}
	if j.options.EvalData == "" { // the held-out problems are of the same source
		return warnings, nil
	}
	ofHeldOut, _, err := probe.Golds(ctx, j.session.Grader, j.HeldOut, "held-out")
	return append(warnings, ofHeldOut...), err
}
