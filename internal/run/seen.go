package run

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/rltool/rltool/dataset"
)

// Seen is a line of seen.jsonl.
// The line of step 0 has what was known before the run's first step, and each other a step's problems.
type Seen struct {
	Step    int                   `json:"step"`
	Trained []dataset.Fingerprint `json:"trained"`
	// HeldOut are the problems that the run set aside itself, from a source with no split for that.
	HeldOut []dataset.Fingerprint `json:"held_out,omitempty"`
	// Unknown says that the run began from an adapter of whose training there is no record.
	Unknown bool `json:"unknown,omitempty"`
}

// forgetAfter drops the lines of later steps, and a torn one.
func (d Dir) forgetAfter(step int) error {
	lines, err := ReadLines[Seen](d.Path(SeenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return WriteLines(d.Path(SeenFile), slices.DeleteFunc(lines, func(line Seen) bool { return line.Step > step }))
}
