package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// A member is a finished run, as one of a set.
type member struct {
	*session.Run
	state  run.State
	result run.Result
}

// A set is runs that are meant to differ in their seed alone.
type set []member

func openMember(dir run.Dir) (m member, err error) {
	if m.Run, err = session.OpenRun(string(dir)); err != nil {
		return m, err
	}
	if m.AtStep { // a step that was picked afterwards is no repeat of an experiment
		return m, usage.Errorf("%s is one step of a run, and sets are compared by their runs' results; "+
			"name %s, or compare the step with one run or evaluation", dir, m.Dir)
	}
	var finished bool
	if m.state, finished = m.Dir.Finished(); !finished {
		return m, usage.Errorf("%s is not finished; resume it, or name the others one by one", dir)
	}
	m.result, err = m.Result()
	return m, err
}

func (m member) scoring() run.Scoring {
	scoring := m.StoredScoring()
	scoring.Metric = m.result.Metric
	return scoring
}

// A stored says which of a run's files of episodes to read.
type stored func(member) string

func beforeTraining(member) string { return run.Before }
func afterTraining(member) string  { return run.After }

// validationOfResult is that of the checkpoint which stands for the run.
func validationOfResult(m member) string {
	if m.state.Result() != m.state.Checkpoint && m.state.Best != nil {
		return run.ValidationName(m.state.Best.Step)
	}
	return run.ValidationName(m.state.Step)
}

// A side is one of the things that are compared: a score of each run of a set.
type side struct {
	runs     set
	episodes stored
}

// align returns each side's scores on the problems that every run has scored, and the most that any run has.
func align(sides ...side) (aligned []eval.SeedScores, most int, err error) {
	var all set
	for _, side := range sides {
		all = append(all, side.runs...)
	}
	for _, m := range all {
		if why := unlike(all[0].scoring(), m.scoring()); why != "" {
			return nil, 0, usage.Errorf("%s and %s cannot be compared, since %s; train both with the same --metric",
				all[0].Dir, m.Dir, why)
		}
	}
	var byRun []map[string]float64
	for _, side := range sides {
		for _, m := range side.runs {
			scores, err := m.scores(side.episodes(m), all.problemKey())
			if err != nil {
				return nil, 0, err
			}
			byRun = append(byRun, scores)
			most = max(most, len(scores))
		}
	}
	common := commonKeys(byRun)
	if len(common) == 0 {
		return nil, 0, usage.Errorf("%s and the other runs have no scored problem in common; "+
			"train all with the same --data and --eval-data", all[0].Dir)
	}
	var rows eval.SeedScores
	for _, scores := range byRun {
		row := make([]float64, len(common))
		for i, key := range common {
			row[i] = scores[key]
		}
		rows = append(rows, row)
	}
	for _, side := range sides {
		aligned = append(aligned, rows[:len(side.runs)])
		rows = rows[len(side.runs):]
	}
	return aligned, most, nil
}

func commonKeys(all []map[string]float64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all[0])), func(key string) bool {
		return slices.ContainsFunc(all, func(scores map[string]float64) bool {
			_, has := scores[key]
			return !has
		})
	})
}

// problemKey returns what matches a problem across these runs. In one source that is its id, which holds under any
// --prompt. Two sources may number the same problems differently, and then it is the question.
func (s set) problemKey() func(dataset.Problem) string {
	source := func(m member) [5]string {
		return [5]string{m.Data, m.DataSHA256, m.EvalDataSHA256, m.result.EvalData, m.Options.EvalSplit}
	}
	if slices.ContainsFunc(s, func(m member) bool { return source(m) != source(s[0]) }) {
		return func(p dataset.Problem) string { return fmt.Sprint(dataset.Fingerprinter(nil)(p)) }
	}
	return func(p dataset.Problem) string { return p.ID }
}

// scores reads a file of episodes. A problem that comes again gets a key of its own.
func (m member) scores(name string, keyOf func(dataset.Problem) string) (map[string]float64, error) {
	groups, err := run.ReadGroups(m.Dir.Episodes(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usage.Errorf("%s has no episodes %q to be judged by", m.Dir, name)
	}
	scores := map[string]float64{}
	repeats := map[string]int{}
	for _, group := range groups {
		key := keyOf(group[0].Problem)
		repeats[key]++
		score, scored := group.ScoreBy(m.result.Metric)
		if scored && !math.IsNaN(score) && !math.IsInf(score, 0) {
			scores[fmt.Sprint(key, "#", repeats[key])] = score
		}
	}
	return scores, err
}

// warnings says where a set's runs are not the repeats of one experiment that its spread takes them for.
func (s set) warnings() (warnings []string) {
	for i, m := range s {
		sameSeed := func(other member) bool { return other.Options.Seed == m.Options.Seed }
		if at := slices.IndexFunc(s[:i], sameSeed); at >= 0 {
			warnings = append(warnings,
				fmt.Sprintf("%s and %s have the same seed, so the spread is too small", s[at].Dir, m.Dir))
		}
		if names := differences(s[0], m); names != nil {
			warnings = append(warnings, fmt.Sprintf("%s and %s differ in more than their seed: %s",
				s[0].Dir, m.Dir, strings.Join(names, ", ")))
		}
	}
	return warnings
}

// differences names the options that set two runs apart, or else what has changed under the same options.
func differences(a, b member) (names []string) {
	for _, name := range run.Differences(a.Options, b.Options) {
		if name != "seed" && !isResumable(name) {
			names = append(names, "--"+name)
		}
	}
	if names != nil {
		return names
	}
	if a.DataSHA256 != b.DataSHA256 {
		names = append(names, "data")
	}
	return append(names, a.Setup.Differences(b.Setup)...)
}

// leftOut warns if some of the problems could not be compared.
func leftOut(compared, most int, kind string) []string {
	if compared == most {
		return nil
	}
	return []string{fmt.Sprintf("only %d of the %d %s problems have a score in every run", compared, most, kind)}
}
