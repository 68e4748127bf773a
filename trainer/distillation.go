package trainer

import (
	"context"
	"slices"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// taught is the source of distillation: the policy's own episodes, in which a teacher has scored each token.
// The teacher gets a whole step at once, so that on a CPU it does not compete with sampling.
type taught struct {
	*sampler
	teacher reward.Teacher
}

func (t taught) groups(ctx context.Context, next *run.State) ([]run.Group, run.Flow, error) {
	groups, flow, err := t.sampler.groups(ctx, next)
	if err != nil {
		return groups, flow, err
	}
	t.policy.show.Status(t.schedule.label("asking the teacher"))
	var episodes []rollout.Episode
	for _, record := range run.Records(groups) {
		episodes = append(episodes, record.Episode)
	}
	logprobs, err := t.teacher(ctx, episodes)
	if err != nil {
		return groups, flow, err
	}
	for _, group := range groups {
		for i := range group {
			group[i].TeacherLogprobs, logprobs = logprobs[0], logprobs[1:]
		}
	}
	return groups, flow, nil
}

// stepReward is the reward of training episodes. It lacks the teacher, who scores those token by token in any case.
func (j *Job) stepReward() reward.Mix {
	return slices.DeleteFunc(slices.Clone(j.Reward), reward.Part.IsTeacher)
}
