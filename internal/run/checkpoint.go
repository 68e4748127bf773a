package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

const (
	stateFile      = "state.json"
	checkpointsDir = "checkpoints"
	adapterDir     = "adapter"

	keptCheckpoints = 2
)

// The ways a run can stand.
const (
	Running     = "running"
	Done        = "done"
	Interrupted = "interrupted"
	Failed      = "failed"
)

// State says how far a run has come.
type State struct {
	Status string `json:"status"`
	Step   int    `json:"step"`
	// PolicyVersion counts the updates. A step with nothing to learn from makes none.
	PolicyVersion int `json:"policy_version"`
	// Checkpoint is relative to the run, and empty before the first update.
	Checkpoint string `json:"checkpoint"`
	// Start is the adapter that the stage began with, relative to the run, and empty for a new one.
	Start string `json:"start,omitempty"`
	// Stage counts from 0, and its first step follows StageFrom.
	Stage     int `json:"stage"`
	StageFrom int `json:"stage_from"`
	// Drawn is the position in the shuffled problems, and PassRates are the curriculum's, by a problem's index.
	Drawn     int             `json:"drawn"`
	PassRates map[int]float64 `json:"pass_rates,omitempty"`
}

// StepName names a step's checkpoint and its file of episodes.
func StepName(step int) string { return fmt.Sprintf("step-%06d", step) }

// StepFiles returns the paths of the steps' episodes, in order.
func (d Dir) StepFiles() (paths []string) {
	names, _ := fs.Glob(os.DirFS(d.Path(EpisodesDir)), "step-*.jsonl") // the pattern is valid
	for _, name := range names {
		paths = append(paths, d.Path(EpisodesDir, name))
	}
	return paths
}

// Checkpoint names the checkpoint of a step, relative to the run.
func Checkpoint(step int) string { return path.Join(checkpointsDir, StepName(step)) }

// Commit makes the state's checkpoint durable, then points at it, and only then deletes old ones.
func (d Dir) Commit(state State) error {
	if state.Checkpoint != "" {
		if err := syncFiles(d.Path(state.Checkpoint)); err != nil {
			return err
		}
	}
	if err := d.WriteJSON(stateFile, state); err != nil {
		return err
	}
	entries, _ := os.ReadDir(d.Path(checkpointsDir)) // absent before the first update
	for _, entry := range entries[:max(0, len(entries)-keptCheckpoints)] {
		if err := os.RemoveAll(d.Path(checkpointsDir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Finish copies the last checkpoint's adapter to adapter/, and records how the run ended.
func (d Dir) Finish(state State) error {
	if state.Checkpoint != "" {
		if err := d.CopyAdapter(d.Path(state.Checkpoint), adapterDir); err != nil {
			return err
		}
	}
	return d.WriteJSON(stateFile, state)
}

func syncFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
