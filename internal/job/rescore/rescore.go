// Package rescore replays a run's episodes under other rewards, and finds the rankings that change.
package rescore

import (
	"cmp"
	"context"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/probe"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Result compares a run's stored rewards with new ones.
type Result struct {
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
	// Ungraded says that no problem has a gold, so no episode counts as correct.
	Ungraded bool `json:"ungraded,omitempty"`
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

// Run replays the training episodes of a run under the session's rewards.
// It loads no model, and changes nothing in the run.
func Run(ctx context.Context, s *session.Session, ref run.Ref) (Result, error) {
	defer s.Close()
	if err := s.OpenRewards(ctx); err != nil {
		return Result{}, err
	}
	if err := prepareRewards(s.Reward, ref.Dir); err != nil {
		return Result{}, err
	}
	states, err := trainerStates(ref.Dir)
	if err != nil {
		return Result{}, err
	}
	result := Result{Changes: []Reranking{}, Ungraded: true}
	for _, path := range ref.StepFiles() {
		groups, err := readScored(path)
		if err != nil {
			return Result{}, err
		}
		if result.Groups == 0 {
			if result.Warnings, _, err = probe.Functions(ctx, s.Reward, problemsOf(groups)); err != nil {
				return Result{}, err
			}
		}
		for _, stored := range groups {
			fresh, err := scoreAgain(reward.WithTrainerState(ctx, states[stored[0].Step]), s, stored)
			if err != nil {
				return Result{}, err
			}
			result.add(stored, fresh)
		}
	}
	if result.Episodes == 0 {
		return Result{}, usage.Errorf("%s has no scored episodes: it did not finish a step that samples", ref)
	}
	result.Before.Mean /= float64(result.Episodes)
	result.After.Mean /= float64(result.Episodes)
	return result, nil
}

// prepareRewards shows the rewards the problems of all steps, and the held-out ones, which may have further classes.
func prepareRewards(mix reward.Mix, dir run.Dir) error {
	paths := dir.StepFiles()
	if dir.HasEpisodes(run.Before) {
		paths = append(paths, dir.Episodes(run.Before))
	}
	var problems []dataset.Problem
	for _, path := range paths {
		groups, err := readScored(path)
		if err != nil {
			return err
		}
		problems = append(problems, problemsOf(groups)...)
	}
	return mix.Prepare(problems)
}

// trainerStates returns what a reward is told in each step. A stage is as long as it turned out to be.
func trainerStates(dir run.Dir) (map[int]reward.TrainerState, error) {
	steps, err := dir.Metrics()
	states := map[int]reward.TrainerState{}
	for len(steps) > 0 {
		length := 1
		for length < len(steps) && steps[length].Algo == steps[0].Algo {
			length++
		}
		for taken, step := range steps[:length] {
			states[step.Step] = reward.TrainerState{GlobalStep: taken, MaxSteps: length}
		}
		steps = steps[length:]
	}
	return states, err
}

// readScored returns a step's groups with only the episodes that have a reward.
func readScored(path string) (scored []run.Group, err error) {
	groups, err := run.ReadGroups(path)
	for _, group := range groups {
		group = slices.DeleteFunc(group, func(r run.Record) bool { return r.Score == nil })
		if len(group) > 0 {
			scored = append(scored, group)
		}
	}
	return scored, err
}

func problemsOf(groups []run.Group) (problems []dataset.Problem) {
	for _, group := range groups {
		problems = append(problems, group[0].Problem)
	}
	return problems
}

func scoreAgain(ctx context.Context, s *session.Session, stored run.Group) (run.Group, error) {
	sampled := rollout.Group{Problem: stored[0].Problem}
	if i := slices.IndexFunc(s.Reward, reward.Part.NeedsGold); i >= 0 && sampled.Problem.Gold == "" {
		return nil, usage.Errorf("problem %s has no gold, which %s needs", sampled.Problem.ID, s.Reward[i].Name)
	}
	for _, record := range stored {
		sampled.Episodes = append(sampled.Episodes, record.Episode)
	}
	return run.ScoreGroup(ctx, s.Grader, s.Reward, sampled)
}

func (r *Result) add(stored, fresh run.Group) {
	r.Groups++
	r.Episodes += len(stored)
	r.Ungraded = r.Ungraded && stored[0].Problem.Gold == ""
	change := Reranking{
		Step:    stored[0].Step,
		Problem: stored[0].Problem.ID,
		Before:  r.Before.add(stored),
		After:   r.After.add(fresh),
	}
	changed := false
	for i := range stored {
		change.Correct = append(change.Correct, fresh[i].Correct)
		if stored[i].Correct != fresh[i].Correct {
			r.VerdictsChanged++
		}
		for j := range i {
			changed = changed || order(change.Before[i], change.Before[j]) != order(change.After[i], change.After[j])
		}
	}
	if changed {
		r.Changed++
		r.Changes = append(r.Changes, change)
	}
}

// add counts a group, and returns its rewards.
func (s *RewardStats) add(group run.Group) (rewards []float64) {
	wrongWins := false
	for _, record := range group {
		rewards = append(rewards, record.Reward)
		s.Mean += record.Reward
		wrongAndAbove := func(other run.Record) bool { return !other.Correct && order(other.Reward, record.Reward) > 0 }
		wrongWins = wrongWins || record.Correct && slices.ContainsFunc(group, wrongAndAbove)
	}
	if !grpo.Tied(rewards) {
		s.UsefulGroups++
	}
	if wrongWins {
		s.WrongWins++
	}
	return rewards
}

// order compares two rewards, which tie if they differ only by rounding.
func order(a, b float64) int {
	if grpo.Tied([]float64{a, b}) {
		return 0
	}
	return cmp.Compare(a, b)
}
