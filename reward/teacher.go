package reward

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A Teacher returns another model's logprobs of the tokens that the policy has sampled in each episode.
type Teacher func(context.Context, []rollout.Episode) ([]grpo.TokenValues, error)

func teacherPart(argument string, options Options) (Part, error) {
	if argument != "" || options.Teacher == nil {
		return Part{}, usage.Errorf("the metric teacher goes by the model that --teacher names, in train or eval")
	}
	return Part{Name: "teacher", Reward: options.Teacher}, nil
}

// Score returns minus the mean distance between the teacher's and the policy's logprobs, which is 0 where they agree.
// The signed difference would not do: on greedy tokens, it is highest for a policy that is unsure of everything.
func (t Teacher) Score(ctx context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	var episodes []rollout.Episode
	for _, attempt := range attempts {
		episodes = append(episodes, attempt.Episode)
	}
	logprobs, err := t(ctx, episodes)
	scores := make([]float64, len(logprobs))
	for i := range logprobs {
		if advantages := grpo.TaughtTokens(episodes[i], logprobs[i]); advantages != nil {
			scores[i] = -floats.Norm(advantages, 1) / float64(len(advantages))
		}
	}
	return scores, err
}

// IsTeacher reports whether the part goes by a teacher's logprobs.
func (p Part) IsTeacher() bool {
	_, is := p.Reward.(Teacher)
	return is
}
