package sweep

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// A Comparison is B minus A on held-out problems, for two sets of runs or for one before and after training.
type Comparison struct {
	Metric string `json:"metric"`
	N      int    `json:"n"`
	A      Scores `json:"a"`
	B      Scores `json:"b"`
	eval.SeedComparison
	Warnings []string `json:"warnings,omitempty"`
}

// Scores are those of a set's runs, in the order of their folders.
type Scores struct {
	Folders []run.Dir `json:"folders"`
	eval.Spread
}

// IsSet reports whether a name stands for several runs: it is a sweep, or a folder of runs such as a setting's.
func IsSet(name string) bool {
	if _, err := run.Locate(name); err == nil || run.Dir(name).HoldsResults() {
		return false
	}
	_, isSweep := run.FindSweep(name)
	return isSweep || run.Dir(name).RunsWithin() != nil
}

// Compare sets the runs that b names against those that a does, or without b, a's against their own start.
// A sweep stands for the setting that it has chosen.
func Compare(a, b []string) (Comparison, error) {
	first, err := openSet(a)
	if err != nil {
		return Comparison{}, err
	}
	if b == nil {
		c, err := compareSides(side{first, beforeTraining}, side{first, afterTraining})
		c.Warnings = slices.Concat(c.Warnings, first.warnings(), choiceWarnings(a, first))
		return c, cmp.Or(checkDistinct(first), err)
	}
	second, err := openSet(b)
	if err != nil {
		return Comparison{}, err
	}
	both := slices.Concat(first, second)
	c, err := compareSides(side{first, afterTraining}, side{second, afterTraining})
	c.Warnings = slices.Concat(c.Warnings, first.warnings(), second.warnings(),
		agentWarnings(first[0], second[0]), choiceWarnings(slices.Concat(a, b), both))
	return c, cmp.Or(checkDistinct(both), err)
}

func compareSides(a, b side) (Comparison, error) {
	scores, most, err := align(a, b)
	if err != nil {
		return Comparison{}, err
	}
	compared := len(scores[0][0])
	return Comparison{
		Metric:         metricOf(a.runs[0].result),
		N:              compared,
		A:              a.runs.summary(scores[0]),
		B:              b.runs.summary(scores[1]),
		SeedComparison: eval.CompareSeeds(scores[0], scores[1], 1),
		Warnings:       leftOut(compared, most, "held-out"),
	}, nil
}

func (s set) summary(scores eval.SeedScores) Scores {
	summary := Scores{Spread: scores.Spread()}
	for _, m := range s {
		summary.Folders = append(summary.Folders, m.Dir)
	}
	return summary
}

func openSet(names []string) (runs set, err error) {
	for _, name := range names {
		dirs, err := runsOf(name)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			m, err := openMember(dir)
			if err != nil {
				return nil, err
			}
			runs = append(runs, m)
		}
	}
	return runs, nil
}

func runsOf(name string) ([]run.Dir, error) {
	if _, isEvaluation, _ := run.ReadEvaluation(name); isEvaluation {
		return nil, usage.Errorf("%s is an evaluation, which has no seed of training; "+
			"compare a set of runs with runs, or alone with its own start", name)
	}
	if !IsSet(name) {
		return []run.Dir{run.Dir(name)}, nil
	}
	dir, isSweep := run.FindSweep(name)
	if !isSweep {
		return run.Dir(name).RunsWithin(), nil
	}
	report, err := ReadReport(dir)
	if err != nil {
		return nil, err
	}
	if report.HeldOut == nil {
		return nil, usage.Errorf("%s has chosen no setting yet; continue it with: rltool sweep --resume %[1]s", dir)
	}
	return report.HeldOut.B.Folders, nil
}

// checkDistinct refuses a run that is named twice, since it would count as two seeds that agree.
func checkDistinct(runs set) error {
	var seen []os.FileInfo
	for _, m := range runs {
		info, err := os.Stat(string(m.Dir))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return usage.Errorf("%s is among the runs twice; name each once", m.Dir)
		}
		seen = append(seen, info)
	}
	return nil
}

// agentWarnings names the options that shape an episode beside the model, and differ between two sets.
func agentWarnings(a, b member) (warnings []string) {
	for _, name := range run.Differences(a.Options, b.Options) {
		shapes := config.Find(name).Has(config.Identity) ||
			slices.Contains([]string{"agent", "tools", "env", "commands", "guards", "shots"}, name)
		if shapes {
			warnings = append(warnings, "--"+name+" differs, so a change may not be the model's")
		}
	}
	return warnings
}

// choiceWarnings is for a look at a sweep's held-out scores that goes round its choice.
func choiceWarnings(names []string, runs set) (warnings []string) {
	named := map[string]bool{}
	for _, name := range names {
		if dir, isSweep := run.FindSweep(name); isSweep {
			named[filepath.Clean(string(dir))] = true
		}
	}
	for _, m := range runs {
		dir := run.Dir(m.Dir.Path("..", ".."))
		if plan, err := dir.Sweep(); err == nil && len(plan.Settings) > 1 && !named[string(dir)] {
			named[string(dir)] = true
			warnings = append(warnings, fmt.Sprintf("these are held-out scores of settings in %s; "+
				"choose by that sweep's table, since a score that has made a choice flatters it", dir))
		}
	}
	return warnings
}
