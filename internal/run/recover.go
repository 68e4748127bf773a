package run

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
)

// LastGood returns the last state whose checkpoints are whole, and a notice if that is not the last state.
func (d Dir) LastGood() (state State, notice string, err error) {
	damaged := StateFile
	switch err := d.ReadJSON(StateFile, &state); {
	case errors.Is(err, fs.ErrNotExist) && d.matching(checkpointsDir+"/*") == nil && !d.Has(adapterDir):
		return State{Status: Running}, "", nil
	case err == nil:
		damaged = d.firstDamaged(state.Checkpoint, state.Start)
		if damaged == "" {
			return d.withWholeBest(state), "", nil
		}
	}
	var earlier []State
	for _, name := range append(d.matching(checkpointsDir+"/step-*"), InitDir, SFTDir) {
		saved, whole := d.unseal(name)
		if !whole || d.firstDamaged(saved.Start) != "" {
			continue
		}
		// A checkpoint past the last state was never committed, but without that state there is no telling.
		if damaged == StateFile || saved.Step <= state.Step {
			earlier = append(earlier, saved)
		}
	}
	if damaged != StateFile && state.PolicyVersion <= 1 {
		earlier = append(earlier, State{Status: Running}) // nothing came before the first update
	}
	const remedy = "restore it, or go on from the run's result in a new run, with --init %[2]s"
	if earlier == nil {
		return state, "", usage.Errorf("%s is damaged or gone, and no earlier checkpoint is whole; "+remedy,
			d.Path(damaged), d.lastWeights(damaged))
	}
	finished := state.Status == Done
	// The latest has the highest step, and among equal steps the later stage.
	state = slices.MaxFunc(earlier, func(a, b State) int { return 2*(a.Step-b.Step) + a.Stage - b.Stage })
	// With no step's checkpoint left, going back would undo far more than the damage did.
	if d.Has(adapterDir) && (finished || state.Checkpoint == state.Start) {
		return state, "", usage.Errorf("%s is damaged or gone, "+
			"and to go back would undo what the run has learned; "+remedy,
			d.Path(damaged), d.lastWeights(damaged))
	}
	notice = fmt.Sprintf("%s is damaged, so the run goes back to step %d.", d.Path(damaged), state.Step)
	return d.withWholeBest(state), notice, nil
}

// lastWeights names what --init can go on from. Without its state, a run cannot say where that is.
func (d Dir) lastWeights(damaged string) string {
	if damaged == StateFile {
		return d.Path(adapterDir)
	}
	return string(d)
}

func (d Dir) firstDamaged(checkpoints ...string) string {
	for _, name := range checkpoints {
		if _, whole := d.unseal(name); name != "" && !whole {
			return name
		}
	}
	return ""
}

// unseal returns the state that a checkpoint recorded, and whether its files still have their recorded digests.
func (d Dir) unseal(checkpoint string) (state State, whole bool) {
	var s seal
	folder := Dir(d.Path(checkpoint))
	if checkpoint == "" || folder.ReadJSON(sealFile, &s) != nil {
		return State{}, false
	}
	digests, err := folder.digests(false)
	return s.State, err == nil && maps.Equal(digests, s.SHA256)
}

// IsWhole reports whether a checkpoint is there and undamaged. The base model, "", always is.
func (d Dir) IsWhole(checkpoint string) bool { return d.firstDamaged(checkpoint) == "" }

// withWholeBest forgets a best checkpoint that is gone, so that validation starts over.
func (d Dir) withWholeBest(state State) State {
	if state.Best != nil && !d.IsWhole(state.Best.Checkpoint) {
		state.Best = nil
		state = state.WithoutFalls()
	}
	return state
}

// Rewind makes a state the run's last, and then removes what was written after it.
func (d Dir) Rewind(state State) error {
	state.Status = Running
	if err := d.WriteJSON(StateFile, state); err != nil {
		return err
	}
	for _, name := range d.writtenAfter(state) {
		if err := os.RemoveAll(d.Path(name)); err != nil {
			return err
		}
	}
	if err := d.forgetAfter(state.Step); err != nil {
		return err
	}
	return d.truncateMetrics(state.Step)
}

// writtenAfter lists the entries that the run can only have written after this state, whether or not they exist.
func (d Dir) writtenAfter(state State) []string {
	later := []string{ResultFile, EpisodesDir + "/" + After + ".jsonl"}
	// These are the temporary files of writes that were interrupted.
	later = append(later, d.matching(".*.json[0-9]*")...)
	later = append(later, d.matching(EpisodesDir+"/.*.jsonl[0-9]*")...)
	if state.Stage == 0 {
		later = append(later, SFTDir, EpisodesDir+"/"+AfterSFT+".jsonl")
	}
	if state.Start == "" {
		later = append(later, InitDir)
	}
	for pattern, last := range map[string]string{
		checkpointsDir + "/step-*":    Checkpoint(state.Step),
		EpisodesDir + "/step-*":       EpisodesDir + "/" + StepName(state.Step) + ".jsonl",
		EpisodesDir + "/validation-*": EpisodesDir + "/" + ValidationName(state.Step) + ".jsonl",
	} {
		later = append(later, slices.DeleteFunc(d.matching(pattern), func(name string) bool { return name <= last })...)
	}
	return later
}

// truncateMetrics keeps the lines of the first steps, and drops any line that was left unfinished.
func (d Dir) truncateMetrics(steps int) error {
	content, err := os.ReadFile(d.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	wholeLines := content[:bytes.LastIndexByte(content, '\n')+1]
	lines := slices.Collect(bytes.Lines(wholeLines))
	kept := lines[:min(len(lines), steps)]
	return WriteFile(d.Path(MetricsFile), bytes.Join(kept, nil))
}
