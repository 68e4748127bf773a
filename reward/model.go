package reward

import (
	"context"
	"io"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A Rater is a reward model. It must be safe for concurrent use.
type Rater interface {
	// Rate returns a number for each reply to a problem. A reply is the messages that follow the question.
	Rate(ctx context.Context, problem dataset.Problem, replies [][]rollout.Message) ([]float64, error)
	io.Closer
}

// byRater pays an episode the rating of its last reply.
type byRater struct{ Rater }

func modelPart(name string, options Options) (Part, error) {
	if name == "" || options.OpenRater == nil {
		return Part{}, usage.Errorf("the reward model needs a name, as in model:runs/rm: " +
			"a run of --algo rm, or a sequence classifier on the Hugging Face Hub")
	}
	rater, err := options.OpenRater(name)
	return Part{Name: "model", Reward: byRater{rater}}, err
}

func (r byRater) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	var replies [][]rollout.Message
	for _, attempt := range attempts {
		text := attempt.Output
		// Ratings have no natural 0 to give a reply that was cut off, so it is rated as it stands.
		if attempt.Stop != rollout.StopAnswer && len(attempt.Turns) > 0 {
			text = attempt.Turns[len(attempt.Turns)-1].Reply.Content
		}
		replies = append(replies, []rollout.Message{{Role: rollout.RoleAssistant, Content: text}})
	}
	return r.Rate(ctx, problem, replies)
}

// IsModel reports whether the part is a reward model's rating.
func (p Part) IsModel() bool {
	_, is := p.Reward.(byRater)
	return is
}
