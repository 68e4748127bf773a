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
		if damaged = d.firstDamaged(state.Checkpoint, state.Start); damaged == "" {
			return d.withWholeBest(state), "", nil
		}
	}
	var earlier []State
	for _, name := range append(d.matching(checkpointsDir+"/step-*"), InitDir, SFTDir) {
		if s, whole := d.unseal(name); whole && d.firstDamaged(s.Start) == "" && (damaged == StateFile || s.Step <= state.Step) {
			earlier = append(earlier, s)
		}
	}
	if damaged != StateFile && state.PolicyVersion <= 1 {
		earlier = append(earlier, State{Status: Running}) // nothing came before the first update
	}
	const remedy = "restore it, or go on from the run's result in a new run, with --init %[2]s"
	if earlier == nil {
		return state, "", usage.Errorf("%s is damaged or gone, and no earlier checkpoint is whole; "+remedy, d.Path(damaged), d.lastWeights(damaged))
	}
	finished := state.Status == Done
	state = slices.MaxFunc(earlier, func(a, b State) int { return 2*(a.Step-b.Step) + a.Stage - b.Stage })
	// With no step's checkpoint left, going back would undo far more than the damage did.
	if d.Has(adapterDir) && (finished || state.Checkpoint == state.Start) {
		return state, "", usage.Errorf("%s is damaged or gone, and to go back would undo what the run has learned; "+remedy, d.Path(damaged), d.lastWeights(damaged))
	}
	return d.withWholeBest(state), fmt.Sprintf("%s is damaged, so the run goes back to step %d.", d.Path(damaged), state.Step), nil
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

func (d Dir) unseal(checkpoint string) (state State, whole bool) {
	var s seal
	folder := Dir(d.Path(checkpoint))
	if checkpoint == "" || folder.ReadJSON(sealFile, &s) != nil {
		return State{}, false
	}
	digests, err := folder.digests(false)
	return s.State, err == nil && maps.Equal(digests, s.SHA256)
}

// withWholeBest forgets a best checkpoint that is gone, so that validation starts over.
func (d Dir) withWholeBest(state State) State {
	if state.Best != nil && d.firstDamaged(state.Best.Checkpoint) != "" {
		state.Best, state.Drops, state.Chosen = nil, 0, ""
	}
	return state
}

// Rewind makes a state the run's last, and then removes what was written after it.
func (d Dir) Rewind(state State) error {
	state.Status = Running
	if err := d.WriteJSON(StateFile, state); err != nil {
		return err
	}
	later := slices.Concat([]string{ResultFile, EpisodesDir + "/" + After + ".jsonl"}, d.matching(".*.json[0-9]*"), d.matching(EpisodesDir+"/.*.jsonl[0-9]*"))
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
	for _, name := range later {
		if err := os.RemoveAll(d.Path(name)); err != nil {
			return err
		}
	}
	if err := d.forgetAfter(state.Step); err != nil {
		return err
	}
	content, err := os.ReadFile(d.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if lines := slices.Collect(bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1])); err == nil {
		err = WriteFile(d.Path(MetricsFile), bytes.Join(lines[:min(len(lines), state.Step)], nil))
	}
	return err
}
