package run

import (
	"maps"
	"strings"

	"github.com/rltool/rltool/eval"
)

// Scoring says what stored episodes were scored by, so that two scores are compared only by what they share.
type Scoring struct {
	Metric eval.Metric `json:"metric"`
	// Parts has the rewards by their names. A metric that is not trained on is among them, with a weight of 0.
	Parts map[string]ScoringPart `json:"parts"`
}

// A ScoringPart is a reward's weight, and a digest of all else that decides what it pays.
type ScoringPart struct {
	Weight float64 `json:"weight"`
	SHA256 string  `json:"sha256"`
}

// Shares reports whether a metric of the reward is the same measure in both.
func (s Scoring) Shares(other Scoring, metric eval.Metric) bool {
	name, _, _ := strings.Cut(metric.Part(), "/") // what follows is a figure that the part's program has named
	if part, named := s.Parts[name]; named {
		return part.SHA256 == other.Parts[name].SHA256
	}
	if metric == eval.Reward {
		return len(s.weighted()) > 0 && maps.Equal(s.weighted(), other.weighted())
	}
	return maps.Equal(s.Parts, other.Parts) // the first release knew its parts only as a whole
}

// HasPartMetricOf reports whether both are judged by one reward, whatever each calls it.
// A metric gets a number after its name where a trained reward has that name too.
func (s Scoring) HasPartMetricOf(other Scoring) bool {
	name, figure, _ := strings.Cut(s.Metric.Part(), "/")
	otherName, otherFigure, _ := strings.Cut(other.Metric.Part(), "/")
	part, isPart := s.Parts[name]
	return isPart && figure == otherFigure && part.SHA256 == other.Parts[otherName].SHA256
}

// WithChecks adds the parts of another, which do not count towards the total.
func (s Scoring) WithChecks(other Scoring) Scoring {
	parts := map[string]ScoringPart{}
	maps.Copy(parts, s.Parts)
	for name, part := range other.Parts {
		if stored := parts[name]; stored.Weight != 0 { // the total is still by that one
			parts["--reward "+name] = stored
		}
		parts[name] = ScoringPart{SHA256: part.SHA256}
	}
	return Scoring{Metric: other.Metric, Parts: parts}
}

func (s Scoring) weighted() map[string]ScoringPart {
	parts := maps.Clone(s.Parts)
	maps.DeleteFunc(parts, func(_ string, part ScoringPart) bool { return part.Weight == 0 })
	return parts
}
