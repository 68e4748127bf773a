package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

// ChatConcurrency is how many episodes a chat server gets at once, unless --concurrency says otherwise.
const ChatConcurrency = 32

// loadingConfig describes a worker that loads a model as the options say: one process, on this machine.
func (s *Session) loadingConfig(model string) worker.Config {
	o := &s.Options
	return worker.Config{
		Model:           model,
		Python:          o.Python,
		Device:          o.Device,
		Precision:       o.Precision,
		Quant:           o.Quant,
		TrustRemoteCode: o.TrustRemoteCode,
		Timeout:         o.Timeout,
	}
}

// WorkerConfig describes the Python worker that the options call for.
func (s *Session) WorkerConfig() worker.Config {
	o := &s.Options
	settings := s.loadingConfig(o.Model)
	settings.Revision = s.Revision
	settings.MemoryGB = o.Memory
	settings.LearnsOnly = o.OtherServer() != "" || o.TrainsRewardModel()
	settings.Learner = o.Learner
	settings.Ranks = worker.Ranks{NProc: o.NProc, FSDP: o.FSDP}
	return settings
}

// FleetConfig describes the servers that sample for training.
func (s *Session) FleetConfig() fleet.Config {
	o := &s.Options
	return fleet.Config{
		Server:       o.OtherServer(),
		KeyEnv:       o.KeyEnv,
		Args:         o.ServerArgs,
		Rank:         o.LoRARank,
		MaxTokens:    o.MaxTokens,
		Distribution: o.Distribution(),
		Staleness:    o.Staleness,
		Timeout:      o.Timeout,
		Proves:       true,
	}
}

// A Job is work that needs the worker. It gets the servers that are to sample, which it may open.
type Job func(context.Context, fleet.Config) error

// WithWorker does a job while the worker runs, with a context that ends if the worker is lost, which is then the
// error. It opens and closes any teacher, and closes any fleet that the job has opened.
//
// Where the user has named no server, it tries vLLM first. If that cannot be opened, the job begins again.
func (s *Session) WithWorker(ctx context.Context, servers fleet.Config, job Job) (err error) {
	if s.Options.Teacher != "" {
		if ctx, err = s.openTeacher(ctx, servers.Log); err != nil {
			return err
		}
		defer s.closeTeacher()
	}
	if s.mayUseVLLM(ctx, servers) {
		err := s.withWorker(ctx, servers, true, job)
		if _, failed := errors.AsType[fleet.StartError](err); !failed || ctx.Err() != nil || s.Sampler == "" {
			return err
		}
		s.giveUpVLLM(err)
	}
	return s.withWorker(ctx, servers, false, job)
}

func (s *Session) withWorker(ctx context.Context, servers fleet.Config, triesVLLM bool, job Job) (err error) {
	settings := s.WorkerConfig()
	wanted := servers
	if triesVLLM {
		wanted = servers.WithVLLM()
	}
	if settings.Learner == "" {
		settings.Engine = wanted.Engine()
	}
	if s.Worker, ctx, err = worker.Start(ctx, settings, s.Show, servers.Log); err != nil {
		return err
	}
	s.Revision = s.Worker.Revision
	defer s.Worker.Stop()
	defer s.closeFleet()
	if err := s.checkTeacher(ctx); err != nil {
		return err
	}
	if s.Worker.Share != nil {
		servers = wanted
	} else if triesVLLM && s.Worker.Device == "cuda" {
		s.giveUpVLLM(errors.New("the card's free memory does not hold it beside the learner, even by turns"))
	}
	s.Sampler = servers.Server
	return s.Worker.Explain(ctx, job(ctx, servers))
}

// OpenFleet starts or reaches the servers, and makes them the runner's policy.
// To prove them it needs the worker to have a learner or a scorer, which startLearner starts.
func (s *Session) OpenFleet(
	ctx context.Context, servers fleet.Config, runner *rollout.Runner, startLearner func() error,
) (err error) {
	if s.Fleet, err = fleet.Open(ctx, servers, s.Worker, s.Show, startLearner); err != nil {
		return err
	}
	runner.Policy = s.Fleet
	ofProcesses := config.IsProgram(s.Options.Agent) || s.Agent != nil && s.Agent.HasProcesses
	runner.Concurrency = cmp.Or(s.Options.Concurrency, s.Fleet.Concurrency(ofProcesses))
	return s.checkUsersModel()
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
	return o.Models.Has(o.OtherServer(), o.Model) && !fleet.IsEngine(o.Server)
}

// Connect returns the model behind a chat API. It takes a server's only one, unless --model names one.
func (s *Session) Connect(ctx context.Context) (*models.Chain, error) {
	o := &s.Options
	choice := models.Choice{Server: o.OtherServer(), KeyEnv: o.KeyEnv, KeyFlag: "--key-env"}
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
	if o.OtherServer() == "" || s.Given("model") || o.Init != "" {
		return
	}
	if served, err := fleet.Examine(ctx, o.Server, o.KeyEnv); err == nil {
		o.Model = cmp.Or(served, o.Model)
	}
}

// serveResult calls do while the worker, or an engine, serves the model with any run's adapter.
func (s *Session) serveResult(ctx context.Context, runner rollout.Runner, do UseFunc) (err error) {
	servers := s.FleetConfig()
	servers.KeyEnv = ""
	servers.Log = io.Discard
	if err := cmp.Or(s.WorkerConfig().Check(), servers.Check(ctx)); err != nil {
		return err
	}
	if s.Run != nil {
		if s.Adapter, s.Version, err = s.Run.Adapter(); err != nil {
			return err
		}
		s.Show.Printf("Using the run %s", s.Run.Ref)
		if state, finished := s.Run.Dir.Finished(); s.Adapter == "" {
			s.Show.Notice("It " + s.Run.WhyUntrained() + ", so this is its base model.")
		} else if !finished && !s.Run.AtStep {
			s.Show.Notice(fmt.Sprintf("It is unfinished, so this is what it had learned by step %d.", state.Step))
		}
	}
	var scorer worker.LearnerSettings
	if s.Run == nil || s.Run.Options.LoRARank > 0 {
		if scorer, err = worker.ScorerSettings(s.Adapter); err != nil {
			return err
		}
	} else if servers.Server != "" {
		return usage.Errorf("the run trained all weights, so give --model %s in its place", s.Adapter)
	}
	servers.Rank = scorer.LoRARank

	return s.WithWorker(ctx, servers, func(ctx context.Context, servers fleet.Config) (err error) {
		s.Worker.NoticeTools(s.Show, s.Options.Tools)
		startScorer := func() error { return nil }
		servers.Proves = servers.Server != "" // the built-in server is the reference
		if servers.Proves {
			startScorer = func() error { return s.Worker.StartLearner(ctx, scorer) }
			if servers.Folder, err = os.MkdirTemp("", "rltool-"); err != nil {
				return err
			}
			defer os.RemoveAll(servers.Folder)
		}
		if err := s.OpenFleet(ctx, servers, &runner, startScorer); err != nil {
			return err
		}
		if err := s.Fleet.Serve(ctx, s.Adapter, s.Version); err != nil {
			return err
		}
		return do(ctx, runner)
	})
}
