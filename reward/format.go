package reward

import (
	"context"
	"regexp"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
)

// A format scores 1 for a reply of the right shape, whether or not it is correct.
type format func(output string) bool

// formatPart rewards a match of the pattern or, if there is no pattern, a marked answer.
func formatPart(pattern string, _ Options) (Part, error) {
	if pattern == "" {
		marked := func(output string) bool { return len(readReply(output, "").marks) > 0 }
		return Part{Name: "format", Reward: format(marked)}, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return Part{}, usage.Errorf("reward format:%s: %w", pattern, err)
	}
	return Part{Name: "format", Reward: format(compiled.MatchString)}, nil
}

func (matches format) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		if matches(attempt.Output) {
			scores[i] = 1
		}
	}
	return scores, nil
}
