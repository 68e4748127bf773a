package trainer

import (
	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/secret"
)

// A StoredRun is a run as its run.json describes it, with its paths as they are now.
type StoredRun struct {
	Dir run.Dir
	description
	// own is true if this user named its programs and servers, on this machine.
	own bool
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
	r.own = secret.Signed(r.Options.externals(), r.Signature)
	r.relocate()
	return r, nil
}
