package trainer

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// A Rescoring compares a run's stored rewards with new ones.
type Rescoring struct {
	// Episodes counts those that did not fail.
	Episodes int `json:"episodes"`
	Groups   int `json:"groups"`
	// Changed counts the groups in which some episodes swap places, tie or cease to tie.
	Changed int `json:"changed"`
	// VerdictsChanged counts the episodes that today's grader judges otherwise.
	VerdictsChanged int         `json:"verdicts_changed"`
	Before          RewardStats `json:"before"`
	After           RewardStats `json:"after"`
	Changes         []Reranking `json:"changes"`
	// Warnings name the Python functions that would not pay a gold as the data has it.
	Warnings []string `json:"warnings,omitempty"`
}

// RewardStats describe a reward over a run's groups.
type RewardStats struct {
	Mean         float64 `json:"mean"`
	UsefulGroups int     `json:"useful_groups"`
	// WrongWins counts the groups in which a wrong episode outranks a correct one.
	WrongWins int `json:"wrong_wins"`
}

// A Reranking is a group whose order changed. Each slice has an entry for each episode that did not fail.
type Reranking struct {
	Step    int       `json:"step"`
	Problem string    `json:"problem"`
	Correct []bool    `json:"correct"`
	Before  []float64 `json:"before"`
	After   []float64 `json:"after"`
}

// Rescore replays the training episodes of the run in dir under the rewards of options.
// It loads no model, and changes nothing in the run.
func Rescore(ctx context.Context, dir string, options Options, progress io.Writer) (Rescoring, error) {
	job := &Job{options: options, progress: progress}
	if err := job.parseRewards(ctx); err != nil {
		return Rescoring{}, err
	}
	defer job.close()
	result := Rescoring{Changes: []Reranking{}}
	tried := false
	for _, path := range run.Dir(dir).StepFiles() {
		records, err := run.ReadLines[record](path)
		if err != nil {
			return Rescoring{}, err
		}
		groups := groupsOf(slices.DeleteFunc(records, func(r record) bool { return r.Score == nil }))
		if !tried && groups != nil {
			if result.Warnings, err = job.tryFunctionsOn(ctx, groups); err != nil {
				return Rescoring{}, err
			}
			tried = true
		}
		for _, stored := range groups {
			if stored[0].Problem.Gold == "" && job.Reward.NeedsGold() {
				return Rescoring{}, usage.Errorf("problem %s has no gold, which accuracy, length and step need", stored[0].Problem.ID)
			}
			fresh := slices.Clone(stored)
			if err := job.score(ctx, fresh); err != nil {
				return Rescoring{}, err
			}
			result.add(stored, fresh)
		}
	}
	if result.Episodes == 0 {
		return Rescoring{}, usage.Errorf("%s has no scored episodes: it did not finish a step that samples", dir)
	}
	result.Before.Mean /= float64(result.Episodes)
	result.After.Mean /= float64(result.Episodes)
	return result, nil
}

func (j *Job) tryFunctionsOn(ctx context.Context, groups [][]record) (warnings []string, err error) {
	var problems []dataset.Problem
	for _, group := range groups {
		problems = append(problems, group[0].Problem)
	}
	warnings, _, err = j.tryFunctions(ctx, spread(problems, probedProblems))
	return warnings, err
}

func (r *Rescoring) add(stored, fresh []record) {
	change := Reranking{Step: stored[0].Step, Problem: stored[0].Problem.ID, Before: r.Before.add(stored), After: r.After.add(fresh)}
	r.Groups, r.Episodes = r.Groups+1, r.Episodes+len(stored)
	changed := false
	for i := range stored {
		if change.Correct = append(change.Correct, fresh[i].Correct); stored[i].Correct != fresh[i].Correct {
			r.VerdictsChanged++
		}
		for j := range i {
			changed = changed || order(change.Before[i], change.Before[j]) != order(change.After[i], change.After[j])
		}
	}
	if changed {
		r.Changed, r.Changes = r.Changed+1, append(r.Changes, change)
	}
}

// add counts a group, and returns its rewards.
func (s *RewardStats) add(group []record) (rewards []float64) {
	wrongWins := false
	for _, a := range group {
		rewards, s.Mean = append(rewards, a.Reward), s.Mean+a.Reward
		wrongWins = wrongWins || a.Correct && slices.ContainsFunc(group, func(b record) bool { return !b.Correct && order(b.Reward, a.Reward) > 0 })
	}
	if !grpo.Tied(rewards) {
		s.UsefulGroups++
	}
	if wrongWins {
		s.WrongWins++
	}
	return rewards
}

func order(a, b float64) int {
	if grpo.Tied([]float64{a, b}) {
		return 0
	}
	return cmp.Compare(a, b)
}
