package run

import (
	"errors"
	"io/fs"
	"os"
	"path"
)

// earlierDir keeps what a resumed run would otherwise replace, in a folder for each step at which that happened.
const earlierDir = "earlier"

var heldOutScores = []string{
	path.Join(EpisodesDir, Before+".jsonl"),
	path.Join(EpisodesDir, AfterSFT+".jsonl"),
	path.Join(EpisodesDir, After+".jsonl"),
}

// resultFiles are copied in this order. The state comes last, so that it names only what is on disk.
var resultFiles = append([]string{InfoFile, ResultFile, MetricsFile}, append(heldOutScores, StateFile)...)

func (d Dir) earlier(step int) Dir {
	return Dir(freeName(d.Path(earlierDir, StepName(step))))
}

// Finished returns the state of a run that has ended well.
func (d Dir) Finished() (state State, finished bool) {
	err := d.ReadJSON(StateFile, &state)
	return state, err == nil && state.Status == Done
}

// KeepResult copies the run's result aside, if going on from a state would replace one that cannot be had again:
// that of a finished run, or an adapter from a later step. It returns the copy's folder, or "" if none was needed.
func (d Dir) KeepResult(from State) (Dir, error) {
	stored := State{Step: from.Step}
	unreadable := d.ReadJSON(StateFile, &stored) != nil
	mayBeLater := unreadable || stored.Step > from.Step
	irreplaceable := stored.Status == Done || (d.Has(adapterDir) && mayBeLater)
	if !irreplaceable {
		return "", nil
	}
	kept := d.earlier(stored.Step)
	return kept, copyResult(d, kept)
}

// RestoreResult undoes all since KeepResult, in a run that has taken no further step.
func (d Dir) RestoreResult(kept Dir) error {
	if err := copyResult(kept, d); err != nil {
		return err
	}
	defer RemoveIfEmpty([]string{d.Path(earlierDir)})
	return os.RemoveAll(string(kept))
}

func copyResult(from, to Dir) error {
	if from.Has(adapterDir) {
		// An adapter that is not whole has nothing to lose.
		if err := to.CopyAdapter(from.Path(adapterDir), adapterDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range resultFiles {
		content, err := os.ReadFile(from.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := WriteFile(to.Path(name), content); err != nil {
			return err
		}
	}
	return nil
}

// SetScoresAside moves the held-out scores into kept, or else into a new folder, so that they are taken again.
func (d Dir) SetScoresAside(kept Dir, step int) error {
	if kept == "" {
		kept = d.earlier(step)
	}
	return d.move(kept, heldOutScores...)
}

// SetAside moves entries into a new folder, since they no longer count but may have been paid for.
func (d Dir) SetAside(names ...string) error {
	return d.move(Dir(NewName(d.Path(earlierDir), "episodes")), names...)
}

func (d Dir) move(to Dir, names ...string) error {
	for _, name := range names {
		if !d.Has(name) {
			continue
		}
		if err := os.MkdirAll(to.Path(path.Dir(name)), 0o755); err != nil {
			return err
		}
		if err := os.Rename(d.Path(name), to.Path(name)); err != nil {
			return err
		}
		syncDir(d.Path(path.Dir(name)))
	}
	return nil
}
