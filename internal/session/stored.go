package session

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/run"
)

// A Run is a stored run as its run.json describes it, with its paths as they are now.
type Run struct {
	run.Ref
	run.Description
	// own is true if this user named its programs and servers, on this machine.
	own bool
}

// OpenRun reads the run that [run.Locate] finds. Before anything that it names is used, see [Run.CheckTrust].
func OpenRun(name string) (*Run, error) {
	ref, err := run.Locate(name)
	if err != nil {
		return nil, err
	}
	description, err := ref.Dir.Description()
	if err != nil {
		return nil, err
	}
	r := &Run{Ref: ref, Description: description, own: secret.Signed(signedPart(&description), description.Signature)}
	r.relocate()
	return r, nil
}

// Result returns what a finished run found.
// The first release could hold out what --init had trained on, and then a notice says so.
func (r *Run) Result() (result run.Result, err error) {
	if err := r.Dir.ReadJSON(run.ResultFile, &result); err != nil {
		return result, err
	}
	trained, err := r.TrainedOnHeldOut()
	if len(trained) > 0 {
		notice := fmt.Sprintf("%d of these held-out problems had been trained on before, "+
			"which flatters the score; rltool eval leaves them out", len(trained))
		result.Notices = append(result.Notices, notice)
	}
	return result, err
}

// TrainedOnHeldOut returns the problems of the run's stored scores that it had been trained on through --init.
func (r *Run) TrainedOnHeldOut() (dataset.Known, error) {
	if r.Setup != nil || r.Options.Init == "" {
		return nil, nil
	}
	past, err := HistoryOf(string(r.Dir))
	if err != nil {
		return nil, err
	}
	scored, err := run.ReadQuestions(r.Dir.Episodes(run.Before))
	trained := slices.DeleteFunc(scored, func(p dataset.Problem) bool { return !past.Trained.Has(p) })
	return dataset.NewKnown(trained), err
}
