package trainer

import (
	"context"
	"io"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

func (j *Job) workerConfig() worker.Config {
	o := j.options
	return worker.Config{
		Model: o.Model, Python: o.Python, Device: o.Device, Precision: o.Precision, Quant: o.Quant, MemoryGB: o.Memory,
		TrustRemoteCode: o.TrustRemoteCode, Timeout: o.Timeout,
		LearnsOnly: o.Server != "", Overlaps: o.Staleness > 0, Learner: o.Learner, Ranks: worker.Ranks{NProc: o.NProc, FSDP: o.FSDP},
	}
}

func (j *Job) fleetConfig() fleet.Config {
	o := j.options
	return fleet.Config{Server: o.Server, KeyEnv: o.KeyEnv, Args: o.ServerArgs, Rank: o.LoRARank, MaxTokens: o.MaxTokens, Staleness: o.Staleness, Timeout: o.Timeout, Proves: true}
}

func (j *Job) checkServers() error {
	if o := j.options; o.Models.Has("", o.Model) || o.Server == "anthropic" {
		return usage.Errorf("a model behind a chat API can be scored, judge or teach, but not be trained; give --model a Hugging Face name or a folder")
	}
	if o := j.options; o.LoRARank == 0 && (o.Server != "" || o.Quant != "none" || o.LoRAAlpha != 0) {
		return usage.Errorf("--lora-rank 0 trains all weights, which only the built-in server takes; leave out --server, --quant and --lora-alpha")
	}
	if err := j.workerConfig().Check(); err != nil {
		return err
	}
	return j.fleetConfig().Check()
}

// withWorker calls do with a context that ends if the worker is lost, which is then the error.
func (l *loop) withWorker(ctx context.Context, log io.Writer, do func(context.Context) error) (err error) {
	config := l.workerConfig()
	config.Revision = l.revision
	if l.worker, ctx, err = worker.Start(ctx, config, l.show, log); err != nil {
		return err
	}
	l.revision, l.serverLog = l.worker.Revision, log
	defer l.worker.Stop()
	defer func() {
		if l.stopSampling(); l.fleet != nil {
			l.fleet.Close()
			l.fleet = nil
		}
	}()
	return l.worker.Explain(ctx, do(ctx))
}

// openFleet needs the learner, which proves the servers.
func (l *loop) openFleet(ctx context.Context) (err error) {
	config := l.fleetConfig()
	config.Folder, config.Log = string(l.dir), l.serverLog
	if l.fleet, err = fleet.Open(ctx, config, l.worker, l.show); err != nil {
		return err
	}
	if l.Runner.Policy, l.Runner.Concurrency = l.fleet, l.options.Concurrency; l.Runner.Concurrency == 0 {
		l.Runner.Concurrency = l.fleet.Concurrency()
	}
	return nil
}

// serve makes a state's result the policy.
func (l *loop) serve(ctx context.Context, state run.State) error {
	if state.Result() != l.state.Checkpoint {
		l.stopSampling() // or its groups would go on under that other adapter
	}
	return l.fleet.Serve(ctx, l.folderOf(state), state.PolicyVersion)
}

func (l *loop) folderOf(state run.State) string {
	if state.Result() == "" {
		return ""
	}
	return l.dir.Path(state.Result())
}
