package run

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// A Ref is what a user names as RUN: a whole run, or that run as it was after one of its steps.
type Ref struct {
	Dir Dir
	// AtStep is false for the whole run, which stands for its result.
	AtStep bool
	Step   int
	// entry is set for the checkpoint of a first stage's last step, whose number stands for the stage's result.
	entry string
}

// Locate opens a run by its path or by its name under runs/, and one of its steps as RUN@STEP, as RUN@best,
// or by the folder of its checkpoint. A run whose own name has an @ comes first.
func Locate(name string) (Ref, error) {
	if dir, found, err := lookUp(name); found {
		return Ref{Dir: dir}, err
	}
	if dir, entry, found := holderOf(name); found && path.Dir(entry) == checkpointsDir {
		return dir.atFolder(entry)
	}
	if at := strings.LastIndex(name, "@"); at > 0 {
		if dir, found, err := lookUp(name[:at]); err != nil {
			return Ref{}, err
		} else if found {
			return dir.at(name[at+1:])
		}
	}
	return Ref{}, unknownRun(name)
}

func (d Dir) atFolder(entry string) (Ref, error) {
	ref, err := d.at(strings.TrimPrefix(path.Base(entry), stepPrefix))
	if state, _ := d.State(); err == nil && ref.Step == state.StageFrom {
		ref.entry = entry
	}
	return ref, err
}

// at takes what follows the @.
func (d Dir) at(which string) (Ref, error) {
	state, err := d.State()
	if err != nil {
		return Ref{}, err
	}
	number, err := strconv.ParseUint(which, 10, 31)
	step := int(number)
	switch {
	case which == "best" && state.Best == nil:
		return Ref{}, usage.Errorf("%s has not been validated, so none of its steps is known to be the best; %s",
			d, d.keptSteps(state))
	case which == "best":
		step = state.Best.Step
	case err != nil:
		return Ref{}, usage.Errorf("%q is neither a step's number nor best, as in %s@best; %s",
			which, d, d.keptSteps(state))
	case step > state.Step:
		return Ref{}, usage.Errorf("%s has not reached step %d; %s", d, step, d.keptSteps(state))
	}
	return Ref{Dir: d, AtStep: true, Step: step}, nil
}

// String is a name under which [Locate] finds it again. It has the step's number, since the best step may change.
func (r Ref) String() string {
	switch {
	case r.entry != "":
		return r.Dir.Path(r.entry)
	case r.AtStep:
		return fmt.Sprint(r.Dir, "@", r.Step)
	}
	return string(r.Dir)
}

// Name is String without the folders above the run.
func (r Ref) Name() string { return filepath.Base(r.String()) }

// Includes reports whether a step had been taken by then.
func (r Ref) Includes(step int) bool { return !r.AtStep || step <= r.Step }

// StepFiles returns the paths of the episodes of the steps that it includes, in order.
func (r Ref) StepFiles() []string {
	last := r.Dir.Episodes(StepName(r.Step))
	return slices.DeleteFunc(r.Dir.StepFiles(), func(file string) bool { return r.AtStep && file > last })
}

// Adapter returns the folder of what had been learned by then. It is empty if that is nothing.
func (r Ref) Adapter() (folder string, version int, err error) {
	if !r.AtStep {
		return r.Dir.Adapter()
	}
	state, checkpoint, err := r.checkpoint()
	if err != nil || checkpoint == "" {
		return "", 0, err
	}
	var sealed seal
	switch {
	case r.Dir.ReadJSON(path.Join(checkpoint, sealFile), &sealed) == nil:
		return r.Dir.Path(checkpoint), sealed.State.PolicyVersion, nil
	case r.Dir.hasCopyOf(checkpoint, state):
		return r.Dir.Adapter()
	}
	return "", 0, usage.Errorf("%s has not kept step %d; %s. A run keeps all steps under --save-total-limit 0",
		r.Dir, r.Step, r.Dir.keptSteps(state))
}

// WhyUntrained says why there is no adapter, as the rest of a sentence about the run.
func (r Ref) WhyUntrained() string {
	if state, _ := r.Dir.State(); state.Withdrawn && !r.AtStep {
		return fmt.Sprintf("only made its model worse (its last checkpoint is %s@%d)", r.Dir, state.Step)
	}
	return "made no update"
}

// ScoreName returns the name under which the run stores a held-out score of these very weights.
// It is empty if they are none of those that a run scores.
func (r Ref) ScoreName() (string, error) {
	if !r.AtStep {
		return After, nil
	}
	state, checkpoint, err := r.checkpoint()
	switch {
	case err != nil:
		return "", err
	case checkpoint == state.Result() && state.Status == Done:
		return After, nil
	case checkpoint == SFTDir:
		return AfterSFT, nil
	case checkpoint == InitDir || checkpoint == "":
		return Before, nil
	}
	return "", nil
}

// checkpoint names the entry that had the policy after the step, or "" for the base model. It may be gone by now.
// A step that made no update has the one of the step before, and a first stage's last step has that stage's result.
func (r Ref) checkpoint() (state State, entry string, err error) {
	if state, err = r.Dir.State(); err != nil || r.entry != "" {
		return state, r.entry, err
	}
	metrics, err := r.Dir.Metrics()
	if err != nil {
		return state, "", err
	}
	for step := r.Step; step > 0; step-- {
		if step == state.StageFrom {
			return state, state.Start, nil
		}
		if step > len(metrics) || metrics[step-1].UpdateStats != nil {
			return state, Checkpoint(step), nil
		}
	}
	if r.Dir.Has(InitDir) {
		return state, InitDir, nil
	}
	return state, "", nil
}

// hasCopyOf reports whether adapter/ has a checkpoint's weights, which then outlast the checkpoint.
func (d Dir) hasCopyOf(checkpoint string, state State) bool {
	return checkpoint == state.Result() && state.Status != Running && d.Has(adapterDir)
}

// keptSteps says which steps have a checkpoint.
func (d Dir) keptSteps(state State) string {
	var kept []string
	for step := 1; step <= state.Step; step++ {
		checkpoint := Checkpoint(step)
		if d.Has(path.Join(checkpoint, sealFile)) || d.hasCopyOf(checkpoint, state) || step == state.StageFrom {
			kept = append(kept, strconv.Itoa(step))
		}
	}
	if kept == nil {
		return "it has no step's checkpoint"
	}
	return "the steps that it has kept are: " + strings.Join(kept, ", ")
}

// weightEntries match the entries of a run that hold weights.
var weightEntries = []string{
	adapterDir, InitDir, SFTDir, checkpointsDir + "/" + stepPrefix + "*", earlierDir + "/*/" + adapterDir,
}

// holderOf returns the run that keeps or kept weights in a folder, and the folder's name within it.
func holderOf(folder string) (dir Dir, entry string, found bool) {
	// The path as it was given comes first, since the run then has the name that the user knows it by.
	whole, _ := filepath.Abs(folder)
	unlinked, _ := filepath.EvalSymlinks(whole)
	for _, spelling := range []string{folder, cmp.Or(unlinked, whole)} {
		for _, pattern := range slices.Backward(weightEntries) {
			above := filepath.Join(spelling, strings.Repeat("../", strings.Count(pattern, "/")+1))
			entry, _ := filepath.Rel(above, spelling)
			entry = filepath.ToSlash(entry)
			if matched, _ := path.Match(pattern, entry); matched && Dir(above).describedBy(InfoFile) {
				return Dir(above), entry, true
			}
		}
	}
	return "", "", false
}
