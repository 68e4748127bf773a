package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/internal/worker"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
	"github.com/rltool/rltool/trainer"
)

// A subject is the model that eval and ask talk to: a run's adapter, a plain model, or a server's.
type subject struct {
	trainer.Options
	flags       *pflag.FlagSet
	server      string
	concurrency int

	// run is empty unless the subject is one, and trained holds its options.
	run     run.Dir
	trained trainer.Options
	// revision is that of the run's model, and dataSystem the system prompt that its data had.
	revision, dataSystem string
	// worker and policy are a local model's, while it is in use.
	worker *worker.Worker
	policy server.TokenPolicy
}

func newSubject(f *pflag.FlagSet) *subject {
	s := &subject{Options: trainer.Defaults(), flags: f, concurrency: 1}
	serverFlag(f, &s.server)
	modelFlags(f, &s.Options)
	agentFlags(f, &s.Options)
	return s
}

// choose takes the named run, or the newest if no model or server is named, and the options
// that it was trained with wherever no flag says otherwise.
func (s *subject) choose(name string) (err error) {
	if name == "" {
		newest, found := run.Newest()
		if !found || s.server != "" || s.flags.Changed("model") {
			return nil
		}
		name = string(newest)
	}
	if s.server != "" {
		return usage.Errorf("a run and --server both say which model to use; give one")
	}
	if s.run, s.trained, err = openRun(name); err != nil {
		return err
	}
	inheritAgent(s.flags, &s.Options, s.trained)
	var info struct {
		Revision   string `json:"model_revision"`
		DataSystem string `json:"data_system"`
	}
	err = s.run.ReadJSON(run.InfoFile, &info)
	if s.dataSystem = info.DataSystem; s.Model == s.trained.Model {
		s.revision = info.Revision
	}
	return err
}

func (s *subject) name() string {
	if s.run != "" {
		return string(s.run)
	}
	return s.Model
}

// use calls do with a runner on the subject, and stops any worker afterwards.
func (s *subject) use(ctx context.Context, show *display.Display, do func(context.Context, rollout.Runner) error) error {
	defer show.Clear()
	runner, err := s.Runner()
	if err != nil {
		return err
	}
	if s.server != "" {
		client, err := s.connect(ctx)
		if err != nil {
			return err
		}
		defer client.Close()
		runner.Policy, runner.Concurrency = client.Chat(s.Model), s.concurrency
		return do(ctx, runner)
	}
	config := s.workerConfig()
	if err := config.Check(); err != nil {
		return err
	}
	adapter, version := "", 0
	if s.run != "" {
		if adapter, version, err = s.run.Adapter(); err != nil {
			return err
		}
		if show.Printf("Using the run %s", s.run); adapter == "" {
			show.Notice("It made no update, so this is its base model.")
		}
	}
	w, ctx, err := worker.Start(ctx, config, show, io.Discard)
	if err != nil {
		return err
	}
	defer w.Stop()
	w.NoticeTools(show, s.Tools)
	if s.policy, err = w.Serve(ctx, adapter, version); err != nil {
		return err
	}
	runner.Policy, runner.Concurrency, s.worker = s.policy, w.Concurrency(), w
	return w.Explain(ctx, do(ctx, runner))
}

func (s *subject) workerConfig() worker.Config {
	return worker.Config{
		Model: s.Model, Revision: s.revision, Python: s.Python, Device: s.Device, Precision: s.Precision, Quant: s.Quant, MemoryGB: s.Memory,
		TrustRemoteCode: s.TrustRemoteCode, Timeout: s.Timeout,
	}
}

// connect returns the client of --server, and takes its only model unless --model names one.
func (s *subject) connect(ctx context.Context) (*server.Client, error) {
	client, err := server.New(server.Config{URL: s.server, APIKey: os.Getenv("OPENAI_API_KEY"), RetryFor: 10 * time.Second, Timeout: s.Timeout})
	if err == nil && !s.flags.Changed("model") {
		s.Model, err = client.OnlyModel(ctx)
	}
	return client, err
}
