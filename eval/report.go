package eval

import (
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Report is a summary, with the figures that take longer to work out.
type Report struct {
	Summary
	// Problems counts those with an episode that did not fail.
	Problems  int     `json:"problems"`
	MeanTurns float64 `json:"mean_turns"`
	// MeanSteps counts written calculations and successful tool calls.
	MeanSteps float64 `json:"mean_steps"`
	// PassAt has pass@k for k = 1, 2, 4 and so on, and Majority the accuracy of each problem's most common answer.
	// Both are nil with one episode a problem.
	PassAt   map[int]float64 `json:"pass_at,omitempty"`
	Majority *float64        `json:"majority,omitempty"`
	// ByDifficulty is empty unless the reference solutions differ in length.
	ByDifficulty []Level `json:"by_difficulty,omitempty"`
	// ByCategory has a score for each of a benchmark's categories.
	ByCategory map[string]Summary `json:"by_category,omitempty"`
	// OwnReward is the mean of the rewards that the agent reported, and nil if it reported none.
	OwnReward *float64 `json:"own_reward,omitempty"`
	// OutOfTurns counts the episodes that reached the limit of turns, and Unjudged those whose end their world could
	// not judge.
	OutOfTurns int `json:"out_of_turns,omitempty"`
	Unjudged   int `json:"unjudged,omitempty"`
	// Models is empty unless chat servers answered.
	Models Usage `json:"models,omitempty"`
}

// A Level is the episodes of the problems whose reference solution has so many steps. The last level has any more.
type Level struct {
	Steps    int     `json:"steps"`
	N        int     `json:"n"`
	Accuracy float64 `json:"accuracy"`
}

const hardestLevel = 6

// NewReport scores outcomes, in which those of one problem stand together.
func NewReport(outcomes []Outcome) Report {
	groups := byProblem(outcomes)
	r := Report{Summary: Summarize(outcomes), Problems: len(groups)}
	samples := 0 // the most episodes that any problem has
	levels := map[int][]Outcome{}
	for _, group := range groups {
		samples = max(samples, len(group))
		if steps := referenceSteps(group[0].Problem.Solution); steps > 0 {
			levels[steps] = append(levels[steps], group...)
		}
		for _, o := range group {
			r.OutOfTurns += count(o.Stop == rollout.StopToolCall)
			r.Unjudged += count(o.World != nil && o.World.Unjudged != "")
			r.MeanTurns += float64(len(o.Turns))
			r.MeanSteps += float64(reward.Steps(o.Episode))
		}
	}
	r.ByCategory = byCategory(groups)
	var reported []float64
	for _, o := range outcomes {
		if o.OwnReward != nil {
			reported = append(reported, *o.OwnReward)
		}
		for _, turn := range o.Turns {
			r.Models = r.Models.With(turn)
		}
		for _, turn := range o.UserTurns {
			r.Models = r.Models.With(turn.Turn)
		}
	}
	if reported != nil {
		r.OwnReward = new(stat.Mean(reported, nil))
	}
	r.MeanTurns /= float64(max(1, r.N))
	r.MeanSteps /= float64(max(1, r.N))
	if len(levels) > 1 {
		for _, steps := range slices.Sorted(maps.Keys(levels)) {
			s := Summarize(levels[steps])
			r.ByDifficulty = append(r.ByDifficulty, Level{steps, s.N, s.Accuracy})
		}
	}
	if samples > 1 {
		r.PassAt = map[int]float64{samples: meanPassAt(samples, groups)}
		r.Majority = new(majority(groups))
		for k := 1; k < samples; k *= 2 {
			r.PassAt[k] = meanPassAt(k, groups)
		}
	}
	return r
}

func byCategory(groups [][]Outcome) map[string]Summary {
	members := map[string][]Outcome{}
	for _, group := range groups {
		if category := group[0].Problem.Category; category != "" {
			members[category] = append(members[category], group...)
		}
	}
	if len(members) == 0 {
		return nil
	}
	summaries := map[string]Summary{}
	for category, outcomes := range members {
		summaries[category] = Summarize(outcomes)
	}
	return summaries
}

// referenceSteps counts a solution's lines, without the one that only states the answer.
func referenceSteps(solution string) (steps int) {
	for line := range strings.Lines(solution) {
		steps += count(strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "####"))
	}
	return min(steps, hardestLevel)
}

// meanPassAt leaves out the problems that failures have left with fewer than k episodes.
func meanPassAt(k int, groups [][]Outcome) float64 {
	var total, problems float64
	for _, group := range groups {
		if len(group) >= k {
			total += passAt(k, len(group), Summarize(group).Correct)
			problems++
		}
	}
	return total / problems
}

// majority returns the accuracy of majority voting. A tie scores the chance that a fair draw among the tied answers
// is right. An episode without an answer does not vote.
func majority(groups [][]Outcome) float64 {
	var total float64
	for _, group := range groups {
		wrong := map[string]int{}
		right := 0
		for _, o := range group {
			if o.Correct {
				right++ // however it is written
			} else if o.Answer != "" {
				wrong[o.Answer]++
			}
		}
		if votes := slices.Collect(maps.Values(wrong)); right >= slices.Max(append(votes, 1)) {
			total += 1 / float64(1+len(slices.DeleteFunc(votes, func(n int) bool { return n < right })))
		}
	}
	return total / float64(len(groups))
}
