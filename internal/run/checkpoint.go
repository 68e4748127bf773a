package run

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// StateFile is written last.
	StateFile      = "state.json"
	sealFile       = "checkpoint.json"
	checkpointsDir = "checkpoints"
	adapterDir     = "adapter"
	stepPrefix     = "step-"
)

// A seal completes a checkpoint. With it the run can go back there, and can tell that a file is damaged.
type seal struct {
	State  State             `json:"state"`
	SHA256 map[string]string `json:"sha256"`
}

// Commit makes the state's checkpoint durable, then points at it, and only then deletes old ones.
// It keeps so many of the latest, or with 0 all.
func (d Dir) Commit(state State, kept int) error {
	if _, err := os.Stat(d.Path(state.Checkpoint, sealFile)); err != nil && state.Checkpoint != "" {
		if err := d.seal(state); err != nil {
			return err
		}
	}
	if err := d.WriteJSON(StateFile, state); err != nil {
		return err
	}
	return d.removeOldCheckpoints(kept, state.fallbacks())
}

// seal makes the files of the state's checkpoint durable, and records the state and their digests beside them.
func (d Dir) seal(state State) error {
	folder := Dir(d.Path(state.Checkpoint))
	digests, err := folder.digests(true)
	if err != nil {
		return err
	}
	if err := folder.WriteJSON(sealFile, seal{State: state, SHA256: digests}); err != nil {
		return err
	}
	syncDir(d.Path(checkpointsDir))
	return nil
}

// removeOldCheckpoints keeps only the latest few, and those that the run may go back to.
func (d Dir) removeOldCheckpoints(kept int, fallbacks []string) error {
	if kept == 0 {
		return nil
	}
	all := d.matching(checkpointsDir + "/" + stepPrefix + "*")
	for _, old := range all[:max(0, len(all)-kept)] {
		if !slices.Contains(fallbacks, old) {
			if err := os.RemoveAll(d.Path(old)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish copies the result's adapter to adapter/, and records how the run ended. kept is as for Commit.
func (d Dir) Finish(state State, kept int) error {
	if state.Status == Done {
		if err := d.removeOldCheckpoints(kept, state.fallbacks()); err != nil {
			return err
		}
	}
	if state.Result() != "" {
		if err := d.CopyAdapter(d.Path(state.Result()), adapterDir); err != nil {
			return err
		}
	}
	if err := d.WriteJSON(StateFile, state); err != nil || !state.Withdrawn {
		return err
	}
	return os.RemoveAll(d.Path(adapterDir)) // which an earlier interruption may have left
}

// digests returns the SHA-256 of a checkpoint's tensor files and of its configuration, by file name.
func (d Dir) digests(makeDurable bool) (map[string]string, error) {
	digests := map[string]string{}
	config := adapterConfig
	if d.isWholeModel() {
		config = modelConfig
	}
	access := os.O_RDONLY // or a checkpoint that is read-only would seem damaged
	if makeDurable {
		access = os.O_RDWR // which Windows needs in order to sync
	}
	for _, name := range append(d.matching("*.safetensors"), config) {
		file, err := os.OpenFile(d.Path(name), access, 0)
		if err != nil {
			return nil, err
		}
		hash := sha256.New()
		if _, err = io.Copy(hash, file); err == nil && makeDurable {
			err = file.Sync()
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		digests[name] = fmt.Sprintf("%x", hash.Sum(nil))
	}
	return digests, nil
}
