package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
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

// State says how far a run has come. The seed and Step give the position in the data.
type State struct {
	Status string `json:"status"`
	Step   int    `json:"step"`
	// PolicyVersion counts the updates. A step with nothing to learn from makes none.
	PolicyVersion int `json:"policy_version"`
	// Checkpoint is relative to the run, and empty before the first update.
	Checkpoint string `json:"checkpoint"`
}

// StepName names a step's checkpoint and its file of episodes.
func StepName(step int) string { return fmt.Sprintf("step-%06d", step) }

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
		if err := os.MkdirAll(d.Path(adapterDir), 0o755); err != nil {
			return err
		}
		for _, name := range []string{"adapter_model.safetensors", "adapter_config.json"} {
			content, err := os.ReadFile(d.Path(state.Checkpoint, name))
			if err != nil {
				return err
			}
			if err := maybe.WriteFile(d.Path(adapterDir, name), content, 0o644); err != nil {
				return err
			}
		}
	}
	return d.WriteJSON(stateFile, state)
}

// Adapter returns the folder of what the run has learned so far. It is empty if no update was made.
func (d Dir) Adapter() (folder string, version int, err error) {
	var state State
	if err := d.ReadJSON(stateFile, &state); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", 0, err
	}
	switch {
	case state.Checkpoint == "":
		return "", 0, nil
	case state.Status == Running:
		return d.Path(state.Checkpoint), state.PolicyVersion, nil
	}
	return d.Path(adapterDir), state.PolicyVersion, nil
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
