package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// The statuses of a run.
const (
	Running     = "running"
	Done        = "done"
	Interrupted = "interrupted"
	Failed      = "failed"
)

// State says how far a run has come. With run.json and the checkpoint, it is all that is needed to go on.
type State struct {
	Status string `json:"status"`
	// Failure is the error that ended a run which failed.
	Failure string `json:"failure,omitempty"`
	Step    int    `json:"step"`
	// PolicyVersion counts the updates. A step with nothing to learn from makes none.
	PolicyVersion int `json:"policy_version"`
	// Checkpoint is the policy's folder, and Start the one that the stage began with.
	// They are relative to the run, and empty for the base model.
	Checkpoint string `json:"checkpoint"`
	Start      string `json:"start,omitempty"`
	// Stage counts from 0, and its first step follows StageFrom.
	Stage     int `json:"stage"`
	StageFrom int `json:"stage_from"`
	// Drawn is the position in the shuffled problems, and PassRates are the curriculum's, by a problem's index.
	Drawn     int             `json:"drawn"`
	PassRates map[int]float64 `json:"pass_rates,omitempty"`
	// Pending are the problems whose groups had run ahead, and start again when the run does.
	Pending []int `json:"pending,omitempty"`

	Validations []Validation `json:"validations,omitempty"`
	// Best is the stage's best validation, and Drops counts the latest in a row that were clearly below it.
	Best  *Best `json:"best,omitempty"`
	Drops int   `json:"drops,omitempty"`
	// Chosen is the checkpoint that validation preferred to the last.
	Chosen string `json:"chosen,omitempty"`
	// Trend follows the training rewards, and Collapsed is true once validation has confirmed their fall.
	Trend     Trend `json:"trend,omitzero"`
	Collapsed bool  `json:"collapsed,omitempty"`
	// Withdrawn is true if the run has no adapter as its result, since training left the model clearly worse.
	Withdrawn bool `json:"withdrawn,omitempty"`

	// Seconds is the run's time so far, and ScoringSeconds that of one held-out score.
	Seconds        float64 `json:"seconds"`
	ScoringSeconds float64 `json:"scoring_seconds"`
}

// A Validation is a mean over the validation problems, of accuracy, reward, logprob or margin.
type Validation struct {
	Step   int     `json:"step"`
	Figure string  `json:"figure"`
	Score  float64 `json:"score"`
	// Reward is the mean of the reward that is trained on, whatever the figure is.
	Reward *float64 `json:"reward,omitempty"`
}

// Best is a checkpoint, with its score on each validation problem. It has none while it waits to be validated again.
type Best struct {
	Step       int             `json:"step"`
	Checkpoint string          `json:"checkpoint"`
	Scores     map[int]float64 `json:"merits"`
}

// StepsInStage counts the steps that the current stage has taken.
func (s State) StepsInStage() int { return s.Step - s.StageFrom }

// Result is the checkpoint that stands for the run, or "" for the base model.
func (s State) Result() string {
	if s.Withdrawn {
		return ""
	}
	return cmp.Or(s.Chosen, s.Checkpoint)
}

// ResultStep is the step of the checkpoint that stands for the run, or 0 if it has none of its own.
func (s State) ResultStep() (step int) {
	if s.Result() != "" && s.Result() == s.Start {
		return s.StageFrom
	}
	_, number, _ := strings.Cut(s.Result(), "step-")
	step, _ = strconv.Atoi(number) // the base model has none
	return step
}

// A stage stops early after this many validations in a row that are clearly below its best.
const dropsToStop = 2

// StopsEarly reports whether the stage is getting worse, so that it should take no further step.
func (s State) StopsEarly() bool { return s.Collapsed || s.Drops >= dropsToStop }

// WithoutChoice returns the state with its last checkpoint as its result.
func (s State) WithoutChoice() State {
	s.Chosen = ""
	s.Withdrawn = false
	return s
}

// WithoutFalls returns the state with no memory of any fall in validation or in the training rewards.
func (s State) WithoutFalls() State {
	s.Drops = 0
	s.Trend = Trend{}
	s.Collapsed = false
	return s.WithoutChoice()
}

// fallbacks are the checkpoints that the stage may yet go back to. A finished run keeps only its best.
func (s State) fallbacks() []string {
	best := cmp.Or(s.Best, &Best{})
	if best.Step >= s.Trend.Peak.Step || s.Status == Done {
		return []string{best.Checkpoint}
	}
	return []string{best.Checkpoint, s.Trend.Peak.Checkpoint}
}

// The names of the held-out scores.
const (
	Before   = "before"
	AfterSFT = "sft"
	After    = "after"
)

// StepName names a step's checkpoint and its episodes.
func StepName(step int) string { return fmt.Sprintf("%s%06d", stepPrefix, step) }

// ValidationName names the episodes of the validation after a step.
func ValidationName(step int) string { return fmt.Sprintf("validation-%06d", step) }

// Checkpoint names the checkpoint of a step, relative to the run.
func Checkpoint(step int) string { return path.Join(checkpointsDir, StepName(step)) }

// Episodes returns the path of the episodes of that name.
func (d Dir) Episodes(name string) string { return d.Path(EpisodesDir, name+".jsonl") }

// HasEpisodes reports whether there are episodes of that name.
func (d Dir) HasEpisodes(name string) bool { return d.Has(path.Join(EpisodesDir, name+".jsonl")) }

// StepFiles returns the paths of the steps' episodes, in order.
func (d Dir) StepFiles() (paths []string) {
	for _, name := range d.matching(EpisodesDir + "/step-*.jsonl") {
		paths = append(paths, d.Path(name))
	}
	return paths
}

// matching returns entries relative to the run, in order. A * or [ in the run's own path is no wildcard.
func (d Dir) matching(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(string(d)), pattern) // the patterns are valid
	return names
}

// UnmarshalJSON refuses a checkpoint outside the run, since a run's folder may come from anybody.
func (s *State) UnmarshalJSON(text []byte) error {
	type fields State // without this method
	if err := json.Unmarshal(text, (*fields)(s)); err != nil {
		return err
	}
	for _, name := range append(s.fallbacks(), s.Checkpoint, s.Start, s.Chosen, s.Trend.Peak.Checkpoint) {
		if name != "" && !filepath.IsLocal(name) {
			return usage.Errorf("it names the checkpoint %q, which is outside the run", name)
		}
	}
	return nil
}

// State reads state.json. A run that has none yet is at its start.
func (d Dir) State() (State, error) {
	state := State{Status: Running}
	if err := d.ReadJSON(StateFile, &state); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return State{}, err
	}
	return state, nil
}
