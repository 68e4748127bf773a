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
	timeout     time.Duration
	concurrency int

	// run is empty unless the subject is one, and trained holds its options.
	run     run.Dir
	trained trainer.Options
	// worker and policy are a local model's, while it is in use.
	worker *worker.Worker
	policy server.TokenPolicy
}

func newSubject(f *pflag.FlagSet) *subject {
	s := &subject{Options: trainer.Defaults(), flags: f, concurrency: 1}
	f.StringVar(&s.server, "server", "", "the URL of an OpenAI-compatible server; its key is read from $OPENAI_API_KEY")
	f.DurationVar(&s.timeout, "timeout", 5*time.Minute, "how long to wait for one reply of --server")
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
	return nil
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
		if runner.Policy, err = s.remotePolicy(ctx); err != nil {
			return err
		}
		runner.Concurrency = s.concurrency
		return do(ctx, runner)
	}
	config := worker.Config{Model: s.Model, Python: s.Python, Device: s.Device, Precision: s.Precision, Quant: s.Quant, MemoryGB: s.Memory}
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
	return do(ctx, runner)
}

func (s *subject) remotePolicy(ctx context.Context) (rollout.Policy, error) {
	client, err := server.New(server.Config{URL: s.server, APIKey: os.Getenv("OPENAI_API_KEY"), RetryFor: 10 * time.Second, Timeout: s.timeout})
	if err != nil {
		return nil, err
	}
	if !s.flags.Changed("model") {
		if s.Model, err = client.OnlyModel(ctx); err != nil {
			return nil, err
		}
	}
	return client.Chat(s.Model), nil
}
