package session

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// ChatConcurrency is how many episodes a chat server gets at once, unless --concurrency says otherwise.
const ChatConcurrency = 32

// WorkerConfig describes the Python worker that the options call for.
func (s *Session) WorkerConfig() worker.Config {
	o := &s.Options
	return worker.Config{
		Model:           o.Model,
		Revision:        s.Revision,
		Python:          o.Python,
		Device:          o.Device,
		Precision:       o.Precision,
		Quant:           o.Quant,
		MemoryGB:        o.Memory,
		TrustRemoteCode: o.TrustRemoteCode,
		Timeout:         o.Timeout,
		LearnsOnly:      o.Server != "",
		Overlaps:        o.Staleness > 0,
		Learner:         o.Learner,
		Ranks:           worker.Ranks{NProc: o.NProc, FSDP: o.FSDP},
	}
}

// FleetConfig describes the servers that sample for training.
func (s *Session) FleetConfig() fleet.Config {
	o := &s.Options
	return fleet.Config{
		Server:    o.Server,
		KeyEnv:    o.KeyEnv,
		Args:      o.ServerArgs,
		Rank:      o.LoRARank,
		MaxTokens: o.MaxTokens,
		Staleness: o.Staleness,
		Timeout:   o.Timeout,
		Proves:    true,
	}
}

// WithWorker calls do while the worker runs, with a context that ends if the worker is lost, which is then the error.
// It closes any fleet that do has opened.
func (s *Session) WithWorker(ctx context.Context, log io.Writer, do func(context.Context) error) (err error) {
	if s.Worker, ctx, err = worker.Start(ctx, s.WorkerConfig(), s.Show, log); err != nil {
		return err
	}
	s.Revision = s.Worker.Revision
	defer s.Worker.Stop()
	defer s.closeFleet()
	return s.Worker.Explain(ctx, do(ctx))
}

// OpenFleet starts or reaches the servers, and makes them the runner's policy.
// To prove them it needs the worker to have a learner or a scorer.
func (s *Session) OpenFleet(ctx context.Context, config fleet.Config, runner *rollout.Runner) (err error) {
	if s.Fleet, err = fleet.Open(ctx, config, s.Worker, s.Show); err != nil {
		return err
	}
	runner.Policy = s.Fleet
	runner.Concurrency = cmp.Or(s.Options.Concurrency, s.Fleet.Concurrency())
	return nil
}

func (s *Session) closeFleet() {
	if s.Fleet != nil {
		s.Fleet.Close()
		s.Fleet = nil
	}
}

// OverChat reports whether the model is behind a chat API, and not one that rltool loads.
func (s *Session) OverChat() bool {
	o := &s.Options
	return o.Models.Has(o.Server, o.Model) && !fleet.IsEngine(o.Server)
}

// Connect returns the model behind a chat API. It takes a server's only one, unless --model names one.
func (s *Session) Connect(ctx context.Context) (*models.Chain, error) {
	o := &s.Options
	choice := models.Choice{Server: o.Server, KeyEnv: o.KeyEnv, KeyFlag: "--key-env"}
	if s.Given("model") {
		choice.Model = o.Model
	}
	patience := models.Patience{RetryFor: 10 * time.Second, Timeout: o.Timeout}
	chain, err := models.Open(ctx, o.Models, choice, patience, true)
	if err == nil {
		o.Model = chain.Name
	}
	return chain, err
}

// UseServedModel makes the model of a --server the one to train, unless another is named.
// The run reports a server's faults.
func (s *Session) UseServedModel(ctx context.Context) {
	o := &s.Options
	if o.Server == "" || s.Given("model") || o.Init != "" {
		return
	}
	if served, err := fleet.Examine(ctx, o.Server, o.KeyEnv); err == nil {
		o.Model = cmp.Or(served, o.Model)
	}
}

// serveResult calls do while the worker, or the engine that --server names, serves the model with any run's adapter.
func (s *Session) serveResult(ctx context.Context, runner rollout.Runner, do UseFunc) (err error) {
	servers := s.FleetConfig()
	servers.KeyEnv, servers.Rank = "", 0
	servers.Proves = servers.Server != "" // the built-in server is the reference
	servers.Log = io.Discard
	if err := cmp.Or(s.WorkerConfig().Check(), servers.Check()); err != nil {
		return err
	}
	if s.Run != nil {
		if s.Adapter, s.Version, err = s.Run.Dir.Adapter(); err != nil {
			return err
		}
		s.Show.Printf("Using the run %s", s.Run.Dir)
		if s.Adapter == "" {
			s.Show.Notice("It made no update, so this is its base model.")
		}
	}
	if servers.Proves {
		if servers.Folder, err = os.MkdirTemp("", "rltool-"); err != nil {
			return err
		}
		defer os.RemoveAll(servers.Folder)
	}
	return s.WithWorker(ctx, io.Discard, func(ctx context.Context) (err error) {
		s.Worker.NoticeTools(s.Show, s.Options.Tools)
		if servers.Proves {
			if servers.Rank, err = s.startScorer(ctx); err != nil {
				return err
			}
		}
		if err := s.OpenFleet(ctx, servers, &runner); err != nil {
			return err
		}
		if err := s.Fleet.Serve(ctx, s.Adapter, s.Version); err != nil {
			return err
		}
		return do(ctx, runner)
	})
}

func (s *Session) startScorer(ctx context.Context) (rank int, err error) {
	if s.Run != nil && s.Run.Options.LoRARank == 0 {
		return 0, usage.Errorf("the run trained all weights, so give --model %s in its place", s.Adapter)
	}
	return s.Worker.StartScorer(ctx, s.Adapter)
}
