package trainer

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/run"
)

// A StoredRun is a run as its run.json describes it, with its paths as they are now.
type StoredRun struct {
	Dir run.Dir
	description
	// own is true if this user named its programs and servers, on this machine.
	own bool
}

// Result returns what a finished run found. The first release could hold out what --init had trained on, and then a notice says so.
func (r *StoredRun) Result() (result Result, err error) {
	if err := r.Dir.ReadJSON(run.ResultFile, &result); err != nil {
		return result, err
	}
	trained, err := r.TrainedOnHeldOut()
	if len(trained) > 0 {
		result.Notices = append(result.Notices, fmt.Sprintf("%d of these held-out problems had been trained on before, which flatters the score; rltool eval leaves them out", len(trained)))
	}
	return result, err
}

// TrainedOnHeldOut returns the problems of the run's stored scores that it had been trained on through --init.
func (r *StoredRun) TrainedOnHeldOut() (dataset.Known, error) {
	if r.Setup != nil || r.Options.Init == "" {
		return nil, nil
	}
	past, err := HistoryOf(string(r.Dir))
	if err != nil {
		return nil, err
	}
	scored, err := problemsIn(r.Dir.Episodes(run.Before))
	return dataset.NewKnown(slices.DeleteFunc(scored, func(p dataset.Problem) bool { return !past.Trained.Has(p) })), err
}

// OpenRun reads the run of that path or name. Before anything that it names is used, see [StoredRun.CheckTrust].
func OpenRun(name string) (*StoredRun, error) {
	dir, err := run.Find(name)
	if err != nil {
		return nil, err
	}
	r := &StoredRun{Dir: dir, description: description{Options: Defaults()}}
	r.Options.ReadingRules = dataset.FirstRules // unless it says otherwise
	if err := dir.ReadJSON(run.InfoFile, &r.description); err != nil {
		return nil, err
	}
	r.own = secret.Signed(r.signed(), r.Signature)
	r.relocate()
	return r, nil
}
