package run

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Record is one line of a run's file of episodes.
type Record struct {
	// Step is 0 for a held-out episode, and Group is the problem's place in its step.
	Step  int `json:"step"`
	Group int `json:"group"`
	eval.Outcome
	Advantage float64 `json:"advantage"`
	// TurnAdvantages has an entry for each turn under --discount, and is then trained in place of Advantage.
	TurnAdvantages []float64 `json:"turn_advantages,omitempty"`
	// TeacherLogprobs are those of the sampled tokens under the teacher, in distillation.
	TeacherLogprobs grpo.TokenValues `json:"teacher_logprobs,omitempty"`
	// FromData is true for the data's own replies. Where they were held out they have the sum of their logprobs,
	// or else a reward model's rating.
	FromData bool     `json:"given,omitempty"`
	Logprob  *float64 `json:"logprob,omitempty"`
	Rating   *float64 `json:"rating,omitempty"`
}

// A Group is the records of one problem in one step.
type Group []Record

// ScoreGroup grades and rewards one problem's episodes. A failed episode gets no reward,
// so that it does not move the others' mean: an outage is not a wrong answer.
// With an error it still returns all the episodes, since they show the cause.
func ScoreGroup(ctx context.Context, grader *reward.Grader, mix reward.Mix, sampled rollout.Group) (Group, error) {
	group := make(Group, len(sampled.Episodes))
	for i, episode := range sampled.Episodes {
		group[i].Problem = sampled.Problem
		group[i].Episode = episode
	}
	var ran []*Record
	var attempts []reward.Attempt
	for i := range group {
		record := &group[i]
		var err error
		if record.Outcome, err = eval.Grade(ctx, grader, record.Problem, record.Episode); err != nil {
			return group, err
		}
		record.Sample = i
		if record.Stop != rollout.StopFailed {
			ran = append(ran, record)
			attempts = append(attempts, record.Attempt)
		}
	}
	scores, err := mix.Score(ctx, sampled.Problem, attempts)
	for i := range scores {
		ran[i].Score = &scores[i]
	}
	return group, err
}

// SetPlace says in which step the group stands, and where in that.
func (g Group) SetPlace(step, place int) {
	for i := range g {
		g[i].Step, g[i].Group = step, place
	}
}

// Teaches reports whether any episode has an advantage, or has been scored by a teacher.
func (g Group) Teaches() bool {
	isNotZero := func(advantage float64) bool { return advantage != 0 }
	return slices.ContainsFunc(g, func(r Record) bool {
		return r.Advantage != 0 || slices.ContainsFunc(r.TurnAdvantages, isNotZero) || r.TeacherLogprobs != nil
	})
}

// ScoreBy returns the score of a problem that was validated or held out, where more is better.
// That of the data's own replies goes by [Group.OwnMetric]. An episode that failed has none.
func (g Group) ScoreBy(metric eval.Metric) (score float64, scored bool) {
	if !g[0].FromData {
		return metric.Of(g[0].Outcome)
	}
	switch g.OwnMetric() {
	case "":
		return 0, false
	case eval.Loss:
		return -g.OwnScore(), true
	}
	return g.OwnScore(), true
}

// PassRate is the share that the grader calls correct of the episodes that did not fail, and NaN if there are none.
func (g Group) PassRate() float64 {
	var passed, ran float64
	for _, record := range g {
		if record.Score == nil {
			continue
		}
		ran++
		if record.Correct {
			passed++
		}
	}
	return passed / ran
}

// Records returns all records of some groups, in order.
func Records(groups []Group) []Record { return slices.Concat(groups...) }

// Outcomes returns those of all records.
func Outcomes(groups []Group) (outcomes []eval.Outcome) {
	return outcomesWhere(groups, func(*Record) bool { return true })
}

// Graded returns the outcomes of the sampled episodes whose problems have a gold.
func Graded(groups []Group) []eval.Outcome {
	return outcomesWhere(groups, func(r *Record) bool { return r.Problem.Gold != "" && !r.FromData })
}

func outcomesWhere(groups []Group, wanted func(*Record) bool) (outcomes []eval.Outcome) {
	for _, group := range groups {
		for i := range group {
			if wanted(&group[i]) {
				outcomes = append(outcomes, group[i].Outcome)
			}
		}
	}
	return outcomes
}

// WriteGroups replaces the episodes of a name.
func (d Dir) WriteGroups(name string, groups []Group) error {
	return WriteLines(d.Episodes(name), Records(groups))
}

// ReadGroups reads a file of episodes.
func ReadGroups(path string) (groups []Group, err error) {
	records, err := ReadLines[Record](path)
	from := 0
	for to := 1; to <= len(records); to++ {
		if to == len(records) || records[to].Group != records[from].Group {
			groups = append(groups, records[from:to:to])
			from = to
		}
	}
	return groups, err
}

// ReadQuestions returns what the problems in some files of episodes ask. It passes over a file that is absent.
func ReadQuestions(paths ...string) (problems []dataset.Problem, err error) {
	for _, path := range paths {
		episodes, err := ReadLines[struct{ Problem dataset.Problem }](path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, episode := range episodes {
			asked := dataset.Problem{Context: episode.Problem.Context, Question: episode.Problem.Question}
			problems = append(problems, asked)
		}
	}
	return problems, nil
}
