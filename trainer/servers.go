package trainer

import (
	"context"
	"io"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/session"
)

// withWorker starts the worker for a part of the run, with the servers that the run needs.
func (t *training) withWorker(ctx context.Context, log io.Writer, do session.Job) error {
	job := t.job
	samplesToBeScored := len(job.HeldOut) > 0 && !job.options.TrainsRewardModel()
	job.session.SamplesMuch = !job.lastStage().FromData || samplesToBeScored
	servers := job.session.FleetConfig()
	servers.Folder = string(t.journal.dir)
	servers.Log = log
	// The worker plans the card's memory before it has told us that there is one.
	onCard := *job.options
	onCard.SuitCUDA(job.open, len(job.Train))
	if job.open.Staleness {
		onCard.Staleness = onCard.Overlap()
	}
	servers.Episodes = onCard.Batch * onCard.Gen * (onCard.Staleness + 1)
	return job.session.WithWorker(ctx, servers, do)
}

// suitDevice settles the options that were left to the device, and returns the staleness that suits these servers.
// That is not yet the run's, since they may fail to start.
func (j *Job) suitDevice(servers fleet.Config) (staleness int) {
	o, worker := j.options, j.session.Worker
	if worker.Device == "cuda" {
		o.SuitCUDA(j.open, len(j.Train))
	} else {
		o.SuitDefaultRun(j.open)
	}
	j.open.Batch = false // since the worker may be started again
	j.open.SFTBatch = false
	j.open.Recipe = false
	o.SettleSteps(len(j.Train), worker.Device)
	overlaps := worker.Device == "cuda" && servers.StartsVLLM() && !worker.TakesTurns()
	if j.open.Staleness && overlaps {
		return o.Overlap()
	}
	return o.Staleness
}
