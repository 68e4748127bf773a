package reward

import (
	"math"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/usage"
)

// Options are what the named rewards need to know.
type Options struct {
	// MaxTokens is the length at which the length reward reaches 0.
	MaxTokens int
}

// Parse reads a list such as "accuracy=1,length=0.1". A weight that is left out is 1.
func Parse(list string, options Options) (Mix, error) {
	var mix Mix
	for item := range strings.SplitSeq(list, ",") {
		name, weight, weighted := strings.Cut(strings.TrimSpace(item), "=")
		part := Part{Name: name, Weight: 1}
		switch name {
		case "accuracy":
			part.Reward = Accuracy()
		case "length":
			part.Reward = Length(options.MaxTokens)
		case "step":
			part.Reward = Step()
		default:
			return nil, usage.Unknown("reward", name, "accuracy", "length", "step")
		}
		if weighted {
			var err error
			if part.Weight, err = strconv.ParseFloat(weight, 64); err != nil || !(part.Weight >= 0) || math.IsInf(part.Weight, 0) {
				return nil, usage.Errorf("the weight %q of reward %s must be a number, 0 or more", weight, name)
			}
		}
		mix = append(mix, part)
	}
	return mix, nil
}
