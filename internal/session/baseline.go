package session

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
)

// SweepVariable is set for the runs of a sweep, to a value that is new each time that the sweep is started.
const SweepVariable = "RLTOOL_SWEEP"

// BaselineIdentity returns a digest of all that shapes the worker's greedy episodes, beside the problems and any
// adapter. model is its [Session.ModelSetup].
//
// The identity is not known if the episodes also depend on what no digest can see, such as a database that a tool
// reads. The runs of one sweep are compared as if that stood still, so among them it is known all the same.
func (s *Session) BaselineIdentity(ctx context.Context, model run.Setup) (identity string, known bool) {
	o := &s.Options
	sweep := ""
	if reachesOutside(o) {
		if sweep = os.Getenv(SweepVariable); sweep == "" {
			return "", false
		}
	}
	w := s.Worker
	return digest.New(ctx,
		s.AgentSetup(ctx), model, sweep,
		o.Model, o.Server, o.TrustRemoteCode, o.LoRARank == 0,
		w.Device, w.GPUs, w.Libraries, w.FastPath,
	).String(), true
}

// reachesOutside reports whether an episode meets a program, a server or a model that is not rltool's own.
func reachesOutside(o *config.Options) bool {
	asksOtherModel := slices.ContainsFunc(slices.Collect(maps.Keys(outsideModels(o))), func(name string) bool {
		return name != ""
	})
	ownServer := o.OtherServer() == "" || o.Server == "vllm"
	return asksOtherModel || !ownServer || slices.ContainsFunc(externals(o), func(named external) bool {
		return slices.Contains([]string{"agent", "agents", "commands", "tools", "learner"}, named.Flag)
	})
}
